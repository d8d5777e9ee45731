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

/* Hormann's transformed rejection (PTRS, 1993), for a mean of 10 or more. With the published
 * constants the hat falls 0.6% short of the mass near a mean of 14, and the squeeze stands 0.6%
 * over it near 28, so here the hat is raised by 1% and the squeeze lowered by 2%. */
struct NAME(poisson_hat) {
    REAL a;
    REAL b;
    REAL height;
    REAL squeeze;
};

GP_INLINE struct NAME(poisson_hat) NAME(poisson_hat_for)(REAL mean)
{
    struct NAME(poisson_hat) hat;
    hat.b = 0.931 + 2.53 * NAME(sqrt)(mean);
    hat.a = -0.059 + 0.02483 * hat.b;
    hat.height = 1.01 * (1.1239 + 1.1328 / (hat.b - 3.4));
    hat.squeeze = 0.98 * (0.9277 - 3.6224 / (hat.b - 2.0));
    return hat;
}

/* The count that a trial proposes, and whether the squeeze accepts it at once. The offset from the
 * mean's whole part is rounded alone, which keeps it exact up to 1e15. */
GP_INLINE REAL NAME(poisson_candidate)(struct NAME(block) block, REAL mean, MASK *squeezed)
{
    const struct NAME(poisson_hat) hat = NAME(poisson_hat_for)(mean);
    const REAL u = NAME(uniform)(block.low) - 0.5;
    const REAL margin = 0.5 - NAME(abs)(u);
    const REAL whole = NAME(floor)(mean);
    *squeezed = (margin >= 0.07) & (NAME(fine_uniform)(block.high) <= hat.squeeze);
    return whole + NAME(floor)((2.0 * hat.a / margin + hat.b) * u + ((mean - whole) + 0.43));
}
