/* Each mode of each region of extreme toys gets a component, with a share that grows with its
 * probability. Two defensive components follow: one with wide nuisances, for what lies between the
 * modes, and the model itself, which bounds every weight. */
#include "lib/jobs/toys/mixture.h"

#include "kernels/toys/toy.h"
#include "lib/base/memory.h"
#include "lib/jobs/toys/engine.h"
#include "lib/jobs/toys/modes.h"
#include "lib/stats/bisection.h"

enum { MAX_CENTRE_VALUES = 20000000, DEFENSIVE_COMPONENTS = 2 };

/* Beside a share of 1 for the modes of each kind. */
#define WIDE_SHARE 0.15
#define WIDE_GOF_SHARE 1
#define MODEL_SHARE 0.05

/* A search may always take about a second, or else as long as the toys will. */
#define FREE_SEARCH_WORK 1e9

#define MAX_EXPONENT 600
#define EMPTY_BIN_WEIGHT (-1000) /* stands for -inf, beside other weights of at most 1 */

void gp_toy_mixture_add_like(struct gp_toy_mixture *mixture, const struct gp_toy_component *like,
                             const double *centre, double share)
{
    const size_t nuisances = mixture->job->nuisance_count;
    const uint32_t index = mixture->job->proposal.count++;
    mixture->components[index] = *like;
    mixture->components[index].is_wide = false;
    mixture->shares[index] = share;
    if (centre) {
        memcpy(mixture->centres + index * nuisances, centre, nuisances * sizeof *centre);
    }
}

/* Gives the component a row of weights, scaled so that their squares stay in range, and its tilt at
 * the search's last point. */
static void set_half_space(struct gp_toy_mixture *mixture, const struct gp_toy_region *region,
                           struct gp_toy_component *component)
{
    struct gp_toy_job *job = mixture->job;
    component->row = job->proposal.half_spaces++;
    double *weights = mixture->weights + (size_t)component->row * job->test.bins;
    double scale = 0;
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        scale = isfinite(region->weights[bin]) ? fmax(scale, fabs(region->weights[bin])) : scale;
    }
    scale = scale > 0 ? scale : 1;
    double highest = 0;
    double smallest = 1;
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const double weight = region->weights[bin];
        weights[bin] = isfinite(weight) ? weight / scale : weight < 0 ? EMPTY_BIN_WEIGHT : 0;
        highest = fmax(highest, weights[bin]);
        smallest = weights[bin] < 0 ? fmin(smallest, -weights[bin]) : smallest;
    }
    /* No finite tilt empties every bin, so a hundredth of an event is left. */
    component->target = fmin(region->target / scale, highest > 0 ? INFINITY : -0.01 * smallest);
    component->max_theta = MAX_EXPONENT / fmax(highest, 1e-100);
    component->theta = fmin(mixture->search.theta * scale, component->max_theta);
    const struct gp_toy_mean_tilt tilt =
        gp_toy_half_space_tilt(job, component, mixture->search.means, 1);
    component->theta = tilt.theta;
    component->log_norm = tilt.log_norm;
}

void gp_toy_mixture_add(struct gp_toy_mixture *mixture, const struct gp_toy_region *region,
                        const double *centre, double share)
{
    struct gp_toy_component component = {.kind = region->is_gof    ? GP_TOY_OVERDISPERSED
                                                 : region->weights ? GP_TOY_HALF_SPACE
                                                                   : GP_TOY_WINDOW,
                                         .first = region->first,
                                         .end = region->end,
                                         .target = region->target};
    mixture->search.region = region;
    gp_toy_cost_at(&mixture->search, centre, 1);
    if (component.kind == GP_TOY_HALF_SPACE) {
        set_half_space(mixture, region, &component);
    } else if (component.kind == GP_TOY_WINDOW) {
        const struct gp_toy_mean_tilt tilt = gp_toy_window_tilt(
            mixture->job, region->target,
            gp_toy_total_of(mixture->search.means + region->first, region->end - region->first));
        component.theta = tilt.theta;
        component.log_norm = tilt.log_norm;
    }
    gp_toy_mixture_add_like(mixture, &component, centre, share);
}

void gp_toy_mixture_normalise(struct gp_toy_mixture *mixture)
{
    const struct gp_toy_job *job = mixture->job;
    const double total = gp_toy_total_of(mixture->shares, job->proposal.count);
    double cumulative = 0;
    for (uint32_t index = 0; index < job->proposal.count; index++) {
        struct gp_toy_component *component = &mixture->components[index];
        const double *centre = gp_toy_centre_of(job, component);
        mixture->shares[index] /= total;
        cumulative += mixture->shares[index];
        component->cumulative = cumulative;
        component->log_constant = gp_log(mixture->shares[index]);
        for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
            component->log_constant -= component->is_wide ? gp_log(mixture->widths[axis])
                                                          : 0.5 * centre[axis] * centre[axis];
        }
    }
}

struct builder {
    struct gp_toy_simulation *simulation;
    struct gp_toy_regions regions;
    struct gp_toy_modes modes;
    struct gp_toy_mixture mixture;
    double best_cost;
};

/* Costs are only approximate, so shares go as the square root of exp(-cost). */
static double share_of(const struct builder *builder, size_t region, size_t point)
{
    const struct gp_toy_modes *modes = &builder->modes;
    const bool is_gof = builder->regions.items[region].is_gof;
    const double cost = modes->costs[region * modes->capacity + point];
    const double excess = cost - modes->best_costs[is_gof];
    return excess < GP_TOY_NEGLIGIBLE_COST ? gp_exp(-0.5 * excess) : 0;
}

/* Each kind is normalised apart, so that many windows cannot swamp the goodness of fit. Returns the
 * component of the greatest share, or for a goodness of fit the first. */
static uint32_t add_modes(struct builder *builder)
{
    struct gp_toy_mixture *mixture = &builder->mixture;
    const struct gp_toy_proposal *proposal = &mixture->job->proposal;
    const size_t nuisances = mixture->job->nuisance_count;
    double totals[2] = {0};
    for (size_t region = 0; region < builder->regions.count; region++) {
        const uint32_t first = proposal->count;
        for (size_t point = 0; point < builder->modes.counts[region]; point++) {
            const double share = share_of(builder, region, point);
            const double *centre =
                builder->modes.centres + (region * builder->modes.capacity + point) * nuisances;
            totals[builder->regions.items[region].is_gof] += share;
            if (share > 0 && proposal->count > first) {
                gp_toy_mixture_add_like(mixture, &mixture->components[first], centre, share);
            } else if (share > 0) {
                gp_toy_mixture_add(mixture, &builder->regions.items[region], centre, share);
            }
        }
    }
    uint32_t greatest = 0;
    for (uint32_t index = 0; index < proposal->count; index++) {
        const bool is_gof = mixture->components[index].kind == GP_TOY_OVERDISPERSED;
        const double behind = builder->modes.best_costs[is_gof] - builder->best_cost;
        mixture->shares[index] *= fmax(0.1, gp_exp(-0.5 * behind)) / totals[is_gof];
        greatest = mixture->shares[index] > mixture->shares[greatest] ? index : greatest;
    }
    return proposal->overdispersed ? 0 : greatest;
}

/* A nuisance's leverage is the variance that it adds, in units of the Poisson variance. */
static void measure_leverages(const struct gp_toy_job *job, double *leverages)
{
    const struct gp_toy_template *background = &job->background;
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        for (uint32_t entry = background->starts[bin]; entry < background->starts[bin + 1];
             entry++) {
            const double factor = background->log_factors[entry];
            leverages[background->nuisances[entry]] += background->nominal[bin] * factor * factor;
        }
    }
}

/* In the normal approximation, tilting a goodness of fit by t/2 gives a nuisance of leverage L the
 * variance (1 - t) / (1 - t (1 + L)). */
static void set_gof_widths(const struct gp_toy_job *job, double best_cost, double *widths)
{
    const double *leverages = widths;
    struct gp_bisection tilt = {0, 1, .halvings = 50};
    measure_leverages(job, widths);
    for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
        tilt.outside = fmin(tilt.outside, 1 / (1 + leverages[axis]));
    }
    while (gp_bisection_next(&tilt)) {
        double mean = job->test.bins / (1 - tilt.middle);
        for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
            mean += 1 / (1 / (1 + leverages[axis]) - tilt.middle) - 1 / (1 - tilt.middle);
        }
        gp_bisection_narrow(&tilt, mean < job->threshold);
    }
    for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
        const double variance = (1 - tilt.inside) / (1 - tilt.inside * (1 + leverages[axis]));
        widths[axis] = sqrt(fmin(variance, 1 + 2 * best_cost));
    }
}

static void add_defences(struct builder *builder, uint32_t greatest)
{
    struct gp_toy_mixture *mixture = &builder->mixture;
    const struct gp_toy_job *job = mixture->job;
    if (job->proposal.overdispersed) {
        set_gof_widths(job, builder->best_cost, mixture->widths);
    }
    for (uint32_t axis = 0; !job->proposal.overdispersed && axis < job->nuisance_count; axis++) {
        mixture->widths[axis] = sqrt(1 + 2 * builder->best_cost / job->nuisance_count);
    }
    if (job->nuisance_count > 0) {
        gp_toy_mixture_add_like(mixture, &mixture->components[greatest], NULL,
                                job->proposal.overdispersed ? WIDE_GOF_SHARE : WIDE_SHARE);
        mixture->components[job->proposal.count - 1].is_wide = true;
    }
    gp_toy_mixture_add_like(mixture, &(struct gp_toy_component){.kind = GP_TOY_WINDOW}, NULL,
                            MODEL_SHARE);
}

static int allocate_mixture(struct builder *builder)
{
    struct gp_toy_simulation *simulation = builder->simulation;
    struct gp_toy_mixture *mixture = &builder->mixture;
    struct gp_toy_job *job = &simulation->job;
    size_t components = DEFENSIVE_COMPONENTS + GP_TOY_MAX_ADDED;
    size_t rows = builder->regions.is_complete ? 0 : GP_TOY_MAX_ADDED_HALF_SPACES;
    for (size_t region = 0; region < builder->regions.count; region++) {
        components += builder->modes.counts[region];
        rows += builder->regions.items[region].weights != NULL;
    }
    mixture->job = job;
    GP_TRY(gp_toy_search_open(&mixture->search, job));
    GP_TRY(GP_ALLOCATE(mixture->shares, components));
    GP_TRY(GP_TOY_ARRAY(simulation, job->proposal.components, mixture->components, components));
    GP_TRY(
        GP_TOY_ARRAY(simulation, job->proposal.weights, mixture->weights, rows * job->test.bins));
    GP_TRY(GP_TOY_ARRAY(simulation, job->proposal.centres, mixture->centres,
                        components * job->nuisance_count));
    return GP_TOY_ARRAY(simulation, job->proposal.widths, mixture->widths, job->nuisance_count);
}

/* Without nuisances a region's cost is its Chernoff bound, and these add up over the regions. */
static double log_union_bound(const struct builder *builder)
{
    double relative_bound = 0;
    for (size_t region = 0; region < builder->regions.count; region++) {
        relative_bound += gp_exp(builder->best_cost - builder->modes.costs[region]);
    }
    return fmin(0, gp_log(relative_bound) - builder->best_cost);
}

static int build(struct builder *builder, double *log_bound)
{
    struct gp_toy_job *job = &builder->simulation->job;
    GP_TRY(gp_toy_list_regions(builder->simulation, &builder->regions));
    if (builder->regions.count == 0 ||
        builder->regions.count * job->nuisance_count > MAX_CENTRE_VALUES) {
        return GP_OK;
    }
    const double toys = fmin((double)builder->simulation->toys, 1e6);
    const double allowed_work = fmax(FREE_SEARCH_WORK, 1e9 * toys * gp_toy_seconds(job));
    GP_TRY(gp_toy_find_modes(job, &builder->regions, allowed_work, &builder->modes));
    builder->best_cost = fmin(builder->modes.best_costs[0], builder->modes.best_costs[1]);
    if (!isfinite(builder->best_cost) || builder->modes.is_incomplete) {
        return GP_OK;
    }
    GP_TRY(allocate_mixture(builder));
    job->weighted = true;
    job->log_unit = -builder->best_cost;
    job->proposal.overdispersed = builder->regions.items[0].is_gof;
    const uint32_t greatest = add_modes(builder);
    if (builder->regions.is_complete && job->nuisance_count == 0) {
        *log_bound = log_union_bound(builder);
        gp_toy_mixture_normalise(&builder->mixture);
        return GP_OK;
    }
    add_defences(builder, greatest);
    return gp_toy_mixture_adapt(&builder->mixture, builder->regions.is_complete, (uint64_t)toys);
}

int gp_toy_build_mixture(struct gp_toy_simulation *simulation, double *log_bound)
{
    struct builder builder = {.simulation = simulation};
    const int status = build(&builder, log_bound);
    free(builder.regions.items);
    free(builder.regions.weights);
    gp_toy_modes_free(&builder.modes);
    gp_toy_search_close(&builder.mixture.search);
    free(builder.mixture.shares);
    return status;
}
