/* Takes the files in turn. A gzip stream is inflated by one thread, so while such a file is read
 * for an absorber, other threads read the files after it. Each stops at the first batch that is not
 * absorbed, and keeps that, its notes and any failure until its file's turn has come. */
#include "lib/io/reader.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/pipeline.h"
#include "lib/base/resources.h"
#include "lib/io/file_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Several for each thread, so that a long file does not leave the others idle. */
enum { MAX_BEGUN_FILES = 4 * GP_MAX_ABSORBERS };

struct input {
    struct gp_file_reader file;
    struct gp_reader *reader;
    const char *path;

    /* Of a file that is read before its turn. */
    bool has_thread;
    pthread_t thread;
    int threads; /* its share */
    atomic_bool is_due;
    int status;
    char message[GP_MESSAGE_SIZE];
    struct gp_buffer notes;
};

struct gp_reader {
    struct gp_reading reading;
    struct input *inputs[MAX_BEGUN_FILES]; /* a ring */
    size_t files_begun;
    size_t files_ended;
    atomic_int files_open_early;
    atomic_int threads_lent; /* to those files */
    bool caller_has_batch;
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

static int read_while_absorbed(struct input *input)
{
    struct gp_file_reader *file = &input->file;
    GP_TRY(gp_file_reader_open(file, input->path));
    while (file->pipeline && file->batch.rows == 0 && !input->is_due) {
        gp_pipeline_set_threads(file->pipeline, input->threads);
        GP_TRY(gp_file_reader_advance(file));
    }
    return GP_OK;
}

static void *read_early(void *argument)
{
    struct input *input = argument;
    gp_log_hold(&input->notes);
    input->status = read_while_absorbed(input);
    snprintf(input->message, sizeof input->message, "%s", gp_message());
    input->reader->files_open_early -= !input->file.pipeline;
    input->reader->threads_lent -= input->threads;
    return NULL;
}

/* Stops the file's own thread, if it has one. */
static void take_over(struct input *input)
{
    if (input->has_thread) {
        input->is_due = true;
        pthread_join(input->thread, NULL);
        input->reader->files_open_early -= input->file.pipeline != NULL;
        input->has_thread = false;
    }
}

static int begin_file(struct gp_reader *reader, struct input **begun)
{
    GP_TRY(GP_ALLOCATE(*begun, 1));
    (*begun)->file.reading = &reader->reading;
    (*begun)->reader = reader;
    (*begun)->path = reader->reading.request.paths[reader->files_begun];
    reader->inputs[reader->files_begun++ % MAX_BEGUN_FILES] = *begun;
    return GP_OK;
}

/* Only regular files are read early: opening or reading another may wait, or take its data. */
static int begin_later_files(struct gp_reader *reader)
{
    const struct gp_read_request *request = &reader->reading.request;
    const int threads = reader->reading.absorber_count;
    const int files_left = (int)MIN(request->path_count - reader->files_ended, MAX_BEGUN_FILES);
    while (files_left > 1 && reader->files_begun < reader->files_ended + (size_t)files_left &&
           reader->files_open_early + 1 < threads) {
        const char *path = request->paths[reader->files_begun];
        struct stat status;
        struct input *input = NULL;
        if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
            break;
        }
        GP_TRY(begin_file(reader, &input));
        input->threads = MAX(1, threads / files_left);
        reader->files_open_early++;
        input->has_thread = gp_start_thread(&input->thread, read_early, input);
        reader->threads_lent += input->has_thread ? input->threads : 0;
    }
    return GP_OK;
}

static void end_file(struct gp_reader *reader)
{
    struct input *input = reader->inputs[reader->files_ended++ % MAX_BEGUN_FILES];
    take_over(input);
    gp_file_reader_close(&input->file);
    gp_buffer_free(&input->notes);
    free(input);
}

/* Opens the file whose turn has come, or goes on from where its own thread has got to. */
static int start_turn(struct input *input)
{
    if (!input->has_thread) {
        input->reader->files_open_early -= input->threads > 0;
        input->is_due = true;
        return gp_file_reader_open(&input->file, input->path);
    }
    take_over(input);
    if (input->notes.length > 0) {
        gp_progress_clear();
        fputs(input->notes.bytes, stderr);
    }
    gp_set_message("%s", input->message);
    return input->status ? input->status : input->notes.status;
}

static int advance(struct gp_reader *reader, const struct gp_batch **batch)
{
    while (!*batch && reader->files_ended < reader->reading.request.path_count) {
        struct input *input = reader->inputs[reader->files_ended % MAX_BEGUN_FILES];
        GP_TRY(reader->files_begun == reader->files_ended ? begin_file(reader, &input) : GP_OK);
        struct gp_file_reader *file = &input->file;
        if (!input->is_due) {
            GP_TRY(start_turn(input));
        } else {
            GP_TRY(reader->reading.may_absorb && file->is_serial ? begin_later_files(reader)
                                                                 : GP_OK);
            if (!file->pipeline) {
                end_file(reader);
                continue;
            }
            gp_pipeline_set_threads(file->pipeline, MAX(1, gp_threads() - reader->threads_lent));
            GP_TRY(gp_file_reader_advance(file));
        }
        gp_progress_update(&reader->progress, (double)reader->reading.rows);
        *batch = file->batch.rows > 0 ? &file->batch : NULL;
    }
    return GP_OK;
}

/* Keeps the absorber from running while the caller has a batch. */
static void set_caller_has_batch(struct gp_reader *reader, bool has_batch)
{
    struct gp_reading *reading = &reader->reading;
    if (has_batch != reader->caller_has_batch) {
        for (int worker = 0; worker < reading->absorber_count; worker++) {
            (has_batch ? pthread_mutex_lock : pthread_mutex_unlock)(&reading->absorbers[worker]);
        }
        reading->may_absorb = reading->absorber_count > 0;
    }
    reader->caller_has_batch = has_batch;
}

int gp_reader_next(struct gp_reader *reader, const struct gp_batch **batch)
{
    const double started = gp_now();
    *batch = NULL;
    set_caller_has_batch(reader, false);
    GP_TRY(advance(reader, batch));
    set_caller_has_batch(reader, *batch != NULL);
    reader->seconds += gp_now() - started;
    if (!*batch) {
        gp_verbose_rate("reading", reader->seconds, (double)reader->reading.rows, "rows");
    }
    return GP_OK;
}

bool gp_reader_has_more(struct gp_reader *reader, double seconds)
{
    const struct input *input = reader->inputs[reader->files_ended % MAX_BEGUN_FILES];
    const struct gp_chunk *chunk =
        reader->caller_has_batch ? gp_pipeline_peek(input->file.pipeline, seconds) : NULL;
    return chunk && chunk->rows > 0;
}

int gp_reader_open(struct gp_reader **reader, const struct gp_read_request *request)
{
    static const char *const only_stdin[] = {"-"};
    GP_TRY(GP_ALLOCATE(*reader, 1));
    struct gp_reading *reading = &(*reader)->reading;
    reading->request = *request;
    if (request->path_count == 0) {
        reading->request.paths = only_stdin;
        reading->request.path_count = 1;
    }
    reading->absorber_count = request->absorber.absorb ? MIN(gp_threads(), GP_MAX_ABSORBERS) : 0;
    for (int worker = 0; worker < reading->absorber_count; worker++) {
        pthread_mutex_init(&reading->absorbers[worker], NULL);
    }
    (*reader)->progress = gp_progress_start("rows read", 0);
    return gp_column_spec_parse(&reading->spec, &reading->request);
}

void gp_reader_close(struct gp_reader *reader)
{
    if (!reader) {
        return;
    }
    gp_progress_clear();
    set_caller_has_batch(reader, false);
    while (reader->files_ended < reader->files_begun) {
        end_file(reader);
    }
    gp_selection_free(&reader->reading.first_selection);
    gp_column_spec_free(&reader->reading.spec);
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
