/* The options, checked and turned into programs and numbers. */
#ifndef GP_WALKERS_MODEL_H
#define GP_WALKERS_MODEL_H

#include "kernels/walkers/block.h"
#include "lib/jobs/walkers/walkers.h"

enum gp_outcome { GP_FINAL_ROWS, GP_TRACKS, GP_MEANS, GP_HISTOGRAM };

/* The steps at which the walkers are observed. */
struct gp_schedule {
    uint64_t first_step;
    uint64_t every;
    uint64_t count;
};

struct gp_model {
    struct gp_motion motion;
    enum gp_outcome outcome;
    uint64_t first_step;
    uint64_t last_step;
    struct gp_schedule schedule;
    /* The variables', then those of the parameters that are columns. */
    char *names[GP_MAX_VARIABLES + GP_MAX_COLUMN_PARAMETERS];
    const char *parameter_columns[GP_MAX_COLUMN_PARAMETERS];
    double start[GP_MAX_VARIABLES];
};

/* Free it even if this fails. */
int gp_model_make(struct gp_model *model, const struct gp_walker_options *options, uint64_t seed);

static inline bool gp_model_has_condition(const struct gp_model *model)
{
    return model->motion.condition.result_count > 0;
}

static inline bool gp_model_prints_rows(const struct gp_model *model)
{
    return model->outcome == GP_FINAL_ROWS || model->outcome == GP_TRACKS;
}

/* The start and every so many steps after it; or, if `every` is 0, the end alone. */
static inline struct gp_schedule gp_schedule_of(uint64_t from_step, uint64_t steps, uint64_t every)
{
    return every ? (struct gp_schedule){from_step, every, steps / every + 1}
                 : (struct gp_schedule){from_step + steps, 1, 1};
}

static inline uint64_t gp_sample_step(const struct gp_schedule *schedule, uint64_t sample)
{
    return schedule->first_step + sample * schedule->every;
}

/* Sets the two parts of the time step. */
void gp_set_time_step(struct gp_dynamics *dynamics, double time_step);

void gp_model_free(struct gp_model *model);

#endif
