/* Part of toy.h: the exponential tilt that moves a toy's means into a component's region. It is
 * found anew from each toy's nuisances, so that the counts' part of an extreme toy's weight never
 * exceeds the region's Chernoff bound. Any tilt gives a valid weight, so it need not be exact. */

/* With the means multiplied by exp(theta weight), ln of the counts' density over the model's is
 * theta sum(weight n) - log_norm. */
struct NAME(toy_mean_tilt) {
    REAL theta;
    REAL log_norm;
};

GP_INLINE struct NAME(toy_mean_tilt) NAME(toy_stored_tilt)(const struct gp_toy_component *component)
{
    const struct NAME(toy_mean_tilt) tilt = {K(component->theta), K(component->log_norm)};
    return tilt;
}

/* Raises a window's expected count from `mean` to the target, unless it is there already. */
GP_INLINE struct NAME(toy_mean_tilt)
    NAME(toy_window_tilt)(const struct gp_toy_job *job, double target, REAL mean)
{
    const REAL highest = mean * GP_TOY_MAX_FACTOR;
    const REAL raised = NAME(select)(highest < target, highest, K(target));
    const REAL rise = NAME(select)(raised > mean, raised - mean, K(0));
    struct NAME(toy_mean_tilt)
        tilt = {NAME(log1p)(NAME(select)(rise > 0.0, rise / mean, K(0))), rise};
    if (job->has_fixed_total) {
        /* The window's count is binomial, and theta the change in its log odds. */
        const REAL fall = NAME(log1p)(rise / (job->total - raised));
        tilt.theta += fall;
        tilt.log_norm = job->total * fall;
    }
    return tilt;
}

/* The inequality of a half-space at the tilted means, as left >= right with both sides positive. */
struct NAME(toy_balance) {
    REAL sides[2];
    REAL slopes[2]; /* the sizes of their derivatives in theta */
    REAL log_norm;
    REAL total; /* of the tilted means */
};

GP_INLINE struct NAME(toy_balance)
    NAME(toy_balance_at)(const struct gp_toy_job *job, const struct gp_toy_component *component,
                         const REAL *means, size_t stride, REAL theta)
{
    const double *weights = gp_toy_weights_of(job, component);
    struct NAME(toy_balance)
        balance = {{K(fmax(-component->target, 0.0)), K(fmax(component->target, 0.0))},
                   {K(0), K(0)},
                   K(0),
                   K(0)};
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const double weight = weights[bin];
        if (job->has_fixed_total) {
            balance.total += means[bin * stride] * NAME(exp)(theta * weight);
        }
        if (weight == 0) {
            continue;
        }
        const REAL rise = means[bin * stride] * NAME(expm1)(theta * weight);
        const REAL term = (means[bin * stride] + rise) * weight;
        balance.log_norm += rise;
        if (weight > 0) {
            balance.sides[0] += term;
            balance.slopes[0] += term * weight;
        } else {
            balance.sides[1] -= term;
            balance.slopes[1] += term * weight;
        }
    }
    if (job->has_fixed_total) {
        /* The counts are multinomial. Each form of the logarithm is accurate where it is used. */
        const REAL share = balance.total / job->total;
        balance.log_norm =
            job->total *
            NAME(select)(share > 0.5, NAME(log1p)(balance.log_norm / job->total), NAME(log)(share));
    }
    return balance;
}

/* Newton's method on ln(right / left), which is nearly linear in theta. It stops when the sides
 * agree to 5% and to a fifth of a standard deviation. */
GP_INLINE struct NAME(toy_mean_tilt)
    NAME(toy_half_space_tilt)(const struct gp_toy_job *job,
                              const struct gp_toy_component *component, const REAL *means,
                              size_t stride)
{
    struct NAME(toy_mean_tilt) tilt = NAME(toy_stored_tilt)(component);
    for (int iteration = 0;; iteration++) {
        const struct NAME(toy_balance) at =
            NAME(toy_balance_at)(job, component, means, stride, tilt.theta);
        const REAL gap = at.sides[1] - at.sides[0];
        const REAL step = NAME(log)(at.sides[1] / at.sides[0]) /
                          (at.slopes[0] / at.sides[0] + at.slopes[1] / at.sides[1]);
        const MASK is_far = (gap * gap > 0.04 * (at.slopes[0] + at.slopes[1])) |
                            (NAME(abs)(gap) > 0.05 * at.sides[0]);
        const MASK moves =
            is_far & (NAME(abs)(step) < INFINITY) & ((gap > 0.0) | (tilt.theta > 0.0));
        tilt.log_norm = at.log_norm;
        if (iteration == GP_TOY_MAX_TILT_STEPS || !NAME(which)(moves)) {
            return tilt;
        }
        REAL next = tilt.theta + step;
        next = NAME(select)(next > 0.0, next, K(0));
        next = NAME(select)(next < component->max_theta, next, K(component->max_theta));
        tilt.theta = NAME(select)(moves, next, tilt.theta);
    }
}
