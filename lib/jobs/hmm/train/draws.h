/* The random numbers behind a start of training, drawn one after another. */
#pragma once

#include "kernels/common/variates.h"

struct gp_hmm_draws {
    uint64_t key;
    uint64_t place; /* separates the streams of one key */
    uint64_t item;
};

static inline uint64_t gp_hmm_random_bits(struct gp_hmm_draws *draws)
{
    return gp_philox(draws->key, draws->item++, draws->place).low;
}

static inline double gp_hmm_random_uniform(struct gp_hmm_draws *draws)
{
    return gp_uniform(gp_hmm_random_bits(draws));
}

static inline size_t gp_hmm_random_index(struct gp_hmm_draws *draws, size_t count)
{
    return gp_hmm_random_bits(draws) % count;
}
