/* The walkers' CPU kernels. They work on a SIMD block: up to GP_REGISTER_LANES walkers at the same
 * step, one in each lane of the expression interpreter's registers. */
#pragma once

#include "kernels/expression/program.h"
#include "kernels/walkers/walkers.h"

/* The stochastic differential equation, with its stop condition and observables. */
struct gp_sde {
    struct gp_dynamics dynamics;
    size_t variables;
    size_t width;                /* the variables and the parameters */
    struct gp_program force;     /* the forces, then the biases */
    struct gp_program condition; /* no results if there is none */
    struct gp_program observe;
    size_t register_count; /* shared by the three programs */
};

/* The normals R(s) of step s are kept in slot s % GP_NOISE_SLOTS. */
enum { GP_NOISE_SLOTS = 3 };

/* Active walkers fill the first lanes, so that stopped ones cost nothing. */
struct gp_walker_block {
    uint64_t ids[GP_REGISTER_LANES];
    uint64_t stops[GP_REGISTER_LANES];
    double *registers;
    double *noise;      /* [slot][variable][lane] */
    double *ahead;      /* a single walker's future noise: [variable][even or odd][step pair] */
    uint64_t ahead_end; /* the first step pair past `ahead` */
    size_t count;
    size_t active;
    uint64_t step;
};

struct gp_walker_kernels {
    /* Call it after loading the lanes: it draws this step's noise and tests the stop condition. */
    void (*start)(const struct gp_sde *sde, struct gp_walker_block *block);
    void (*advance)(const struct gp_sde *sde, struct gp_walker_block *block, uint64_t target);
    /* Evaluates the observables in every lane. A stopped walker's time is that of its stop. */
    void (*observe)(const struct gp_sde *sde, struct gp_walker_block *block);
    /* Adds the moments of `count` lanes to `sums`, GP_MOMENT_WORDS long, atomically. */
    void (*add_moments)(const double *lanes, size_t count, uint64_t *sums);
};

GP_SIMD_DECLARE(struct gp_walker_kernels, gp_walker_kernels);
