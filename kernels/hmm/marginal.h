/* Part of emission.h: a multivariate normal of which only some columns were observed. */
#pragma once

/* Declares room for gp_hmm_condition. As much in a GPU thread's local memory would make the driver
 * reserve gigabytes, so there it is a part of the emitter's scratch. */
#ifdef __CUDACC__
#define GP_HMM_SCRATCH(emitter, name)                                                              \
    double *name = (emitter)->scratch +                                                            \
                   ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * (emitter)->scratch_size
#else
#define GP_HMM_SCRATCH(emitter, name)                                                              \
    double name[GP_HMM_MAX_MVNORMAL * (GP_HMM_MAX_MVNORMAL + 1)];                                  \
    (void)(emitter)
#endif

struct gp_hmm_mvnormal_parts {
    int size;
    double log_peak;
    const double *means;
    const double *origins;
    const double *covariance;
    const double *whitening;
};

GP_INLINE struct gp_hmm_mvnormal_parts gp_hmm_mvnormal_parts_of(const double *constants, int size)
{
    const double *means = constants + 1;
    const struct gp_hmm_mvnormal_parts parts = {
        size, constants[0], means, means + size, means + 2 * size, means + (2 + size) * size};
    return parts;
}

/* Conditions on each observed value in turn, and returns their joint log density. The values are
 * `stride` apart. `scratch` is left with each column's expected deviation from its mean, then a
 * matrix whose entries for two missing columns are their conditional covariance. */
GP_INLINE double gp_hmm_condition(const struct gp_hmm_mvnormal_parts *normal, const double *values,
                                  size_t stride, double *scratch)
{
    const int size = normal->size;
    double *expected = scratch;
    double *matrix = scratch + size;
    double logarithm = 0;
    for (int index = 0; index < size * (size + 1); index++) {
        scratch[index] = index < size ? 0 : normal->covariance[index - size];
    }
    for (int pivot = 0; pivot < size; pivot++) {
        const double deviation = values[pivot * stride] - normal->means[pivot];
        if (deviation != deviation) {
            continue;
        }
        const double variance =
            gp_larger(matrix[pivot * (size + 1)], 0x1p-52 * normal->covariance[pivot * (size + 1)]);
        const double residual = deviation - expected[pivot];
        logarithm -= 0.5 * (GP_HMM_LOG_TWO_PI + gp_log(variance) + residual / variance * residual);
        expected[pivot] = deviation;
        for (int row = 0; row < size; row++) {
            if (row > pivot || values[row * stride] != values[row * stride]) {
                const double slope = matrix[row * size + pivot] / variance;
                expected[row] += slope * residual;
                for (int column = 0; column < size; column++) {
                    matrix[row * size + column] -= slope * matrix[pivot * size + column];
                }
            }
        }
    }
    return logarithm == logarithm ? logarithm : -INFINITY;
}

GP_RARE double gp_hmm_marginal_log_density(const struct gp_hmm_emitter *emitter,
                                           const struct gp_hmm_mvnormal_parts *normal,
                                           const double *values, size_t stride)
{
    GP_HMM_SCRATCH(emitter, scratch);
    return gp_hmm_condition(normal, values, stride, scratch);
}

/* Adds the expected statistics of an incomplete observation, in the order of statistics.inc. One
 * with no value at all says nothing of the parameters, and is left out. */
GP_RARE void gp_hmm_add_incomplete(const struct gp_hmm_emitter *emitter,
                                   const struct gp_hmm_mvnormal_parts *normal, const double *values,
                                   size_t stride, double weight, double *sums)
{
    GP_HMM_SCRATCH(emitter, scratch);
    const int size = normal->size;
    bool has_value = false;
    for (int column = 0; column < size; column++) {
        has_value |= values[column * stride] == values[column * stride];
    }
    if (!has_value || !(weight > 0)) {
        return;
    }
    gp_hmm_condition(normal, values, stride, scratch);
    sums[0] += weight;
    for (int row = 0; row < size; row++) {
        const bool is_missing = values[row * stride] != values[row * stride];
        scratch[row] = is_missing ? scratch[row] + (normal->means[row] - normal->origins[row])
                                  : values[row * stride] - normal->origins[row];
        sums += emitter->states;
        *sums += weight * scratch[row];
        for (int column = 0; column <= row; column++) {
            const bool both = is_missing && values[column * stride] != values[column * stride];
            sums += emitter->states;
            *sums += weight * (scratch[row] * scratch[column] +
                               (both ? scratch[(row + 1) * size + column] : 0));
        }
    }
}
