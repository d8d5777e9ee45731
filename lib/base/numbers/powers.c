#include "lib/base/numbers/powers.h"

#include <math.h>

struct gp_power gp_power_table[2 * GP_LARGEST_POWER + 1];
double gp_split_powers[2][2 * GP_LARGEST_SPLIT_POWER + 1];
uint64_t gp_integer_powers[20];

enum { LIMBS = 4 };

/* Limbs 1 and 2 are the 128 bits that are kept. Limb 0 takes a product's overflow, and limb 3 holds
 * guard bits. */
struct wide_power {
    uint64_t limbs[LIMBS];
    int exponent;
};

static void multiply(struct wide_power *power, uint64_t factor)
{
    gp_uint128 carry = 0;
    for (int limb = LIMBS - 1; limb >= 0; limb--) {
        carry += (gp_uint128)power->limbs[limb] * factor;
        power->limbs[limb] = (uint64_t)carry;
        carry >>= 64;
    }
}

static void divide(struct wide_power *power, uint64_t divisor)
{
    gp_uint128 remainder = 0;
    for (int limb = 0; limb < LIMBS; limb++) {
        remainder = remainder << 64 | power->limbs[limb];
        power->limbs[limb] = (uint64_t)(remainder / divisor);
        remainder %= divisor;
    }
}

static void normalize_and_store(struct wide_power *power, int decimal_exponent)
{
    while (power->limbs[0] != 0) {
        for (int limb = LIMBS - 1; limb > 0; limb--) {
            power->limbs[limb] = power->limbs[limb] >> 1 | power->limbs[limb - 1] << 63;
        }
        power->limbs[0] >>= 1;
        power->exponent++;
    }
    gp_power_table[decimal_exponent + GP_LARGEST_POWER] =
        (struct gp_power){power->limbs[1], power->limbs[2], power->exponent};
}

static void store_double_double(int decimal_exponent)
{
    enum { EXCESS_BITS = 11 };
    const struct gp_power *power = gp_power_of_ten(decimal_exponent);
    const uint64_t excess = power->high % (1 << EXCESS_BITS);
    const double unit = ldexp(1, power->exponent);
    const int place = decimal_exponent + GP_LARGEST_SPLIT_POWER;
    gp_split_powers[0][place] = (double)(power->high - excess) * unit;
    gp_split_powers[1][place] = ((double)excess + (double)power->low * 0x1p-64) * unit;
}

/* Runs before main, in some microseconds, so that the conversions need no check. */
__attribute__((constructor)) static void fill_tables(void)
{
    struct wide_power rising = {{0, UINT64_C(1) << 63, 0, 0}, -63};
    struct wide_power falling = rising;
    for (int exponent = 0; exponent <= GP_LARGEST_POWER; exponent++) {
        normalize_and_store(&rising, exponent);
        normalize_and_store(&falling, -exponent);
        multiply(&rising, 10);
        multiply(&falling, 16);
        falling.exponent -= 4;
        divide(&falling, 10);
    }
    for (int exponent = -GP_LARGEST_SPLIT_POWER; exponent <= GP_LARGEST_SPLIT_POWER; exponent++) {
        store_double_double(exponent);
    }
    gp_integer_powers[0] = 1;
    for (int exponent = 1; exponent < 20; exponent++) {
        gp_integer_powers[exponent] = 10 * gp_integer_powers[exponent - 1];
    }
}
