#include "lib/jobs/toys/engine.h"

#include "kernels/common/philox.h"
#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/jobs/toys/backend.h"

enum { MAX_BATCH = 1 << 22 }; /* values held at a time for a writer */

#define H100_DRAW_THREADS 1e5
#define MAX_LAUNCH_SECONDS 1

/* Adds `count` operations, given the nanoseconds of one on a core and on an H100. The figures come
 * from tests/bench/toys.sh. */
static void add_time(struct gp_cost *cost, double count, double cpu, double gpu)
{
    cost->cpu_seconds += 1e-9 * count * cpu;
    cost->gpu_seconds += 1e-9 * count * gpu;
}

static void add_drawing_time(struct gp_cost *cost, const struct gp_toy_job *job)
{
    const uint32_t bins = job->test.bins;
    double direct = bins;
    for (uint32_t bin = 0; job->tables.bins && bin < bins; bin++) {
        direct -= job->tables.bins[bin].mask != 0;
    }
    add_time(cost, direct, 20, 0.03);
    add_time(cost, bins - direct, job->tables.hold_terms ? 1 : 4,
             job->tables.hold_terms ? 0.001 : 0.006);
    add_time(cost, job->nuisance_count, 3, 0.004);
    add_time(cost, job->background.starts[bins] + job->signal.starts[bins], 0.3, 0.001);
}

static struct gp_cost cost_of_toy(const struct gp_toy_job *job)
{
    const bool only_lookups = job->tables.hold_terms && !job->tables.some_direct;
    struct gp_cost cost = {.double_share = only_lookups ? 0.1 : 0.6};
    add_time(&cost, 1, 0.5, 0.002);
    add_drawing_time(&cost, job);
    if (job->test.formula == GP_TOY_BUMP || job->test.formula == GP_TOY_BUMP_MARGIN) {
        const double weight = job->test.formula == GP_TOY_BUMP ? 30 : 1;
        add_time(&cost, weight * (double)gp_toy_window_count(&job->test), 0.3, 0.001);
    } else if (!job->tables.hold_terms) {
        add_time(&cost, job->test.bins * (job->test.formula == GP_TOY_PROFILE ? 4 : 1), 2, 0.003);
    }
    add_time(&cost, (double)job->proposal.count * (10 + job->nuisance_count), 0.25, 0.0005);
    add_time(&cost, (double)job->proposal.half_spaces * job->test.bins,
             job->nuisance_count ? 4 : 0.25, job->nuisance_count ? 0.008 : 0.0005);
    add_time(&cost, job->has_fixed_total ? job->test.bins : 0, job->events.means ? 2 : 15,
             job->events.means ? 0.005 : 0.03);
    add_time(&cost, job->proposal.overdispersed ? job->test.bins : 0, 100, 0.15);
    add_time(&cost, job->weighted, 20, 0.05);
    return cost;
}

double gp_toy_seconds(const struct gp_toy_job *job)
{
    return cost_of_toy(job).cpu_seconds;
}

/* The draw kernel has a thread for each toy, so no launch is much shorter than one that fills the
 * GPU. A display's watchdog ends a launch of a few seconds. */
static bool is_too_long_for_gpu(const struct gp_toy_run *run)
{
    return !run->job.tables.hold_terms &&
           run->toy_cost.gpu_seconds * H100_DRAW_THREADS > MAX_LAUNCH_SECONDS;
}

/* Toys that later runs will draw count too, since they share the cost of starting CUDA. */
static struct gp_cost cost_of_run(const struct gp_toy_run *run)
{
    const double toys =
        fmax((double)run->pace.count, run->engine->planned_toys - run->engine->toys);
    struct gp_cost cost = run->toy_cost;
    /* Large scratch leaves the draw kernel room for too few threads. */
    const double scratch_bytes =
        run->job.tables.hold_terms ? 0 : 8.0 * (double)GP_TOY_SCRATCH(&run->job);
    cost.gpu_seconds *= is_too_long_for_gpu(run) ? INFINITY : fmax(1, scratch_bytes / 4e4);
    cost.cpu_seconds *= toys;
    cost.gpu_seconds = cost.gpu_seconds * toys +
                       (run->sink.values || run->sink.writer ? 1e-9 * toys : 0) +
                       1e-10 * (double)run->simulation->array_bytes;
    return cost;
}

int gp_toy_check_signal(const struct gp_toy_engine *engine)
{
    return gp_interrupted() && gp_now() > engine->grace_until ? GP_INTERRUPTED : GP_OK;
}

static int run_step(void *context, uint64_t first, uint64_t count)
{
    struct gp_toy_run *run = context;
    double *values = run->sink.values ? run->sink.values + (first - run->pace.first) : run->batch;
    const double started = gp_now();
    GP_TRY_FIRST_LAUNCH(&run->backend, run, &gp_toy_cpu_backend.base,
                        run->backend->draw(run, (struct gp_span){first, count}, values));
    run->engine->seconds += gp_now() - started;
    run->engine->toys += (double)count;
    GP_TRY(run->sink.writer ? gp_writer_rows(run->sink.writer, values, count) : GP_OK);
    return gp_toy_check_signal(run->engine);
}

static int open_and_run(struct gp_toy_run *run)
{
    struct gp_paced_job *pace = &run->pace;
    const struct gp_cost cost = cost_of_run(run);
    bool wants_gpu = false;
    GP_TRY(is_too_long_for_gpu(run) ? gp_device_choose(&cost, &wants_gpu) : GP_OK);
    if (wants_gpu && !run->engine->has_declined_gpu) {
        run->engine->has_declined_gpu = true;
        gp_note("one of these toys is too long for a launch on the GPU, so the CPU draws them");
    }
    GP_TRY(gp_backend_open(&run->backend, run, &cost, &gp_toy_cpu_backend.base,
                           wants_gpu ? &gp_toy_cpu_backend.base : &gp_toy_gpu_backend.base));
    if (run->sink.writer) {
        GP_TRY(GP_ALLOCATE(run->batch, pace->count < MAX_BATCH ? pace->count : MAX_BATCH));
        pace->max_step = pace->max_step < MAX_BATCH ? pace->max_step : MAX_BATCH;
    }
    pace->min_step = pace->min_step < pace->max_step ? pace->min_step : pace->max_step;
    return gp_run_paced(pace);
}

int gp_toy_run(struct gp_toy_engine *engine, const struct gp_toy_simulation *simulation,
               uint64_t stream, struct gp_span toys, struct gp_toy_sink sink)
{
    struct gp_toy_run run = {engine, simulation, simulation->job, sink,
                             .toy_cost = cost_of_toy(&simulation->job)};
    run.pace = (struct gp_paced_job){toys.first, toys.count, .unit = "toys", .step = run_step,
                                     .context = &run};
    run.job.key = gp_random_key(engine->seed, GP_DOMAIN_TOYS, stream);
    run.job.nuisance_key = gp_random_key(engine->seed, GP_DOMAIN_TOY_NUISANCES, stream);
    const int status = open_and_run(&run);
    gp_backend_close(&run.backend, &run);
    free(run.batch);
    return status;
}

void gp_toy_engine_close(struct gp_toy_engine *engine)
{
    if (engine->toys > 0) {
        gp_verbose_rate("computing", engine->seconds, engine->toys, "toys");
    }
    gp_pool_free(&engine->gpu.pool);
}
