#include "lib/jobs/walkers/tuning.h"

#include "kernels/walkers/moments.h"
#include "lib/base/parallel.h"

enum {
    MAX_BATCH_VALUES = 1 << 22,
    MAX_TRAJECTORY_VALUES = 1 << 23,
    MAX_RANGE_VALUES = 1 << 25,
    MAX_RANGE_MEANS = 1 << 12,
    MIN_BLOCKS_PER_THREAD = 16,
    REGROUPED_BLOCKS = 256,
    SHORT_RANGE_STEPS = 16, /* starting a range costs about two steps */
    MAX_RANGE_STEPS = 1 << 30,
    GPU_THREADS = 40000,    /* an H100 needs this many to hide arithmetic latency */
    MIN_GPU_BATCH = 1 << 18 /* with fewer, the last wave of blocks leaves much of it idle */
};

/* Work is in multiplications, as in GP_OPERATIONS. The times are from tests/bench/walkers.sh. */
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
#define LONG_RANGE_SECONDS 0.25 /* a display's watchdog ends a launch of a few seconds */

static size_t clamp(double wanted, size_t low, size_t high)
{
    return wanted > (double)high || low > high ? high : wanted < (double)low ? low : (size_t)wanted;
}

static double step_work(const struct gp_walker_model *model)
{
    const struct gp_sde *sde = &model->sde;
    const int draws = __builtin_popcountll(sde->normals) + __builtin_popcountll(sde->exponentials);
    const double update = UPDATE_WORK * (double)sde->variables + NOISE_WORK * draws;
    const double sample = sde->observe.cost + SAMPLE_WORK * (double)sde->observe.result_count;
    return sde->step.cost + sde->condition.cost + update +
           (model->schedule.count > 1 ? sample / (double)model->schedule.every : 0);
}

static double walker_work(const struct gp_walker_model *model)
{
    return step_work(model) * (double)(model->last_step - model->first_step + 2);
}

struct gp_walker_tuning gp_tune_capacity(const struct gp_walker_model *model, uint64_t walkers)
{
    const size_t observables = model->sde.observe.result_count;
    const size_t width = model->sde.width > observables ? model->sde.width : observables;
    const double series = (double)model->schedule.count * (double)observables;
    /* Trajectories are printed walker by walker, so a batch of several must hold them whole. */
    const bool holds_all = model->output == GP_TRAJECTORIES;
    const size_t max_values = holds_all ? MAX_TRAJECTORY_VALUES : MAX_RANGE_VALUES;
    const size_t limit =
        clamp(holds_all ? (double)max_values / series : INFINITY, 1, MAX_BATCH_VALUES / width);
    struct gp_walker_tuning tuning = {.model = model};
    tuning.max_walkers = walkers ? clamp((double)walkers, 1, limit) : limit;
    tuning.max_sample_values = clamp(series * (double)tuning.max_walkers, 0, max_values);
    tuning.max_means = model->output == GP_MEANS ? clamp(series, 0, MAX_RANGE_MEANS) : 0;
    return tuning;
}

void gp_tune_for_cpu(struct gp_walker_tuning *tuning)
{
    const size_t lanes = (size_t)gp_threads() * GP_REGISTER_LANES;
    const double work = CPU_RANGE_SECONDS / CPU_SECONDS_PER_WORK;
    const double blocks = work / walker_work(tuning->model) / GP_REGISTER_LANES;
    /* A sample costs a block much the same however few are active in it. So the survivors of a
     * large batch are regrouped often. */
    tuning->stopped_walkers_idle = tuning->max_means > 0 && tuning->model->schedule.count > 1 &&
                                   gp_has_stop_condition(tuning->model);
    const size_t least = tuning->stopped_walkers_idle ? REGROUPED_BLOCKS : MIN_BLOCKS_PER_THREAD;
    const size_t walkers = lanes * clamp(blocks, least, MAX_BATCH_VALUES);
    tuning->batch_size = walkers < tuning->max_walkers ? walkers : tuning->max_walkers;
    tuning->parallel_walkers = (double)lanes;
    tuning->first_range_work = work * gp_threads();
    tuning->is_gpu = false;
}

void gp_tune_for_gpu(struct gp_walker_tuning *tuning)
{
    const double work = GPU_RANGE_SECONDS / GPU_SECONDS_PER_WORK;
    const double short_range =
        SHORT_RANGE_STEPS * step_work(tuning->model) + tuning->model->sde.observe.cost;
    /* Long expressions get batches small enough for a short range to be quick. */
    tuning->batch_size = clamp(work / short_range, MIN_GPU_BATCH, tuning->max_walkers);
    tuning->parallel_walkers = GPU_THREADS;
    tuning->first_range_work = work;
    tuning->stopped_walkers_idle = gp_has_stop_condition(tuning->model);
    tuning->is_gpu = true;
}

static size_t gpu_bytes(const struct gp_walker_tuning *tuning)
{
    const struct gp_sde *sde = &tuning->model->sde;
    const size_t for_stops = 2 + (tuning->max_means ? sde->observe.result_count : 0);
    const size_t each = sde->width + 1 + (gp_has_stop_condition(tuning->model) ? for_stops : 0);
    const size_t sample_words = tuning->max_sample_values + tuning->max_means * GP_MOMENT_WORDS;
    return (tuning->max_walkers * each + sample_words) * sizeof(double);
}

struct gp_cost gp_walker_cost(const struct gp_walker_tuning *tuning, uint64_t walkers)
{
    const struct gp_walker_model *model = tuning->model;
    const struct gp_sde *sde = &model->sde;
    const double work = walker_work(model);
    const double batches = ceil((double)walkers / (double)tuning->max_walkers);
    const double threads = fmax((double)walkers / batches, GPU_THREADS);
    const double stepping = GPU_SECONDS_PER_WORK * work * batches * threads;
    const double length = (double)(sde->step.length + sde->condition.length + sde->observe.length);
    const double compiling = COMPILING_SECONDS + COMPILING_SECONDS_PER_INSTRUCTION * length;
    const double rows = model->output == GP_TRAJECTORIES ? (double)model->schedule.count + 1
                                                         : model->output == GP_FINAL_ROWS;
    const double copying = COPYING_SECONDS_PER_VALUE * (double)(walkers * sde->width) * rows;
    const double total = stepping + compiling + copying;
    return (struct gp_cost){.cpu_seconds = CPU_SECONDS_PER_WORK * work * (double)walkers,
                            .gpu_seconds = total,
                            .double_share = stepping / total,
                            .gpu_bytes = gpu_bytes(tuning)};
}

size_t gp_max_range_samples(const struct gp_walker_tuning *tuning, size_t batch_size)
{
    const size_t observables = tuning->model->sde.observe.result_count;
    const size_t fit = tuning->max_sample_values / batch_size;
    const size_t series = tuning->max_means && tuning->max_means < fit ? tuning->max_means : fit;
    return observables ? series / observables : 0;
}

uint64_t gp_first_range_steps(const struct gp_walker_tuning *tuning, size_t batch_size)
{
    const double work =
        tuning->first_range_work / fmax((double)batch_size, tuning->parallel_walkers);
    /* Where stopped walkers waste threads, start short until it is known how soon they stop. */
    const double steps = work / step_work(tuning->model);
    return clamp(tuning->stopped_walkers_idle ? fmin(steps, SHORT_RANGE_STEPS) : steps,
                 tuning->is_gpu ? 1 : SHORT_RANGE_STEPS, MAX_RANGE_STEPS);
}

uint64_t gp_next_range_steps(const struct gp_walker_tuning *tuning, uint64_t steps, double seconds,
                             double stopped_share)
{
    const double idle = tuning->stopped_walkers_idle ? stopped_share : 0;
    if (tuning->is_gpu && seconds > LONG_RANGE_SECONDS) {
        return clamp((double)steps * LONG_RANGE_SECONDS / 2 / seconds, 1, MAX_RANGE_STEPS);
    }
    if (idle > 0.4 && steps / 2 >= SHORT_RANGE_STEPS) {
        return steps / 2;
    }
    return idle < 0.1 && seconds < SHORT_RANGE_SECONDS && steps < MAX_RANGE_STEPS ? 2 * steps
                                                                                  : steps;
}
