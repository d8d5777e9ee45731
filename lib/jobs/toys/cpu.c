/* The CPU backend for toys: each thread runs the SIMD kernels on one block of toys at a time. */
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

struct cpu_state {
    const struct gp_toy_run *run;
    const struct gp_toy_kernels *kernels;
    uint64_t task_toys; /* a multiple of GP_TOY_GRAIN */
    struct gp_span step;
    double *destination; /* of the step's values */
    struct worker *workers[];
};

/* `first` is a multiple of GP_TOY_GRAIN, so any toys before the step's start are dropped. */
static int run_block(const struct cpu_state *cpu, uint64_t first, uint64_t end, int index)
{
    const struct gp_toy_run *run = cpu->run;
    struct worker *worker = cpu->workers[index];
    const size_t unit = run->job.tables.hold_terms ? GP_TOY_GRAIN : GP_TOY_MAX_LANES;
    const size_t drawn = (end - first + unit - 1) / unit * unit;
    if (run->job.tables.hold_terms) {
        cpu->kernels->sum(&run->job, first, drawn, worker->values);
    } else {
        cpu->kernels->draw(&run->job, first, drawn, worker->scratch, worker->values,
                           worker->weights);
    }
    const size_t skipped = first < cpu->step.first ? cpu->step.first - first : 0;
    const size_t count = end - first - skipped;
    const double *values = worker->values + skipped;
    if (run->sink.tail_counts) {
        cpu->kernels->count_extreme(&run->job, values, worker->weights + skipped, count,
                                    &worker->tail_counts);
        return GP_OK;
    }
    if (run->sink.histogram) {
        return gp_histogram_add(run->sink.histogram, values, count, 1, index);
    }
    memcpy(cpu->destination + (first + skipped - cpu->step.first), values, count * sizeof *values);
    return GP_OK;
}

static int run_task(void *context, size_t task, int index)
{
    struct cpu_state *cpu = context;
    const struct gp_toy_job *job = &cpu->run->job;
    if (!cpu->workers[index]) {
        const size_t scratch = job->tables.hold_terms ? 0 : GP_TOY_MAX_LANES * GP_TOY_SCRATCH(job);
        cpu->workers[index] = gp_allocate(1, sizeof(struct worker) + scratch * sizeof(double));
        if (!cpu->workers[index]) {
            return GP_FAILED;
        }
    }
    const uint64_t start = cpu->step.first / GP_TOY_GRAIN * GP_TOY_GRAIN + task * cpu->task_toys;
    const uint64_t step_end = cpu->step.first + cpu->step.count;
    const uint64_t end = step_end - start < cpu->task_toys ? step_end : start + cpu->task_toys;
    for (uint64_t first = start; first < end; first += GP_TOY_BLOCK) {
        GP_TRY(
            run_block(cpu, first, end - first < GP_TOY_BLOCK ? end : first + GP_TOY_BLOCK, index));
    }
    return GP_OK;
}

static int draw(const struct gp_toy_run *run, struct gp_span toys, double *values)
{
    struct cpu_state *cpu = run->state;
    const uint64_t from_grain = toys.first % GP_TOY_GRAIN + toys.count;
    cpu->step = toys;
    cpu->destination = values;
    GP_TRY(gp_parallel_for((from_grain + cpu->task_toys - 1) / cpu->task_toys, run_task, cpu));
    for (int index = 0; run->sink.tail_counts && index < gp_threads(); index++) {
        if (cpu->workers[index]) {
            gp_toy_add_tail_counts(run->sink.tail_counts, &cpu->workers[index]->tail_counts);
            cpu->workers[index]->tail_counts = (struct gp_toy_tail_counts){0};
        }
    }
    return GP_OK;
}

/* Each block reads all the alias tables again, so the sum kernel gets whole blocks if there are
 * enough toys to keep every thread busy. */
static uint64_t choose_task_toys(const struct gp_toy_run *run)
{
    const double by_time = TASK_SECONDS / run->toy_cost.cpu_seconds;
    const double by_cache =
        run->job.tables.hold_terms ? fmin(GP_TOY_BLOCK, (double)run->pace.count / gp_threads()) : 0;
    return GP_TOY_GRAIN * (uint64_t)ceil(fmax(by_time, by_cache) / GP_TOY_GRAIN);
}

static int open_cpu(void *job)
{
    struct gp_toy_run *run = job;
    struct cpu_state *cpu = gp_allocate(1, sizeof *cpu + (size_t)gp_threads() * sizeof(void *));
    if (!cpu) {
        return GP_FAILED;
    }
    *cpu =
        (struct cpu_state){run, GP_SIMD_CHOOSE(gp_toy_kernels), .task_toys = choose_task_toys(run)};
    run->state = cpu;
    run->pace.min_step = cpu->task_toys * (uint64_t)gp_threads();
    run->pace.max_step = GP_EXACT_MAX_TERMS;
    return GP_OK;
}

static void close_cpu(void *job)
{
    struct gp_toy_run *run = job;
    struct cpu_state *cpu = run->state;
    for (int index = 0; cpu && index < gp_threads(); index++) {
        free(cpu->workers[index]);
    }
    free(cpu);
}

const struct gp_toy_backend gp_toy_cpu_backend = {{open_cpu, close_cpu}, draw};
