/* Part of refit_toy.h: draws the data sets of toys, one to a lane. */

GP_INLINE REAL NAME(component_mean)(const struct gp_refit_job *job, REAL component, uint32_t item)
{
    const size_t size = job->plan.bin_count + job->plan.parameter_count;
    REAL mean = K(job->means[item]);
    for (size_t lane = 0; job->components > 1 && lane < sizeof(REAL) / sizeof(int64_t); lane++) {
        ((double *)&mean)[lane] = job->means[(size_t)((double *)&component)[lane] * size + item];
    }
    return mean;
}

GP_INLINE struct NAME(block) NAME(refit_block)(const struct gp_refit_job *job, uint64_t toy,
                                               enum gp_toy_draw draw, uint32_t item)
{
    return NAME(philox)(job->key, NAME(sequence)(toy),
                        NAME(splat_bits)(gp_toy_counter(draw, item)));
}

GP_INLINE REAL NAME(refit_component)(const struct gp_refit_job *job, uint64_t toy)
{
    const REAL uniform = NAME(uniform)(NAME(refit_block)(job, toy, GP_DRAW_COMPONENT, 0).low);
    REAL component = K(0);
    for (uint32_t before = 0; before + 1 < job->components; before++) {
        component += NAME(select)(uniform >= job->cumulative[before], K(1), K(0));
    }
    return component;
}

/* The model's density over the mixture's. */
GP_INLINE REAL NAME(refit_weight)(const struct gp_refit_job *job, const REAL *data, size_t stride)
{
    const size_t size = job->plan.bin_count + job->plan.parameter_count;
    REAL sum = K(0);
    for (uint32_t component = 0; component < job->components; component++) {
        REAL exponent = K(job->offsets[component]);
        for (size_t item = 0; item < size; item++) {
            exponent = NAME(fma)(K(job->tilts[component * size + item]),
                                 data[item * stride] - job->means[item], exponent);
        }
        sum += NAME(exp)(exponent);
    }
    return 1.0 / sum;
}

/* Item i of the data set goes to data[i * stride]. Returns the toy's weight. */
GP_INLINE REAL NAME(refit_draw)(const struct gp_refit_job *job, uint64_t toy, REAL *data,
                                size_t stride)
{
    const uint32_t bins = job->plan.bin_count;
    const REAL component = NAME(refit_component)(job, toy);
    for (uint32_t bin = 0; bin < bins; bin++) {
        data[bin * stride] =
            NAME(toy_poisson)(job->key, toy, bin, NAME(component_mean)(job, component, bin));
    }
    REAL spare = K(0); /* normals come in pairs */
    bool has_spare = false;
    for (uint32_t item = bins; item < bins + job->plan.parameter_count; item++) {
        const struct gp_fit_parameter *parameter = &job->plan.parameters[item - bins];
        REAL value = NAME(component_mean)(job, component, item);
        if (parameter->constraint == GP_FIT_POISSON) {
            value = NAME(toy_poisson)(job->key, toy, item, value);
        } else if (parameter->constraint == GP_FIT_NORMAL) {
            REAL normal = spare;
            if (!has_spare) {
                NAME(normal_pair)
                (NAME(refit_block)(job, toy, GP_DRAW_NORMAL, item), &normal, &spare);
            }
            has_spare = !has_spare;
            value = NAME(fma)(normal, K(parameter->sigma), value);
        }
        data[item * stride] = value;
    }
    return job->components > 1 ? NAME(refit_weight)(job, data, stride) : K(1);
}
