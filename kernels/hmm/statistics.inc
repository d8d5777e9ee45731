/* Part of emission.h: each family's weighted sufficient statistics, for scalars and for vectors.
 * With d the deviation of x from the origin, and each multiplied by the weight, they are:
 *
 *     gaussian             1, d, d^2
 *     mixture              for each component: 1, then a Gaussian's for each column
 *     mvnormal             1, then for each column i: d_i, and d_i d_j for j <= i
 *     poisson, bernoulli   1, x
 *     gamma                1, x, ln x
 *     vonmises             1, sin d, 1 - cos d, about the mean
 *     categorical          1 for each symbol
 *     negbinomial          1 for each of the term's levels
 */

/* The sum of weights times `first`, then times `second` unless that is null, after their own. */
GP_INLINE void NAME(hmm_sum_plain)(const struct NAME(hmm_items) * items, const REAL *first,
                                   const REAL *second, const REAL *weights, double *sums)
{
    REAL totals[3] = {K(0), K(0), K(0)};
    for (int item = 0; item < items->count; item++) {
        const REAL value = items->values[item];
        totals[0] += NAME(hmm_if_observed)(value, weights[item]);
        totals[1] += NAME(hmm_if_observed)(value, weights[item] * first[item]);
        totals[2] += second ? NAME(hmm_if_observed)(value, weights[item] * second[item]) : K(0);
    }
    for (int statistic = 0; statistic < (second ? 3 : 2); statistic++) {
        NAME(hmm_add_to_sum)(items, sums, statistic, totals[statistic]);
    }
}

GP_INLINE void NAME(hmm_sum_gamma)(const struct NAME(hmm_items) * items, const REAL *weights,
                                   double *sums)
{
    REAL logs[GP_HMM_MAX_COUNT(REAL)];
    for (int item = 0; item < items->count; item++) {
        logs[item] = NAME(log)(items->values[item]);
    }
    for (int state = 0; state < items->state_count; state++) {
        NAME(hmm_sum_plain)
        (items, items->values, logs, weights + state * items->count, sums + state);
    }
}

GP_INLINE void NAME(hmm_sum_vonmises)(const struct NAME(hmm_items) * items, const REAL *weights,
                                      double *sums)
{
    REAL half_sines[GP_HMM_MAX_COUNT(REAL)];
    REAL half_cosines[GP_HMM_MAX_COUNT(REAL)];
    REAL sines[GP_HMM_MAX_COUNT(REAL)];
    REAL versines[GP_HMM_MAX_COUNT(REAL)];
    for (int item = 0; item < items->count; item++) {
        NAME(hmm_halve_angle)(items->values[item], &half_sines[item], &half_cosines[item]);
    }
    for (int state = 0; state < items->state_count; state++) {
        const struct gp_hmm_vonmises law =
            *(const struct gp_hmm_vonmises *)NAME(hmm_constants)(items, state);
        for (int item = 0; item < items->count; item++) {
            const REAL sine =
                half_sines[item] * law.half_cosine - half_cosines[item] * law.half_sine;
            const REAL cosine =
                half_cosines[item] * law.half_cosine + half_sines[item] * law.half_sine;
            sines[item] = 2.0 * sine * cosine;
            versines[item] = 2.0 * sine * sine;
        }
        NAME(hmm_sum_plain)(items, sines, versines, weights + state * items->count, sums + state);
    }
}

/* The statistic that a symbol or count adds to. The levels ascend, and start with the small counts.
 */
GP_INLINE size_t NAME(hmm_find_level)(const struct NAME(hmm_items) * items, double value)
{
    if (items->term->family == GP_HMM_CATEGORICAL || value < GP_HMM_SMALL_COUNTS) {
        return (size_t)(int)value;
    }
    const double *levels = items->emitter->constants + items->term->levels;
    size_t found = 0;
    for (size_t length = items->term->statistic_count; length > 1; length -= length / 2) {
        found += levels[found + length / 2 - 1] < value ? length / 2 : 0;
    }
    return found;
}

GP_INLINE void NAME(hmm_sum_histogram)(const struct NAME(hmm_items) * items, const REAL *weights,
                                       double *sums)
{
    const int count = items->count * GP_HMM_LANES(REAL);
    for (int index = 0; index < count; index++) {
        const double value = ((const double *)items->values)[index];
        if (gp_hmm_is_observed(value)) {
            double *bin = sums + NAME(hmm_find_level)(items, value) * items->emitter->states;
            for (int state = 0; state < items->state_count; state++) {
                bin[state] += ((const double *)weights)[state * count + index];
            }
        }
    }
}

/* Adds one term's statistics. `weights` starts at the items' first state, and `sums` at the start
 * of all the sums. As in densities.inc, some families loop over the states themselves. */
GP_INLINE void NAME(hmm_sum_term)(const struct NAME(hmm_items) * items, const REAL *weights,
                                  double *sums)
{
    sums += items->term->statistics * items->emitter->states + items->first_state;
    for (int state = 0; state < items->state_count; state++, weights += items->count, sums++) {
        switch (items->term->family) {
        case GP_HMM_GAUSSIAN:
            NAME(hmm_sum_moments)
            (items, items->values,
             ((const struct gp_hmm_gaussian *)NAME(hmm_constants)(items, state))->origin, weights,
             sums);
            break;
        case GP_HMM_MVNORMAL:
            NAME(hmm_sum_mvnormal)(items, weights, sums);
            return;
        case GP_HMM_MIXTURE:
            NAME(hmm_sum_mixture)(items, state, weights, sums);
            break;
        case GP_HMM_POISSON:
        case GP_HMM_BERNOULLI:
            NAME(hmm_sum_plain)(items, items->values, NULL, weights, sums);
            break;
        case GP_HMM_GAMMA:
            NAME(hmm_sum_gamma)(items, weights, sums);
            return;
        case GP_HMM_VONMISES:
            NAME(hmm_sum_vonmises)(items, weights, sums);
            return;
        case GP_HMM_CATEGORICAL:
        case GP_HMM_NEGBINOMIAL:
            NAME(hmm_sum_histogram)(items, weights, sums);
            return;
        case GP_HMM_SUPPLIED:
            return;
        }
    }
}
