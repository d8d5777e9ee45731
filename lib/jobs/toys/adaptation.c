#include "lib/jobs/toys/adaptation.h"

#include "kernels/toys/toy.h"
#include "lib/base/interrupt.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/toys/engine.h"
#include "lib/stats/arrowhead.h"

enum {
    MIN_PILOT_TOYS = 1024,
    MAX_PILOT_TOYS = 8192,
    TOYS_PER_TASK = GP_TOY_GRAIN,
    MAX_ROUNDS = 8,
    ROUNDS_FOR_SHARES = 2, /* that are run just to make the toys more efficient */
    ADDED_PER_ROUND = 4,
    MODE_STEPS = 8,
    MIN_EFFECTIVE_TOYS = 30
};

#define FREE_SECONDS 1.0 /* of pilots on one core, however few toys follow */
#define GOOD_EFFICIENCY 0.05
#define OUTSIZE_VARIANCE 0.03 /* a toy's share of the sum of squared weights */
#define ADDED_SHARE 0.03
#define SHARE_RATE 0.4 /* how far the shares move in a round */
#define MAX_MODE_WORK 1e8

struct adapter {
    struct gp_toy_mixture *mixture;
    struct gp_toy_job job; /* the mixture's, with the keys of this round's pilot */
    bool has_all_regions;
    size_t toys; /* of a pilot */
    uint64_t rounds;
    double started;
    uint32_t max_half_spaces;
    double *weights; /* of the pilot's toys; 0 unless extreme */
    double sum;
    double squares;
    double *toy; /* the scratch of one toy */
    double *step;
    double *log_ratios; /* then room for the means */
};

static int draw_pilot_toys(void *context, size_t first, size_t end, int worker)
{
    const struct adapter *adapter = context;
    const struct gp_toy_job *job = &adapter->job;
    GP_SCOPED(gp_free_pointer) double *values = NULL;
    (void)worker;
    if (gp_interrupted() && gp_now() > adapter->started + FREE_SECONDS) {
        return GP_INTERRUPTED;
    }
    GP_TRY(GP_ALLOCATE(values, TOYS_PER_TASK + GP_TOY_MAX_LANES * GP_TOY_SCRATCH(job)));
    double *weights = adapter->weights + first;
    GP_SIMD_CHOOSE(gp_toy_kernels)
        ->draw(job, first, end - first, values + TOYS_PER_TASK, values, weights);
    for (size_t toy = 0; toy < end - first; toy++) {
        weights[toy] = values[toy] >= job->threshold ? weights[toy] : 0;
    }
    return GP_OK;
}

/* Its streams count down from the last, far from those of the toys that are counted. */
static int run_pilot(struct adapter *adapter, uint64_t round)
{
    adapter->job = *adapter->mixture->job;
    adapter->job.key = gp_random_key(0, GP_DOMAIN_TOYS, UINT64_MAX - round);
    adapter->job.nuisance_key = gp_random_key(0, GP_DOMAIN_TOY_NUISANCES, UINT64_MAX - round);
    GP_TRY(gp_parallel_ranges(adapter->toys, TOYS_PER_TASK, draw_pilot_toys, adapter));
    adapter->sum = 0;
    adapter->squares = 0;
    for (size_t toy = 0; toy < adapter->toys; toy++) {
        adapter->sum += adapter->weights[toy];
        adapter->squares += adapter->weights[toy] * adapter->weights[toy];
    }
    return GP_OK;
}

static const struct gp_toy_component *component_of(const struct adapter *adapter, size_t toy)
{
    const struct gp_block block =
        gp_philox(adapter->job.key, toy, gp_toy_counter(GP_DRAW_COMPONENT, 0));
    return gp_toy_pick_component(&adapter->job.proposal, gp_uniform(block.low));
}

/* The model's own component keeps its share, and with it the bound on the weights. */
static void move_shares(const struct adapter *adapter)
{
    struct gp_toy_mixture *mixture = adapter->mixture;
    for (uint32_t index = 0; index < adapter->job.proposal.count; index++) {
        mixture->shares[index] *= mixture->components[index].end == 0  ? 1
                                  : mixture->components[index].is_wide ? 1 - SHARE_RATE / 2
                                                                       : 1 - SHARE_RATE;
    }
    const double freed = 1 - gp_toy_total_of(mixture->shares, adapter->job.proposal.count);
    for (size_t toy = 0; toy < adapter->toys; toy++) {
        mixture->shares[component_of(adapter, toy) - mixture->components] +=
            freed * adapter->weights[toy] / adapter->sum;
    }
}

static size_t heaviest_toy(const struct adapter *adapter)
{
    size_t heaviest = 0;
    for (size_t toy = 1; toy < adapter->toys; toy++) {
        heaviest = adapter->weights[toy] > adapter->weights[heaviest] ? toy : heaviest;
    }
    return heaviest;
}

static bool is_outsize(const struct adapter *adapter, size_t toy)
{
    return adapter->weights[toy] * adapter->weights[toy] > OUTSIZE_VARIANCE * adapter->squares;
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
        gp_toy_mixture_add(adapter->mixture, &region, centre, ADDED_SHARE);
    }
}

static int cover_toy(struct adapter *adapter, size_t toy)
{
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
        gp_toy_mixture_add_like(adapter->mixture, component_of(adapter, toy), centre, ADDED_SHARE);
    }
    if (!adapter->has_all_regions && proposal->half_spaces < adapter->max_half_spaces) {
        add_half_space(adapter, centre);
    }
    return GP_OK;
}

static int adapt(struct adapter *adapter)
{
    struct gp_toy_job *job = adapter->mixture->job;
    GP_TRY(GP_ALLOCATE(adapter->weights, adapter->toys));
    GP_TRY(GP_ALLOCATE(adapter->toy, GP_TOY_SCRATCH(job) + 2 * GP_TOY_MAX_ADDED_HALF_SPACES));
    GP_TRY(GP_ALLOCATE(adapter->step, job->nuisance_count));
    GP_TRY(GP_ALLOCATE(adapter->log_ratios, 2 * (size_t)job->test.bins));
    for (uint64_t round = 0;; round++) {
        GP_TRY(run_pilot(adapter, round));
        const double effective = adapter->sum / adapter->squares * adapter->sum;
        const double heaviest = adapter->weights[heaviest_toy(adapter)];
        if (getenv("GPDEBUG"))
            gp_note("round %d comps %u rows %u ess %.0f top %.4f var %.3f", (int)round,
                    job->proposal.count, job->proposal.half_spaces, effective,
                    heaviest / adapter->sum, heaviest * heaviest / adapter->squares);
        const bool is_efficient =
            round >= ROUNDS_FOR_SHARES || effective > GOOD_EFFICIENCY * (double)adapter->toys;
        if (!(effective > 0) || round == adapter->rounds ||
            (is_efficient && !is_outsize(adapter, heaviest_toy(adapter)))) {
            job->weighted = effective > MIN_EFFECTIVE_TOYS;
            return GP_OK;
        }
        move_shares(adapter);
        for (int added = 0; added < ADDED_PER_ROUND && is_outsize(adapter, heaviest_toy(adapter));
             added++) {
            const size_t toy = heaviest_toy(adapter);
            GP_TRY(cover_toy(adapter, toy));
            adapter->squares -= adapter->weights[toy] * adapter->weights[toy];
            adapter->weights[toy] = 0;
        }
        gp_toy_mixture_normalise(adapter->mixture);
    }
}

int gp_toy_adapt(struct gp_toy_mixture *mixture, bool has_all_regions, double toys)
{
    const double allowed = fmax(toys, FREE_SECONDS / gp_toy_seconds(mixture->job));
    const double pilot_toys = fmin(fmax(allowed / MAX_ROUNDS, MIN_PILOT_TOYS), MAX_PILOT_TOYS);
    if (8 * allowed < pilot_toys) {
        mixture->job->weighted = false;
        return GP_OK;
    }
    struct adapter adapter = {mixture,
                              .has_all_regions = has_all_regions,
                              .toys = (size_t)pilot_toys / TOYS_PER_TASK * TOYS_PER_TASK,
                              .rounds = (uint64_t)fmin(allowed / pilot_toys, MAX_ROUNDS),
                              .started = gp_now(),
                              .max_half_spaces = mixture->job->proposal.half_spaces +
                                                 GP_TOY_MAX_ADDED_HALF_SPACES};
    const int status = adapt(&adapter);
    free(adapter.weights);
    free(adapter.toy);
    free(adapter.step);
    free(adapter.log_ratios);
    return status;
}
