/* toy.h's code for scalars and SIMD vectors. Each lane is one toy. */

struct NAME(toy) {
    uint64_t number; /* of the first lane */
    REAL *counts;
    REAL *normals; /* the nuisances */
    REAL *tilts;   /* theta and log_norm for each half-space of the proposal */
    REAL *means;   /* with a proposal: those of the model, given the nuisances */
    REAL *shape; /* the means to draw from; the same array as `counts` unless the total is fixed */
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

/* Gives NaN where a residual draw is needed. */
GP_INLINE REAL NAME(toy_look_up)(const struct gp_toy_tables *tables, uint32_t bin, BITS words)
{
    const uint32_t *entries = tables->entries + tables->bins[bin].offset;
    const double *values = tables->values + tables->bins[bin].offset;
    const uint32_t mask = tables->bins[bin].mask;
    REAL counts = K(0);
    GP_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        *LANE(&counts, lane) =
            values[gp_toy_alias_slot(entries, mask, (uint32_t)((const uint64_t *)&words)[lane])];
    }
    return counts;
}

/* Unlike in the sum kernels, the four words of a Philox block go to four bins of one toy. Each
 * attempt gives other counts, and those after the first set only the `wanted` lanes. */
GP_INLINE void NAME(toy_draw_from_tables)(const struct gp_toy_job *job, struct NAME(toy) * toy,
                                          uint64_t attempt, MASK wanted)
{
    const uint64_t key = job->key - attempt * GP_TOY_KEY_STEP;
    for (uint32_t first = 0; first < job->test.bins; first += 4) {
        const struct NAME(block) blocks =
            NAME(toy_block)(key, toy, gp_toy_counter(GP_DRAW_ALIAS, first));
        for (uint32_t bin = first; bin < first + 4 && bin < job->test.bins; bin++) {
            const BITS words = (bin & 2 ? blocks.high : blocks.low) >> (32 * (bin & 1));
            REAL counts =
                job->tables.bins[bin].mask
                    ? NAME(toy_look_up)(&job->tables, bin, words)
                    : NAME(toy_poisson)(key, toy->number, bin, K(job->tables.bins[bin].mean));
            const unsigned drawn = NAME(which)(counts >= 0.0);
            for (int lane = 0; drawn != (1u << LANES) - 1 && lane < LANES; lane++) {
                if (!(drawn >> lane & 1)) {
                    *LANE(&counts, lane) = gp_toy_draw_residual(job, toy->number + lane, bin);
                }
            }
            REAL *stored = &toy->counts[bin * toy->stride];
            *stored = attempt ? NAME(select)(wanted, counts, *stored) : counts;
        }
    }
}

#include "kernels/toys/multinomial.inc"
#include "kernels/toys/proposal.inc"

GP_INLINE void NAME(toy_draw_poisson)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    if (job->tables.bins) {
        NAME(toy_draw_from_tables)(job, toy, 0, K(0) >= 0.0);
        return;
    }
    NAME(toy_draw_nuisances)(job, toy);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const REAL mean = NAME(toy_mean)(job, bin, toy->normals, toy->stride);
        toy->counts[bin * toy->stride] = NAME(toy_poisson)(job->key, toy->number, bin, mean);
    }
}

GP_INLINE void NAME(toy_draw_multinomial)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    if (job->events.means) {
        NAME(toy_draw_from_events)(job, toy);
        return;
    }
    NAME(toy_draw_nuisances)(job, toy);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->shape[bin * toy->stride] = NAME(toy_mean)(job, bin, toy->normals, toy->stride);
    }
    NAME(toy_draw_from_shape)(job, toy);
}

/* Returns the toy's statistic. `path` is GP_TOY_PATH, as a constant. `scratch` holds GP_TOY_SCRATCH
 * values, `stride` apart. `weight` is set only with a proposal, and is valid only for an extreme
 * toy. */
GP_INLINE REAL NAME(toy_simulate)(const struct gp_toy_job *job, enum gp_toy_path path,
                                  uint64_t number, REAL *scratch, size_t stride, REAL *weight)
{
    REAL *normals = scratch + job->test.bins * stride;
    REAL *tilts = normals + job->nuisance_count * stride;
    REAL *means = tilts + 2 * job->proposal.half_spaces * stride;
    REAL *after_means = means + (path == GP_TOY_WEIGHTED ? job->test.bins * stride : 0);
    struct NAME(toy)
        toy = {number, scratch, normals, tilts, means, job->has_fixed_total ? after_means : scratch,
               stride, K(1)};
    if (path == GP_TOY_POISSON) {
        NAME(toy_draw_poisson)(job, &toy);
        return NAME(toy_statistic)(&job->test, toy.counts, stride);
    }
    if (path == GP_TOY_MULTINOMIAL) {
        NAME(toy_draw_multinomial)(job, &toy);
        return NAME(toy_cumulative)(&job->test, toy.counts, stride);
    }
    NAME(toy_draw_from_proposal)(job, &toy);
    const REAL value = NAME(toy_statistic)(&job->test, toy.counts, stride);
    const unsigned extreme = NAME(which)(value >= job->threshold);
    *weight = extreme ? NAME(toy_weight)(job, &toy, extreme) : K(0);
    return value;
}

#undef LANES
#undef LANE
