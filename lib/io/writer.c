#include "lib/io/writer.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/pipeline.h"
#include "lib/io/cells.h"
#include "lib/io/files.h"
#include "lib/io/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_CELLS = 1 << 15, PENDING_BYTES = 1 << 16 };

const char *const gp_format_names[GP_RAW] = {"tsv", "csv", "json", "npy"};

bool gp_format_parse(const char *name, size_t length, struct gp_output_options *options)
{
    static const char *const raw[] = {"f64", "f32", "i64", "i32", "u32", "u8"};
    options->format = GP_TSV;
    while (options->format < GP_RAW &&
           !gp_is_word(name, length, gp_format_names[options->format])) {
        options->format++;
    }
    for (size_t index = 0; index < GP_COUNT_OF(raw); index++) {
        if (gp_is_word(name, length, raw[index])) {
            options->raw = (struct gp_type){*raw[index], (int)strtol(raw[index] + 1, NULL, 10) / 8};
            return true;
        }
    }
    return options->format < GP_RAW;
}

static void format_npy_header(const struct gp_writer *writer, uint64_t rows, char *text)
{
    const struct gp_npy_header header = {
        .type = writer->type, .rows = rows, .columns = writer->width};
    gp_npy_write_header(&header, text);
}

static int start_npy(struct gp_writer *writer)
{
    bool all_integers = true;
    for (size_t column = 0; column < writer->width; column++) {
        all_integers = all_integers && writer->kinds[column] == GP_INTEGER;
    }
    writer->type = (struct gp_type){all_integers ? 'i' : 'f', 8};
    if (writer->rows_promised == GP_UNKNOWN_ROWS) {
        writer->header_offset = lseek(STDOUT_FILENO, 0, SEEK_CUR);
        if (writer->header_offset < 0 || (fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND)) {
            return GP_FAIL_USAGE(
                "-O npy needs a known number of rows, or stdout sent to a file with >");
        }
    }
    char text[GP_NPY_WRITTEN_SIZE];
    /* If the number of rows is unknown, claim too many until finish_npy rewrites the header. A
     * reader then refuses the file of an interrupted run. */
    format_npy_header(
        writer, writer->rows_promised == GP_UNKNOWN_ROWS ? INT64_MAX : writer->rows_promised, text);
    gp_buffer_append(&writer->pending, text, sizeof text);
    return writer->pending.status;
}

static int finish_npy(const struct gp_writer *writer)
{
    if (writer->rows_promised != GP_UNKNOWN_ROWS) {
        return writer->rows == writer->rows_promised
                   ? GP_OK
                   : GP_FAIL("the .npy header promised another number of rows than were written");
    }
    char text[GP_NPY_WRITTEN_SIZE];
    format_npy_header(writer, writer->rows, text);
    if (pwrite(STDOUT_FILENO, text, sizeof text, writer->header_offset) != (ssize_t)sizeof text) {
        return GP_FAIL("cannot write to stdout: %s", strerror(errno));
    }
    return GP_OK;
}

static int write_names(struct gp_writer *writer, const struct gp_column *columns)
{
    const bool is_csv = writer->options.format == GP_CSV;
    const char *separator = is_csv ? "," : "\t";
    gp_buffer_print(&writer->pending, "%s", is_csv ? "" : "# ");
    for (size_t column = 0; column < writer->width; column++) {
        gp_encode_text(&writer->pending, columns[column].name, writer->options.format);
        gp_buffer_append(&writer->pending, column + 1 == writer->width ? "\n" : separator, 1);
    }
    return writer->pending.status;
}

int gp_writer_check_format(const struct gp_output_options *options)
{
    if (options->format == GP_JSON) {
        return GP_FAIL_USAGE("-O json is for reports; these rows can be tsv, csv or binary");
    }
    return GP_OK;
}

static void note_unused_options(const struct gp_writer *writer, bool is_binary)
{
    bool has_reals = false;
    for (size_t column = 0; column < writer->width; column++) {
        has_reals |= writer->kinds[column] == GP_REAL || writer->kinds[column] == GP_PROBABILITY;
    }
    if (writer->options.digits && (is_binary || !has_reals)) {
        gp_note("--digits has no effect on %s", is_binary ? "binary output" : "counts and text");
    }
    if (writer->options.header && is_binary) {
        gp_note("--header has no effect on binary output");
    }
}

int gp_writer_open(struct gp_writer *writer, const struct gp_output_options *options,
                   const struct gp_column *columns, size_t width, uint64_t rows)
{
    *writer = (struct gp_writer){.options = *options, .width = width, .rows_promised = rows};
    const bool is_binary = options->format == GP_RAW || options->format == GP_NPY;
    GP_TRY(gp_writer_check_format(options));
    GP_TRY(GP_ALLOCATE(writer->kinds, width));
    for (size_t column = 0; column < width; column++) {
        writer->kinds[column] = columns[column].kind;
        if (is_binary && columns[column].kind == GP_TEXT) {
            return GP_FAIL_USAGE("the column %s is text, which needs -O tsv or csv",
                                 gp_quote_string(columns[column].name).text);
        }
    }
    note_unused_options(writer, is_binary);
    gp_enlarge_pipe(STDOUT_FILENO);
    if (options->format == GP_RAW) {
        writer->type = options->raw;
        return GP_OK;
    }
    return is_binary ? start_npy(writer) : options->header ? write_names(writer, columns) : GP_OK;
}

static int write_timed(struct gp_writer *writer, const void *bytes, size_t length)
{
    const double started = gp_now();
    gp_progress_clear_for_output();
    const int status = gp_write_stdout(bytes, length);
    writer->seconds += gp_now() - started;
    return status;
}

int gp_writer_flush(struct gp_writer *writer)
{
    const size_t length = writer->pending.length;
    writer->pending.length = 0;
    return length ? write_timed(writer, writer->pending.bytes, length) : GP_OK;
}

int gp_writer_row(struct gp_writer *writer, const union gp_cell *cells)
{
    GP_TRY(gp_encode_rows(writer, cells, 1, writer->rows++, &writer->pending));
    return writer->pending.length < PENDING_BYTES ? GP_OK : gp_writer_flush(writer);
}

/* The rows to write: an array of `cells`, or a function that makes them. */
struct row_source {
    struct gp_writer *writer;
    const union gp_cell *cells;
    gp_row_maker *make;
    void *context;
    uint64_t rows;
    uint64_t rows_before; /* in the output */
    uint64_t rows_assigned;
    bool needs_no_encoding; /* the output is the cells as they lie in memory */
};

struct block {
    uint64_t first;
    size_t rows;
    union gp_cell *cells;
    size_t capacity;
    struct gp_buffer bytes;
};

static int assign_block(void *context, void *slot, bool *ended)
{
    struct row_source *source = context;
    struct block *block = slot;
    const size_t max_rows = (BLOCK_CELLS - 1) / source->writer->width + 1;
    const uint64_t left = source->rows - source->rows_assigned;
    block->first = source->rows_assigned;
    block->rows = left < max_rows ? (size_t)left : max_rows;
    source->rows_assigned += block->rows;
    *ended = left == 0;
    return GP_OK;
}

static int encode_block(void *context, void *slot)
{
    const struct row_source *source = context;
    struct block *block = slot;
    const size_t width = source->writer->width;
    block->bytes.length = 0;
    if (source->make) {
        GP_TRY(GP_RESERVE(block->cells, block->capacity, block->rows * width));
        GP_TRY(source->make(source->context, block->first, block->rows, block->cells));
    }
    if (source->needs_no_encoding) {
        return GP_OK;
    }
    return gp_encode_rows(source->writer,
                          source->make ? block->cells : source->cells + block->first * width,
                          block->rows, source->rows_before + block->first, &block->bytes);
}

static void release_block(void *slot)
{
    struct block *block = slot;
    free(block->cells);
    gp_buffer_free(&block->bytes);
}

static int write_blocks(const struct row_source *source, struct gp_pipeline *pipeline)
{
    struct gp_writer *writer = source->writer;
    struct gp_progress progress =
        gp_progress_start("rows", source->rows == GP_UNKNOWN_ROWS ? 0 : (double)source->rows);
    for (;;) {
        void *slot = NULL;
        GP_TRY(gp_pipeline_next(pipeline, &slot));
        const struct block *block = slot;
        if (!block) {
            return GP_OK;
        }
        GP_TRY(source->needs_no_encoding
                   ? write_timed(writer, block->cells,
                                 block->rows * writer->width * sizeof *block->cells)
                   : write_timed(writer, block->bytes.bytes, block->bytes.length));
        writer->rows += block->rows;
        gp_progress_update(&progress, (double)(block->first + block->rows));
    }
}

static bool needs_no_encoding(const struct gp_writer *writer)
{
    bool same = writer->type.size == sizeof(union gp_cell);
    for (size_t column = 0; same && column < writer->width; column++) {
        same = (writer->kinds[column] == GP_INTEGER) == (writer->type.kind == 'i');
    }
    return same;
}

static int write_source(struct row_source *source)
{
    struct gp_writer *writer = source->writer;
    GP_TRY(gp_writer_flush(writer));
    source->rows_before = writer->rows;
    source->needs_no_encoding = needs_no_encoding(writer);
    if (source->needs_no_encoding && !source->make) {
        writer->rows += source->rows;
        return write_timed(writer, source->cells,
                           source->rows * writer->width * sizeof *source->cells);
    }
    const struct gp_stages stages = {.context = source,
                                     .slot_size = sizeof(struct block),
                                     .fill = assign_block,
                                     .work = encode_block,
                                     .release = release_block};
    struct gp_pipeline *pipeline = NULL;
    int status = gp_pipeline_open(&pipeline, &stages);
    if (status == GP_OK) {
        status = write_blocks(source, pipeline);
    }
    gp_pipeline_close(pipeline);
    return status;
}

int gp_writer_rows(struct gp_writer *writer, const void *cells, size_t rows)
{
    return write_source(&(struct row_source){.writer = writer, .cells = cells, .rows = rows});
}

int gp_writer_generate(struct gp_writer *writer, uint64_t rows, gp_row_maker *make, void *context)
{
    return write_source(
        &(struct row_source){.writer = writer, .make = make, .context = context, .rows = rows});
}

int gp_writer_close(struct gp_writer *writer, int status)
{
    if (status == GP_OK && writer->kinds) {
        status = gp_writer_flush(writer);
        gp_verbose_rate("writing", writer->seconds, (double)writer->rows, "rows");
    }
    if (status == GP_OK && writer->options.format == GP_NPY && !writer->is_part) {
        status = finish_npy(writer);
    }
    free(writer->kinds);
    gp_buffer_free(&writer->pending);
    *writer = (struct gp_writer){0};
    return status;
}
