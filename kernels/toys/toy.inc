/* toy.h's code for scalars and SIMD vectors. Each lane is one toy; steps that branch by mixture
 * component loop over the lanes. */

struct NAME(toy) {
    uint64_t number; /* of the first lane */
    REAL *counts;
    REAL *means;   /* under the model, given the nuisances */
    REAL *normals; /* the nuisances */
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
GP_INLINE void NAME(toy_draw_from_tables)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    for (uint32_t first = 0; first < job->test.bins; first += 4) {
        const struct NAME(block) blocks =
            NAME(toy_block)(job->key, toy, gp_toy_counter(GP_DRAW_ALIAS, first));
        for (uint32_t bin = first; bin < first + 4 && bin < job->test.bins; bin++) {
            const BITS words = (bin & 2 ? blocks.high : blocks.low) >> (32 * (bin & 1));
            for (int lane = 0; lane < LANES; lane++) {
                const uint32_t word = (uint32_t)((const uint64_t *)&words)[lane];
                *LANE(&toy->counts[bin * toy->stride], lane) =
                    gp_toy_draw_bin(job, toy->number + lane, bin, word);
            }
        }
    }
}

GP_INLINE void NAME(toy_draw_from_model)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    NAME(toy_draw_nuisances)(job, toy);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const REAL mean = NAME(toy_mean)(job, bin, toy->normals, toy->stride);
        toy->counts[bin * toy->stride] = NAME(toy_poisson)(job->key, toy->number, bin, mean);
    }
}

/* Finds the toy's dispersion, and puts the Poisson means to draw from in `counts`. */
GP_INLINE void NAME(toy_disperse_means)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    const size_t stride = toy->stride;
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->counts[bin * stride] = NAME(toy_log_shift)(&job->test, bin, toy->means[bin * stride]);
    }
    toy->dispersion =
        NAME(toy_find_dispersion)(job, toy->counts, stride, job->test.bins < 200 ? 8 : 13);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->counts[bin * stride] =
            NAME(toy_dispersed_mean)(&job->test, bin, toy->counts[bin * stride], toy->dispersion) /
            toy->dispersion;
    }
}

GP_INLINE void NAME(toy_draw_from_proposal)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    const size_t stride = toy->stride;
    const struct gp_toy_component *picked[LANES];
    REAL uniforms =
        NAME(uniform)(NAME(toy_block)(job->key, toy, gp_toy_counter(GP_DRAW_COMPONENT, 0)).low);
    REAL overdispersed = K(0);
    NAME(toy_draw_nuisances)(job, toy);
    for (int lane = 0; lane < LANES; lane++) {
        picked[lane] = gp_toy_pick_component(&job->proposal, *LANE(&uniforms, lane));
        *LANE(&overdispersed, lane) = picked[lane]->kind >= GP_TOY_OVERDISPERSED;
        gp_toy_shift_nuisances(job, picked[lane], LANE(toy->normals, lane), stride * LANES);
    }
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->means[bin * stride] = NAME(toy_mean)(job, bin, toy->normals, stride);
    }
    if (job->proposal.overdispersed) {
        NAME(toy_disperse_means)(job, toy);
    }
    for (int lane = 0; lane < LANES; lane++) {
        if (picked[lane]->kind < GP_TOY_OVERDISPERSED) {
            gp_toy_tilt_means(job, picked[lane], LANE(toy->means, lane), LANE(toy->counts, lane),
                              stride * LANES);
        }
    }
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        REAL count = NAME(toy_poisson)(job->key, toy->number, bin, toy->counts[bin * stride]);
        if (job->proposal.overdispersed && job->test.centres[bin] > 0) {
            const REAL dither = NAME(uniform)(
                NAME(toy_block)(job->key, toy, gp_toy_counter(GP_DRAW_DITHER, bin)).low);
            count = NAME(select)(overdispersed > 0.0,
                                 NAME(toy_dispersed_count)(count, dither, toy->dispersion), count);
        }
        toy->counts[bin * stride] = count;
    }
}

/* The part of a component's log density ratio that comes from the nuisances. */
GP_INLINE REAL NAME(toy_nuisance_log_ratio)(const struct gp_toy_job *job,
                                            const struct gp_toy_component *component,
                                            const struct NAME(toy) * toy)
{
    REAL sum = K(component->log_constant);
    for (uint32_t index = 0; index < job->nuisance_count; index++) {
        const REAL normal = toy->normals[index * toy->stride];
        if (component->kind == GP_TOY_WIDE_NUISANCES) {
            const double width = job->proposal.widths[index];
            sum += (0.5 - 0.5 / (width * width)) * normal * normal;
        } else {
            sum += job->proposal.centres[component->centre + index] * normal;
        }
    }
    return sum;
}

/* ln Poisson(n; f m) / Poisson(n; m) */
GP_INLINE REAL NAME(toy_count_log_ratio)(struct gp_toy_factor factor, REAL count, REAL mean)
{
    return count * factor.logarithm - mean * (factor.factor - 1);
}

/* Running sums over a window of bins, reused by the next component that starts at the same bin. */
struct NAME(toy_window) {
    uint32_t first;
    uint32_t end;
    REAL count;
    REAL mean;
};

GP_INLINE REAL NAME(toy_tilt_log_ratio)(const struct gp_toy_job *job,
                                        const struct gp_toy_component *component,
                                        const struct NAME(toy) * toy,
                                        struct NAME(toy_window) * window)
{
    if (component->kind == GP_TOY_SHAPE) {
        REAL sum = K(0);
        for (uint32_t bin = 0; bin < job->test.bins; bin++) {
            sum += NAME(toy_count_log_ratio)(job->proposal.factors[component->shape + bin],
                                             toy->counts[bin * toy->stride],
                                             toy->means[bin * toy->stride]);
        }
        return sum;
    }
    if (window->first != component->first || window->end > component->end) {
        const struct NAME(toy_window) empty = {component->first, component->first, K(0), K(0)};
        *window = empty;
    }
    for (; window->end < component->end; window->end++) {
        window->count += toy->counts[window->end * toy->stride];
        window->mean += toy->means[window->end * toy->stride];
    }
    return NAME(toy_count_log_ratio)(component->factor, window->count, window->mean);
}

/* The importance weight, model density over mixture density, for the lanes in the mask `wanted`. */
GP_INLINE REAL NAME(toy_weight)(const struct gp_toy_job *job, struct NAME(toy) * toy,
                                unsigned wanted)
{
    REAL dispersed_ratio = K(0);
    for (int lane = 0; lane < LANES && job->proposal.overdispersed; lane++) {
        if (wanted >> lane & 1) {
            *LANE(&dispersed_ratio, lane) = gp_toy_dispersed_log_ratio(
                &job->test, LANE(toy->counts, lane), LANE(toy->means, lane), toy->stride * LANES,
                *LANE(&toy->dispersion, lane));
        }
    }
    struct NAME(toy_window) window = {0, 0, K(0), K(0)};
    REAL sum = K(0);
    for (uint32_t index = 0; index < job->proposal.count; index++) {
        const struct gp_toy_component *component = &job->proposal.components[index];
        const REAL exponent = job->log_unit + NAME(toy_nuisance_log_ratio)(job, component, toy) +
                              (component->kind >= GP_TOY_OVERDISPERSED
                                   ? dispersed_ratio
                                   : NAME(toy_tilt_log_ratio)(job, component, toy, &window));
        sum += NAME(exp)(exponent);
    }
    return 1.0 / sum;
}

/* Returns the toy's statistic. `scratch` holds GP_TOY_SCRATCH values, `stride` apart. `weight` is
 * set only with a proposal, and is valid only for an extreme toy. */
GP_INLINE REAL NAME(toy_simulate)(const struct gp_toy_job *job, uint64_t number, REAL *scratch,
                                  size_t stride, REAL *weight)
{
    const size_t bins = job->test.bins;
    struct NAME(toy)
        toy = {number, scratch, scratch + bins * stride, scratch + 2 * bins * stride, stride, K(1)};
    if (job->tables.bins) {
        NAME(toy_draw_from_tables)(job, &toy);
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
