/* The walkers' model: the options, checked and compiled into programs, steps and names. */
#pragma once

#include "kernels/walkers/block.h"
#include "lib/jobs/walkers/equation.h"

enum gp_walker_output { GP_FINAL_ROWS, GP_TRAJECTORIES, GP_MEANS, GP_HISTOGRAM };

/* The steps at which the walkers are observed. */
struct gp_sample_schedule {
    uint64_t first_step;
    uint64_t every;
    uint64_t count;
};

struct gp_walker_model {
    const struct gp_walker_options *options;
    struct gp_equation equation;
    struct gp_sde sde;
    enum gp_walker_output output;
    uint64_t first_step;
    uint64_t last_step;
    struct gp_sample_schedule schedule;
};

/* Free it even if this fails. */
int gp_walker_model_make(struct gp_walker_model *model, const struct gp_walker_options *options);

static inline bool gp_has_stop_condition(const struct gp_walker_model *model)
{
    return model->sde.condition.result_count > 0;
}

static inline bool gp_prints_rows(const struct gp_walker_model *model)
{
    return model->output == GP_FINAL_ROWS || model->output == GP_TRAJECTORIES;
}

/* Samples at the start and every `every` steps after it; or, if that is 0, only at the end. */
static inline struct gp_sample_schedule gp_schedule_of(uint64_t from_step, uint64_t steps,
                                                       uint64_t every)
{
    return every ? (struct gp_sample_schedule){from_step, every, steps / every + 1}
                 : (struct gp_sample_schedule){from_step + steps, 1, 1};
}

static inline uint64_t gp_sample_step(const struct gp_sample_schedule *schedule, uint64_t sample)
{
    return schedule->first_step + sample * schedule->every;
}

/* Stores the time step as a decimal fraction, if it is a short one. */
void gp_set_time_step(struct gp_dynamics *dynamics, double time_step);

void gp_walker_model_free(struct gp_walker_model *model);
