/* The lines below a datacard's rates: lnN, lnU, gmN and rateParam. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/likelihood/read/datacard_reader.h"
#include "lib/likelihood/read/parameters.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Gives one entry of the current line, which has an effect, to its column. */
typedef int entry_reader(struct gp_datacard_reader *reader, struct gp_datacard_column *column,
                         const char *entry);

static uint32_t last_parameter(const struct gp_datacard_reader *reader)
{
    return (uint32_t)reader->model->parameter_names.count - 1;
}

static int add_factor(struct gp_datacard_reader *reader, struct gp_datacard_column *column,
                      struct gp_modifier factor)
{
    if (++reader->factor_count > GP_LIKELIHOOD_MAX_TERMS) {
        return GP_FAIL("a card may have at most %d entries with an effect",
                       GP_LIKELIHOOD_MAX_TERMS);
    }
    GP_TRY(GP_RESERVE(column->factors, column->factor_capacity, column->factor_count + 1));
    column->factors[column->factor_count++] = factor;
    return GP_OK;
}

static bool has_no_effect(const char *entry)
{
    double number = 0;
    return !entry[strspn(entry, "-")] || (gp_parse_finite(entry, &number) && number == 0);
}

/* K, or DOWN/UP. */
static bool parse_factors(const char *entry, struct gp_modifier *factor)
{
    const char *slash = strchr(entry, '/');
    if (!gp_parse_finite(slash ? slash + 1 : entry, &factor->up)) {
        return false;
    }
    factor->down = 1 / factor->up;
    return (!slash || gp_parse_real(entry, (size_t)(slash - entry), '.', &factor->down) ==
                          GP_PARSED_NUMBER) &&
           factor->up > 0 && factor->down > 0 && isfinite(factor->down);
}

/* A line with a column too many would otherwise pass for one with a remark. */
static void note_spare_entry(const struct gp_datacard_reader *reader, size_t index)
{
    struct gp_modifier factor;
    const char *word = index < reader->words.count ? reader->words.items[index] : NULL;
    if (word && (has_no_effect(word) || parse_factors(word, &factor))) {
        gp_note("%s:%" PRIu64 ": %s follows the last of the %zu columns, and is taken for a remark",
                reader->file->name, reader->file->number, gp_quote_string(word).text,
                reader->column_count);
    }
}

/* Adds the line's parameter, and reads an entry for each column from the word `first` on. */
static int read_entries(struct gp_datacard_reader *reader, struct gp_model_parameter parameter,
                        size_t first, entry_reader *read_entry)
{
    const struct gp_strings *words = &reader->words;
    if (words->count - first < reader->column_count) {
        return GP_FAIL("the line has entries for %zu of the %zu columns", words->count - first,
                       reader->column_count);
    }
    GP_TRY(gp_likelihood_add_parameter(reader->model, words->items[0], parameter));
    reader->nuisance_count++;
    for (size_t index = 0; index < reader->column_count; index++) {
        const char *entry = words->items[first + index];
        if (!has_no_effect(entry) && read_entry(reader, &reader->columns[index], entry) != GP_OK) {
            return GP_FAIL("column %zu: %s", index + 1, gp_message());
        }
    }
    note_spare_entry(reader, first + reader->column_count);
    return GP_OK;
}

static int read_lognormal_entry(struct gp_datacard_reader *reader,
                                struct gp_datacard_column *column, const char *entry)
{
    struct gp_modifier factor = {.kind = GP_LOGNORMAL, .parameter = last_parameter(reader)};
    if (!parse_factors(entry, &factor)) {
        return GP_FAIL("%s is not a factor above 0, two as DOWN/UP, or -",
                       gp_quote_string(entry).text);
    }
    return factor.down == 1 && factor.up == 1 ? GP_OK : add_factor(reader, column, factor);
}

static int read_log_normal(struct gp_datacard_reader *reader)
{
    return read_entries(reader, gp_standard_normal_parameter(7), 2, read_lognormal_entry);
}

static int read_log_uniform(struct gp_datacard_reader *reader)
{
    const struct gp_model_parameter parameter = {.low = -1, .high = 1};
    return read_entries(reader, parameter, 2, read_lognormal_entry);
}

static int read_gamma_entry(struct gp_datacard_reader *reader, struct gp_datacard_column *column,
                            const char *entry)
{
    const struct gp_modifier factor = {.kind = GP_FACTOR, .parameter = last_parameter(reader)};
    const double stated_rate = column->rate;
    GP_TRY(gp_datacard_parse_number(entry, "entry", &column->rate));
    if (column->rate < 0) {
        return GP_FAIL("the entry %s is negative", gp_quote_string(entry).text);
    }
    if (column->has_gamma) {
        return GP_FAIL("an earlier gmN line has set this column's rate");
    }
    column->has_gamma = true;
    const double rate = column->rate * reader->model->parameters[factor.parameter].start;
    if (fabs(rate - stated_rate) > fmax(0.05 * rate, 0.001)) {
        gp_note("%s:%" PRIu64 ": gmN makes a rate %g, where the rate line has %g",
                reader->file->name, reader->file->number, rate, stated_rate);
    }
    return add_factor(reader, column, factor);
}

static int read_gamma(struct gp_datacard_reader *reader)
{
    double count = 0;
    if (reader->words.count < 3 || !gp_parse_finite(reader->words.items[2], &count) || count < 0) {
        return GP_FAIL("gmN must be followed by the count in the control region");
    }
    const struct gp_model_parameter parameter = {
        .start = count, .high = INFINITY, .constraint = {GP_POISSON_CONSTRAINT, count, .tau = 1}};
    return read_entries(reader, parameter, 3, read_gamma_entry);
}

static bool parse_bound(const char *text, const char *end, double *bound)
{
    return gp_parse_real(text, (size_t)(end - text), '.', bound) == GP_PARSED_NUMBER;
}

/* [LO,HI], which blanks may have split into several words. */
static int read_range(const struct gp_strings *words, size_t first,
                      struct gp_model_parameter *parameter)
{
    struct gp_buffer text = {0};
    for (size_t index = first; index < words->count; index++) {
        gp_buffer_print(&text, "%s", words->items[index]);
    }
    const char *comma = text.status == GP_OK ? strchr(text.bytes, ',') : NULL;
    const char *end = comma ? strchr(comma, ']') : NULL;
    const bool is_range = end && parse_bound(text.bytes + 1, comma, &parameter->low) &&
                          parse_bound(comma + 1, end, &parameter->high);
    gp_buffer_free(&text);
    return is_range ? GP_OK : GP_FAIL("a range is written as [LO,HI]");
}

static bool has_range(const struct gp_model_parameter *parameter)
{
    return isfinite(parameter->low) || isfinite(parameter->high);
}

/* A name's first line gives its start, and any of its lines may give its range. */
static int merge_definition(const struct gp_datacard_reader *reader,
                            struct gp_model_parameter *known,
                            const struct gp_model_parameter *again)
{
    if (has_range(again)) {
        if (has_range(known) && (known->low != again->low || known->high != again->high)) {
            return GP_FAIL("an earlier line gives this rateParam another range");
        }
        known->low = again->low;
        known->high = again->high;
    }
    if (known->start != again->start) {
        gp_note("%s:%" PRIu64 ": %s starts at %s, as an earlier line says", reader->file->name,
                reader->file->number, gp_quote_string(reader->words.items[0]).text,
                gp_show(known->start).text);
    }
    return GP_OK;
}

static int define_rate_parameter(struct gp_datacard_reader *reader, size_t *index)
{
    const struct gp_strings *words = &reader->words;
    const char *name = words->items[0];
    struct gp_model_parameter parameter = {.low = -INFINITY, .high = INFINITY};
    if (!gp_parse_finite(words->items[4], &parameter.start)) {
        return GP_FAIL("a rateParam must start at a number, not %s: formulae and ROOT files are "
                       "not supported",
                       gp_quote_string(words->items[4]).text);
    }
    if (words->count > 5 && words->items[5][0] == '[') {
        GP_TRY(read_range(words, 5, &parameter));
    } else if (words->count > 5 && strchr("(+-.0123456789", words->items[5][0])) {
        gp_note("%s:%" PRIu64 ": %s is taken for a remark; a range is written [lo,hi]",
                reader->file->name, reader->file->number, gp_quote_string(words->items[5]).text);
    }
    if (gp_keys_find(&reader->rate_parameter_names, name, strlen(name), index)) {
        gp_keys_find(&reader->model->parameter_names, name, strlen(name), index);
        return merge_definition(reader, &reader->model->parameters[*index], &parameter);
    }
    GP_TRY(gp_keys_add(&reader->rate_parameter_names, name, strlen(name), index));
    *index = reader->model->parameter_names.count;
    return gp_likelihood_add_parameter(reader->model, name, parameter);
}

static bool name_matches(const char *pattern, const struct gp_keys *names, size_t index)
{
    const char *name = gp_keys_text(names, index);
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

/* Scales the bin's columns whose process matches the line's pattern. */
static int scale_processes(struct gp_datacard_reader *reader, size_t bin, size_t parameter)
{
    const struct gp_modifier factor = {.kind = GP_FACTOR, .parameter = (uint32_t)parameter};
    size_t next = reader->first_in_bin[bin];
    for (; next; next = reader->columns[next - 1].next_in_bin) {
        struct gp_datacard_column *column = &reader->columns[next - 1];
        if (!name_matches(reader->words.items[3], &reader->process_names, column->process)) {
            continue;
        }
        for (size_t index = 0; index < column->factor_count; index++) {
            if (column->factors[index].parameter == parameter) {
                return GP_FAIL("an earlier line puts this rateParam on column %zu too", next);
            }
        }
        GP_TRY(add_factor(reader, column, factor));
    }
    return GP_OK;
}

static int read_rate_parameter(struct gp_datacard_reader *reader)
{
    const struct gp_keys *bins = &reader->model->channel_names;
    const size_t factors_before = reader->factor_count;
    size_t parameter = 0;
    if (reader->words.count < 5) {
        return GP_FAIL("rateParam must be followed by a bin, a process and a start");
    }
    GP_TRY(define_rate_parameter(reader, &parameter));
    const char *pattern = reader->words.items[2];
    size_t named = 0;
    const bool is_name = gp_keys_find(bins, pattern, strlen(pattern), &named);
    for (size_t bin = is_name ? named : 0; bin < (is_name ? named + 1 : bins->count); bin++) {
        GP_TRY(name_matches(pattern, bins, bin) ? scale_processes(reader, bin, parameter) : GP_OK);
    }
    return reader->factor_count > factors_before
               ? GP_OK
               : GP_FAIL("no column has the bin %s and the process %s",
                         gp_quote_string(pattern).text,
                         gp_quote_string(reader->words.items[3]).text);
}

static int read_typed_line(struct gp_datacard_reader *reader)
{
    static const struct {
        const char *keyword;
        int (*read)(struct gp_datacard_reader *reader); /* null if the likelihood is unaffected */
    } types[] = {{"lnN", read_log_normal}, {"lnU", read_log_uniform},
                 {"gmN", read_gamma},      {"rateParam", read_rate_parameter},
                 {"group", NULL},          {"flatParam", NULL}};
    if (reader->words.count < 2) {
        return GP_FAIL("a type such as lnN must follow the name");
    }
    if (strstr(reader->words.items[0], "[nofloat]")) {
        return GP_FAIL("[nofloat] is not supported; hold the parameter with --fix");
    }
    for (size_t index = 0; index < GP_COUNT_OF(types); index++) {
        if (strcmp(reader->words.items[1], types[index].keyword) == 0) {
            return types[index].read ? types[index].read(reader) : GP_OK;
        }
    }
    if (strcmp(reader->words.items[1], "edit") == 0) {
        return GP_FAIL("nuisance edit is not supported; change the lines themselves");
    }
    return GP_FAIL("%s is not supported; lnN, lnU, gmN and rateParam are",
                   gp_quote_string(reader->words.items[1]).text);
}

int gp_datacard_read_nuisance(struct gp_datacard_reader *reader)
{
    return read_typed_line(reader) == GP_OK
               ? GP_OK
               : GP_FAIL("%s: %s", gp_quote_string(reader->words.items[0]).text, gp_message());
}
