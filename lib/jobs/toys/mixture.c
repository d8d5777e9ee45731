/* The mixture proposal for importance sampling. Each region of extreme toys gets a component
 * centred on its dominating point, with a share that grows with that point's probability. */
#include "kernels/common/elementary.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/toys/importance.h"
#include "lib/jobs/toys/regions.h"
#include "lib/stats/bisection.h"

enum { MAX_STARTING_AXES = 16, MAX_CENTRE_VALUES = 20000000, MAX_TASKS = 4096 };

#define NEGLIGIBLE_RATE 14 /* above the best rate: a region a million times less likely */

/* A possible component. A goodness of fit has several, one for each start of the search. */
struct candidate {
    const struct gp_toy_region *region;
    double rate;
    double share;
    double factor; /* of a window */
};

struct builder {
    struct gp_toy_simulation *simulation;
    const struct gp_toy_job *job;
    struct gp_toy_regions regions;
    struct candidate *candidates;
    size_t count;
    double *centres; /* a row for each candidate */
    double *factors; /* a row of bins for each candidate, if the regions have weights */
    double *leverages;
    double best_rate;
};

static double *centre_of(const struct builder *builder, size_t index)
{
    return builder->centres + index * builder->job->nuisance_count;
}

static void search_candidate(const struct builder *builder, size_t index, double *factors,
                             double *scratch)
{
    const uint32_t bins = builder->job->test.bins;
    struct candidate *candidate = &builder->candidates[index];
    const struct gp_toy_region *region = candidate->region;
    candidate->rate =
        gp_toy_dominating_point(builder->job, region, centre_of(builder, index), factors, scratch);
    candidate->factor = factors[region->first];
    if (region->weights) {
        memcpy(builder->factors + index * bins, factors, bins * sizeof *factors);
    }
    /* A window with no background can never reach its critical count. */
    bool reachable = region->weights || region->is_gof || region->target <= 0;
    for (uint32_t bin = region->first; bin < region->end; bin++) {
        reachable = reachable || builder->job->background.nominal[bin] > 0;
    }
    candidate->rate = reachable && isfinite(candidate->rate) ? candidate->rate : INFINITY;
}

static int search_candidates(void *context, size_t first, size_t end, int worker)
{
    const struct builder *builder = context;
    const uint32_t bins = builder->job->test.bins;
    double *memory = NULL;
    (void)worker;
    GP_TRY(GP_ALLOCATE(memory, bins + GP_TOY_SEARCH_SCRATCH(builder->job)));
    for (size_t index = first; index < end; index++) {
        search_candidate(builder, index, memory, memory + bins);
    }
    free(memory);
    return GP_OK;
}

/* A nuisance's leverage is the variance that it adds, in units of the Poisson variance. */
static void measure_leverages(const struct builder *builder)
{
    const struct gp_toy_template *background = &builder->job->background;
    for (uint32_t bin = 0; bin < builder->job->test.bins; bin++) {
        for (uint32_t entry = background->starts[bin]; entry < background->starts[bin + 1];
             entry++) {
            const double factor = background->log_factors[entry];
            builder->leverages[background->nuisances[entry]] +=
                background->nominal[bin] * factor * factor;
        }
    }
}

/* Adds starts for the goodness of fit's search, both ways along the nuisances of most leverage. */
static void add_gof_starts(struct builder *builder)
{
    const uint32_t nuisances = builder->job->nuisance_count;
    for (uint32_t axis = 0; axis < nuisances; axis++) {
        uint32_t rank = 0;
        for (uint32_t other = 0; other < nuisances; other++) {
            rank += builder->leverages[other] > builder->leverages[axis] ||
                    (builder->leverages[other] == builder->leverages[axis] && other < axis);
        }
        for (int sign = -1; sign <= 1 && rank < MAX_STARTING_AXES; sign += 2) {
            centre_of(builder, builder->count)[axis] = sign;
            builder->candidates[builder->count++].region = &builder->regions.items[0];
        }
    }
}

static int find_candidates(struct builder *builder)
{
    const struct gp_toy_job *job = builder->job;
    const size_t capacity = builder->regions.count + 2 * MAX_STARTING_AXES;
    GP_TRY(GP_ALLOCATE(builder->candidates, capacity));
    GP_TRY(GP_ALLOCATE(builder->centres, capacity * job->nuisance_count));
    GP_TRY(GP_ALLOCATE(builder->factors, builder->regions.items[0].weights
                                             ? builder->regions.count * job->test.bins
                                             : 0));
    GP_TRY(GP_ALLOCATE(builder->leverages, job->nuisance_count));
    for (; builder->count < builder->regions.count; builder->count++) {
        builder->candidates[builder->count].region = &builder->regions.items[builder->count];
    }
    if (builder->regions.items[0].is_gof) {
        measure_leverages(builder);
        add_gof_starts(builder);
    }
    /* Zeroing the scratch costs more than one window's search, so a task takes many. */
    return gp_parallel_ranges(builder->count, builder->count / MAX_TASKS + 1, search_candidates,
                              builder);
}

static bool repeats_earlier_point(const struct builder *builder, size_t index)
{
    for (size_t earlier = 0; earlier < index && builder->candidates[index].region->is_gof;
         earlier++) {
        double square = 0;
        for (uint32_t axis = 0; axis < builder->job->nuisance_count; axis++) {
            const double gap = centre_of(builder, index)[axis] - centre_of(builder, earlier)[axis];
            square += gap * gap;
        }
        if (builder->candidates[earlier].region->is_gof && builder->candidates[earlier].share > 0 &&
            square < 0.25) {
            return true;
        }
    }
    return false;
}

/* Rates are only approximate, so shares go as the square root of exp(-rate). Returns the sum of
 * exp(-rate) over the candidates, relative to that of the best. */
static double assign_shares(struct builder *builder)
{
    builder->best_rate = INFINITY;
    for (size_t index = 0; index < builder->count; index++) {
        builder->best_rate = fmin(builder->best_rate, builder->candidates[index].rate);
    }
    double relative_bound = 0;
    double totals[2] = {0}; /* of half-spaces, and of goodness-of-fit candidates */
    for (size_t index = 0; index < builder->count; index++) {
        struct candidate *candidate = &builder->candidates[index];
        const double excess = candidate->rate - builder->best_rate;
        const bool kept =
            (excess < NEGLIGIBLE_RATE || index == 0) && !repeats_earlier_point(builder, index);
        candidate->share = kept ? gp_exp(-0.5 * fmin(excess, NEGLIGIBLE_RATE)) : 0;
        totals[candidate->region->is_gof] += candidate->share;
        relative_bound += gp_exp(-excess);
    }
    /* Normalise each kind apart, so that many half-spaces cannot swamp the goodness of fit. */
    for (size_t index = 0; index < builder->count; index++) {
        struct candidate *candidate = &builder->candidates[index];
        candidate->share /= fmax(1, totals[candidate->region->is_gof]);
    }
    return relative_bound;
}

/* Sets the widths for GP_TOY_WIDE_NUISANCES, which covers the directions between the dominating
 * points, and returns ln of their product. In the normal approximation, tilting the statistic by
 * t/2 gives a nuisance of leverage L the variance (1 - t) / (1 - t (1 + L)). */
static double set_widths(const struct builder *builder, double *widths)
{
    const struct gp_toy_job *job = builder->job;
    struct gp_bisection tilt = {0, 1, .halvings = 50};
    for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
        tilt.outside = fmin(tilt.outside, 1 / (1 + builder->leverages[axis]));
    }
    while (gp_bisection_next(&tilt)) {
        double mean = job->test.bins / (1 - tilt.middle);
        for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
            mean += 1 / (1 / (1 + builder->leverages[axis]) - tilt.middle) - 1 / (1 - tilt.middle);
        }
        gp_bisection_narrow(&tilt, mean < job->threshold);
    }
    double log_volume = 0;
    for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
        const double variance =
            (1 - tilt.inside) / (1 - tilt.inside * (1 + builder->leverages[axis]));
        widths[axis] = sqrt(fmin(variance, 1 + 2 * builder->best_rate));
        log_volume += gp_log(widths[axis]);
    }
    return log_volume;
}

struct arrays {
    struct gp_toy_component *components;
    struct gp_toy_factor *factors;
    double *centres;
    double *widths;
};

static struct gp_toy_factor make_factor(double factor)
{
    return (struct gp_toy_factor){factor, gp_log(factor)};
}

static void add_component(const struct builder *builder, size_t index, const struct arrays *arrays,
                          uint32_t position)
{
    const struct gp_toy_job *job = builder->job;
    const struct candidate *candidate = &builder->candidates[index];
    const struct gp_toy_region *region = candidate->region;
    struct gp_toy_component *component = &arrays->components[position];
    *component = (struct gp_toy_component){.kind = region->is_gof    ? GP_TOY_OVERDISPERSED
                                                   : region->weights ? GP_TOY_SHAPE
                                                                     : GP_TOY_WINDOW,
                                           .first = region->first,
                                           .end = region->end,
                                           .shape = region->weights ? position * job->test.bins : 0,
                                           .centre = position * job->nuisance_count,
                                           .factor = make_factor(candidate->factor),
                                           .cumulative = candidate->share};
    for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
        const double centre = centre_of(builder, index)[axis];
        arrays->centres[component->centre + axis] = centre;
        component->log_constant -= 0.5 * centre * centre;
    }
    for (uint32_t bin = 0; region->weights && bin < job->test.bins; bin++) {
        arrays->factors[component->shape + bin] =
            make_factor(builder->factors[index * job->test.bins + bin]);
    }
}

/* On entry `cumulative` holds each component's own unnormalised share. */
static void normalise_shares(struct gp_toy_component *components, uint32_t count)
{
    double total = 0;
    for (uint32_t index = 0; index < count; index++) {
        total += components[index].cumulative;
    }
    double cumulative = 0;
    for (uint32_t index = 0; index < count; index++) {
        const double share = components[index].cumulative / total;
        cumulative += share;
        components[index].cumulative = cumulative;
        components[index].log_constant += gp_log(share);
    }
}

static int make_proposal(struct builder *builder)
{
    struct gp_toy_simulation *simulation = builder->simulation;
    struct gp_toy_job *job = &simulation->job;
    const bool overdispersed = builder->regions.items[0].is_gof;
    size_t capacity = 1;
    for (size_t index = 0; index < builder->count; index++) {
        capacity += builder->candidates[index].share > 0;
    }
    struct arrays arrays;
    GP_TRY(GP_TOY_ARRAY(simulation, job->proposal.components, arrays.components, capacity));
    GP_TRY(GP_TOY_ARRAY(simulation, job->proposal.factors, arrays.factors,
                        builder->regions.items[0].weights ? capacity * job->test.bins : 0));
    GP_TRY(GP_TOY_ARRAY(simulation, job->proposal.centres, arrays.centres,
                        capacity * job->nuisance_count));
    GP_TRY(GP_TOY_ARRAY(simulation, job->proposal.widths, arrays.widths, job->nuisance_count));
    uint32_t count = 0;
    for (size_t index = 0; index < builder->count; index++) {
        if (builder->candidates[index].share > 0) {
            add_component(builder, index, &arrays, count++);
        }
    }
    if (overdispersed && job->nuisance_count > 0) {
        arrays.components[count] =
            (struct gp_toy_component){.kind = GP_TOY_WIDE_NUISANCES,
                                      .centre = count * job->nuisance_count,
                                      .cumulative = 1,
                                      .log_constant = -set_widths(builder, arrays.widths)};
        count++;
    }
    normalise_shares(arrays.components, count);
    job->proposal.count = count;
    job->proposal.overdispersed = overdispersed;
    job->weighted = true;
    job->log_unit = -builder->best_rate;
    return GP_OK;
}

static int build(struct builder *builder, double *log_bound)
{
    GP_TRY(gp_toy_list_regions(builder->simulation, &builder->regions));
    if (builder->regions.count == 0 ||
        builder->regions.count * builder->job->nuisance_count > MAX_CENTRE_VALUES) {
        return GP_OK;
    }
    GP_TRY(find_candidates(builder));
    const double relative_bound = assign_shares(builder);
    if (!isfinite(builder->best_rate)) {
        return GP_OK;
    }
    if (builder->regions.is_complete && builder->job->nuisance_count == 0) {
        *log_bound = fmin(0, gp_log(relative_bound) - builder->best_rate);
    }
    return make_proposal(builder);
}

int gp_toy_build_mixture(struct gp_toy_simulation *simulation, double *log_bound)
{
    struct builder builder = {.simulation = simulation, .job = &simulation->job};
    const int status = build(&builder, log_bound);
    free(builder.regions.items);
    free(builder.regions.weights);
    free(builder.candidates);
    free(builder.centres);
    free(builder.factors);
    free(builder.leverages);
    return status;
}
