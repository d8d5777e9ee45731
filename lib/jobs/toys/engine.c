#include "lib/jobs/toys/engine.h"

#include "kernels/common/philox.h"
#include "lib/base/memory.h"
#include "lib/jobs/toys/backend.h"

/* Nanoseconds for one toy on one core and on an H100, from tests/bench/toys.sh. */
struct time {
    double cpu;
    double gpu;
};

static void add_time(struct time *time, double count, double cpu, double gpu)
{
    time->cpu += count * cpu;
    time->gpu += count * gpu;
}

static void add_drawing_time(struct time *time, const struct gp_toy_job *job)
{
    const uint32_t bins = job->test.bins;
    double direct = bins;
    for (uint32_t bin = 0; job->tables.bins && bin < bins; bin++) {
        direct -= job->tables.bins[bin].mask != 0;
    }
    add_time(time, direct, 20, 0.03);
    add_time(time, bins - direct, job->tables.hold_terms ? 1 : 4,
             job->tables.hold_terms ? 0.001 : 0.006);
    add_time(time, job->nuisance_count, 3, 0.004);
    add_time(time, job->background.starts[bins] + job->signal.starts[bins], 0.3, 0.001);
}

static struct gp_cost cost_of_toy(const struct gp_toy_job *job)
{
    struct time time = {0.5, 0.002};
    add_drawing_time(&time, job);
    if (job->test.formula == GP_TOY_BUMP || job->test.formula == GP_TOY_BUMP_MARGIN) {
        const double weight = job->test.formula == GP_TOY_BUMP ? 30 : 1;
        add_time(&time, weight * (double)gp_toy_window_count(&job->test), 0.3, 0.001);
    } else if (!job->tables.hold_terms) {
        add_time(&time, job->test.bins * (job->test.formula == GP_TOY_PROFILE ? 4 : 1), 2, 0.003);
    }
    for (uint32_t index = 0; index < job->proposal.count; index++) {
        const bool whole = job->proposal.components[index].kind == GP_TOY_SHAPE;
        add_time(&time, 10 + job->nuisance_count + (whole ? job->test.bins : 0), 0.25, 0.0005);
    }
    add_time(&time, job->proposal.overdispersed ? job->test.bins : 0, 100, 0.15);
    add_time(&time, job->weighted, 20, 0.05);
    /* A toy that is drawn whole has one thread, so few of them cannot fill the GPU. */
    const double scratch_bytes = job->tables.hold_terms ? 0 : 8.0 * (double)GP_TOY_SCRATCH(job);
    time.gpu *= fmax(1, scratch_bytes / 4e4);
    return (struct gp_cost){.cpu_seconds = 1e-9 * time.cpu,
                            .gpu_seconds = 1e-9 * time.gpu,
                            .double_share =
                                job->tables.hold_terms && !job->tables.some_direct ? 0.1 : 0.6};
}

void gp_toy_add_tail_counts(struct gp_toy_tail_counts *total, const struct gp_toy_tail_counts *part)
{
    total->extreme += part->extreme;
    gp_exact_merge(total->weights, part->weights);
    gp_exact_merge(total->squares, part->squares);
}

int gp_toy_deliver(const struct gp_toy_run *run, uint64_t count)
{
    if (!run->sink.writer) {
        return GP_OK;
    }
    const double started = gp_now();
    const int status = gp_writer_rows(run->sink.writer, run->batch, count);
    run->engine->seconds -= gp_now() - started;
    return status;
}

int gp_toy_run_steps(const struct gp_toy_run *run, struct gp_paced_job paced)
{
    const double started = gp_now();
    if (run->sink.writer && paced.max_step > GP_TOY_BATCH) {
        paced.max_step = GP_TOY_BATCH;
    }
    paced.min_step = paced.min_step < paced.max_step ? paced.min_step : paced.max_step;
    paced.first = run->toys.first;
    paced.count = run->toys.count;
    paced.unit = run->engine->hide_progress ? NULL : "toys";
    GP_TRY(gp_run_paced(&paced));
    run->engine->seconds += gp_now() - started;
    run->engine->toys += (double)run->toys.count;
    return GP_OK;
}

static int run_on_best_device(const struct gp_toy_run *run)
{
    const double toys =
        fmax((double)run->toys.count, run->engine->planned_toys - run->engine->toys);
    struct gp_cost cost = run->toy_cost;
    cost.cpu_seconds *= toys;
    cost.gpu_seconds =
        cost.gpu_seconds * toys + (run->sink.values || run->sink.writer ? 1e-9 * toys : 0);
    for (size_t index = 0; index < run->simulation->array_count; index++) {
        cost.gpu_seconds += 1e-10 * (double)run->simulation->arrays[index].bytes;
    }
    bool use_gpu = false;
    GP_TRY(gp_device_choose(&cost, &use_gpu));
    if (use_gpu) {
        bool started = false;
        const int status = gp_toy_run_on_gpu(run, &started);
        if (started || status == GP_OK) {
            return status;
        }
        GP_TRY(gp_device_fall_back(status));
    }
    return gp_toy_run_on_cpu(run);
}

int gp_toy_run(struct gp_toy_engine *engine, const struct gp_toy_simulation *simulation,
               uint64_t stream, struct gp_span toys, struct gp_toy_sink sink)
{
    struct gp_toy_run run = {
        engine, simulation, simulation->job, toys, sink, cost_of_toy(&simulation->job), NULL};
    run.job.key = gp_random_key(engine->seed, GP_DOMAIN_TOYS, stream);
    run.job.nuisance_key = gp_random_key(engine->seed, GP_DOMAIN_TOY_NUISANCES, stream);
    if (sink.writer) {
        GP_TRY(GP_ALLOCATE(run.batch, toys.count < GP_TOY_BATCH ? toys.count : GP_TOY_BATCH));
    }
    const int status = run_on_best_device(&run);
    free(run.batch);
    return status;
}

void gp_toy_engine_close(struct gp_toy_engine *engine)
{
    if (engine->toys > 0) {
        gp_verbose_rate("computing", engine->seconds, engine->toys, "toys");
    }
    gp_gpu.release(engine->inputs.memory);
    gp_gpu.release(engine->work.memory);
}
