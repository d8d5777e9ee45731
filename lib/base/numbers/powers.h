/* Powers of ten to 128 bits, for converting between decimal and binary. */
#pragma once

#include <stdint.h>

__extension__ typedef unsigned __int128 gp_uint128;

enum { GP_LARGEST_POWER = 330 };

/* 10^n = (high + low / 2^64) * 2^exponent, rounded down, with the top bit of `high` set. */
struct gp_power {
    uint64_t high;
    uint64_t low;
    int exponent;
};

extern struct gp_power gp_power_table[2 * GP_LARGEST_POWER + 1];

/* 10^n as a double-double: row 0 holds the high part and row 1 the low, at index n +
 * GP_LARGEST_SPLIT_POWER. */
enum { GP_LARGEST_SPLIT_POWER = 128 };
extern double gp_split_powers[2][2 * GP_LARGEST_SPLIT_POWER + 1];

/* 10^0 to 10^19. */
extern uint64_t gp_integer_powers[20];

static inline const struct gp_power *gp_power_of_ten(int exponent)
{
    return &gp_power_table[exponent + GP_LARGEST_POWER];
}
