/* A p-value for each row of the input, from one sorted set of toys. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/toys/analysis.h"
#include "lib/stats/inference.h"

enum { WIDTH = 5, ROWS_A_TASK = 64, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct monitor {
    struct gp_toy_analysis *analysis;
    struct gp_toy_simulation simulation;
    struct gp_writer writer;
    double *sorted;
    const struct gp_batch *batch;
    union gp_cell *cells;
    size_t capacity;
};

/* With the sign bit flipped, and all the bits of a negative number, doubles order as integers. */
static size_t digit_of(double value, int shift)
{
    const uint64_t bits = gp_to_bits(value);
    return (bits ^ (bits >> 63 ? UINT64_MAX : UINT64_C(1) << 63)) >> shift & (DIGITS - 1);
}

static void distribute(const double *from, double *to, size_t count, int shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t index = 0; index < count; index++) {
        places[digit_of(from[index], shift) + 1]++;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        places[digit + 1] += places[digit];
    }
    for (size_t index = 0; index < count; index++) {
        to[places[digit_of(from[index], shift)]++] = from[index];
    }
}

/* A radix sort from the lowest digit up. There is no NaN. */
static int sort_values(double *values, size_t count)
{
    double *spare = NULL;
    GP_TRY(GP_ALLOCATE(spare, count));
    for (int shift = 0; shift < 64; shift += 2 * DIGIT_BITS) {
        distribute(values, spare, count, shift);
        distribute(spare, values, count, shift + DIGIT_BITS);
    }
    free(spare);
    return GP_OK;
}

static uint64_t count_reaching(const struct monitor *monitor, double threshold)
{
    const uint64_t toys = monitor->analysis->effort.toys;
    uint64_t below = 0;
    for (uint64_t end = toys; below < end;) {
        const uint64_t middle = below + (end - below) / 2;
        if (monitor->sorted[middle] < threshold) {
            below = middle + 1;
        } else {
            end = middle;
        }
    }
    return toys - below;
}

static int answer_row(const struct monitor *monitor, size_t row)
{
    const struct gp_toy_model *model = &monitor->analysis->model;
    double *counts = monitor->batch->values + row * monitor->batch->width;
    for (size_t column = 0; column < monitor->batch->width; column++) {
        GP_TRY(gp_toy_check_count(monitor->batch, row, column));
    }
    for (uint32_t bin = 0; model->given_places && bin < model->bins; bin++) {
        counts[bin] = counts[model->given_places[bin]];
    }
    const double value = gp_toy_evaluate(&monitor->simulation, counts);
    const struct gp_toy_chance chance =
        gp_toy_is_impossible(model, counts, value)
            ? gp_toy_conclude(&(struct gp_toy_tail){.impossible = true})
            : gp_toy_conclude_plainly(
                  count_reaching(monitor, gp_toy_threshold(&monitor->simulation, value)),
                  monitor->analysis->effort.toys);
    union gp_cell *cells = monitor->cells + row * WIDTH;
    cells[0].real = value;
    cells[1].real = chance.p;
    cells[2].real = chance.p * chance.relative_error;
    cells[3].real = gp_significance(chance.log_p);
    cells[4].text = gp_toy_standing_names[chance.standing];
    return GP_OK;
}

static int answer_rows(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    for (size_t row = first; row < end; row++) {
        GP_TRY(answer_row(context, row));
    }
    return GP_OK;
}

/* The rows before a bad one are still answered. */
static int answer_batch(void *context, const struct gp_batch *batch)
{
    struct monitor *monitor = context;
    const uint32_t bins = monitor->analysis->model.given_bins;
    if (batch->width != bins) {
        return GP_FAIL("%s: the row has %zu bin%s, but the background has %u",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->width,
                       gp_plural(batch->width), bins);
    }
    GP_TRY(GP_RESERVE(monitor->cells, monitor->capacity, batch->rows * WIDTH));
    memset(monitor->cells, 0, batch->rows * WIDTH * sizeof *monitor->cells);
    monitor->batch = batch;
    const int status = gp_parallel_ranges(batch->rows, ROWS_A_TASK, answer_rows, monitor);
    size_t answered = 0;
    while (answered < batch->rows && monitor->cells[answered * WIDTH + 4].text) {
        answered++;
    }
    GP_TRY(gp_writer_rows(&monitor->writer, monitor->cells, answered));
    return status;
}

static int monitor_input(struct monitor *monitor)
{
    static const struct gp_column columns[WIDTH] = {{"q_obs", GP_REAL},
                                                    {"p", GP_PROBABILITY},
                                                    {"p_err", GP_PROBABILITY},
                                                    {"z", GP_REAL},
                                                    {"p_is", GP_TEXT}};
    struct gp_toy_analysis *analysis = monitor->analysis;
    const uint64_t toys = analysis->effort.toys;
    GP_TRY(gp_writer_open(&monitor->writer, &analysis->command->common.output, columns, WIDTH,
                          GP_UNKNOWN_ROWS));
    GP_TRY(GP_ALLOCATE(monitor->sorted, toys));
    GP_TRY(gp_toy_open(&monitor->simulation, &analysis->model, &analysis->question));
    GP_TRY(gp_toy_sample_plainly(&monitor->simulation));
    GP_TRY(gp_toy_run(&analysis->engine, &monitor->simulation, gp_toy_stream(GP_FOR_P),
                      (struct gp_span){0, toys}, (struct gp_toy_sink){.values = monitor->sorted}));
    GP_TRY(sort_values(monitor->sorted, toys));
    const struct gp_read_request request = gp_main_input(&analysis->command->common);
    return gp_read_batches(&request, answer_batch, monitor);
}

int gp_toy_print_each_row(struct gp_toy_analysis *analysis)
{
    struct monitor monitor = {.analysis = analysis};
    const int status = monitor_input(&monitor);
    gp_toy_close(&monitor.simulation);
    free(monitor.sorted);
    free(monitor.cells);
    return gp_writer_close(&monitor.writer, status);
}
