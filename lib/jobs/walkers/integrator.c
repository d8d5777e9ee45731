#include "lib/jobs/walkers/integrator.h"

#include "kernels/walkers/moments.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/walkers/tuning.h"

#include <inttypes.h>

/* Where a crowd has got to. */
struct position {
    struct gp_leg leg; /* the latest */
    uint64_t pace;     /* steps a leg */
    uint64_t samples;
    uint64_t samples_written;
    uint64_t walking;
    uint64_t failed_step;
};

int gp_march_open(struct gp_march *march, const struct gp_model *model, uint64_t walkers)
{
    const double steps = (double)(model->last_step - model->first_step);
    *march = (struct gp_march){.model = model,
                               .room = gp_plan_room(model, walkers),
                               .progress = gp_progress_start("steps", (double)walkers * steps)};
    GP_TRY(GP_ALLOCATE(march->crowd.rows, march->room.walkers * model->motion.width));
    if (gp_model_has_condition(model)) {
        GP_TRY(GP_ALLOCATE(march->crowd.stops, march->room.walkers));
    }
    return model->outcome == GP_TRACKS ? GP_ALLOCATE(march->tracks, march->room.sample_values)
                                       : GP_OK;
}

int gp_march_choose_device(struct gp_march *march, uint64_t walkers)
{
    if (march->use_gpu) {
        return GP_OK;
    }
    const struct gp_cost cost = gp_plan_cost(march->model, &march->room, walkers ? walkers : 1);
    GP_TRY(gp_device_choose(&cost, &march->use_gpu));
    const int status = march->use_gpu ? gp_gpu_walkers_open(&march->gpu, march->model, &march->room,
                                                            &march->summary.histogram)
                                      : GP_OK;
    if (status == GP_OK) {
        return GP_OK;
    }
    gp_gpu_walkers_free(&march->gpu);
    GP_TRY(gp_device_fall_back(status));
    return gp_device_choose(&cost, &march->use_gpu);
}

static void plan_leg(const struct gp_march *march, struct position *position)
{
    const struct gp_model *model = march->model;
    const struct gp_schedule *schedule = &model->schedule;
    struct gp_leg *leg = &position->leg;
    const uint64_t left = model->last_step - leg->last_step;
    leg->first_step = leg->last_step;
    leg->last_step += position->walking > 0 && position->pace < left ? position->pace : left;
    leg->sample_step = gp_sample_step(schedule, position->samples);
    leg->every = schedule->every;
    leg->samples = 0;
    if (position->samples < schedule->count && leg->sample_step <= leg->last_step) {
        const uint64_t most = gp_plan_leg_samples(model, &march->room, march->crowd.stride);
        leg->samples = (leg->last_step - leg->sample_step) / leg->every + 1;
        if (leg->samples > most) {
            leg->samples = most;
            leg->last_step = leg->sample_step + (most - 1) * leg->every;
        }
    }
}

static int run_leg(struct gp_march *march, const struct position *position,
                   struct gp_leg_result *result)
{
    const struct gp_model *model = march->model;
    const size_t observables = model->motion.observe.result_count;
    struct gp_sinks sinks = {.histogram = &march->summary.histogram};
    if (model->outcome == GP_TRACKS) {
        const size_t held = position->samples - position->samples_written;
        sinks.tracks = march->tracks + held * observables * march->crowd.stride;
    } else if (model->outcome == GP_MEANS) {
        sinks.moments = march->summary.moments + position->samples * observables * GP_MOMENT_WORDS;
    }
    GP_TRY(march->use_gpu
               ? gp_gpu_walk(&march->gpu, model, &march->crowd, &position->leg, &sinks, result)
               : gp_cpu_walk(&march->cpu, model, &march->crowd, &position->leg, &sinks, result));
    for (size_t sum = 0; sinks.moments && sum < 2 * position->leg.samples * observables; sum++) {
        gp_exact_carry(sinks.moments + sum * GP_EXACT_WORDS);
    }
    return GP_OK;
}

/* After a failure the walkers before the failed one go on, since one of them may yet fail: which is
 * named must not depend on the crowds or the legs. */
static int take_leg(struct gp_march *march, struct position *position)
{
    struct gp_leg *leg = &position->leg;
    struct gp_leg_result result;
    const double started = gp_now();
    plan_leg(march, position);
    GP_TRY(run_leg(march, position, &result));
    if (result.failure != GP_NEVER) {
        march->crowd.count = result.failure >> 32; /* as gp_failure packs them */
        position->failed_step = leg->first_step + (uint32_t)result.failure;
    }
    const double seconds = gp_now() - started;
    const uint64_t steps = leg->last_step - leg->first_step;
    const double halted = (double)(position->walking - result.walking);
    march->seconds += seconds;
    march->steps_taken += (double)steps * (double)result.walking + (double)result.last_steps;
    march->steps_passed += (double)steps * (double)march->crowd.stride;
    gp_progress_update(&march->progress, march->steps_passed);
    if (steps == position->pace) {
        position->pace = gp_plan_next_leg(steps, seconds,
                                          march->use_gpu ? halted / (double)position->walking : 0);
    }
    position->samples += leg->samples;
    position->walking = result.walking;
    leg->is_first = false;
    return GP_OK;
}

static int write_rows(struct gp_march *march, struct position *position)
{
    const struct gp_model *model = march->model;
    if (march->use_gpu) {
        GP_TRY(gp_gpu_fetch(&march->gpu, model, &march->crowd));
    }
    if (model->outcome == GP_FINAL_ROWS) {
        return gp_write_final_rows(&march->rows, model, &march->crowd);
    }
    const struct gp_span samples = {position->samples_written,
                                    position->samples - position->samples_written};
    position->samples_written = position->samples;
    return gp_write_tracks(&march->rows, model, &march->crowd, march->tracks, samples,
                           position->failed_step);
}

static int refuse_walker(const struct gp_march *march, uint64_t step)
{
    const struct gp_model *model = march->model;
    return GP_FAIL("walker %" PRIu64 " is not finite after step %" PRIu64 " (t = %s); %stry a "
                   "smaller --dt",
                   march->crowd.first_walker + march->crowd.count + 1, step,
                   gp_show(gp_time_at(&model->motion.dynamics, step)).text,
                   step == model->first_step + 1 ? "see that the force is finite at its start, or "
                                                 : "");
}

int gp_march_crowd(struct gp_march *march)
{
    const struct gp_model *model = march->model;
    struct gp_crowd *crowd = &march->crowd;
    const bool prints_rows = gp_model_prints_rows(model);
    struct position position = {.leg = {.last_step = model->first_step, .is_first = true},
                                .pace = gp_plan_first_leg(model, crowd->count, march->use_gpu),
                                .walking = crowd->count,
                                .failed_step = GP_NEVER};
    crowd->stride = crowd->count;
    for (bool is_done = crowd->count == 0; !is_done;) {
        GP_TRY(take_leg(march, &position));
        is_done = crowd->count == 0 || (prints_rows && position.walking == 0) ||
                  (position.leg.last_step == model->last_step &&
                   position.samples == model->schedule.count);
        /* A lone walker's track may be longer than memory, and can be printed as it grows. */
        if (prints_rows && (is_done || (model->outcome == GP_TRACKS && crowd->stride == 1))) {
            GP_TRY(write_rows(march, &position));
        }
    }
    if (position.failed_step != GP_NEVER) {
        return refuse_walker(march, position.failed_step);
    }
    march->steps_passed +=
        (double)(model->last_step - position.leg.last_step) * (double)crowd->stride;
    march->summary.walkers += crowd->count;
    march->summary.unstopped += gp_model_has_condition(model) ? position.walking : 0;
    crowd->first_walker += crowd->count;
    crowd->count = 0;
    crowd->stride = 0;
    return GP_OK;
}

int gp_march_close(struct gp_march *march, int status)
{
    if (status == GP_OK) {
        gp_verbose_rate("computing", march->seconds, march->steps_taken, "steps");
    }
    free(march->crowd.rows);
    free(march->crowd.stops);
    free(march->tracks);
    gp_summary_free(&march->summary);
    gp_cpu_walkers_free(&march->cpu);
    gp_gpu_walkers_free(&march->gpu);
    return gp_walker_rows_close(&march->rows, status);
}
