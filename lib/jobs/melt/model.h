/* A melt's parameters, and what follows from them alone. gptools-melt(7) has the formulas. */
#pragma once

#include "kernels/melt/fields.h"
#include "lib/jobs/melt/blend.h"

struct gp_melt_model {
    int beads;                  /* N, the unit of the fields and of length */
    int a_beads;                /* NA, of the field file's diblock */
    struct gp_melt_blend blend; /* that diblock, unless other chains are given */
    double chi;                 /* XN as given: Flory-Huggins chi times N */
    double concentration;
    double time_step;
    bool chi_is_effective;
    struct gp_melt_mesh mesh;
    double box[3];

    /* From gp_melt_derive. */
    double z_inf;
    double bare_chi;
    double effective_chi;
    double chains;
    double sigma;
};

int gp_melt_derive(struct gp_melt_model *model);

/* A species' chains for each of the n chains of N beads: its weight in ln Q. */
static inline double gp_melt_species_weight(const struct gp_melt_model *model, int index)
{
    const struct gp_melt_species *species = &model->blend.species[index];
    return species->fraction * model->beads / species->sequence.beads;
}

/* |k| of a mode. Modes are indexed as the mesh's points are. */
double gp_melt_wave_number(const struct gp_melt_model *model, int mode);

/* The lowest-numbered mode whose wave vector differs from this one's only in signs. */
size_t gp_melt_canonical_mode(const struct gp_melt_mesh *mesh, size_t mode);

/* The ideal chains' correlations at k. */
struct gp_melt_correlations {
    double aa;
    double ab;
    double bb;
    double total;
};

struct gp_melt_correlations gp_melt_correlate(const struct gp_melt_model *model, double k);

/* S(k) in the random phase approximation; at k = 0, the mean of that mode. */
double gp_melt_rpa(const struct gp_melt_model *model, double k);

/* The kernel of the bond's Gaussian convolution along an axis: its weight at each distance. */
void gp_melt_bond(const struct gp_melt_model *model, int axis, double *weights);

/* The same for D, the derivative of the bond's logarithm by that axis's length. */
void gp_melt_bond_slope(const struct gp_melt_model *model, int axis, double *weights);

/* The size by size matrix of such a kernel, in floats if `single`. */
void gp_melt_circulant(int size, const double *weights, bool single, void *matrix);

/* The size by size matrix of the discrete Hartley transform. */
void gp_melt_hartley(int size, double *matrix);

/* An element of an array of floats if `single`, and else of doubles. */
static inline void gp_melt_store(bool single, void *array, size_t index, double value)
{
    if (single) {
        ((float *)array)[index] = (float)value;
    } else {
        ((double *)array)[index] = value;
    }
}

static inline double gp_melt_load(bool single, const void *array, size_t index)
{
    return single ? ((const float *)array)[index] : ((const double *)array)[index];
}
