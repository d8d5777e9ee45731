/* The views of a fit that gpfit prints, and the notes on errors that are not known. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/io/report.h"
#include "lib/jobs/fit/results.h"
#include "lib/likelihood/evaluate.h"

#include <math.h>

static uint32_t parameter_count(const struct gp_likelihood *model)
{
    return (uint32_t)model->parameter_names.count;
}

static const char *parameter_name(const struct gp_likelihood *model, uint32_t parameter)
{
    return gp_keys_text(&model->parameter_names, parameter);
}

/* The parameter of interest comes first, and the others keep their order. */
static uint32_t parameter_in_row(const struct gp_likelihood *model, uint32_t row)
{
    return row == 0 ? model->poi : row - (row <= model->poi);
}

static uint32_t first_bin_of(const struct gp_likelihood *model, size_t channel)
{
    return channel > 0 ? model->channel_ends[channel - 1] : 0;
}

/* Notes. */

enum { MAX_NAMED = 10 };

struct name_list {
    struct gp_buffer text;
    size_t count;
};

static void add_name(struct name_list *list, const char *name, uint32_t bin_number)
{
    if (list->count++ < MAX_NAMED) {
        gp_buffer_print(&list->text, "%s%s", list->count > 1 ? ", " : "",
                        gp_quote_string(name).text);
        if (bin_number > 0) {
            gp_buffer_print(&list->text, " bin %u", bin_number);
        }
    }
}

/* Notes the list, unless it is empty, and frees it. */
static int note_names(struct name_list *list, const char *finding, const char *consequence)
{
    if (list->count > MAX_NAMED) {
        gp_buffer_print(&list->text, " and %zu more", list->count - MAX_NAMED);
    }
    const int status = list->text.status;
    if (list->count > 0 && status == GP_OK) {
        gp_note("%s: %s; %s", finding, list->text.bytes, consequence);
    }
    gp_buffer_free(&list->text);
    return status;
}

static int note_stopped_counts(const struct gp_covariance *covariance)
{
    const struct gp_likelihood *model = covariance->jacobian.model;
    struct name_list list = {0};
    for (size_t channel = 0; channel < model->channel_names.count; channel++) {
        const uint32_t first = first_bin_of(model, channel);
        for (uint32_t bin = first; bin < model->channel_ends[channel]; bin++) {
            if (covariance->bins[bin].is_stopped) {
                add_name(&list, gp_keys_text(&model->channel_names, channel), bin - first + 1);
            }
        }
    }
    return note_names(&list, "expected count stopped at 0", "errors are with it held there");
}

int gp_fit_note_errors(const struct gp_covariance *covariance)
{
    static const struct {
        enum gp_error_kind kind;
        const char *finding;
        const char *consequence;
    } notes[] = {
        {GP_ERROR_ON_BOUND, "on a bound", "no error, and the other errors are with it held there"},
        {GP_ERROR_FLAT, "not determined by the data", "no error, and the value is one of many"},
        {GP_ERROR_NOT_CONVEX, "the Hessian is not positive definite in", "no error"},
        {GP_ERROR_PINNED, "set by an expected count of 0", "no error"},
    };
    const struct gp_likelihood *model = covariance->jacobian.model;
    GP_TRY(note_stopped_counts(covariance));
    for (size_t index = 0; index < GP_COUNT_OF(notes); index++) {
        struct name_list list = {0};
        for (uint32_t parameter = 0; parameter < parameter_count(model); parameter++) {
            if (gp_covariance_kind(covariance, parameter) == notes[index].kind) {
                add_name(&list, parameter_name(model, parameter), 0);
            }
        }
        GP_TRY(note_names(&list, notes[index].finding, notes[index].consequence));
    }
    return GP_OK;
}

/* Views. */

#define OPEN_ROWS(writer, results, columns)                                                        \
    gp_writer_open(writer, &(results)->request->output, columns, GP_COUNT_OF(columns),             \
                   GP_UNKNOWN_ROWS)

/* What the constraint alone says of a parameter. The width is NaN if it says nothing. */
static void prior_of(const struct gp_nuisance_term *term, double *centre, double *width)
{
    const bool is_poisson = term->kind == GP_POISSON_CONSTRAINT;
    *centre = is_poisson ? term->auxiliary / term->tau : term->auxiliary;
    *width = is_poisson ? sqrt(term->auxiliary) / term->tau : term->sigma;
    if (term->kind == GP_UNCONSTRAINED || *width == 0) {
        *width = NAN;
    }
}

static int print_parameters(const struct gp_fit_results *results, struct gp_writer *writer)
{
    static const struct gp_column columns[] = {{"name", GP_TEXT},
                                               {"value", GP_REAL},
                                               {"error", GP_REAL},
                                               {"pull", GP_REAL},
                                               {"constraint", GP_REAL}};
    const struct gp_likelihood *model = results->model;
    GP_TRY(OPEN_ROWS(writer, results, columns));
    for (uint32_t row = 0; row < parameter_count(model); row++) {
        const uint32_t parameter = parameter_in_row(model, row);
        const double value = results->best.values[parameter];
        const double error = gp_covariance_error(&results->covariance, parameter);
        double centre = 0;
        double width = 0;
        prior_of(&model->parameters[parameter].constraint, &centre, &width);
        const union gp_cell cells[] = {{.text = parameter_name(model, parameter)},
                                       {value},
                                       {error},
                                       {(value - centre) / width},
                                       {error / width}};
        GP_TRY(gp_writer_row(writer, cells));
    }
    return GP_OK;
}

static int print_report(const struct gp_fit_results *results, struct gp_writer *writer)
{
    (void)writer;
    const struct gp_likelihood *model = results->model;
    double twice_nll = 0;
    GP_TRY(gp_likelihood_twice_nll(model, results->best.values, &twice_nll));
    uint64_t free_count = 0;
    for (uint32_t parameter = 0; parameter < parameter_count(model); parameter++) {
        free_count += !model->parameters[parameter].is_fixed;
    }
    struct gp_report report = gp_report_start(&results->request->output);
    gp_report_real(&report, "mu_hat", results->best.values[model->poi]);
    gp_report_real(&report, "mu_err", gp_covariance_error(&results->covariance, model->poi));
    gp_report_real(&report, "mu_low", results->interval[0]);
    gp_report_real(&report, "mu_high", results->interval[1]);
    gp_report_real(&report, "twice_nll", twice_nll);
    gp_report_count(&report, "parameters", free_count);
    gp_report_count(&report, "bins", model->bins);
    return gp_report_end(&report);
}

static int make_correlation_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct gp_fit_results *results = context;
    const struct gp_likelihood *model = results->model;
    double *correlations = NULL;
    int status = GP_ALLOCATE(correlations, parameter_count(model));
    for (uint64_t row = first; row < first + rows && status == GP_OK; row++) {
        const uint32_t parameter = parameter_in_row(model, (uint32_t)row);
        status = gp_covariance_correlations(&results->covariance, parameter, correlations);
        cells++->text = parameter_name(model, parameter);
        for (uint32_t column = 0; column < parameter_count(model); column++) {
            cells++->real = correlations[parameter_in_row(model, column)];
        }
    }
    free(correlations);
    return status;
}

static int print_correlation(const struct gp_fit_results *results, struct gp_writer *writer)
{
    const struct gp_likelihood *model = results->model;
    const uint32_t count = parameter_count(model);
    struct gp_column *columns = NULL;
    GP_TRY(GP_ALLOCATE(columns, count + 1));
    columns[0] = (struct gp_column){"name", GP_TEXT};
    for (uint32_t row = 0; row < count; row++) {
        columns[row + 1] =
            (struct gp_column){parameter_name(model, parameter_in_row(model, row)), GP_REAL};
    }
    const int status = gp_writer_open(writer, &results->request->output, columns, count + 1, count);
    free(columns);
    GP_TRY(status);
    return gp_writer_generate(writer, count, make_correlation_rows, (void *)results);
}

struct impact {
    uint32_t parameter;
    double down;
    double up;
};

/* The larger shift, or -1 if neither is known. */
static double impact_size(const struct impact *impact)
{
    return fmax(fmax(fabs(impact->down), fabs(impact->up)), -1);
}

static int compare_impacts(const void *one, const void *other)
{
    const struct impact *first = one;
    const struct impact *second = other;
    if (impact_size(first) != impact_size(second)) {
        return impact_size(first) > impact_size(second) ? -1 : 1;
    }
    return first->parameter < second->parameter ? -1 : 1;
}

static int print_impacts(const struct gp_fit_results *results, struct gp_writer *writer)
{
    static const struct gp_column columns[] = {
        {"name", GP_TEXT}, {"down", GP_REAL}, {"up", GP_REAL}};
    const double strength = results->best.values[results->model->poi];
    const size_t count = results->point_count / 2;
    struct impact *impacts = NULL;
    GP_TRY(GP_ALLOCATE(impacts, count));
    for (size_t index = 0; index < count; index++) {
        const struct gp_profile_point *pair = results->points + 2 * index;
        impacts[index] = (struct impact){pair->parameter, pair[0].strength - strength,
                                         pair[1].strength - strength};
    }
    qsort(impacts, count, sizeof *impacts, compare_impacts);
    int status = OPEN_ROWS(writer, results, columns);
    for (size_t index = 0; index < count && status == GP_OK; index++) {
        const struct impact *impact = &impacts[index];
        const union gp_cell cells[] = {{.text = parameter_name(results->model, impact->parameter)},
                                       {impact->down},
                                       {impact->up}};
        status = gp_writer_row(writer, cells);
    }
    free(impacts);
    return status;
}

static int print_yields(const struct gp_fit_results *results, struct gp_writer *writer)
{
    static const struct gp_column columns[] = {{"channel", GP_TEXT},  {"bin", GP_INTEGER},
                                               {"observed", GP_REAL}, {"prefit", GP_REAL},
                                               {"postfit", GP_REAL},  {"postfit_err", GP_REAL}};
    const struct gp_likelihood *model = results->model;
    GP_TRY(OPEN_ROWS(writer, results, columns));
    for (size_t channel = 0; channel < model->channel_names.count; channel++) {
        const uint32_t first = first_bin_of(model, channel);
        for (uint32_t bin = first; bin < model->channel_ends[channel]; bin++) {
            const union gp_cell cells[] = {{.text = gp_keys_text(&model->channel_names, channel)},
                                           {.integer = bin - first + 1},
                                           {model->observed[bin]},
                                           {results->best.prefit[bin]},
                                           {fmax(0, results->covariance.jacobian.expected[bin])},
                                           {gp_covariance_count_error(&results->covariance, bin)}};
            GP_TRY(gp_writer_row(writer, cells));
        }
    }
    return GP_OK;
}

static int print_scan(const struct gp_fit_results *results, struct gp_writer *writer)
{
    static const struct gp_column columns[] = {{"mu", GP_REAL}, {"twice_delta_nll", GP_REAL}};
    GP_TRY(gp_writer_open(writer, &results->request->output, columns, GP_COUNT_OF(columns),
                          results->point_count));
    for (size_t index = 0; index < results->point_count; index++) {
        const struct gp_profile_point *point = &results->points[index];
        /* A point can be below the best fit only within the fits' tolerance. */
        const union gp_cell cells[] = {{point->value}, {point->rise < 0 ? 0 : point->rise}};
        GP_TRY(gp_writer_row(writer, cells));
    }
    return GP_OK;
}

int gp_fit_print(const struct gp_fit_results *results)
{
    static int (*const printers[])(const struct gp_fit_results *, struct gp_writer *) = {
        [GP_FIT_PARAMETERS] = print_parameters,   [GP_FIT_REPORT] = print_report,
        [GP_FIT_CORRELATION] = print_correlation, [GP_FIT_IMPACTS] = print_impacts,
        [GP_FIT_YIELDS] = print_yields,           [GP_FIT_SCAN] = print_scan};
    struct gp_writer writer = {0};
    return gp_writer_close(&writer, printers[results->request->view](results, &writer));
}
