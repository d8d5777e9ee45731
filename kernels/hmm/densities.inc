/* Part of emission.h: the log density of each family, for scalars and for vectors. */

/* Some observations of one term, and the states for which they are wanted. */
struct NAME(hmm_items) {
    const struct gp_hmm_emitter *emitter;
    const struct gp_hmm_term *term;
    const REAL *values; /* from the term's first column */
    int count;
    int first_state;
    int state_count;
};

/* `state` counts from the items' first. */
GP_INLINE const double *NAME(hmm_constants)(const struct NAME(hmm_items) * items, int state)
{
    return items->emitter->constants + items->term->constants +
           (size_t)(items->first_state + state) * items->term->constant_count;
}

/* `result` where the value is not missing, and elsewhere 0. */
GP_INLINE REAL NAME(hmm_if_observed)(REAL value, REAL result)
{
    return NAME(select)(value == value, result, K(0));
}

GP_INLINE MASK NAME(hmm_has_value)(const struct NAME(hmm_items) * items, int item)
{
    MASK has_value = items->values[item] == items->values[item];
    for (int column = 1; column < items->term->columns; column++) {
        const REAL value = items->values[column * items->count + item];
        has_value |= value == value;
    }
    return has_value;
}

/* table[index * stride], for whole indices below 2^32. */
GP_INLINE REAL NAME(hmm_look_up)(const double *table, REAL index, int stride)
{
    return NAME(gather)(table, NAME(to_bits)(index * (double)stride + 0x1p52) & 0xffffffff);
}

GP_INLINE REAL NAME(hmm_gaussian_log)(const struct gp_hmm_gaussian *gaussian, REAL value)
{
    const REAL deviation = value - gaussian->mean;
    return NAME(hmm_if_observed)(value,
                                 gaussian->log_peak + deviation * gaussian->slope * deviation);
}

GP_INLINE void NAME(hmm_add_gaussian)(const struct NAME(hmm_items) * items, REAL *logs)
{
    for (int state = 0; state < items->state_count; state++, logs += items->count) {
        const struct gp_hmm_gaussian gaussian =
            *(const struct gp_hmm_gaussian *)NAME(hmm_constants)(items, state);
        for (int item = 0; item < items->count; item++) {
            logs[item] += NAME(hmm_gaussian_log)(&gaussian, items->values[item]);
        }
    }
}

/* ln(weight * density) of one component of a mixture. */
GP_INLINE REAL NAME(hmm_component_log)(const struct NAME(hmm_items) * items,
                                       const double *constants, int component, int item)
{
    const int columns = items->term->columns;
    constants += (size_t)component * (1 + GP_HMM_GAUSSIAN_CONSTANTS * columns);
    const struct gp_hmm_gaussian *gaussians = (const struct gp_hmm_gaussian *)(constants + 1);
    REAL sum = K(constants[0]);
    for (int column = 0; column < columns; column++) {
        sum +=
            NAME(hmm_gaussian_log)(&gaussians[column], items->values[column * items->count + item]);
    }
    return sum;
}

/* A mixture's density is `scaled` times e^top, where top is the largest component's log. */
GP_INLINE void NAME(hmm_sum_components)(const struct NAME(hmm_items) * items, int state, REAL *top,
                                        REAL *scaled)
{
    const double *constants = NAME(hmm_constants)(items, state);
    for (int item = 0; item < items->count; item++) {
        top[item] = NAME(hmm_component_log)(items, constants, 0, item);
        scaled[item] = K(1);
    }
    for (int component = 1; component < items->term->components; component++) {
        for (int item = 0; item < items->count; item++) {
            const REAL next = NAME(hmm_component_log)(items, constants, component, item);
            const REAL gap = NAME(abs)(next - top[item]);
            const REAL ratio = NAME(exp)(NAME(select)(gap < 100.0, -gap, K(-100)));
            const MASK leads = next > top[item];
            scaled[item] = NAME(select)(leads, scaled[item] * ratio + 1.0, scaled[item] + ratio);
            top[item] = NAME(select)(leads, next, top[item]);
        }
    }
}

GP_INLINE void NAME(hmm_add_mixture)(const struct NAME(hmm_items) * items, REAL *logs)
{
    REAL top[GP_HMM_MAX_COUNT(REAL)];
    REAL scaled[GP_HMM_MAX_COUNT(REAL)];
    for (int state = 0; state < items->state_count; state++, logs += items->count) {
        NAME(hmm_sum_components)(items, state, top, scaled);
        for (int item = 0; item < items->count; item++) {
            logs[item] += NAME(select)(NAME(hmm_has_value)(items, item),
                                       top[item] + NAME(log_scaled)(scaled[item], K(0)), K(0));
        }
    }
}

/* Adds the square of one entry of the whitened deviation, for every item. */
GP_INLINE void NAME(hmm_add_whitened)(const struct NAME(hmm_items) * items,
                                      const struct gp_hmm_mvnormal_parts *normal, int row,
                                      REAL *squares)
{
    const double *factors = normal->whitening + row * (row + 1) / 2;
    for (int item = 0; item < items->count; item++) {
        REAL entry = (items->values[item] - normal->means[0]) * factors[0];
        for (int column = 1; column <= row; column++) {
            entry += (items->values[column * items->count + item] - normal->means[column]) *
                     factors[column];
        }
        squares[item] = row ? squares[item] + entry * entry : entry * entry;
    }
}

GP_INLINE void NAME(hmm_add_mvnormal)(const struct NAME(hmm_items) * items, REAL *logs)
{
    REAL squares[GP_HMM_MAX_COUNT(REAL)];
    const int lanes = GP_HMM_LANES(REAL);
    for (int state = 0; state < items->state_count; state++, logs += items->count) {
        const struct gp_hmm_mvnormal_parts normal =
            gp_hmm_mvnormal_parts_of(NAME(hmm_constants)(items, state), items->term->columns);
        NAME(hmm_add_whitened)(items, &normal, 0, squares);
        for (int row = 1; row < normal.size; row++) {
            NAME(hmm_add_whitened)(items, &normal, row, squares);
        }
        for (int item = 0; item < items->count; item++) {
            const unsigned incomplete = NAME(which)(squares[item] != squares[item]);
            logs[item] +=
                NAME(hmm_if_observed)(squares[item], normal.log_peak - 0.5 * squares[item]);
            for (int lane = 0; incomplete >> lane; lane++) {
                if (incomplete >> lane & 1) {
                    ((double *)&logs[item])[lane] += gp_hmm_marginal_log_density(
                        items->emitter, &normal, (const double *)&items->values[item] + lane,
                        (size_t)items->count * lanes);
                }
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
            deviance = NAME(half_deviance)(K(gamma->shape), scaled);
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
            NAME(hmm_add_gaussian)(items, logs);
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
    for (int index = 0; index < state_count * count; index++) {
        logs[index] = K(0);
    }
    for (int index = 0; index < emitter->term_count; index++) {
        const struct gp_hmm_term *term = &emitter->terms[index];
        const struct NAME(hmm_items) items = {emitter, term,        columns + term->column * count,
                                              count,   first_state, state_count};
        NAME(hmm_add_term)(&items, logs);
    }
}
