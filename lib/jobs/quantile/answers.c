#include "lib/jobs/quantile/answers.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/parallel.h"
#include "lib/device/device.h"
#include "lib/jobs/quantile/exact.h"

enum {
    RESULTS_AT_ONCE = 1 << 17,
    ITEMS_A_TASK = 1 << 14,
    /* Among many series, one below this size is done before a kernel would have started. */
    SHORT_SERIES = 1 << 15,
    FEW_SERIES = 64,
    MAX_LEADING_COLUMNS = 3
};

static int make_labels(struct gp_answers *answers, const struct gp_question *question)
{
    GP_TRY(GP_ALLOCATE(answers->labels, question->count));
    for (size_t index = 0; index < question->count; index++) {
        answers->labels[index] = gp_show(question->probabilities[index].value);
    }
    return GP_OK;
}

static size_t name_leading_columns(const struct gp_answers *answers, const char *key_name,
                                   struct gp_column *columns)
{
    const struct gp_quantile_job *job = answers->tally->job;
    size_t count = 0;
    if (job->bare) {
        return 0;
    }
    if (job->every) {
        columns[count++] = (struct gp_column){"rows_seen", GP_INTEGER};
    }
    if (job->key) {
        columns[count++] = (struct gp_column){key_name, GP_TEXT};
    }
    columns[count++] = job->question.probabilities
                           ? (struct gp_column){"p", answers->labels ? GP_TEXT : GP_REAL}
                           : (struct gp_column){"k", GP_INTEGER};
    return count;
}

int gp_answers_open(struct gp_answers *answers, struct gp_tally *tally, const char *key_name,
                    const struct gp_output_options *output)
{
    const struct gp_quantile_job *job = tally->job;
    answers->tally = tally;
    if (output->digits && output->format <= GP_CSV && job->question.probabilities) {
        GP_TRY(make_labels(answers, &job->question));
    }
    GP_TRY(GP_ALLOCATE(answers->plans, (size_t)gp_threads()));
    struct gp_column *columns = NULL;
    GP_TRY(GP_ALLOCATE(columns, MAX_LEADING_COLUMNS + tally->width));
    size_t count = name_leading_columns(answers, key_name, columns);
    for (size_t column = 0; column < tally->width; column++) {
        columns[count++] = (struct gp_column){tally->names[column], GP_REAL};
    }
    const int status =
        gp_writer_open(&answers->writer, output, columns, count,
                       job->every || job->key ? GP_UNKNOWN_ROWS : job->question.count);
    free(columns);
    return status;
}

/* Some whole groups. */
struct block {
    struct gp_answers *answers;
    uint64_t rows_seen;
    size_t first;
    size_t count;
    uint64_t long_size; /* a series of so many items is done apart from the rest */
};

static int answer_series(const struct block *block, size_t index, struct gp_gpu_space *gpu,
                         int worker)
{
    struct gp_tally *tally = block->answers->tally;
    const struct gp_question *question = &tally->job->question;
    const size_t series = block->first + index;
    struct gp_plan *plan = &block->answers->plans[worker];
    double *results = block->answers->results + index * question->count;
    if (gp_tally_size(tally, series) == 0) {
        gp_wanted_fill((struct gp_wanted){.values = results, .count = question->count}, NAN);
        return GP_OK;
    }
    if (tally->sketches) {
        gp_sketch_close(&tally->sketches[series]);
        GP_TRY(gp_sketch_values(&tally->sketches[series], tally->precision, question, plan));
    } else {
        GP_TRY(gp_exact_values(&tally->store, series, question, plan, gpu));
    }
    gp_plan_answer(plan, question, results);
    return GP_OK;
}

static int answer_short_series(void *context, size_t first, size_t end, int worker)
{
    const struct block *block = context;
    for (size_t index = first; index < end; index++) {
        if (gp_tally_size(block->answers->tally, block->first + index) < block->long_size) {
            GP_TRY(answer_series(block, index, NULL, worker));
        }
    }
    return GP_OK;
}

static uint64_t count_items(const struct block *block)
{
    uint64_t items = 0;
    for (size_t index = 0; index < block->count; index++) {
        items += gp_tally_size(block->answers->tally, block->first + index);
    }
    return items;
}

/* A core takes about 0.4 ns a byte to halve an array, and a copy to the GPU 0.1 ns. The GPU has
 * no part in weights and sketches, which it could only make slower. */
static int choose_device(const struct block *block, uint64_t items, bool *use_gpu)
{
    const struct gp_tally *tally = block->answers->tally;
    *use_gpu = false;
    if (tally->sketches || tally->job->weights) {
        return GP_OK;
    }
    const double bytes = (double)items * (double)tally->store.item_size;
    const double answers = (double)tally->job->question.count;
    const bool all_short = items < SHORT_SERIES * block->count;
    const struct gp_cost cost = {.cpu_seconds = all_short || tally->job->memory ? 0
                                                : answers <= 8
                                                    ? 0.12e-9 * bytes
                                                    : 0.3e-9 * bytes * (2 + log2(answers)),
                                 .gpu_seconds = 0.13e-9 * bytes,
                                 .gpu_bytes = GP_MIN_GPU_BYTES};
    return gp_device_choose(&cost, use_gpu);
}

/* Long series take their turns on the GPU or with all the threads, and the rest share the threads.
 * A file can serve only one series at a time. */
static int compute(struct block *block)
{
    struct gp_answers *answers = block->answers;
    const struct gp_tally *tally = answers->tally;
    const uint64_t items = count_items(block);
    const size_t threads = (size_t)gp_threads();
    bool use_gpu = false;
    GP_TRY(choose_device(block, items, &use_gpu));
    const double started = gp_now();
    const uint64_t fewest_on_gpu = tally->series_count <= FEW_SERIES ? 0 : SHORT_SERIES;
    block->long_size = tally->store.file.length > 0 ? 0
                       : use_gpu                    ? fewest_on_gpu
                                                    : items / 3 + SHORT_SERIES;
    const size_t worth_a_task = block->count / (items / ITEMS_A_TASK + 1);
    const size_t share = block->count / (16 * threads);
    GP_TRY(gp_parallel_ranges(block->count, 1 + (share > worth_a_task ? share : worth_a_task),
                              answer_short_series, block));
    for (size_t index = 0; index < block->count; index++) {
        const uint64_t size = gp_tally_size(tally, block->first + index);
        if (size >= block->long_size) {
            GP_TRY(answer_series(block, index,
                                 use_gpu && size >= fewest_on_gpu ? &answers->gpu : NULL, 0));
        }
    }
    answers->seconds += gp_now() - started;
    answers->items += (double)items;
    return GP_OK;
}

static union gp_cell *make_leading_cells(const struct block *block, size_t group, size_t answer,
                                         union gp_cell *cells)
{
    const struct gp_tally *tally = block->answers->tally;
    const struct gp_quantile_job *job = tally->job;
    if (job->every) {
        cells++->integer = (int64_t)block->rows_seen;
    }
    if (job->key) {
        cells++->text = gp_keys_text(&tally->keys, block->first / tally->width + group);
    }
    if (!job->question.probabilities) {
        cells->integer = (int64_t)answer + 1;
    } else if (block->answers->labels) {
        cells->text = block->answers->labels[answer].text;
    } else {
        cells->real = job->question.probabilities[answer].value;
    }
    return cells + 1;
}

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct block *block = context;
    const struct gp_tally *tally = block->answers->tally;
    const size_t count = tally->job->question.count;
    for (size_t row = first; row < first + rows; row++) {
        const size_t group = row / count;
        const size_t answer = row % count;
        cells = tally->job->bare ? cells : make_leading_cells(block, group, answer, cells);
        for (size_t column = 0; column < tally->width; column++) {
            cells++->real =
                block->answers->results[(group * tally->width + column) * count + answer];
        }
    }
    return GP_OK;
}

/* A few rows, as --every makes them, are not worth a write of their own. */
static int write_rows(struct block *block)
{
    enum { FEW_CELLS = 1024 };
    struct gp_writer *writer = &block->answers->writer;
    const struct gp_tally *tally = block->answers->tally;
    const size_t rows = block->count / tally->width * tally->job->question.count;
    if (rows * writer->width > FEW_CELLS) {
        return gp_writer_generate(writer, rows, make_rows, block);
    }
    union gp_cell cells[FEW_CELLS];
    make_rows(block, 0, rows, cells);
    for (size_t row = 0; row < rows; row++) {
        GP_TRY(gp_writer_row(writer, cells + row * writer->width));
    }
    return GP_OK;
}

int gp_answers_write(struct gp_answers *answers, uint64_t rows_seen)
{
    const struct gp_tally *tally = answers->tally;
    const size_t count = tally->job->question.count;
    const size_t most = (RESULTS_AT_ONCE / (tally->width * count) + 1) * tally->width;
    struct block block = {.answers = answers, .rows_seen = rows_seen};
    for (; block.first < tally->series_count; block.first += block.count) {
        const size_t left = tally->series_count - block.first;
        block.count = left < most ? left : most;
        GP_TRY(GP_RESERVE(answers->results, answers->result_capacity, block.count * count));
        GP_TRY(compute(&block));
        GP_TRY(write_rows(&block));
    }
    return GP_OK;
}

int gp_answers_close(struct gp_answers *answers, int status)
{
    if (status == GP_OK && answers->gpu.copying_seconds > 0) {
        gp_verbose("copying to the GPU: %.3g s", answers->gpu.copying_seconds);
    }
    if (status == GP_OK && answers->tally) {
        gp_verbose_rate("computing", answers->seconds - answers->gpu.copying_seconds,
                        answers->items, answers->tally->sketches ? "buckets" : "values");
    }
    for (int worker = 0; answers->plans && worker < gp_threads(); worker++) {
        gp_plan_free(&answers->plans[worker]);
    }
    free(answers->plans);
    free(answers->labels);
    free(answers->results);
    gp_gpu_space_free(&answers->gpu);
    return gp_writer_close(&answers->writer, status);
}
