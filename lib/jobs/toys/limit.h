/* Inference on the signal strength: CLs limits, and the Feldman-Cousins interval. */
#pragma once

#include "lib/jobs/toys/cls.h"

struct gp_toy_limit {
    double strength; /* infinite if CLs never falls far enough */
    double error;
};

/* These leave alone what a signal keeps them from finding. The limits are those of the first
 * `curves` curves. */
int gp_toy_find_limits(struct gp_toy_analysis *analysis, struct gp_toy_limit *limits, int curves);
int gp_toy_find_interval(struct gp_toy_analysis *analysis, double ends[2]);
