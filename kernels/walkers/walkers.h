/* The walkers' definitions that the CPU and the GPU share. */
#ifndef GP_WALKERS_KERNEL_H
#define GP_WALKERS_KERNEL_H

#include "kernels/common/portable.h"

/* The noise is fixed for all releases. For walker w and variable v, both from 0, the normals R(2 p)
 * and R(2 p + 1) are gp_normal_pair(gp_philox(key, w, GP_PLACE(p, v))). The standard exponentials
 * E(2 p) and E(2 p + 1), for walls, are gp_exponential of the low and the high half of the block at
 * GP_PLACE(p, GP_EXPONENTIAL_PLACE + v). The step from s to s + 1 takes R(s + 1) and E(s + 1), and
 * if it is Leimkuhler and Matthews's also R(s). R(0) gives a thermal velocity. */
enum { GP_EXPONENTIAL_PLACE = 64 };

/* What a step's program may read after the variables and the parameters: of each kind a value for
 * each position, and then one time. */
enum gp_step_input {
    GP_CARRIED_FORCE, /* at the present state, from the step before */
    GP_LAST_NORMAL,
    GP_NORMAL,
    GP_EXPONENTIAL,
    GP_NEXT_TIME
};

struct gp_dynamics {
    uint64_t key;
    double drift; /* the time step times the mobility */
    double sigma;
    /* The time step as a fraction, so that three steps of 0.1 end at 0.3. */
    double dt_numerator;
    double dt_denominator;
};

GP_INLINE double gp_time_at(const struct gp_dynamics *dynamics, uint64_t step)
{
    return (double)step * dynamics->dt_numerator / dynamics->dt_denominator;
}

/* A walker stops at the first step where its condition holds or it is not finite. This is the stop
 * step of one that is still active. */
#define GP_NEVER (~(uint64_t)0)

/* In this many steps the low word of the noise's counter comes round. A range ends one step short
 * of each multiple, so that the GPU can keep the high word constant. */
#define GP_COUNTER_PERIOD ((uint64_t)1 << 33)

/* A run is cut into ranges of steps, to keep launches short. No result depends on the cuts. */
struct gp_step_range {
    uint64_t first_step;
    uint64_t last_step;   /* less than 2^32 further, unless every walker has stopped */
    uint64_t samples;     /* steps in it, ends included, at which walkers are observed */
    uint64_t sample_step; /* the first such step */
    uint64_t every;
    bool is_first;
};

struct gp_range_result {
    uint64_t active;        /* walkers that have not stopped, if there is a condition */
    uint64_t stopped_steps; /* taken in this range by the walkers that stopped in it */
    uint64_t failure;       /* the lowest gp_pack_failure of a diverged walker, or GP_NEVER */
    uint64_t saw_nan;       /* 1 if the condition was NaN for some walker */
    uint32_t finals;        /* on the GPU: the lengths of the launch's arrays of these names */
    uint32_t retries;
};

GP_INLINE uint64_t gp_pack_failure(uint64_t index, uint64_t step, const struct gp_step_range *range)
{
    return index << 32 | (step - range->first_step);
}

/* The argument of the kernel in walk.cuh. Its arrays are on the GPU. */
struct gp_walk_launch {
    struct gp_dynamics dynamics;
    struct gp_step_range range;
    uint64_t first_walker;
    uint32_t count;
    uint32_t threads;
    const uint32_t *indices; /* each thread's walker; null for all in order */
    uint32_t *survivors;     /* gets the indices of the walkers still active, in any order */
    uint32_t *retries;       /* the threads whose work the quick kernel leaves to the careful one */
    const double *start;     /* the one row that all start from, or null */
    double *rows;
    uint64_t *stops;
    double *samples; /* [sample][observable][stride], by walker; or with `finals`, by thread */
    double *finals;  /* null, or [observable][count]: of the walkers that stop, in any order */
    uint64_t stride;
    struct gp_range_result *result;
};

enum { GP_WALK_THREADS = 128 };

#endif
