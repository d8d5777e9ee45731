/* Raw rows and .npy arrays, as chunks and then as doubles. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/parallel.h"
#include "lib/io/npy.h"
#include "lib/io/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static size_t row_bytes(const struct gp_table *table)
{
    return table->binary.columns * (size_t)table->type.size;
}

static int check_npy_size(const struct gp_table *table, uint64_t bytes)
{
    const uint64_t rows = bytes / row_bytes(table);
    if (rows < table->binary.rows) {
        return GP_FAIL("%s: the .npy array is cut short: it has %" PRIu64 " of its %" PRIu64
                       " rows",
                       table->name, rows, table->binary.rows);
    }
    if (rows > table->binary.rows || bytes % row_bytes(table) != 0) {
        return GP_FAIL("%s: more data follows the .npy array", table->name);
    }
    return GP_OK;
}

/* A row needs a value from every part of such a file, and a pipe cannot seek. */
static int spool_columns(struct gp_table *table)
{
    struct gp_scratch *scratch = &table->binary.columns_first;
    size_t got = 1;
    while (got > 0 && scratch->length / row_bytes(table) <= table->binary.rows) {
        table->pending.length = 0;
        GP_TRY(gp_source_read(table->source, &table->pending, gp_piece_bytes, &got));
        GP_TRY(gp_scratch_append(scratch, table->pending.bytes, got));
    }
    return check_npy_size(table, scratch->length);
}

static int open_npy(struct gp_table *table)
{
    const struct gp_input_options *options = &table->spec->request->options;
    struct gp_npy_header header;
    if (options->delimiter || options->comment || options->thousands || options->decimal_comma ||
        options->has_header || options->ragged || options->skip_lines) {
        gp_note("%s: the options that describe text have no effect on a .npy array", table->name);
    }
    GP_TRY(gp_npy_read_header(table->source, &header));
    if (header.columns < 1 || header.columns > GP_MAX_COLUMNS) {
        return GP_FAIL("%s: the .npy array has %" PRIu64 " columns, not 1 to %d", table->name,
                       header.columns, GP_MAX_COLUMNS);
    }
    table->type = header.type;
    table->binary = (struct gp_binary_layout){.columns = (size_t)header.columns,
                                              .big_endian = header.big_endian,
                                              .is_npy = true,
                                              .rows = header.rows};
    if (header.fortran_order && header.columns > 1) {
        return spool_columns(table);
    }
    const size_t size = gp_source_size_hint(table->source);
    return size ? check_npy_size(table, size) : GP_OK;
}

int gp_binary_open(struct gp_table *table, bool is_npy)
{
    const struct gp_column_spec *spec = table->spec;
    table->first_line = 1;
    if (is_npy) {
        GP_TRY(open_npy(table));
    } else {
        table->type = spec->request->options.raw;
        table->binary.columns = spec->request->options.raw_columns;
    }
    /* A header's claim is no hint: only bytes that exist are. */
    table->binary.rows_hint =
        (gp_source_size_hint(table->source) + table->binary.columns_first.length) /
        row_bytes(table);
    const struct gp_columns columns = {.count = table->binary.columns};
    if (gp_select_columns(&table->selection, spec, &columns) != GP_OK) {
        return GP_FAIL("%s: %s", table->name, gp_message());
    }
    return GP_OK;
}

/* The chunk holds its rows column by column too. */
static int fill_from_columns(struct gp_table *table, struct gp_chunk *chunk)
{
    enum { FEWEST_ROWS = 16 }; /* a read for each value would crawl */
    const size_t size = (size_t)table->type.size;
    const uint64_t left = table->binary.rows - table->rows_filled;
    const size_t fitting = 16 * gp_piece_bytes / row_bytes(table) + FEWEST_ROWS;
    chunk->rows = left < fitting ? (size_t)left : fitting;
    char *bytes = gp_buffer_room(&chunk->piece.bytes, chunk->rows * row_bytes(table));
    GP_TRY(chunk->piece.bytes.status);
    for (size_t column = 0; column < table->binary.columns; column++) {
        const uint64_t offset = (column * table->binary.rows + table->rows_filled) * size;
        GP_TRY(gp_scratch_read(&table->binary.columns_first, offset,
                               bytes + column * chunk->rows * size, chunk->rows * size));
    }
    table->rows_filled += chunk->rows;
    return GP_OK;
}

int gp_binary_fill(void *context, void *slot, bool *ended)
{
    struct gp_table *table = context;
    const size_t row = row_bytes(table);
    if (table->binary.columns_first.length) {
        *ended = table->rows_filled == table->binary.rows;
        return fill_from_columns(table, slot);
    }
    /* Between threads, a pipe is fastest when each read empties it. */
    const size_t pieces = gp_source_is_file(table->source) || gp_threads() == 1 ? 1 : 4;
    const size_t bytes = pieces * gp_piece_bytes / sizeof(double) * (size_t)table->type.size;
    return gp_chunk_claim(table, slot, (bytes + row - 1) / row * row, ended);
}

int gp_binary_load(void *context, void *slot)
{
    const struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    return table->binary.columns_first.length ? GP_OK
                                              : gp_source_load(table->source, &chunk->piece);
}

int gp_binary_join(void *context, void *slot)
{
    struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    if (table->binary.columns_first.length) {
        return GP_OK;
    }
    const size_t row = row_bytes(table);
    const size_t length = table->pending.length + chunk->piece.bytes.length - chunk->piece.start;
    const uint64_t bytes = table->rows_filled * row + length;
    chunk->rows = length / row;
    table->rows_filled += chunk->rows;
    if (table->binary.is_npy && (chunk->piece.is_last || table->rows_filled > table->binary.rows)) {
        return check_npy_size(table, bytes);
    }
    if (chunk->piece.is_last && length > 0) {
        return GP_FAIL("%s: row %" PRIu64 ": the input ends after %zu of the row's %zu bytes",
                       table->name, table->rows_filled + 1, length, row);
    }
    GP_TRY(chunk->rows > 0 ? gp_chunk_take_pending(table, chunk) : GP_OK);
    return gp_chunk_cut(table, chunk, gp_chunk_start(chunk) + chunk->rows * row);
}

/* IEEE binary16: a sign, 5 bits of exponent and 10 of fraction. */
static double half_to_double(uint64_t bits)
{
    const int exponent = (int)(bits >> 10 & 31);
    const int fraction = (int)(bits & 1023);
    const double magnitude = exponent == 0   ? ldexp(fraction, -24)
                             : exponent < 31 ? ldexp(1024 + fraction, exponent - 25)
                             : fraction      ? NAN
                                             : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

/* False if an integer would change. */
static inline bool load_value(const char *bytes, struct gp_type type, bool big_endian,
                              double *value)
{
    const int unused = 64 - 8 * type.size;
    uint64_t bits = 0;
    memcpy(&bits, bytes, (size_t)type.size);
    bits = big_endian ? __builtin_bswap64(bits) >> unused : bits;
    if (type.kind == 'f') {
        float single;
        memcpy(&single, &bits, sizeof single);
        memcpy(value, &bits, sizeof bits);
        *value = type.size == 4 ? single : type.size == 2 ? half_to_double(bits) : *value;
        return true;
    }
    if (type.kind == 'i') {
        const int64_t integer = (int64_t)(bits << unused) >> unused;
        *value = (double)integer;
        return *value < 0x1p63 && (int64_t)*value == integer;
    }
    *value = (double)bits;
    return *value < 0x1p64 && (uint64_t)*value == bits;
}

/* A column of stored values, and where it goes. */
struct run {
    const char *bytes;
    size_t byte_step;
    double *values;
    size_t value_step;
    size_t count;
};

static inline size_t load_run_as(struct run run, struct gp_type type, bool big_endian)
{
    size_t done = 0;
    while (done < run.count && load_value(run.bytes + done * run.byte_step, type, big_endian,
                                          run.values + done * run.value_step)) {
        done++;
    }
    return done;
}

/* How many were exact. Constant types let the compiler make a tight loop for each common one. */
static size_t load_run(const struct gp_table *table, struct run run)
{
    const struct gp_type type = table->type;
    if (table->binary.big_endian) {
        return load_run_as(run, type, true);
    }
    switch (type.size) {
    case 8:
        return type.kind == 'f' ? load_run_as(run, (struct gp_type){'f', 8}, false)
                                : load_run_as(run, (struct gp_type){type.kind, 8}, false);
    case 4:
        return type.kind == 'f' ? load_run_as(run, (struct gp_type){'f', 4}, false)
                                : load_run_as(run, (struct gp_type){type.kind, 4}, false);
    case 1:
        return load_run_as(run, (struct gp_type){type.kind, 1}, false);
    default:
        return load_run_as(run, type, false);
    }
}

static void load_column(const struct gp_table *table, struct gp_chunk *chunk, size_t column,
                        struct run run)
{
    const size_t size = (size_t)table->type.size;
    const bool by_columns = table->binary.columns_first.length > 0;
    run.bytes = gp_chunk_start(chunk) + column * size * (by_columns ? run.count : 1);
    run.byte_step = by_columns ? size : row_bytes(table);
    const size_t exact = load_run(table, run);
    if (exact < chunk->rows) {
        chunk->rows = exact;
        snprintf(chunk->failure, sizeof chunk->failure,
                 "column %zu: the integer near %s would change as a double", column + 1,
                 gp_show(run.values[exact * run.value_step]).text);
    }
}

/* Prints the columns that are wanted as text. The values' array is free to hold each first. */
static int load_texts(const struct gp_table *table, struct gp_chunk *chunk, size_t rows)
{
    const struct gp_selection *selection = &table->selection;
    const size_t width = selection->text_width;
    char *text = gp_buffer_room(&chunk->digits, rows * width * GP_NUMBER_SIZE);
    GP_TRY(chunk->digits.status);
    GP_TRY(GP_RESERVE(chunk->texts, chunk->text_capacity, rows * width));
    for (size_t index = 0; index < width; index++) {
        load_column(table, chunk, selection->columns[selection->width + index],
                    (struct run){.values = chunk->values, .value_step = 1, .count = rows});
        for (size_t row = 0; row < chunk->rows; row++) {
            char *end = gp_format_real(text, chunk->values[row], 0);
            chunk->texts[row * width + index] = (struct gp_text){text, (size_t)(end - text)};
            text = end;
        }
    }
    return GP_OK;
}

int gp_binary_convert(void *context, void *slot)
{
    const struct gp_table *table = context;
    const struct gp_selection *selection = &table->selection;
    struct gp_chunk *chunk = slot;
    const size_t rows = chunk->rows;
    chunk->failure[0] = '\0';
    GP_TRY(GP_RESERVE(chunk->values, chunk->value_capacity,
                      rows * (selection->width ? selection->width : 1)));
    GP_TRY(selection->text_width ? load_texts(table, chunk, rows) : GP_OK);
    for (size_t index = 0; index < selection->width; index++) {
        load_column(table, chunk, selection->columns[index],
                    (struct run){.values = chunk->values + index,
                                 .value_step = selection->width,
                                 .count = rows});
    }
    gp_mark_missing(&table->spec->dialect, table->type, chunk->values,
                    chunk->rows * selection->width);
    chunk->lines = chunk->rows;
    return GP_OK;
}
