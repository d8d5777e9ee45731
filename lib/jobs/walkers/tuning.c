#include "lib/jobs/walkers/tuning.h"

enum {
    CROWD_VALUES = 1 << 22,
    TRACK_VALUES = 1 << 23,
    LEG_VALUES = 1 << 25,
    LEG_MEANS = 1 << 12,
    MIN_FLOCKS_A_THREAD = 16,
    MIN_LEG = 16, /* a leg costs about two steps to start */
    MAX_LEG = 1 << 30,
    GPU_THREADS = 40000 /* fewer leave an H100 waiting on each thread's own arithmetic */
};

/* Work is counted as in kernels/expression/program.h. The times are from tests/bench/walkers.sh. */
#define NOISE_WORK 30.0
#define UPDATE_WORK 4.0
#define SAMPLE_WORK 60.0
#define CPU_SECONDS_FOR_WORK 6.5e-11
#define GPU_SECONDS_FOR_WORK 9.5e-14
#define COMPILING_SECONDS 0.3
#define COMPILING_SECONDS_FOR_INSTRUCTION 1.5e-3
#define COPYING_SECONDS_FOR_VALUE 1.5e-9

#define CPU_LEG_SECONDS 0.1
#define GPU_LEG_SECONDS 0.005 /* on an H100; a GPU with slow doubles takes 50 times as long */
#define SHORT_LEG_SECONDS 0.05

static size_t clamp(double wanted, size_t least, size_t most)
{
    return wanted > (double)most || least > most ? most
           : wanted < (double)least              ? least
                                                 : (size_t)wanted;
}

static double step_work(const struct gp_model *model)
{
    const struct gp_motion *motion = &model->motion;
    const double each = UPDATE_WORK + (motion->dynamics.sigma != 0 ? NOISE_WORK : 0);
    const double sample = motion->observe.cost + SAMPLE_WORK * (double)motion->observe.result_count;
    return motion->force.cost + motion->condition.cost + each * (double)motion->variables +
           (model->schedule.count > 1 ? sample / (double)model->schedule.every : 0);
}

static double walker_work(const struct gp_model *model)
{
    return step_work(model) * (double)(model->last_step - model->first_step + 2);
}

struct gp_room gp_plan_room(const struct gp_model *model, uint64_t walkers)
{
    const size_t observables = model->motion.observe.result_count;
    const size_t width = model->motion.width > observables ? model->motion.width : observables;
    const double series = (double)model->schedule.count * (double)observables;
    const bool has_tracks = model->outcome == GP_TRACKS;
    /* Tracks are printed walker by walker, so a crowd of several must keep all of them. */
    const size_t most =
        clamp(has_tracks ? TRACK_VALUES / series : INFINITY, 1, CROWD_VALUES / width);
    struct gp_room room = {.walkers = walkers ? clamp((double)walkers, 1, most) : most};
    room.sample_values =
        clamp(series * (double)room.walkers, 0, has_tracks ? TRACK_VALUES : LEG_VALUES);
    room.means = model->outcome == GP_MEANS ? clamp(series, 0, LEG_MEANS) : 0;
    return room;
}

size_t gp_plan_leg_samples(const struct gp_model *model, const struct gp_room *room, size_t crowd)
{
    const size_t observables = model->motion.observe.result_count;
    const size_t series = room->sample_values / crowd;
    return observables ? (room->means && room->means < series ? room->means : series) / observables
                       : 0;
}

size_t gp_plan_crowd(const struct gp_model *model, const struct gp_room *room, bool use_gpu)
{
    const size_t round = (size_t)gp_threads() * GP_REGISTER_LANES;
    const double flocks =
        CPU_LEG_SECONDS / CPU_SECONDS_FOR_WORK / walker_work(model) / GP_REGISTER_LANES;
    const size_t walkers = round * clamp(flocks, MIN_FLOCKS_A_THREAD, CROWD_VALUES);
    return use_gpu || room->walkers < walkers ? room->walkers : walkers;
}

struct gp_cost gp_plan_cost(const struct gp_model *model, const struct gp_room *room,
                            uint64_t walkers)
{
    const struct gp_motion *motion = &model->motion;
    const double crowds = ceil((double)walkers / (double)room->walkers);
    const double crowd = (double)walkers / crowds;
    const double walking =
        GPU_SECONDS_FOR_WORK * walker_work(model) * crowds * fmax(crowd, GPU_THREADS);
    const double compiling =
        COMPILING_SECONDS +
        COMPILING_SECONDS_FOR_INSTRUCTION *
            (double)(motion->force.length + motion->condition.length + motion->observe.length);
    const double values = model->outcome == GP_TRACKS ? (double)model->schedule.count + 1
                                                      : model->outcome == GP_FINAL_ROWS;
    const double copying = COPYING_SECONDS_FOR_VALUE * (double)(walkers * motion->width) * values;
    const double total = walking + compiling + copying;
    return (struct gp_cost){.cpu_seconds =
                                CPU_SECONDS_FOR_WORK * walker_work(model) * (double)walkers,
                            .gpu_seconds = total,
                            .double_share = walking / total,
                            .gpu_bytes = gp_gpu_walkers_bytes(model, room)};
}

uint64_t gp_plan_first_leg(const struct gp_model *model, size_t crowd, bool use_gpu)
{
    const double share = fmax((double)crowd / gp_threads(), GP_REGISTER_LANES);
    const double work =
        use_gpu ? GPU_LEG_SECONDS / GPU_SECONDS_FOR_WORK / fmax((double)crowd, GPU_THREADS)
                : CPU_LEG_SECONDS / CPU_SECONDS_FOR_WORK / share;
    /* A thread of the GPU idles from its walker's halt to the leg's end, so feel the way. */
    const bool starts_short = use_gpu && gp_model_has_condition(model);
    return clamp(starts_short ? 0 : work / step_work(model), MIN_LEG, MAX_LEG);
}

uint64_t gp_plan_next_leg(uint64_t steps, double seconds, double halted_share)
{
    const double factor = halted_share > 0.4                                  ? 0.5
                          : halted_share < 0.1 && seconds < SHORT_LEG_SECONDS ? 2
                                                                              : 1;
    return clamp((double)steps * factor, MIN_LEG, MAX_LEG);
}
