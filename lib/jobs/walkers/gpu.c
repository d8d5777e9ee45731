/* The walkers' GPU backend. A batch stays on the GPU between launches, as do its reductions. */
#include "kernels/walkers/moments.h"
#include "kernels/walkers/sources.h"
#include "lib/base/memory.h"
#include "lib/device/pool.h"
#include "lib/expression/program.h"
#include "lib/jobs/walkers/integrator.h"

#include <inttypes.h>

struct gpu_walkers {
    struct gp_kernel quick;
    struct gp_kernel careful; /* built on first use */
    struct gp_gpu_pool pool;
    size_t row_bytes;
    double *start;
    double *rows;
    uint64_t *stops;
    uint32_t *lists[2]; /* the active walkers' indices, and space for the next such list */
    uint64_t active;
    uint32_t *retries;
    double *samples;
    double *finals; /* the values of stopped walkers, until they are added to the means */
    uint32_t final_count;
    uint64_t *moments;
    uint64_t *host_moments; /* pinned */
    struct gp_range_result *result;
};

/* The hot loop is unrolled as far as keeps compilation quick and the registers enough, and it must
 * fit between two samples. Only the cheapest steps, with no exit from the loop, gain from more than
 * four pairs. */
static int count_pairs(const struct gp_walker_model *model, double cost)
{
    enum { UNROLLED_COST = 150 };
    const double affordable = UNROLLED_COST / cost;
    const double pairs = affordable < 4 ? affordable : gp_has_stop_condition(model) ? 4 : 8;
    const double fit = model->schedule.count > 1 ? (double)model->schedule.every / 4 : INFINITY;
    return (int)fmax(1, fmin(pairs, fit));
}

int gp_gpu_walkers_source(const struct gp_walker_model *model, bool is_careful,
                          struct gp_buffer *text, struct gp_kernel_source *source)
{
    enum { DRAW_COST = 30, LIGHT_COST = 400 };
    const struct gp_sde *sde = &model->sde;
    const double cost =
        sde->step.cost + sde->condition.cost + DRAW_COST * (double)gp_noise_rows(sde);
    const bool is_light = !is_careful && sde->positions <= 4 && cost <= LIGHT_COST;
    (is_careful ? gp_program_write_careful_cuda : gp_program_write_cuda)(&sde->step, "step", text);
    (is_careful ? gp_program_write_careful_cuda : gp_program_write_cuda)(&sde->carry, "carry",
                                                                         text);
    gp_program_write_cuda(&sde->start, "start", text);
    gp_program_write_cuda(&sde->condition, "condition", text);
    gp_program_write_cuda(&sde->observe, "observe", text);
    gp_buffer_print(text,
                    "#define KEY %" PRIu64 "ull\n"
                    "#define NORMALS %" PRIu64 "ull\n"
                    "#define EXPONENTIALS %" PRIu64 "ull\n"
                    "enum { POSITIONS = %zu, VARIABLES = %zu, WIDTH = %zu };\n",
                    sde->dynamics.key, sde->normals, sde->exponentials, sde->positions,
                    sde->variables, sde->width);
    gp_buffer_print(text,
                    "enum { STARTED = %zu, CARRIED = %zu, CONDITIONS = %zu, OBSERVABLES = %zu };\n"
                    "enum { IS_FUSED = %d, IS_CAREFUL = %d, IS_LIGHT = %d, PAIRS = %d };\n"
                    "#include \"kernels/walkers/walk.cuh\"\n",
                    sde->start.result_count, sde->carry.result_count, sde->condition.result_count,
                    sde->observe.result_count, sde->is_fused, is_careful, is_light,
                    count_pairs(model, cost));
    *source = (struct gp_kernel_source){text->bytes, gp_walk_sources, "walk"};
    return text->status;
}

static int build_kernel(struct gp_kernel *kernel, const struct gp_walker_model *model,
                        bool is_careful)
{
    struct gp_buffer text = {0};
    struct gp_kernel_source source;
    int status = gp_gpu_walkers_source(model, is_careful, &text, &source);
    if (status == GP_OK) {
        status = gp_kernel_build(kernel, &source);
    }
    gp_buffer_free(&text);
    return status;
}

static int add_moments(struct gpu_walkers *gpu, const double *values, size_t series, size_t stride,
                       size_t count, uint64_t *moments)
{
    const size_t words = series * GP_MOMENT_WORDS;
    GP_TRY(gp_gpu.zero(gpu->moments, words * sizeof *moments));
    GP_TRY(gp_gpu.launched(
        gp_moments_gpu.add(gp_device_properties(), values, series, stride, count, gpu->moments),
        "summing"));
    GP_TRY(gp_gpu.copy(gpu->host_moments, gpu->moments, words * sizeof *moments));
    for (size_t word = 0; word < words; word++) {
        moments[word] += gpu->host_moments[word];
    }
    return GP_OK;
}

static int allocate_buffers(struct gpu_walkers *gpu, const struct gp_walker_tuning *tuning)
{
    const struct gp_walker_model *model = tuning->model;
    struct gp_gpu_pool *pool = &gpu->pool;
    gpu->row_bytes = model->sde.width * sizeof(double);
    GP_TRY(gp_pool_upload(pool, &gpu->start, model->equation.start, sizeof model->equation.start));
    GP_TRY(gp_pool_reserve(pool, &gpu->result, sizeof *gpu->result));
    GP_TRY(gp_pool_reserve(pool, &gpu->rows, tuning->max_walkers * gpu->row_bytes));
    GP_TRY(gp_pool_reserve(pool, &gpu->retries, tuning->max_walkers * sizeof(uint32_t)));
    if (gp_has_stop_condition(model)) {
        GP_TRY(gp_pool_reserve(pool, &gpu->stops, tuning->max_walkers * sizeof(uint64_t)));
        GP_TRY(gp_pool_reserve(pool, &gpu->lists[0], tuning->max_walkers * sizeof(uint32_t)));
        GP_TRY(gp_pool_reserve(pool, &gpu->lists[1], tuning->max_walkers * sizeof(uint32_t)));
    }
    if (model->output == GP_MEANS) {
        const size_t bytes = tuning->max_means * GP_MOMENT_WORDS * sizeof(uint64_t);
        GP_TRY(gp_pool_reserve_pinned(pool, &gpu->host_moments, bytes));
        GP_TRY(gp_pool_reserve(pool, &gpu->moments, bytes));
    }
    if (model->output == GP_MEANS && gp_has_stop_condition(model)) {
        const size_t values = tuning->max_walkers * model->sde.observe.result_count;
        GP_TRY(gp_pool_reserve(pool, &gpu->finals, values * sizeof(double)));
    }
    return gp_pool_reserve(pool, &gpu->samples, tuning->max_sample_values * sizeof(double));
}

/* CUDA allocates a kernel's memory at its first launch. So each kernel is launched here with no
 * work, while a failure can still fall back to the CPU. */
static int open_gpu(void *job)
{
    struct gp_integrator *integrator = job;
    struct gpu_walkers *gpu = integrator->device = gp_allocate(1, sizeof *gpu);
    GP_TRY(gpu ? GP_OK : GP_FAILED);
    gp_tune_for_gpu(&integrator->tuning);
    GP_TRY(build_kernel(&gpu->quick, integrator->model, false));
    GP_TRY(allocate_buffers(gpu, &integrator->tuning));
    if (integrator->model->output == GP_MEANS) {
        GP_TRY(add_moments(gpu, gpu->samples, 0, 0, 0, NULL));
    } else if (integrator->model->output == GP_HISTOGRAM) {
        GP_TRY(gp_histogram_to_gpu(&integrator->summary.histogram));
        GP_TRY(gp_histogram_add_on_gpu(&integrator->summary.histogram, gpu->samples, 0));
    }
    GP_TRY(gp_kernel_launch(&gpu->quick, 1, GP_WALK_THREADS, &(struct gp_walk_launch){0}));
    return gp_gpu.wait();
}

static void close_gpu(void *job)
{
    struct gpu_walkers *gpu = ((struct gp_integrator *)job)->device;
    if (gpu) {
        gp_pool_free(&gpu->pool);
        gp_kernel_free(&gpu->quick);
        gp_kernel_free(&gpu->careful);
        free(gpu);
    }
}

/* Counts the walkers that have stopped since the last call in that sample and in all after it. */
static int add_finals(struct gpu_walkers *gpu, const struct gp_walk_task *task, uint64_t sample)
{
    const size_t observables = task->model->sde.observe.result_count;
    const size_t count = gpu->final_count;
    gpu->final_count = 0;
    return count == 0 ? GP_OK
                      : add_moments(gpu, gpu->finals, observables, task->batch->count, count,
                                    task->stopped_moments + sample * observables * GP_MOMENT_WORDS);
}

static int collect_samples(struct gpu_walkers *gpu, const struct gp_walk_task *task,
                           const struct gp_walk_launch *launch)
{
    const size_t series = task->range->samples * task->model->sde.observe.result_count;
    if (series == 0) {
        return GP_OK;
    }
    if (task->model->output == GP_HISTOGRAM) {
        return gp_histogram_add_on_gpu(task->histogram, gpu->samples, launch->threads);
    }
    if (task->model->output == GP_MEANS) {
        return add_moments(gpu, gpu->samples, series, launch->stride, launch->threads,
                           task->moments);
    }
    return gp_gpu.copy(task->trajectories, gpu->samples, series * launch->stride * sizeof(double));
}

static int run_kernel(struct gp_kernel *kernel, struct gp_walk_launch launch, uint32_t threads,
                      struct gp_range_result *result)
{
    launch.threads = threads;
    GP_TRY(gp_kernel_launch(kernel, threads / GP_WALK_THREADS + 1, GP_WALK_THREADS, &launch));
    return gp_gpu.copy(result, launch.result, sizeof *result);
}

static int upload(struct gpu_walkers *gpu, const struct gp_walker_batch *batch)
{
    GP_TRY(gp_gpu.copy(gpu->rows, batch->rows, batch->count * gpu->row_bytes));
    return batch->stops ? gp_gpu.copy(gpu->stops, batch->stops, batch->count * sizeof(uint64_t))
                        : GP_OK;
}

static int walk(void *device, const struct gp_walk_task *task)
{
    struct gpu_walkers *gpu = device;
    const struct gp_walker_batch *batch = task->batch;
    const struct gp_step_range *range = task->range;
    struct gp_range_result *result = task->result;
    const bool skips_stopped = gp_skips_stopped(task);
    const uint32_t threads = (uint32_t)(skips_stopped ? gpu->active : batch->count);
    const struct gp_walk_launch launch = {.dynamics = task->model->sde.dynamics,
                                          .range = *range,
                                          .first_walker = batch->first_walker,
                                          .count = (uint32_t)batch->count,
                                          .threads = threads,
                                          .indices = skips_stopped ? gpu->lists[0] : NULL,
                                          .survivors = gpu->lists[1],
                                          .retries = gpu->retries,
                                          .start =
                                              range->is_first && batch->start ? gpu->start : NULL,
                                          .rows = gpu->rows,
                                          .stops = gpu->stops,
                                          .samples = gpu->samples,
                                          .finals = gpu->finals,
                                          .stride = gpu->finals ? threads : batch->stride,
                                          .result = gpu->result};
    GP_TRY(range->is_first && !batch->start ? upload(gpu, batch) : GP_OK);
    GP_TRY(skips_stopped && range->samples > 0 ? add_finals(gpu, task, 0) : GP_OK);
    result->finals = skips_stopped ? gpu->final_count : 0;
    GP_TRY(gp_gpu.copy(gpu->result, result, sizeof *result));
    GP_TRY(run_kernel(&gpu->quick, launch, threads, result));
    if (result->retries > 0) {
        GP_TRY(gpu->careful.module ? GP_OK : build_kernel(&gpu->careful, task->model, true));
        GP_TRY(run_kernel(&gpu->careful, launch, result->retries, result));
    }
    gpu->lists[1] = gpu->lists[0];
    gpu->lists[0] = launch.survivors;
    gpu->active = result->active;
    gpu->final_count = result->finals;
    GP_TRY(gpu->active == 0 ? add_finals(gpu, task, range->samples) : GP_OK);
    result->active = gp_has_stop_condition(task->model) ? gpu->active : batch->count;
    return collect_samples(gpu, task, &launch);
}

static int fetch(void *device, struct gp_walker_batch *batch)
{
    const struct gpu_walkers *gpu = device;
    GP_TRY(gp_gpu.copy(batch->rows, gpu->rows, batch->stride * gpu->row_bytes));
    return batch->stops ? gp_gpu.copy(batch->stops, gpu->stops, batch->stride * sizeof(uint64_t))
                        : GP_OK;
}

const struct gp_walker_backend gp_walker_gpu_backend = {{open_gpu, close_gpu}, walk, fetch};
