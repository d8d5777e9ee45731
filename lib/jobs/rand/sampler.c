#include "lib/jobs/rand/sampler.h"

#include "kernels/rand/draw.h"
#include "lib/base/memory.h"
#include "lib/base/simd.h"

enum { GPU_VALUES = 1 << 21 };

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
    } else if (distribution->kind == GP_DIST_PDF) {
        sampler.params.pdf = distribution->pdf;
    } else if (distribution->vector.size) {
        sampler.params.vector = distribution->vector;
    }
    return sampler;
}

int gp_sampler_check_length(const struct gp_sampler *sampler, uint64_t rows)
{
    const unsigned per_item = gp_sampler_values_per_item(sampler);
    if (sampler->origin + (gp_uint128)rows * sampler->width > (gp_uint128)per_item << 64) {
        const bool has_vectors = sampler->distribution->vector.size > 0;
        return GP_FAIL_USAGE("a stream of %s ends after 2^%u %s; take another with --stream",
                             sampler->distribution->name, has_vectors ? 64 : 64 + per_item / 2,
                             has_vectors ? "vectors" : "values");
    }
    return GP_OK;
}

static int add_squeeze_table(struct gp_sampler *sampler, double values)
{
    if (gp_takes_squeeze(sampler->params.stream.kind) &&
        !sampler->distribution->has_column_parameters && !sampler->squeeze &&
        (values == 0 || values > 2 * GP_SQUEEZE_CELLS)) {
        GP_TRY(GP_ALLOCATE(sampler->squeeze, GP_SQUEEZE_CELLS));
        gp_squeeze_build(&sampler->params, sampler->squeeze);
    }
    return GP_OK;
}

int gp_sampler_choose(struct gp_sampler *sampler, double values)
{
    /* In nanoseconds: counting a value on the CPU, and bringing one back from the GPU. */
    const double counting = sampler->histogram ? 2 : 0;
    const double copying = sampler->histogram ? 0 : 0.4;
    const double cores_per_gpu = 500;
    const double drawing = sampler->distribution->nanoseconds;
    const struct gp_cost cost = {
        .cpu_seconds = 1e-9 * values * (drawing + counting),
        .gpu_seconds = 1e-9 * values * (drawing / cores_per_gpu + copying),
        .double_share = 0.5 * drawing / (drawing + copying * cores_per_gpu),
        .gpu_bytes =
            3 * sizeof(uint64_t) * (sampler->capacity + sampler->distribution->discrete_rows)};
    GP_TRY(add_squeeze_table(sampler, values));
    return gp_backend_open(&sampler->backend, sampler, &cost, &gp_rand_cpu_backend.base,
                           &gp_rand_gpu_backend.base);
}

struct gp_position gp_sampler_position(const struct gp_sampler *sampler, gp_uint128 value)
{
    const unsigned per_item = gp_sampler_values_per_item(sampler);
    value += sampler->origin;
    return (struct gp_position){(uint64_t)(value / per_item), (uint64_t)(value % per_item)};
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

int gp_count_drawn(const struct gp_sampler *sampler, union gp_cell *values, size_t count,
                   int worker, struct gp_histogram *histogram)
{
    if (sampler->distribution->cell_kind == GP_INTEGER) {
        for (size_t index = 0; index < count; index++) {
            values[index].real = (double)values[index].integer;
        }
    }
    return gp_histogram_add(histogram, &values->real, count, 1, worker);
}

void gp_sampler_close(struct gp_sampler *sampler)
{
    gp_backend_close(&sampler->backend, sampler);
    free(sampler->squeeze);
    *sampler = (struct gp_sampler){0};
}
