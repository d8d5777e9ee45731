/* The melt's GPU backend: its buffers, and the launches of the kernels in kernels/melt. */
#include "kernels/melt/chain.h"
#include "lib/base/memory.h"
#include "lib/device/pool.h"
#include "lib/jobs/melt/fields.h"

enum { MAX_DOT_PARTIALS = 128, ALL_DOT_PARTIALS = GP_MELT_MAX_TERMS * MAX_DOT_PARTIALS };

struct gpu_melt {
    struct gp_gpu_pool pool;
    struct gp_gpu_pool chain_pool; /* the arrays whose size depends on the precision */
    struct gp_melt_chain chain;
    double *hartley[3];
    double *scratch;
};

/* `matrix` is host scratch space for the largest. */
static int upload_matrices(struct gpu_melt *melt, const struct gp_melt_model *model, int axis,
                           void *matrix)
{
    const int size = model->mesh.size[axis];
    const size_t entries = (size_t)size * size;
    double bond[GP_MELT_MAX_AXIS_POINTS];
    if (!melt->hartley[axis]) {
        gp_melt_hartley(size, matrix);
        GP_TRY(gp_pool_upload(&melt->pool, &melt->hartley[axis], matrix, entries * sizeof(double)));
    }
    gp_melt_bond(model, axis, bond);
    gp_melt_circulant(size, bond, melt->chain.single, matrix);
    const size_t bytes = entries * (melt->chain.single ? sizeof(float) : sizeof(double));
    return gp_pool_upload(&melt->chain_pool, &melt->chain.bonds[axis], matrix, bytes);
}

static int update_bonds(const struct gp_melt_fields *fields)
{
    struct gpu_melt *melt = fields->device;
    double slopes[3][GP_MELT_MAX_AXIS_POINTS] = {0};
    double *matrix = NULL;
    int status = GP_ALLOCATE(matrix, GP_MELT_MAX_AXIS_POINTS * GP_MELT_MAX_AXIS_POINTS);
    for (int axis = 0; axis < 3 && status == GP_OK; axis++) {
        status = upload_matrices(melt, fields->model, axis, matrix);
        gp_melt_bond_slope(fields->model, axis, slopes[axis]);
    }
    free(matrix);
    GP_TRY(status);
    return gp_pool_upload(&melt->chain_pool, &melt->chain.bond_slopes, slopes, sizeof slopes);
}

static int allocate_chain(struct gp_gpu_pool *pool, struct gp_melt_chain *chain, int longest)
{
    const size_t value = chain->single ? sizeof(float) : sizeof(double);
    gp_melt_chain_gpu.configure(gp_device_properties(), chain);
    GP_TRY(gp_pool_reserve(pool, &chain->weights, GP_MELT_KINDS * value * chain->slots));
    GP_TRY(gp_pool_reserve(pool, &chain->exchange, 4 * value * chain->exchange_slots));
    GP_TRY(gp_pool_reserve(pool, &chain->propagators, 2 * value * chain->slots * longest));
    return gp_pool_reserve(pool, &chain->partials, GP_MELT_MAX_PARTIALS * sizeof(double));
}

static int open_propagators(struct gp_melt_fields *fields)
{
    const struct gp_melt_model *model = fields->model;
    struct gpu_melt *melt = fields->device;
    gp_pool_free(&melt->chain_pool);
    melt->chain = (struct gp_melt_chain){.mesh = model->mesh,
                                         .unit_beads = model->beads,
                                         .single = fields->single,
                                         .densities = melt->scratch};
    GP_TRY(allocate_chain(&melt->chain_pool, &melt->chain, model->blend.longest));
    return update_bonds(fields);
}

static int open_gpu(void *job)
{
    struct gp_melt_fields *fields = job;
    const size_t field_bytes = fields->points * sizeof(double);
    const size_t pinned_bytes = (ALL_DOT_PARTIALS + GP_MELT_MAX_SPECIES) * sizeof(double);
    const int wanted = 1 + (int)fields->points / 2048;
    fields->partial_count = wanted < MAX_DOT_PARTIALS ? wanted : MAX_DOT_PARTIALS;
    struct gpu_melt *melt = fields->device = gp_allocate(1, sizeof *melt);
    GP_TRY(melt ? GP_OK : GP_FAILED);
    GP_TRY(gp_pool_reserve(&melt->pool, &fields->memory, GP_MELT_FIELD_COUNT * field_bytes));
    GP_TRY(gp_pool_reserve(&melt->pool, &melt->scratch, 4 * field_bytes));
    GP_TRY(gp_pool_reserve_pinned(&melt->pool, &fields->partials, pinned_bytes));
    fields->scaled_q = fields->partials + ALL_DOT_PARTIALS;
    return open_propagators(fields);
}

/* Clears the pointers, since the CPU's backend may take the fields over. */
static void close_gpu(void *job)
{
    struct gp_melt_fields *fields = job;
    struct gpu_melt *melt = fields->device;
    if (melt) {
        gp_pool_free(&melt->chain_pool);
        gp_pool_free(&melt->pool);
        free(melt);
    }
    fields->memory = NULL;
    fields->partials = NULL;
}

static int copy(double *to, const double *from, size_t count)
{
    return gp_gpu.copy(to, from, count * sizeof *to);
}

static const struct gp_melt_chain *select_species(const struct gp_melt_fields *fields, int index)
{
    const struct gp_melt_species *species = &fields->model->blend.species[index];
    struct gp_melt_chain *chain = &((struct gpu_melt *)fields->device)->chain;
    chain->sequence = species->sequence;
    chain->fraction = species->fraction;
    chain->is_first = index == 0;
    chain->scaled_q = fields->scaled_q + index;
    return chain;
}

static int propagate(const struct gp_melt_fields *fields)
{
    for (int index = 0; index < fields->model->blend.count; index++) {
        const int status = gp_melt_chain_gpu.propagate(
            gp_device_properties(), select_species(fields, index), fields->w_minus, fields->w_plus,
            fields->phi_minus, fields->residual);
        GP_TRY(gp_gpu.launched(status, "propagating chains"));
    }
    return GP_OK;
}

static int differentiate(const struct gp_melt_fields *fields, double (*sums)[3])
{
    for (int index = 0; index < fields->model->blend.count; index++) {
        const struct gp_melt_chain *chain = select_species(fields, index);
        double partials[3][GP_MELT_STRESS_PARTIALS];
        const int status = gp_melt_chain_gpu.differentiate(gp_device_properties(), chain,
                                                           fields->w_minus, fields->w_plus);
        GP_TRY(gp_gpu.launched(status, "summing the stress"));
        GP_TRY(gp_gpu.copy(partials, chain->partials, sizeof partials));
        for (int axis = 0; axis < 3; axis++) {
            sums[index][axis] = 0;
            for (int partial = 0; partial < GP_MELT_STRESS_PARTIALS; partial++) {
                sums[index][axis] += partials[axis][partial];
            }
        }
    }
    return GP_OK;
}

static int map_points(const struct gp_melt_fields *fields, const struct gp_melt_map *map)
{
    (void)fields;
    return gp_gpu.launched(gp_melt_fields_gpu.map(map), "updating fields");
}

static int combine(const struct gp_melt_fields *fields, const struct gp_melt_terms *terms,
                   double *out)
{
    const struct gpu_melt *melt = fields->device;
    return gp_gpu.launched(
        gp_melt_fields_gpu.combine(terms, out, melt->chain.mesh.points, melt->chain.partials),
        "mixing fields");
}

static int transform(const struct gp_melt_fields *fields, const struct gp_melt_transform *job)
{
    const struct gpu_melt *melt = fields->device;
    return gp_gpu.launched(
        gp_melt_fields_gpu.transform(melt->chain.mesh, melt->hartley, job, melt->scratch),
        "transforming fields");
}

static int dots(const struct gp_melt_fields *fields, const double *left,
                const struct gp_melt_terms *terms)
{
    return gp_gpu.launched(gp_melt_fields_gpu.dots(left, terms, (int)fields->points,
                                                   fields->partial_count, fields->partials),
                           "summing fields");
}

static int wait_for_dots(void)
{
    return gp_gpu.launched(gp_melt_fields_gpu.await_dots(), "running");
}

const struct gp_melt_backend gp_melt_gpu_backend = {.base = {open_gpu, close_gpu},
                                                    .is_asynchronous = true,
                                                    .open_propagators = open_propagators,
                                                    .update_bonds = update_bonds,
                                                    .copy = copy,
                                                    .propagate = propagate,
                                                    .differentiate = differentiate,
                                                    .map = map_points,
                                                    .combine = combine,
                                                    .transform = transform,
                                                    .dots = dots,
                                                    .wait = wait_for_dots};
