/* The walkers' CPU kernels. They work on a SIMD block: up to GP_REGISTER_LANES walkers at the same
 * step, one in each lane of the expression interpreter's registers. */
#pragma once

#include "kernels/expression/program.h"
#include "kernels/walkers/walkers.h"

/* The stochastic differential equation, with its stop condition and observables. */
struct gp_sde {
    struct gp_dynamics dynamics;
    size_t positions;
    size_t variables; /* the positions, then any velocities */
    size_t width;     /* the variables and the parameters */
    uint64_t normals; /* a bit for each position whose normals are used */
    uint64_t exponentials;
    bool reads_last_normals;

    /* The step's results are the next variables, then any carried forces. But the plain step of
     * Leimkuhler and Matthews is fused into the kernels, and takes the forces, then the biases. */
    bool is_fused;
    struct gp_program step;
    /* Each of the next three has no results if it is not needed. */
    struct gp_program start;     /* the first variables, from those given and R(0) */
    struct gp_program carry;     /* the carried forces, before a range's first step */
    struct gp_program condition; /* its first result is for after a step, its last for the start */
    struct gp_program observe;
    size_t register_count; /* shared by the programs */
};

/* The rows of noise for one step: each position's normal, then if any is used its exponential. */
static inline size_t gp_noise_rows(const struct gp_sde *sde)
{
    return sde->exponentials ? 2 * sde->positions : sde->positions;
}

/* The noise of step s is kept in slot s % GP_NOISE_SLOTS. */
enum { GP_NOISE_SLOTS = 3 };

/* Active walkers fill the first lanes, so that stopped ones cost nothing. */
struct gp_walker_block {
    uint64_t ids[GP_REGISTER_LANES];
    uint64_t stops[GP_REGISTER_LANES];
    double *registers;
    double *noise;      /* [slot][row][lane] */
    double *ahead;      /* a single walker's future noise: [row][even or odd][step pair] */
    uint64_t ahead_end; /* the first step pair past `ahead` */
    size_t count;
    size_t active;
    uint64_t step;
    bool saw_nan; /* in the condition */
};

struct gp_walker_kernels {
    /* Call it after loading the lanes, to draw this step's noise. If `is_first`, it also completes
     * the variables and tests the stop condition. */
    void (*start)(const struct gp_sde *sde, struct gp_walker_block *block, bool is_first);
    void (*advance)(const struct gp_sde *sde, struct gp_walker_block *block, uint64_t target);
    /* Evaluates the observables in every lane. A stopped walker's time is that of its stop. */
    void (*observe)(const struct gp_sde *sde, struct gp_walker_block *block);
    /* Adds the moments of the lanes from `first` to before `end` to `sums`, GP_MOMENT_WORDS long,
     * atomically. */
    void (*add_moments)(const double *lanes, size_t first, size_t end, uint64_t *sums);
};

GP_SIMD_DECLARE(struct gp_walker_kernels, gp_walker_kernels);
