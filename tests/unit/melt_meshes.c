/* The melt's kernels against plain Fourier sums, on meshes that take each of their paths. */
#include "kernels/common/elementary.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/melt/saddle.h"
#include "lib/jobs/melt/stress.h"
#include "tests/unit/check.h"

#include <complex.h>

struct reference {
    struct gp_melt_model model;
    size_t points;
    double *w_minus;
    double *w_plus;
    double *phi[2];
    double *got;
    double complex *modes;
    double log_q;
    double stress[3];

    /* Of the species in hand. */
    const struct gp_melt_sequence *sequence;
    double complex *crossed; /* for each bond, the modes of the first end's propagator beyond it */
    double q_slopes[3];      /* dQ/dL */
};

static void fourier(const struct reference *reference, double sign)
{
    size_t stride = reference->points;
    for (int axis = 0; axis < 3; axis++) {
        const size_t size = (size_t)reference->model.mesh.size[axis];
        double complex phases[GP_MELT_MAX_AXIS_POINTS];
        double complex line[GP_MELT_MAX_AXIS_POINTS];
        stride /= size;
        for (size_t index = 0; index < size; index++) {
            phases[index] = cexp(sign * 2 * GP_PI * I * (double)index / (double)size);
        }
        for (size_t number = 0; number < reference->points / size; number++) {
            double complex *first =
                reference->modes + number / stride * stride * size + number % stride;
            for (size_t out = 0; out < size; out++) {
                line[out] = 0;
                for (size_t in = 0, turn = 0; in < size; in++) {
                    line[out] += first[in * stride] * phases[turn];
                    turn = turn + out < size ? turn + out : turn + out - size;
                }
            }
            for (size_t out = 0; out < size; out++) {
                first[out * stride] = line[out];
            }
        }
    }
}

static double weight(const struct reference *reference, int bead, size_t point)
{
    const double sign = gp_melt_bead_type(reference->sequence, bead) ? -1 : 1;
    return exp(-(reference->w_plus[point] + sign * reference->w_minus[point]) /
               reference->model.beads);
}

/* Adds a bond's term of dQ/dL. `modes` holds the last end's propagator, yet to cross it. */
static void differentiate_bond(struct reference *reference, const double complex *crossed)
{
    const struct gp_melt_model *model = &reference->model;
    for (size_t mode = 0; mode < reference->points; mode++) {
        const double overlap =
            creal(crossed[mode] * conj(reference->modes[mode])) / (double)reference->points;
        for (int axis = 2, rest = (int)mode; axis >= 0; rest /= model->mesh.size[axis--]) {
            const int index = rest % model->mesh.size[axis];
            const double k =
                2 * GP_PI * fmin(index, model->mesh.size[axis] - index) / model->box[axis];
            reference->q_slopes[axis] += overlap * k * k / (3 * model->beads * model->box[axis]);
        }
    }
}

/* Multiplies each bead's field of `products` by its propagator from one end. */
static void propagate(struct reference *reference, int bead, int direction, double *products)
{
    const size_t points = reference->points;
    const int beads = reference->sequence->beads;
    for (size_t point = 0; point < points; point++) {
        reference->modes[point] = 1;
    }
    for (int step = 1; step < beads; step++) {
        for (size_t point = 0; point < points; point++) {
            reference->modes[point] *= weight(reference, bead, point);
        }
        fourier(reference, -1);
        if (direction < 0) {
            differentiate_bond(reference, reference->crossed + (bead - 1) * points);
        }
        for (size_t mode = 0; mode < points; mode++) {
            const double k = gp_melt_wave_number(&reference->model, (int)mode);
            reference->modes[mode] *= exp(-k * k / (6 * reference->model.beads)) / (double)points;
        }
        if (direction > 0) {
            memcpy(reference->crossed + bead * points, reference->modes,
                   points * sizeof(double complex));
        }
        fourier(reference, 1);
        bead += direction;
        for (size_t point = 0; point < points; point++) {
            products[bead * points + point] *= creal(reference->modes[point]);
        }
    }
}

static void add_species(struct reference *reference, const struct gp_melt_species *species)
{
    const size_t points = reference->points;
    const int beads = species->sequence.beads;
    double *products = NULL;
    double q = 0;
    reference->sequence = &species->sequence;
    memset(reference->q_slopes, 0, sizeof reference->q_slopes);
    CHECK_OK(GP_ALLOCATE(reference->crossed, beads * points));
    CHECK_OK(GP_ALLOCATE(products, beads * points));
    for (size_t index = 0; index < beads * points; index++) {
        products[index] = weight(reference, (int)(index / points), index % points);
    }
    propagate(reference, 0, 1, products);
    propagate(reference, beads - 1, -1, products);
    for (size_t point = 0; point < points; point++) {
        q += products[point] / (double)points;
    }
    for (size_t index = 0; index < beads * points; index++) {
        const int type = gp_melt_bead_type(reference->sequence, (int)(index / points));
        reference->phi[type][index % points] += species->fraction * products[index] / (beads * q);
    }
    const double chains = species->fraction * reference->model.beads / beads;
    reference->log_q += chains * log(q);
    for (int axis = 0; axis < 3; axis++) {
        reference->stress[axis] -= chains * reference->q_slopes[axis] / q;
    }
    free(reference->crossed);
    free(products);
}

/* Against the sum over all pairs of beads. */
static void test_correlations(const struct gp_melt_model *model, double k)
{
    double sums[3] = {0}; /* by the number of B beads in the pair */
    for (int index = 0; index < model->blend.count; index++) {
        const struct gp_melt_sequence *sequence = &model->blend.species[index].sequence;
        const int beads = sequence->beads;
        for (int pair = 0; pair < beads * beads; pair++) {
            const double g = exp(-k * k * abs(pair / beads - pair % beads) / (6 * model->beads));
            sums[gp_melt_bead_type(sequence, pair / beads) +
                 gp_melt_bead_type(sequence, pair % beads)] +=
                g * model->blend.species[index].fraction / (model->beads * beads);
        }
    }
    const struct gp_melt_correlations got = gp_melt_correlate(model, k);
    CHECK_RELATIVE(got.aa, sums[0], 1e-12);
    CHECK_RELATIVE(got.ab, sums[1] / 2, 1e-12);
    CHECK_RELATIVE(got.bb, sums[2], 1e-12);
    CHECK_RELATIVE(got.total, sums[0] + sums[1] + sums[2], 1e-12);
}

static double order_parameter(const struct reference *reference, double exponent, double cutoff)
{
    double sum = 0;
    for (size_t point = 0; point < reference->points; point++) {
        reference->modes[point] = reference->w_minus[point];
    }
    fourier(reference, -1);
    for (size_t mode = 0; mode < reference->points; mode++) {
        const double k = gp_melt_wave_number(&reference->model, (int)mode);
        sum += pow(cabs(reference->modes[mode]), exponent) / (1 + exp(12 * (k / cutoff - 1)));
    }
    return pow(sum / pow((double)reference->points, 2), 1 / exponent);
}

/* Rounding errors add up along a chain. */
static double tolerance(const struct gp_melt_fields *fields)
{
    return (fields->single ? 1e-5 : 1e-11) * fmax(1, fields->model->beads / 50.0);
}

static void compare_density(const struct reference *reference, const struct gp_melt_fields *fields,
                            const double *field, double sign, double offset)
{
    const int *size = reference->model.mesh.size;
    size_t wrong = 0;
    CHECK_OK(fields->backend->copy(reference->got, field, reference->points));
    for (size_t point = 0; point < reference->points; point++) {
        const double wanted = reference->phi[0][point] + sign * reference->phi[1][point];
        wrong += !(fabs(reference->got[point] + offset - wanted) < tolerance(fields));
    }
    CHECK_THAT(wrong == 0, "%dx%dx%d, %s, %s: %zu densities are wrong", size[0], size[1], size[2],
               fields->single ? "floats" : "doubles", gp_simd_name(), wrong);
}

static void compare(const struct reference *reference, bool single, double psi)
{
    struct gp_melt_model model = reference->model;
    struct gp_melt_fields fields;
    double got = 0;
    double stress[3];
    /* The box is reached by resizing another. */
    model.box[0] = model.box[1] = model.box[2] = 3;
    CHECK_OK(gp_melt_fields_open(&fields, &model, single, 1));
    model = reference->model;
    CHECK_OK(gp_melt_fields_resize(&fields));
    CHECK_OK(fields.backend->copy(fields.w_minus, reference->w_minus, reference->points));
    /* Nothing may be left over from an evaluation of other fields. */
    CHECK_OK(gp_melt_solve(&fields, 1e9));
    CHECK_OK(gp_melt_stress(&fields, stress));
    CHECK_OK(fields.backend->copy(fields.w_plus, reference->w_plus, reference->points));
    CHECK_OK(gp_melt_solve(&fields, 1e9));
    CHECK_OK(gp_melt_stress(&fields, stress));
    for (int axis = 0; axis < 3; axis++) {
        CHECK_NEAR(stress[axis], reference->stress[axis],
                   1e-12 + 10 * tolerance(&fields) * fabs(reference->stress[axis]));
    }
    CHECK_NEAR(fields.log_q, reference->log_q, tolerance(&fields));
    compare_density(reference, &fields, fields.phi_minus, -1, 0);
    compare_density(reference, &fields, fields.residual, 1, 1);
    CHECK_OK(gp_melt_set_cutoff(&fields, 5));
    CHECK_OK(gp_melt_order_parameter(&fields, 3.5, &got));
    CHECK_RELATIVE(got, psi, 1e-11);
    gp_melt_fields_close(&fields);
}

static void make_blend(struct gp_melt_blend *blend, const char *const *chains)
{
    for (; *chains; chains++) {
        CHECK_OK(gp_melt_blend_add(blend, *chains, strlen(*chains)));
    }
    CHECK_OK(gp_melt_blend_finish(blend));
}

/* `numbers` are N, NA and the mesh. `chains` is null for that diblock. */
static void test_mesh(const int *numbers, const char *const *chains, size_t levels)
{
    static const char *const names[] = {"avx512", "avx2", "baseline"};
    const size_t points = (size_t)numbers[2] * numbers[3] * numbers[4];
    struct reference reference = {
        .model = {.beads = numbers[0],
                  .a_beads = numbers[1],
                  .mesh = {{numbers[2], numbers[3], numbers[4]}, (int)points},
                  .box = {0.5 * numbers[2], 0.4 * numbers[3], 0.6 * numbers[4]}},
        .points = points};
    double *memory = NULL;
    CHECK_OK(GP_ALLOCATE(memory, 5 * points));
    CHECK_OK(GP_ALLOCATE(reference.modes, points));
    reference.w_minus = memory;
    reference.w_plus = memory + points;
    reference.phi[0] = memory + 2 * points;
    reference.phi[1] = memory + 3 * points;
    reference.got = memory + 4 * points;
    for (size_t index = 0; index < 2 * points; index++) {
        memory[index] = 4 * check_uniform() - 2;
    }
    if (chains) {
        make_blend(&reference.model.blend, chains);
    } else {
        gp_melt_blend_of_diblock(&reference.model.blend, numbers[0], numbers[1]);
    }
    test_correlations(&reference.model, 1.7);
    for (int index = 0; index < reference.model.blend.count; index++) {
        add_species(&reference, &reference.model.blend.species[index]);
    }
    const double psi = order_parameter(&reference, 3.5, 5);
    for (size_t level = 0; level < levels; level++) {
        CHECK_OK(gp_simd_configure(names[level]));
        gp_set_threads(level == 0 ? 5 : 1);
        compare(&reference, true, psi);
        compare(&reference, false, psi);
    }
    free(memory);
    free(reference.modes);
}

int main(int argument_count, char **arguments)
{
    static const int meshes[][5] = {{2, 1, 1, 1, 1},   {3, 2, 2, 3, 1},    {9, 4, 5, 7, 9},
                                    {8, 1, 12, 6, 10}, {7, 3, 16, 20, 32}, {6, 5, 40, 9, 40},
                                    {7, 2, 64, 4, 52}, {6, 3, 3, 56, 30},  {5, 2, 33, 6, 70},
                                    {6, 2, 4, 128, 6}, {5, 3, 130, 3, 67}, {4, 2, 1, 300, 2}};
    /* The wide transform, too many planes to be resident at once, and planes without padding. */
    static const int large[][5] = {
        {3, 1, 96, 96, 12}, {6, 2, 128, 10, 8}, {4, 1, 64, 64, 64}, {9, 5, 40, 8, 24}};
    /* Odd and even lengths after one another, and a solvent. */
    static const char *const blend[] = {"B1A2B2@0.5", "A2@0.1", "B1", "A1B1A1B1", NULL};
    static const char *const long_blocks[] = {"A31B1A32B33A3@0.6", "B64", NULL};
    /* More beads than one launch on the GPU takes. */
    static const char *const long_chain[] = {"A700B701A702", NULL};
    const bool on_cpu = argument_count == 1;
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(meshes); index++) {
        test_mesh(meshes[index], NULL, on_cpu ? 3 : 1);
        test_mesh(meshes[index], blend, 1);
    }
    for (size_t index = 0; !on_cpu && index < GP_COUNT_OF(large); index++) {
        test_mesh(large[index], NULL, 1);
        test_mesh(large[index], blend, 1);
    }
    test_mesh((const int[]){40, 1, 5, 4, 3}, long_blocks, 1);
    test_mesh((const int[]){1000, 1, 5, 4, 6}, long_chain, 1);
    return check_finish();
}
