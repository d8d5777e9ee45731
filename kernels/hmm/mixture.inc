/* Part of emission.h: the density and statistics of a mixture of diagonal Gaussians. */

GP_INLINE const double *NAME(hmm_component)(const struct NAME(hmm_items) * items, int state,
                                            int component)
{
    return NAME(hmm_constants)(items, state) +
           (size_t)component * (1 + GP_HMM_GAUSSIAN_CONSTANTS * items->term->columns);
}

/* ln(weight * density) of one component, for each item. */
GP_INLINE void NAME(hmm_component_logs)(const struct NAME(hmm_items) * items,
                                        const double *component, REAL *logs)
{
    const struct gp_hmm_gaussian *gaussians = (const struct gp_hmm_gaussian *)(component + 1);
    for (int first = 0; first < items->count; first += GP_HMM_GROUP(REAL)) {
        REAL sums[GP_HMM_GROUP(REAL)];
        GP_UNROLL
        for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
            sums[index] = K(component[0]);
        }
        for (int column = 0; column < items->term->columns; column++) {
            const REAL *values = items->values + column * items->count + first;
            GP_UNROLL
            for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
                sums[index] += NAME(hmm_gaussian_log)(&gaussians[column], values[index]);
            }
        }
        GP_UNROLL
        for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
            logs[first + index] = sums[index];
        }
    }
}

/* Turns logarithms that are not above 0 into ratios. One that is far below, or NaN, gives 0. */
GP_INLINE void NAME(hmm_exponentiate)(REAL *logs, int count)
{
    for (int item = 0; item < count; item++) {
        const MASK matters = logs[item] > -600.0;
        logs[item] =
            NAME(select)(matters, NAME(exp)(NAME(select)(matters, logs[item], K(0))), K(0));
    }
}

/* The density is summed as `scaled` times e^top, where top is the largest component's log so far.
 */
GP_INLINE void NAME(hmm_add_mixture)(const struct NAME(hmm_items) * items, REAL *logs)
{
    REAL top[GP_HMM_MAX_COUNT(REAL)];
    REAL scaled[GP_HMM_MAX_COUNT(REAL)];
    REAL next[GP_HMM_MAX_COUNT(REAL)];
    REAL ratios[GP_HMM_MAX_COUNT(REAL)];
    MASK has_value[GP_HMM_MAX_COUNT(REAL)];
    for (int item = 0; item < items->count; item++) {
        has_value[item] = NAME(hmm_has_value)(items, item);
    }
    for (int state = 0; state < items->state_count; state++, logs += items->count) {
        NAME(hmm_component_logs)(items, NAME(hmm_component)(items, state, 0), top);
        for (int item = 0; item < items->count; item++) {
            scaled[item] = K(1);
        }
        for (int component = 1; component < items->term->components; component++) {
            NAME(hmm_component_logs)(items, NAME(hmm_component)(items, state, component), next);
            for (int item = 0; item < items->count; item++) {
                ratios[item] = -NAME(abs)(next[item] - top[item]);
            }
            NAME(hmm_exponentiate)(ratios, items->count);
            for (int item = 0; item < items->count; item++) {
                const MASK leads = next[item] > top[item];
                scaled[item] = NAME(select)(leads, scaled[item] * ratios[item] + 1.0,
                                            scaled[item] + ratios[item]);
                top[item] = NAME(select)(leads, next[item], top[item]);
            }
        }
        for (int item = 0; item < items->count; item++) {
            logs[item] += NAME(select)(has_value[item],
                                       top[item] + NAME(log_scaled)(scaled[item], K(0)), K(0));
        }
    }
}

/* Writes each component's part of the items' weights, as [component][item]. */
GP_INLINE void NAME(hmm_share_weights)(const struct NAME(hmm_items) * items, int state,
                                       const REAL *weights, REAL *shares)
{
    const int count = items->count;
    const int all = items->term->components * count;
    for (int component = 0; component < items->term->components; component++) {
        NAME(hmm_component_logs)
        (items, NAME(hmm_component)(items, state, component), shares + component * count);
    }
    for (int item = 0; item < count; item++) {
        REAL top = shares[item];
        for (int at = item + count; at < all; at += count) {
            top = NAME(select)(shares[at] > top, shares[at], top);
        }
        for (int at = item; at < all; at += count) {
            shares[at] -= top;
        }
    }
    NAME(hmm_exponentiate)(shares, all);
    for (int item = 0; item < count; item++) {
        REAL total = shares[item];
        for (int at = item + count; at < all; at += count) {
            total += shares[at];
        }
        const REAL scale = NAME(select)(NAME(hmm_has_value)(items, item) & (total > 0.0),
                                        weights[item] / total, K(0));
        for (int at = item; at < all; at += count) {
            shares[at] *= scale;
        }
    }
}

GP_INLINE void NAME(hmm_sum_mixture)(const struct NAME(hmm_items) * items, int state,
                                     const REAL *weights, double *sums)
{
    GP_HMM_SCRATCH(items->emitter, REAL, shares, items->term->components * items->count);
    NAME(hmm_share_weights)(items, state, weights, shares);
    for (int component = 0; component < items->term->components; component++) {
        const struct gp_hmm_gaussian *gaussians =
            (const struct gp_hmm_gaussian *)(NAME(hmm_component)(items, state, component) + 1);
        const REAL *share = shares + component * items->count;
        REAL total = K(0);
        for (int item = 0; item < items->count; item++) {
            total += share[item];
        }
        NAME(hmm_add_to_sum)(items, sums, 0, total);
        sums += items->emitter->states;
        for (int column = 0; column < items->term->columns; column++) {
            NAME(hmm_sum_moments)
            (items, items->values + column * items->count, gaussians[column].origin, share, sums);
            sums += 3 * items->emitter->states;
        }
    }
}
