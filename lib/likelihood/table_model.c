#include "lib/likelihood/table_model.h"

#include "kernels/common/poisson.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/text.h"
#include "lib/likelihood/factor_table.h"

#include <stdio.h>

/* The numbers read from one input, with the file and line of the last for messages. */
struct list {
    double *values;
    size_t count;
    size_t capacity;
    size_t rows;
    struct gp_place end;
};

/* The inputs that have a number for each bin, and may be a file, @COL or a list. */
enum { BACKGROUND, SIGNAL, BACKGROUND_ERRORS, BINNED_INPUTS };

struct lists {
    const struct gp_table_sources *sources;
    struct list observed;
    struct list expected[BINNED_INPUTS];
    struct gp_factor_table factors[2];
};

/* Returns what is wrong with the value, or null if it is valid. */
typedef const char *value_check(double value);

static const char *expectation_error(double value)
{
    if (isnan(value)) {
        return "is missing";
    }
    if (value < 0) {
        return "is negative";
    }
    return value > GP_POISSON_MAX_MEAN ? "is over 1e15" : NULL;
}

static const char *signed_expectation_error(double value)
{
    return value < -GP_POISSON_MAX_MEAN ? "is below -1e15" : expectation_error(fabs(value));
}

static const char *count_error(double value)
{
    if (value > 0x1p53) {
        return "is over 2^53";
    }
    if (value >= 0 && value != floor(value)) {
        return "is not a whole number";
    }
    return value >= 0 ? NULL : expectation_error(value);
}

static int check_value(const struct gp_batch *batch, size_t row, size_t column, const char *noun,
                       value_check *check)
{
    const double value = batch->values[row * batch->width + column];
    const char *error = check(value);
    if (!error) {
        return GP_OK;
    }
    return GP_FAIL("%s: the %s%s%s %s", gp_batch_place(batch, row, column).text, noun,
                   isnan(value) ? "" : " ", isnan(value) ? "" : gp_show(value).text,
                   isnan(value) ? "is missing" : error);
}

int gp_check_observed_count(const struct gp_batch *batch, size_t row, size_t column)
{
    return check_value(batch, row, column, "count", count_error);
}

/* The list that some columns are appended to, and how their values are named and checked. */
struct target {
    struct list *list;
    const char *noun;
    value_check *check;
};

struct destination {
    struct target main;
    struct target extras[BINNED_INPUTS];
};

static int append_columns(const struct target *target, const struct gp_batch *batch, size_t first,
                          size_t count)
{
    struct list *list = target->list;
    GP_TRY(GP_RESERVE(list->values, list->capacity, list->count + batch->rows * count));
    for (size_t row = 0; row < batch->rows; row++) {
        if (list->count + count > GP_TABLE_MAX_BINS) {
            return GP_FAIL("%s: there are more than %d %ss",
                           gp_batch_place(batch, row, GP_WHOLE_ROW).text, GP_TABLE_MAX_BINS,
                           target->noun);
        }
        for (size_t column = first; column < first + count; column++) {
            GP_TRY(check_value(batch, row, column, target->noun, target->check));
            /* Adding 0 turns -0 into 0. */
            list->values[list->count++] = batch->values[row * batch->width + column] + 0.0;
        }
    }
    list->rows += batch->rows;
    list->end = gp_batch_place(batch, batch->rows - 1, GP_WHOLE_ROW);
    return GP_OK;
}

static int append_batch(void *context, const struct gp_batch *batch)
{
    const struct destination *destination = context;
    const size_t rows_before = destination->main.list->rows;
    if (batch->main_width > 1 && rows_before + batch->rows > 1) {
        return GP_FAIL("%s: several rows of several columns are no histogram; choose one with -c, "
                       "or name it \"count\" in a header",
                       gp_batch_place(batch, rows_before == 0, GP_WHOLE_ROW).text);
    }
    GP_TRY(append_columns(&destination->main, batch, 0, batch->main_width));
    for (size_t column = batch->main_width; column < batch->width; column++) {
        GP_TRY(append_columns(&destination->extras[column - batch->main_width], batch, column, 1));
    }
    return GP_OK;
}

int gp_table_read_side_file(const struct gp_read_request *request, gp_batch_consumer *consume,
                            void *context)
{
    if (gp_read_batches(request, consume, context) == GP_OK) {
        return GP_OK;
    }
    /* The reader's hints name options that act on the main input alone. */
    const bool has_hint =
        strstr(gp_message(), " -c") || strstr(gp_message(), "(-d") || strstr(gp_message(), "--");
    return GP_FAIL("%s%s", gp_message(),
                   has_hint ? " (options act on the observation alone, so change this file)" : "");
}

static int read_side_file(const char *path, struct destination *destination)
{
    const struct gp_read_request request = {.paths = &path, .path_count = 1, .preferred = "count"};
    GP_TRY(gp_table_read_side_file(&request, append_batch, destination));
    return destination->main.list->count
               ? GP_OK
               : GP_FAIL("%s: there are no %ss in it", path, destination->main.noun);
}

static const char *binned_source(const struct gp_table_sources *sources, int input)
{
    const char *const texts[] = {sources->background, sources->signal, sources->background_errors};
    return texts[input];
}

static struct target expected_target(struct lists *lists, int input)
{
    const bool is_signed = input == SIGNAL && lists->sources->is_profiled;
    return (struct target){&lists->expected[input],
                           input == BACKGROUND_ERRORS ? "error" : "expected count",
                           is_signed ? signed_expectation_error : expectation_error};
}

/* Parses numbers separated by commas. If any is not a number, `is_list` is false. */
static int parse_list(const char *text, const char *option, const struct target *target,
                      bool *is_list)
{
    struct list *list = target->list;
    snprintf(list->end.text, sizeof list->end.text, "%s", option);
    GP_TRY(GP_RESERVE(list->values, list->capacity, strlen(text) + 1));
    for (const char *next = text; next;) {
        const size_t length = strcspn(next, ",");
        const size_t blanks = strspn(next, " ");
        *is_list = gp_parse_real(next + blanks, length - blanks, '.',
                                 &list->values[list->count++]) != GP_PARSED_TEXT;
        if (!*is_list) {
            list->count = 0;
            return GP_OK;
        }
        next = next[length] ? next + length + 1 : NULL;
    }
    for (size_t index = 0; index < list->count; index++) {
        const char *error = target->check(list->values[index]);
        if (error) {
            return GP_FAIL("%s: the %s of bin %zu %s", option, target->noun, index + 1, error);
        }
        list->values[index] += 0.0;
    }
    return GP_OK;
}

static int read_expected(struct lists *lists, int input)
{
    static const char *const options[] = {"--background", "--signal", "--bkg-err"};
    const char *source = binned_source(lists->sources, input);
    struct destination destination = {.main = expected_target(lists, input)};
    bool is_list = false;
    if (!source || *source == '@') {
        return GP_OK;
    }
    GP_TRY(parse_list(source, options[input], &destination.main, &is_list));
    return is_list ? GP_OK : read_side_file(source, &destination);
}

static int read_main_input(struct lists *lists, const struct gp_read_request *input,
                           enum gp_observation observation)
{
    const char *extras[BINNED_INPUTS];
    struct gp_read_request request = *input;
    struct destination destination = {
        .main = {&lists->observed, "count",
                 lists->sources->is_profiled ? expectation_error : count_error}};
    for (int binned = 0; binned < BINNED_INPUTS; binned++) {
        const char *source = binned_source(lists->sources, binned);
        if (source && *source == '@') {
            destination.extras[request.extra_count] = expected_target(lists, binned);
            extras[request.extra_count++] = source + 1;
        }
    }
    if (observation == GP_OBSERVATION_NONE && request.extra_count == 0) {
        return GP_OK;
    }
    request.extras = extras;
    request.preferred = "count";
    request.default_columns = observation != GP_OBSERVATION_REQUIRED && request.extra_count
                                  ? GP_NO_COLUMNS
                                  : GP_ALL_COLUMNS;
    GP_TRY(gp_read_batches(&request, append_batch, &destination));
    if (lists->observed.rows == 0 &&
        (observation == GP_OBSERVATION_REQUIRED || request.extra_count > 0)) {
        const char *path = request.path_count ? request.paths[request.path_count - 1] : "-";
        return GP_FAIL("%s: there are no counts in it", strcmp(path, "-") == 0 ? "stdin" : path);
    }
    return GP_OK;
}

static int check_length(const struct gp_place *end, size_t length, const char *unit,
                        const struct list *background)
{
    if (length > 0 && length != background->count) {
        return GP_FAIL("%s: this ends at %zu %s%s, but the background has %zu (%s)", end->text,
                       length, unit, gp_plural(length), background->count, background->end.text);
    }
    return GP_OK;
}

static int read_factors(struct gp_table_model *model, struct lists *lists)
{
    const char *const paths[] = {lists->sources->background_factors,
                                 lists->sources->signal_factors};
    for (int sample = BACKGROUND; sample <= SIGNAL; sample++) {
        struct gp_factor_table *table = &lists->factors[sample];
        GP_TRY(paths[sample] ? gp_factor_table_read(table, paths[sample]) : GP_OK);
        GP_TRY(check_length(&table->end, table->rows, "row", &lists->expected[BACKGROUND]));
        model->factor_columns = paths[sample] ? (uint32_t)table->columns : model->factor_columns;
    }
    return paths[BACKGROUND] && paths[SIGNAL]
               ? gp_factor_table_pair(&lists->factors[BACKGROUND], &lists->factors[SIGNAL])
               : GP_OK;
}

static int read_lists(struct gp_table_model *model, struct lists *lists,
                      const struct gp_read_request *input, enum gp_observation observation)
{
    const struct gp_table_sources *sources = lists->sources;
    const struct list *background = &lists->expected[BACKGROUND];
    for (int binned = 0; binned < BINNED_INPUTS; binned++) {
        GP_TRY(read_expected(lists, binned));
    }
    GP_TRY(read_main_input(lists, input, observation));
    GP_TRY(check_length(&lists->observed.end, lists->observed.count, "bin", background));
    for (int binned = SIGNAL; binned < BINNED_INPUTS; binned++) {
        const struct list *list = &lists->expected[binned];
        GP_TRY(check_length(&list->end, list->count, "bin", background));
    }
    GP_TRY(read_factors(model, lists));
    return sources->signal ? GP_OK : GP_ALLOCATE(lists->expected[SIGNAL].values, background->count);
}

int gp_table_model_read(struct gp_table_model *model, const struct gp_table_sources *sources,
                        const struct gp_read_request *input, enum gp_observation observation)
{
    struct lists lists = {.sources = sources};
    *model = (struct gp_table_model){.log_kappa = sources->kappa ? gp_log(sources->kappa) : 0};
    const int status = read_lists(model, &lists, input, observation);
    model->bins = (uint32_t)lists.expected[BACKGROUND].count;
    model->background = (struct gp_table_sample){lists.expected[BACKGROUND].values,
                                                 lists.factors[BACKGROUND].log_factors};
    model->signal =
        (struct gp_table_sample){lists.expected[SIGNAL].values, lists.factors[SIGNAL].log_factors};
    gp_keys_free(&lists.factors[BACKGROUND].names);
    gp_keys_free(&lists.factors[SIGNAL].names);
    model->background_errors = lists.expected[BACKGROUND_ERRORS].values;
    model->observed = lists.observed.count ? lists.observed.values : NULL;
    if (!model->observed) {
        free(lists.observed.values);
    }
    return status;
}

int gp_table_read_observation(struct gp_table_model *model, const struct gp_read_request *input)
{
    struct lists lists = {.sources = &(struct gp_table_sources){.is_profiled = true}};
    const int status = read_main_input(&lists, input, GP_OBSERVATION_REQUIRED);
    *model = (struct gp_table_model){.bins = (uint32_t)lists.observed.count,
                                     .observed = lists.observed.values};
    return status;
}

/* Copies the rows of the kept bins, of `width` values each. A null array stays null. */
static int copy_kept_rows(const struct gp_table_model *pruned, double **to, const double *from,
                          size_t width)
{
    GP_TRY(from ? GP_ALLOCATE(*to, pruned->bins * width) : GP_OK);
    for (size_t bin = 0; from && bin < pruned->bins; bin++) {
        memcpy(*to + bin * width, from + pruned->source_bins[bin] * width, width * sizeof *from);
    }
    return GP_OK;
}

int gp_table_model_prune(struct gp_table_model *pruned, const struct gp_table_model *model)
{
    const uint32_t columns = model->factor_columns;
    *pruned = (struct gp_table_model){.factor_columns = columns, .log_kappa = model->log_kappa};
    GP_TRY(GP_ALLOCATE(pruned->source_bins, model->bins));
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        /* Also keep bins with no background, where a count is impossible, and at least one bin. */
        if (model->signal.counts[bin] > 0 || model->background.counts[bin] == 0 ||
            (pruned->bins == 0 && bin + 1 == model->bins)) {
            pruned->source_bins[pruned->bins++] = bin;
        }
    }
    GP_TRY(copy_kept_rows(pruned, &pruned->observed, model->observed, 1));
    GP_TRY(copy_kept_rows(pruned, &pruned->background.counts, model->background.counts, 1));
    GP_TRY(copy_kept_rows(pruned, &pruned->signal.counts, model->signal.counts, 1));
    GP_TRY(copy_kept_rows(pruned, &pruned->background.log_factors, model->background.log_factors,
                          columns));
    return copy_kept_rows(pruned, &pruned->signal.log_factors, model->signal.log_factors, columns);
}

uint32_t gp_table_model_digest(const struct gp_table_model *model)
{
    const double *const arrays[] = {model->observed, model->background.counts, model->signal.counts,
                                    model->background.log_factors, model->signal.log_factors};
    uint32_t digest = gp_digest(0, &model->log_kappa, sizeof model->log_kappa);
    for (size_t index = 0; index < GP_COUNT_OF(arrays); index++) {
        const size_t count =
            arrays[index] ? (size_t)model->bins * (index < 3 ? 1 : model->factor_columns) : 0;
        digest = gp_digest(digest, &count, sizeof count);
        digest = gp_digest(digest, arrays[index], count * sizeof(double));
    }
    return digest;
}

void gp_table_model_free(struct gp_table_model *model)
{
    free(model->source_bins);
    free(model->observed);
    free(model->background_errors);
    free(model->background.counts);
    free(model->background.log_factors);
    free(model->signal.counts);
    free(model->signal.log_factors);
}
