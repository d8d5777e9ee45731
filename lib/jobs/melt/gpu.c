/* The melt on the GPU. */
#include "kernels/melt/chain.h"
#include "lib/base/memory.h"
#include "lib/device/device.h"
#include "lib/jobs/melt/backend.h"

enum { MAX_DOT_PARTIALS = 128 };

struct gpu_melt {
    struct gp_melt_chain chain;
    double *hartley[3];
    double *scratch;
    double *partials; /* pinned */
    int partial_count;
    int measured;
};

/* `matrix` is room for the largest. */
static int upload_matrices(struct gpu_melt *melt, const struct gp_melt_model *model, int axis,
                           double *matrix)
{
    const int size = model->mesh.size[axis];
    const size_t entries = (size_t)size * size;
    double bond[GP_MELT_MAX_AXIS_POINTS];
    gp_melt_hartley(size, matrix);
    GP_TRY(gp_device_upload(&melt->hartley[axis], matrix, entries * sizeof *matrix));
    gp_melt_bond(model, axis, bond);
    const size_t bytes = melt->chain.single ? sizeof(float) : sizeof(double);
    for (size_t entry = 0; entry < entries; entry++) {
        const double wide = bond[abs((int)(entry / size) - (int)(entry % size))];
        const float narrow = (float)wide;
        memcpy((char *)matrix + entry * bytes, melt->chain.single ? (const void *)&narrow : &wide,
               bytes);
    }
    return gp_device_upload(&melt->chain.bonds[axis], matrix, entries * bytes);
}

static int allocate_arrays(struct gpu_melt *melt)
{
    struct gp_melt_chain *chain = &melt->chain;
    const size_t points = (size_t)chain->mesh.points;
    const size_t value = chain->single ? sizeof(float) : sizeof(double);
    const size_t partials = GP_MELT_MAX_TERMS * MAX_DOT_PARTIALS;
    gp_melt_chain_gpu.configure(gp_device_properties(), chain);
    GP_TRY(gp_gpu.allocate(&chain->weights, GP_MELT_KINDS * value * chain->slots));
    GP_TRY(gp_gpu.allocate(&chain->exchange, 4 * value * chain->exchange_slots));
    GP_TRY(gp_gpu.allocate(&chain->propagators, 2 * value * chain->slots * chain->beads));
    GP_TRY(gp_gpu.allocate(&chain->partials, GP_MELT_MAX_PARTIALS * sizeof(double)));
    GP_TRY(gp_gpu.allocate(&melt->scratch, 4 * points * sizeof(double)));
    chain->densities = melt->scratch;
    GP_TRY(gp_gpu.allocate_pinned(&melt->partials, (partials + 1) * sizeof(double)));
    chain->scaled_q = melt->partials + partials;
    *chain->scaled_q = 0;
    return GP_OK;
}

static int open_melt(void **self, const struct gp_melt_model *model, bool single)
{
    struct gpu_melt *melt = NULL;
    GP_TRY(GP_ALLOCATE(melt, 1));
    *self = melt;
    melt->chain = (struct gp_melt_chain){
        .mesh = model->mesh, .beads = model->beads, .a_beads = model->a_beads, .single = single};
    const int wanted = 1 + model->mesh.points / 2048;
    melt->partial_count = wanted < MAX_DOT_PARTIALS ? wanted : MAX_DOT_PARTIALS;
    GP_TRY(allocate_arrays(melt));
    double *matrix = NULL;
    int status = GP_ALLOCATE(matrix, GP_MELT_MAX_AXIS_POINTS * GP_MELT_MAX_AXIS_POINTS);
    for (int axis = 0; axis < 3 && status == GP_OK; axis++) {
        status = upload_matrices(melt, model, axis, matrix);
    }
    free(matrix);
    return status;
}

static void close_melt(void *self)
{
    struct gpu_melt *melt = self;
    if (!melt) {
        return;
    }
    for (int axis = 0; axis < 3; axis++) {
        gp_gpu.release(melt->hartley[axis]);
        gp_gpu.release(melt->chain.bonds[axis]);
    }
    gp_gpu.release(melt->chain.weights);
    gp_gpu.release(melt->chain.exchange);
    gp_gpu.release(melt->chain.propagators);
    gp_gpu.release(melt->chain.partials);
    gp_gpu.release(melt->scratch);
    gp_gpu.release(melt->partials);
    free(melt);
}

static int allocate(double **zeros, size_t count)
{
    return gp_gpu.allocate(zeros, count * sizeof **zeros);
}

static void release(double *fields)
{
    gp_gpu.release(fields);
}

static int copy(double *to, const double *from, size_t count)
{
    return gp_gpu.copy(to, from, count * sizeof *to);
}

static int propagate(void *self, const double *w_minus, const double *w_plus, double *phi_minus,
                     double *residual)
{
    const struct gpu_melt *melt = self;
    return gp_gpu.launched(gp_melt_chain_gpu.propagate(gp_device_properties(), &melt->chain,
                                                       w_minus, w_plus, phi_minus, residual),
                           "propagating chains");
}

static int map_points(void *self, const struct gp_melt_map *map)
{
    (void)self;
    return gp_gpu.launched(gp_melt_fields_gpu.map(map), "updating fields");
}

static int combine(void *self, const struct gp_melt_terms *terms, double *out)
{
    const struct gpu_melt *melt = self;
    return gp_gpu.launched(
        gp_melt_fields_gpu.combine(terms, out, melt->chain.mesh.points, melt->chain.partials),
        "mixing fields");
}

static int transform_fields(void *self, const struct gp_melt_transform *transform)
{
    const struct gpu_melt *melt = self;
    return gp_gpu.launched(
        gp_melt_fields_gpu.transform(melt->chain.mesh, melt->hartley, transform, melt->scratch),
        "transforming fields");
}

static int measure(void *self, const double *left, const struct gp_melt_terms *terms)
{
    struct gpu_melt *melt = self;
    melt->measured = terms->count;
    return gp_gpu.launched(gp_melt_fields_gpu.dots(left, terms, melt->chain.mesh.points,
                                                   melt->partial_count, melt->partials),
                           "summing fields");
}

static int collect(void *self, double *means, double *q)
{
    const struct gpu_melt *melt = self;
    GP_TRY(gp_gpu.launched(gp_melt_fields_gpu.await_dots(), "running"));
    for (int term = 0; term < melt->measured; term++) {
        double sum = 0;
        for (int part = 0; part < melt->partial_count; part++) {
            sum += melt->partials[term * melt->partial_count + part];
        }
        means[term] = sum / melt->chain.mesh.points;
    }
    *q = *melt->chain.scaled_q / melt->chain.beads;
    return GP_OK;
}

const struct gp_melt_backend gp_melt_gpu_backend = {.is_asynchronous = true,
                                                    .open = open_melt,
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
