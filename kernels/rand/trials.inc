/* The body of trials.h, for scalars and vectors. Seeded output depends on every operation. */

GP_INLINE REAL NAME(truncnormal_trial)(const struct gp_truncnormal_params *params,
                                       struct NAME(block) block)
{
    const REAL start = K(params->start);
    if (params->proposal == GP_PROPOSE_NORMAL) {
        REAL first;
        REAL second;
        NAME(normal_pair)(block, &first, &second);
        const REAL z = NAME(select)((first >= start) & (first <= params->end), first, second);
        return NAME(select)((z >= start) & (z <= params->end), z, K(NAN));
    }
    const REAL allowance = NAME(exponential)(block.high);
    if (params->proposal == GP_PROPOSE_UNIFORM) {
        const REAL z = NAME(fma)(NAME(uniform)(block.low), K(params->width), start);
        return NAME(select)(allowance >= z * (params->distance + 0.5 * z), z, K(NAN));
    }
    const REAL z = NAME(exponential)(block.low) * params->mean_step;
    const REAL from_peak = z - params->mean_step;
    return NAME(select)((allowance >= 0.5 * from_peak * from_peak) & (z <= params->width), z,
                        K(NAN));
}

/* Proposes tan(angle / 2), a scaled Cauchy value. With h = sin^2(angle / 2) and y = offset +
 * 2 kappa h, the density over the envelope is y e^(1 - y). */
GP_INLINE REAL NAME(vonmises_trial)(const struct gp_sampler_params *params,
                                    struct NAME(block) block)
{
    REAL run;
    REAL rise;
    NAME(sincos_turns)(0.25 * NAME(fine_uniform)(block.low), &run, &rise);
    rise = rise * params->vonmises.scale;
    const REAL square = rise * rise;
    const REAL y = params->vonmises.offset + 2 * params->second * (square / (square + run * run));
    const REAL tangent = NAME(flip_sign)(rise / run, block.low << 63);
    return NAME(select)(NAME(fine_uniform)(block.high) <= y * NAME(exp)(1.0 - y), tangent, K(NAN));
}

/* The alias method picks a cell, and the straight line across it is inverted. It never rejects. */
GP_INLINE REAL NAME(pdf_trial)(const struct gp_pdf_table *table, struct NAME(block) block)
{
    const uint64_t mask = table->cells - 1;
    const BITS slot = block.low & mask;
    const BITS entry = NAME(table_entry)(table->aliases, slot);
    const BITS cell =
        NAME(to_bits)(NAME(select)((block.low | mask) < (entry & ~mask), NAME(from_bits)(slot),
                                   NAME(from_bits)(entry & mask)));
    const REAL low = NAME(from_bits)(NAME(table_entry)(table->nodes, 2 * cell));
    const REAL left = NAME(from_bits)(NAME(table_entry)(table->nodes + 1, 2 * cell));
    const REAL high = NAME(from_bits)(NAME(table_entry)(table->nodes + 2, 2 * cell));
    const REAL u = NAME(fine_uniform)(block.high);
    const REAL share = u / (left + NAME(sqrt)(NAME(abs)(left * left + u * (1.0 - 2.0 * left))));
    const REAL value = NAME(fma)(share, high - low, low);
    return NAME(select)(value > high, high, value);
}

/* gp_binomial_by_inversion, for a number of trials in each lane. */
GP_INLINE REAL NAME(class_by_inversion)(const struct gp_class_params *params, REAL trials,
                                        BITS random)
{
    REAL term = NAME(exp)(trials * params->log_complement);
    REAL excess = NAME(uniform)(random) - term;
    REAL count = K(0);
    for (int step = 0; step < GP_POISSON_SMALL_REACH && NAME(which)(excess >= 0.0); step++) {
        const MASK goes_on = excess >= 0.0;
        term *= (trials - (double)step) * params->odds;
        count = NAME(select)(goes_on, K(step + 1), count);
        excess = NAME(select)(goes_on, excess * (double)(step + 1) - term, excess);
    }
    return NAME(select)(excess >= 0.0, K(NAN), NAME(select)(count > trials, K(NAN), count));
}

/* count ln(count / mean), corrected by the remainder of the division. */
GP_INLINE REAL NAME(log_ratio_term)(REAL count, REAL mean)
{
    const REAL ratio = count / mean;
    const REAL logarithm = NAME(log_scaled)(NAME(select)(count > 0.0, ratio, K(1)), K(0));
    return NAME(fma)(count, logarithm, NAME(fma)(-ratio, mean, count));
}

/* Whether `height` is at most the binomial mass at `hits`, which is from 0 to `trials`. */
GP_INLINE MASK NAME(is_under_binomial)(REAL height, REAL hits, REAL trials, REAL mean)
{
    const REAL misses = trials - hits;
    const REAL mean_misses = trials - mean;
    const MASK is_inner = hits * misses > 0.0;
    const REAL stirling = NAME(stirling_error)(NAME(select)(is_inner, trials, K(16))) -
                          NAME(stirling_error)(NAME(select)(is_inner, hits, K(16))) -
                          NAME(stirling_error)(NAME(select)(is_inner, misses, K(16)));
    /* The two means must add up to the trials exactly. */
    const REAL deviance = NAME(log_ratio_term)(hits, trials - mean_misses) +
                          NAME(log_ratio_term)(misses, mean_misses);
    const REAL spread = NAME(select)(is_inner, 2 * GP_PI * hits * misses / trials, K(1));
    return 0.5 * NAME(log_scaled)(height * height * spread, K(0)) <=
           NAME(select)(is_inner, stirling, K(0)) - deviance;
}

/* Hormann's hat, as in binomial.h. Since the trials differ from draw to draw, the peak of the mass
 * is not computed, but bounded by 1.02 times a normal's. There is no squeeze. */
GP_INLINE struct NAME(poisson_hat) NAME(class_hat_for)(REAL mean, double probability)
{
    struct NAME(poisson_hat) hat;
    hat.b = 1.15 + 2.53 * NAME(sqrt)(mean * (1 - probability));
    hat.a = -0.0873 + 0.0248 * hat.b + 0.01 * probability;
    hat.height = 0.407 * (2.83 + 5.1 / hat.b);
    hat.squeeze = K(0);
    return hat;
}

GP_INLINE REAL NAME(class_by_rejection)(const struct gp_class_params *params, REAL trials,
                                        struct NAME(block) block)
{
    const REAL mean = trials * params->probability;
    const struct NAME(poisson_hat) hat = NAME(class_hat_for)(mean, params->probability);
    const REAL u = NAME(uniform)(block.low) - 0.5;
    const REAL inverse = 1.0 / (0.5 - NAME(abs)(u));
    const REAL whole = NAME(floor)(mean);
    const REAL count =
        whole + NAME(floor)((2.0 * hat.a * inverse + hat.b) * u + ((mean - whole) + 0.5));
    const MASK is_possible = (count >= 0.0) & (count <= trials);
    const REAL height =
        NAME(fine_uniform)(block.high) * hat.height / (hat.a * inverse * inverse + hat.b);
    const MASK is_under =
        NAME(is_under_binomial)(height, NAME(select)(is_possible, count, K(0)), trials, mean);
    return NAME(select)(is_possible & is_under, count, K(NAN));
}

/* How many of a multinomial's remaining trials have the class's rarer outcome. */
GP_INLINE REAL NAME(class_trial)(const struct gp_class_params *params, REAL trials,
                                 struct NAME(block) block)
{
    const REAL mean = trials * params->probability;
    const MASK inverts = mean < (double)GP_BINOMIAL_INVERSION_BELOW;
    REAL count = K(0);
    if (NAME(which)(mean >= (double)GP_BINOMIAL_INVERSION_BELOW)) {
        count = NAME(class_by_rejection)(params, trials, block);
    }
    if (NAME(which)(inverts)) {
        const REAL few = NAME(select)(inverts, trials, K(0));
        count = NAME(select)(inverts, NAME(class_by_inversion)(params, few, block.low), count);
    }
    return count;
}

/* One trial of a distribution of GP_FAMILY_TRIALS. */
GP_INLINE REAL NAME(real_trial)(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                                struct NAME(block) block)
{
    if (kind == GP_DIST_TRUNCNORMAL) {
        return NAME(truncnormal_trial)(&params->truncnormal, block);
    }
    if (kind == GP_DIST_VONMISES) {
        return NAME(vonmises_trial)(params, block);
    }
    return NAME(pdf_trial)(&params->pdf, block);
}

/* The value that an accepted trial stands for. */
GP_INLINE REAL NAME(accepted_value)(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                                    REAL accepted)
{
    if (kind == GP_DIST_TRUNCNORMAL) {
        const struct gp_truncnormal_params *normal = &params->truncnormal;
        return NAME(clamp)(NAME(fma)(accepted, K(normal->scale), K(normal->origin)), normal->low,
                           normal->high);
    }
    if (kind == GP_DIST_VONMISES) {
        return NAME(fma)(NAME(atan2)(accepted, K(1)), K(2), K(params->first));
    }
    return accepted;
}
