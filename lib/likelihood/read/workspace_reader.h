/* What the parts of the workspace reader share: workspace.c walks the channels and samples,
 * workspace_modifiers.c makes the parameters, and workspace_measurement.c configures them. */
#pragma once

#include "lib/likelihood/read/workspace.h"

/* The parameters of one modifier name: a single one, or one for each bin. */
struct gp_parameter_set {
    int type;           /* of the modifier that introduced it */
    unsigned types;     /* a bit for each type under which `last_sample` uses it */
    size_t last_sample; /* the count of samples when it was last used */
    size_t last_channel;
    uint32_t size;
    uint32_t first; /* the first parameter; of a staterror, the first in `last_channel` */
    bool is_per_bin;
    /* A staterror that goes on through several channels, which pyhf would take in another order. */
    bool is_in_unsorted_channels;
};

/* A staterror's yield and squared error in one bin, summed over the samples read so far. */
struct gp_staterror_sum {
    double nominal;
    double variance;
};

struct gp_workspace_reader {
    struct gp_likelihood *model;
    struct gp_keys sample_names; /* of the current channel */
    struct gp_keys set_names;
    struct gp_parameter_set *sets;
    size_t set_capacity;
    struct gp_staterror_sum *sums; /* by parameter; only a staterror's are used */
    size_t sum_capacity;
    double *numbers; /* scratch */
    size_t number_capacity;
};

/* Adds a modifier to the model's last sample, and any parameters that it introduces. */
int gp_workspace_read_modifier(struct gp_workspace_reader *reader, const struct gp_json *modifier);

/* Applies the measurement's settings, and picks the parameter of interest. */
int gp_workspace_read_measurement(struct gp_workspace_reader *reader,
                                  const struct gp_json *workspace,
                                  const struct gp_workspace_request *request);
