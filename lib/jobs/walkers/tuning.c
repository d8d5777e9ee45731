#include "lib/jobs/walkers/tuning.h"

enum {
    MAX_BATCH_VALUES = 1 << 22,
    MAX_TRAJECTORY_VALUES = 1 << 23,
    MAX_RANGE_VALUES = 1 << 25,
    MAX_RANGE_MEANS = 1 << 12,
    MIN_BLOCKS_PER_THREAD = 16,
    MIN_RANGE_STEPS = 16, /* a leg costs about two steps to start */
    MAX_RANGE_STEPS = 1 << 30,
    GPU_THREADS = 40000 /* fewer leave an H100 waiting on each thread's own arithmetic */
};

/* Work is counted as in kernels/expression/program.h. The times are from tests/bench/walkers.sh. */
#define NOISE_WORK 30.0
#define UPDATE_WORK 4.0
#define SAMPLE_WORK 60.0
#define CPU_SECONDS_PER_WORK 6.5e-11
#define GPU_SECONDS_PER_WORK 9.5e-14
#define COMPILING_SECONDS 0.3
#define COMPILING_SECONDS_PER_INSTRUCTION 1.5e-3
#define COPYING_SECONDS_PER_VALUE 1.5e-9

#define CPU_RANGE_SECONDS 0.1
#define GPU_RANGE_SECONDS 0.005 /* on an H100; a GPU with slow doubles takes 50 times as long */
#define SHORT_RANGE_SECONDS 0.05

static size_t clamp(double wanted, size_t low, size_t high)
{
    return wanted > (double)high || low > high ? high : wanted < (double)low ? low : (size_t)wanted;
}

static double step_work(const struct gp_walker_model *model)
{
    const struct gp_sde *sde = &model->sde;
    const double each = UPDATE_WORK + (sde->dynamics.sigma != 0 ? NOISE_WORK : 0);
    const double sample = sde->observe.cost + SAMPLE_WORK * (double)sde->observe.result_count;
    return sde->force.cost + sde->condition.cost + each * (double)sde->variables +
           (model->schedule.count > 1 ? sample / (double)model->schedule.every : 0);
}

static double walker_work(const struct gp_walker_model *model)
{
    return step_work(model) * (double)(model->last_step - model->first_step + 2);
}

struct gp_walker_capacity gp_choose_capacity(const struct gp_walker_model *model, uint64_t walkers)
{
    const size_t observables = model->sde.observe.result_count;
    const size_t width = model->sde.width > observables ? model->sde.width : observables;
    const double series = (double)model->schedule.count * (double)observables;
    const bool has_trajectories = model->output_kind == GP_TRAJECTORIES;
    /* Tracks are printed walker by walker, so a crowd of several must keep all of them. */
    const size_t high = clamp(has_trajectories ? MAX_TRAJECTORY_VALUES / series : INFINITY, 1,
                              MAX_BATCH_VALUES / width);
    struct gp_walker_capacity capacity = {.walkers =
                                              walkers ? clamp((double)walkers, 1, high) : high};
    capacity.sample_values = clamp(series * (double)capacity.walkers, 0,
                                   has_trajectories ? MAX_TRAJECTORY_VALUES : MAX_RANGE_VALUES);
    capacity.means = model->output_kind == GP_MEANS ? clamp(series, 0, MAX_RANGE_MEANS) : 0;
    return capacity;
}

size_t gp_max_range_samples(const struct gp_walker_model *model,
                            const struct gp_walker_capacity *capacity, size_t batch)
{
    const size_t observables = model->sde.observe.result_count;
    const size_t series = capacity->sample_values / batch;
    return observables ? (capacity->means && capacity->means < series ? capacity->means : series) /
                             observables
                       : 0;
}

size_t gp_plan_crowd(const struct gp_walker_model *model, const struct gp_walker_capacity *capacity,
                     bool use_gpu)
{
    const size_t lanes = (size_t)gp_threads() * GP_REGISTER_LANES;
    const double blocks =
        CPU_RANGE_SECONDS / CPU_SECONDS_PER_WORK / walker_work(model) / GP_REGISTER_LANES;
    const size_t walkers = lanes * clamp(blocks, MIN_BLOCKS_PER_THREAD, MAX_BATCH_VALUES);
    return use_gpu || capacity->walkers < walkers ? capacity->walkers : walkers;
}

struct gp_cost gp_walker_cost(const struct gp_walker_model *model,
                              const struct gp_walker_capacity *capacity, uint64_t walkers)
{
    const struct gp_sde *sde = &model->sde;
    const double batches = ceil((double)walkers / (double)capacity->walkers);
    const double batch = (double)walkers / batches;
    const double stepping =
        GPU_SECONDS_PER_WORK * walker_work(model) * batches * fmax(batch, GPU_THREADS);
    const double compiling =
        COMPILING_SECONDS +
        COMPILING_SECONDS_PER_INSTRUCTION *
            (double)(sde->force.length + sde->condition.length + sde->observe.length);
    const double values = model->output_kind == GP_TRAJECTORIES
                              ? (double)model->schedule.count + 1
                              : model->output_kind == GP_FINAL_ROWS;
    const double copying = COPYING_SECONDS_PER_VALUE * (double)(walkers * sde->width) * values;
    const double total = stepping + compiling + copying;
    return (struct gp_cost){.cpu_seconds =
                                CPU_SECONDS_PER_WORK * walker_work(model) * (double)walkers,
                            .gpu_seconds = total,
                            .double_share = stepping / total,
                            .gpu_bytes = gp_gpu_walkers_bytes(model, capacity)};
}

uint64_t gp_first_range_steps(const struct gp_walker_model *model, size_t batch, bool use_gpu)
{
    const double share = fmax((double)batch / gp_threads(), GP_REGISTER_LANES);
    const double work =
        use_gpu ? GPU_RANGE_SECONDS / GPU_SECONDS_PER_WORK / fmax((double)batch, GPU_THREADS)
                : CPU_RANGE_SECONDS / CPU_SECONDS_PER_WORK / share;
    /* A thread of the GPU idles from its walker's halt to the leg's end, so feel the way. */
    const bool starts_short = use_gpu && gp_has_stop_condition(model);
    return clamp(starts_short ? 0 : work / step_work(model), MIN_RANGE_STEPS, MAX_RANGE_STEPS);
}

uint64_t gp_next_range_steps(uint64_t steps, double seconds, double stopped_share)
{
    const double factor = stopped_share > 0.4                                    ? 0.5
                          : stopped_share < 0.1 && seconds < SHORT_RANGE_SECONDS ? 2
                                                                                 : 1;
    return clamp((double)steps * factor, MIN_RANGE_STEPS, MAX_RANGE_STEPS);
}
