/* From the options that gptoys and gpfit share to a likelihood, or to one for each patch of a set.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/likelihood/likelihood.h"
#include "lib/likelihood/table_model.h"

struct gp_model_options {
    const char *model; /* null if the model is given as columns */
    const char *measurement;
    const char *poi;
    const char *patch;
    const char *patch_name;
    struct gp_strings fixes; /* NAME[=VALUE] */
    bool is_asimov;
    double asimov_strength;
    struct gp_table_sources columns;
    const char *background_errors;
    const char *background_covariance;
    bool observation_is_optional; /* for a model given as columns */
    bool signal_is_optional;      /* for a model from a file */
};

/* The parsed files, from which models are built. */
struct gp_model_source;

/* Close the source even if this fails. */
int gp_model_source_open(struct gp_model_source **source, const struct gp_model_options *options,
                         const struct gp_read_request *observation);
void gp_model_source_close(struct gp_model_source *source);

/* The patches of a set from which none was picked by name. Without such a set `count` is 0. */
struct gp_patch_list {
    size_t count;
    const char **names;
    size_t value_count;  /* of each patch */
    const char **labels; /* a name for each value */
    const char **values; /* as text, patch after patch */
    bool *is_number;     /* for each label: every patch has a number there */
};

const struct gp_patch_list *gp_model_source_patches(const struct gp_model_source *source);

/* Builds and checks the model under that patch of the list, or with an empty list the only model,
 * which can be built once. Free the model even if this fails. */
int gp_model_source_build(struct gp_model_source *source, size_t patch,
                          struct gp_likelihood *model);
