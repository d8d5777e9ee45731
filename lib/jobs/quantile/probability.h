/* Probabilities in exact decimal arithmetic: 0.07 of 100 is 7, which in doubles it is not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Eight times this is still exact as a double. */
#define GP_LIMB_BASE UINT64_C(100000000000000)

enum { GP_LIMB_DIGITS = 14, GP_PROBABILITY_LIMBS = 25 };

struct gp_probability {
    double value;
    int limb_count;
    uint64_t limbs[GP_PROBABILITY_LIMBS]; /* the decimal places; 1 is {GP_LIMB_BASE} */
};

/* A number from 0 to 1, or a percentage. */
int gp_probability_parse(const char *text, size_t length, struct gp_probability *probability);

int gp_probability_compare(const struct gp_probability *left, const struct gp_probability *right);

/* A number that lies `fraction` above `whole` and `complement` below the next whole number. Those
 * two are scaled by a common factor, which makes them exact if the probability has one limb. */
struct gp_mixed_number {
    uint64_t whole;
    bool is_whole;
    double fraction;
    double complement;
};

/* (factor p + addend) / divisor, for a divisor up to 8 and a dividend below 2^63. */
struct gp_mixed_number gp_probability_position(const struct gp_probability *probability,
                                               uint64_t factor, unsigned addend, unsigned divisor);
