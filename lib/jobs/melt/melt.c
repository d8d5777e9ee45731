#include "lib/jobs/melt/melt.h"

#include "lib/base/log.h"
#include "lib/jobs/melt/saddle.h"
#include "lib/jobs/melt/simulation.h"
#include "lib/jobs/melt/stress.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

/* Any thread may take the signal. */
static atomic_int stop_signal;

static void record_signal(int number)
{
    stop_signal = number;
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = record_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* Solves for w+, the densities and Psi at the present w-. */
static int solve_fields(struct gp_melt_simulation *simulation)
{
    const struct gp_melt_bias *bias = &simulation->state.bias;
    const bool was_single = simulation->fields.single;
    GP_TRY(gp_melt_solve(&simulation->fields, simulation->options->tolerance));
    simulation->state.is_widened |= was_single && !simulation->fields.single;
    return bias->nodes
               ? gp_melt_order_parameter(&simulation->fields, bias->exponent, &simulation->psi)
               : GP_OK;
}

/* S(k) starts afresh, since its shells move with the box. */
static int move_box(struct gp_melt_simulation *simulation, const double stress[3])
{
    struct gp_melt_state *state = &simulation->state;
    GP_TRY(gp_melt_relax_box(&state->model, stress));
    gp_melt_structure_free(&state->structure);
    GP_TRY(gp_melt_fields_resize(&simulation->fields));
    return state->bias.nodes ? gp_melt_set_cutoff(&simulation->fields, state->bias.cutoff) : GP_OK;
}

static int note_unsettled_box(const struct gp_melt_simulation *simulation)
{
    const double *box = simulation->state.model.box;
    double stress[3];
    int worst = 0;
    GP_TRY(gp_melt_stress(&simulation->fields, stress));
    for (int axis = 1; axis < 3; axis++) {
        worst = fabs(box[axis] * stress[axis]) > fabs(box[worst] * stress[worst]) ? axis : worst;
    }
    if (fabs(box[worst] * stress[worst]) > 10 * simulation->options->tolerance) {
        gp_note("the box has not settled: L dH/dL is %.3g along %c, above 10 times --tol; take "
                "more steps",
                box[worst] * stress[worst], "xyz"[worst]);
    }
    return GP_OK;
}

static int langevin_step(struct gp_melt_simulation *simulation, uint64_t step)
{
    const struct gp_melt_state *state = &simulation->state;
    struct gp_melt_fields *fields = &simulation->fields;
    const bool relaxes = simulation->options->box == GP_MELT_BOX_RELAX;
    double stress[3] = {0};
    double bias_scale = 0;
    GP_TRY(relaxes ? gp_melt_stress(fields, stress) : GP_OK);
    GP_TRY(gp_melt_bias_scale(&state->bias, simulation->psi, fields->points, &bias_scale));
    GP_TRY(gp_melt_advance(fields, state->seed, step, simulation->options->noise, bias_scale));
    GP_TRY(relaxes ? move_box(simulation, stress) : GP_OK);
    return solve_fields(simulation);
}

static int sample_statistics(struct gp_melt_simulation *simulation)
{
    struct gp_melt_state *state = &simulation->state;
    const struct gp_melt_fields *fields = &simulation->fields;
    const uint64_t step = state->done[GP_MELT_STATISTICS];
    if (step % state->sample_interval == 0) {
        GP_TRY(gp_melt_structure_prepare(&state->structure, &state->model));
        GP_TRY(gp_melt_fetch_modes(fields, state->fields));
        gp_melt_structure_sample(&state->structure, &state->model, state->fields);
    }
    if (state->bias.nodes && step % state->bias.interval == 0) {
        double mean_square = 0;
        GP_TRY(gp_melt_mean_product(fields, fields->w_minus, fields->w_minus, &mean_square));
        gp_melt_add_hill(&state->bias, state->model.chains, simulation->psi, mean_square);
    }
    return GP_OK;
}

static int take_step(struct gp_melt_simulation *simulation, enum gp_melt_phase phase)
{
    struct gp_melt_state *state = &simulation->state;
    const uint64_t step = gp_melt_steps_done(state) + 1;
    const int status = langevin_step(simulation, step);
    if (status != GP_OK) {
        gp_set_message("step %" PRIu64 ": %s", step, gp_message());
        return status;
    }
    state->done[phase]++;
    state->left[phase]--;
    state->evaluations += (uint64_t)simulation->fields.evaluations;
    GP_TRY(phase == GP_MELT_STATISTICS ? sample_statistics(simulation) : GP_OK);
    return gp_melt_trace_step(simulation);
}

/* A run from a restart does not rewrite the files of a phase in which it takes no step. */
static int run_phase(struct gp_melt_simulation *simulation, enum gp_melt_phase phase,
                     struct gp_progress *progress)
{
    const struct gp_melt_state *state = &simulation->state;
    bool is_saved = state->is_restart && state->left[phase] == 0;
    while (state->left[phase] > 0 && !stop_signal) {
        GP_TRY(take_step(simulation, phase));
        is_saved = state->done[phase] % state->save_interval == 0;
        GP_TRY(is_saved ? gp_melt_save(simulation, phase) : GP_OK);
        gp_progress_update(progress, progress->total - (double)(state->left[0] + state->left[1]));
    }
    return is_saved ? GP_OK : gp_melt_save(simulation, phase);
}

static int run_phases(struct gp_melt_simulation *simulation)
{
    const struct gp_melt_state *state = &simulation->state;
    const uint64_t evaluations = state->evaluations;
    const uint64_t earlier = gp_melt_steps_done(state);
    struct gp_progress progress =
        gp_progress_start("steps", (double)(state->left[0] + state->left[1]));
    GP_TRY(run_phase(simulation, GP_MELT_EQUILIBRATION, &progress));
    if (state->left[GP_MELT_EQUILIBRATION] == 0) {
        GP_TRY(run_phase(simulation, GP_MELT_STATISTICS, &progress));
    }
    const double steps = (double)(gp_melt_steps_done(state) - earlier);
    gp_verbose_rate("computing", gp_now() - progress.started, steps, "steps");
    gp_verbose("%d-bit propagators, %.3g evaluations a step", simulation->fields.single ? 32 : 64,
               (double)(state->evaluations - evaluations) / fmax(steps, 1));
    return GP_OK;
}

static int simulate(struct gp_melt_simulation *simulation)
{
    struct gp_melt_state *state = &simulation->state;
    GP_TRY(gp_melt_set_up(simulation));
    catch_signals();
    GP_TRY(gp_melt_open_trace(simulation));
    GP_TRY(solve_fields(simulation));
    /* A restart's first evaluation repeats the last of the run before. */
    state->evaluations += (uint64_t)simulation->fields.evaluations - state->is_restart;
    GP_TRY(gp_melt_steps_done(state) == 0 ? gp_melt_save_start(simulation) : GP_OK);
    GP_TRY(run_phases(simulation));
    GP_TRY(simulation->options->box == GP_MELT_BOX_RELAX ? note_unsettled_box(simulation) : GP_OK);
    const double started = gp_now();
    GP_TRY(gp_melt_print(simulation));
    gp_verbose_rate("writing", gp_now() - started, state->model.mesh.points, "points");
    return GP_OK;
}

int gp_melt_simulate(const struct gp_melt_options *options)
{
    struct gp_melt_simulation simulation = {.options = options};
    const struct gp_melt_state *state = &simulation.state;
    int status = simulate(&simulation);
    /* The trace up to a failure helps to explain it. */
    if (status != GP_OK && simulation.trace.rows > 0) {
        gp_writer_flush(&simulation.trace);
    }
    status = gp_writer_close(&simulation.trace, status);
    if (status == GP_OK && stop_signal) {
        gp_set_message("stopped by %s after step %" PRIu64 ", with %" PRIu64 " left",
                       stop_signal == SIGINT ? "SIGINT" : "SIGTERM", gp_melt_steps_done(state),
                       state->left[0] + state->left[1]);
        status = 128 + stop_signal;
    }
    gp_melt_fields_close(&simulation.fields);
    gp_melt_state_free(&simulation.state);
    return status;
}
