/* Simulating a whole toy: its nuisances, counts, statistic and importance weight. This is the
 * general path, for every job that is not a plain sum of table entries. */
#pragma once

#include "kernels/toys/counts.h"

/* A nuisance far out in its tail must not make a mean infinite. */
#define GP_TOY_MAX_MEAN 1e18

/* A tilt multiplies a mean by no more than this. */
#define GP_TOY_MAX_FACTOR 1e280

/* A counter has no bits left for the rounds of a multinomial, so they step the key, past the small
 * steps of rejection sampling. */
#define GP_TOY_KEY_STEP (UINT64_C(1) << 32)

enum { GP_TOY_MAX_TILT_STEPS = 16 };

GP_INLINE const double *gp_toy_weights_of(const struct gp_toy_job *job,
                                          const struct gp_toy_component *component)
{
    return job->proposal.weights + (size_t)component->row * job->test.bins;
}

GP_INLINE const double *gp_toy_centre_of(const struct gp_toy_job *job,
                                         const struct gp_toy_component *component)
{
    return job->proposal.centres +
           (size_t)(component - job->proposal.components) * job->nuisance_count;
}

#define GP_GENERIC_BODY "kernels/toys/overdispersion.inc"
#include "kernels/common/generic.h"

#define GP_GENERIC_BODY "kernels/toys/tilt.inc"
#include "kernels/common/generic.h"

GP_INLINE const struct gp_toy_component *
gp_toy_pick_component(const struct gp_toy_proposal *proposal, double uniform)
{
    uint32_t low = 0;
    for (uint32_t high = proposal->count - 1; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (uniform < proposal->components[middle].cumulative) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return &proposal->components[low];
}

GP_INLINE void gp_toy_shift_nuisances(const struct gp_toy_job *job,
                                      const struct gp_toy_component *component, double *normals,
                                      size_t stride)
{
    const double *centre = gp_toy_centre_of(job, component);
    for (uint32_t index = 0; index < job->nuisance_count; index++) {
        const double width = component->is_wide ? job->proposal.widths[index] : 1;
        normals[index * stride] = centre[index] + width * normals[index * stride];
    }
}

/* Puts in `tilted` the means that a window's component draws from. */
GP_INLINE void gp_toy_tilt_window(const struct gp_toy_job *job,
                                  const struct gp_toy_component *component, const double *means,
                                  double *tilted, size_t stride)
{
    double mean = 0;
    for (uint32_t bin = component->first; bin < component->end; bin++) {
        mean += means[bin * stride];
    }
    const double factor =
        gp_exp(job->nuisance_count ? gp_toy_window_tilt(job, component->target, mean).theta
                                   : component->theta);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const bool is_inside = bin >= component->first && bin < component->end;
        tilted[bin * stride] = means[bin * stride] * (is_inside ? factor : 1);
    }
}

/* ln P(counts) under the overdispersed proposal, minus that under the model. Each count comes from
 * an interval of length 1/c of the dithered Poisson, which overlaps at most two of its values. */
GP_RARE double gp_toy_dispersed_log_ratio(const struct gp_toy_test *test, const double *counts,
                                          const double *means, size_t stride, double dispersion)
{
    double sum = 0;
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        const double count = counts[bin * stride];
        const double mean = means[bin * stride];
        const double drawn_mean =
            gp_toy_dispersed_mean(test, bin, gp_toy_log_shift(test, bin, mean), dispersion) /
            dispersion;
        const double start = count > 0 ? (count - 0.5) / dispersion + 0.5 : 0;
        const double length = count > 0 ? 1 / dispersion : 0.5 + 0.5 / dispersion;
        const double drawn = floor(start);
        const double first = fmin(drawn + 1 - start, length);
        if (mean > 0) {
            sum += gp_poisson_log_mass(drawn, drawn_mean) - gp_poisson_log_mass(count, mean) +
                   gp_log(first + (length - first) * drawn_mean / (drawn + 1));
        }
    }
    return sum;
}

#define GP_GENERIC_BODY "kernels/toys/toy.inc"
#include "kernels/common/generic.h"
