/* gp_normal_pair and gp_exponential for the GPU, bit for bit, in two thirds of the instructions.
 * CUDA's division and square root branch for extreme operands, which keeps the compiler from
 * interleaving draws and sharing the loads of their constants. The versions here leave those range
 * checks out. */
#ifndef GP_WALKERS_NOISE_CUH
#define GP_WALKERS_NOISE_CUH

#include "kernels/common/variates.h"

namespace unchecked
{

/* A double that is finite and far from the ends of the range. */
struct real {
    double value;
    real() = default;
    __device__ real(double number) : value(number)
    {
    }
    __device__ operator double() const
    {
        return value;
    }
};

/* This and the square root are correctly rounded, by Newton's steps from the hardware's guess. */
GP_INLINE double operator/(real dividend, double divisor)
{
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(divisor));
    inverse = __hiloint2double(__double2hiint(inverse), 1);
    const double error = fma(-divisor, inverse, 1.0);
    inverse = fma(inverse, fma(error, error, error), inverse);
    inverse = fma(inverse, fma(-divisor, inverse, 1.0), inverse);
    const double quotient = dividend.value * inverse;
    return fma(inverse, fma(-divisor, quotient, dividend.value), quotient);
}

GP_INLINE double root(double square)
{
    const double above_zero = __hiloint2double(max(__double2hiint(square), 1 << 29), 0);
    double inverse;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(above_zero));
    const double error = fma(-square, inverse * inverse, 1.0);
    inverse = fma(fma(error, 0.375, 0.5), inverse * error, inverse);
    const double guess = square * inverse;
    const double half =
        __hiloint2double(__double2hiint(inverse) - (1 << 20), __double2loint(inverse));
    return fma(fma(-guess, guess, square), half, guess);
}

/* Instantiates the shared elementary functions with that division, for the logarithm. */
#define REAL real
#define BITS uint64_t
#define MASK bool
#define NAME(name) gp_##name
#define K(constant) gp_splat(constant)
#include "kernels/common/elementary.inc"
#undef REAL
#undef BITS
#undef MASK
#undef NAME
#undef K

GP_INLINE double with_sign(double value, uint32_t top_bit)
{
    return __hiloint2double(__double2hiint(value) ^ (top_bit & 0x80000000), __double2loint(value));
}

GP_INLINE double exponential(uint64_t bits)
{
    return 0.0 - unchecked::gp_log_scaled(__ull2double_rn(bits | 1), 64);
}

GP_INLINE void normal_pair(gp_block block, double *first, double *second)
{
    const uint32_t top = gp_block_word(block, 3);
    const double uniform =
        __ull2double_rn(gp_join_words(gp_block_word(block, 0) | 1, gp_block_word(block, 1)));
    const double radius = root(fma(unchecked::gp_log_scaled(uniform, 64), -2.0, 0.0));
    const double turns =
        __hiloint2double((top & 0xfffff) | 0x3fd00000, gp_block_word(block, 2)) - 0.375;
    const double sine = radius * ::gp_sin_eighth(turns);
    const double cosine = radius * ::gp_cos_eighth(turns);
    const bool is_odd = top & 1 << 30;
    *first = with_sign(is_odd ? sine : cosine, top + (1 << 30));
    *second = with_sign(is_odd ? cosine : sine, top);
}

} // namespace unchecked

#endif
