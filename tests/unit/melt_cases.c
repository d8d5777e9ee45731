/* The melt against stored values. $MELT_CASES names their folder. */
#include "lib/jobs/melt/fields.h"
#include "lib/jobs/melt/saddle.h"
#include "lib/jobs/melt/state.h"
#include "tests/unit/check.h"

enum { MAX_POINTS = 512 };

static const char *case_name;

static const char *path_of(const char *extension)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%s", getenv("MELT_CASES"), case_name, extension);
    return path;
}

/* Checks `values` at each index that is stored for the quantity. */
static void expect(const char *quantity, const double *values, double tolerance)
{
    struct gp_tokens words;
    int found = 0;
    CHECK_OK(gp_tokens_open(&words, path_of("expected")));
    CHECK_OK(gp_tokens_next(&words));
    while (words.word) {
        const bool wanted =
            words.length == strlen(quantity) && memcmp(words.word, quantity, words.length) == 0;
        int index = 0;
        double value = 0;
        CHECK_OK(gp_tokens_read_int(&words, "index", 0, MAX_POINTS - 1, &index));
        CHECK_OK(gp_tokens_read_real(&words, "value", -1e9, 1e9, &value));
        if (wanted) {
            found++;
            CHECK_THAT(fabs(values[index] - value) <= tolerance, "%s: %s[%d] is %.15g, not %.15g",
                       case_name, quantity, index, values[index], value);
        }
        CHECK_OK(gp_tokens_next(&words));
    }
    CHECK_THAT(found > 0, "%s has no %s", case_name, quantity);
    gp_tokens_close(&words);
}

static void expect_value(const char *quantity, double value, double tolerance)
{
    const double values[MAX_POINTS] = {value};
    expect(quantity, values, tolerance);
}

/* Checks offset + scale field. */
static void expect_field(const char *quantity, const struct gp_melt_fields *fields,
                         const double *field, double scale, double offset, double tolerance)
{
    double values[MAX_POINTS] = {0};
    CHECK_OK(fields->backend->copy(values, field, fields->points));
    for (size_t point = 0; point < fields->points; point++) {
        values[point] = offset + scale * values[point];
    }
    expect(quantity, values, tolerance);
}

static void set_w_minus(const struct gp_melt_fields *fields, const double *given, double scale)
{
    double values[MAX_POINTS];
    for (size_t point = 0; point < fields->points; point++) {
        values[point] = scale * given[point];
    }
    CHECK_OK(fields->backend->copy(fields->w_minus, values, fields->points));
}

static double mean_square(const struct gp_melt_fields *fields)
{
    double mean = 0;
    CHECK_OK(gp_melt_mean_product(fields, fields->w_minus, fields->w_minus, &mean));
    return mean;
}

/* At a mean w+ of 0, which any mixing brings. */
static double energy(const struct gp_melt_fields *fields)
{
    return mean_square(fields) / fields->model->bare_chi - fields->log_q;
}

static void test_model(const struct gp_melt_model *model)
{
    expect_value("z_inf", model->z_inf, 1e-14);
    expect_value("XbN", model->bare_chi, 1e-12);
    expect_value("XeN", model->effective_chi, 1e-12);
    expect_value("sigma", model->sigma, 1e-13);
    expect_value("n", model->chains, 1e-11);
}

static void test_saddle(struct gp_melt_fields *fields, const double *w_plus)
{
    const double direct = fields->single ? 2e-5 : 1e-11;
    const double tolerance = fields->single ? 1e-5 : 1e-12;
    const double solved = fields->single ? 2e-4 : 1e-9;
    double mean = 0;
    for (size_t point = 0; point < fields->points; point++) {
        mean += w_plus[point] / (double)fields->points;
    }
    CHECK_OK(gp_melt_solve(fields, 1e9));
    expect_value("lnQ_given", fields->log_q, direct);
    expect_value("H_given", energy(fields) - mean, direct);
    expect_field("phi_minus_given", fields, fields->phi_minus, 1, 0, direct);
    expect_field("phi_plus_given", fields, fields->residual, 1, 1, direct);

    CHECK_OK(gp_melt_solve(fields, tolerance));
    expect_value("lnQ_saddle", fields->log_q, direct);
    expect_value("H_saddle", energy(fields), direct);
    expect_field("phi_minus_saddle", fields, fields->phi_minus, 1, 0, solved);
    expect_field("w_plus_saddle", fields, fields->w_plus, 1, 0, 10 * solved);

    for (uint64_t step = 1; step <= 5; step++) {
        CHECK_OK(gp_melt_advance(fields, 1, step, 0, 0));
        CHECK_OK(gp_melt_solve(fields, tolerance));
    }
    expect_field("w_minus_after5", fields, fields->w_minus, 1, 0, solved);
    expect_value("H_after5_noiseless", energy(fields), solved);
}

static void test_structure(const struct gp_melt_fields *fields, struct gp_melt_structure *structure)
{
    const struct gp_melt_model *model = fields->model;
    double modes[MAX_POINTS];
    double columns[4][MAX_POINTS] = {0};
    CHECK_OK(gp_melt_structure_prepare(structure, model));
    CHECK_OK(gp_melt_fetch_modes(fields, modes));
    gp_melt_structure_sample(structure, model, modes);
    gp_melt_structure_sample(structure, model, modes);
    for (size_t shell = 0; shell < structure->count; shell++) {
        const double k = structure->shells[shell].k;
        columns[0][shell] = k;
        columns[1][shell] = gp_melt_structure_at(structure, model, shell);
        columns[2][shell] = (double)structure->shells[shell].modes;
        columns[3][shell] = shell ? 1 / gp_melt_rpa(model, k) + 2 * model->effective_chi : 0;
    }
    expect_value("shells", (double)structure->count, 0);
    expect("k", columns[0], 1e-11);
    expect("S", columns[1], 1e-11);
    expect("modes", columns[2], 0);
    expect("F", columns[3], 1e-9);
}

static void expect_tables(const struct gp_melt_bias *bias)
{
    double columns[4][MAX_POINTS] = {0};
    for (int node = 0; node < bias->count; node++) {
        columns[0][node] = bias->nodes[node].u;
        columns[1][node] = bias->nodes[node].slope;
        columns[2][node] = bias->nodes[node].visits;
        columns[3][node] = bias->nodes[node].squares;
    }
    expect("u", columns[0], 1e-14);
    expect("slope", columns[1], 1e-14);
    expect("I0", columns[2], 1e-11);
    expect("I1", columns[3], 1e-10);
}

static void test_bias(struct gp_melt_fields *fields, struct gp_melt_state *state)
{
    static const double scales[] = {0.9, 1.15, 1.05};
    struct gp_melt_bias *bias = &state->bias;
    double psi = 0;
    double scale = 0;
    CHECK_OK(gp_melt_bias_load(bias, path_of("bias")));
    CHECK_OK(gp_melt_set_cutoff(fields, bias->cutoff));
    for (size_t hill = 0; hill < GP_COUNT_OF(scales); hill++) {
        set_w_minus(fields, state->fields, scales[hill]);
        CHECK_OK(gp_melt_order_parameter(fields, bias->exponent, &psi));
        gp_melt_add_hill(bias, state->model.chains, psi, mean_square(fields));
    }
    expect_tables(bias);
    set_w_minus(fields, state->fields, 1);
    CHECK_OK(gp_melt_order_parameter(fields, bias->exponent, &psi));
    expect_value("Psi", psi, 1e-11);
    CHECK_OK(gp_melt_bias_scale(bias, psi, fields->points, &scale));
    CHECK_OK(gp_melt_bias_gradient(fields));
    expect_field("bias_force", fields, fields->work + fields->points, scale, 0, 1e-14);
}

/* The force is what a step with it loses against one without. */
static void test_biased_step(struct gp_melt_fields *fields, const struct gp_melt_state *state)
{
    double after[2][MAX_POINTS] = {0};
    for (int biased = 0; biased < 2; biased++) {
        double psi = 0;
        double scale = 0;
        set_w_minus(fields, state->fields, 1);
        CHECK_OK(gp_melt_order_parameter(fields, state->bias.exponent, &psi));
        CHECK_OK(gp_melt_bias_scale(&state->bias, psi, fields->points, &scale));
        CHECK_OK(gp_melt_advance(fields, 1, 1, 1, biased * scale));
        CHECK_OK(fields->backend->copy(after[biased], fields->w_minus, fields->points));
    }
    for (size_t point = 0; point < fields->points; point++) {
        after[0][point] = (after[0][point] - after[1][point]) / state->model.time_step;
    }
    expect("bias_force", after[0], 1e-13);
}

static void test_case(bool single)
{
    struct gp_melt_state state;
    struct gp_melt_fields fields;
    CHECK_OK(gp_melt_state_load(&state, path_of("input")));
    CHECK_OK(gp_melt_fields_open(&fields, &state.model, single, 1));
    const double *w_plus = state.fields + fields.points;
    CHECK_OK(fields.backend->copy(fields.w_plus, w_plus, fields.points));
    set_w_minus(&fields, state.fields, 1);
    test_model(&state.model);
    test_structure(&fields, &state.structure);
    test_saddle(&fields, w_plus);
    test_bias(&fields, &state);
    test_biased_step(&fields, &state);
    gp_melt_fields_close(&fields);
    gp_melt_state_free(&state);
}

/* Psi at the last node takes that node's slope, and just past it is refused. */
static void test_end_of_grid(void)
{
    struct gp_melt_bias_node nodes[] = {{.slope = 1}, {.slope = 2}, {.slope = 4}};
    const struct gp_melt_bias bias = {
        .exponent = 2, .count = 3, .spacing = 1, .is_active = true, .nodes = nodes};
    double scale = 0;
    CHECK_OK(gp_melt_bias_scale(&bias, 2, 1, &scale));
    CHECK_NEAR(scale, 2, 0);
    CHECK_OK(gp_melt_bias_scale(&bias, 0, 1, &scale));
    CHECK_NEAR(scale, 0, 0);
    CHECK(gp_melt_bias_scale(&bias, 2.5, 1, &scale) == GP_FAILED);
    CHECK(gp_melt_bias_scale(&bias, NAN, 1, &scale) == GP_FAILED);
}

int main(int argument_count, char **arguments)
{
    static const char *const names[] = {"a1", "a2", "a3"};
    check_start(argument_count, arguments);
    for (size_t index = 0; index < 2 * GP_COUNT_OF(names); index++) {
        case_name = names[index / 2];
        test_case(index % 2);
    }
    test_end_of_grid();
    return check_finish();
}
