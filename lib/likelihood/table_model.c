#include "lib/likelihood/table_model.h"

#include "kernels/common/poisson.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/text.h"

#include <stdio.h>

/* The numbers read from one input, with the file and line of the last for messages. */
struct list {
    double *values;
    size_t count;
    size_t capacity;
    size_t rows;
    struct gp_place end;
};

struct lists {
    struct list observed;
    struct list expected[2]; /* the background, then the signal */
    struct list factors[2];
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

static const char *factor_error(double value)
{
    const bool valid = value >= 1.0 / GP_TABLE_FACTOR_LIMIT && value <= GP_TABLE_FACTOR_LIMIT;
    return valid ? NULL : "is not from 0.001 to 1000 (1 is no effect, 1.2 is 20%)";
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
    bool is_table;
    struct target extras[2];
};

static int append_columns(const struct target *target, const struct gp_batch *batch, size_t first,
                          size_t count, size_t max_count)
{
    struct list *list = target->list;
    GP_TRY(GP_RESERVE(list->values, list->capacity, list->count + batch->rows * count));
    for (size_t row = 0; row < batch->rows; row++) {
        if (list->count + count > max_count) {
            return GP_FAIL("%s: there are more than %zu %ss",
                           gp_batch_place(batch, row, GP_WHOLE_ROW).text, max_count, target->noun);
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
    if (!destination->is_table && batch->main_width > 1 && rows_before + batch->rows > 1) {
        return GP_FAIL("%s: several rows of several columns are no histogram; choose one with -c, "
                       "or name it \"count\" in a header",
                       gp_batch_place(batch, rows_before == 0, GP_WHOLE_ROW).text);
    }
    GP_TRY(append_columns(&destination->main, batch, 0, batch->main_width,
                          destination->is_table ? GP_TABLE_MAX_FACTORS : GP_TABLE_MAX_BINS));
    for (size_t column = batch->main_width; column < batch->width; column++) {
        GP_TRY(append_columns(&destination->extras[column - batch->main_width], batch, column, 1,
                              GP_TABLE_MAX_BINS));
    }
    return GP_OK;
}

static int read_side_file(const char *path, struct destination *destination)
{
    const struct gp_read_request request = {
        .paths = &path, .path_count = 1, .preferred = destination->is_table ? NULL : "count"};
    if (gp_read_batches(&request, append_batch, destination) != GP_OK) {
        /* The reader's hints name options that act on the main input alone. */
        const bool has_hint = strstr(gp_message(), " -c") || strstr(gp_message(), "(-d") ||
                              strstr(gp_message(), "--");
        return GP_FAIL("%s%s", gp_message(),
                       has_hint ? " (options act on the observation alone, so change this file)"
                                : "");
    }
    return destination->main.list->count
               ? GP_OK
               : GP_FAIL("%s: there are no %ss in it", path, destination->main.noun);
}

static struct target expected_target(struct lists *lists, int sample)
{
    return (struct target){&lists->expected[sample], "expected count", expectation_error};
}

/* Parses numbers separated by commas. If any is not a number, `is_list` is false. */
static int parse_list(const char *text, const char *option, struct list *list, bool *is_list)
{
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
        const char *error = expectation_error(list->values[index]);
        if (error) {
            return GP_FAIL("%s: the expected count of bin %zu %s", option, index + 1, error);
        }
        list->values[index] += 0.0;
    }
    return GP_OK;
}

static int read_expected(struct lists *lists, int sample, const char *source)
{
    bool is_list = false;
    if (!source || *source == '@') {
        return GP_OK;
    }
    GP_TRY(parse_list(source, sample ? "--signal" : "--background", &lists->expected[sample],
                      &is_list));
    return is_list ? GP_OK
                   : read_side_file(source,
                                    &(struct destination){.main = expected_target(lists, sample)});
}

static int read_main_input(struct lists *lists, const struct gp_table_sources *sources,
                           const struct gp_read_request *input, enum gp_observation observation)
{
    const char *const specifications[2] = {sources->background, sources->signal};
    const char *extras[2];
    struct gp_read_request request = *input;
    struct destination destination = {.main = {&lists->observed, "count", count_error}};
    for (int sample = 0; sample < 2; sample++) {
        if (specifications[sample] && *specifications[sample] == '@') {
            destination.extras[request.extra_count] = expected_target(lists, sample);
            extras[request.extra_count++] = specifications[sample] + 1;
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

static int check_length(const struct list *list, size_t length, const char *unit,
                        const struct list *background)
{
    if (length > 0 && length != background->count) {
        return GP_FAIL("%s: this ends at %zu %s%s, but the background has %zu (%s)", list->end.text,
                       length, unit, gp_plural(length), background->count, background->end.text);
    }
    return GP_OK;
}

static int read_factors(struct gp_table_model *model, struct lists *lists, int sample,
                        const char *path)
{
    struct list *list = &lists->factors[sample];
    if (!path) {
        return GP_OK;
    }
    GP_TRY(read_side_file(
        path, &(struct destination){.main = {list, "factor", factor_error}, .is_table = true}));
    GP_TRY(check_length(list, list->rows, "row", &lists->expected[0]));
    const size_t columns = list->count / list->rows;
    if (columns > GP_TABLE_MAX_NUISANCES) {
        return GP_FAIL("%s: there are more than %d nuisances", list->end.text,
                       GP_TABLE_MAX_NUISANCES);
    }
    if (model->factor_columns && columns != model->factor_columns) {
        return GP_FAIL("%s: %zu column%s, but --bkg-syst has %u; a column is one nuisance in both",
                       list->end.text, columns, gp_plural(columns), model->factor_columns);
    }
    model->factor_columns = (uint32_t)columns;
    for (size_t index = 0; index < list->count; index++) {
        list->values[index] = gp_log(list->values[index]);
    }
    return GP_OK;
}

static int read_lists(struct gp_table_model *model, struct lists *lists,
                      const struct gp_table_sources *sources, const struct gp_read_request *input,
                      enum gp_observation observation)
{
    GP_TRY(read_expected(lists, 0, sources->background));
    GP_TRY(read_expected(lists, 1, sources->signal));
    GP_TRY(read_main_input(lists, sources, input, observation));
    GP_TRY(check_length(&lists->observed, lists->observed.count, "bin", &lists->expected[0]));
    GP_TRY(check_length(&lists->expected[1], lists->expected[1].count, "bin", &lists->expected[0]));
    GP_TRY(read_factors(model, lists, 0, sources->background_factors));
    GP_TRY(read_factors(model, lists, 1, sources->signal_factors));
    return sources->signal ? GP_OK
                           : GP_ALLOCATE(lists->expected[1].values, lists->expected[0].count);
}

int gp_table_model_read(struct gp_table_model *model, const struct gp_table_sources *sources,
                        const struct gp_read_request *input, enum gp_observation observation)
{
    struct lists lists = {0};
    *model = (struct gp_table_model){.log_kappa = sources->kappa ? gp_log(sources->kappa) : 0};
    const int status = read_lists(model, &lists, sources, input, observation);
    model->bins = (uint32_t)lists.expected[0].count;
    model->background = (struct gp_table_sample){lists.expected[0].values, lists.factors[0].values};
    model->signal = (struct gp_table_sample){lists.expected[1].values, lists.factors[1].values};
    model->observed = lists.observed.count ? lists.observed.values : NULL;
    if (!model->observed) {
        free(lists.observed.values);
    }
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
    free(model->background.counts);
    free(model->background.log_factors);
    free(model->signal.counts);
    free(model->signal.log_factors);
}
