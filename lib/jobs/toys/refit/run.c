#include "lib/jobs/toys/refit/run.h"

#include "lib/base/memory.h"

/* Seconds for each of the plan's operations in a toy, on one core and on an H100, and the least
 * that a launch takes, which is a lone thread's time. They come from tests/bench/profile.sh. */
#define CPU_SECONDS 6e-10
#define GPU_SECONDS 1e-11
#define GPU_LAUNCH_SECONDS 5e-7

/* The seconds for each operation by which pilot runs are sized. Seeded results depend on it, so it
 * stays as it is when the three above are tuned. */
#define NOMINAL_SECONDS 3.5e-10

struct run {
    struct gp_refit_runner *runner;
    struct gp_toy_engine *engine;
    const struct gp_refit_request *request;
    struct gp_refit_batch results; /* of one step, or if `keeps_all` of the whole run */
    bool keeps_all;
};

static void add_toy(struct gp_toy_tail_counts *counts, const double *weight)
{
    counts->extreme++;
    if (weight) {
        gp_exact_add(counts->weights, *weight);
        gp_exact_add(counts->squares, *weight * *weight);
    }
}

static int deliver(const struct gp_refit_request *request, const struct gp_refit_batch *batch)
{
    const struct gp_toy_sink *sink = &request->sink;
    for (uint64_t toy = 0; toy < batch->count; toy++) {
        const double *weight = request->job.components > 1 ? &batch->weights[toy] : NULL;
        if (batch->failed[toy] && sink->failed) {
            add_toy(sink->failed, weight);
        }
        if (request->weights && weight) {
            request->weights[batch->first + toy - request->toys.first] =
                batch->values[toy] >= request->threshold ? *weight : 0;
        }
        if (sink->tail_counts && batch->values[toy] >= request->threshold) {
            add_toy(sink->tail_counts, weight);
        }
    }
    struct gp_toy_tail_counts *const sums[] = {sink->failed, sink->tail_counts};
    for (size_t index = 0; index < GP_COUNT_OF(sums); index++) {
        if (sums[index]) {
            gp_exact_carry(sums[index]->weights);
            gp_exact_carry(sums[index]->squares);
        }
    }
    if (sink->values) {
        memcpy(sink->values + (batch->first - request->toys.first), batch->values,
               batch->count * sizeof(double));
    }
    GP_TRY(sink->histogram ? gp_histogram_add(sink->histogram, batch->values, batch->count, 1, 0)
                           : GP_OK);
    return sink->writer ? gp_writer_rows(sink->writer, batch->values, batch->count) : GP_OK;
}

/* The toys `first` on, with their results `offset` entries into those of `all`. */
static struct gp_refit_batch part_of(const struct gp_refit_batch *all, uint64_t offset,
                                     uint64_t first, uint64_t count)
{
    return (struct gp_refit_batch){
        first, count, NULL, all->values + offset, all->weights, all->failed + offset};
}

static int run_step(void *context, uint64_t first, uint64_t count)
{
    const struct run *run = context;
    struct gp_refit_runner *runner = run->runner;
    const struct gp_refit_batch batch =
        part_of(&run->results, run->keeps_all ? first : 0, first, count);
    const double started = gp_now();
    int status = runner->backend->fit(runner, &run->request->job, &batch);
    if (status == GP_GPU_FAILED) {
        GP_TRY(gp_backend_fall_back(&runner->backend, runner, status, &gp_refit_cpu_backend.base));
        status = runner->backend->fit(runner, &run->request->job, &batch);
    }
    GP_TRY(status);
    GP_TRY(deliver(run->request, &batch));
    run->engine->seconds += gp_now() - started;
    run->engine->toys += (double)count;
    return gp_toy_check_signal(run->engine);
}

double gp_refit_toy_seconds(const struct gp_refit_runner *runner)
{
    return NOMINAL_SECONDS * runner->compiled->operations;
}

/* Toys that later runs will draw count too, since they share the cost of starting CUDA. */
static struct gp_cost cost_of_run(const struct run *run)
{
    const double count = (double)run->request->toys.count;
    const double toys = fmax(count, run->engine->planned_toys - run->engine->toys);
    const double operations = run->runner->compiled->operations;
    return (struct gp_cost){.cpu_seconds = operations * CPU_SECONDS * toys,
                            .serial_share = 0.03,
                            .gpu_seconds =
                                operations *
                                (GPU_SECONDS * toys + GPU_LAUNCH_SECONDS * toys / fmax(count, 1)),
                            .double_share = 0.15};
}

static int fit_toys(struct run *run)
{
    struct gp_refit_runner *runner = run->runner;
    const struct gp_span toys = run->request->toys;
    const struct gp_cost cost = cost_of_run(run);
    GP_TRY(gp_backend_open(&runner->backend, runner, &cost, &gp_refit_cpu_backend.base,
                           &gp_refit_gpu_backend.base));
    const uint64_t room =
        run->keeps_all || toys.count < runner->max_step ? toys.count : runner->max_step;
    GP_TRY(GP_ALLOCATE(run->results.values, room));
    GP_TRY(GP_ALLOCATE(run->results.failed, room));
    GP_TRY(run->request->job.components > 1 ? GP_ALLOCATE(run->results.weights, room) : GP_OK);
    run->results.count = room;
    return gp_run_paced(&(struct gp_paced_job){toys.first, toys.count, runner->min_step,
                                               runner->max_step, "toys", run_step, run});
}

static void free_results(struct gp_refit_batch *results)
{
    free(results->values);
    free(results->weights);
    free(results->failed);
}

static struct gp_refit_results identify(const struct gp_refit_request *request)
{
    const struct gp_refit_job *job = &request->job;
    return (struct gp_refit_results){
        {job->tested, job->high, job->is_saturated, job->components, request->true_mu},
        .key = job->key};
}

static bool holds(const struct gp_refit_results *kept, const struct gp_refit_results *wanted,
                  struct gp_span toys)
{
    bool is_same = kept->key == wanted->key && toys.first + toys.count <= kept->batch.count;
    for (size_t index = 0; index < GP_COUNT_OF(kept->identity); index++) {
        is_same &= kept->identity[index] == wanted->identity[index];
    }
    return is_same;
}

/* Puts `results` first, in place of the entry at `index`. */
static void keep_first(struct gp_refit_runner *runner, size_t index,
                       struct gp_refit_results results)
{
    memmove(&runner->kept[1], &runner->kept[0], index * sizeof results);
    runner->kept[0] = results;
}

int gp_refit_run(struct gp_refit_runner *runner, struct gp_toy_engine *engine,
                 const struct gp_refit_request *request)
{
    const struct gp_span toys = request->toys;
    struct gp_refit_results results = identify(request);
    for (size_t index = 0; index < GP_REFIT_KEPT_RUNS; index++) {
        if (holds(&runner->kept[index], &results, toys)) {
            keep_first(runner, index, runner->kept[index]);
            const struct gp_refit_batch batch =
                part_of(&runner->kept[0].batch, toys.first, toys.first, toys.count);
            return deliver(request, &batch);
        }
    }
    struct run run = {runner, engine, request,
                      .keeps_all = request->job.components == 1 && toys.first == 0 &&
                                   toys.count <= GP_REFIT_MAX_KEPT_TOYS};
    const int status = fit_toys(&run);
    if (status != GP_OK || !run.keeps_all) {
        free_results(&run.results);
        return status;
    }
    results.batch = run.results;
    free_results(&runner->kept[GP_REFIT_KEPT_RUNS - 1].batch);
    keep_first(runner, GP_REFIT_KEPT_RUNS - 1, results);
    return GP_OK;
}

void gp_refit_runner_close(struct gp_refit_runner *runner)
{
    gp_backend_close(&runner->backend, runner);
    for (size_t index = 0; index < GP_REFIT_KEPT_RUNS; index++) {
        free_results(&runner->kept[index].batch);
    }
}
