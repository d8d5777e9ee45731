/* Part of emission.h: what the families' densities and statistics share. */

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

GP_INLINE MASK NAME(hmm_is_observed)(REAL value)
{
    return value == value; /* NOLINT(misc-redundant-expression): isnan takes no vector */
}

/* `result` where the value is not missing, and elsewhere 0. */
GP_INLINE REAL NAME(hmm_if_observed)(REAL value, REAL result)
{
    return NAME(select)(NAME(hmm_is_observed)(value), result, K(0));
}

/* Fused where the processor can, so the last bits may differ between instruction sets. */
GP_INLINE REAL NAME(hmm_multiply_add)(REAL left, REAL right, REAL addend)
{
#if defined(__FMA__) || defined(__CUDACC__)
    return NAME(fma)(left, right, addend);
#else
    return left * right + addend;
#endif
}

GP_INLINE MASK NAME(hmm_has_value)(const struct NAME(hmm_items) * items, int item)
{
    MASK has_value = NAME(hmm_is_observed)(items->values[item]);
    for (int column = 1; column < items->term->columns; column++) {
        const REAL value = items->values[column * items->count + item];
        has_value |= NAME(hmm_is_observed)(value);
    }
    return has_value;
}

GP_INLINE REAL NAME(hmm_gaussian_log)(const struct gp_hmm_gaussian *gaussian, REAL value)
{
    const REAL deviation = value - gaussian->mean;
    return NAME(hmm_if_observed)(value, NAME(hmm_multiply_add)(deviation * gaussian->slope,
                                                               deviation, K(gaussian->log_peak)));
}

/* `sums` points at a term's first statistic for one state; the next is `states` further. */
GP_INLINE void NAME(hmm_add_to_sum)(const struct NAME(hmm_items) * items, double *sums,
                                    size_t statistic, REAL amounts)
{
    sums[statistic * items->emitter->states] += NAME(sum_lanes)(amounts);
}

/* The weighted sums of 1, d and d^2, for deviations d from the origin. Vectors go to two sets of
 * sums in turn, since with one each addition would wait for the last. */
GP_INLINE void NAME(hmm_sum_moments)(const struct NAME(hmm_items) * items, const REAL *values,
                                     double origin, const REAL *weights, double *sums)
{
    enum { SETS = GP_HMM_GROUP(REAL) > 1 ? 2 : 1 };
    REAL totals[3][2] = {{K(0), K(0)}, {K(0), K(0)}, {K(0), K(0)}};
    for (int first = 0; first < items->count; first += SETS) {
        GP_UNROLL
        for (int set = 0; set < SETS; set++) {
            const REAL value = values[first + set];
            const REAL deviation = NAME(hmm_if_observed)(value, value - origin);
            const REAL weighted = weights[first + set] * deviation;
            totals[0][set] += NAME(hmm_if_observed)(value, weights[first + set]);
            totals[1][set] += weighted;
            totals[2][set] = NAME(hmm_multiply_add)(weighted, deviation, totals[2][set]);
        }
    }
    GP_UNROLL
    for (int power = 0; power < 3; power++) {
        NAME(hmm_add_to_sum)(items, sums, power, totals[power][0] + totals[power][1]);
    }
}
