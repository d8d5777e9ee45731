/* Part of toy.inc: drawing a toy from the mixture proposal, and its importance weight. Steps that
 * branch by component loop over the lanes. */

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

/* Every half-space's tilt is needed for the weight, whichever the toy is drawn from. */
GP_INLINE void NAME(toy_find_tilts)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    const struct gp_toy_component *component = job->proposal.components;
    for (uint32_t row = 0; row < job->proposal.half_spaces; component++) {
        if (component->kind == GP_TOY_HALF_SPACE && component->row == row) {
            const struct NAME(toy_mean_tilt) tilt =
                job->nuisance_count
                    ? NAME(toy_half_space_tilt)(job, component, toy->means, toy->stride)
                    : NAME(toy_stored_tilt)(component);
            toy->tilts[2 * row * toy->stride] = tilt.theta;
            toy->tilts[(2 * row + 1) * toy->stride] = tilt.log_norm;
            row++;
        }
    }
}

/* Sets `shape` in the lanes that picked a half-space. */
GP_INLINE void NAME(toy_tilt_half_spaces)(const struct gp_toy_job *job, struct NAME(toy) * toy,
                                          const struct gp_toy_component *const *picked)
{
    const double *weights[LANES];
    REAL theta = K(-1);
    for (int lane = 0; lane < LANES; lane++) {
        weights[lane] = gp_toy_weights_of(job, picked[lane]);
        if (picked[lane]->kind == GP_TOY_HALF_SPACE) {
            *LANE(&theta, lane) = *LANE(&toy->tilts[2 * picked[lane]->row * toy->stride], lane);
        }
    }
    for (uint32_t bin = 0; bin < job->test.bins && NAME(which)(theta >= 0.0); bin++) {
        REAL weight = K(0);
        GP_UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            *LANE(&weight, lane) = weights[lane][bin];
        }
        REAL mean = toy->means[bin * toy->stride] * NAME(exp)(theta * weight);
        mean = NAME(select)(mean < GP_TOY_MAX_MEAN, mean, K(GP_TOY_MAX_MEAN));
        toy->shape[bin * toy->stride] =
            NAME(select)(theta >= 0.0, mean, toy->shape[bin * toy->stride]);
    }
}

/* Picks a component, draws the nuisances from it, and sets `means` and `shape`. Returns 1 in the
 * lanes whose counts are to be overdispersed. */
GP_INLINE REAL NAME(toy_propose_means)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    const size_t stride = toy->stride;
    const struct gp_toy_component *picked[LANES];
    REAL uniforms =
        NAME(uniform)(NAME(toy_block)(job->key, toy, gp_toy_counter(GP_DRAW_COMPONENT, 0)).low);
    REAL overdispersed = K(0);
    NAME(toy_draw_nuisances)(job, toy);
    for (int lane = 0; lane < LANES; lane++) {
        picked[lane] = gp_toy_pick_component(&job->proposal, *LANE(&uniforms, lane));
        *LANE(&overdispersed, lane) = picked[lane]->kind == GP_TOY_OVERDISPERSED;
        gp_toy_shift_nuisances(job, picked[lane], LANE(toy->normals, lane), stride * LANES);
    }
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->means[bin * stride] = NAME(toy_mean)(job, bin, toy->normals, stride);
    }
    if (job->has_fixed_total) {
        NAME(toy_scale_to_total)(job, toy->means, stride);
    }
    if (job->proposal.overdispersed) {
        NAME(toy_disperse_means)(job, toy);
    }
    if (job->proposal.half_spaces) {
        NAME(toy_find_tilts)(job, toy);
        NAME(toy_tilt_half_spaces)(job, toy, picked);
    }
    for (int lane = 0; lane < LANES; lane++) {
        if (picked[lane]->kind == GP_TOY_WINDOW) {
            gp_toy_tilt_window(job, picked[lane], LANE(toy->means, lane), LANE(toy->shape, lane),
                               stride * LANES);
        }
    }
    return overdispersed;
}

GP_INLINE void NAME(toy_draw_from_proposal)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    const REAL overdispersed = NAME(toy_propose_means)(job, toy);
    if (job->has_fixed_total) {
        NAME(toy_draw_from_shape)(job, toy);
        return;
    }
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        REAL count = NAME(toy_poisson)(job->key, toy->number, bin, toy->shape[bin * toy->stride]);
        if (job->proposal.overdispersed && job->test.centres[bin] > 0) {
            const REAL dither = NAME(uniform)(
                NAME(toy_block)(job->key, toy, gp_toy_counter(GP_DRAW_DITHER, bin)).low);
            count = NAME(select)(overdispersed > 0.0,
                                 NAME(toy_dispersed_count)(count, dither, toy->dispersion), count);
        }
        toy->counts[bin * toy->stride] = count;
    }
}

/* The part of a component's log density ratio that comes from the nuisances. */
GP_INLINE REAL NAME(toy_nuisance_log_ratio)(const struct gp_toy_job *job,
                                            const struct gp_toy_component *component,
                                            const struct NAME(toy) * toy)
{
    const double *centre = gp_toy_centre_of(job, component);
    REAL sum = K(component->log_constant);
    for (uint32_t index = 0; index < job->nuisance_count; index++) {
        const REAL normal = toy->normals[index * toy->stride];
        if (component->is_wide) {
            const double width = job->proposal.widths[index];
            sum += (0.5 - 0.5 / (width * width)) * normal * normal;
        } else {
            sum += centre[index] * normal;
        }
    }
    return sum;
}

/* Running sums over a window of bins, which the next component reuses if its window holds it. */
struct NAME(toy_window) {
    uint32_t first;
    uint32_t end;
    REAL count;
    REAL mean;
};

GP_INLINE REAL NAME(toy_window_log_ratio)(const struct gp_toy_job *job,
                                          const struct gp_toy_component *component,
                                          const struct NAME(toy) * toy,
                                          struct NAME(toy_window) * window)
{
    if (window->first < component->first || window->end > component->end) {
        const struct NAME(toy_window) empty = {component->first, component->first, K(0), K(0)};
        *window = empty;
    }
    while (window->first > component->first || window->end < component->end) {
        const uint32_t bin = window->end < component->end ? window->end++ : --window->first;
        window->count += toy->counts[bin * toy->stride];
        window->mean += toy->means[bin * toy->stride];
    }
    const struct NAME(toy_mean_tilt) tilt =
        job->nuisance_count ? NAME(toy_window_tilt)(job, component->target, window->mean)
                            : NAME(toy_stored_tilt)(component);
    return tilt.theta * window->count - tilt.log_norm;
}

GP_INLINE REAL NAME(toy_half_space_log_ratio)(const struct gp_toy_job *job,
                                              const struct gp_toy_component *component,
                                              const struct NAME(toy) * toy)
{
    const double *weights = gp_toy_weights_of(job, component);
    const REAL *tilt = toy->tilts + 2 * component->row * toy->stride;
    REAL sum = K(0);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        sum += weights[bin] * toy->counts[bin * toy->stride];
    }
    return tilt[0] * sum - tilt[toy->stride];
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
    REAL count_ratio = K(0);
    REAL sum = K(0);
    for (uint32_t index = 0; index < job->proposal.count; index++) {
        const struct gp_toy_component *component = &job->proposal.components[index];
        if (component->kind == GP_TOY_OVERDISPERSED) {
            count_ratio = dispersed_ratio;
        } else if (component->kind == GP_TOY_WINDOW) {
            count_ratio = NAME(toy_window_log_ratio)(job, component, toy, &window);
        } else if (index == 0 || component[-1].kind != GP_TOY_HALF_SPACE ||
                   component[-1].row != component->row) {
            count_ratio = NAME(toy_half_space_log_ratio)(job, component, toy);
        }
        sum += NAME(exp)(job->log_unit + NAME(toy_nuisance_log_ratio)(job, component, toy) +
                         count_ratio);
    }
    return 1.0 / sum;
}
