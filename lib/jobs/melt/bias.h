/* Well-tempered metadynamics: the tables over the order parameter Psi, and their file. */
#pragma once

#include "lib/io/text_writer.h"
#include "lib/io/tokens.h"
#include "lib/jobs/melt/melt.h"

struct gp_melt_bias_node {
    double u;
    double slope;
    double visits;  /* I0: the sum of the hills' Gaussians */
    double squares; /* I1: the same, weighted by <w-^2> */
};

/* All zeros is no metadynamics. The first eight members are the bias file's ell, kc, sigma_Psi, DT,
 * Psi_min, mPsi, dPsi and update_freq. */
struct gp_melt_bias {
    double exponent;
    double cutoff;
    double width;
    double tempering;
    double lowest;
    int count;
    double spacing;
    uint64_t interval;
    bool is_active;  /* a hill was added, or tables were loaded */
    uint64_t origin; /* a hash of the numbers in the file that it began from */
    struct gp_melt_bias_node *nodes;
};

/* Free it even if these fail. The first reads a bias that is embedded in a restart. */
int gp_melt_bias_read(struct gp_melt_bias *bias, struct gp_tokens *words);
int gp_melt_bias_load(struct gp_melt_bias *bias, const char *path);
void gp_melt_bias_free(struct gp_melt_bias *bias);

/* `prefix` starts each line. Without `tables`, read_bias is 0. */
void gp_melt_bias_write(const struct gp_melt_bias *bias, struct gp_text_writer *writer,
                        const char *prefix, bool tables);

void gp_melt_add_hill(struct gp_melt_bias *bias, double chains, double psi, double mean_square);

/* The bias force is `scale` times gp_melt_bias_gradient. Fails if Psi is off the grid. */
int gp_melt_bias_scale(const struct gp_melt_bias *bias, double psi, size_t points, double *scale);
