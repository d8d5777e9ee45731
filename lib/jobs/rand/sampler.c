#include "lib/jobs/rand/sampler.h"

#include "kernels/rand/draw.h"
#include "kernels/rand/squeeze.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/device/device.h"

enum { GPU_VALUES = 1 << 21, TASK_VALUES = 1 << 11 };

/* A GPU's items start and end between values, by fewer than this many in all. */
enum { SPARE_VALUES = 8 };

static unsigned values_per_item(const struct gp_sampler *sampler)
{
    return gp_values_per_item(GP_DIST_FAMILY(sampler->params.stream.kind));
}

struct gp_sampler gp_sampler_start(const struct gp_distribution *distribution,
                                   struct gp_stream stream, uint64_t first_row, size_t width)
{
    struct gp_sampler sampler = {.distribution = distribution,
                                 .params.stream = stream,
                                 .origin = (gp_uint128)first_row * width,
                                 .width = width,
                                 .capacity = (GPU_VALUES + width - 1) / width * width};
    if (!distribution->has_column_parameters) {
        gp_params_prepare(&sampler.params, stream, distribution->parameters);
    }
    if (distribution->kind == GP_DIST_DISCRETE) {
        sampler.params.discrete = distribution->discrete;
    }
    return sampler;
}

int gp_sampler_check_length(const struct gp_sampler *sampler, uint64_t rows)
{
    const unsigned per_item = values_per_item(sampler);
    if (sampler->origin + (gp_uint128)rows * sampler->width > (gp_uint128)per_item << 64) {
        return GP_FAIL_USAGE("a stream of %s ends after 2^%u values; take another with --stream",
                             sampler->distribution->name, 64 + per_item / 2);
    }
    return GP_OK;
}

static int upload_discrete(struct gp_sampler *sampler)
{
    const struct gp_discrete_table *params = &sampler->distribution->discrete;
    struct gp_discrete_table *on_gpu = &sampler->gpu_params.discrete;
    const size_t bytes = sampler->distribution->discrete_rows * sizeof(uint64_t);
    *on_gpu = (struct gp_discrete_table){.total = params->total, .shift = params->shift};
    GP_TRY(gp_device_upload(&on_gpu->ends, params->ends, bytes));
    GP_TRY(gp_device_upload(&on_gpu->values, params->values, bytes));
    return gp_device_upload(&on_gpu->guide, params->guide,
                            gp_discrete_guide_length(params) * sizeof(uint32_t));
}

static int upload_mvnormal(struct gp_sampler *sampler)
{
    const struct gp_mvnormal_params *mvnormal = &sampler->distribution->mvnormal;
    struct gp_mvnormal_params *on_gpu = &sampler->gpu_mvnormal;
    const size_t column = mvnormal->stride * sizeof(double);
    *on_gpu = (struct gp_mvnormal_params){
        .size = mvnormal->size, .rank = mvnormal->rank, .stride = mvnormal->stride};
    GP_TRY(gp_device_upload(&on_gpu->means, mvnormal->means, column));
    GP_TRY(gp_device_upload(&on_gpu->factor, mvnormal->factor, column * (mvnormal->rank + 1)));
    return gp_gpu.allocate(&sampler->gpu_correlated, sampler->capacity * sizeof(double));
}

static int move_to_gpu(struct gp_sampler *sampler, enum gp_sampler_use use)
{
    const struct gp_distribution *distribution = sampler->distribution;
    sampler->gpu_params = sampler->params;
    if (distribution->kind == GP_DIST_DISCRETE) {
        GP_TRY(upload_discrete(sampler));
    } else if (distribution->kind == GP_DIST_MVNORMAL) {
        GP_TRY(upload_mvnormal(sampler));
    }
    if (sampler->squeeze) {
        GP_TRY(gp_device_upload(&sampler->gpu_params.squeeze.cells, sampler->squeeze,
                                GP_SQUEEZE_CELLS * sizeof *sampler->squeeze));
    }
    if (distribution->has_column_parameters) {
        GP_TRY(gp_gpu.allocate(&sampler->gpu_parameters,
                               sampler->capacity / sampler->width * sizeof(struct gp_parameters)));
    } else if (use == GP_VALUES_TO_HOST) {
        GP_TRY(gp_gpu.allocate_pinned(&sampler->pinned, sampler->capacity * sizeof(uint64_t)));
    }
    return gp_gpu.allocate(&sampler->gpu_drawn,
                           (sampler->capacity + SPARE_VALUES) * sizeof(uint64_t));
}

int gp_sampler_fall_back(struct gp_sampler *sampler, int status)
{
    sampler->on_gpu = sampler->on_gpu && status == GP_OK;
    return gp_device_fall_back(status);
}

static int add_squeeze_table(struct gp_sampler *sampler, double values)
{
    const enum gp_dist_kind kind = sampler->params.stream.kind;
    if ((kind == GP_DIST_POISSON || kind == GP_DIST_BINOMIAL) &&
        !sampler->distribution->has_column_parameters && !sampler->squeeze &&
        (values == 0 || values > 2 * GP_SQUEEZE_CELLS)) {
        GP_TRY(GP_ALLOCATE(sampler->squeeze, GP_SQUEEZE_CELLS));
        gp_squeeze_build(&sampler->params, sampler->squeeze);
    }
    return GP_OK;
}

int gp_sampler_choose(struct gp_sampler *sampler, double values, enum gp_sampler_use use)
{
    /* In nanoseconds: counting a value on the CPU, and bringing one back from the GPU. */
    const double counting = use == GP_VALUES_COUNTED ? 2 : 0;
    const double copying = use == GP_VALUES_COUNTED ? 0 : 0.4;
    const double cores_per_gpu = 500;
    const double drawing = sampler->distribution->nanoseconds;
    const struct gp_cost cost = {
        .cpu_seconds = 1e-9 * values * (drawing + counting),
        .gpu_seconds = 1e-9 * values * (drawing / cores_per_gpu + copying),
        .double_share = 0.5 * drawing / (drawing + copying * cores_per_gpu),
        .gpu_bytes =
            3 * sizeof(uint64_t) * (sampler->capacity + sampler->distribution->discrete_rows)};
    if (sampler->on_gpu) {
        return GP_OK;
    }
    GP_TRY(add_squeeze_table(sampler, values));
    GP_TRY(gp_device_choose(&cost, &sampler->on_gpu));
    return sampler->on_gpu ? gp_sampler_fall_back(sampler, move_to_gpu(sampler, use)) : GP_OK;
}

struct gp_position gp_sampler_position(const struct gp_sampler *sampler, gp_uint128 value)
{
    const unsigned per_item = values_per_item(sampler);
    value += sampler->origin;
    /* For 1, 2 and 4, half is the logarithm. */
    return (struct gp_position){(uint64_t)(value >> per_item / 2), (uint64_t)value % per_item};
}

void gp_sampler_fill(const struct gp_sampler *sampler, gp_uint128 first, size_t count, void *values)
{
    const struct gp_rand_functions *functions = GP_SIMD_CHOOSE(gp_rand_cpu);
    const struct gp_distribution *distribution = sampler->distribution;
    functions->fill(&sampler->params, gp_sampler_position(sampler, first), count, values);
    if (distribution->kind == GP_DIST_MVNORMAL) {
        functions->correlate(&distribution->mvnormal, count / distribution->size, values);
    }
}

int gp_sampler_launch(const struct gp_sampler *sampler, gp_uint128 first, size_t count,
                      const void **gpu_values)
{
    const struct gp_position start = gp_sampler_position(sampler, first);
    const uint64_t items = (start.skip + count - 1) / values_per_item(sampler) + 1;
    const void *drawn = sampler->gpu_drawn + start.skip;
    *gpu_values = drawn;
    GP_TRY(gp_gpu.launched(gp_rand_gpu.fill(gp_device_properties(), &sampler->gpu_params,
                                            start.item, items, sampler->gpu_drawn),
                           "drawing"));
    if (sampler->distribution->kind != GP_DIST_MVNORMAL) {
        return GP_OK;
    }
    *gpu_values = sampler->gpu_correlated;
    return gp_gpu.launched(gp_rand_gpu.correlate(gp_device_properties(), &sampler->gpu_mvnormal,
                                                 count / sampler->distribution->size, drawn,
                                                 sampler->gpu_correlated),
                           "correlating");
}

struct per_row_loop {
    struct gp_per_row_draws all;
    uint64_t *values;
};

static int fill_row_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct per_row_loop *loop = context;
    struct gp_per_row_draws part = loop->all;
    part.start.skip += first * part.width;
    part.parameters += first;
    part.rows = end - first;
    GP_SIMD_CHOOSE(gp_rand_cpu)->fill_per_row(&part, loop->values + first * part.width);
    return GP_OK;
}

int gp_sampler_fill_per_row(const struct gp_sampler *sampler, uint64_t first_row,
                            const struct gp_parameters *parameters, size_t rows, void *values)
{
    const size_t width = sampler->width;
    struct gp_per_row_draws all = {sampler->params.stream,
                                   gp_sampler_position(sampler, (gp_uint128)first_row * width),
                                   parameters, rows, width};
    if (!sampler->on_gpu) {
        return gp_parallel_ranges(rows, (TASK_VALUES - 1) / width + 1, fill_row_range,
                                  &(struct per_row_loop){all, values});
    }
    all.parameters = sampler->gpu_parameters;
    GP_TRY(gp_gpu.copy(sampler->gpu_parameters, parameters, rows * sizeof *parameters));
    GP_TRY(gp_gpu.launched(
        gp_rand_gpu.fill_per_row(gp_device_properties(), &all, sampler->gpu_drawn), "drawing"));
    return gp_gpu.copy(values, sampler->gpu_drawn, rows * width * sizeof(uint64_t));
}

void gp_sampler_close(struct gp_sampler *sampler)
{
    if (sampler->gpu_params.stream.kind == GP_DIST_DISCRETE) {
        gp_gpu.release((void *)sampler->gpu_params.discrete.ends);
        gp_gpu.release((void *)sampler->gpu_params.discrete.values);
        gp_gpu.release((void *)sampler->gpu_params.discrete.guide);
    }
    gp_gpu.release((void *)sampler->gpu_mvnormal.means);
    gp_gpu.release((void *)sampler->gpu_mvnormal.factor);
    gp_gpu.release((void *)sampler->gpu_params.squeeze.cells);
    free(sampler->squeeze);
    gp_gpu.release(sampler->gpu_drawn);
    gp_gpu.release(sampler->gpu_correlated);
    gp_gpu.release(sampler->gpu_parameters);
    gp_gpu.release(sampler->pinned);
    *sampler = (struct gp_sampler){0};
}
