/* toy.h's code for scalars and SIMD vectors. Each lane is one toy. */

struct NAME(toy) {
    uint64_t number; /* of the first lane */
    REAL *counts;
    REAL *means;   /* under the model, given the nuisances */
    REAL *normals; /* the nuisances */
    REAL *tilts;   /* theta and log_norm for each half-space of the proposal */
    REAL *shape; /* the means to draw from; the same array as `counts` unless the total is fixed */
    REAL *round; /* with a fixed total only */
    size_t stride;
    REAL dispersion;
};

#define LANES ((int)(sizeof(REAL) / sizeof(int64_t)))
#define LANE(array, lane) ((double *)(array) + (lane))

GP_INLINE struct NAME(block)
    NAME(toy_block)(uint64_t key, const struct NAME(toy) * toy, uint64_t counter)
{
    return NAME(philox)(key, NAME(sequence)(toy->number), NAME(splat_bits)(counter));
}

GP_INLINE void NAME(toy_draw_nuisances)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    for (uint32_t index = 0; index < job->nuisance_count; index += 2) {
        REAL second;
        NAME(normal_pair)
        (NAME(toy_block)(job->nuisance_key, toy, index / 2), &toy->normals[index * toy->stride],
         &second);
        if (index + 1 < job->nuisance_count) {
            toy->normals[(index + 1) * toy->stride] = second;
        }
    }
}

GP_INLINE REAL NAME(toy_expectation)(const struct gp_toy_template *expected, uint32_t bin,
                                     const REAL *normals, size_t stride)
{
    const double nominal = expected->nominal[bin];
    const uint32_t end = expected->starts[bin + 1];
    uint32_t entry = expected->starts[bin];
    if (nominal == 0 || entry == end) {
        return K(nominal);
    }
    REAL exponent = K(0);
    for (; entry < end; entry++) {
        exponent = NAME(fma)(K(expected->log_factors[entry]),
                             normals[expected->nuisances[entry] * stride], exponent);
    }
    return nominal * NAME(exp)(exponent);
}

GP_INLINE REAL NAME(toy_mean)(const struct gp_toy_job *job, uint32_t bin, const REAL *normals,
                              size_t stride)
{
    const REAL mean = NAME(toy_expectation)(&job->background, bin, normals, stride) +
                      NAME(toy_expectation)(&job->signal, bin, normals, stride);
    return NAME(select)(mean < GP_TOY_MAX_MEAN, mean, K(GP_TOY_MAX_MEAN));
}

/* Unlike in the sum kernels, the four words of a Philox block go to four bins of one toy. */
GP_INLINE void NAME(toy_draw_from_tables)(const struct gp_toy_job *job,
                                          const struct NAME(toy) * toy, REAL *counts)
{
    for (uint32_t first = 0; first < job->test.bins; first += 4) {
        const struct NAME(block) blocks =
            NAME(toy_block)(job->key, toy, gp_toy_counter(GP_DRAW_ALIAS, first));
        for (uint32_t bin = first; bin < first + 4 && bin < job->test.bins; bin++) {
            const BITS words = (bin & 2 ? blocks.high : blocks.low) >> (32 * (bin & 1));
            for (int lane = 0; lane < LANES; lane++) {
                const uint32_t word = (uint32_t)((const uint64_t *)&words)[lane];
                *LANE(&counts[bin * toy->stride], lane) =
                    gp_toy_draw_bin(job, toy->number + lane, bin, word);
            }
        }
    }
}

#include "kernels/toys/multinomial.inc"
#include "kernels/toys/proposal.inc"

GP_INLINE void NAME(toy_draw_from_model)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    NAME(toy_draw_nuisances)(job, toy);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const REAL mean = NAME(toy_mean)(job, bin, toy->normals, toy->stride);
        toy->counts[bin * toy->stride] = NAME(toy_poisson)(job->key, toy->number, bin, mean);
    }
}

GP_INLINE void NAME(toy_draw_fixed_total)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    if (job->proposal.count) {
        NAME(toy_propose_means)(job, toy);
    } else {
        NAME(toy_draw_nuisances)(job, toy);
        for (uint32_t bin = 0; bin < job->test.bins; bin++) {
            toy->shape[bin * toy->stride] = NAME(toy_mean)(job, bin, toy->normals, toy->stride);
        }
    }
    NAME(toy_draw_multinomial)(job, toy);
}

/* Returns the toy's statistic. `scratch` holds GP_TOY_SCRATCH values, `stride` apart. `weight` is
 * set only with a proposal, and is valid only for an extreme toy. */
GP_INLINE REAL NAME(toy_simulate)(const struct gp_toy_job *job, uint64_t number, REAL *scratch,
                                  size_t stride, REAL *weight)
{
    const size_t bins = job->test.bins;
    REAL *normals = scratch + 2 * bins * stride;
    REAL *tilts = normals + job->nuisance_count * stride;
    struct NAME(toy) toy = {number, scratch, scratch + bins * stride, normals, tilts, scratch, NULL,
                            stride, K(1)};
    if (job->has_fixed_total) {
        toy.shape = tilts + 2 * job->proposal.half_spaces * stride;
        toy.round = toy.shape + bins * stride;
        NAME(toy_draw_fixed_total)(job, &toy);
    } else if (job->tables.bins) {
        NAME(toy_draw_from_tables)(job, &toy, toy.counts);
    } else if (job->proposal.count) {
        NAME(toy_draw_from_proposal)(job, &toy);
    } else {
        NAME(toy_draw_from_model)(job, &toy);
    }
    const REAL value = NAME(toy_statistic)(&job->test, toy.counts, stride);
    if (job->proposal.count) {
        const unsigned extreme = NAME(which)(value >= job->threshold);
        *weight = extreme ? NAME(toy_weight)(job, &toy, extreme) : K(0);
    }
    return value;
}

#undef LANES
#undef LANE
