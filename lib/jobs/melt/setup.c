/* Prepares a melt simulation: reads its files, settles the steps to take, and makes the fields. */
#include "kernels/common/variates.h"
#include "lib/base/log.h"
#include "lib/jobs/melt/simulation.h"

#include <inttypes.h>

/* Floats leave phi+ with an error of up to 1e-6. */
#define MIN_FLOAT_TOLERANCE 1e-5

enum { USUAL_EVALUATIONS = 6, FIRST_EVALUATIONS = 20 };

/* `requested` is from -n, or null. */
static void set_steps_left(struct gp_melt_state *state, const uint64_t *requested)
{
    const uint64_t interval = state->sample_interval;
    const bool is_rounded = state->steps[0] % interval || state->steps[1] % interval;
    state->steps[0] -= state->steps[0] % interval;
    state->steps[1] -= state->steps[1] % interval;
    if (!requested && state->left[0] + state->left[1] > 0) {
        gp_note("finishing the run that this restart is from: %" PRIu64 ",%" PRIu64
                " steps are left",
                state->left[0], state->left[1]);
        return;
    }
    if (!requested && is_rounded) {
        gp_note("n_eq and n_st are rounded down to multiples of n_smpl: %" PRIu64 " and %" PRIu64,
                state->steps[0], state->steps[1]);
    }
    memcpy(state->left, requested ? requested : state->steps, sizeof state->left);
}

/* A restart keeps its own bias tables if they began from this same bias file. */
static int choose_bias(struct gp_melt_bias *bias, const char *path)
{
    struct gp_melt_bias given = {0};
    const int status = gp_melt_bias_load(&given, path);
    if (status != GP_OK || (bias->nodes && bias->origin == given.origin)) {
        gp_melt_bias_free(&given);
        return status;
    }
    if (bias->is_active) {
        gp_note("%s takes the place of the restart's bias, which began from another file", path);
    }
    gp_melt_bias_free(bias);
    *bias = given;
    return GP_OK;
}

static int parse_chains(struct gp_melt_blend *blend, const struct gp_strings *chains)
{
    for (size_t index = 0; index < chains->count; index++) {
        GP_TRY(gp_melt_blend_add(blend, chains->items[index], strlen(chains->items[index])));
    }
    return chains->count > 0 ? gp_melt_blend_finish(blend) : GP_OK;
}

static void replace_chains(struct gp_melt_state *state, const struct gp_melt_blend *given)
{
    if (state->is_restart && !gp_melt_blends_are_equal(&state->model.blend, given)) {
        gp_note("--chain takes the place of the restart's chains%s",
                state->structure.samples > 0 ? ", so S(k) starts afresh" : "");
        gp_melt_structure_free(&state->structure);
    }
    state->model.blend = *given;
    state->lists_chains = true;
}

/* The options are checked before the file is read, which may be a terminal. */
static int load_state(struct gp_melt_state *state, const struct gp_melt_options *options)
{
    struct gp_melt_blend given = {0};
    if (parse_chains(&given, &options->chains) != GP_OK) {
        return GP_FAIL_USAGE("--chain: %s", gp_message());
    }
    GP_TRY(gp_melt_state_load(state, options->path));
    if (given.count > 0) {
        replace_chains(state, &given);
    }
    if (options->box == GP_MELT_BOX_RELAX) {
        /* z_inf changes with the box, and it is the bare XN that stays. */
        state->model.chi = state->model.bare_chi;
        state->model.chi_is_effective = false;
    }
    return gp_melt_derive(&state->model);
}

static int check_run(const struct gp_melt_options *options, const struct gp_melt_state *state)
{
    const struct gp_melt_model *model = &state->model;
    const uint64_t until_sample =
        state->sample_interval - state->done[GP_MELT_STATISTICS] % state->sample_interval;
    if (state->left[0] + state->left[1] > 0 && model->time_step >= model->bare_chi) {
        return GP_FAIL("Ndt is %g, and the steps diverge unless it is below the bare XN, %g",
                       model->time_step, model->bare_chi);
    }
    if (options->print == GP_MELT_PRINT_STRUCT && state->structure.samples == 0 &&
        state->left[GP_MELT_STATISTICS] < until_sample) {
        return GP_FAIL("S(k) would have no samples: the first needs %" PRIu64
                       " steps of the second phase",
                       until_sample);
    }
    const uint64_t left = state->left[GP_MELT_STATISTICS];
    const bool ends_on_sample =
        left >= until_sample && (left - until_sample) % state->sample_interval == 0;
    if (options->print == GP_MELT_PRINT_STRUCT && options->box == GP_MELT_BOX_RELAX &&
        state->left[0] + left > 0 && !ends_on_sample) {
        return GP_FAIL("S(k) would have no samples: it starts afresh whenever the box moves, so "
                       "the last step must take one");
    }
    if (options->print == GP_MELT_PRINT_BIAS && !state->bias.nodes) {
        return GP_FAIL_USAGE("--print bias needs --metad, or a restart that has a bias");
    }
    return GP_OK;
}

static void initialize_w_minus(struct gp_melt_state *state)
{
    const struct gp_melt_model *model = &state->model;
    const uint64_t key = gp_random_key(state->seed, GP_DOMAIN_MELT_START, 0);
    const int planes = model->mesh.size[0];
    for (int point = 0; point < model->mesh.points; point++) {
        double value = 0;
        if (state->load_type == GP_MELT_LOAD_LAMELLAE) {
            const int plane = point / (model->mesh.points / planes);
            double sine = 0;
            gp_sincos_turns(3.0 * plane / planes, &sine, &value);
        } else {
            value = gp_uniform(gp_philox(key, (uint64_t)point, 0).low) - 0.5;
        }
        state->fields[point] = model->bare_chi * value;
    }
}

/* A mean within rounding error is left, so that a restart keeps its bits. Over the equal values of
 * noiseless lamellae, the rounding of the sum itself grows with the mesh. */
static void remove_mean(double *field, size_t points, bool is_restart)
{
    const double rounding = fmax(1e-12, is_restart ? 1e-16 * (double)points : 0);
    double mean = 0;
    for (size_t point = 0; point < points; point++) {
        mean += field[point];
    }
    mean /= (double)points;
    for (size_t point = 0; fabs(mean) > rounding && point < points; point++) {
        field[point] -= mean;
    }
}

static int open_fields(struct gp_melt_simulation *simulation)
{
    const struct gp_melt_options *options = simulation->options;
    struct gp_melt_state *state = &simulation->state;
    struct gp_melt_fields *fields = &simulation->fields;
    const bool is_auto = options->precision == GP_MELT_AUTO;
    state->is_widened &= is_auto;
    const bool single = is_auto ? !state->is_widened && options->tolerance >= MIN_FLOAT_TOLERANCE
                                : options->precision == GP_MELT_FLOATS;
    const double steps = (double)(state->left[0] + state->left[1]);
    GP_TRY(gp_melt_fields_open(fields, &state->model, single,
                               FIRST_EVALUATIONS + USUAL_EVALUATIONS * steps));
    fields->may_widen = is_auto;
    if (state->load_type != GP_MELT_LOAD_FIELDS) {
        initialize_w_minus(state);
    }
    remove_mean(state->fields + fields->points, fields->points, state->is_restart);
    GP_TRY(fields->backend->copy(fields->w_minus, state->fields, fields->points));
    GP_TRY(fields->backend->copy(fields->w_plus, state->fields + fields->points, fields->points));
    return state->bias.nodes ? gp_melt_set_cutoff(fields, state->bias.cutoff) : GP_OK;
}

int gp_melt_set_up(struct gp_melt_simulation *simulation)
{
    const struct gp_melt_options *options = simulation->options;
    struct gp_melt_state *state = &simulation->state;
    const double started = gp_now();
    GP_TRY(load_state(state, options));
    GP_TRY(options->bias_path ? choose_bias(&state->bias, options->bias_path) : GP_OK);
    gp_verbose_rate("reading", gp_now() - started, state->model.mesh.points, "points");
    if (state->is_restart && !options->seed_is_given) {
        gp_verbose("seed: %" PRIu64 ", from the restart", state->seed);
    } else {
        state->seed = options->seed;
    }
    set_steps_left(state, options->steps);
    GP_TRY(check_run(options, state));
    GP_TRY(options->directory ? gp_prepare_directory(options->directory) : GP_OK);
    return open_fields(simulation);
}
