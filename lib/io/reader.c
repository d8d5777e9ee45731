#include "lib/io/reader.h"

#include "lib/base/keys.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/pipeline.h"
#include "lib/io/npy.h"
#include "lib/io/table.h"

#include <inttypes.h>
#include <stdio.h>

struct gp_reader {
    struct gp_read_request request;
    struct gp_column_spec spec;
    size_t files_opened;

    struct gp_table table;
    struct gp_pipeline *pipeline;
    const struct gp_chunk *chunk; /* the one that `batch` points into */
    struct gp_batch batch;
    uint64_t next_line;
    bool after_blank;

    /* Of the first file with data: it names the columns for all. */
    struct gp_selection first_selection;
    const char *first_name;

    uint64_t rows;
    double seconds;
    struct gp_progress progress;
};

struct gp_place gp_batch_place(const struct gp_batch *batch, size_t row, size_t column)
{
    struct gp_place place;
    const uint64_t line = batch->first_line + (batch->origins ? batch->origins[row].line : row);
    char in_row[32] = "";
    if (column != GP_WHOLE_ROW) {
        snprintf(in_row, sizeof in_row, ": column %zu", batch->columns[column] + 1);
    }
    snprintf(place.text, sizeof place.text, "%s:%s%" PRIu64 "%s", batch->file,
             batch->origins ? "" : " row ", line, in_row);
    return place;
}

static void release_chunk(void *slot)
{
    struct gp_chunk *chunk = slot;
    gp_buffer_free(&chunk->bytes);
    gp_buffer_free(&chunk->digits);
    free(chunk->values);
    free(chunk->origins);
    free(chunk->texts);
    free(chunk->left_out_lines);
    free(chunk->offsets);
    free(chunk->fields);
}

static void interrupt_table(void *table)
{
    gp_source_interrupt(((struct gp_table *)table)->source);
}

static void close_file(struct gp_reader *reader)
{
    struct gp_table *table = &reader->table;
    gp_pipeline_close(reader->pipeline);
    gp_source_close(table->source);
    if (table->selection.columns != reader->first_selection.columns) {
        gp_selection_free(&table->selection);
    }
    gp_buffer_free(&table->pending);
    gp_scratch_close(&table->binary.columns_first);
    free(table->text.left_out);
    free(table->findings.left_out_lines);
    *table = (struct gp_table){0};
    reader->pipeline = NULL;
    reader->chunk = NULL;
}

/* Names that differ are no fault, but one that has moved would mix two quantities. */
static int check_order(const struct gp_reader *reader, const struct gp_selection *later)
{
    GP_SCOPED(gp_keys_free) struct gp_keys differing = {0};
    size_t ordinal = 0;
    for (size_t index = 0; index < later->width; index++) {
        const char *name = reader->first_selection.names[index];
        if (strcmp(name, later->names[index]) != 0) {
            GP_TRY(gp_keys_add(&differing, name, strlen(name), &ordinal));
        }
    }
    for (size_t index = 0; index < later->width; index++) {
        if (gp_keys_find(&differing, later->names[index], strlen(later->names[index]), &ordinal)) {
            return GP_FAIL(
                "%s: the columns are not in the order of %s; choose them by name with -c",
                reader->table.name, reader->first_name);
        }
    }
    return GP_OK;
}

static int check_against_first_file(struct gp_reader *reader)
{
    const struct gp_table *table = &reader->table;
    const struct gp_selection *first = &reader->first_selection;
    const struct gp_selection *selection = &table->selection;
    if (!reader->first_name) {
        reader->first_name = table->name;
        reader->first_selection = *selection;
        return GP_OK;
    }
    if (selection->width != first->width) {
        return GP_FAIL("%s:%" PRIu64 ": %zu column%s to read, but %s has %zu", table->name,
                       table->first_line, selection->width, gp_plural(selection->width),
                       reader->first_name, first->width);
    }
    return first->has_header && selection->has_header ? check_order(reader, selection) : GP_OK;
}

static int start_batches(struct gp_reader *reader)
{
    struct gp_table *table = &reader->table;
    const struct gp_read_request *request = table->spec->request;
    const bool is_text = table->type.size == 0;
    const size_t single_keys =
        (request->key != NULL) + request->more_key_count + table->selection.word_count;
    reader->batch =
        (struct gp_batch){.width = table->selection.width,
                          .main_width = table->selection.main_width,
                          .names = (const char *const *)reader->first_selection.names,
                          .key_width = table->selection.text_width,
                          .listed_key_count = table->selection.text_width - single_keys,
                          .word_count = table->selection.word_count,
                          .key_name = table->selection.text_width
                                          ? reader->first_selection.names[table->selection.width]
                                          : NULL,
                          .has_header = table->selection.has_header,
                          .columns = table->selection.columns,
                          .type = table->type,
                          .rows_hint = table->binary.rows_hint,
                          .starts_file = true,
                          .file = table->name};
    reader->next_line = table->first_line;
    reader->after_blank = false;
    const struct gp_stages stages = {.context = table,
                                     .slot_size = sizeof(struct gp_chunk),
                                     .fill = is_text ? gp_text_fill : gp_binary_fill,
                                     .work = is_text ? gp_text_parse : gp_binary_convert,
                                     .release = release_chunk,
                                     .interrupt = interrupt_table};
    return gp_pipeline_open(&reader->pipeline, &stages);
}

static int open_file(struct gp_reader *reader, const char *path)
{
    struct gp_table *table = &reader->table;
    const bool is_raw = reader->request.options.raw.size > 0;
    const bool verbatim = is_raw && strcmp(path, "-") == 0;
    bool is_npy = false;
    if (reader->request.source && *reader->request.source) {
        table->source = *reader->request.source;
        *reader->request.source = NULL;
    } else {
        GP_TRY(gp_source_open(&table->source, path, verbatim));
    }
    table->spec = &reader->spec;
    table->name = gp_source_name(table->source);
    if (!verbatim) {
        GP_TRY(gp_source_starts_with(table->source, GP_NPY_MAGIC, GP_NPY_MAGIC_SIZE, &is_npy));
    }
    GP_TRY(is_raw || is_npy ? gp_binary_open(table, is_npy) : gp_text_open(table));
    if (table->is_empty) {
        close_file(reader);
        return GP_OK;
    }
    GP_TRY(check_against_first_file(reader));
    return start_batches(reader);
}

static void make_batch(struct gp_reader *reader, struct gp_chunk *chunk)
{
    struct gp_batch *batch = &reader->batch;
    if (reader->table.type.size == 0) {
        gp_report_chunk(&reader->table, chunk, reader->next_line);
    }
    if (chunk->origins && chunk->rows > 0) {
        chunk->origins[0].after_blank |= reader->after_blank;
    }
    reader->after_blank = chunk->ends_blank || (reader->after_blank && chunk->rows == 0);
    batch->starts_file = batch->starts_file && batch->rows == 0;
    batch->rows = chunk->rows;
    batch->values = chunk->values;
    batch->keys = chunk->texts;
    batch->origins = chunk->origins;
    batch->first_line = reader->next_line;
    reader->next_line += chunk->lines;
    reader->rows += chunk->rows;
    reader->chunk = chunk;
}

static int advance(struct gp_reader *reader, const struct gp_batch **batch)
{
    const struct gp_read_request *request = &reader->request;
    while (reader->pipeline || reader->files_opened < request->path_count) {
        if (!reader->pipeline) {
            GP_TRY(open_file(reader, request->paths[reader->files_opened++]));
            continue;
        }
        if (reader->chunk && reader->chunk->failure[0]) {
            return GP_FAIL("%s:%s%" PRIu64 ": %s", reader->table.name,
                           reader->table.type.size ? " row " : "", reader->next_line,
                           reader->chunk->failure);
        }
        void *chunk = NULL;
        GP_TRY(gp_pipeline_next(reader->pipeline, &chunk));
        if (!chunk) {
            gp_report_end_of_file(&reader->table);
            close_file(reader);
            continue;
        }
        make_batch(reader, chunk);
        if (reader->batch.rows > 0) {
            *batch = &reader->batch;
            break;
        }
    }
    return GP_OK;
}

int gp_reader_next(struct gp_reader *reader, const struct gp_batch **batch)
{
    const double started = gp_now();
    *batch = NULL;
    GP_TRY(advance(reader, batch));
    reader->seconds += gp_now() - started;
    gp_progress_update(&reader->progress, (double)reader->rows);
    if (!*batch) {
        gp_verbose_rate("reading", reader->seconds, (double)reader->rows, "rows");
    }
    return GP_OK;
}

bool gp_reader_has_more(struct gp_reader *reader, double seconds)
{
    const struct gp_chunk *chunk =
        reader->chunk ? gp_pipeline_peek(reader->pipeline, seconds) : NULL;
    return chunk && chunk->rows > 0;
}

int gp_reader_open(struct gp_reader **opened, const struct gp_read_request *request)
{
    static const char *const only_stdin[] = {"-"};
    GP_TRY(GP_ALLOCATE(*opened, 1));
    struct gp_reader *reader = *opened;
    reader->request = *request;
    if (request->path_count == 0) {
        reader->request.paths = only_stdin;
        reader->request.path_count = 1;
    }
    reader->progress = gp_progress_start("rows read", 0);
    return gp_column_spec_parse(&reader->spec, &reader->request);
}

void gp_reader_close(struct gp_reader *reader)
{
    if (!reader) {
        return;
    }
    gp_progress_clear();
    close_file(reader);
    gp_selection_free(&reader->first_selection);
    free(reader->spec.selectors);
    free(reader);
}

int gp_read_batches(const struct gp_read_request *request, gp_batch_consumer *consume,
                    void *context)
{
    struct gp_reader *reader = NULL;
    const struct gp_batch *batch = NULL;
    int status = gp_reader_open(&reader, request);
    while (status == GP_OK && (status = gp_reader_next(reader, &batch)) == GP_OK && batch) {
        status = consume(context, batch);
    }
    gp_reader_close(reader);
    return status;
}
