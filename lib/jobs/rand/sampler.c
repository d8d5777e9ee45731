#include "lib/jobs/rand/sampler.h"

#include "kernels/rand/draw.h"
#include "kernels/rand/shortcuts.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/device/device.h"

enum { GPU_VALUES = 1 << 21, TASK_VALUES = 1 << 11 };

/* A GPU's items start and end between values, by fewer than this many in all. */
enum { RAGGED_VALUES = 8 };

static unsigned values_per_item(const struct gp_sampler *sampler)
{
    return gp_values_per_item(GP_LAW_FAMILY(sampler->law.stream.kind));
}

struct gp_sampler gp_sampler_start(const struct gp_distribution *distribution,
                                   struct gp_stream stream, uint64_t first_row, size_t width)
{
    struct gp_sampler sampler = {.distribution = distribution,
                                 .law.stream = stream,
                                 .origin = (gp_uint128)first_row * width,
                                 .width = width,
                                 .capacity = (GPU_VALUES + width - 1) / width * width};
    if (!distribution->varies) {
        gp_law_prepare(&sampler.law, stream, distribution->parameters);
    }
    if (distribution->kind == GP_LAW_DISCRETE) {
        sampler.law.discrete = distribution->discrete;
    }
    return sampler;
}

int gp_sampler_check_reach(const struct gp_sampler *sampler, uint64_t rows)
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
    const struct gp_discrete_law *law = &sampler->distribution->discrete;
    struct gp_discrete_law *on_gpu = &sampler->gpu_law.discrete;
    const size_t bytes = sampler->distribution->discrete_rows * sizeof(uint64_t);
    *on_gpu = (struct gp_discrete_law){.total = law->total, .shift = law->shift};
    GP_TRY(gp_device_upload(&on_gpu->ends, law->ends, bytes));
    GP_TRY(gp_device_upload(&on_gpu->values, law->values, bytes));
    return gp_device_upload(&on_gpu->guide, law->guide,
                            gp_discrete_guide_length(law) * sizeof(uint32_t));
}

static int upload_correlation(struct gp_sampler *sampler)
{
    const struct gp_correlation *correlation = &sampler->distribution->correlation;
    struct gp_correlation *on_gpu = &sampler->gpu_correlation;
    const size_t column = correlation->stride * sizeof(double);
    *on_gpu = (struct gp_correlation){
        .size = correlation->size, .rank = correlation->rank, .stride = correlation->stride};
    GP_TRY(gp_device_upload(&on_gpu->means, correlation->means, column));
    GP_TRY(
        gp_device_upload(&on_gpu->factor, correlation->factor, column * (correlation->rank + 1)));
    return gp_gpu.allocate(&sampler->gpu_correlated, sampler->capacity * sizeof(double));
}

static int move_to_gpu(struct gp_sampler *sampler, enum gp_sampler_use use)
{
    const struct gp_distribution *distribution = sampler->distribution;
    sampler->gpu_law = sampler->law;
    if (distribution->kind == GP_LAW_DISCRETE) {
        GP_TRY(upload_discrete(sampler));
    } else if (distribution->kind == GP_LAW_MVNORMAL) {
        GP_TRY(upload_correlation(sampler));
    }
    if (sampler->shortcuts) {
        GP_TRY(gp_device_upload(&sampler->gpu_law.shortcuts.cells, sampler->shortcuts,
                                GP_SHORTCUTS * sizeof *sampler->shortcuts));
    }
    if (distribution->varies) {
        GP_TRY(gp_gpu.allocate(&sampler->gpu_parameters,
                               sampler->capacity / sampler->width * sizeof(struct gp_parameters)));
    } else if (use == GP_VALUES_TO_HOST) {
        GP_TRY(gp_gpu.allocate_pinned(&sampler->pinned, sampler->capacity * sizeof(uint64_t)));
    }
    return gp_gpu.allocate(&sampler->gpu_drawn,
                           (sampler->capacity + RAGGED_VALUES) * sizeof(uint64_t));
}

int gp_sampler_fall_back(struct gp_sampler *sampler, int status)
{
    sampler->on_gpu = sampler->on_gpu && status == GP_OK;
    return gp_device_fall_back(status);
}

static int add_shortcuts(struct gp_sampler *sampler, double values)
{
    const enum gp_law_kind kind = sampler->law.stream.kind;
    if ((kind == GP_LAW_POISSON || kind == GP_LAW_BINOMIAL) && !sampler->distribution->varies &&
        !sampler->shortcuts && (values == 0 || values > 2 * GP_SHORTCUTS)) {
        GP_TRY(GP_ALLOCATE(sampler->shortcuts, GP_SHORTCUTS));
        gp_law_add_shortcuts(&sampler->law, sampler->shortcuts);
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
    GP_TRY(add_shortcuts(sampler, values));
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
    functions->fill(&sampler->law, gp_sampler_position(sampler, first), count, values);
    if (distribution->kind == GP_LAW_MVNORMAL) {
        functions->correlate(&distribution->correlation, count / distribution->size, values);
    }
}

int gp_sampler_launch(const struct gp_sampler *sampler, gp_uint128 first, size_t count,
                      const void **gpu_values)
{
    const struct gp_position start = gp_sampler_position(sampler, first);
    const uint64_t items = (start.skip + count - 1) / values_per_item(sampler) + 1;
    const void *drawn = sampler->gpu_drawn + start.skip;
    *gpu_values = drawn;
    GP_TRY(gp_gpu.launched(gp_rand_gpu.fill(gp_device_properties(), &sampler->gpu_law, start.item,
                                            items, sampler->gpu_drawn),
                           "drawing"));
    if (sampler->distribution->kind != GP_LAW_MVNORMAL) {
        return GP_OK;
    }
    *gpu_values = sampler->gpu_correlated;
    return gp_gpu.launched(gp_rand_gpu.correlate(gp_device_properties(), &sampler->gpu_correlation,
                                                 count / sampler->distribution->size, drawn,
                                                 sampler->gpu_correlated),
                           "correlating");
}

struct varied_loop {
    struct gp_varied_rows all;
    uint64_t *values;
};

static int fill_varied_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct varied_loop *loop = context;
    struct gp_varied_rows part = loop->all;
    part.start.skip += first * part.width;
    part.parameters += first;
    part.rows = end - first;
    GP_SIMD_CHOOSE(gp_rand_cpu)->fill_varied(&part, loop->values + first * part.width);
    return GP_OK;
}

int gp_sampler_fill_varied(const struct gp_sampler *sampler, uint64_t first_row,
                           const struct gp_parameters *parameters, size_t rows, void *values)
{
    const size_t width = sampler->width;
    struct gp_varied_rows all = {sampler->law.stream,
                                 gp_sampler_position(sampler, (gp_uint128)first_row * width),
                                 parameters, rows, width};
    if (!sampler->on_gpu) {
        return gp_parallel_ranges(rows, (TASK_VALUES - 1) / width + 1, fill_varied_range,
                                  &(struct varied_loop){all, values});
    }
    all.parameters = sampler->gpu_parameters;
    GP_TRY(gp_gpu.copy(sampler->gpu_parameters, parameters, rows * sizeof *parameters));
    GP_TRY(gp_gpu.launched(
        gp_rand_gpu.fill_varied(gp_device_properties(), &all, sampler->gpu_drawn), "drawing"));
    return gp_gpu.copy(values, sampler->gpu_drawn, rows * width * sizeof(uint64_t));
}

void gp_sampler_close(struct gp_sampler *sampler)
{
    if (sampler->gpu_law.stream.kind == GP_LAW_DISCRETE) {
        gp_gpu.release((void *)sampler->gpu_law.discrete.ends);
        gp_gpu.release((void *)sampler->gpu_law.discrete.values);
        gp_gpu.release((void *)sampler->gpu_law.discrete.guide);
    }
    gp_gpu.release((void *)sampler->gpu_correlation.means);
    gp_gpu.release((void *)sampler->gpu_correlation.factor);
    gp_gpu.release((void *)sampler->gpu_law.shortcuts.cells);
    free(sampler->shortcuts);
    gp_gpu.release(sampler->gpu_drawn);
    gp_gpu.release(sampler->gpu_correlated);
    gp_gpu.release(sampler->gpu_parameters);
    gp_gpu.release(sampler->pinned);
    *sampler = (struct gp_sampler){0};
}
