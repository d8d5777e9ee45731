/* How many walkers go at once, how far, and at what cost. No result depends on any of it. */
#ifndef GP_WALKERS_TUNING_H
#define GP_WALKERS_TUNING_H

#include "lib/device/device.h"
#include "lib/jobs/walkers/backend.h"

/* For a job of that many walkers, or 0 if that is not known. */
struct gp_walker_capacity gp_choose_capacity(const struct gp_walker_model *model, uint64_t walkers);

/* The most samples in one leg of a crowd of that size. */
size_t gp_max_range_samples(const struct gp_walker_model *model,
                            const struct gp_walker_capacity *capacity, size_t batch);

/* The CPU does best with crowds that stay in its caches, and the GPU with the largest. */
size_t gp_plan_crowd(const struct gp_walker_model *model, const struct gp_walker_capacity *capacity,
                     bool use_gpu);

struct gp_cost gp_walker_cost(const struct gp_walker_model *model,
                              const struct gp_walker_capacity *capacity, uint64_t walkers);

/* The steps of a crowd's first leg, and of the one after a leg that took `seconds` and in which
 * that share of the walkers halted. */
uint64_t gp_first_range_steps(const struct gp_walker_model *model, size_t batch, bool use_gpu);
uint64_t gp_next_range_steps(uint64_t steps, double seconds, double stopped_share);

#endif
