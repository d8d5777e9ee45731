/* Inference on the signal strength: CLs limits, and the Feldman-Cousins interval. */
#pragma once

#include "lib/jobs/toys/analysis.h"

/* The observed CLs, then the expected CLs at -2, -1, 0, +1 and +2 sigma. */
enum { GP_TOY_CLS_CURVES = 6 };

extern const char *const gp_toy_expected_names[GP_TOY_CLS_CURVES - 1];

struct gp_toy_limit {
    double strength; /* infinite if CLs never falls far enough */
    double error;
};

/* Counts the tails for the observation's CLs+b and CLb at that strength. */
int gp_toy_count_cls(struct gp_toy_analysis *analysis, const struct gp_toy_budget *budget,
                     double strength, struct gp_toy_tail tails[2]);

int gp_toy_find_limits(struct gp_toy_analysis *analysis,
                       struct gp_toy_limit limits[GP_TOY_CLS_CURVES]);
int gp_toy_find_interval(struct gp_toy_analysis *analysis, double ends[2]);

/* About the standard error of the fitted strength, and never less than one event's worth. Infinite
 * if there is no signal. */
double gp_toy_strength_scale(const struct gp_table_model *model, double strength);

/* The strength at which a bin's signal reaches the largest Poisson mean that can be drawn. */
double gp_toy_max_strength(const struct gp_table_model *model);
