/* A run of gprand, from its checked options to its output. */
#pragma once

#include "lib/io/common_options.h"
#include "lib/jobs/rand/distribution.h"

struct gp_rand_options {
    uint64_t rows; /* GP_UNKNOWN_ROWS without -n */
    uint64_t width;
    uint64_t stream;
    uint64_t offset;
    const char *hist; /* LO:HI:BINS, or null for rows */
    bool tails;
};

int gp_rand_run(const struct gp_rand_options *options, const struct gp_distribution *distribution,
                const struct gp_common_options *common);
int gp_rand_merge(const struct gp_rand_options *options, const struct gp_common_options *common);
