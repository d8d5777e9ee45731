/* The part of adaptation.h that belongs to toys that are not refitted: their pilots, and the
 * components that cover a toy. */
#include "kernels/toys/toy.h"
#include "lib/base/interrupt.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/toys/engine.h"
#include "lib/jobs/toys/mixture.h"
#include "lib/stats/arrowhead.h"

enum { MODE_STEPS = 8 };

#define MAX_MODE_WORK 1e8

struct adapter {
    struct gp_toy_mixture *mixture;
    const struct gp_toy_pilot *pilot;
    struct gp_toy_job job; /* the mixture's as the last pilot drew from it */
    bool has_all_regions;
    uint32_t max_half_spaces;
    double *toy; /* the scratch of one toy */
    double *step;
    double *log_ratios; /* then room for the means */
};

static const struct gp_toy_component *component_of(const struct adapter *adapter, size_t toy)
{
    const struct gp_block block =
        gp_philox(adapter->job.key, toy, gp_toy_counter(GP_DRAW_COMPONENT, 0));
    return gp_toy_pick_component(&adapter->job.proposal, gp_uniform(block.low));
}

static int draw_toys(void *context, size_t first, size_t end, int worker)
{
    const struct adapter *adapter = context;
    const struct gp_toy_pilot *pilot = adapter->pilot;
    const struct gp_toy_job *job = &adapter->job;
    GP_SCOPED(gp_free_pointer) double *scratch = NULL;
    double values[GP_TOY_GRAIN];
    (void)worker;
    if (gp_interrupted() && gp_now() > pilot->deadline) {
        return GP_INTERRUPTED;
    }
    GP_TRY(GP_ALLOCATE(scratch, GP_TOY_MAX_LANES * GP_TOY_SCRATCH(job)));
    GP_SIMD_CHOOSE(gp_toy_kernels)
        ->draw(job, first, end - first, scratch, values, pilot->weights + first);
    for (size_t toy = first; toy < end; toy++) {
        pilot->weights[toy] = values[toy - first] >= job->threshold ? pilot->weights[toy] : 0;
        pilot->origins[toy] = (uint32_t)(component_of(adapter, toy) - job->proposal.components);
    }
    return GP_OK;
}

static int draw_pilot(void *context, const struct gp_toy_pilot *pilot)
{
    struct adapter *adapter = context;
    gp_toy_mixture_normalise(adapter->mixture);
    adapter->pilot = pilot;
    adapter->job = *adapter->mixture->job;
    adapter->job.key = gp_random_key(0, GP_DOMAIN_TOYS, pilot->stream);
    adapter->job.nuisance_key = gp_random_key(0, GP_DOMAIN_TOY_NUISANCES, pilot->stream);
    return gp_parallel_ranges(pilot->toys, GP_TOY_GRAIN, draw_toys, adapter);
}

/* Adds the counts' log-likelihood gradient in the nuisances to `step`, and its curvature. */
static void add_likelihood(const struct adapter *adapter, const double *point,
                           struct gp_arrowhead *curvature)
{
    const struct gp_toy_job *job = &adapter->job;
    const struct gp_toy_template *const templates[] = {&job->background, &job->signal};
    double total = 0;
    for (uint32_t bin = 0; job->has_fixed_total && bin < job->test.bins; bin++) {
        total += gp_toy_mean(job, bin, point, 1);
    }
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const double own = gp_toy_mean(job, bin, point, 1);
        const double mean = job->has_fixed_total ? own / total * job->total : own;
        const double count = adapter->toy[bin];
        for (size_t which = 0; own > 0 && which < GP_COUNT_OF(templates); which++) {
            const struct gp_toy_template *expected = templates[which];
            const uint32_t start = expected->starts[bin];
            const struct gp_sparse_vector slopes = {expected->nuisances + start,
                                                    (double *)expected->log_factors + start,
                                                    expected->starts[bin + 1] - start};
            const double part = gp_toy_expectation(expected, bin, point, 1) / own;
            for (size_t entry = 0; entry < slopes.count; entry++) {
                adapter->step[slopes.indices[entry]] +=
                    part * (count - mean) * slopes.values[entry];
            }
            /* The larger of the two keeps a step from overshooting where the mean is low. */
            gp_arrowhead_add_outer(curvature, slopes, part * fmax(mean, 0.5 * count));
        }
    }
}

/* Moves the toy's nuisances one Newton step towards their mode given its counts. That removes their
 * noise in the many directions that had no part in its being extreme. */
static int step_to_mode(const struct adapter *adapter, double *point)
{
    const uint32_t nuisances = adapter->job.nuisance_count;
    struct gp_arrowhead curvature;
    int status = gp_arrowhead_create(&curvature, nuisances, 0, NULL, 0);
    if (status == GP_OK) {
        for (uint32_t axis = 0; axis < nuisances; axis++) {
            *gp_arrowhead_entry(&curvature, axis, axis) = 1;
            adapter->step[axis] = -point[axis];
        }
        add_likelihood(adapter, point, &curvature);
        status = gp_arrowhead_factor(&curvature, NULL);
    }
    if (status == GP_OK) {
        gp_arrowhead_solve(&curvature, adapter->step);
        for (uint32_t axis = 0; axis < nuisances; axis++) {
            point[axis] += fmax(-1, fmin(adapter->step[axis], 1));
        }
    }
    gp_arrowhead_free(&curvature);
    return status;
}

/* Adds the half-space whose dominating point is the toy's counts, in the bins where they stand out
 * from the means at `centre`. */
static void add_half_space(const struct adapter *adapter, const double *centre)
{
    const struct gp_toy_job *job = &adapter->job;
    struct gp_toy_region region = {.end = job->test.bins, .weights = adapter->log_ratios};
    double *means = adapter->log_ratios + job->test.bins;
    bool stands_out = false;
    gp_toy_means_at(job, (struct gp_span){0, job->test.bins}, centre, means);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const double mean = means[bin];
        const double count = adapter->toy[bin];
        const double aim = count > 0 ? count : fmin(mean, 0.3);
        const bool is_unusual = mean > 0 && gp_half_deviance(count, mean) > 1;
        adapter->log_ratios[bin] = is_unusual ? gp_log(aim) - gp_log(mean) : 0;
        region.target += adapter->log_ratios[bin] * aim;
        stands_out |= is_unusual;
    }
    gp_toy_clear_target(job, &region, adapter->log_ratios);
    if (stands_out) {
        gp_toy_mixture_add(adapter->mixture, &region, centre, GP_TOY_ADDED_SHARE);
    }
}

static int cover_toy(void *context, size_t toy)
{
    const struct adapter *adapter = context;
    const struct gp_toy_job *job = &adapter->job;
    const struct gp_toy_proposal *proposal = &adapter->mixture->job->proposal;
    const double nuisances = job->nuisance_count;
    const double entries =
        (double)job->background.starts[job->test.bins] + job->signal.starts[job->test.bins];
    double *centre = adapter->toy + job->test.bins;
    double weight = 0;
    gp_toy_simulate(job, GP_TOY_WEIGHTED, toy, adapter->toy, 1, &weight);
    if (nuisances > 0 && nuisances * (entries + nuisances * nuisances) < MAX_MODE_WORK) {
        for (int step = 0; step < MODE_STEPS; step++) {
            GP_TRY(step_to_mode(adapter, centre));
        }
        gp_toy_mixture_add_like(adapter->mixture, component_of(adapter, toy), centre,
                                GP_TOY_ADDED_SHARE);
    }
    if (!adapter->has_all_regions && proposal->half_spaces < adapter->max_half_spaces) {
        add_half_space(adapter, centre);
    }
    return GP_OK;
}

int gp_toy_mixture_adapt(struct gp_toy_mixture *mixture, bool has_all_regions, uint64_t toys)
{
    struct gp_toy_job *job = mixture->job;
    const size_t toy_size = GP_TOY_SCRATCH(job) + 2 * (size_t)GP_TOY_MAX_ADDED_HALF_SPACES;
    GP_SCOPED(gp_free_pointer) double *memory = NULL;
    GP_TRY(GP_ALLOCATE(memory, toy_size + job->nuisance_count + 2 * (size_t)job->test.bins));
    struct adapter adapter = {mixture,
                              .has_all_regions = has_all_regions,
                              .max_half_spaces =
                                  job->proposal.half_spaces + GP_TOY_MAX_ADDED_HALF_SPACES,
                              .toy = memory,
                              .step = memory + toy_size,
                              .log_ratios = memory + toy_size + job->nuisance_count};
    const uint32_t model = job->proposal.count - 1;
    const struct gp_toy_adaptable adaptable = {&adapter,
                                               draw_pilot,
                                               cover_toy,
                                               &job->proposal.count,
                                               mixture->shares,
                                               model,
                                               model - (job->nuisance_count > 0),
                                               gp_toy_seconds(job)};
    return gp_toy_adapt(&adaptable, toys, &job->weighted);
}
