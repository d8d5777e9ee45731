#include "lib/io/file_reader.h"

#include "lib/base/keys.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/pipeline.h"
#include "lib/io/npy.h"

#include <inttypes.h>
#include <strings.h>

/* Names that differ are no fault, but one that has moved would mix two quantities. */
static int check_order(const struct gp_reading *reading, const struct gp_table *table)
{
    const struct gp_selection *later = &table->selection;
    GP_SCOPED(gp_keys_free) struct gp_keys differing = {0};
    size_t ordinal = 0;
    for (size_t index = 0; index < later->width; index++) {
        const char *name = reading->first_selection.names[index];
        if (strcmp(name, later->names[index]) != 0) {
            GP_TRY(gp_keys_add(&differing, name, strlen(name), &ordinal));
        }
    }
    for (size_t index = 0; index < later->width; index++) {
        if (gp_keys_find(&differing, later->names[index], strlen(later->names[index]), &ordinal)) {
            return GP_FAIL(
                "%s: the columns are not in the order of %s; choose them by name with -c",
                table->name, reading->first_name);
        }
    }
    return GP_OK;
}

static void note_other_name(const struct gp_reading *reading, const struct gp_table *table)
{
    const struct gp_selection *first = &reading->first_selection;
    const struct gp_selection *later = &table->selection;
    for (size_t index = 0; index < gp_selected(first) && index < gp_selected(later); index++) {
        if (strcasecmp(first->names[index], later->names[index]) != 0) {
            gp_note("%s: column %s is read as one with %s of %s", table->name,
                    gp_quote_string(later->names[index]).text,
                    gp_quote_string(first->names[index]).text, reading->first_name);
            return;
        }
    }
}

static int check_against_first_file(struct gp_reading *reading, const struct gp_table *table)
{
    const struct gp_selection *first = &reading->first_selection;
    const struct gp_selection *selection = &table->selection;
    if (!reading->first_name) {
        reading->first_name = table->name;
        reading->first_selection = *selection;
        return GP_OK;
    }
    if (selection->width != first->width) {
        return GP_FAIL("%s:%" PRIu64 ": %zu column%s to read, but %s has %zu", table->name,
                       table->first_line, selection->width, gp_plural(selection->width),
                       reading->first_name, first->width);
    }
    if (first->has_header && selection->has_header) {
        GP_TRY(check_order(reading, table));
        note_other_name(reading, table);
    }
    return GP_OK;
}

static struct gp_batch batch_of(const struct gp_file_reader *file, const struct gp_chunk *chunk)
{
    struct gp_batch batch = file->columns;
    batch.rows = chunk->rows;
    batch.values = chunk->values;
    batch.keys = chunk->texts;
    batch.origins = chunk->origins;
    return batch;
}

/* A thread keeps to one worker's state while it can, since that is in its cache. */
static int lock_absorber(struct gp_reading *reading)
{
    static _Thread_local int worker;
    for (int tried = 0; tried < reading->absorber_count; tried++, worker++) {
        worker %= reading->absorber_count;
        if (pthread_mutex_trylock(&reading->absorbers[worker]) == 0) {
            return worker;
        }
    }
    worker %= reading->absorber_count;
    pthread_mutex_lock(&reading->absorbers[worker]);
    return worker;
}

static int parse_and_offer(void *context, void *slot)
{
    struct gp_file_reader *file = context;
    struct gp_reading *reading = file->reading;
    struct gp_chunk *chunk = slot;
    chunk->is_absorbed = false;
    GP_TRY((file->table.type.size ? gp_binary_convert : gp_text_parse)(&file->table, chunk));
    if (!reading->may_absorb || chunk->rows == 0) {
        return GP_OK;
    }
    const struct gp_absorber absorber = reading->request.absorber;
    const struct gp_batch batch = batch_of(file, chunk);
    const int worker = lock_absorber(reading);
    const int status = absorber.absorb(absorber.context, &batch, worker, &chunk->is_absorbed);
    pthread_mutex_unlock(&reading->absorbers[worker]);
    return status;
}

static void interrupt_table(void *table)
{
    gp_source_interrupt(((struct gp_table *)table)->source);
}

static int start_batches(struct gp_file_reader *file)
{
    struct gp_table *table = &file->table;
    const struct gp_read_request *request = table->spec->request;
    const bool is_text = table->type.size == 0;
    const size_t single_keys =
        (request->key != NULL) + request->more_key_count + table->selection.word_count;
    file->columns = (struct gp_batch){
        .width = table->selection.width,
        .main_width = table->selection.main_width,
        .names = (const char *const *)file->reading->first_selection.names,
        .key_width = table->selection.text_width,
        .listed_key_count = table->selection.text_width - single_keys,
        .word_count = table->selection.word_count,
        .key_name = table->selection.text_width
                        ? file->reading->first_selection.names[table->selection.width]
                        : NULL,
        .has_header = table->selection.has_header,
        .columns = table->selection.columns,
        .type = table->type,
        .rows_hint = table->binary.rows_hint,
        .file = table->name};
    file->next_line = table->first_line;
    const struct gp_stages stages = {.context = file,
                                     .slot_size = sizeof(struct gp_chunk),
                                     .fill = is_text ? gp_text_fill : gp_binary_fill,
                                     .load = is_text ? gp_text_load : gp_binary_load,
                                     .join = is_text ? gp_text_join : gp_binary_join,
                                     .work = parse_and_offer,
                                     .release = gp_chunk_release,
                                     .interrupt = interrupt_table};
    return gp_pipeline_open(&file->pipeline, &stages);
}

int gp_file_reader_open(struct gp_file_reader *file, const char *path)
{
    const struct gp_read_request *request = &file->reading->request;
    struct gp_table *table = &file->table;
    const bool is_raw = request->options.raw.size > 0;
    const bool verbatim = is_raw && strcmp(path, "-") == 0;
    bool is_npy = false;
    if (request->source && *request->source) {
        table->source = *request->source;
        *request->source = NULL;
    } else {
        GP_TRY(gp_source_open(&table->source, path, verbatim));
    }
    table->spec = &file->reading->spec;
    table->name = gp_source_name(table->source);
    if (!verbatim) {
        GP_TRY(gp_source_starts_with(table->source, GP_NPY_MAGIC, GP_NPY_MAGIC_SIZE, &is_npy));
    }
    GP_TRY(is_raw || is_npy ? gp_binary_open(table, is_npy) : gp_text_open(table));
    file->is_serial = gp_source_is_serial(table->source);
    if (table->is_empty) {
        gp_file_reader_close(file);
        return GP_OK;
    }
    GP_TRY(check_against_first_file(file->reading, table));
    return start_batches(file);
}

static void make_batch(struct gp_file_reader *file, struct gp_chunk *chunk)
{
    if (file->table.type.size == 0) {
        gp_report_chunk(&file->table, chunk, file->next_line);
    }
    if (chunk->origins && chunk->rows > 0 && !chunk->is_absorbed) {
        chunk->origins[0].after_blank |= file->after_blank;
    }
    file->after_blank = chunk->ends_blank || (file->after_blank && chunk->rows == 0);
    file->batch = batch_of(file, chunk);
    file->batch.rows = chunk->is_absorbed ? 0 : chunk->rows;
    file->batch.starts_file = !file->has_given_rows;
    file->batch.first_line = file->next_line;
    file->has_given_rows |= chunk->rows > 0;
    file->next_line += chunk->lines;
    file->reading->rows += chunk->rows;
    file->chunk = chunk;
}

int gp_file_reader_advance(struct gp_file_reader *file)
{
    file->batch.rows = 0;
    if (file->chunk && file->chunk->failure[0]) {
        GP_TRY(gp_source_check_gzip(file->table.source));
        return GP_FAIL("%s:%s%" PRIu64 ": %s", file->table.name,
                       file->table.type.size ? " row " : "", file->next_line, file->chunk->failure);
    }
    void *chunk = NULL;
    GP_TRY(gp_pipeline_next(file->pipeline, &chunk));
    if (chunk) {
        make_batch(file, chunk);
    } else {
        gp_report_end_of_file(&file->table);
        gp_file_reader_close(file);
    }
    return GP_OK;
}

void gp_file_reader_close(struct gp_file_reader *file)
{
    struct gp_table *table = &file->table;
    gp_pipeline_close(file->pipeline);
    gp_source_close(table->source);
    if (table->selection.columns != file->reading->first_selection.columns) {
        gp_selection_free(&table->selection);
    }
    gp_buffer_free(&table->pending);
    gp_scratch_close(&table->binary.columns_first);
    free(table->text.left_out);
    free(table->findings.left_out_lines);
    *table = (struct gp_table){0};
    file->pipeline = NULL;
    file->chunk = NULL;
}
