#include "lib/io/cells.h"

#include "lib/base/numbers/format.h"
#include "lib/base/numbers/format_batch.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/simd.h"
#include "lib/io/fields.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

char *gp_format_cell(char *text, union gp_cell cell, enum gp_column_kind kind, int digits)
{
    if (kind == GP_INTEGER) {
        return gp_format_integer(text, cell.integer);
    }
    if (kind == GP_WHOLE) {
        return fabs(cell.real) < 0x1p63 ? gp_format_integer(text, (int64_t)cell.real)
                                        : gp_format_real(text, cell.real, 0);
    }
    return gp_format_real(text, kind == GP_PROBABILITY && cell.real < 1e-307 ? 0 : cell.real,
                          digits);
}

static void encode_json(struct gp_buffer *bytes, const char *text)
{
    gp_buffer_append(bytes, "\"", 1);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ') {
            gp_buffer_print(bytes, "\\u%04x", (unsigned)*text);
        } else {
            gp_buffer_append(bytes, text, 1);
        }
    }
    gp_buffer_append(bytes, "\"", 1);
}

/* Whether a spreadsheet would evaluate the text as a formula, which quotes do not prevent. */
static bool is_formula(const char *text, size_t length)
{
    double value;
    return length > 1 && strchr("=+-@\t\r", *text) &&
           gp_parse_real(text, length, '.', &value) == GP_PARSED_TEXT;
}

void gp_encode_text(struct gp_buffer *bytes, const char *text, enum gp_format format)
{
    if (format == GP_JSON) {
        encode_json(bytes, text);
        return;
    }
    const size_t length = strlen(text);
    const bool needs_apostrophe = format == GP_CSV && is_formula(text, length);
    const bool padded = length > 0 && (gp_is_blank(text[0]) || gp_is_blank(text[length - 1]));
    const bool quoted = padded || *text == '#' || *text == '"' || strstr(text, " #") ||
                        text[strcspn(text, format == GP_CSV ? ",;\"\t\r\n" : "\t\r\n")];
    gp_buffer_append(bytes, "\"", quoted);
    gp_buffer_append(bytes, "'", needs_apostrophe);
    for (const char *quote; quoted && (quote = strchr(text, '"')); text = quote + 1) {
        gp_buffer_append(bytes, text, (size_t)(quote + 1 - text));
        gp_buffer_append(bytes, "\"", 1);
    }
    gp_buffer_append(bytes, text, strlen(text));
    gp_buffer_append(bytes, "\"", quoted);
}

/* The kind of every column, or GP_TEXT if they differ. */
static enum gp_column_kind common_kind(const struct gp_writer *writer)
{
    for (size_t column = 1; column < writer->width; column++) {
        if (writer->kinds[column] != writer->kinds[0]) {
            return GP_TEXT;
        }
    }
    return writer->kinds[0];
}

/* At most GP_FORMAT_BATCH_SIZE consecutive cells, and their text from the SIMD formatter. */
struct chunk {
    const union gp_cell *cells;
    size_t count;
    size_t column; /* of the next cell */
    struct gp_format_batch batch;
};

/* `common` is the result of common_kind. Callers pass a constant, so that inlining removes the
 * branches on it. */
GP_INLINE int encode_chunk(const struct gp_writer *writer, enum gp_column_kind common,
                           struct chunk *chunk, struct gp_buffer *bytes)
{
    const char separator = writer->options.format == GP_CSV ? ',' : '\t';
    const size_t width = writer->width;
    const size_t count = chunk->count;
    size_t column = chunk->column;
    char *text = gp_buffer_room(bytes, (count + 1) * GP_NUMBER_SIZE);
    GP_TRY(bytes->status);
    for (size_t index = 0; index < count; index++) {
        const enum gp_column_kind kind = common == GP_TEXT ? writer->kinds[column] : common;
        if ((kind == GP_REAL || (kind == GP_PROBABILITY && chunk->cells[index].real > 0)) &&
            chunk->batch.layouts[index]) {
            text = gp_format_from_batch(text, &chunk->batch, index);
        } else if (kind == GP_INTEGER) {
            text = gp_format_integer(text, chunk->cells[index].integer);
        } else if (kind != GP_TEXT) {
            text = gp_format_cell(text, chunk->cells[index], kind, writer->options.digits);
        } else {
            /* Text has no bound on its length, so append it and then reserve space again. */
            bytes->length = (size_t)(text - bytes->bytes);
            gp_encode_text(bytes, chunk->cells[index].text, writer->options.format);
            text = gp_buffer_room(bytes, (count + 1) * GP_NUMBER_SIZE);
            GP_TRY(bytes->status);
        }
        column = column + 1 < width ? column + 1 : 0;
        *text++ = (char)(column ? separator : '\n');
    }
    bytes->length = (size_t)(text - bytes->bytes);
    chunk->column = column;
    return GP_OK;
}

static int encode_text_rows(const struct gp_writer *writer, const union gp_cell *cells, size_t rows,
                            struct gp_buffer *bytes)
{
    const struct gp_format_functions *functions = GP_SIMD_CHOOSE(gp_format_cpu);
    const enum gp_column_kind common = common_kind(writer);
    struct chunk chunk;
    chunk.column = 0;
    chunk.cells = cells;
    for (size_t left = rows * writer->width; left > 0; left -= chunk.count) {
        chunk.count = left < GP_FORMAT_BATCH_SIZE ? left : GP_FORMAT_BATCH_SIZE;
        if (common == GP_INTEGER) {
            GP_TRY(encode_chunk(writer, GP_INTEGER, &chunk, bytes));
        } else {
            functions->format(chunk.cells, chunk.count, writer->options.digits, &chunk.batch);
            GP_TRY(common == GP_REAL ? encode_chunk(writer, GP_REAL, &chunk, bytes)
                                     : encode_chunk(writer, GP_TEXT, &chunk, bytes));
        }
        chunk.cells += chunk.count;
    }
    return GP_OK;
}

GP_INLINE bool store_integer(char *bytes, union gp_cell cell, bool is_integer, struct gp_type type)
{
    if (!is_integer &&
        !(cell.real >= -0x1p63 && cell.real < 0x1p63 && cell.real == (double)(int64_t)cell.real)) {
        return false;
    }
    const int64_t integer = is_integer ? cell.integer : (int64_t)cell.real;
    if (type.size == 8) {
        memcpy(bytes, &integer, 8);
        return true;
    }
    if (type.size == 1) {
        *bytes = (char)integer;
        return integer == (uint8_t)integer;
    }
    memcpy(bytes, &integer, 4);
    return type.kind == 'i' ? integer == (int32_t)integer : integer == (uint32_t)integer;
}

/* False if the value cannot be held. A real may round to f32, but not overflow it. */
GP_INLINE bool store_cell(char *bytes, union gp_cell cell, enum gp_column_kind kind,
                          struct gp_type type)
{
    if (type.kind != 'f') {
        return store_integer(bytes, cell, kind == GP_INTEGER, type);
    }
    const double real = kind == GP_INTEGER ? (double)cell.integer : cell.real;
    const float single = (float)real;
    const double stored = type.size == 4 ? single : real;
    if (type.size == 4) {
        memcpy(bytes, &single, sizeof single);
    } else {
        memcpy(bytes, &real, sizeof real);
    }
    if (kind == GP_INTEGER) {
        return stored < 0x1p63 && (int64_t)stored == cell.integer;
    }
    return kind == GP_WHOLE ? !islessgreater(stored, real) : !isinf(stored) || isinf(real);
}

GP_INLINE bool store_cells(char *bytes, const union gp_cell *cells, size_t count,
                           enum gp_column_kind kind, struct gp_type type)
{
    bool all_fit = true;
    for (size_t index = 0; index < count; index++) {
        all_fit &= store_cell(bytes + index * (size_t)type.size, cells[index], kind, type);
    }
    return all_fit;
}

/* Specialised loops for the usual conversions. False for any other, or if a cell does not fit. */
static bool store_common_types(char *bytes, const union gp_cell *cells, size_t count,
                               enum gp_column_kind kind, struct gp_type type)
{
    if (kind == GP_REAL && type.kind == 'f' && type.size == 4) {
        return store_cells(bytes, cells, count, GP_REAL, (struct gp_type){'f', 4});
    }
    if (kind == GP_INTEGER && type.kind == 'u' && type.size == 4) {
        return store_cells(bytes, cells, count, GP_INTEGER, (struct gp_type){'u', 4});
    }
    return kind == GP_INTEGER && store_cells(bytes, cells, count, GP_INTEGER, type);
}

/* For f64, in which only the columns that are not real need work. False if a cell does not fit. */
static bool store_doubles(const struct gp_writer *writer, char *bytes, const union gp_cell *cells,
                          size_t count)
{
    const size_t width = writer->width;
    bool all_fit = true;
    memcpy(bytes, cells, count * sizeof *cells);
    for (size_t column = 0; column < width; column++) {
        const size_t end = writer->kinds[column] == GP_INTEGER ? count : 0;
        for (size_t index = column; index < end; index += width) {
            all_fit &= store_cell(bytes + index * sizeof *cells, cells[index], GP_INTEGER,
                                  (struct gp_type){'f', 8});
        }
    }
    return all_fit;
}

static int encode_binary_rows(const struct gp_writer *writer, const union gp_cell *cells,
                              size_t rows, uint64_t first_row, struct gp_buffer *bytes)
{
    const struct gp_type type = writer->type;
    char *next = gp_buffer_room(bytes, rows * writer->width * (size_t)type.size);
    GP_TRY(bytes->status);
    if (type.kind == 'f' && type.size == 8
            ? store_doubles(writer, next, cells, rows * writer->width)
            : store_common_types(next, cells, rows * writer->width, common_kind(writer), type)) {
        bytes->length += rows * writer->width * (size_t)type.size;
        return GP_OK;
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < writer->width; column++) {
            if (!store_cell(next, *cells, writer->kinds[column], type)) {
                char shown[GP_NUMBER_SIZE];
                *gp_format_cell(shown, *cells, writer->kinds[column], 0) = '\0';
                return GP_FAIL("output row %" PRIu64 ": column %zu: %s does not fit -O %c%d",
                               first_row + row + 1, column + 1, shown, type.kind, 8 * type.size);
            }
            next += type.size;
            cells++;
        }
    }
    bytes->length = (size_t)(next - bytes->bytes);
    return GP_OK;
}

int gp_encode_rows(const struct gp_writer *writer, const union gp_cell *cells, size_t rows,
                   uint64_t first_row, struct gp_buffer *bytes)
{
    return writer->type.size ? encode_binary_rows(writer, cells, rows, first_row, bytes)
                             : encode_text_rows(writer, cells, rows, bytes);
}
