/* The stress is the derivative of -ln Q, found by forward-mode differentiation of each chain's
 * propagator. That stores nothing along the chain, and is in doubles on any device. */
#include "lib/jobs/melt/stress.h"

#include "lib/base/status.h"

_Static_assert((int)GP_MELT_STRESS_FIELDS <= (int)GP_MELT_MAX_TERMS,
               "they borrow the solver's proposals");

/* A length moves by at most this share in a step. */
#define MAX_STRAIN 0.02

/* The strain for a unit of L dH/dL, in a melt whose chains have N beads. */
#define COMPLIANCE 0.1

static int apply(const struct gp_melt_fields *fields, enum gp_melt_operation operation)
{
    const struct gp_melt_model *model = fields->model;
    const struct gp_melt_map map = {.operation = operation,
                                    .mesh = model->mesh,
                                    .in = fields->w_plus,
                                    .out = fields->proposals,
                                    .w_minus = fields->w_minus,
                                    .beads = model->beads,
                                    .box = {model->box[0], model->box[1], model->box[2]}};
    return fields->backend->map(fields, &map);
}

static double *field_at(const struct gp_melt_fields *fields, int place)
{
    return fields->proposals + (size_t)place * fields->points;
}

static const double *weights_of(const struct gp_melt_fields *fields,
                                const struct gp_melt_sequence *sequence, int bead)
{
    return field_at(fields, GP_MELT_BEAD_WEIGHTS + 2 * gp_melt_bead_type(sequence, bead));
}

/* Transforms the propagator and its tangents, two at a time, times `weights` unless that is null.
 */
static int transform_tangents(const struct gp_melt_fields *fields, const double *weights)
{
    for (int first = 0; first < 4; first += 2) {
        double *pair = field_at(fields, GP_MELT_TANGENTS + first);
        GP_TRY(fields->backend->transform(fields,
                                          &(struct gp_melt_transform){pair, pair, 2, weights}));
    }
    return GP_OK;
}

/* A chain's Q, and then dQ/dL for each length. */
static int differentiate_chain(const struct gp_melt_fields *fields,
                               const struct gp_melt_sequence *sequence, double means[4])
{
    struct gp_melt_terms terms = {.count = 4};
    GP_TRY(apply(fields, GP_MELT_START_TANGENTS));
    for (int bead = 0; bead + 1 < sequence->beads; bead++) {
        GP_TRY(transform_tangents(fields, weights_of(fields, sequence, bead)));
        GP_TRY(apply(fields, GP_MELT_BOND_TANGENTS));
        GP_TRY(transform_tangents(fields, NULL));
    }
    for (int index = 0; index < terms.count; index++) {
        terms.fields[index] = field_at(fields, GP_MELT_TANGENTS + index);
    }
    GP_TRY(
        fields->backend->dots(fields, weights_of(fields, sequence, sequence->beads - 1), &terms));
    return gp_melt_collect(fields, terms.count, means);
}

int gp_melt_stress(const struct gp_melt_fields *fields, double stress[3])
{
    const struct gp_melt_model *model = fields->model;
    memset(stress, 0, 3 * sizeof *stress);
    for (int index = 0; index < model->blend.count; index++) {
        double means[4];
        GP_TRY(differentiate_chain(fields, &model->blend.species[index].sequence, means));
        for (int axis = 0; axis < 3; axis++) {
            stress[axis] -= gp_melt_species_weight(model, index) * means[1 + axis] / means[0];
        }
    }
    return isfinite(stress[0] + stress[1] + stress[2])
               ? GP_OK
               : GP_FAIL("the stress is not finite: the fields are too strong for this mesh");
}

int gp_melt_relax_box(struct gp_melt_model *model, const double stress[3])
{
    double mean_beads = 0;
    for (int index = 0; index < model->blend.count; index++) {
        mean_beads +=
            model->blend.species[index].fraction * model->blend.species[index].sequence.beads;
    }
    for (int axis = 0; axis < 3; axis++) {
        const double strain =
            COMPLIANCE * mean_beads / model->beads * model->box[axis] * stress[axis];
        model->box[axis] *= 1 - fmax(-MAX_STRAIN, fmin(strain, MAX_STRAIN));
    }
    return gp_melt_derive(model);
}
