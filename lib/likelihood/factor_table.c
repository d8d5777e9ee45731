#include "lib/likelihood/factor_table.h"

#include "kernels/common/elementary.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/likelihood/table_model.h"

#include <strings.h>

/* A table that pandas has saved, read and saved again has two. */
enum { MAX_INDEX_COLUMNS = 2 };

struct reading {
    struct gp_factor_table *table;
    const char *path;
    size_t capacity;
    size_t first_column; /* in the file */
    bool has_header;
    struct gp_buffer names; /* each with a NUL after it; empty for a column with none */
    /* The first bad factor of each column that may yet prove to be an index. */
    char errors[MAX_INDEX_COLUMNS][GP_MESSAGE_SIZE];
};

static int check_factor(const struct gp_batch *batch, size_t row, size_t column)
{
    const double value = batch->values[row * batch->width + column];
    if (value >= 1.0 / GP_TABLE_FACTOR_LIMIT && value <= GP_TABLE_FACTOR_LIMIT) {
        return GP_OK;
    }
    const struct gp_place place = gp_batch_place(batch, row, column);
    return isnan(value) ? GP_FAIL("%s: the factor is missing", place.text)
                        : GP_FAIL("%s: the factor %s is not from 0.001 to 1000 (1 is no effect, "
                                  "1.2 is 20%%)",
                                  place.text, gp_show(value).text);
}

static int take_names(struct reading *reading, const struct gp_batch *batch)
{
    reading->table->columns = batch->width;
    reading->first_column = batch->columns[0];
    reading->has_header = batch->has_header;
    for (size_t column = 0; column < batch->width; column++) {
        const char *name = batch->names[column];
        const bool is_named = strcmp(name, gp_show((double)batch->columns[column] + 1).text) != 0;
        gp_buffer_append(&reading->names, is_named ? name : "", (is_named ? strlen(name) : 0) + 1);
    }
    return reading->names.status;
}

static int append_batch(void *context, const struct gp_batch *batch)
{
    struct reading *reading = context;
    struct gp_factor_table *table = reading->table;
    GP_TRY(table->rows == 0 ? take_names(reading, batch) : GP_OK);
    table->end = gp_batch_place(batch, batch->rows - 1, GP_WHOLE_ROW);
    const size_t count = (table->rows + batch->rows) * batch->width;
    if (count > GP_TABLE_MAX_FACTORS) {
        return GP_FAIL("%s: there are more than %d factors", table->end.text, GP_TABLE_MAX_FACTORS);
    }
    for (size_t row = 0; row < batch->rows; row++) {
        for (size_t column = 0; column < batch->width; column++) {
            if (column >= MAX_INDEX_COLUMNS) {
                GP_TRY(check_factor(batch, row, column));
            } else if (!*reading->errors[column] && check_factor(batch, row, column) != GP_OK) {
                memcpy(reading->errors[column], gp_message(), strlen(gp_message()));
            }
        }
    }
    GP_TRY(GP_RESERVE(table->log_factors, reading->capacity, count));
    memcpy(table->log_factors + table->rows * batch->width, batch->values,
           batch->rows * batch->width * sizeof(double));
    table->rows += batch->rows;
    return GP_OK;
}

static bool is_index_name(const char *name)
{
    static const char *const names[] = {"",  "bin",  "index",  "row",
                                        "i", "name", "region", "Unnamed: 0"};
    bool is_one = false;
    for (size_t index = 0; index < GP_COUNT_OF(names); index++) {
        is_one |= strcasecmp(name, names[index]) == 0;
    }
    return is_one;
}

/* Whole numbers are an index if the header says so, or if they count the rows for longer than
 * factors are likely to. */
static bool is_index(const struct reading *reading, size_t column, const char *name)
{
    const struct gp_factor_table *table = reading->table;
    const double first = table->log_factors[column];
    bool is_whole = true;
    bool counts = first == 0 || first == 1;
    for (size_t row = 0; row < table->rows; row++) {
        const double value = table->log_factors[row * table->columns + column];
        is_whole &= value == floor(value);
        counts &= value == first + (double)row;
    }
    const size_t enough_rows = (first == 0 ? 2 : 3) + reading->has_header;
    return (reading->has_header && is_index_name(name) && is_whole) ||
           (counts && table->rows >= enough_rows);
}

/* Factors are near 1, so a whole column far from it was most likely meant otherwise. */
static void note_odd_factors(const struct reading *reading, size_t first)
{
    const struct gp_factor_table *table = reading->table;
    for (size_t column = first; column < table->columns; column++) {
        double low = INFINITY;
        double high = 0;
        for (size_t row = 0; row < table->rows && (high <= 0.5 || low >= 5); row++) {
            low = fmin(low, table->log_factors[row * table->columns + column]);
            high = fmax(high, table->log_factors[row * table->columns + column]);
        }
        if (high <= 0.5 || low >= 5) {
            gp_note("%s: column %zu looks like %s, but is read as factors; write 1.2 for 20%%",
                    reading->path, reading->first_column + column + 1,
                    high <= 0.5 ? "relative errors" : "percentages");
            return;
        }
    }
}

static int keep_names(struct gp_factor_table *table, const char *name)
{
    for (size_t column = 0; column < table->columns; column++, name += strlen(name) + 1) {
        size_t ordinal = 0;
        GP_TRY(gp_keys_add(&table->names, name, strlen(name), &ordinal));
        if (ordinal != column || !*name) {
            gp_keys_free(&table->names);
            table->names = (struct gp_keys){0};
            return GP_OK;
        }
    }
    return GP_OK;
}

static int finish(struct reading *reading)
{
    struct gp_factor_table *table = reading->table;
    const size_t width = table->columns;
    const char *name = reading->names.bytes;
    size_t first = 0;
    for (; first < MAX_INDEX_COLUMNS && first + 1 < width && is_index(reading, first, name);
         first++) {
        name += strlen(name) + 1;
    }
    for (size_t column = first; column < MAX_INDEX_COLUMNS; column++) {
        GP_TRY(*reading->errors[column] ? GP_FAIL("%s", reading->errors[column]) : GP_OK);
    }
    for (size_t column = 0; column < reading->first_column + first; column++) {
        gp_note("%s: column %zu is taken for an index of the bins, not for a nuisance",
                reading->path, column + 1);
    }
    note_odd_factors(reading, first);
    table->columns -= first;
    if (table->columns > GP_TABLE_MAX_NUISANCES) {
        return GP_FAIL("%s: there are more than %d nuisances", table->end.text,
                       GP_TABLE_MAX_NUISANCES);
    }
    for (size_t row = 0; row < table->rows; row++) {
        for (size_t column = 0; column < table->columns; column++) {
            table->log_factors[row * table->columns + column] =
                gp_log(table->log_factors[row * width + first + column]);
        }
    }
    return keep_names(table, name);
}

int gp_factor_table_read(struct gp_factor_table *table, const char *path)
{
    const struct gp_read_request request = {
        .paths = &path, .path_count = 1, .is_label_name = is_index_name};
    struct reading reading = {table, .path = path};
    int status = gp_table_read_side_file(&request, append_batch, &reading);
    if (status == GP_OK) {
        status = table->rows ? finish(&reading) : GP_FAIL("%s: there are no factors in it", path);
    }
    gp_buffer_free(&reading.names);
    return status;
}

int gp_factor_table_pair(const struct gp_factor_table *background, struct gp_factor_table *signal)
{
    const size_t columns = signal->columns;
    if (columns != background->columns) {
        return GP_FAIL("%s: %zu column%s, but --bkg-syst has %zu; a column is one nuisance in both",
                       signal->end.text, columns, gp_plural(columns), background->columns);
    }
    size_t places[GP_TABLE_MAX_NUISANCES];
    bool by_name = background->names.count > 0 && signal->names.count > 0;
    for (size_t column = 0; by_name && column < columns; column++) {
        const char *name = gp_keys_text(&background->names, column);
        by_name = gp_keys_find(&signal->names, name, strlen(name), &places[column]);
    }
    if (!by_name) {
        gp_note("--bkg-syst and --sig-syst do not have headers with the same names, so their "
                "columns are paired by position");
        return GP_OK;
    }
    for (size_t row = 0; row < signal->rows; row++) {
        double given[GP_TABLE_MAX_NUISANCES];
        memcpy(given, signal->log_factors + row * columns, columns * sizeof *given);
        for (size_t column = 0; column < columns; column++) {
            signal->log_factors[row * columns + column] = given[places[column]];
        }
    }
    return GP_OK;
}
