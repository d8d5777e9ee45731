/* A path's segments: its longest stretches that have one label and lie in one sequence. All threads
 * look for where they start, a batch of steps at a time. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/hmm/output/rows.h"

enum { STEPS_PER_TASK = 1 << 15, TASKS_PER_BATCH = 64, BATCH = STEPS_PER_TASK * TASKS_PER_BATCH };

enum { RUN = 8 }; /* steps in one state are skipped this many at a time */

struct segmenter {
    struct gp_hmm_reporter *reporter;
    size_t first; /* the batch's first step */
    /* Where the segment that reaches into the batch starts, then the starts that were found. Until
     * those are moved together, each task has room for as many as it has steps. */
    size_t *starts;
    size_t found[TASKS_PER_BATCH];
};

static int find_starts(void *context, size_t first, size_t end, int worker)
{
    struct segmenter *segmenter = context;
    const struct gp_hmm_data *data = &segmenter->reporter->sink.data;
    const uint16_t *label_of = segmenter->reporter->label_of;
    const uint16_t *path = segmenter->reporter->path;
    size_t *starts = segmenter->starts + 1 + first;
    size_t count = 0;
    size_t step = segmenter->first + first;
    (void)worker;
    for (size_t index = gp_hmm_data_find(data, step); step < segmenter->first + end; index++) {
        const size_t last = gp_hmm_data_end(data, index);
        const size_t stop = last < segmenter->first + end ? last : segmenter->first + end;
        int previous = step == data->sequences[index].first ? -1 : label_of[path[step - 1]];
        while (step < stop) {
            for (const size_t pause = step + RUN < stop ? step + RUN : stop; step < pause; step++) {
                const int label = label_of[path[step]];
                starts[count] = step;
                count += label != previous;
                previous = label;
            }
            while (step + RUN <= stop &&
                   memcmp(path + step - 1, path + step, RUN * sizeof *path) == 0) {
                step += RUN;
            }
        }
    }
    segmenter->found[first / STEPS_PER_TASK] = count;
    return GP_OK;
}

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct segmenter *segmenter = context;
    const struct gp_hmm_reporter *reporter = segmenter->reporter;
    const struct gp_hmm_data *data = &reporter->sink.data;
    size_t index = gp_hmm_data_find(data, segmenter->starts[first]);
    for (size_t row = first; row < first + rows; row++, cells += reporter->writer.width) {
        const size_t start = segmenter->starts[row];
        const size_t end = segmenter->starts[row + 1];
        while (start >= gp_hmm_data_end(data, index)) {
            index++;
        }
        cells[0] = gp_hmm_sequence_cell(reporter, index);
        if (data->texts.width == 0) {
            cells[1].integer = (int64_t)(start - data->sequences[index].first);
            cells[2].integer = (int64_t)(end - data->sequences[index].first);
        } else {
            const char *last = gp_hmm_data_text(data, end - 1);
            cells[1].text = gp_hmm_data_text(data, start);
            cells[2].text = data->texts.width == 1 ? last : gp_hmm_next_text(last);
        }
        cells[3] = gp_hmm_path_cell(reporter, start);
    }
    return GP_OK;
}

/* Step 0 starts the first segment, so the batches start from step 1. */
static int write_batches(struct segmenter *segmenter, size_t steps)
{
    struct gp_writer *writer = &segmenter->reporter->writer;
    size_t *starts = segmenter->starts;
    starts[0] = 0;
    for (segmenter->first = 1; segmenter->first < steps; segmenter->first += BATCH) {
        const size_t length = steps - segmenter->first < BATCH ? steps - segmenter->first : BATCH;
        size_t count = 0;
        GP_TRY(gp_parallel_ranges(length, STEPS_PER_TASK, find_starts, segmenter));
        for (size_t first = 0; first < length; first += STEPS_PER_TASK) {
            const size_t found = segmenter->found[first / STEPS_PER_TASK];
            memmove(starts + 1 + count, starts + 1 + first, found * sizeof *starts);
            count += found;
        }
        GP_TRY(gp_writer_generate(writer, count, make_rows, segmenter));
        starts[0] = starts[count];
    }
    starts[1] = steps;
    return gp_writer_generate(writer, steps > 0, make_rows, segmenter);
}

int gp_hmm_write_segments(struct gp_hmm_reporter *reporter, size_t steps)
{
    struct segmenter segmenter = {.reporter = reporter};
    size_t capacity = 0;
    GP_TRY(GP_RESERVE(segmenter.starts, capacity, (steps < BATCH ? steps : BATCH) + 2));
    const int status = write_batches(&segmenter, steps);
    free(segmenter.starts);
    return status;
}
