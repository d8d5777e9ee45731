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
    const struct gp_flock_kernels *kernels;
    const struct gp_model *model;
    struct gp_crowd *crowd;
    const struct gp_leg *leg;
    const struct gp_sinks *sinks;
    struct gp_leg_result *result;
};

/* The flock, its registers and its noise are one aligned block, which no other worker is near. */
static int make_flock(const struct gp_motion *motion, struct gp_flock **made)
{
    const size_t head = (sizeof **made / CACHE_LINE + 1) * CACHE_LINE;
    const size_t rows = motion->register_count + (GP_NOISE_TURNS + 2) * motion->variables;
    const size_t bytes = head + rows * GP_REGISTER_LANES * sizeof(double);
    struct gp_flock *flock = aligned_alloc(CACHE_LINE, bytes);
    if (!flock) {
        return GP_FAIL("out of memory for the walkers' registers");
    }
    memset(flock, 0, bytes);
    flock->registers = (double *)((char *)flock + head);
    flock->noise = flock->registers + motion->register_count * GP_REGISTER_LANES;
    flock->ahead = flock->noise + GP_NOISE_TURNS * motion->variables * GP_REGISTER_LANES;
    gp_program_set_constants(&motion->force, flock->registers);
    gp_program_set_constants(&motion->condition, flock->registers);
    gp_program_set_constants(&motion->observe, flock->registers);
    *made = flock;
    return GP_OK;
}

static void load(const struct job *job, struct gp_flock *flock, size_t first, size_t count)
{
    const struct gp_crowd *crowd = job->crowd;
    const size_t width = job->model->motion.width;
    const bool has_stops = crowd->stops && !job->leg->is_first;
    const double *start = job->leg->is_first ? crowd->start : NULL;
    size_t walking = 0;
    size_t halted = 0;
    for (size_t index = first; index < first + count; index++) {
        const uint64_t stop = has_stops ? crowd->stops[index] : GP_NEVER;
        const size_t lane = stop == GP_NEVER ? walking++ : count - ++halted;
        const double *row = start ? start : crowd->rows + index * width;
        flock->numbers[lane] = crowd->first_walker + index;
        flock->stops[lane] = stop;
        for (size_t column = 0; column < width; column++) {
            flock->registers[column * GP_REGISTER_LANES + lane] = row[column];
        }
    }
    flock->count = count;
    flock->walking = walking;
    flock->step = job->leg->first_step;
}

static void report_failure(struct gp_leg_result *result, uint64_t failure)
{
    uint64_t least = GP_NEVER;
    while (failure < least && !__atomic_compare_exchange_n(&result->failure, &least, failure, false,
                                                           __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

static void store(const struct job *job, const struct gp_flock *flock)
{
    const struct gp_motion *motion = &job->model->motion;
    const struct gp_crowd *crowd = job->crowd;
    for (size_t lane = 0; lane < flock->count; lane++) {
        const size_t index = flock->numbers[lane] - crowd->first_walker;
        for (size_t variable = 0; variable < motion->variables; variable++) {
            const double value = flock->registers[variable * GP_REGISTER_LANES + lane];
            crowd->rows[index * motion->width + variable] = value;
            if (!isfinite(value)) {
                report_failure(job->result, gp_failure(index, flock->stops[lane], job->leg));
            }
        }
        if (crowd->stops) {
            crowd->stops[index] = flock->stops[lane];
        }
    }
    uint64_t last_steps = 0;
    for (size_t lane = flock->walking; lane < flock->count; lane++) {
        const uint64_t stop = flock->stops[lane];
        last_steps += stop > job->leg->first_step ? stop - job->leg->first_step : 0;
    }
    __atomic_fetch_add(&job->result->last_steps, last_steps, __ATOMIC_RELAXED);
    __atomic_fetch_add(&job->result->walking, flock->walking, __ATOMIC_RELAXED);
}

static int record(const struct job *job, struct gp_flock *flock, uint64_t sample, int worker)
{
    const struct gp_program *observe = &job->model->motion.observe;
    job->kernels->observe(&job->model->motion, flock);
    for (size_t place = 0; place < observe->result_count; place++) {
        const double *lanes =
            flock->registers + (size_t)observe->results[place] * GP_REGISTER_LANES;
        const size_t series = sample * observe->result_count + place;
        if (job->model->outcome == GP_HISTOGRAM) {
            GP_TRY(gp_histogram_add(job->sinks->histogram, lanes, flock->count, 1, worker));
        } else if (job->model->outcome == GP_MEANS) {
            job->kernels->add_moments(lanes, flock->count,
                                      job->sinks->moments + series * GP_MOMENT_WORDS);
        } else {
            double *track = job->sinks->tracks + series * job->crowd->stride;
            for (size_t lane = 0; lane < flock->count; lane++) {
                track[flock->numbers[lane] - job->crowd->first_walker] = lanes[lane];
            }
        }
    }
    return GP_OK;
}

static int walk_flock(void *context, size_t first, size_t end, int worker)
{
    const struct job *job = context;
    const struct gp_motion *motion = &job->model->motion;
    const struct gp_leg *leg = job->leg;
    if (!job->cpu->flocks[worker]) {
        GP_TRY(make_flock(motion, &job->cpu->flocks[worker]));
    }
    struct gp_flock *flock = job->cpu->flocks[worker];
    load(job, flock, first, end - first);
    job->kernels->start(motion, flock);
    for (uint64_t sample = 0; sample < leg->samples; sample++) {
        job->kernels->advance(motion, flock, leg->sample_step + sample * leg->every);
        /* A track ends at its walker's halt; a mean goes on counting the walker. */
        if (flock->walking == 0 && job->model->outcome == GP_TRACKS) {
            break;
        }
        GP_TRY(record(job, flock, sample, worker));
    }
    job->kernels->advance(motion, flock, leg->last_step);
    store(job, flock);
    return GP_OK;
}

int gp_cpu_walk(struct gp_cpu_walkers *cpu, const struct gp_model *model, struct gp_crowd *crowd,
                const struct gp_leg *leg, const struct gp_sinks *sinks,
                struct gp_leg_result *result)
{
    /* A small crowd is spread over the threads in smaller flocks. */
    const size_t share = (crowd->count - 1) / (size_t)gp_threads() / WIDEST_VECTOR + 1;
    const size_t size =
        share * WIDEST_VECTOR < GP_REGISTER_LANES ? share * WIDEST_VECTOR : GP_REGISTER_LANES;
    struct job job = {cpu, GP_SIMD_CHOOSE(gp_flock_kernels), model, crowd, leg, sinks, result};
    *result = (struct gp_leg_result){.failure = GP_NEVER};
    return gp_parallel_ranges(crowd->count, size, walk_flock, &job);
}

void gp_cpu_walkers_free(struct gp_cpu_walkers *cpu)
{
    for (size_t worker = 0; worker < GP_COUNT_OF(cpu->flocks); worker++) {
        free(cpu->flocks[worker]);
        cpu->flocks[worker] = NULL;
    }
}
