/* How a modifier's effect depends on its parameter x, given the effects at x = -1 and x = 1. */
#pragma once

#include "lib/likelihood/likelihood.h"

/* A function of x, with its first and second derivatives. */
struct gp_effect {
    double value;
    double slope;
    double curvature;
};

/* For any modifier but a histosys. */
struct gp_effect gp_modifier_factor(const struct gp_modifier *modifier, double x);

/* What a histosys adds to one of its sample's own bins. */
struct gp_effect gp_modifier_shift(const struct gp_likelihood *model,
                                   const struct gp_sample *sample,
                                   const struct gp_modifier *modifier, uint32_t bin, double x);
