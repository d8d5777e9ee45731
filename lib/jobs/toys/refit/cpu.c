/* The CPU backend for refitted toys: each thread has a workspace, and takes toys until none is
 * left.
 */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/toys/refit/run.h"

enum { MAX_STEP = 1 << 20, CACHE_LINE_DOUBLES = 8 };

/* A model that needs more than this for all the threads gets fewer of them. */
#define MAX_WORKSPACE_BYTES 4e9

struct cpu_state {
    const struct gp_refit_kernels *kernels;
    size_t threads;
    size_t doubles; /* for each thread */
    double *memory;
    const struct gp_refit_job *job;
    struct gp_refit_batch batch;
    uint64_t taken;
};

static int open_cpu(void *job)
{
    struct gp_refit_runner *runner = job;
    const struct gp_fit_plan *plan = &runner->compiled->plan;
    struct cpu_state *cpu = NULL;
    GP_TRY(GP_ALLOCATE(cpu, 1));
    runner->state = cpu;
    cpu->kernels = GP_SIMD_CHOOSE(gp_refit_kernels);
    const size_t doubles =
        cpu->kernels->lanes * ((size_t)plan->at.size + plan->bin_count + plan->parameter_count);
    cpu->doubles = (doubles / CACHE_LINE_DOUBLES + 1) * CACHE_LINE_DOUBLES;
    cpu->threads = (size_t)fmax(1, fmin(gp_threads(), MAX_WORKSPACE_BYTES / 8 / (double)doubles));
    /* Lanes idle at the end of a step, so a step gives each several toys if they are quick. */
    runner->min_step =
        cpu->threads * cpu->kernels->lanes * (runner->compiled->operations < 1e6 ? 32 : 1);
    runner->max_step = MAX_STEP;
    return GP_ALLOCATE(cpu->memory, cpu->threads * cpu->doubles + CACHE_LINE_DOUBLES);
}

static void close_cpu(void *job)
{
    struct gp_refit_runner *runner = job;
    struct cpu_state *cpu = runner->state;
    if (cpu) {
        free(cpu->memory);
    }
    free(cpu);
    runner->state = NULL;
}

static int run_thread(void *context, size_t task, int worker)
{
    (void)worker;
    const struct cpu_state *cpu = context;
    const size_t misaligned = (uintptr_t)cpu->memory / sizeof(double) % CACHE_LINE_DOUBLES;
    cpu->kernels->fit(cpu->job, &cpu->batch,
                      cpu->memory + (CACHE_LINE_DOUBLES - misaligned) + task * cpu->doubles);
    return GP_OK;
}

static int fit(struct gp_refit_runner *runner, const struct gp_refit_job *job,
               const struct gp_refit_batch *batch)
{
    struct cpu_state *cpu = runner->state;
    cpu->job = job;
    cpu->batch = *batch;
    cpu->batch.taken = &cpu->taken;
    cpu->taken = 0;
    return gp_parallel_for(cpu->threads, run_thread, cpu);
}

const struct gp_refit_backend gp_refit_cpu_backend = {{open_cpu, close_cpu}, fit};
