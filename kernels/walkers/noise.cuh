/* gp_normal_pair and gp_exponential for the GPU, bit for bit, in far fewer instructions. CUDA's
 * division and square root branch for extreme operands, which keeps the compiler from interleaving
 * draws. The versions here leave those range checks out, and integers do what they can, since the
 * operations on doubles set the pace. */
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

/* The logarithm's f / (2 + f), correctly rounded. This is CUDA's division less its second Newton
 * step, which only matters for a quotient within 2^-51 units in the last place of a tie. Here there
 * are under 300 such, found among the divisors of (2^54 + i) 2^j + k and (2^53 + i) 2^j + k for
 * small i and k. All round rightly with any inverse that the first step can give, except
 * f = -2^-52; the 1 in the guess's low word is for that. */
GP_INLINE double operator/(real dividend, double divisor)
{
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(divisor));
    inverse = __hiloint2double(__double2hiint(inverse), 1);
    const double error = fma(-divisor, inverse, 1.0);
    inverse = fma(inverse, fma(error, error, error), inverse);
    const double quotient = dividend.value * inverse;
    return fma(inverse, fma(-divisor, quotient, dividend.value), quotient);
}

/* Correctly rounded, by Newton's steps from the hardware's guess. */
GP_INLINE double root(double square)
{
    double inverse;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(square));
    const double error = fma(-square, inverse * inverse, 1.0);
    inverse = fma(fma(error, 0.375, 0.5), inverse * error, inverse);
    const double guess = square * inverse;
    const double half =
        __hiloint2double(__double2hiint(inverse) - (1 << 20), __double2loint(inverse));
    return fma(fma(-guess, guess, square), half, guess);
}

/* The compiler reloads a literal in each pass of a loop, but not one that depends on this. */
__constant__ uint64_t opaque_zero;

/* Instantiates the shared elementary functions with that division and those constants. */
#define REAL real
#define BITS uint64_t
#define MASK bool
#define NAME(name) gp_##name
#define K(constant) gp_from_bits(gp_to_bits(constant) ^ opaque_zero)
#include "kernels/common/elementary.inc"
#undef REAL
#undef BITS
#undef MASK
#undef NAME
#undef K

GP_INLINE double add_to_high_word(double value, uint32_t addend)
{
    return __hiloint2double(__double2hiint(value) + addend, __double2loint(value));
}

/* ln(gp_fine_uniform), reduced as gp_log_scaled does it. */
GP_INLINE double log_of_uniform(uint64_t bits)
{
    const double scaled = __ull2double_rn(bits | 1);
    const uint64_t lowest_mantissa = gp_to_bits(0x1.6a09e667f3bcdp63); /* 2^64 sqrt(1/2) */
    const int exponent = (int)((gp_to_bits(scaled) - lowest_mantissa) >> 32) >> 20;
    const double mantissa = add_to_high_word(scaled, (uint32_t)(-64 - exponent) << 20);
    return unchecked::gp_log_reduced((double)exponent, mantissa - 1.0);
}

GP_INLINE double exponential(uint64_t bits)
{
    return 0.0 - log_of_uniform(bits);
}

GP_INLINE double flip_sign(double value, uint32_t top_bit)
{
    return __hiloint2double(__double2hiint(value) ^ (top_bit & 0x80000000), __double2loint(value));
}

/* Once in 2^54 draws the radius is 0, and this gives NaN, for the careful kernel to redo. */
GP_INLINE void normal_pair(gp_block block, double *first, double *second)
{
    const uint32_t top = gp_block_word(block, 3);
    const uint32_t times_minus_two = 0x80100000;
    const double size = root(add_to_high_word(log_of_uniform(block.low), times_minus_two));
    const double radius = flip_sign(size, top);
    uint32_t angle;
    asm("lop3.b32 %0, %1, 0xfffff, 0x3fd00000, 0xea;" : "=r"(angle) : "r"(top)); /* a & b | c */
    const double turns = __hiloint2double(angle, gp_block_word(block, 2)) - 0.375;
    const double sine = radius * unchecked::gp_sin_eighth(turns);
    const double cosine = radius * unchecked::gp_cos_eighth(turns);
    const bool is_even = (top & 1 << 30) == 0;
    *first = flip_sign(is_even ? cosine : sine, top << 1);
    *second = is_even ? sine : cosine;
}

} // namespace unchecked

#endif
