/* The melt on the CPU. Fields are cut into chunks of a fixed size, so no result depends on the
 * number of threads. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/melt/backend.h"
#include "lib/jobs/melt/cpu_chain.h"

enum { CHUNK = 8192 };

struct cpu_melt {
    const struct gp_melt_field_kernels *kernels;
    struct gp_melt_mesh mesh;
    struct gp_melt_cpu_chain *chain;
    double *hartley[3];
    double *stages[2];
    size_t chunks;
    double *partials; /* GP_MELT_MAX_TERMS for each chunk */
    int measured;
    double q;
};

/* The arguments of a loop's tasks. */
struct job {
    const struct cpu_melt *melt;
    const struct gp_melt_map *map;
    const struct gp_melt_terms *terms;
    const double *in;
    double *out;
    const double *factor;
};

static int open_melt(void **self, const struct gp_melt_model *model, bool single)
{
    struct cpu_melt *melt = NULL;
    GP_TRY(GP_ALLOCATE(melt, 1));
    *self = melt;
    melt->kernels = GP_SIMD_CHOOSE(gp_melt_fields);
    melt->mesh = model->mesh;
    melt->chunks = ((size_t)model->mesh.points + CHUNK - 1) / CHUNK;
    for (int axis = 0; axis < 3; axis++) {
        const int size = model->mesh.size[axis];
        GP_TRY(GP_ALLOCATE(melt->hartley[axis], (size_t)size * size));
        gp_melt_hartley(size, melt->hartley[axis]);
    }
    GP_TRY(gp_melt_allocate_aligned(&melt->stages[0], model->mesh.points * sizeof(double)));
    GP_TRY(gp_melt_allocate_aligned(&melt->stages[1], model->mesh.points * sizeof(double)));
    GP_TRY(GP_ALLOCATE(melt->partials, melt->chunks * GP_MELT_MAX_TERMS));
    return gp_melt_chain_open(&melt->chain, model, single);
}

static void close_melt(void *self)
{
    struct cpu_melt *melt = self;
    if (!melt) {
        return;
    }
    gp_melt_chain_close(melt->chain);
    for (int axis = 0; axis < 3; axis++) {
        free(melt->hartley[axis]);
    }
    free(melt->stages[0]);
    free(melt->stages[1]);
    free(melt->partials);
    free(melt);
}

static int allocate(double **zeros, size_t count)
{
    return gp_melt_allocate_aligned(zeros, count * sizeof **zeros);
}

static void release(double *fields)
{
    free(fields);
}

static int copy(double *to, const double *from, size_t count)
{
    memcpy(to, from, count * sizeof *to);
    return GP_OK;
}

static int propagate(void *self, const double *w_minus, const double *w_plus, double *phi_minus,
                     double *residual)
{
    struct cpu_melt *melt = self;
    return gp_melt_chain_propagate(melt->chain, w_minus, w_plus, phi_minus, residual, &melt->q);
}

static int for_chunks(struct job *job, gp_range_task *task)
{
    return gp_parallel_ranges((size_t)job->melt->mesh.points, CHUNK, task, job);
}

static int map_chunk(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    (void)worker;
    job->melt->kernels->map(job->map, (int)first, (int)end);
    return GP_OK;
}

static int map_points(void *self, const struct gp_melt_map *map)
{
    struct job job = {.melt = self, .map = map};
    return for_chunks(&job, map_chunk);
}

static int combine_chunk(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    (void)worker;
    job->melt->kernels->combine(job->terms, job->out, (int)first, (int)end);
    return GP_OK;
}

static int combine(void *self, const struct gp_melt_terms *terms, double *out)
{
    struct job job = {.melt = self, .terms = terms, .out = out};
    GP_TRY(for_chunks(&job, combine_chunk));
    job.melt->kernels->center(out, job.melt->mesh.points);
    return GP_OK;
}

static int scale_chunk(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    (void)worker;
    for (size_t point = first; point < end; point++) {
        job->melt->stages[1][point] = job->in[point] * job->factor[point];
    }
    return GP_OK;
}

/* `first` and `end` bound the points of a plane. */
static int transform_along_x(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    const struct cpu_melt *melt = job->melt;
    const int size = melt->mesh.size[0];
    const size_t area = (size_t)(melt->mesh.points / size);
    const double *in = job->factor ? melt->stages[1] : job->in;
    (void)worker;
    melt->kernels->multiply(&(struct gp_melt_product){melt->hartley[0], in + first,
                                                      melt->stages[0] + first, size, size,
                                                      (int)(end - first), area});
    return GP_OK;
}

static int transform_planes(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    const struct cpu_melt *melt = job->melt;
    const int rows = melt->mesh.size[1];
    const int columns = melt->mesh.size[2];
    (void)worker;
    for (size_t plane = first; plane < end; plane++) {
        const size_t start = plane * rows * columns;
        double *in = melt->stages[0] + start;
        double *between = melt->stages[1] + start;
        melt->kernels->multiply(&(struct gp_melt_product){melt->hartley[1], in, between, rows, rows,
                                                          columns, (size_t)columns});
        melt->kernels->multiply(&(struct gp_melt_product){
            between, melt->hartley[2], job->out + start, rows, columns, columns, (size_t)columns});
    }
    return GP_OK;
}

/* Each task has about a chunk of points; along x, in whole tiles of the widest product. */
static int transform_field(struct job *job)
{
    enum { TILE = 16 };
    const size_t planes = (size_t)job->melt->mesh.size[0];
    const size_t area = (size_t)job->melt->mesh.points / planes;
    const size_t lines = (CHUNK / planes + TILE - 1) / TILE * TILE;
    GP_TRY(job->factor ? for_chunks(job, scale_chunk) : GP_OK);
    GP_TRY(gp_parallel_ranges(area, lines, transform_along_x, job));
    return gp_parallel_ranges(planes, (CHUNK + area - 1) / area, transform_planes, job);
}

static int transform_fields(void *self, const struct gp_melt_transform *transform)
{
    const struct cpu_melt *melt = self;
    for (int field = 0; field < transform->count; field++) {
        const size_t start = (size_t)field * melt->mesh.points;
        struct job job = {.melt = melt,
                          .in = transform->in + start,
                          .out = transform->out + start,
                          .factor = transform->factor ? transform->factor + start : NULL};
        GP_TRY(transform_field(&job));
    }
    return GP_OK;
}

static int measure_chunk(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    double *partials = job->melt->partials + first / CHUNK * GP_MELT_MAX_TERMS;
    (void)worker;
    for (int term = 0; term < job->terms->count; term++) {
        partials[term] =
            job->melt->kernels->dot(job->in, job->terms->fields[term], (int)first, (int)end);
    }
    return GP_OK;
}

static int measure(void *self, const double *left, const struct gp_melt_terms *terms)
{
    struct cpu_melt *melt = self;
    struct job job = {.melt = melt, .terms = terms, .in = left};
    melt->measured = terms->count;
    return for_chunks(&job, measure_chunk);
}

static int collect(void *self, double *means, double *q)
{
    const struct cpu_melt *melt = self;
    for (int term = 0; term < melt->measured; term++) {
        double sum = 0;
        for (size_t chunk = 0; chunk < melt->chunks; chunk++) {
            sum += melt->partials[chunk * GP_MELT_MAX_TERMS + term];
        }
        means[term] = sum / melt->mesh.points;
    }
    *q = melt->q;
    return GP_OK;
}

const struct gp_melt_backend gp_melt_cpu_backend = {.open = open_melt,
                                                    .close = close_melt,
                                                    .allocate = allocate,
                                                    .release = release,
                                                    .copy = copy,
                                                    .propagate = propagate,
                                                    .map = map_points,
                                                    .combine = combine,
                                                    .transform = transform_fields,
                                                    .measure = measure,
                                                    .collect = collect};
