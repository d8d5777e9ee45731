/* All that the melt writes: the trace, the files of --save, and the final output. */
#include "lib/base/log.h"
#include "lib/io/report.h"
#include "lib/jobs/melt/simulation.h"
#include "lib/jobs/melt/stress.h"

#include <inttypes.h>
#include <stdio.h>

/* Copies two fields from the device to the state's host buffer. */
static int fetch(struct gp_melt_simulation *simulation, const double *first, const double *second)
{
    const struct gp_melt_fields *fields = &simulation->fields;
    GP_TRY(fields->backend->copy(simulation->state.fields, first, fields->points));
    return fields->backend->copy(simulation->state.fields + fields->points, second, fields->points);
}

static int fetch_fields(struct gp_melt_simulation *simulation)
{
    return fetch(simulation, simulation->fields.w_minus, simulation->fields.w_plus);
}

static int fetch_densities(struct gp_melt_simulation *simulation)
{
    const struct gp_melt_fields *fields = &simulation->fields;
    GP_TRY(fetch(simulation, fields->phi_minus, fields->residual));
    for (size_t point = 0; point < fields->points; point++) {
        simulation->state.fields[fields->points + point] += 1;
    }
    return GP_OK;
}

/* H = <w-^2>/XbN - ln Q, since the mean of w+ is 0. */
static int compute_energy(const struct gp_melt_fields *fields, double *energy)
{
    GP_TRY(gp_melt_mean_product(fields, fields->w_minus, fields->w_minus, energy));
    *energy = *energy / fields->model->bare_chi - fields->log_q;
    return GP_OK;
}

int gp_melt_open_trace(struct gp_melt_simulation *simulation)
{
    static const struct gp_column columns[] = {{"step", GP_WHOLE},
                                               {"lnQ", GP_REAL},
                                               {"H", GP_REAL},
                                               {"evaluations", GP_WHOLE},
                                               {"Psi", GP_REAL}};
    const struct gp_melt_options *options = simulation->options;
    if (options->print != GP_MELT_PRINT_TRACE) {
        return GP_OK;
    }
    /* The row count is unknown, since a signal may end the run early. */
    return gp_writer_open(&simulation->trace, &options->output, columns,
                          GP_COUNT_OF(columns) - !simulation->state.bias.nodes, GP_UNKNOWN_ROWS);
}

int gp_melt_trace_step(struct gp_melt_simulation *simulation)
{
    const struct gp_melt_fields *fields = &simulation->fields;
    double energy = 0;
    if (simulation->options->print != GP_MELT_PRINT_TRACE) {
        return GP_OK;
    }
    GP_TRY(compute_energy(fields, &energy));
    const union gp_cell row[] = {{(double)gp_melt_steps_done(&simulation->state)},
                                 {fields->log_q},
                                 {energy},
                                 {fields->evaluations},
                                 {simulation->psi}};
    GP_TRY(gp_writer_row(&simulation->trace, row));
    if (gp_now() < simulation->next_flush) {
        return GP_OK;
    }
    simulation->next_flush = gp_now() + 0.1;
    return gp_writer_flush(&simulation->trace);
}

static void open_file(struct gp_text_writer *writer, const struct gp_melt_simulation *simulation,
                      const char *kind, const char *suffix)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%s", kind, suffix);
    gp_text_writer_file(writer, simulation->options->directory, name);
}

static int save_fields(struct gp_melt_simulation *simulation, const char *suffix)
{
    struct gp_text_writer writer;
    GP_TRY(fetch_fields(simulation));
    open_file(&writer, simulation, "w", suffix);
    gp_melt_state_write(&simulation->state, &writer, 0);
    GP_TRY(gp_text_writer_close(&writer));
    GP_TRY(fetch_densities(simulation));
    open_file(&writer, simulation, "phi", suffix);
    gp_text_writer_matrix(&writer, simulation->state.fields, 2 * simulation->fields.points, 1,
                          simulation->options->output.digits);
    return gp_text_writer_close(&writer);
}

static int save_statistics(const struct gp_melt_simulation *simulation, const char *suffix)
{
    const struct gp_melt_state *state = &simulation->state;
    const struct gp_melt_structure *structure = &state->structure;
    struct gp_text_writer writer;
    if (state->bias.nodes) {
        open_file(&writer, simulation, "bias", suffix);
        gp_melt_bias_write(&state->bias, &writer, "", true);
    } else if (structure->samples > 0) {
        open_file(&writer, simulation, "struct", suffix);
        for (size_t shell = 0; shell < structure->count; shell++) {
            gp_text_writer_print(&writer, "%.8f\t%.8f\n", structure->shells[shell].k,
                                 gp_melt_structure_at(structure, &state->model, shell));
        }
    } else {
        return GP_OK;
    }
    return gp_text_writer_close(&writer);
}

int gp_melt_save_start(struct gp_melt_simulation *simulation)
{
    return simulation->options->directory ? save_fields(simulation, "0") : GP_OK;
}

int gp_melt_save(struct gp_melt_simulation *simulation, enum gp_melt_phase phase)
{
    char suffix[32];
    if (!simulation->options->directory) {
        return GP_OK;
    }
    snprintf(suffix, sizeof suffix, "%s_%" PRIu64, phase == GP_MELT_STATISTICS ? "st" : "eq",
             simulation->state.done[phase]);
    GP_TRY(save_fields(simulation, suffix));
    return phase == GP_MELT_STATISTICS ? save_statistics(simulation, suffix) : GP_OK;
}

static int print_report(const struct gp_melt_simulation *simulation)
{
    const struct gp_melt_state *state = &simulation->state;
    double energy = 0;
    GP_TRY(compute_energy(&simulation->fields, &energy));
    struct gp_report report = gp_report_start(&simulation->options->output);
    gp_report_real(&report, "z_inf", state->model.z_inf);
    gp_report_real(&report, "XbN", state->model.bare_chi);
    gp_report_real(&report, "XeN", state->model.effective_chi);
    gp_report_real(&report, "sigma", state->model.sigma);
    gp_report_real(&report, "n", state->model.chains);
    gp_report_real(&report, "lnQ", simulation->fields.log_q);
    gp_report_real(&report, "H", energy);
    gp_report_count(&report, "steps", gp_melt_steps_done(state));
    gp_report_count(&report, "evaluations", state->evaluations);
    gp_report_seed(&report, "seed", state->seed);
    if (state->bias.nodes) {
        gp_report_real(&report, "Psi", simulation->psi);
    }
    return gp_report_end(&report);
}

static int print_stress(const struct gp_melt_simulation *simulation)
{
    static const char *const keys[] = {"dH_dLx", "dH_dLy", "dH_dLz"};
    double stress[3];
    GP_TRY(gp_melt_stress(&simulation->fields, stress));
    struct gp_report report = gp_report_start(&simulation->options->output);
    for (int axis = 0; axis < 3; axis++) {
        gp_report_real(&report, keys[axis], stress[axis]);
    }
    return gp_report_end(&report);
}

static int make_density_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct gp_melt_state *state = context;
    const struct gp_melt_mesh *mesh = &state->model.mesh;
    for (size_t point = first; point < first + rows; point++, cells += 5) {
        int rest = (int)point;
        for (int axis = 2; axis >= 0; axis--) {
            cells[axis].real = rest % mesh->size[axis] * state->model.box[axis] / mesh->size[axis];
            rest /= mesh->size[axis];
        }
        cells[3].real = state->fields[point];
        cells[4].real = state->fields[mesh->points + point];
    }
    return GP_OK;
}

static int make_structure_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct gp_melt_state *state = context;
    for (size_t shell = first; shell < first + rows; shell++, cells += 3) {
        cells[0].real = state->structure.shells[shell].k;
        cells[1].real = gp_melt_structure_at(&state->structure, &state->model, shell);
        cells[2].real = gp_melt_rpa(&state->model, cells[0].real);
    }
    return GP_OK;
}

static int print_rows(struct gp_melt_simulation *simulation, const struct gp_column *columns,
                      size_t width, size_t rows, gp_row_maker *make)
{
    struct gp_writer writer = {0};
    int status = gp_writer_open(&writer, &simulation->options->output, columns, width, rows);
    status = status ? status : gp_writer_generate(&writer, rows, make, &simulation->state);
    return gp_writer_close(&writer, status);
}

static int print_densities(struct gp_melt_simulation *simulation)
{
    static const struct gp_column columns[] = {{"x", GP_REAL},
                                               {"y", GP_REAL},
                                               {"z", GP_REAL},
                                               {"phi_minus", GP_REAL},
                                               {"phi_plus", GP_REAL}};
    GP_TRY(fetch_densities(simulation));
    return print_rows(simulation, columns, GP_COUNT_OF(columns), simulation->fields.points,
                      make_density_rows);
}

/* A signal may have come before the first sample. */
static int print_structure(struct gp_melt_simulation *simulation)
{
    static const struct gp_column columns[] = {{"k", GP_REAL}, {"S", GP_REAL}, {"S_rpa", GP_REAL}};
    const struct gp_melt_structure *structure = &simulation->state.structure;
    return print_rows(simulation, columns, GP_COUNT_OF(columns),
                      structure->samples > 0 ? structure->count : 0, make_structure_rows);
}

int gp_melt_print(struct gp_melt_simulation *simulation)
{
    struct gp_text_writer writer;
    switch (simulation->options->print) {
    case GP_MELT_PRINT_FIELD:
        GP_TRY(fetch_fields(simulation));
        gp_text_writer_stdout(&writer);
        gp_melt_state_write(&simulation->state, &writer, simulation->options->output.digits);
        return gp_text_writer_close(&writer);
    case GP_MELT_PRINT_BIAS:
        gp_text_writer_stdout(&writer);
        gp_melt_bias_write(&simulation->state.bias, &writer, "", true);
        return gp_text_writer_close(&writer);
    case GP_MELT_PRINT_REPORT:
        return print_report(simulation);
    case GP_MELT_PRINT_STRESS:
        return print_stress(simulation);
    case GP_MELT_PRINT_PHI:
        return print_densities(simulation);
    case GP_MELT_PRINT_STRUCT:
        return print_structure(simulation);
    case GP_MELT_PRINT_TRACE:
        break;
    }
    return GP_OK;
}
