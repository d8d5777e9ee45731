/* From counts of toys to probabilities. All is in the project's own arithmetic, so that a report
 * has the same bytes everywhere. */
#ifndef GP_STATS_INFERENCE_H
#define GP_STATS_INFERENCE_H

#include <stdint.h>

/* The z with P(Z > z) = exp(log_p). */
double gp_significance(double log_p);

/* P(Z > z), for z of a few units. */
double gp_normal_tail(double z);

/* Clopper and Pearson's bounds on a chance: each is wrong with a probability of at most `risk`. */
double gp_binomial_lower_bound(uint64_t successes, uint64_t trials, double alpha);
double gp_binomial_upper_bound(uint64_t successes, uint64_t trials, double alpha);

#endif
