/* Toys on the CPU's threads, a block at a time. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/toys/backend.h"

#define TASK_SECONDS 2e-4

struct worker {
    double values[GP_TOY_BLOCK];
    double weights[GP_TOY_BLOCK];
    struct gp_toy_tail_counts tail_counts;
    double scratch[];
};

struct team {
    const struct gp_toy_run *run;
    const struct gp_toy_kernels *kernels;
    struct worker **workers;
    uint64_t task_toys; /* a multiple of the grain */
    struct gp_span step;
};

/* The block starts at a multiple of the grain, which may be before the step does. */
static int run_block(const struct team *team, uint64_t first, uint64_t end, int index)
{
    const struct gp_toy_run *run = team->run;
    struct worker *worker = team->workers[index];
    const size_t drawn = (end - first + GP_TOY_GRAIN - 1) / GP_TOY_GRAIN * GP_TOY_GRAIN;
    if (run->job.tables.hold_terms) {
        team->kernels->sum(&run->job, first, drawn, worker->values);
    } else {
        team->kernels->draw(&run->job, first, drawn, worker->scratch, worker->values,
                            worker->weights);
    }
    const size_t skipped = first < team->step.first ? team->step.first - first : 0;
    const size_t count = end - first - skipped;
    const double *values = worker->values + skipped;
    if (run->sink.tail_counts) {
        team->kernels->count_extreme(&run->job, values, worker->weights + skipped, count,
                                     &worker->tail_counts);
        return GP_OK;
    }
    if (run->sink.histogram) {
        return gp_histogram_add(run->sink.histogram, values, count, 1, index);
    }
    memcpy(gp_toy_destination(run, team->step.first) + (first + skipped - team->step.first), values,
           count * sizeof *values);
    return GP_OK;
}

static int run_task(void *context, size_t task, int index)
{
    const struct team *team = context;
    const struct gp_toy_job *job = &team->run->job;
    if (!team->workers[index]) {
        const size_t scratch = job->tables.hold_terms ? 0 : GP_TOY_MAX_LANES * GP_TOY_SCRATCH(job);
        team->workers[index] = gp_allocate(1, sizeof(struct worker) + scratch * sizeof(double));
        if (!team->workers[index]) {
            return GP_FAILED;
        }
    }
    const uint64_t start = team->step.first / GP_TOY_GRAIN * GP_TOY_GRAIN + task * team->task_toys;
    const uint64_t step_end = team->step.first + team->step.count;
    const uint64_t end = step_end - start < team->task_toys ? step_end : start + team->task_toys;
    for (uint64_t first = start; first < end; first += GP_TOY_BLOCK) {
        GP_TRY(
            run_block(team, first, end - first < GP_TOY_BLOCK ? end : first + GP_TOY_BLOCK, index));
    }
    return GP_OK;
}

static int run_step(void *context, uint64_t first, uint64_t count)
{
    struct team *team = context;
    team->step = (struct gp_span){first, count};
    GP_TRY(gp_parallel_for((first % GP_TOY_GRAIN + count + team->task_toys - 1) / team->task_toys,
                           run_task, team));
    for (int index = 0; team->run->sink.tail_counts && index < gp_threads(); index++) {
        if (team->workers[index]) {
            gp_toy_add_tail_counts(team->run->sink.tail_counts, &team->workers[index]->tail_counts);
            team->workers[index]->tail_counts = (struct gp_toy_tail_counts){0};
        }
    }
    return gp_toy_deliver(team->run, count);
}

/* Tables that are not in the cache are read once a block, so sums want whole blocks if there are
 * toys enough for every thread. */
static uint64_t choose_task_toys(const struct gp_toy_run *run)
{
    const double by_time = TASK_SECONDS / run->toy_cost.cpu_seconds;
    const double by_cache =
        run->job.tables.hold_terms ? fmin(GP_TOY_BLOCK, (double)run->toys.count / gp_threads()) : 0;
    return GP_TOY_GRAIN * (uint64_t)ceil(fmax(by_time, by_cache) / GP_TOY_GRAIN);
}

int gp_toy_run_on_cpu(const struct gp_toy_run *run)
{
    struct team team = {
        .run = run, .kernels = GP_SIMD_CHOOSE(gp_toy_kernels), .task_toys = choose_task_toys(run)};
    team.workers = gp_allocate((size_t)gp_threads(), sizeof(void *));
    if (!team.workers) {
        return GP_FAILED;
    }
    const int status = gp_toy_run_steps(
        run, (struct gp_paced_job){.min_step = team.task_toys * (uint64_t)gp_threads(),
                                   .max_step = GP_EXACT_MAX_TERMS,
                                   .step = run_step,
                                   .context = &team});
    for (int index = 0; index < gp_threads(); index++) {
        free(team.workers[index]);
    }
    free(team.workers);
    return status;
}
