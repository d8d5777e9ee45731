/* Each region is first searched by descent from 0. Then rays are probed along each nuisance, and
 * along each bin's factors. A probe that costs less than unit Gaussians at the known points can
 * explain would get a large weight, so it starts another descent. */
#include "lib/jobs/toys/modes.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"

#include <stdatomic.h>

enum { MAX_POINTS = 256, PROBES_PER_RAY = 5, MIN_RAYS = 8, MAX_TASKS = 256 };

#define MAX_CENTRE_VALUES 1e6 /* beyond one point for each region */
#define MAX_PROBED_BINS 5e5   /* over all rays of all regions */
#define PROBED_COST 10        /* how far above the best cost a probe matters */
#define UNEXPLAINED_COST 1.5
#define COSTS_PER_SEARCH 200 /* about how many points of a region are costed */
#define MAX_CUTS_WORK 2e8

struct finder {
    const struct gp_toy_job *job;
    const struct gp_toy_regions *regions;
    struct gp_toy_modes *modes;
    void (*treat)(struct finder *finder, struct gp_toy_search *search, size_t region, double *ray);
    size_t stride; /* one region in so many is searched, and lends its points to the others */
    atomic_bool is_incomplete;
};

static void keep_point(const struct finder *finder, size_t region, const double *point, double cost)
{
    struct gp_toy_modes *modes = finder->modes;
    const size_t nuisances = finder->job->nuisance_count;
    const size_t index = region * modes->capacity + modes->counts[region]++;
    modes->costs[index] = isnan(cost) ? INFINITY : cost;
    memcpy(modes->centres + index * nuisances, point, nuisances * sizeof *point);
}

static bool is_searched(const struct finder *finder, size_t region)
{
    return region % finder->stride == 0 || finder->regions->items[region].weights;
}

/* Takes the points of the nearest region that was searched. */
static void borrow(struct finder *finder, struct gp_toy_search *search, size_t region, double *ray)
{
    const struct gp_toy_modes *modes = finder->modes;
    const struct gp_toy_region *items = finder->regions->items;
    const size_t before = region - region % finder->stride;
    const size_t after = before + finder->stride;
    /* The cuts of one side all start at bin 0, and those of the other all end at the last. */
    const bool takes_after = after < finder->regions->count &&
                             (items[after].first == 0) == (items[region].first == 0) &&
                             (after - region < region - before ||
                              (items[before].first == 0) != (items[region].first == 0));
    const size_t lender = takes_after ? after : before;
    (void)ray;
    for (size_t point = 0; point < modes->counts[lender]; point++) {
        const double *centre =
            modes->centres + (lender * modes->capacity + point) * finder->job->nuisance_count;
        keep_point(finder, region, centre, gp_toy_cost_at(search, centre, 1));
    }
}

static void descend(struct finder *finder, struct gp_toy_search *search, size_t region, double *ray)
{
    (void)ray;
    const double cost = gp_toy_dominating_point(search, NULL, 0);
    keep_point(finder, region, search->point, cost);
}

/* Whether a point matters, and is much likelier than the known points' Gaussians make it. */
static bool is_unexplained(const struct finder *finder, size_t region, const double *point,
                           double cost)
{
    const struct gp_toy_modes *modes = finder->modes;
    const size_t nuisances = finder->job->nuisance_count;
    const size_t first = region * modes->capacity;
    double explained = modes->best_costs[finder->regions->items[region].is_gof] + PROBED_COST +
                       UNEXPLAINED_COST + 0.01;
    for (size_t index = first; index < first + modes->counts[region]; index++) {
        double expected = modes->costs[index];
        for (size_t axis = 0; axis < nuisances; axis++) {
            const double gap = point[axis] - modes->centres[index * nuisances + axis];
            expected += 0.5 * gap * gap;
        }
        explained = fmin(explained, expected);
    }
    return cost < explained - UNEXPLAINED_COST;
}

/* Keeps the search's last point if it is unexplained and there is room. True if it is unexplained.
 */
static bool offer_point(const struct finder *finder, const struct gp_toy_search *search,
                        size_t region, double cost)
{
    const bool is_new = is_unexplained(finder, region, search->point, cost);
    if (is_new && finder->modes->counts[region] < finder->modes->capacity) {
        keep_point(finder, region, search->point, cost);
    }
    return is_new;
}

/* Returns whether the ray led to another mode. */
static bool probe_ray(const struct finder *finder, struct gp_toy_search *search, size_t region,
                      const double *ray)
{
    const double best = finder->modes->best_costs[search->region->is_gof];
    const double step = sqrt(2 * (best + PROBED_COST)) / PROBES_PER_RAY;
    double lowest = INFINITY;
    double distance = 0;
    for (int probe = 1; probe <= PROBES_PER_RAY; probe++) {
        const double cost = gp_toy_cost_at(search, ray, probe * step);
        if (cost < lowest && is_unexplained(finder, region, search->point, cost)) {
            lowest = cost;
            distance = probe * step;
        }
    }
    if (distance == 0) {
        return false;
    }
    distance = gp_toy_line_search(search, ray, distance - step, distance + step);
    const bool is_mode =
        offer_point(finder, search, region, gp_toy_dominating_point(search, ray, distance));
    offer_point(finder, search, region, gp_toy_cost_at(search, ray, distance));
    return is_mode;
}

/* Sets ray `index`: a nuisance's axis, or after those the factors of one of `bins`. False if that
 * does not move the bins, or is just an axis again. */
static bool make_ray(const struct gp_toy_job *job, struct gp_span bins, const double *touched,
                     size_t index, double *ray)
{
    memset(ray, 0, job->nuisance_count * sizeof *ray);
    if (index < job->nuisance_count) {
        ray[index] = 1;
        return touched[index] > 0;
    }
    const struct gp_toy_template *background = &job->background;
    const uint32_t *starts = background->starts + bins.first + (index - job->nuisance_count);
    for (uint32_t entry = starts[0]; entry < starts[1]; entry++) {
        ray[background->nuisances[entry]] = background->log_factors[entry];
    }
    return starts[1] - starts[0] > 1 && gp_toy_normalise(ray, job->nuisance_count);
}

/* Marks the nuisances that act on the bins, and returns how many rays there are. */
static size_t count_rays(const struct gp_toy_job *job, struct gp_span bins, double *touched)
{
    const struct gp_toy_template *const templates[] = {&job->background, &job->signal};
    size_t rays = 0;
    memset(touched, 0, job->nuisance_count * sizeof *touched);
    for (size_t bin = bins.first; bin < bins.first + bins.count; bin++) {
        rays += job->background.starts[bin + 1] - job->background.starts[bin] > 1;
        for (size_t which = 0; which < GP_COUNT_OF(templates); which++) {
            const uint32_t *starts = templates[which]->starts + bin;
            for (uint32_t entry = starts[0]; entry < starts[1]; entry++) {
                rays += touched[templates[which]->nuisances[entry]]++ == 0;
            }
        }
    }
    return rays;
}

/* If there are too many rays, an even sample of them shows whether the region has several modes. */
static void probe(struct finder *finder, struct gp_toy_search *search, size_t region, double *ray)
{
    const struct gp_toy_job *job = finder->job;
    const struct gp_span bins = gp_toy_bins_at_play(job, search->region);
    const uint32_t *starts = job->background.starts + bins.first;
    const double work = (double)bins.count + (starts[bins.count] - starts[0]) / 4.0;
    const double allowed =
        fmax(MIN_RAYS,
             MAX_PROBED_BINS / (work * (double)finder->regions->count) * (double)finder->stride);
    double *touched = ray + job->nuisance_count;
    const size_t every = (size_t)ceil((double)count_rays(job, bins, touched) / allowed);
    size_t rays = 0;
    size_t found = 0;
    for (size_t index = 0; every > 0 && index < job->nuisance_count + bins.count; index++) {
        if (make_ray(job, bins, touched, index, ray) && rays++ % every == 0) {
            found += probe_ray(finder, search, region, ray);
            for (uint32_t axis = 0; axis < job->nuisance_count; axis++) {
                ray[axis] = -ray[axis];
            }
            found += probe_ray(finder, search, region, ray);
        }
    }
    /* A goodness of fit has a whole shell of modes, which its wide component covers. */
    if (!search->region->is_gof && found > 2 &&
        (every > 1 || finder->modes->counts[region] == finder->modes->capacity)) {
        finder->is_incomplete = true;
    }
}

static int treat_regions(void *context, size_t first, size_t end, int worker)
{
    struct finder *finder = context;
    struct gp_toy_search search;
    double *ray = NULL;
    (void)worker;
    GP_TRY(gp_toy_search_open(&search, finder->job));
    const int status = GP_ALLOCATE(ray, 2 * (size_t)finder->job->nuisance_count);
    for (size_t region = first; status == GP_OK && region < end; region++) {
        search.region = &finder->regions->items[region];
        if (is_searched(finder, region) != (finder->treat == borrow)) {
            finder->treat(finder, &search, region, ray);
        }
    }
    free(ray);
    gp_toy_search_close(&search);
    return status;
}

static int treat_all(struct finder *finder)
{
    struct gp_toy_modes *modes = finder->modes;
    const size_t count = finder->regions->count;
    /* Zeroing the scratch costs more than one window's search, so a task takes many. */
    GP_TRY(gp_parallel_ranges(count, count / MAX_TASKS + 1, treat_regions, finder));
    for (size_t region = 0; region < count; region++) {
        double *best = &modes->best_costs[finder->regions->items[region].is_gof];
        for (size_t point = 0; point < modes->counts[region]; point++) {
            *best = fmin(*best, modes->costs[region * modes->capacity + point]);
        }
    }
    modes->is_incomplete = finder->is_incomplete;
    return GP_OK;
}

static double work_of_search(const struct gp_toy_job *job, const struct gp_toy_regions *regions)
{
    double work = 0;
    for (size_t region = 0; region < regions->count; region++) {
        const struct gp_span bins = gp_toy_bins_at_play(job, &regions->items[region]);
        const uint32_t *starts = job->background.starts + bins.first;
        work += 10.0 * (double)bins.count + (starts[bins.count] - starts[0]) + job->nuisance_count;
    }
    return job->nuisance_count ? COSTS_PER_SEARCH * work : 0;
}

int gp_toy_find_modes(const struct gp_toy_job *job, const struct gp_toy_regions *regions,
                      double allowed_work, struct gp_toy_modes *modes)
{
    const size_t nuisances = job->nuisance_count;
    const double room = nuisances ? MAX_CENTRE_VALUES / (double)(regions->count * nuisances) : 0;
    *modes = (struct gp_toy_modes){(size_t)fmin(1 + room, MAX_POINTS),
                                   .best_costs = {INFINITY, INFINITY}};
    const double work = work_of_search(job, regions);
    /* Neighbouring cuts differ by one bin, and so have much the same modes. */
    const double stride =
        job->has_fixed_total ? fmin(1 + work / MAX_CUTS_WORK, 1 + (double)regions->count / 8) : 1;
    if (work / floor(stride) > allowed_work) {
        modes->is_incomplete = true;
        return GP_OK;
    }
    GP_TRY(GP_ALLOCATE(modes->counts, regions->count));
    GP_TRY(GP_ALLOCATE(modes->costs, regions->count * modes->capacity));
    GP_TRY(GP_ALLOCATE(modes->centres, regions->count * modes->capacity * nuisances));
    struct finder finder = {job, regions, modes, descend, .stride = (size_t)stride};
    GP_TRY(treat_all(&finder));
    finder.treat = probe;
    GP_TRY(nuisances ? treat_all(&finder) : GP_OK);
    finder.treat = borrow;
    return finder.stride > 1 ? treat_all(&finder) : GP_OK;
}

void gp_toy_modes_free(struct gp_toy_modes *modes)
{
    free(modes->counts);
    free(modes->costs);
    free(modes->centres);
}
