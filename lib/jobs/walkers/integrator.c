#include "lib/jobs/walkers/integrator.h"

#include "kernels/walkers/moments.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"

#include <inttypes.h>

/* How far the integration of a batch has got. */
struct cursor {
    struct gp_step_range range; /* the latest */
    uint64_t range_steps;       /* the length of the next */
    uint64_t samples;
    uint64_t samples_written;
    uint64_t active;
    uint64_t failed_step;
};

int gp_integrator_open(struct gp_integrator *integrator, const struct gp_walker_model *model,
                       uint64_t walkers)
{
    const double steps = (double)(model->last_step - model->first_step);
    *integrator = (struct gp_integrator){.model = model};
    integrator->tuning = gp_tune_capacity(model, walkers);
    integrator->progress = gp_progress_start("steps", (double)walkers * steps);
    GP_TRY(GP_ALLOCATE(integrator->batch.rows, integrator->tuning.max_walkers * model->sde.width));
    if (gp_has_stop_condition(model)) {
        GP_TRY(GP_ALLOCATE(integrator->batch.stops, integrator->tuning.max_walkers));
    }
    return model->output == GP_TRAJECTORIES
               ? GP_ALLOCATE(integrator->trajectories, integrator->tuning.max_sample_values)
               : GP_OK;
}

int gp_integrator_choose_device(struct gp_integrator *integrator, uint64_t walkers)
{
    const struct gp_cost cost = gp_walker_cost(&integrator->tuning, walkers ? walkers : 1);
    return gp_backend_open(&integrator->backend, integrator, &cost, &gp_walker_cpu_backend.base,
                           &gp_walker_gpu_backend.base);
}

static void choose_range(const struct gp_integrator *integrator, struct cursor *cursor)
{
    const struct gp_walker_model *model = integrator->model;
    const struct gp_sample_schedule *schedule = &model->schedule;
    struct gp_step_range *range = &cursor->range;
    const uint64_t left = model->last_step - range->last_step;
    range->first_step = range->last_step;
    range->last_step +=
        cursor->active > 0 && cursor->range_steps < left ? cursor->range_steps : left;
    const uint64_t before_carry = (range->first_step + 1) | (GP_COUNTER_PERIOD - 1);
    if (cursor->active > 0 && range->last_step > before_carry) {
        range->last_step = before_carry;
    }
    range->sample_step = gp_sample_step(schedule, cursor->samples);
    range->every = schedule->every;
    range->samples = 0;
    if (cursor->samples < schedule->count && range->sample_step <= range->last_step) {
        const uint64_t max_samples = gp_max_range_samples(
            &integrator->tuning,
            integrator->summary.stopped_moments ? cursor->active : integrator->batch.stride);
        range->samples = (range->last_step - range->sample_step) / range->every + 1;
        if (range->samples > max_samples) {
            range->samples = max_samples;
            range->last_step = range->sample_step + (max_samples - 1) * range->every;
        }
    }
}

static int run_range(struct gp_integrator *integrator, const struct cursor *cursor,
                     struct gp_range_result *result)
{
    const struct gp_walker_model *model = integrator->model;
    const size_t observables = model->sde.observe.result_count;
    struct gp_walk_task task = {model, &integrator->batch, &cursor->range, result,
                                .histogram = &integrator->summary.histogram};
    if (model->output == GP_TRAJECTORIES) {
        const size_t series = (cursor->samples - cursor->samples_written) * observables;
        task.trajectories = integrator->trajectories + series * integrator->batch.stride;
    } else if (model->output == GP_MEANS) {
        const struct gp_summary *summary = &integrator->summary;
        const size_t word = cursor->samples * observables * GP_MOMENT_WORDS;
        task.moments = summary->moments + word;
        task.stopped_moments = summary->stopped_moments ? summary->stopped_moments + word : NULL;
    }
    GP_TRY_FIRST_LAUNCH(&integrator->backend, integrator, &gp_walker_cpu_backend.base,
                        integrator->backend->walk(integrator->device, &task));
    return GP_OK;
}

/* Integrates one step range. When a walker diverges the batch is cut there and goes on, since an
 * earlier walker may yet diverge: the one reported must not depend on batch sizes or ranges. */
static int advance(struct gp_integrator *integrator, struct cursor *cursor)
{
    struct gp_step_range *range = &cursor->range;
    struct gp_range_result result = {.failure = GP_NEVER};
    const double started = gp_now();
    choose_range(integrator, cursor);
    GP_TRY(run_range(integrator, cursor, &result));
    if (result.failure != GP_NEVER) {
        integrator->batch.count = result.failure >> 32; /* as gp_pack_failure packs them */
        cursor->failed_step = range->first_step + (uint32_t)result.failure;
    }
    const double seconds = gp_now() - started;
    const uint64_t steps = range->last_step - range->first_step;
    integrator->seconds += seconds;
    integrator->steps_taken += (double)steps * (double)result.active + (double)result.stopped_steps;
    integrator->steps_passed += (double)steps * (double)integrator->batch.stride;
    gp_progress_update(&integrator->progress, integrator->steps_passed);
    if (steps == cursor->range_steps) {
        const double stopped = (double)(cursor->active - result.active) / (double)cursor->active;
        cursor->range_steps = gp_next_range_steps(&integrator->tuning, steps, seconds, stopped);
    }
    integrator->saw_nan |= result.saw_nan;
    cursor->samples += range->samples;
    cursor->active = result.active;
    range->is_first = false;
    return GP_OK;
}

static int write_rows(struct gp_integrator *integrator, struct cursor *cursor)
{
    GP_TRY(integrator->backend->fetch(integrator->device, &integrator->batch));
    if (integrator->model->output == GP_FINAL_ROWS) {
        return gp_write_final_rows(&integrator->rows, &integrator->batch);
    }
    const struct gp_span samples = {cursor->samples_written,
                                    cursor->samples - cursor->samples_written};
    cursor->samples_written = cursor->samples;
    return gp_write_trajectories(&integrator->rows, &integrator->batch, integrator->trajectories,
                                 samples, cursor->failed_step);
}

static int report_divergence(const struct gp_integrator *integrator, uint64_t step)
{
    const struct gp_walker_model *model = integrator->model;
    const bool has_diffusion = model->options->diffusions.count > 0;
    const bool is_first = step == model->first_step + 1;
    const char *hint = has_diffusion
                           ? "see that the force and -G are finite wherever a step can land, or "
                       : is_first ? "see that the force is finite at its start, or "
                                  : "";
    return GP_FAIL("walker %" PRIu64 " is not finite after step %" PRIu64 " (t = %s); %stry a "
                   "smaller --dt",
                   integrator->batch.first_walker + integrator->batch.count + 1, step,
                   gp_show(gp_time_at(&model->sde.dynamics, step)).text, hint);
}

int gp_integrate_batch(struct gp_integrator *integrator)
{
    const struct gp_walker_model *model = integrator->model;
    struct gp_walker_batch *batch = &integrator->batch;
    const bool prints_rows = gp_prints_rows(model);
    if (batch->count == 0) {
        return GP_OK;
    }
    struct cursor cursor = {.range = {.last_step = model->first_step, .is_first = true},
                            .range_steps = gp_first_range_steps(&integrator->tuning, batch->count),
                            .active = batch->count,
                            .failed_step = GP_NEVER};
    batch->stride = batch->count;
    for (bool is_done = false; !is_done;) {
        GP_TRY(advance(integrator, &cursor));
        is_done =
            batch->count == 0 || (model->output != GP_HISTOGRAM && cursor.active == 0) ||
            (cursor.range.last_step == model->last_step && cursor.samples == model->schedule.count);
        /* A single trajectory may not fit in memory, so it is printed as it grows. */
        if (prints_rows && (is_done || (model->output == GP_TRAJECTORIES && batch->stride == 1))) {
            GP_TRY(write_rows(integrator, &cursor));
        }
    }
    if (cursor.failed_step != GP_NEVER) {
        return report_divergence(integrator, cursor.failed_step);
    }
    integrator->steps_passed +=
        (double)(model->last_step - cursor.range.last_step) * (double)batch->stride;
    gp_summary_count(&integrator->summary, batch->count,
                     gp_has_stop_condition(model) ? cursor.active : 0);
    batch->first_walker += batch->count;
    batch->count = 0;
    batch->stride = 0;
    return GP_OK;
}

int gp_integrator_close(struct gp_integrator *integrator, int status)
{
    if (status == GP_OK) {
        gp_verbose_rate("computing", integrator->seconds, integrator->steps_taken, "steps");
    }
    free(integrator->batch.rows);
    free(integrator->batch.stops);
    free(integrator->trajectories);
    gp_summary_free(&integrator->summary);
    gp_backend_close(&integrator->backend, integrator);
    return gp_walker_rows_close(&integrator->rows, status);
}
