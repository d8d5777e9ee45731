/* The exact derivatives of a likelihood against finite differences, and the arrowhead matrix's
 * inverse against its definition. */
#include "lib/likelihood/hessian.h"

#include "lib/base/memory.h"
#include "lib/likelihood/evaluate.h"
#include "tests/unit/check.h"

enum { BINS = 3, CHANNELS = 2, JOINT = 2, MAX_PARAMETERS = 32 };

static double between(double low, double high)
{
    return low + (high - low) * check_uniform();
}

static uint32_t add_parameters(struct gp_likelihood *model, int count, struct gp_nuisance_term term,
                               double low, double high)
{
    const uint32_t first = (uint32_t)model->parameter_names.count;
    for (int index = 0; index < count; index++) {
        char name[16];
        snprintf(name, sizeof name, "x%u", first + index);
        const struct gp_model_parameter parameter = {between(low, high), -INFINITY, INFINITY,
                                                     .constraint = term};
        CHECK_OK(gp_likelihood_add_parameter(model, name, parameter));
    }
    return first;
}

static void add_factor(struct gp_likelihood *model, enum gp_modifier_kind kind, uint32_t parameter)
{
    const struct gp_modifier factor = {kind, parameter, between(0.7, 1.1), between(0.9, 1.4), 0};
    CHECK_OK(gp_likelihood_add_factor(model, factor));
}

/* With two shifts and three factors, on three nuisances from `first`. */
static void add_sample(struct gp_likelihood *model, uint32_t channel, uint32_t first)
{
    double nominal[BINS];
    double varied[2][BINS];
    for (int bin = 0; bin < BINS; bin++) {
        nominal[bin] = between(3, 20);
    }
    CHECK_OK(gp_likelihood_add_sample(model, channel * BINS, BINS, nominal));
    for (uint32_t shift = 0; shift < 2; shift++) {
        for (int bin = 0; bin < BINS; bin++) {
            varied[0][bin] = nominal[bin] * between(0.85, 1.1);
            varied[1][bin] = nominal[bin] * between(0.9, 1.2);
        }
        CHECK_OK(gp_likelihood_add_shift(model, first + shift, varied[0], varied[1]));
    }
    add_factor(model, GP_NORMSYS, first + 1);
    add_factor(model, GP_LOGNORMAL, first + 2);
    add_factor(model, GP_NORMSYS, first + 2);
}

static void add_joint_nuisances(struct gp_likelihood *model)
{
    static const double covariance[JOINT * JOINT] = {2, -0.7, -0.7, 1};
    const struct gp_nuisance_term term = {GP_JOINT_CONSTRAINT, .sigma = 1};
    const uint32_t first = add_parameters(model, JOINT, term, 0, 1);
    for (uint32_t bin = 0; bin < JOINT; bin++) {
        CHECK_OK(gp_likelihood_add_sample(model, bin, 1, (double[]){1}));
        add_factor(model, GP_FACTOR, first + bin);
    }
    model->joint_count = JOINT;
    CHECK_OK(GP_ALLOCATE(model->covariance, JOINT * JOINT));
    memcpy(model->covariance, covariance, sizeof covariance);
}

/* Every kind of modifier and constraint, with the starts at a random point. */
static void make_model(struct gp_likelihood *model, double strength)
{
    const struct gp_nuisance_term none = {GP_UNCONSTRAINED, 0, 0, 0};
    const struct gp_nuisance_term normal = {GP_NORMAL_CONSTRAINT, 0.3, .sigma = 0.8};
    const struct gp_nuisance_term poisson = {GP_POISSON_CONSTRAINT, 12.5, .tau = 11};
    model->poi = add_parameters(model, 1, none, strength, strength);
    const uint32_t shared_by_bin = add_parameters(model, BINS, none, 0.5, 1.5);
    const uint32_t global = add_parameters(model, 4, normal, -1.6, 1.6);
    for (uint32_t channel = 0; channel < CHANNELS; channel++) {
        const uint32_t statistical = add_parameters(model, BINS, normal, 0.7, 1.3);
        const uint32_t sideband = add_parameters(model, BINS, poisson, 0.7, 1.3);
        CHECK_OK(gp_likelihood_add_channel(model, channel ? "second" : "first", BINS));
        add_sample(model, channel, global);
        add_factor(model, GP_FACTOR, model->poi);
        add_factor(model, GP_BIN_FACTOR, statistical);
        add_sample(model, channel, global + channel);
        add_factor(model, GP_BIN_FACTOR, sideband);
        add_factor(model, GP_BIN_FACTOR, shared_by_bin);
        add_factor(model, GP_BIN_FACTOR, statistical);
    }
    add_joint_nuisances(model);
    CHECK_OK(GP_ALLOCATE(model->observed, model->bins));
    for (uint32_t bin = 1; bin < model->bins; bin++) {
        model->observed[bin] = between(0, 30);
    }
}

#define STEP 1e-4

static double moved_twice_nll(const struct gp_jacobian *at, uint32_t one, double one_step,
                              uint32_t other, double other_step)
{
    double values[MAX_PARAMETERS];
    memcpy(values, at->values, at->size * sizeof *values);
    values[one] += one_step;
    values[other] += other_step;
    double twice_nll = NAN;
    CHECK_OK(gp_likelihood_twice_nll(at->model, values, &twice_nll));
    return twice_nll;
}

static double second_difference(const struct gp_jacobian *at, uint32_t one, uint32_t other)
{
    return (moved_twice_nll(at, one, STEP, other, STEP) -
            moved_twice_nll(at, one, STEP, other, -STEP) -
            moved_twice_nll(at, one, -STEP, other, STEP) +
            moved_twice_nll(at, one, -STEP, other, -STEP)) /
           (4 * STEP * STEP);
}

static double sparse_value(struct gp_sparse_vector vector, uint32_t index)
{
    for (size_t place = 0; place < vector.count; place++) {
        if (vector.indices[place] == index) {
            return vector.values[place];
        }
    }
    return 0;
}

static double matrix_value(const struct gp_arrowhead *matrix, uint32_t row, uint32_t column)
{
    return row < column ? sparse_value(matrix->columns[row], column)
                        : sparse_value(matrix->columns[column], row);
}

static void check_jacobian(const struct gp_jacobian *jacobian, uint32_t parameter)
{
    double expected[2][CHANNELS * BINS];
    double values[MAX_PARAMETERS];
    memcpy(values, jacobian->values, jacobian->size * sizeof *values);
    for (int side = 0; side < 2; side++) {
        values[parameter] = jacobian->values[parameter] + (side ? STEP : -STEP);
        gp_likelihood_expected(jacobian->model, values, expected[side]);
    }
    for (int bin = 0; bin < CHANNELS * BINS; bin++) {
        CHECK_NEAR(sparse_value(jacobian->rows[bin], jacobian->variables[parameter]),
                   (expected[1][bin] - expected[0][bin]) / (2 * STEP), 1e-6);
    }
}

static void check_hessian(const struct gp_hessian *hessian, const struct gp_jacobian *jacobian,
                          uint32_t one)
{
    const uint32_t row = jacobian->variables[one];
    const double rise = moved_twice_nll(jacobian, one, STEP, one, 0) -
                        moved_twice_nll(jacobian, one, -STEP, one, 0);
    CHECK_NEAR(hessian->gradient[row], rise / (2 * STEP), 1e-4 + 1e-6 * fabs(rise / STEP));
    for (uint32_t other = 0; other <= one; other++) {
        const double wanted = second_difference(jacobian, one, other);
        CHECK_NEAR(matrix_value(&hessian->matrix, row, jacobian->variables[other]), wanted,
                   1e-4 + 1e-5 * fabs(wanted));
    }
}

/* `column` must be that of the inverse of the matrix without the variables left out. */
static void check_inverse_column(double dense[][MAX_PARAMETERS], const bool *left_out,
                                 uint32_t size, uint32_t index, const double *column)
{
    for (uint32_t row = 0; row < size; row++) {
        double product = 0;
        for (uint32_t place = 0; place < size; place++) {
            product += dense[row][place] * column[place];
        }
        CHECK_NEAR(left_out[row] ? column[row] : product, row == index && !left_out[row], 1e-10);
    }
}

static void check_inverse(struct gp_arrowhead *matrix)
{
    double dense[MAX_PARAMETERS][MAX_PARAMETERS] = {{0}};
    bool left_out[MAX_PARAMETERS] = {0};
    for (uint32_t row = 0; row < matrix->size; row++) {
        /* Away from a minimum, the Hessian needs this to be positive definite. */
        *gp_arrowhead_entry(matrix, row, row) += 300;
        left_out[row] = check_uniform() < 0.2;
        for (uint32_t column = 0; column < matrix->size; column++) {
            dense[row][column] = matrix_value(matrix, row, column);
        }
    }
    struct gp_arrowhead inverse = {0};
    CHECK_OK(gp_arrowhead_factor(matrix, left_out));
    CHECK_OK(gp_arrowhead_invert(matrix, &inverse));
    for (uint32_t index = 0; index < matrix->size; index++) {
        double column[MAX_PARAMETERS] = {0};
        column[index] = 1;
        gp_arrowhead_solve(matrix, column);
        check_inverse_column(dense, left_out, matrix->size, index, column);
        const struct gp_sparse_vector stored = inverse.columns[index];
        for (size_t place = 0; place < stored.count; place++) {
            CHECK_NEAR(stored.values[place], column[stored.indices[place]], 1e-13);
        }
    }
    gp_arrowhead_free(&inverse);
}

static void check_model(double strength)
{
    struct gp_likelihood model = {0};
    make_model(&model, strength);
    double values[MAX_PARAMETERS];
    for (size_t index = 0; index < model.parameter_names.count; index++) {
        values[index] = model.parameters[index].start;
    }
    struct gp_jacobian jacobian;
    struct gp_hessian hessian;
    CHECK_OK(gp_jacobian_compute(&jacobian, &model, values));
    CHECK_OK(gp_hessian_compute(&hessian, &jacobian));
    CHECK(jacobian.border == 2 * CHANNELS * BINS);
    for (uint32_t parameter = 0; parameter < jacobian.size; parameter++) {
        check_jacobian(&jacobian, parameter);
        check_hessian(&hessian, &jacobian, parameter);
    }
    check_inverse(&hessian.matrix);
    gp_hessian_free(&hessian);
    gp_jacobian_free(&jacobian);
    gp_likelihood_free(&model);
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    for (int trial = 0; trial < 20; trial++) {
        check_model(trial % 2 ? between(0.2, 2) : 0);
    }
    return check_finish();
}
