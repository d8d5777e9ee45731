/* Significances and binomial confidence bounds. They avoid libm, so that a report has the same
 * bytes on every machine. */
#pragma once

#include <stdint.h>

/* The z with P(Z > z) = exp(log_p). */
double gp_significance(double log_p);

/* P(Z > z), for z of a few units. */
double gp_normal_tail(double z);

/* ln P(Z > z), for any z. */
double gp_normal_log_tail(double z);

/* ln P(X >= x) for a chi-squared X with a whole number of degrees of freedom; 0 if there are none.
 */
double gp_chi_squared_log_tail(double x, double degrees);

/* One-sided Clopper-Pearson bounds on a binomial probability, at confidence 1 - alpha. */
double gp_binomial_lower_bound(uint64_t successes, uint64_t trials, double alpha);
double gp_binomial_upper_bound(uint64_t successes, uint64_t trials, double alpha);
