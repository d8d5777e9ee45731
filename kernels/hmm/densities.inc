/* Part of emission.h: the log density of each family, for scalars and for vectors. */

/* table[index * stride], for whole indices below 2^32. */
GP_INLINE REAL NAME(hmm_look_up)(const double *table, REAL index, int stride)
{
    return NAME(gather)(table, NAME(to_bits)(index * (double)stride + 0x1p52) & 0xffffffff);
}

/* The first term of all may set the logs, and so save clearing them. */
GP_INLINE void NAME(hmm_add_gaussian)(const struct NAME(hmm_items) * items, bool sets, REAL *logs)
{
    for (int state = 0; state < items->state_count; state++, logs += items->count) {
        const struct gp_hmm_gaussian gaussian =
            *(const struct gp_hmm_gaussian *)NAME(hmm_constants)(items, state);
        for (int first = 0; first < items->count; first += GP_HMM_GROUP(REAL)) {
            GP_UNROLL
            for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
                REAL logarithm = NAME(hmm_gaussian_log)(&gaussian, items->values[first + index]);
                if (!sets) {
                    logarithm += logs[first + index];
                }
                logs[first + index] = logarithm;
            }
        }
    }
}

GP_INLINE void NAME(hmm_add_categorical)(const struct NAME(hmm_items) * items, int item, REAL *logs)
{
    const double *table = items->emitter->constants + items->term->constants + items->first_state;
    const REAL value = items->values[item];
    const REAL symbol = NAME(hmm_if_observed)(value, value);
    for (int state = 0; state < items->state_count; state++) {
        logs[state * items->count] += NAME(hmm_if_observed)(
            value, NAME(hmm_look_up)(table + state, symbol, items->emitter->states));
    }
}

GP_INLINE void NAME(hmm_add_bernoulli)(const struct NAME(hmm_items) * items, int item, REAL *logs)
{
    const REAL value = items->values[item];
    for (int state = 0; state < items->state_count; state++) {
        const struct gp_hmm_bernoulli *bernoulli =
            (const struct gp_hmm_bernoulli *)NAME(hmm_constants)(items, state);
        logs[state * items->count] +=
            NAME(select)(value == 1.0, K(bernoulli->log_one),
                         NAME(select)(value == 0.0, K(bernoulli->log_zero), K(0)));
    }
}

/* gp_stirling_error for a count that is not small. */
GP_INLINE REAL NAME(hmm_stirling_error)(REAL count)
{
    const REAL inverse = 1.0 / count;
    const REAL square = inverse * inverse;
    return inverse * (1.0 / 12 - square * (1.0 / 360 - square * (1.0 / 1260)));
}

/* The direct formula has an error under 1e-12 for small counts. Others take Loader's form. */
GP_INLINE void NAME(hmm_add_poisson)(const struct NAME(hmm_items) * items, int item, REAL *logs)
{
    const REAL value = items->values[item];
    const MASK is_large = value >= (double)GP_HMM_SMALL_COUNTS;
    const REAL small = NAME(select)(value < (double)GP_HMM_SMALL_COUNTS, value, K(0));
    const REAL large = NAME(select)(is_large, value, K(GP_HMM_SMALL_COUNTS));
    const REAL log_factorial = NAME(hmm_look_up)(items->emitter->constants, small, 1);
    REAL log_peak = K(0);
    if (NAME(which)(is_large)) {
        log_peak = -NAME(hmm_stirling_error)(large) - 0.5 * NAME(log)(2 * GP_PI * large);
    }
    for (int state = 0; state < items->state_count; state++) {
        const struct gp_hmm_poisson *poisson =
            (const struct gp_hmm_poisson *)NAME(hmm_constants)(items, state);
        REAL mass = NAME(select)(small > 0.0, small * poisson->log_rate, K(0)) - poisson->rate -
                    log_factorial;
        if (NAME(which)(is_large)) {
            mass = NAME(select)(is_large, log_peak - NAME(half_deviance)(large, K(poisson->rate)),
                                mass);
        }
        logs[state * items->count] += NAME(hmm_if_observed)(value, mass);
    }
}

/* Loader's form of the binomial mass, for `size` successes and `count` failures. */
GP_INLINE REAL NAME(hmm_negbinomial_log)(const struct gp_hmm_negbinomial *law, REAL count)
{
    const REAL trials = count + law->size;
    const REAL ratio = trials / (law->mean + law->size);
    return law->offset - 0.5 * NAME(log)(count * trials) + NAME(hmm_stirling_error)(trials) -
           NAME(hmm_stirling_error)(count) - NAME(half_deviance)(K(law->size), ratio * law->size) -
           NAME(half_deviance)(count, ratio * law->mean);
}

GP_INLINE void NAME(hmm_add_negbinomial)(const struct NAME(hmm_items) * items, int item, REAL *logs)
{
    const REAL value = items->values[item];
    const MASK is_large = value >= (double)GP_HMM_SMALL_COUNTS;
    const REAL small = NAME(select)(value < (double)GP_HMM_SMALL_COUNTS, value, K(0));
    const REAL large = NAME(select)(is_large, value, K(GP_HMM_SMALL_COUNTS));
    for (int state = 0; state < items->state_count; state++) {
        const struct gp_hmm_negbinomial *law =
            (const struct gp_hmm_negbinomial *)NAME(hmm_constants)(items, state);
        REAL mass = NAME(hmm_look_up)(law->log_masses, small, 1);
        if (NAME(which)(is_large)) {
            mass = NAME(select)(is_large, NAME(hmm_negbinomial_log)(law, large), mass);
        }
        logs[state * items->count] += NAME(hmm_if_observed)(value, mass);
    }
}

/* The density is e^(offset - deviance) / x, where the deviance is that of a Poisson count `shape`
 * with mean x / scale. Its direct formula cancels, which matters only at a large shape. */
GP_INLINE void NAME(hmm_add_gamma)(const struct NAME(hmm_items) * items, int item, REAL *logs)
{
    const REAL value = items->values[item];
    const REAL log_value = NAME(log)(value);
    for (int state = 0; state < items->state_count; state++) {
        const struct gp_hmm_gamma *gamma =
            (const struct gp_hmm_gamma *)NAME(hmm_constants)(items, state);
        const REAL scaled = value * gamma->inverse_scale;
        REAL deviance = gamma->shape * (gamma->log_mean - log_value) + (scaled - gamma->shape);
        if (gamma->shape > 1000) {
            const MASK is_near = NAME(abs)(scaled - gamma->shape) < 0.5 * gamma->shape;
            deviance =
                NAME(select)(is_near, NAME(half_deviance)(K(gamma->shape), scaled), deviance);
        }
        logs[state * items->count] +=
            NAME(hmm_if_observed)(value, gamma->offset - deviance - log_value);
    }
}

GP_INLINE void NAME(hmm_halve_angle)(REAL angle, REAL *sine, REAL *cosine)
{
    NAME(sincos_turns)(NAME(hmm_if_observed)(angle, angle) * (0.25 / GP_PI), sine, cosine);
}

/* kappa (cos d - 1) is taken as -2 kappa sin^2(d / 2), which does not cancel near the mean. */
GP_INLINE void NAME(hmm_add_vonmises)(const struct NAME(hmm_items) * items, int item, REAL *logs)
{
    REAL sine;
    REAL cosine;
    NAME(hmm_halve_angle)(items->values[item], &sine, &cosine);
    for (int state = 0; state < items->state_count; state++) {
        const struct gp_hmm_vonmises *law =
            (const struct gp_hmm_vonmises *)NAME(hmm_constants)(items, state);
        const REAL half_chord = sine * law->half_cosine - cosine * law->half_sine;
        logs[state * items->count] += NAME(hmm_if_observed)(
            items->values[item], law->log_peak - 2 * law->kappa * half_chord * half_chord);
    }
}

GP_INLINE void NAME(hmm_add_supplied)(const struct NAME(hmm_items) * items, REAL *logs)
{
    const REAL *values = items->values + items->first_state * items->count;
    for (int index = 0; index < items->state_count * items->count; index++) {
        logs[index] += NAME(hmm_if_observed)(values[index], values[index]);
    }
}

/* Some families loop over the items themselves; the rest take one item in all the states, since
 * the states share work on it. */
GP_INLINE void NAME(hmm_add_term)(const struct NAME(hmm_items) * items, REAL *logs)
{
    for (int item = 0; item < items->count; item++) {
        switch (items->term->family) {
        case GP_HMM_GAUSSIAN:
            NAME(hmm_add_gaussian)(items, false, logs);
            return;
        case GP_HMM_MVNORMAL:
            NAME(hmm_add_mvnormal)(items, logs);
            return;
        case GP_HMM_MIXTURE:
            NAME(hmm_add_mixture)(items, logs);
            return;
        case GP_HMM_SUPPLIED:
            NAME(hmm_add_supplied)(items, logs);
            return;
        case GP_HMM_CATEGORICAL:
            NAME(hmm_add_categorical)(items, item, logs + item);
            break;
        case GP_HMM_POISSON:
            NAME(hmm_add_poisson)(items, item, logs + item);
            break;
        case GP_HMM_BERNOULLI:
            NAME(hmm_add_bernoulli)(items, item, logs + item);
            break;
        case GP_HMM_NEGBINOMIAL:
            NAME(hmm_add_negbinomial)(items, item, logs + item);
            break;
        case GP_HMM_GAMMA:
            NAME(hmm_add_gamma)(items, item, logs + item);
            break;
        case GP_HMM_VONMISES:
            NAME(hmm_add_vonmises)(items, item, logs + item);
            break;
        }
    }
}

/* Writes the log-likelihoods of `count` elements in `state_count` states. */
GP_INLINE void NAME(hmm_emission_logs)(const struct gp_hmm_emitter *emitter, const REAL *columns,
                                       int count, int first_state, int state_count, REAL *logs)
{
    const bool sets = emitter->terms->family == GP_HMM_GAUSSIAN;
    for (int index = 0; index < state_count * count && !sets; index++) {
        logs[index] = K(0);
    }
    for (int index = 0; index < emitter->term_count; index++) {
        const struct gp_hmm_term *term = &emitter->terms[index];
        const struct NAME(hmm_items) items = {emitter, term,        columns + term->column * count,
                                              count,   first_state, state_count};
        if (sets && index == 0) {
            NAME(hmm_add_gaussian)(&items, true, logs);
        } else {
            NAME(hmm_add_term)(&items, logs);
        }
    }
}
