/* The generic part of poisson.h. */

/* n ln(n / mean) + mean - n, for n >= 0 and mean >= 0, to a few units in the last place. Near the
 * mean the terms cancel, so there it is the series in v = (n - mean) / (n + mean). */
GP_INLINE REAL NAME(half_deviance)(REAL n, REAL mean)
{
    const REAL v = (n - mean) / (n + mean);
    REAL result = mean;
    if (NAME(which)(NAME(abs)(v) > 0.25)) {
        const REAL ratio = n / mean;
        const MASK extreme = (n > 0.0) & ((ratio <= 1e-300) | (ratio >= 1e300));
        REAL logarithm = NAME(log)(ratio);
        if (NAME(which)(extreme)) {
            logarithm = NAME(select)(extreme, NAME(log)(n) - NAME(log)(mean), logarithm);
        }
        result = NAME(select)(n == 0.0, mean, n * logarithm + (mean - n));
    }
    const MASK near = NAME(abs)(v) <= 0.25;
    if (NAME(which)(near)) {
        const REAL square = v * v;
        REAL series = K(0);
        GP_UNROLL
        for (int odd = 27; odd > 1; odd -= 2) {
            series = (series + 1.0 / odd) * square;
        }
        result = NAME(select)(near, v * ((n - mean) + 2.0 * n * series), result);
    }
    return result;
}
