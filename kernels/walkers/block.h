/* Walkers on the CPU: a flock is as many as a register has lanes, all at one step. */
#ifndef GP_KERNELS_WALKERS_BLOCK_H
#define GP_KERNELS_WALKERS_BLOCK_H

#include "kernels/expression/program.h"
#include "kernels/walkers/walkers.h"

/* What moves the walkers. The programs share registers. */
struct gp_sde {
    struct gp_dynamics dynamics;
    size_t variables;
    size_t width;                /* the variables and the parameters */
    struct gp_program force;     /* the forces, then the biases */
    struct gp_program condition; /* no results if there is none */
    struct gp_program observe;
    size_t register_count;
};

/* R(s) is kept in turn s % GP_NOISE_SLOTS. */
enum { GP_NOISE_SLOTS = 3 };

/* The lanes of those that still walk come first, so that halted ones cost nothing. */
struct gp_walker_block {
    uint64_t ids[GP_REGISTER_LANES];
    uint64_t stops[GP_REGISTER_LANES];
    double *registers;
    double *noise;      /* [turn][variable][lane] */
    double *ahead;      /* a lone walker's noise to come: [variable][even or odd][pair of steps] */
    uint64_t ahead_end; /* the pair after its last */
    size_t count;
    size_t active;
    uint64_t step;
};

struct gp_walker_kernels {
    /* Once the lanes are filled: draws this step's noise, and halts those that have arrived. */
    void (*start)(const struct gp_sde *sde, struct gp_walker_block *block);
    void (*advance)(const struct gp_sde *sde, struct gp_walker_block *block, uint64_t target);
    /* Runs `observe` on every lane. A halted walker's time is that of its stop. */
    void (*observe)(const struct gp_sde *sde, struct gp_walker_block *block);
    /* Adds `count` lanes of a register to GP_MOMENT_WORDS words that other threads add to. */
    void (*add_moments)(const double *lanes, size_t count, uint64_t *sums);
};

GP_SIMD_DECLARE(struct gp_walker_kernels, gp_walker_kernels);

#endif
