#include "lib/jobs/hmm/train/clusters.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"

enum { MAX_ROUNDS = 12, MAX_CANDIDATES = 6, POWER_ITERATIONS = 6, WORK_PER_TASK = 1 << 17 };

/* In multiplications. A large problem gets fewer rounds and candidates, so as to stay near this. */
#define WORK_WANTED 3e7

struct kmeans {
    const struct gp_hmm_points *points;
    size_t count;
    struct gp_hmm_draws *draws;
    uint16_t *clusters;
    double *centres;   /* [cluster][dimension] */
    double *weights;   /* likewise: how many values a centre is the mean of */
    double *distances; /* squared, from each point to the nearest centre so far */
};

static const double *point_at(const struct gp_hmm_points *points, size_t index)
{
    return points->coordinates + index * points->dimensions;
}

/* Squared, over the coordinates that both have. */
static double distance(const double *left, const double *right, size_t dimensions)
{
    double sum = 0;
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        const double gap = left[dimension] - right[dimension];
        sum += gp_larger(gap * gap, 0);
    }
    return sum;
}

/* How many passes over all points and centres can be afforded, up to `most`. */
static int affordable(const struct kmeans *kmeans, int most)
{
    const double work =
        (double)kmeans->points->count * (double)(kmeans->points->dimensions * kmeans->count);
    return (int)fmin(ceil(WORK_WANTED / work), most);
}

/* The sum of squared distances if that point were a centre too; with `adopts`, it becomes one. */
static double try_centre(struct kmeans *kmeans, size_t cluster, size_t index, bool adopts)
{
    const struct gp_hmm_points *points = kmeans->points;
    double *centre = kmeans->centres + cluster * points->dimensions;
    double total = 0;
    for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
        const double value = point_at(points, index)[dimension];
        centre[dimension] = isnan(value) ? 0 : value;
    }
    for (size_t point = 0; point < points->count; point++) {
        const double to_centre = distance(point_at(points, point), centre, points->dimensions);
        const double least = cluster > 0 && kmeans->distances[point] < to_centre
                                 ? kmeans->distances[point]
                                 : to_centre;
        kmeans->distances[point] = adopts ? least : kmeans->distances[point];
        total += least;
    }
    return total;
}

/* Greedy k-means++: of several points drawn by squared distance, the one that helps most. */
static size_t draw_distant(struct kmeans *kmeans, size_t cluster, double total)
{
    size_t best = 0;
    double least = INFINITY;
    for (int left = affordable(kmeans, MAX_CANDIDATES); left > 0; left--) {
        size_t index = 0;
        double target = total * gp_hmm_random_uniform(kmeans->draws);
        for (; index + 1 < kmeans->points->count && target >= kmeans->distances[index]; index++) {
            target -= kmeans->distances[index];
        }
        const double remaining = try_centre(kmeans, cluster, index, false);
        best = remaining < least ? index : best;
        least = fmin(remaining, least);
    }
    return best;
}

static size_t find_farthest(const struct kmeans *kmeans)
{
    size_t farthest = 0;
    for (size_t point = 1; point < kmeans->points->count; point++) {
        farthest = kmeans->distances[point] > kmeans->distances[farthest] ? point : farthest;
    }
    return farthest;
}

static void choose_centres(struct kmeans *kmeans, enum gp_hmm_clustering method)
{
    double total = 0;
    for (size_t cluster = 0; cluster < kmeans->count; cluster++) {
        const size_t index = total == 0 || method == GP_HMM_RANDOM_POINTS
                                 ? gp_hmm_random_index(kmeans->draws, kmeans->points->count)
                             : method == GP_HMM_FARTHEST_POINTS
                                 ? find_farthest(kmeans)
                                 : draw_distant(kmeans, cluster, total);
        total = try_centre(kmeans, cluster, index, true);
    }
}

/* Centres that coincide, as where there are few distinct values, share their points at random. */
static int assign_points(void *context, size_t first, size_t end, int worker)
{
    const struct kmeans *kmeans = context;
    const size_t dimensions = kmeans->points->dimensions;
    (void)worker;
    for (size_t point = first; point < end; point++) {
        double least = INFINITY;
        uint64_t ties = 0;
        for (size_t cluster = 0; cluster < kmeans->count; cluster++) {
            const double to_centre = distance(point_at(kmeans->points, point),
                                              kmeans->centres + cluster * dimensions, dimensions);
            if (to_centre > least) {
                continue;
            }
            ties = to_centre < least ? 1 : ties + 1;
            least = to_centre;
            if (ties == 1 || gp_philox(kmeans->draws->item, point, cluster).low % ties == 0) {
                kmeans->clusters[point] = (uint16_t)cluster;
            }
        }
    }
    return GP_OK;
}

static void move_centres(struct kmeans *kmeans)
{
    const struct gp_hmm_points *points = kmeans->points;
    const size_t size = kmeans->count * points->dimensions;
    memset(kmeans->centres, 0, size * sizeof *kmeans->centres);
    memset(kmeans->weights, 0, size * sizeof *kmeans->weights);
    for (size_t point = 0; point < points->count; point++) {
        for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
            const size_t at = kmeans->clusters[point] * points->dimensions + dimension;
            const double value = point_at(points, point)[dimension];
            kmeans->centres[at] += isnan(value) ? 0 : value;
            kmeans->weights[at] += !isnan(value);
        }
    }
    for (size_t at = 0; at < size; at++) {
        kmeans->centres[at] /= fmax(kmeans->weights[at], 1);
    }
}

/* Lloyd's algorithm. Random points are left where they fall, for the sake of variety. */
static int run_kmeans(struct kmeans *kmeans, enum gp_hmm_clustering method)
{
    const struct gp_hmm_points *points = kmeans->points;
    const size_t size = kmeans->count * points->dimensions;
    GP_TRY(GP_ALLOCATE(kmeans->centres, size));
    GP_TRY(GP_ALLOCATE(kmeans->weights, size));
    GP_TRY(GP_ALLOCATE(kmeans->distances, points->count));
    choose_centres(kmeans, method);
    for (int left = method == GP_HMM_RANDOM_POINTS ? 1 : affordable(kmeans, MAX_ROUNDS); left > 0;
         left--) {
        GP_TRY(gp_parallel_ranges(points->count, WORK_PER_TASK / (size + 1), assign_points, kmeans));
        move_centres(kmeans);
    }
    return GP_OK;
}

struct projection {
    double value;
    size_t point;
};

static int compare_projections(const void *left, const void *right)
{
    const struct projection *first = left;
    const struct projection *second = right;
    return first->value != second->value
               ? (first->value > second->value) - (first->value < second->value)
               : (first->point > second->point) - (first->point < second->point);
}

/* Projects the points on the axis, then replaces that by its product with their covariance. */
static void project(const struct gp_hmm_points *points, double *axis,
                    struct projection *projections)
{
    for (size_t point = 0; point < points->count; point++) {
        projections[point] = (struct projection){0, point};
        for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
            const double value = point_at(points, point)[dimension];
            projections[point].value += isnan(value) ? 0 : value * axis[dimension];
        }
    }
    memset(axis, 0, points->dimensions * sizeof *axis);
    for (size_t point = 0; point < points->count; point++) {
        for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
            const double value = point_at(points, point)[dimension];
            axis[dimension] += isnan(value) ? 0 : value * projections[point].value;
        }
    }
}

static int split_at_quantiles(struct kmeans *kmeans)
{
    const struct gp_hmm_points *points = kmeans->points;
    struct projection *projections = NULL;
    GP_TRY(GP_ALLOCATE(kmeans->centres, points->dimensions));
    GP_TRY(GP_ALLOCATE(projections, points->count));
    for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
        kmeans->centres[dimension] = gp_hmm_random_uniform(kmeans->draws) - 0.5;
    }
    for (int round = 0; round < POWER_ITERATIONS; round++) {
        project(points, kmeans->centres, projections);
    }
    qsort(projections, points->count, sizeof *projections, compare_projections);
    for (size_t rank = 0; rank < points->count; rank++) {
        kmeans->clusters[projections[rank].point] =
            (uint16_t)(rank * kmeans->count / points->count);
    }
    free(projections);
    return GP_OK;
}

int gp_hmm_cluster(const struct gp_hmm_points *points, size_t count, enum gp_hmm_clustering method,
                   struct gp_hmm_draws *draws, uint16_t *clusters)
{
    struct kmeans kmeans = {.points = points, .count = count, .draws = draws, .clusters = clusters};
    const int status =
        method == GP_HMM_QUANTILES ? split_at_quantiles(&kmeans) : run_kmeans(&kmeans, method);
    for (size_t point = 0; point < points->count; point++) {
        size_t missing = 0;
        while (missing < points->dimensions && isnan(point_at(points, point)[missing])) {
            missing++;
        }
        clusters[point] = missing < points->dimensions ? clusters[point] : GP_HMM_NO_STATE;
    }
    free(kmeans.centres);
    free(kmeans.weights);
    free(kmeans.distances);
    return status;
}
