/* A leg on the GPU. The walkers stay there between legs, and their samples are reduced there. */
#include "kernels/walkers/moments.h"
#include "kernels/walkers/sources.h"
#include "lib/base/memory.h"
#include "lib/device/device.h"
#include "lib/expression/program.h"
#include "lib/jobs/walkers/backend.h"

#include <inttypes.h>

int gp_gpu_walkers_source(const struct gp_model *model, struct gp_buffer *text,
                          struct gp_kernel_source *source)
{
    /* The hot loop repeats a step's code, so it is kept short enough to compile quickly. */
    enum { DRAW_COST = 30, LIGHT_COST = 400, UNROLLED_COST = 150, MAX_PAIRS = 4 };
    const struct gp_motion *motion = &model->motion;
    const double cost =
        motion->force.cost + motion->condition.cost + DRAW_COST * (double)motion->variables;
    const bool is_light = motion->variables <= 4 && cost <= LIGHT_COST;
    const int pairs = (int)fmax(1, fmin(UNROLLED_COST / cost, MAX_PAIRS));
    gp_program_write_cuda(&motion->force, "force", text);
    gp_program_write_cuda(&motion->condition, "condition", text);
    gp_program_write_cuda(&motion->observe, "observe", text);
    gp_buffer_print(text,
                    "#define KEY %" PRIu64 "ull\n"
                    "enum { VARIABLES = %zu, WIDTH = %zu, OBSERVABLES = %zu };\n"
                    "enum { HAS_NOISE = %d, HAS_CONDITION = %d, IS_LIGHT = %d, PAIRS = %d };\n"
                    "#include \"kernels/walkers/walk.cuh\"\n",
                    motion->dynamics.key, motion->variables, motion->width,
                    motion->observe.result_count, motion->dynamics.sigma != 0,
                    gp_model_has_condition(model), is_light, pairs);
    *source = (struct gp_kernel_source){text->bytes, gp_walk_sources, "walk"};
    return text->status;
}

size_t gp_gpu_walkers_bytes(const struct gp_model *model, const struct gp_room *room)
{
    const size_t each = model->motion.width + (gp_model_has_condition(model) ? 2 : 0);
    return (room->walkers * each + room->sample_values + room->means * GP_MOMENT_WORDS) *
           sizeof(double);
}

static int build_kernel(struct gp_gpu_walkers *gpu, const struct gp_model *model)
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

static int add_moments(struct gp_gpu_walkers *gpu, const struct gp_crowd *crowd, size_t series,
                       uint64_t *moments)
{
    const size_t words = series * GP_MOMENT_WORDS;
    GP_TRY(gp_gpu.zero(gpu->moments, words * sizeof *moments));
    GP_TRY(gp_gpu.launched(gp_moments_gpu.add(gp_device_properties(), gpu->samples, series,
                                              crowd->stride, crowd->count, gpu->moments),
                           "summing"));
    GP_TRY(gp_gpu.copy(gpu->fetched_moments, gpu->moments, words * sizeof *moments));
    for (size_t word = 0; word < words; word++) {
        moments[word] += gpu->fetched_moments[word];
    }
    return GP_OK;
}

/* A kernel takes its memory at its first launch, so each is launched on nothing while a failure can
 * still leave the job to the CPU. */
int gp_gpu_walkers_open(struct gp_gpu_walkers *gpu, const struct gp_model *model,
                        const struct gp_room *room, struct gp_histogram *histogram)
{
    GP_TRY(build_kernel(gpu, model));
    GP_TRY(gp_device_upload(&gpu->start, model->start, sizeof model->start));
    GP_TRY(gp_gpu.allocate(&gpu->result, sizeof *gpu->result));
    GP_TRY(gp_gpu.allocate(&gpu->rows, room->walkers * model->motion.width * sizeof(double)));
    GP_TRY(gp_gpu.allocate(&gpu->samples, room->sample_values * sizeof(double)));
    if (gp_model_has_condition(model)) {
        GP_TRY(gp_gpu.allocate(&gpu->stops, room->walkers * sizeof(uint64_t)));
        GP_TRY(gp_gpu.allocate(&gpu->lists[0], room->walkers * sizeof(uint32_t)));
        GP_TRY(gp_gpu.allocate(&gpu->lists[1], room->walkers * sizeof(uint32_t)));
    }
    if (model->outcome == GP_MEANS) {
        GP_TRY(GP_ALLOCATE(gpu->fetched_moments, room->means * GP_MOMENT_WORDS));
        GP_TRY(gp_gpu.allocate(&gpu->moments, room->means * GP_MOMENT_WORDS * sizeof(uint64_t)));
        GP_TRY(add_moments(gpu, &(struct gp_crowd){0}, 0, NULL));
    }
    if (model->outcome == GP_HISTOGRAM) {
        GP_TRY(gp_histogram_to_gpu(histogram));
        GP_TRY(gp_histogram_add_on_gpu(histogram, gpu->samples, 0));
    }
    GP_TRY(gp_kernel_launch(&gpu->kernel, 1, GP_WALK_THREADS, &(struct gp_walk_launch){0}));
    return gp_gpu.wait();
}

static int drain(struct gp_gpu_walkers *gpu, const struct gp_model *model,
                 const struct gp_crowd *crowd, size_t samples, const struct gp_sinks *sinks)
{
    const size_t series = samples * model->motion.observe.result_count;
    if (series == 0) {
        return GP_OK;
    }
    if (model->outcome == GP_HISTOGRAM) {
        return gp_histogram_add_on_gpu(sinks->histogram, gpu->samples, crowd->count);
    }
    return model->outcome == GP_MEANS
               ? add_moments(gpu, crowd, series, sinks->moments)
               : gp_gpu.copy(sinks->tracks, gpu->samples, series * crowd->stride * sizeof(double));
}

int gp_gpu_walk(struct gp_gpu_walkers *gpu, const struct gp_model *model, struct gp_crowd *crowd,
                const struct gp_leg *leg, const struct gp_sinks *sinks,
                struct gp_leg_result *result)
{
    /* Unless they are to be observed, halted walkers give up their threads. */
    const bool by_list = gp_model_has_condition(model) && !leg->is_first && leg->samples == 0;
    struct gp_walk_launch launch = {.dynamics = model->motion.dynamics,
                                    .leg = *leg,
                                    .first_walker = crowd->first_walker,
                                    .count = (uint32_t)crowd->count,
                                    .threads = (uint32_t)(by_list ? gpu->walking : crowd->count),
                                    .chosen = by_list ? gpu->lists[0] : NULL,
                                    .survivors = gpu->lists[1],
                                    .start = leg->is_first && crowd->start ? gpu->start : NULL,
                                    .rows = gpu->rows,
                                    .stops = gpu->stops,
                                    .samples = gpu->samples,
                                    .stride = crowd->stride,
                                    .result = gpu->result};
    if (leg->is_first && !crowd->start) {
        GP_TRY(gp_gpu.copy(gpu->rows, crowd->rows,
                           crowd->count * model->motion.width * sizeof(double)));
    }
    *result = (struct gp_leg_result){.failure = GP_NEVER};
    GP_TRY(gp_gpu.copy(gpu->result, result, sizeof *result));
    GP_TRY(gp_kernel_launch(&gpu->kernel, launch.threads / GP_WALK_THREADS + 1, GP_WALK_THREADS,
                            &launch));
    GP_TRY(drain(gpu, model, crowd, leg->samples, sinks));
    GP_TRY(gp_gpu.copy(result, gpu->result, sizeof *result));
    gpu->lists[1] = gpu->lists[0];
    gpu->lists[0] = launch.survivors;
    gpu->walking = result->walking;
    result->walking = gp_model_has_condition(model) ? result->walking : crowd->count;
    return GP_OK;
}

int gp_gpu_fetch(const struct gp_gpu_walkers *gpu, const struct gp_model *model,
                 struct gp_crowd *crowd)
{
    GP_TRY(
        gp_gpu.copy(crowd->rows, gpu->rows, crowd->stride * model->motion.width * sizeof(double)));
    return crowd->stops ? gp_gpu.copy(crowd->stops, gpu->stops, crowd->stride * sizeof(uint64_t))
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
