#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/likelihood/names.h"
#include "lib/likelihood/read/datacard_reader.h"
#include "lib/likelihood/read/parameters.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static int split_line(struct gp_strings *words, char *line)
{
    static const char blanks[] = " \t\v\f";
    char *rest = NULL;
    line[strcspn(line, "#")] = '\0';
    words->count = 0;
    for (char *word = strtok_r(line, blanks, &rest); word; word = strtok_r(NULL, blanks, &rest)) {
        GP_TRY(gp_strings_add(words, word));
    }
    return GP_OK;
}

int gp_datacard_parse_number(const char *word, const char *noun, double *number)
{
    if (!gp_parse_finite(word, number)) {
        return GP_FAIL("the %s %s is not a number", noun, gp_quote_string(word).text);
    }
    *number += 0.0; /* turns -0 into 0 */
    return GP_OK;
}

/* imax, jmax and kmax. */
static int read_declared_count(struct gp_datacard_reader *reader)
{
    const char *keyword = reader->words.items[0];
    const char *word = reader->words.count > 1 ? reader->words.items[1] : "";
    struct gp_datacard_count *count = &reader->declared[keyword[0] - 'i'];
    if (strcmp(word, "*") == 0) {
        return GP_OK;
    }
    count->line = reader->file->number;
    return gp_parse_count(word, strlen(word), &count->value)
               ? GP_OK
               : GP_FAIL("%s needs a whole number or *, not %s", keyword,
                         gp_quote_string(word).text);
}

static int read_shapes(struct gp_datacard_reader *reader)
{
    return reader->words.count > 3 && strcmp(reader->words.items[3], "FAKE") == 0
               ? GP_OK
               : GP_FAIL("shapes from ROOT files are not supported: write a column for each bin");
}

/* The first `bin` line of a card names the observation's bins, and the second the columns' bins.
 * Which one this is shows only in the line after it, so it is read as both. */
static int read_bins(struct gp_datacard_reader *reader)
{
    if (reader->process_names.count || reader->has_process_numbers) {
        return GP_FAIL("the bin line must come before the process lines");
    }
    if (reader->words.count == 1) {
        return GP_FAIL("the bin line names no bins");
    }
    free(reader->columns);
    gp_keys_free(&reader->bin_line);
    reader->column_count = 0;
    GP_TRY(GP_ALLOCATE(reader->columns, reader->words.count - 1));
    reader->column_count = reader->words.count - 1;
    for (size_t column = 0; column < reader->column_count; column++) {
        const char *name = reader->words.items[column + 1];
        size_t bin = 0;
        GP_TRY(gp_keys_add(&reader->bin_line, name, strlen(name), &bin));
        reader->columns[column].bin = (uint32_t)bin;
    }
    return GP_OK;
}

/* The numbers after a line's keyword. Any words after them are a remark. */
static size_t count_numbers(const struct gp_strings *words)
{
    size_t count = 0;
    double number = 0;
    while (count + 1 < words->count && gp_parse_finite(words->items[count + 1], &number)) {
        count++;
    }
    return count;
}

static int check_width(const struct gp_datacard_reader *reader, size_t found)
{
    if (found == reader->column_count) {
        return GP_OK;
    }
    gp_set_message("the %s line has %zu value%s, but the bin line has %zu", reader->words.items[0],
                   found, gp_plural(found), reader->column_count);
    return found < reader->column_count && found + 1 < reader->words.count
               ? GP_FAIL("%s; %s is not a number", gp_message(),
                         gp_quote_string(reader->words.items[found + 1]).text)
               : GP_FAILED;
}

/* Without a `bin` line above it, the counts are in the order in which the columns name the bins. */
static int read_observation(struct gp_datacard_reader *reader)
{
    struct gp_likelihood *model = reader->model;
    if (model->observed || reader->process_names.count || reader->has_process_numbers) {
        return GP_FAIL("a card has one observation line, above the process lines");
    }
    reader->observed_count = count_numbers(&reader->words);
    GP_TRY(reader->column_count ? check_width(reader, reader->observed_count) : GP_OK);
    GP_TRY(GP_ALLOCATE(model->observed, reader->observed_count));
    for (size_t bin = 0; bin < reader->observed_count; bin++) {
        const char *word = reader->words.items[bin + 1];
        GP_TRY(gp_datacard_parse_number(word, "count", &model->observed[bin]));
        if (model->observed[bin] < 0) {
            return GP_FAIL("the observation %s is negative", gp_quote_string(word).text);
        }
    }
    for (size_t column = 0; column < reader->column_count; column++) {
        const char *name = gp_keys_text(&reader->bin_line, reader->columns[column].bin);
        GP_TRY(gp_likelihood_add_channel(model, name, 1));
    }
    return GP_OK;
}

/* Reads the line as the processes' numbers, unless a word is no whole number. */
static bool read_process_numbers(struct gp_datacard_reader *reader)
{
    for (size_t column = 0; column < reader->column_count; column++) {
        const char *word = reader->words.items[column + 1];
        int64_t number = 0;
        if (!gp_parse_integer(word, strlen(word), &number)) {
            return false;
        }
        reader->columns[column].is_signal = number <= 0;
    }
    return true;
}

static int read_processes(struct gp_datacard_reader *reader)
{
    GP_TRY(check_width(reader, reader->words.count - 1));
    if (!reader->has_process_numbers && read_process_numbers(reader)) {
        reader->has_process_numbers = true;
        return GP_OK;
    }
    if (reader->process_names.count) {
        return GP_FAIL("a card has two process lines: one of names, and one of whole numbers");
    }
    for (size_t column = 0; column < reader->column_count; column++) {
        const char *name = reader->words.items[column + 1];
        size_t process = 0;
        GP_TRY(gp_keys_add(&reader->process_names, name, strlen(name), &process));
        reader->columns[column].process = (uint32_t)process;
    }
    return GP_OK;
}

/* Makes the columns' bins the model's channels, and links the columns of each. */
static int link_columns(struct gp_datacard_reader *reader)
{
    struct gp_likelihood *model = reader->model;
    const bool bins_are_named = model->bins > 0;
    for (size_t bin = 0; !bins_are_named && bin < reader->bin_line.count; bin++) {
        GP_TRY(gp_likelihood_add_channel(model, gp_keys_text(&reader->bin_line, bin), 1));
    }
    if (model->observed && reader->observed_count != model->bins) {
        return GP_FAIL("the columns have %u bin%s, but the observation has %zu", model->bins,
                       gp_plural(model->bins), reader->observed_count);
    }
    GP_TRY(GP_ALLOCATE(reader->first_in_bin, model->bins));
    for (size_t index = reader->column_count; index > 0; index--) {
        struct gp_datacard_column *column = &reader->columns[index - 1];
        const char *name = gp_keys_text(&reader->bin_line, column->bin);
        size_t bin = 0;
        GP_TRY(gp_find_name(&model->channel_names, "observed bin", name, &bin));
        column->bin = (uint32_t)bin;
        column->next_in_bin = reader->first_in_bin[bin];
        reader->first_in_bin[bin] = index;
    }
    return GP_OK;
}

/* `last_bins` is zeroed room for a number for each process. */
static int check_columns(const struct gp_datacard_reader *reader, uint32_t *last_bins)
{
    for (uint32_t bin = 0; bin < reader->model->bins; bin++) {
        const char *name = gp_keys_text(&reader->model->channel_names, bin);
        size_t next = reader->first_in_bin[bin];
        if (!next) {
            return GP_FAIL("the bin %s has no process", gp_quote_string(name).text);
        }
        for (; next; next = reader->columns[next - 1].next_in_bin) {
            const uint32_t process = reader->columns[next - 1].process;
            if (last_bins[process] == bin + 1) {
                return GP_FAIL("the bin %s has the process %s twice", gp_quote_string(name).text,
                               gp_quote_string(gp_keys_text(&reader->process_names, process)).text);
            }
            last_bins[process] = bin + 1;
        }
    }
    return GP_OK;
}

static int read_rates(struct gp_datacard_reader *reader)
{
    if (!reader->process_names.count || !reader->has_process_numbers) {
        return GP_FAIL("the rate line needs a bin line and two process lines above it");
    }
    GP_TRY(check_width(reader, count_numbers(&reader->words)));
    bool has_signal = false;
    for (size_t index = 0; index < reader->column_count; index++) {
        struct gp_datacard_column *column = &reader->columns[index];
        GP_TRY(gp_datacard_parse_number(reader->words.items[index + 1], "rate", &column->rate));
        if (column->rate == -1) {
            return GP_FAIL("a rate of -1 is taken from shapes, which are not supported");
        }
        has_signal |= column->is_signal;
    }
    reader->has_rates = true;
    GP_TRY(link_columns(reader));
    uint32_t *last_bins = NULL;
    GP_TRY(GP_ALLOCATE(last_bins, reader->process_names.count));
    const int status = check_columns(reader, last_bins);
    free(last_bins);
    const struct gp_model_parameter strength = {.start = 1, .high = INFINITY};
    return status == GP_OK && has_signal ? gp_likelihood_add_parameter(reader->model, "r", strength)
                                         : status;
}

static int read_statement(struct gp_datacard_reader *reader)
{
    static const struct {
        const char *keyword;
        int (*read)(struct gp_datacard_reader *reader);
    } statements[] = {{"imax", read_declared_count},
                      {"jmax", read_declared_count},
                      {"kmax", read_declared_count},
                      {"shapes", read_shapes},
                      {"bin", read_bins},
                      {"observation", read_observation},
                      {"Observation", read_observation},
                      {"process", read_processes},
                      {"rate", read_rates}};
    const char *first = reader->words.items[0];
    /* combineCards.py starts a card with a line "Combination of ...". */
    if (!first[strspn(first, "-")] || (!reader->has_rates && strcmp(first, "Combination") == 0)) {
        return GP_OK;
    }
    if (reader->has_rates && strcmp(first, "shapes") != 0) {
        return gp_datacard_read_nuisance(reader);
    }
    for (size_t index = 0; index < GP_COUNT_OF(statements); index++) {
        if (strcmp(first, statements[index].keyword) == 0) {
            return statements[index].read(reader);
        }
    }
    return GP_FAIL("%s starts no line that a datacard has above its rates, and the file is not a "
                   "JSON workspace",
                   gp_quote_string(first).text);
}

static int read_lines(struct gp_datacard_reader *reader)
{
    struct gp_lines *file = reader->file;
    for (;;) {
        char *line = NULL;
        GP_TRY(gp_lines_next(file, &line));
        if (!line) {
            break;
        }
        GP_TRY(split_line(&reader->words, line));
        if (reader->words.count > 0 && read_statement(reader) != GP_OK) {
            return GP_FAIL("%s:%" PRIu64 ": %s", file->name, file->number, gp_message());
        }
    }
    if (file->number == 0) {
        return GP_FAIL("%s: the model is empty", file->name);
    }
    return reader->has_rates ? GP_OK
                             : GP_FAIL("%s:%" PRIu64 ": the datacard ends before its rate line",
                                       file->name, file->number);
}

static int check_declared_counts(const struct gp_datacard_reader *reader)
{
    static const char *const meanings[] = {"bins", "processes less one", "nuisances"};
    const size_t found[] = {reader->model->bins, reader->process_names.count - 1,
                            reader->nuisance_count};
    for (size_t index = 0; index < GP_COUNT_OF(found); index++) {
        const struct gp_datacard_count *count = &reader->declared[index];
        if (count->line && count->value != found[index]) {
            return GP_FAIL("%s:%" PRIu64 ": %cmax is %" PRIu64 ", but the number of %s is %zu",
                           reader->file->name, count->line, "ijk"[index], count -> value,
                           meanings[index], found[index]);
        }
    }
    return GP_OK;
}

static int build_model(const struct gp_datacard_reader *reader, const char *poi,
                       bool signal_is_optional)
{
    struct gp_likelihood *model = reader->model;
    const struct gp_modifier strength = {.kind = GP_FACTOR, .parameter = 0}; /* r was added first */
    for (size_t index = 0; index < reader->column_count; index++) {
        const struct gp_datacard_column *column = &reader->columns[index];
        GP_TRY(gp_likelihood_add_sample(model, column->bin, 1, &column->rate));
        GP_TRY(column->is_signal ? gp_likelihood_add_factor(model, strength) : GP_OK);
        for (size_t factor = 0; factor < column->factor_count; factor++) {
            GP_TRY(gp_likelihood_add_factor(model, column->factors[factor]));
        }
    }
    size_t index = 0;
    if (gp_find_name(&model->parameter_names, "parameter", poi ? poi : "r", &index) == GP_OK) {
        return gp_set_parameter_of_interest(model, index);
    }
    if (poi) {
        return GP_FAIL("--poi: %s", gp_message());
    }
    return signal_is_optional
               ? gp_add_absent_signal(model)
               : GP_FAIL("there is no signal, which is a process numbered 0 or below");
}

static int read_card(struct gp_datacard_reader *reader, const char *poi, bool signal_is_optional)
{
    GP_TRY(read_lines(reader));
    GP_TRY(check_declared_counts(reader));
    return build_model(reader, poi, signal_is_optional) == GP_OK
               ? GP_OK
               : GP_FAIL("%s: %s", reader->file->name, gp_message());
}

int gp_datacard_read(struct gp_lines *file, const char *poi, bool signal_is_optional,
                     struct gp_likelihood *model)
{
    struct gp_datacard_reader reader = {.file = file, .model = model};
    const int status = read_card(&reader, poi, signal_is_optional);
    for (size_t index = 0; index < reader.column_count; index++) {
        free(reader.columns[index].factors);
    }
    free(reader.columns);
    free(reader.first_in_bin);
    free(reader.words.items);
    gp_keys_free(&reader.bin_line);
    gp_keys_free(&reader.process_names);
    gp_keys_free(&reader.rate_parameter_names);
    return status;
}
