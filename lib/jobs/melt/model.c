#include "lib/jobs/melt/model.h"

#include "kernels/common/elementary.h"
#include "lib/base/status.h"

#include <stdlib.h>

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

/* The sums of g^|j - l| over a chain's pairs of beads: within A, within B, and from A to B. They
 * are summed bead by bead, in positive terms: the closed forms would cancel as g nears 1. */
static void sum_pairs(const struct gp_melt_sequence *sequence, double g, double within[2],
                      double *across)
{
    double to_earlier_blocks[2] = {0}; /* the sum of g^d from a block's first bead, by type */
    for (int first = 0, end = 0; first < sequence->beads; first = end) {
        const int type = gp_melt_bead_type(sequence, first);
        double to_earlier = 0; /* the same from the latest bead to those before it in its block */
        double in_block = 1;
        double decay = g;
        end = gp_melt_block_end(sequence, first);
        for (int bead = first + 1; bead < end; bead++) {
            to_earlier = g * (to_earlier + 1);
            in_block += 1 + 2 * to_earlier;
            decay *= g;
        }
        const double from_junction = 1 + to_earlier;
        within[type] += in_block + 2 * to_earlier_blocks[type] * from_junction;
        *across += to_earlier_blocks[1 - type] * from_junction;
        to_earlier_blocks[type] = decay * to_earlier_blocks[type] + g * from_junction;
        to_earlier_blocks[1 - type] *= decay;
    }
}

struct gp_melt_correlations gp_melt_correlate(const struct gp_melt_model *model, double k)
{
    const double g = exp(-k * k / (6.0 * model->beads));
    struct gp_melt_correlations sums = {0};
    for (int index = 0; index < model->blend.count; index++) {
        const struct gp_melt_species *species = &model->blend.species[index];
        const double unit = species->fraction / ((double)model->beads * species->sequence.beads);
        double within[2] = {0};
        double across = 0;
        sum_pairs(&species->sequence, g, within, &across);
        sums.aa += unit * within[0];
        sums.ab += unit * across;
        sums.bb += unit * within[1];
        sums.total += unit * (within[0] + within[1] + 2 * across);
    }
    return sums;
}

double gp_melt_rpa(const struct gp_melt_model *model, double k)
{
    if (k == 0) {
        const double imbalance = 2 * model->blend.a_fraction - 1;
        return model->chains * imbalance * imbalance / 4;
    }
    const struct gp_melt_correlations g = gp_melt_correlate(model, k);
    return 1 / (g.total / (g.aa * g.bb - g.ab * g.ab) - 2 * model->effective_chi);
}

void gp_melt_bond(const struct gp_melt_model *model, int axis, double *weights)
{
    const int size = model->mesh.size[axis];
    double factors[GP_MELT_MAX_AXIS_POINTS];
    double cosines[GP_MELT_MAX_AXIS_POINTS];
    for (int index = 0; index < size; index++) {
        const double k = wave_vector_component(model, axis, index);
        factors[index] = exp(-k * k / (6.0 * model->beads));
        cosines[index] = cos(2 * GP_PI * index / size);
    }
    for (int distance = 0; 2 * distance <= size; distance++) {
        double sum = 0;
        for (int index = 0; index < size; index++) {
            sum += factors[index] * cosines[index * distance % size];
        }
        weights[distance] = sum / size;
        weights[distance ? size - distance : 0] = sum / size;
    }
}

/* D multiplies a mode by k^2 / (3 N L), so it is a multiple of the spectral second derivative. */
void gp_melt_bond_slope(const struct gp_melt_model *model, int axis, double *weights)
{
    const int size = model->mesh.size[axis];
    const double k = 2 * GP_PI / model->box[axis];
    const double scale = k * k / (3 * model->beads * model->box[axis]);
    weights[0] = scale * (size * size + (size % 2 ? -1 : 2)) / 12;
    for (int distance = 1; 2 * distance <= size; distance++) {
        const double angle = GP_PI * distance / size;
        const double numerator = (distance % 2 ? -scale : scale) * (size % 2 ? cos(angle) : 1);
        weights[distance] = numerator / (2 * sin(angle) * sin(angle));
        weights[size - distance] = weights[distance];
    }
}

void gp_melt_circulant(int size, const double *weights, bool single, void *matrix)
{
    for (int row = 0; row < size; row++) {
        for (int column = 0; column < size; column++) {
            gp_melt_store(single, matrix, (size_t)row * size + column, weights[abs(row - column)]);
        }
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
