#include "lib/jobs/melt/model.h"

#include "kernels/common/elementary.h"
#include "lib/base/status.h"

/* z_inf's sum over return probabilities stops here for any N, and its tail is an integral. */
enum { LONGEST_RETURN = 100 };

static double renormalisation(const struct gp_melt_model *model)
{
    double spacing[3];
    for (int axis = 0; axis < 3; axis++) {
        spacing[axis] = sqrt(model->beads) * model->box[axis] / model->mesh.size[axis];
    }
    double sum = 1 / (spacing[0] * spacing[1] * spacing[2]);
    for (int bonds = 1; bonds <= LONGEST_RETURN; bonds++) {
        double probability = 1;
        for (int axis = 0; axis < 3; axis++) {
            probability *=
                sqrt(3 / (2 * GP_PI * bonds)) * erf(GP_PI * sqrt(bonds / 6.0) / spacing[axis]);
        }
        sum += 2 * probability;
    }
    sum += 4 * pow(3 / (2 * GP_PI), 1.5) / sqrt(LONGEST_RETURN + 0.5);
    return 1 - sqrt(model->beads) / model->concentration * sum;
}

int gp_melt_derive(struct gp_melt_model *model)
{
    model->z_inf = renormalisation(model);
    if (model->chi_is_effective && !(model->z_inf > 0)) {
        return GP_FAIL("z_inf is %.4g, so no bare XN gives this effective one; raise C or use a "
                       "coarser mesh",
                       model->z_inf);
    }
    model->bare_chi = model->chi_is_effective ? model->chi / model->z_inf : model->chi;
    model->effective_chi = model->chi_is_effective ? model->chi : model->chi * model->z_inf;
    model->chains = model->concentration * model->box[0] * model->box[1] * model->box[2];
    model->sigma = sqrt(2 * model->mesh.points * model->time_step / model->chains);
    return GP_OK;
}

static double wave_vector_component(const struct gp_melt_model *model, int axis, int index)
{
    const int size = model->mesh.size[axis];
    return 2 * GP_PI * (2 * index > size ? size - index : index) / model->box[axis];
}

double gp_melt_wave_number(const struct gp_melt_model *model, int mode)
{
    double square = 0;
    for (int axis = 2; axis >= 0; axis--) {
        const double k = wave_vector_component(model, axis, mode % model->mesh.size[axis]);
        square += k * k;
        mode /= model->mesh.size[axis];
    }
    return sqrt(square);
}

size_t gp_melt_canonical_mode(const struct gp_melt_mesh *mesh, size_t mode)
{
    size_t first = 0;
    size_t stride = 1;
    for (int axis = 2; axis >= 0; axis--) {
        const size_t size = (size_t)mesh->size[axis];
        const size_t index = mode / stride % size;
        first += stride * (2 * index > size ? size - index : index);
        stride *= size;
    }
    return first;
}

/* Summed bead by bead, in positive terms: the closed forms would cancel as g nears 1. */
struct gp_melt_correlations gp_melt_correlate(const struct gp_melt_model *model, double k)
{
    const double g = exp(-k * k / (6.0 * model->beads));
    const int lengths[2] = {model->a_beads, model->beads - model->a_beads};
    const double unit = 1 / ((double)model->beads * model->beads);
    double within[2];
    double from_junction[2];
    for (int block = 0; block < 2; block++) {
        double to_earlier = 0; /* the sum of g^d from the latest bead to those before it */
        within[block] = 1;
        for (int bead = 1; bead < lengths[block]; bead++) {
            to_earlier = g * (to_earlier + 1);
            within[block] += 1 + 2 * to_earlier;
        }
        from_junction[block] = 1 + to_earlier;
    }
    const double across = g * from_junction[0] * from_junction[1];
    return (struct gp_melt_correlations){unit * within[0], unit * across, unit * within[1],
                                         unit * (within[0] + within[1] + 2 * across)};
}

double gp_melt_rpa(const struct gp_melt_model *model, double k)
{
    if (k == 0) {
        const double imbalance = 2.0 * model->a_beads / model->beads - 1;
        return model->chains * imbalance * imbalance / 4;
    }
    const struct gp_melt_correlations g = gp_melt_correlate(model, k);
    return 1 / (g.total / (g.aa * g.bb - g.ab * g.ab) - 2 * model->effective_chi);
}

void gp_melt_bond(const struct gp_melt_model *model, int axis, double *weights)
{
    const int size = model->mesh.size[axis];
    for (int distance = 0; 2 * distance <= size; distance++) {
        double sum = 0;
        for (int index = 0; index < size; index++) {
            const double k = wave_vector_component(model, axis, index);
            sum += exp(-k * k / (6.0 * model->beads)) *
                   cos(2 * GP_PI * (index * distance % size) / size);
        }
        weights[distance] = sum / size;
        weights[distance ? size - distance : 0] = sum / size;
    }
}

void gp_melt_hartley(int size, double *matrix)
{
    for (int row = 0; row < size; row++) {
        for (int column = 0; column < size; column++) {
            double sine;
            double cosine;
            gp_sincos_turns((double)(row * column % size) / size, &sine, &cosine);
            matrix[row * size + column] = cosine + sine;
        }
    }
}
