/* The walkers' CPU backend. A thread takes one SIMD block of walkers through a whole range of
 * steps, so that the block stays in its cache. */
#include "kernels/walkers/moments.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/expression/program.h"
#include "lib/jobs/walkers/integrator.h"

enum { CACHE_LINE = 64, WIDEST_VECTOR = 8 };

struct cpu_walkers {
    const struct gp_walker_kernels *kernels;
    const struct gp_walk_task *task;
    uint32_t *active; /* with a stop condition: the indices of the walkers that have not stopped */
    size_t active_count;
    struct gp_walker_block *blocks[GP_MAX_THREADS]; /* each worker's, made on first use */
};

/* One aligned allocation holds the block, its registers and its noise, to avoid false sharing. */
static int make_block(const struct gp_sde *sde, struct gp_walker_block **made)
{
    const size_t header_bytes = (sizeof **made / CACHE_LINE + 1) * CACHE_LINE;
    const size_t rows = sde->register_count + (GP_NOISE_SLOTS + 2) * gp_noise_rows(sde);
    const size_t bytes = header_bytes + rows * GP_REGISTER_LANES * sizeof(double);
    struct gp_walker_block *block = aligned_alloc(CACHE_LINE, bytes);
    if (!block) {
        return GP_FAIL("out of memory for the walkers' registers");
    }
    memset(block, 0, bytes);
    block->registers = (double *)((char *)block + header_bytes);
    block->noise = block->registers + sde->register_count * GP_REGISTER_LANES;
    block->ahead = block->noise + GP_NOISE_SLOTS * gp_noise_rows(sde) * GP_REGISTER_LANES;
    gp_program_set_constants(&sde->step, block->registers);
    gp_program_set_constants(&sde->start, block->registers);
    gp_program_set_constants(&sde->carry, block->registers);
    gp_program_set_constants(&sde->condition, block->registers);
    gp_program_set_constants(&sde->observe, block->registers);
    *made = block;
    return GP_OK;
}

static void load(const struct cpu_walkers *cpu, struct gp_walker_block *block, size_t first,
                 size_t count)
{
    const struct gp_walk_task *task = cpu->task;
    const struct gp_walker_batch *batch = task->batch;
    const size_t width = task->model->sde.width;
    const double *start = task->range->is_first ? batch->start : NULL;
    const bool has_stops = batch->stops && !start;
    const bool skips_stopped = gp_skips_stopped(task);
    size_t active = 0;
    size_t stopped = 0;
    for (size_t place = first; place < first + count; place++) {
        const size_t index = skips_stopped ? cpu->active[place] : place;
        const uint64_t stop = has_stops ? batch->stops[index] : GP_NEVER;
        const size_t lane = stop == GP_NEVER ? active++ : count - ++stopped;
        const double *row = start ? start : batch->rows + index * width;
        block->ids[lane] = batch->first_walker + index;
        block->stops[lane] = stop;
        for (size_t column = 0; column < width; column++) {
            block->registers[column * GP_REGISTER_LANES + lane] = row[column];
        }
    }
    block->count = count;
    block->active = active;
    block->step = task->range->first_step;
}

static void report_failure(struct gp_range_result *result, uint64_t failure)
{
    uint64_t lowest = GP_NEVER;
    while (failure < lowest &&
           !__atomic_compare_exchange_n(&result->failure, &lowest, failure, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
}

static void store(const struct gp_walk_task *task, const struct gp_walker_block *block)
{
    const struct gp_sde *sde = &task->model->sde;
    const struct gp_walker_batch *batch = task->batch;
    for (size_t lane = 0; lane < block->count; lane++) {
        const size_t index = block->ids[lane] - batch->first_walker;
        for (size_t variable = 0; variable < sde->variables; variable++) {
            const double value = block->registers[variable * GP_REGISTER_LANES + lane];
            batch->rows[index * sde->width + variable] = value;
            if (!isfinite(value)) {
                report_failure(task->result,
                               gp_pack_failure(index, block->stops[lane], task->range));
            }
        }
        if (batch->stops) {
            batch->stops[index] = block->stops[lane];
        }
    }
    uint64_t stopped_steps = 0;
    for (size_t lane = block->active; lane < block->count; lane++) {
        const uint64_t stop = block->stops[lane];
        stopped_steps += stop > task->range->first_step ? stop - task->range->first_step : 0;
    }
    __atomic_fetch_add(&task->result->stopped_steps, stopped_steps, __ATOMIC_RELAXED);
    __atomic_fetch_add(&task->result->active, block->active, __ATOMIC_RELAXED);
    if (block->saw_nan) {
        __atomic_store_n(&task->result->saw_nan, 1, __ATOMIC_RELAXED);
    }
}

static int record(const struct cpu_walkers *cpu, uint64_t sample, int worker)
{
    const struct gp_walk_task *task = cpu->task;
    struct gp_walker_block *block = cpu->blocks[worker];
    const struct gp_program *observe = &task->model->sde.observe;
    cpu->kernels->observe(&task->model->sde, block);
    for (size_t observable = 0; observable < observe->result_count; observable++) {
        const double *lanes =
            block->registers + (size_t)observe->results[observable] * GP_REGISTER_LANES;
        const size_t series = sample * observe->result_count + observable;
        if (task->model->output == GP_HISTOGRAM) {
            GP_TRY(gp_histogram_add(task->histogram, lanes, block->count, 1, worker));
        } else if (task->model->output == GP_MEANS) {
            cpu->kernels->add_moments(lanes, 0, block->count,
                                      task->moments + series * GP_MOMENT_WORDS);
        } else {
            double *trajectory = task->trajectories + series * task->batch->stride;
            for (size_t lane = 0; lane < block->count; lane++) {
                trajectory[block->ids[lane] - task->batch->first_walker] = lanes[lane];
            }
        }
    }
    return GP_OK;
}

/* Counts the block's stopped walkers in that sample and in all after it. */
static void record_stopped(const struct cpu_walkers *cpu, struct gp_walker_block *block,
                           uint64_t sample)
{
    const struct gp_sde *sde = &cpu->task->model->sde;
    uint64_t *sums =
        cpu->task->stopped_moments + sample * sde->observe.result_count * GP_MOMENT_WORDS;
    cpu->kernels->observe(sde, block);
    for (size_t observable = 0; observable < sde->observe.result_count; observable++) {
        const size_t result = sde->observe.results[observable];
        cpu->kernels->add_moments(block->registers + result * GP_REGISTER_LANES, block->active,
                                  block->count, sums + observable * GP_MOMENT_WORDS);
    }
}

static int walk_block(void *context, size_t first, size_t end, int worker)
{
    struct cpu_walkers *cpu = context;
    const struct gp_walk_task *task = cpu->task;
    const struct gp_sde *sde = &task->model->sde;
    const struct gp_step_range *range = task->range;
    if (!cpu->blocks[worker]) {
        GP_TRY(make_block(sde, &cpu->blocks[worker]));
    }
    struct gp_walker_block *block = cpu->blocks[worker];
    load(cpu, block, first, end - first);
    cpu->kernels->start(sde, block, range->is_first);
    uint64_t sample = 0;
    for (; sample < range->samples; sample++) {
        cpu->kernels->advance(sde, block, range->sample_step + sample * range->every);
        if (block->active == 0 && task->model->output != GP_HISTOGRAM) {
            break;
        }
        GP_TRY(record(cpu, sample, worker));
    }
    cpu->kernels->advance(sde, block, range->last_step);
    if (task->stopped_moments && block->active < block->count) {
        record_stopped(cpu, block, sample);
    }
    store(task, block);
    return GP_OK;
}

/* Brings the list up to date after a range, so that the next one fills its blocks. */
static void list_active(struct cpu_walkers *cpu, const struct gp_walker_batch *batch, bool is_anew)
{
    const size_t count = is_anew ? batch->count : cpu->active_count;
    cpu->active_count = 0;
    for (size_t place = 0; place < count; place++) {
        const size_t index = is_anew ? place : cpu->active[place];
        cpu->active[cpu->active_count] = (uint32_t)index;
        cpu->active_count += batch->stops[index] == GP_NEVER;
    }
}

static int walk(void *device, const struct gp_walk_task *task)
{
    struct cpu_walkers *cpu = device;
    const bool skips_stopped = gp_skips_stopped(task);
    /* A divergence may have cut the batch. */
    while (skips_stopped && cpu->active_count > 0 &&
           cpu->active[cpu->active_count - 1] >= task->batch->count) {
        cpu->active_count--;
    }
    const size_t count = skips_stopped ? cpu->active_count : task->batch->count;
    /* A few walkers are spread over the threads in partly filled blocks. */
    const size_t vectors = (count - (count > 0)) / (size_t)gp_threads() / WIDEST_VECTOR + 1;
    const size_t size =
        vectors * WIDEST_VECTOR < GP_REGISTER_LANES ? vectors * WIDEST_VECTOR : GP_REGISTER_LANES;
    cpu->task = task;
    GP_TRY(gp_parallel_ranges(count, size, walk_block, cpu));
    if (cpu->active) {
        list_active(cpu, task->batch, !skips_stopped);
    }
    return GP_OK;
}

/* The CPU works on the batch in place. */
static int fetch(void *device, struct gp_walker_batch *batch)
{
    (void)device;
    (void)batch;
    return GP_OK;
}

static int open_cpu(void *job)
{
    struct gp_integrator *integrator = job;
    struct cpu_walkers *cpu = integrator->device = gp_allocate(1, sizeof *cpu);
    GP_TRY(cpu ? GP_OK : GP_FAILED);
    cpu->kernels = GP_SIMD_CHOOSE(gp_walker_kernels);
    gp_tune_for_cpu(&integrator->tuning);
    return gp_has_stop_condition(integrator->model)
               ? GP_ALLOCATE(cpu->active, integrator->tuning.max_walkers)
               : GP_OK;
}

static void close_cpu(void *job)
{
    struct cpu_walkers *cpu = ((struct gp_integrator *)job)->device;
    for (size_t worker = 0; cpu && worker < GP_COUNT_OF(cpu->blocks); worker++) {
        free(cpu->blocks[worker]);
    }
    free(cpu ? cpu->active : NULL);
    free(cpu);
}

const struct gp_walker_backend gp_walker_cpu_backend = {{open_cpu, close_cpu}, walk, fetch};
