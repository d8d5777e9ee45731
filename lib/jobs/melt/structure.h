/* The structure function S(k), averaged over shells of equal |k|. */
#pragma once

#include "lib/jobs/melt/model.h"

struct gp_melt_shell {
    double k;
    size_t modes;
    double sum; /* of |w(k)|^2, over its modes and the samples */
};

/* All zeros has no samples. */
struct gp_melt_structure {
    uint64_t samples;
    size_t count;
    struct gp_melt_shell *shells;
    uint32_t *shell_of_mode;
};

/* Finds the shells, unless that is already done. Free it even if this fails. */
int gp_melt_structure_prepare(struct gp_melt_structure *structure,
                              const struct gp_melt_model *model);

/* Leaves it with no samples. */
void gp_melt_structure_free(struct gp_melt_structure *structure);

/* `modes` is from gp_melt_fetch_modes. */
void gp_melt_structure_sample(struct gp_melt_structure *structure,
                              const struct gp_melt_model *model, const double *modes);

double gp_melt_structure_at(const struct gp_melt_structure *structure,
                            const struct gp_melt_model *model, size_t shell);
