/* Part of emission.h: the density and statistics of a multivariate normal. Observations with all
 * their values take the quick way, and those with only some are conditioned on what they have. */

/* Which observations have every value, and a list of those that have some but not all. */
struct NAME(hmm_coverage) {
    MASK is_complete[GP_HMM_MAX_COUNT(REAL)];
    int partial[GP_HMM_MAX_COUNT(REAL) * GP_HMM_LANES(REAL)];
    int partial_count;
};

GP_INLINE void NAME(hmm_find_coverage)(const struct NAME(hmm_items) * items, int size,
                                       struct NAME(hmm_coverage) * coverage)
{
    coverage->partial_count = 0;
    for (int item = 0; item < items->count; item++) {
        MASK all = NAME(hmm_is_observed)(items->values[item]);
        MASK some = all;
        GP_HMM_UNROLL_SMALL
        for (int column = 1; column < size; column++) {
            const REAL value = items->values[column * items->count + item];
            all &= NAME(hmm_is_observed)(value);
            some |= NAME(hmm_is_observed)(value);
        }
        coverage->is_complete[item] = all;
        const unsigned lanes = NAME(which)(some ^ all);
        for (int lane = 0; lanes >> lane; lane++) {
            coverage->partial[coverage->partial_count] = item * GP_HMM_LANES(REAL) + lane;
            coverage->partial_count += (int)(lanes >> lane & 1);
        }
    }
}

/* Gathers the entries of the partial observations from the `first` in the list, one to a lane. */
GP_INLINE REAL NAME(hmm_pack)(const struct NAME(hmm_coverage) * coverage, int first,
                              const REAL *entries, double padding)
{
    REAL packed = K(padding);
    for (int lane = 0; lane < GP_HMM_LANES(REAL) && first + lane < coverage->partial_count;
         lane++) {
        ((double *)&packed)[lane] = ((const double *)entries)[coverage->partial[first + lane]];
    }
    return packed;
}

/* Conditions on each observed value in turn, and returns their joint log density. The values are
 * the start of a scratch of GP_HMM_CONDITIONING_SIZE. With `for_missing`, they are left followed by
 * each missing column's expected deviation from its mean, then a triangle of their covariances. */
GP_INLINE REAL NAME(hmm_condition)(const struct gp_hmm_mvnormal *normal, REAL *values,
                                   bool for_missing)
{
    const int size = normal->size;
    REAL *expected = values + size;
    REAL *matrix = expected + size;
    REAL *crossing = matrix + GP_HMM_TRIANGLE(size); /* the pivot's row */
    REAL sum = K(0);
    REAL shrinkage = K(1); /* of the variances by conditioning, whose log is taken now and then */
    GP_UNROLL
    for (int index = 0; index < size + GP_HMM_TRIANGLE(size); index++) {
        expected[index] = K(index < size ? 0 : normal->covariance[index - size]);
    }
    GP_HMM_UNROLL_SMALL
    for (int pivot = 0; pivot < size; pivot++) {
        const REAL value = values[pivot];
        const double prior = normal->covariance[GP_HMM_TRIANGLE(pivot) + pivot];
        const REAL left = matrix[GP_HMM_TRIANGLE(pivot) + pivot];
        const REAL variance = NAME(select)(left > 0x1p-52 * prior, left, K(0x1p-52 * prior));
        const REAL precision = NAME(hmm_if_observed)(value, 1.0 / variance);
        const REAL residual =
            NAME(hmm_if_observed)(value, value - normal->means[pivot] - expected[pivot]);
        const int first = for_missing ? 0 : pivot + 1;
        sum += NAME(hmm_if_observed)(value,
                                     residual * precision * residual + normal->log_widths[pivot]);
        shrinkage *= NAME(select)(NAME(hmm_is_observed)(value), precision * prior, K(1));
        if (pivot % 16 == 15 || pivot + 1 == size) {
            sum -= NAME(log_scaled)(shrinkage, K(0));
            shrinkage = K(1);
        }
        GP_HMM_UNROLL_SMALL
        for (int row = first; row < size; row++) {
            crossing[row] =
                matrix[row < pivot ? GP_HMM_TRIANGLE(pivot) + row : GP_HMM_TRIANGLE(row) + pivot];
            const REAL slope = crossing[row] * precision;
            expected[row] += slope * residual;
            GP_HMM_UNROLL_SMALL
            for (int column = first; column <= row; column++) {
                matrix[GP_HMM_TRIANGLE(row) + column] -= slope * crossing[column];
            }
        }
    }
    return NAME(select)(sum < K(INFINITY), -0.5 * sum, K(-INFINITY));
}

GP_INLINE void NAME(hmm_add_partial)(const struct NAME(hmm_items) * items, int size,
                                     const struct NAME(hmm_coverage) * coverage, REAL *logs)
{
    const int lanes = GP_HMM_LANES(REAL);
    GP_HMM_SCRATCH(items->emitter, REAL, values, GP_HMM_CONDITIONING_SIZE(size));
    for (int first = 0; first < coverage->partial_count; first += lanes) {
        for (int column = 0; column < size; column++) {
            values[column] =
                NAME(hmm_pack)(coverage, first, items->values + column * items->count, NAN);
        }
        for (int state = 0; state < items->state_count; state++) {
            const struct gp_hmm_mvnormal normal =
                gp_hmm_mvnormal_at(NAME(hmm_constants)(items, state), size);
            const REAL packed = NAME(hmm_condition)(&normal, values, false);
            for (int lane = 0; lane < lanes && first + lane < coverage->partial_count; lane++) {
                ((double *)(logs + state * items->count))[coverage->partial[first + lane]] +=
                    ((const double *)&packed)[lane];
            }
        }
    }
}

/* Adds the square of one entry of the whitened deviation, for a group of items. */
GP_INLINE void NAME(hmm_add_whitened)(const struct NAME(hmm_items) * items,
                                      const struct gp_hmm_mvnormal *normal, int first, int row,
                                      REAL *squares)
{
    REAL entries[GP_HMM_GROUP(REAL)];
    const double *factors = normal->whitening + GP_HMM_TRIANGLE(row);
    GP_UNROLL
    for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
        entries[index] = (items->values[first + index] - normal->means[0]) * factors[0];
    }
    GP_HMM_UNROLL_SMALL
    for (int column = 1; column <= row; column++) {
        const REAL *values = items->values + column * items->count + first;
        GP_UNROLL
        for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
            entries[index] = NAME(hmm_multiply_add)(values[index] - normal->means[column],
                                                    K(factors[column]), entries[index]);
        }
    }
    GP_UNROLL
    for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
        squares[index] = NAME(hmm_multiply_add)(entries[index], entries[index], squares[index]);
    }
}

GP_INLINE void NAME(hmm_add_mvnormal_of_size)(const struct NAME(hmm_items) * items, int size,
                                              REAL *logs)
{
    struct NAME(hmm_coverage) coverage;
    NAME(hmm_find_coverage)(items, size, &coverage);
    NAME(hmm_add_partial)(items, size, &coverage, logs);
    for (int state = 0; state < items->state_count; state++, logs += items->count) {
        const struct gp_hmm_mvnormal normal =
            gp_hmm_mvnormal_at(NAME(hmm_constants)(items, state), size);
        for (int first = 0; first < items->count; first += GP_HMM_GROUP(REAL)) {
            REAL squares[GP_HMM_GROUP(REAL)];
            GP_UNROLL
            for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
                squares[index] = K(0);
            }
            GP_HMM_UNROLL_SMALL
            for (int row = 0; row < size; row++) {
                NAME(hmm_add_whitened)(items, &normal, first, row, squares);
            }
            GP_UNROLL
            for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
                /* Overflows of both signs leave NaN. */
                const REAL square =
                    NAME(select)(squares[index] < K(INFINITY), squares[index], K(INFINITY));
                const REAL logarithm = NAME(hmm_multiply_add)(square, K(-0.5), K(normal.log_peak));
                logs[first + index] +=
                    NAME(select)(coverage.is_complete[first + index], logarithm, K(0));
            }
        }
    }
}

/* Adds the expected statistics of partial observations, whose values start a scratch. */
GP_INLINE void NAME(hmm_sum_expected)(const struct NAME(hmm_items) * items,
                                      const struct gp_hmm_mvnormal *normal, REAL *values,
                                      REAL weights, double *sums)
{
    REAL *deviations = values + normal->size;
    const REAL *covariance = deviations + normal->size;
    const MASK counts = weights > 0.0; /* an impossible observation's expectations may overflow */
    size_t statistic = 0;
    NAME(hmm_condition)(normal, values, true);
    NAME(hmm_add_to_sum)(items, sums, statistic++, weights);
    GP_HMM_UNROLL_SMALL
    for (int row = 0; row < normal->size; row++) {
        const MASK is_missing = NAME(hmm_is_observed)(values[row]) == 0;
        const REAL expected = NAME(select)(
            counts, deviations[row] + (normal->means[row] - normal->origins[row]), K(0));
        deviations[row] = NAME(select)(is_missing, expected, values[row] - normal->origins[row]);
        const REAL weighted = weights * deviations[row];
        NAME(hmm_add_to_sum)(items, sums, statistic++, weighted);
        GP_HMM_UNROLL_SMALL
        for (int column = 0; column <= row; column++, covariance++) {
            const REAL shared = NAME(select)(
                is_missing & (NAME(hmm_is_observed)(values[column]) == 0), *covariance, K(0));
            NAME(hmm_add_to_sum)
            (items, sums, statistic++, weighted * deviations[column] + weights * shared);
        }
    }
}

GP_INLINE void NAME(hmm_sum_partial)(const struct NAME(hmm_items) * items, int size,
                                     const struct NAME(hmm_coverage) * coverage,
                                     const REAL *weights, double *sums)
{
    GP_HMM_SCRATCH(items->emitter, REAL, values, GP_HMM_CONDITIONING_SIZE(size));
    for (int first = 0; first < coverage->partial_count; first += GP_HMM_LANES(REAL)) {
        for (int column = 0; column < size; column++) {
            values[column] =
                NAME(hmm_pack)(coverage, first, items->values + column * items->count, NAN);
        }
        for (int state = 0; state < items->state_count; state++) {
            const struct gp_hmm_mvnormal normal =
                gp_hmm_mvnormal_at(NAME(hmm_constants)(items, state), size);
            NAME(hmm_sum_expected)
            (items, &normal, values,
             NAME(hmm_pack)(coverage, first, weights + state * items->count, 0), sums + state);
        }
    }
}

/* The statistics of the complete observations, for a constant size whose sums fit in registers. */
GP_INLINE void NAME(hmm_sum_small)(const struct NAME(hmm_items) * items,
                                   const struct gp_hmm_mvnormal *normal, const MASK *is_complete,
                                   const REAL *weights, double *sums)
{
    REAL totals[GP_HMM_TRIANGLE(GP_HMM_SMALL_MVNORMAL + 1)];
    GP_UNROLL
    for (int statistic = 0; statistic < GP_HMM_TRIANGLE(normal->size + 1); statistic++) {
        totals[statistic] = K(0);
    }
    for (int item = 0; item < items->count; item++) {
        REAL deviations[GP_HMM_SMALL_MVNORMAL];
        totals[0] += NAME(select)(is_complete[item], weights[item], K(0));
        GP_UNROLL
        for (int row = 0; row < normal->size; row++) {
            REAL *total = totals + GP_HMM_TRIANGLE(row + 1);
            deviations[row] =
                NAME(select)(is_complete[item],
                             items->values[row * items->count + item] - normal->origins[row], K(0));
            const REAL weighted = weights[item] * deviations[row];
            total[0] += weighted;
            GP_UNROLL
            for (int column = 0; column <= row; column++) {
                total[1 + column] =
                    NAME(hmm_multiply_add)(weighted, deviations[column], total[1 + column]);
            }
        }
    }
    GP_UNROLL
    for (int statistic = 0; statistic < GP_HMM_TRIANGLE(normal->size + 1); statistic++) {
        NAME(hmm_add_to_sum)(items, sums, statistic, totals[statistic]);
    }
}

GP_INLINE REAL NAME(hmm_dot)(const REAL *left, const REAL *right, int count)
{
    REAL totals[4] = {K(0), K(0), K(0), K(0)};
    for (int first = 0; first < count; first += GP_HMM_GROUP(REAL)) {
        GP_UNROLL
        for (int index = 0; index < GP_HMM_GROUP(REAL); index++) {
            totals[index] =
                NAME(hmm_multiply_add)(left[first + index], right[first + index], totals[index]);
        }
    }
    return (totals[0] + totals[1]) + (totals[2] + totals[3]);
}

/* The same for any size, as products of rows: one of ones, then the deviations in each column. */
GP_INLINE void NAME(hmm_sum_large)(const struct NAME(hmm_items) * items,
                                   const struct gp_hmm_mvnormal *normal, const MASK *is_complete,
                                   const REAL *weights, double *sums)
{
    const int count = items->count;
    GP_HMM_SCRATCH(items->emitter, REAL, rows, (normal->size + 1) * count);
    REAL weighted[GP_HMM_MAX_COUNT(REAL)];
    for (int row = 0, statistic = 0; row <= normal->size; row++) {
        for (int item = 0; item < count; item++) {
            REAL entry = K(1);
            if (row > 0) {
                entry = items->values[(row - 1) * count + item] - normal->origins[row - 1];
            }
            rows[row * count + item] = NAME(select)(is_complete[item], entry, K(0));
            weighted[item] = weights[item] * rows[row * count + item];
        }
        for (int column = 0; column <= row; column++) {
            NAME(hmm_add_to_sum)
            (items, sums, statistic++, NAME(hmm_dot)(weighted, rows + column * count, count));
        }
    }
}

GP_INLINE void NAME(hmm_sum_mvnormal_of_size)(const struct NAME(hmm_items) * items, int size,
                                              bool is_small, const REAL *weights, double *sums)
{
    struct NAME(hmm_coverage) coverage;
    NAME(hmm_find_coverage)(items, size, &coverage);
    NAME(hmm_sum_partial)(items, size, &coverage, weights, sums);
    for (int state = 0; state < items->state_count; state++, weights += items->count, sums++) {
        const struct gp_hmm_mvnormal normal =
            gp_hmm_mvnormal_at(NAME(hmm_constants)(items, state), size);
        if (is_small) {
            NAME(hmm_sum_small)(items, &normal, coverage.is_complete, weights, sums);
        } else {
            NAME(hmm_sum_large)(items, &normal, coverage.is_complete, weights, sums);
        }
    }
}

/* Both give the compiler the common sizes as constants. */
GP_INLINE void NAME(hmm_add_mvnormal)(const struct NAME(hmm_items) * items, REAL *logs)
{
    switch (items->term->columns) {
    case 2:
        NAME(hmm_add_mvnormal_of_size)(items, 2, logs);
        break;
    case 3:
        NAME(hmm_add_mvnormal_of_size)(items, 3, logs);
        break;
    case 4:
        NAME(hmm_add_mvnormal_of_size)(items, 4, logs);
        break;
    default:
        NAME(hmm_add_mvnormal_of_size)(items, items->term->columns, logs);
        break;
    }
}

GP_INLINE void NAME(hmm_sum_mvnormal)(const struct NAME(hmm_items) * items, const REAL *weights,
                                      double *sums)
{
    switch (items->term->columns) {
    case 2:
        NAME(hmm_sum_mvnormal_of_size)(items, 2, true, weights, sums);
        break;
    case 3:
        NAME(hmm_sum_mvnormal_of_size)(items, 3, true, weights, sums);
        break;
    case 4:
        NAME(hmm_sum_mvnormal_of_size)(items, 4, true, weights, sums);
        break;
    default:
        NAME(hmm_sum_mvnormal_of_size)(items, items->term->columns, false, weights, sums);
        break;
    }
}
