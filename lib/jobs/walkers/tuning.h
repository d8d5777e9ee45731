/* The sizes of the walkers' batches and step ranges, and the cost model that chooses the device.
 * They affect speed and memory, and never a result. */
#pragma once

#include "lib/device/device.h"
#include "lib/jobs/walkers/model.h"

struct gp_walker_tuning {
    const struct gp_walker_model *model;
    size_t max_walkers;       /* the buffers' capacity, on either device */
    size_t max_sample_values; /* in one step range */
    size_t max_means;         /* in one step range */

    /* From gp_tune_for_cpu or gp_tune_for_gpu. */
    size_t batch_size;
    double parallel_walkers;   /* a smaller batch takes as long as one of this size */
    double first_range_work;   /* over all the batch's walkers */
    bool stopped_walkers_idle; /* each keeps its thread or lane until the end of the range */
    bool is_gpu;               /* a range is a launch, which must be brief */
};

/* For a job of that many walkers, or 0 if that is not known. */
struct gp_walker_tuning gp_tune_capacity(const struct gp_walker_model *model, uint64_t walkers);

/* The CPU does best with batches that stay in its caches, and the GPU with large ones. */
void gp_tune_for_cpu(struct gp_walker_tuning *tuning);
void gp_tune_for_gpu(struct gp_walker_tuning *tuning);

struct gp_cost gp_walker_cost(const struct gp_walker_tuning *tuning, uint64_t walkers);

/* How many samples of a batch of that size the buffers hold. */
size_t gp_max_range_samples(const struct gp_walker_tuning *tuning, size_t batch_size);

/* The length of a batch's first step range, and of the one after a range that took `seconds` and in
 * which that share of the walkers stopped. */
uint64_t gp_first_range_steps(const struct gp_walker_tuning *tuning, size_t batch_size);
uint64_t gp_next_range_steps(const struct gp_walker_tuning *tuning, uint64_t steps, double seconds,
                             double stopped_share);
