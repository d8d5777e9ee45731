/* The melt's CPU backend. Fields are cut into chunks of a fixed size, so no result depends on the
 * number of threads. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/resources.h"
#include "lib/base/simd.h"
#include "lib/jobs/melt/cpu_chain.h"

enum { CHUNK = 8192 };

struct cpu_melt {
    const struct gp_melt_field_kernels *kernels;
    struct gp_melt_mesh mesh;
    struct gp_melt_cpu_chain *chain;
    double *hartley[3];
    double *stages[2];
    double scaled_q[GP_MELT_MAX_SPECIES];
};

/* The arguments of a parallel loop's tasks. */
struct job {
    const struct cpu_melt *melt;
    const struct gp_melt_map *map;
    const struct gp_melt_terms *terms;
    const double *in;
    double *out;
    const double *factor;
};

/* Checks the size first: the system would overcommit the memory, and then kill the process. */
static int open_propagators(struct gp_melt_fields *fields)
{
    struct cpu_melt *melt = fields->device;
    const double needed = gp_melt_bytes(fields, fields->model->blend.longest + 14);
    const double usable = gp_usable_memory();
    if (needed > usable) {
        return GP_FAIL(
            "this mesh and chain need %.3g GB of memory, and this process may use %.3g GB",
            needed / 1e9, usable / 1e9);
    }
    gp_melt_chain_close(melt->chain);
    return gp_melt_chain_open(&melt->chain, fields);
}

static int open_cpu(void *job)
{
    struct gp_melt_fields *fields = job;
    const size_t field_bytes = fields->points * sizeof(double);
    struct cpu_melt *melt = fields->device = gp_allocate(1, sizeof *melt);
    GP_TRY(melt ? open_propagators(fields) : GP_FAILED);
    melt->kernels = GP_SIMD_CHOOSE(gp_melt_fields);
    melt->mesh = fields->model->mesh;
    for (int axis = 0; axis < 3; axis++) {
        const int size = melt->mesh.size[axis];
        GP_TRY(GP_ALLOCATE(melt->hartley[axis], (size_t)size * size));
        gp_melt_hartley(size, melt->hartley[axis]);
    }
    GP_TRY(gp_melt_allocate_aligned(&melt->stages[0], field_bytes));
    GP_TRY(gp_melt_allocate_aligned(&melt->stages[1], field_bytes));
    GP_TRY(gp_melt_allocate_aligned(&fields->memory, GP_MELT_FIELD_COUNT * field_bytes));
    fields->scaled_q = melt->scaled_q;
    fields->partial_count = (melt->mesh.points + CHUNK - 1) / CHUNK;
    return GP_ALLOCATE(fields->partials, (size_t)fields->partial_count * GP_MELT_MAX_TERMS);
}

static void close_cpu(void *job)
{
    const struct gp_melt_fields *fields = job;
    struct cpu_melt *melt = fields->device;
    if (melt) {
        gp_melt_chain_close(melt->chain);
        for (int axis = 0; axis < 3; axis++) {
            free(melt->hartley[axis]);
        }
        free(melt->stages[0]);
        free(melt->stages[1]);
        free(fields->memory);
        free(fields->partials);
        free(melt);
    }
}

static int copy(double *to, const double *from, size_t count)
{
    memcpy(to, from, count * sizeof *to);
    return GP_OK;
}

static int propagate(const struct gp_melt_fields *fields)
{
    const struct cpu_melt *melt = fields->device;
    return gp_melt_chain_propagate(melt->chain);
}

static int update_bonds(const struct gp_melt_fields *fields)
{
    const struct cpu_melt *melt = fields->device;
    return gp_melt_chain_update_bonds(melt->chain);
}

static int differentiate(const struct gp_melt_fields *fields, double (*sums)[3])
{
    const struct cpu_melt *melt = fields->device;
    return gp_melt_chain_differentiate(melt->chain, sums);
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

static int map_points(const struct gp_melt_fields *fields, const struct gp_melt_map *map)
{
    struct job job = {.melt = fields->device, .map = map};
    return for_chunks(&job, map_chunk);
}

static int combine_chunk(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    (void)worker;
    job->melt->kernels->combine(job->terms, job->out, (int)first, (int)end);
    return GP_OK;
}

static int combine(const struct gp_melt_fields *fields, const struct gp_melt_terms *terms,
                   double *out)
{
    struct job job = {.melt = fields->device, .terms = terms, .out = out};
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

/* A 3-D Hartley transform. Each task has about a chunk of points; along x, in whole SIMD tiles. */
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

static int transform_fields(const struct gp_melt_fields *fields,
                            const struct gp_melt_transform *transform)
{
    const struct cpu_melt *melt = fields->device;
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

static int dot_chunk(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    const size_t chunks = ((size_t)job->melt->mesh.points + CHUNK - 1) / CHUNK;
    (void)worker;
    for (int term = 0; term < job->terms->count; term++) {
        job->out[term * chunks + first / CHUNK] =
            job->melt->kernels->dot(job->in, job->terms->fields[term], (int)first, (int)end);
    }
    return GP_OK;
}

static int dots(const struct gp_melt_fields *fields, const double *left,
                const struct gp_melt_terms *terms)
{
    struct job job = {.melt = fields->device, .terms = terms, .in = left, .out = fields->partials};
    return for_chunks(&job, dot_chunk);
}

static int wait_for_nothing(void)
{
    return GP_OK;
}

const struct gp_melt_backend gp_melt_cpu_backend = {.base = {open_cpu, close_cpu},
                                                    .open_propagators = open_propagators,
                                                    .update_bonds = update_bonds,
                                                    .copy = copy,
                                                    .propagate = propagate,
                                                    .differentiate = differentiate,
                                                    .map = map_points,
                                                    .combine = combine,
                                                    .transform = transform_fields,
                                                    .dots = dots,
                                                    .wait = wait_for_nothing};
