#include "lib/jobs/melt/stress.h"

#include "lib/base/status.h"

/* A length moves by at most this share in a step. */
#define MAX_STRAIN 0.02

/* The strain for a unit of L dH/dL, in a melt whose chains have N beads. */
#define COMPLIANCE 0.1

int gp_melt_stress(const struct gp_melt_fields *fields, double stress[3])
{
    const struct gp_melt_model *model = fields->model;
    double sums[GP_MELT_MAX_SPECIES][3];
    GP_TRY(fields->backend->differentiate(fields, sums));
    memset(stress, 0, 3 * sizeof *stress);
    for (int index = 0; index < model->blend.count; index++) {
        const double scale = gp_melt_species_weight(model, index) /
                             (gp_melt_partition_function(fields, index) * (double)fields->points);
        for (int axis = 0; axis < 3; axis++) {
            stress[axis] -= scale * sums[index][axis];
        }
    }
    return GP_OK;
}

int gp_melt_relax_box(struct gp_melt_model *model, const double stress[3])
{
    const double compliance = COMPLIANCE * model->blend.mean_beads / model->beads;
    for (int axis = 0; axis < 3; axis++) {
        const double strain = compliance * model->box[axis] * stress[axis];
        model->box[axis] *= 1 - fmax(-MAX_STRAIN, fmin(strain, MAX_STRAIN));
    }
    return gp_melt_derive(model);
}
