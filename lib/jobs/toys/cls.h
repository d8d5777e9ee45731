/* CLs as a function of the signal strength, for the observation and for the background's band. */
#pragma once

#include "lib/jobs/toys/analysis.h"

/* The observed CLs, then the expected CLs at -2, -1, 0, +1 and +2 sigma. */
enum { GP_TOY_CLS_CURVES = 6 };

extern const char *const gp_toy_expected_names[GP_TOY_CLS_CURVES - 1];

/* Counts the tail for the observation's CLs+b or CLb at that strength. */
int gp_toy_count_cls_tail(struct gp_toy_analysis *analysis, const struct gp_toy_budget *budget,
                          double strength, enum gp_toy_purpose purpose, struct gp_toy_tail *tail);

/* Sorts five expected values, any NaN at the end aside. They belong to rising quantiles but have
 * errors of their own, and sorting never takes them further from a truth that rises. */
void gp_toy_order_band(double *band);

/* The five expected CLs at that strength. Every shard finds the same. */
int gp_toy_expected_band(struct gp_toy_analysis *analysis, double strength, double *band);

/* For evaluating the curves many times. */
struct gp_cls_scanner {
    struct gp_toy_analysis *analysis;
    struct gp_toy_budget budget;
    /* The background-only toys of the last strength, shared by the five expected curves. */
    struct gp_toy_ensemble *background;
    double *values;
    uint64_t value_count;
    uint64_t bounds; /* printed values that are upper limits */
};

/* `evaluations` is about how many strengths will need toys. Close it even if this fails. */
int gp_cls_scanner_open(struct gp_cls_scanner *scanner, struct gp_toy_analysis *analysis,
                        struct gp_toy_budget budget, double evaluations);
void gp_cls_scanner_close(struct gp_cls_scanner *scanner);

int gp_cls_evaluate(struct gp_cls_scanner *scanner, int curve, double strength,
                    struct gp_toy_p_value *cls);
