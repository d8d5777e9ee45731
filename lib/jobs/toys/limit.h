/* Statements about the signal strength: CLs limits, and Feldman and Cousins's interval. */
#ifndef GP_TOYS_LIMIT_H
#define GP_TOYS_LIMIT_H

#include "lib/jobs/toys/analysis.h"

/* The observation, then the background's quantiles from -2 to +2 sigma. */
enum { GP_TOY_CLS_CURVES = 6 };

extern const char *const gp_toy_expected_names[GP_TOY_CLS_CURVES - 1];

struct gp_toy_limit {
    double strength; /* infinite if CLs never falls far enough */
    double error;
};

/* The two tails of the observation's CLs, at that strength. */
int gp_toy_count_cls(struct gp_toy_analysis *analysis, const struct gp_toy_budget *budget,
                     double strength, struct gp_toy_tail *with_signal,
                     struct gp_toy_tail *without_signal);

int gp_toy_find_limits(struct gp_toy_analysis *analysis,
                       struct gp_toy_limit limits[GP_TOY_CLS_CURVES]);
int gp_toy_find_interval(struct gp_toy_analysis *analysis, double ends[2]);

/* About the standard error of the fitted strength, and never less than one event's worth. Infinite
 * if there is no signal. */
double gp_toy_strength_scale(const struct gp_table_model *model, double strength);

/* The strength at which the signal's largest mean is the largest that can be drawn. */
double gp_toy_max_strength(const struct gp_table_model *model);

#endif
