/* The statistics of statistic.h, compiled for scalars and for SIMD vectors. */

/* A bin's term of a sum. With b = 0 it is 0 for an empty bin, and else infinite. */
GP_INLINE REAL NAME(toy_term)(const struct gp_toy_test *test, uint32_t bin, REAL count)
{
    const double centre = test->centres[bin];
    if (test->formula == GP_TOY_DEVIANCE) {
        return 2.0 * NAME(half_deviance)(count, K(centre));
    }
    const REAL excess = count - centre;
    const REAL term =
        test->formula == GP_TOY_PEARSON ? excess * excess / centre : excess * test->scales[bin];
    return NAME(select)(excess == 0.0, K(0), term);
}

GP_INLINE REAL NAME(toy_sum)(const struct gp_toy_test *test, const REAL *counts, size_t stride)
{
    REAL sum = K(test->offset);
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        sum += NAME(toy_term)(test, bin, counts[bin * stride]);
    }
    return sum;
}

/* The maximum-likelihood signal strength mu >= 0, where g(mu) = sum n / (b/s + mu) equals the sum
 * of s. 1/g is concave, so Newton's method on it rises to the root from any start below it. */
GP_INLINE REAL NAME(toy_fit)(const struct gp_toy_test *test, const REAL *counts, size_t stride)
{
    REAL mu = K(0);
    if (test->signal == 0) {
        return mu;
    }
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        const REAL lower_bound = counts[bin * stride] / test->signal - test->centres[bin];
        mu = NAME(select)(lower_bound > mu, lower_bound, mu);
    }
    MASK active = mu >= 0.0;
    for (int iteration = 0; iteration < 100 && NAME(which)(active); iteration++) {
        REAL g = K(0);
        REAL slope = K(0);
        for (uint32_t bin = 0; bin < test->bins; bin++) {
            const REAL count = counts[bin * stride];
            const REAL inverse = NAME(select)(count > 0.0, 1.0 / (test->centres[bin] + mu), K(0));
            g += count * inverse;
            slope += count * inverse * inverse;
        }
        const REAL excess = g - test->signal;
        mu += NAME(select)(active & (excess > 0.0), g / test->signal * (excess / slope), K(0));
        /* A step of 1e-4 standard errors leaves about its square. */
        active = active & (excess > 1e-4 * NAME(sqrt)(slope));
    }
    return mu;
}

/* The likelihood ratio 2 ln(L(fitted mu) / L(tested mu)). */
GP_INLINE REAL NAME(toy_profile)(const struct gp_toy_test *test, const REAL *counts, size_t stride)
{
    const REAL mu = NAME(toy_fit)(test, counts, stride);
    const REAL change = mu - test->tested_mu;
    REAL sum = -change * test->signal;
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        const REAL count = counts[bin * stride];
        const REAL logarithm = NAME(log1p)(change / (test->centres[bin] + test->tested_mu));
        sum += NAME(select)(count > 0.0, count * logarithm, K(0));
    }
    const REAL value = NAME(select)(sum > 0.0, 2.0 * sum, K(0));
    return test->one_sided ? NAME(select)(change > 0.0, K(0), value) : value;
}

/* At least 0 if some window reaches its critical count, which is far cheaper than finding p. */
GP_INLINE REAL NAME(toy_bump_margin)(const struct gp_toy_test *test, const REAL *counts,
                                     size_t stride)
{
    const double *critical_counts = test->scales;
    REAL largest = K(-INFINITY);
    for (uint32_t first = 0; first < test->bins; first++) {
        REAL count = K(0);
        for (uint32_t width = 1; first + width <= gp_toy_window_end(test, first); width++) {
            count += counts[(first + width - 1) * stride];
            if (width >= test->min_width) {
                const REAL margin = count - *critical_counts++;
                largest = NAME(select)(margin > largest, margin, largest);
            }
        }
    }
    return largest;
}

/* Kolmogorov-Smirnov or Anderson-Darling. A histogram with no events has 0. */
GP_INLINE REAL NAME(toy_cumulative)(const struct gp_toy_test *test, const REAL *counts,
                                    size_t stride)
{
    REAL total = K(0);
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        total += counts[bin * stride];
    }
    const REAL inverse_total = 1.0 / total;
    REAL cumulative = K(0);
    REAL value = K(0);
    for (uint32_t bin = 0; bin + 1 < test->bins; bin++) {
        cumulative += counts[bin * stride];
        const REAL gap = NAME(abs)(cumulative * inverse_total - test->centres[bin]);
        if (test->formula == GP_TOY_KS) {
            value = NAME(select)(gap > value, gap, value);
        } else {
            value += total * gap * gap * test->scales[bin];
        }
    }
    return NAME(select)(total > 0.0, value, K(0));
}

GP_INLINE REAL NAME(toy_bump)(const struct gp_toy_test *test, const REAL *counts, size_t stride)
{
    enum { LANES = sizeof(REAL) / sizeof(int64_t) };
    REAL value = K(0);
    for (int lane = 0; lane < LANES; lane++) {
        ((double *)&value)[lane] =
            gp_toy_find_bump(test, (const double *)counts + lane, stride * LANES).value;
    }
    return value;
}

GP_INLINE REAL NAME(toy_statistic)(const struct gp_toy_test *test, const REAL *counts,
                                   size_t stride)
{
    switch (test->formula) {
    case GP_TOY_PROFILE:
        return NAME(toy_profile)(test, counts, stride);
    case GP_TOY_BUMP:
        return NAME(toy_bump)(test, counts, stride);
    case GP_TOY_BUMP_MARGIN:
        return NAME(toy_bump_margin)(test, counts, stride);
    case GP_TOY_KS:
    case GP_TOY_AD:
        return NAME(toy_cumulative)(test, counts, stride);
    default:
        return NAME(toy_sum)(test, counts, stride);
    }
}
