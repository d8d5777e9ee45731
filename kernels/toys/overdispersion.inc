/* The overdispersed proposal, for importance sampling of a goodness of fit. Tilting a Poisson of
 * mean m by exp(theta deviance) gives nearly c times a Poisson of mean m'/c, with the dispersion c
 * = 1 / (1 - 2 theta) and m' = b (m/b)^c. Dithered and rounded, that has a closed-form PMF. */

/* ln(m / b), how far the nuisances shift a bin's mean; 0 if b is 0. */
GP_INLINE REAL NAME(toy_log_shift)(const struct gp_toy_test *test, uint32_t bin, REAL mean)
{
    return test->centres[bin] > 0 ? NAME(log)(mean / test->centres[bin]) : K(0);
}

GP_INLINE REAL NAME(toy_dispersed_mean)(const struct gp_toy_test *test, uint32_t bin,
                                        REAL log_shift, REAL dispersion)
{
    const REAL mean = test->centres[bin] * NAME(exp)(dispersion * log_shift);
    return NAME(select)(mean < GP_TOY_MAX_MEAN, mean, K(GP_TOY_MAX_MEAN));
}

/* The approximate mean of the statistic at that dispersion. */
GP_INLINE REAL NAME(toy_dispersed_statistic)(const struct gp_toy_test *test, const REAL *log_shifts,
                                             size_t stride, REAL dispersion)
{
    REAL sum = K(0);
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        const REAL shift = dispersion * log_shifts[bin * stride];
        const REAL growth = NAME(expm1)(shift);
        const double b = test->centres[bin];
        if (b > 0) {
            sum += test->formula == GP_TOY_PEARSON
                       ? b * growth * growth + dispersion * (1.0 + growth)
                       : 2 * b * (shift * (1.0 + growth) - growth) + dispersion;
        }
    }
    return sum;
}

/* The dispersion c >= 1 at which the statistic's mean is the threshold, by bisection on ln c. */
GP_INLINE REAL NAME(toy_find_dispersion)(const struct gp_toy_job *job, const REAL *log_shifts,
                                         size_t stride, int halvings)
{
    double step = 0.5 * gp_log(job->threshold > 1 ? job->threshold : 1);
    REAL logarithm = K(0);
    for (int halving = 0; halving < halvings; halving++) {
        const REAL statistic = NAME(toy_dispersed_statistic)(&job->test, log_shifts, stride,
                                                             NAME(exp)(logarithm + step));
        logarithm += NAME(select)(statistic < job->threshold, K(step), K(0));
        step /= 2;
    }
    return NAME(exp)(logarithm);
}

GP_INLINE REAL NAME(toy_dispersed_count)(REAL drawn, REAL dither, REAL dispersion)
{
    const REAL count = NAME(floor)((drawn + (dither - 0.5)) * dispersion + 0.5);
    return NAME(select)(count > 0.0, count, K(0));
}
