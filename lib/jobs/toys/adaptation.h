/* Adapts a mixture proposal to pilot runs of its own toys. A toy of outsize weight marks a part of
 * the tail that is drawn too seldom, so it gets components of its own (incremental mixture
 * importance sampling), and the shares move towards the components that bring the weight. The
 * pilots are the same for every seed, device and shard. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GP_TOY_MAX_COVERED = 32 }; /* toys, over all pilots */

/* The share of a component that is added, beside 1 for those before it. */
#define GP_TOY_ADDED_SHARE 0.03

struct gp_toy_pilot {
    uint64_t stream;
    size_t toys;       /* a multiple of GP_TOY_GRAIN */
    double *weights;   /* 0 unless the toy is extreme */
    uint32_t *origins; /* the component that each was drawn from */
    double deadline;   /* after which a signal may end it */
};

struct gp_toy_adaptable {
    void *context;
    /* Makes the shares sum to 1, and draws the pilot's toys from seed 0. */
    int (*draw)(void *context, const struct gp_toy_pilot *pilot);
    /* Adds components under which that toy of the last pilot is likely. */
    int (*cover)(void *context, size_t toy);
    const uint32_t *components;
    double *shares;
    uint32_t model; /* the component that is the model itself: its share bounds every weight */
    uint32_t wide;  /* one that loses its share slowly, or else the same as `model` */
    double toy_seconds;
};

/* The pilots are kept in proportion to the `toys` that will follow. `is_trusted` is false if the
 * weights stay too uneven for their spread to give an error. */
int gp_toy_adapt(const struct gp_toy_adaptable *mixture, uint64_t toys, bool *is_trusted);
