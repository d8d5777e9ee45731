/* A leg on the GPU. The walkers stay there between legs, and their samples are reduced there. */
#include "kernels/walkers/moments.h"
#include "kernels/walkers/sources.h"
#include "lib/base/memory.h"
#include "lib/device/device.h"
#include "lib/expression/program.h"
#include "lib/jobs/walkers/backend.h"

#include <inttypes.h>

int gp_gpu_walkers_source(const struct gp_walker_model *model, struct gp_buffer *text,
                          struct gp_kernel_source *source)
{
    /* The hot loop repeats a step's code, so it is kept short enough to compile quickly. */
    enum { DRAW_COST = 30, LIGHT_COST = 400, UNROLLED_COST = 150, MAX_PAIRS = 4 };
    const struct gp_sde *sde = &model->sde;
    const double cost = sde->force.cost + sde->condition.cost + DRAW_COST * (double)sde->variables;
    const bool is_light = sde->variables <= 4 && cost <= LIGHT_COST;
    const int pairs = (int)fmax(1, fmin(UNROLLED_COST / cost, MAX_PAIRS));
    gp_program_write_cuda(&sde->force, "force", text);
    gp_program_write_cuda(&sde->condition, "condition", text);
    gp_program_write_cuda(&sde->observe, "observe", text);
    gp_buffer_print(text,
                    "#define KEY %" PRIu64 "ull\n"
                    "enum { VARIABLES = %zu, WIDTH = %zu, OBSERVABLES = %zu };\n"
                    "enum { HAS_NOISE = %d, HAS_CONDITION = %d, IS_LIGHT = %d, PAIRS = %d };\n"
                    "#include \"kernels/walkers/walk.cuh\"\n",
                    sde->dynamics.key, sde->variables, sde->width, sde->observe.result_count,
                    sde->dynamics.sigma != 0, gp_has_stop_condition(model), is_light, pairs);
    *source = (struct gp_kernel_source){text->bytes, gp_walk_sources, "walk"};
    return text->status;
}

size_t gp_gpu_walkers_bytes(const struct gp_walker_model *model,
                            const struct gp_walker_capacity *capacity)
{
    const size_t each = model->sde.width + (gp_has_stop_condition(model) ? 2 : 0);
    return (capacity->walkers * each + capacity->sample_values +
            capacity->means * GP_MOMENT_WORDS) *
           sizeof(double);
}

static int build_kernel(struct gp_gpu_walkers *gpu, const struct gp_walker_model *model)
{
    struct gp_buffer text = {0};
    struct gp_kernel_source source;
    int status = gp_gpu_walkers_source(model, &text, &source);
    if (status == GP_OK) {
        status = gp_kernel_build(&gpu->kernel, &source);
    }
    gp_buffer_free(&text);
    return status;
}

static int add_moments(struct gp_gpu_walkers *gpu, const struct gp_walker_batch *batch,
                       size_t series, uint64_t *moments)
{
    const size_t words = series * GP_MOMENT_WORDS;
    GP_TRY(gp_gpu.zero(gpu->moments, words * sizeof *moments));
    GP_TRY(gp_gpu.launched(gp_moments_gpu.add(gp_device_properties(), gpu->samples, series,
                                              batch->stride, batch->count, gpu->moments),
                           "summing"));
    GP_TRY(gp_gpu.copy(gpu->fetched_moments, gpu->moments, words * sizeof *moments));
    for (size_t word = 0; word < words; word++) {
        moments[word] += gpu->fetched_moments[word];
    }
    return GP_OK;
}

/* A kernel takes its memory at its first launch, so each is launched on nothing while a failure can
 * still leave the job to the CPU. */
int gp_gpu_walkers_open(struct gp_gpu_walkers *gpu, const struct gp_walker_model *model,
                        const struct gp_walker_capacity *capacity, struct gp_histogram *histogram)
{
    GP_TRY(build_kernel(gpu, model));
    GP_TRY(gp_device_upload(&gpu->start, model->start, sizeof model->start));
    GP_TRY(gp_gpu.allocate(&gpu->result, sizeof *gpu->result));
    GP_TRY(gp_gpu.allocate(&gpu->rows, capacity->walkers * model->sde.width * sizeof(double)));
    GP_TRY(gp_gpu.allocate(&gpu->samples, capacity->sample_values * sizeof(double)));
    if (gp_has_stop_condition(model)) {
        GP_TRY(gp_gpu.allocate(&gpu->stops, capacity->walkers * sizeof(uint64_t)));
        GP_TRY(gp_gpu.allocate(&gpu->lists[0], capacity->walkers * sizeof(uint32_t)));
        GP_TRY(gp_gpu.allocate(&gpu->lists[1], capacity->walkers * sizeof(uint32_t)));
    }
    if (model->output_kind == GP_MEANS) {
        GP_TRY(GP_ALLOCATE(gpu->fetched_moments, capacity->means * GP_MOMENT_WORDS));
        GP_TRY(
            gp_gpu.allocate(&gpu->moments, capacity->means * GP_MOMENT_WORDS * sizeof(uint64_t)));
        GP_TRY(add_moments(gpu, &(struct gp_walker_batch){0}, 0, NULL));
    }
    if (model->output_kind == GP_HISTOGRAM) {
        GP_TRY(gp_histogram_to_gpu(histogram));
        GP_TRY(gp_histogram_add_on_gpu(histogram, gpu->samples, 0));
    }
    GP_TRY(gp_kernel_launch(&gpu->kernel, 1, GP_WALK_THREADS, &(struct gp_walk_launch){0}));
    return gp_gpu.wait();
}

static int collect_samples(struct gp_gpu_walkers *gpu, const struct gp_walker_model *model,
                           const struct gp_walker_batch *batch, size_t samples,
                           const struct gp_sample_buffers *buffers)
{
    const size_t series = samples * model->sde.observe.result_count;
    if (series == 0) {
        return GP_OK;
    }
    if (model->output_kind == GP_HISTOGRAM) {
        return gp_histogram_add_on_gpu(buffers->histogram, gpu->samples, batch->count);
    }
    return model->output_kind == GP_MEANS ? add_moments(gpu, batch, series, buffers->moments)
                                          : gp_gpu.copy(buffers->trajectories, gpu->samples,
                                                        series * batch->stride * sizeof(double));
}

int gp_gpu_walk(struct gp_gpu_walkers *gpu, const struct gp_walker_model *model,
                struct gp_walker_batch *batch, const struct gp_step_range *range,
                const struct gp_sample_buffers *buffers, struct gp_range_result *result)
{
    /* Unless they are to be observed, halted walkers give up their threads. */
    const bool is_compacted =
        gp_has_stop_condition(model) && !range->is_first && range->samples == 0;
    struct gp_walk_launch launch = {.dynamics = model->sde.dynamics,
                                    .range = *range,
                                    .first_walker = batch->first_walker,
                                    .count = (uint32_t)batch->count,
                                    .threads =
                                        (uint32_t)(is_compacted ? gpu->active : batch->count),
                                    .indices = is_compacted ? gpu->lists[0] : NULL,
                                    .survivors = gpu->lists[1],
                                    .start = range->is_first && batch->start ? gpu->start : NULL,
                                    .rows = gpu->rows,
                                    .stops = gpu->stops,
                                    .samples = gpu->samples,
                                    .stride = batch->stride,
                                    .result = gpu->result};
    if (range->is_first && !batch->start) {
        GP_TRY(
            gp_gpu.copy(gpu->rows, batch->rows, batch->count * model->sde.width * sizeof(double)));
    }
    *result = (struct gp_range_result){.failure = GP_NEVER};
    GP_TRY(gp_gpu.copy(gpu->result, result, sizeof *result));
    GP_TRY(gp_kernel_launch(&gpu->kernel, launch.threads / GP_WALK_THREADS + 1, GP_WALK_THREADS,
                            &launch));
    GP_TRY(collect_samples(gpu, model, batch, range->samples, buffers));
    GP_TRY(gp_gpu.copy(result, gpu->result, sizeof *result));
    gpu->lists[1] = gpu->lists[0];
    gpu->lists[0] = launch.survivors;
    gpu->active = result->active;
    result->active = gp_has_stop_condition(model) ? result->active : batch->count;
    return GP_OK;
}

int gp_gpu_fetch(const struct gp_gpu_walkers *gpu, const struct gp_walker_model *model,
                 struct gp_walker_batch *batch)
{
    GP_TRY(gp_gpu.copy(batch->rows, gpu->rows, batch->stride * model->sde.width * sizeof(double)));
    return batch->stops ? gp_gpu.copy(batch->stops, gpu->stops, batch->stride * sizeof(uint64_t))
                        : GP_OK;
}

void gp_gpu_walkers_free(struct gp_gpu_walkers *gpu)
{
    void *const memories[] = {gpu->start,    gpu->rows,    gpu->stops,   gpu->lists[0],
                              gpu->lists[1], gpu->samples, gpu->moments, gpu->result};
    for (size_t index = 0; index < GP_COUNT_OF(memories); index++) {
        gp_gpu.release(memories[index]);
    }
    gp_kernel_free(&gpu->kernel);
    free(gpu->fetched_moments);
    *gpu = (struct gp_gpu_walkers){0};
}
