/* A leg on the CPU: each task takes one flock through all of it, within the cache. */
#include "kernels/walkers/moments.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/expression/program.h"
#include "lib/jobs/walkers/backend.h"

enum { CACHE_LINE = 64, WIDEST_VECTOR = 8 };

struct job {
    struct gp_cpu_walkers *cpu;
    const struct gp_walker_kernels *kernels;
    const struct gp_walker_model *model;
    struct gp_walker_batch *batch;
    const struct gp_step_range *range;
    const struct gp_sample_buffers *buffers;
    struct gp_range_result *result;
};

/* The flock, its registers and its noise are one aligned block, which no other worker is near. */
static int make_block(const struct gp_sde *sde, struct gp_walker_block **made)
{
    const size_t header_bytes = (sizeof **made / CACHE_LINE + 1) * CACHE_LINE;
    const size_t rows = sde->register_count + (GP_NOISE_SLOTS + 2) * sde->variables;
    const size_t bytes = header_bytes + rows * GP_REGISTER_LANES * sizeof(double);
    struct gp_walker_block *block = aligned_alloc(CACHE_LINE, bytes);
    if (!block) {
        return GP_FAIL("out of memory for the walkers' registers");
    }
    memset(block, 0, bytes);
    block->registers = (double *)((char *)block + header_bytes);
    block->noise = block->registers + sde->register_count * GP_REGISTER_LANES;
    block->ahead = block->noise + GP_NOISE_SLOTS * sde->variables * GP_REGISTER_LANES;
    gp_program_set_constants(&sde->force, block->registers);
    gp_program_set_constants(&sde->condition, block->registers);
    gp_program_set_constants(&sde->observe, block->registers);
    *made = block;
    return GP_OK;
}

static void load(const struct job *job, struct gp_walker_block *block, size_t first, size_t count)
{
    const struct gp_walker_batch *batch = job->batch;
    const size_t width = job->model->sde.width;
    const bool has_stops = batch->stops && !job->range->is_first;
    const double *start = job->range->is_first ? batch->start : NULL;
    size_t active = 0;
    size_t stopped = 0;
    for (size_t index = first; index < first + count; index++) {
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
    block->step = job->range->first_step;
}

static void report_failure(struct gp_range_result *result, uint64_t failure)
{
    uint64_t lowest = GP_NEVER;
    while (failure < lowest &&
           !__atomic_compare_exchange_n(&result->failure, &lowest, failure, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
}

static void store(const struct job *job, const struct gp_walker_block *block)
{
    const struct gp_sde *sde = &job->model->sde;
    const struct gp_walker_batch *batch = job->batch;
    for (size_t lane = 0; lane < block->count; lane++) {
        const size_t index = block->ids[lane] - batch->first_walker;
        for (size_t variable = 0; variable < sde->variables; variable++) {
            const double value = block->registers[variable * GP_REGISTER_LANES + lane];
            batch->rows[index * sde->width + variable] = value;
            if (!isfinite(value)) {
                report_failure(job->result, gp_pack_failure(index, block->stops[lane], job->range));
            }
        }
        if (batch->stops) {
            batch->stops[index] = block->stops[lane];
        }
    }
    uint64_t stopped_steps = 0;
    for (size_t lane = block->active; lane < block->count; lane++) {
        const uint64_t stop = block->stops[lane];
        stopped_steps += stop > job->range->first_step ? stop - job->range->first_step : 0;
    }
    __atomic_fetch_add(&job->result->stopped_steps, stopped_steps, __ATOMIC_RELAXED);
    __atomic_fetch_add(&job->result->active, block->active, __ATOMIC_RELAXED);
}

static int record(const struct job *job, struct gp_walker_block *block, uint64_t sample, int worker)
{
    const struct gp_program *observe = &job->model->sde.observe;
    job->kernels->observe(&job->model->sde, block);
    for (size_t observable = 0; observable < observe->result_count; observable++) {
        const double *lanes =
            block->registers + (size_t)observe->results[observable] * GP_REGISTER_LANES;
        const size_t series = sample * observe->result_count + observable;
        if (job->model->output_kind == GP_HISTOGRAM) {
            GP_TRY(gp_histogram_add(job->buffers->histogram, lanes, block->count, 1, worker));
        } else if (job->model->output_kind == GP_MEANS) {
            job->kernels->add_moments(lanes, block->count,
                                      job->buffers->moments + series * GP_MOMENT_WORDS);
        } else {
            double *trajectory = job->buffers->trajectories + series * job->batch->stride;
            for (size_t lane = 0; lane < block->count; lane++) {
                trajectory[block->ids[lane] - job->batch->first_walker] = lanes[lane];
            }
        }
    }
    return GP_OK;
}

static int walk_block(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    const struct gp_sde *sde = &job->model->sde;
    const struct gp_step_range *range = job->range;
    if (!job->cpu->blocks[worker]) {
        GP_TRY(make_block(sde, &job->cpu->blocks[worker]));
    }
    struct gp_walker_block *block = job->cpu->blocks[worker];
    load(job, block, first, end - first);
    job->kernels->start(sde, block);
    for (uint64_t sample = 0; sample < range->samples; sample++) {
        job->kernels->advance(sde, block, range->sample_step + sample * range->every);
        /* A track ends at its walker's halt; a mean goes on counting the walker. */
        if (block->active == 0 && job->model->output_kind == GP_TRAJECTORIES) {
            break;
        }
        GP_TRY(record(job, block, sample, worker));
    }
    job->kernels->advance(sde, block, range->last_step);
    store(job, block);
    return GP_OK;
}

int gp_cpu_walk(struct gp_cpu_walkers *cpu, const struct gp_walker_model *model,
                struct gp_walker_batch *batch, const struct gp_step_range *range,
                const struct gp_sample_buffers *buffers, struct gp_range_result *result)
{
    /* A small crowd is spread over the threads in smaller flocks. */
    const size_t vectors = (batch->count - 1) / (size_t)gp_threads() / WIDEST_VECTOR + 1;
    const size_t size =
        vectors * WIDEST_VECTOR < GP_REGISTER_LANES ? vectors * WIDEST_VECTOR : GP_REGISTER_LANES;
    struct job job = {cpu, GP_SIMD_CHOOSE(gp_walker_kernels), model, batch, range, buffers, result};
    *result = (struct gp_range_result){.failure = GP_NEVER};
    return gp_parallel_ranges(batch->count, size, walk_block, &job);
}

void gp_cpu_walkers_free(struct gp_cpu_walkers *cpu)
{
    for (size_t worker = 0; worker < GP_COUNT_OF(cpu->blocks); worker++) {
        free(cpu->blocks[worker]);
        cpu->blocks[worker] = NULL;
    }
}
