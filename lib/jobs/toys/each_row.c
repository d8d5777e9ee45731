/* A p-value for each row of the input, from one sorted set of toys. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/toys/alias_tables.h"
#include "lib/jobs/toys/analysis.h"
#include "lib/stats/bisection.h"
#include "lib/stats/inference.h"

enum { COLUMNS = 5, ROWS_PER_TASK = 64, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct row_test {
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

static void radix_pass(const double *from, double *to, size_t count, int shift)
{
    size_t offsets[DIGITS + 1] = {0};
    for (size_t index = 0; index < count; index++) {
        offsets[digit_of(from[index], shift) + 1]++;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        offsets[digit + 1] += offsets[digit];
    }
    for (size_t index = 0; index < count; index++) {
        to[offsets[digit_of(from[index], shift)]++] = from[index];
    }
}

/* An LSD radix sort. The values include no NaN. */
static int sort_values(double *values, size_t count)
{
    double *spare = NULL;
    GP_TRY(GP_ALLOCATE(spare, count));
    for (int shift = 0; shift < 64; shift += 2 * DIGIT_BITS) {
        radix_pass(values, spare, count, shift);
        radix_pass(spare, values, count, shift + DIGIT_BITS);
    }
    free(spare);
    return GP_OK;
}

static uint64_t count_at_least(const struct row_test *row_test, double threshold)
{
    const uint64_t toys = row_test->analysis->budget.toys;
    struct gp_bisection index = {-1, (double)toys, .integers = true};
    while (gp_bisection_next(&index)) {
        gp_bisection_narrow(&index, row_test->sorted[(size_t)index.middle] < threshold);
    }
    return toys - (uint64_t)index.outside;
}

static int test_row(const struct row_test *row_test, size_t row)
{
    const struct gp_table_model *model = row_test->analysis->hybrid.model;
    double *counts = row_test->batch->values + row * row_test->batch->width;
    for (size_t column = 0; column < row_test->batch->width; column++) {
        GP_TRY(gp_check_observed_count(row_test->batch, row, column));
    }
    for (uint32_t bin = 0; model->source_bins && bin < model->bins; bin++) {
        counts[bin] = counts[model->source_bins[bin]];
    }
    const double value = gp_toy_evaluate(&row_test->simulation, counts);
    const struct gp_toy_p_value p_value =
        gp_toy_is_impossible(model, counts, value)
            ? gp_toy_tail_p(&(struct gp_toy_tail){.impossible = true})
            : gp_toy_binomial_p(
                  count_at_least(row_test, gp_toy_tie_threshold(&row_test->simulation, value)),
                  row_test->analysis->budget.toys);
    union gp_cell *cells = row_test->cells + row * COLUMNS;
    cells[0].real = value;
    cells[1].real = p_value.p;
    cells[2].real = p_value.p * p_value.relative_error;
    cells[3].real = gp_significance(p_value.log_p);
    cells[4].text = gp_toy_p_kind_names[p_value.kind];
    return GP_OK;
}

static int test_row_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    for (size_t row = first; row < end; row++) {
        GP_TRY(test_row(context, row));
    }
    return GP_OK;
}

/* The rows before a bad one are still printed. */
static int test_batch(void *context, const struct gp_batch *batch)
{
    struct row_test *row_test = context;
    const uint32_t bins = row_test->analysis->full_model.bins;
    if (batch->width != bins) {
        return GP_FAIL("%s: the row has %zu bin%s, but the background has %u",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->width,
                       gp_plural(batch->width), bins);
    }
    GP_TRY(GP_RESERVE(row_test->cells, row_test->capacity, batch->rows * COLUMNS));
    memset(row_test->cells, 0, batch->rows * COLUMNS * sizeof *row_test->cells);
    row_test->batch = batch;
    const int status = gp_parallel_ranges(batch->rows, ROWS_PER_TASK, test_row_range, row_test);
    size_t done = 0;
    while (done < batch->rows && row_test->cells[done * COLUMNS + 4].text) {
        done++;
    }
    GP_TRY(gp_writer_rows(&row_test->writer, row_test->cells, done));
    return status;
}

static int test_rows(struct row_test *row_test)
{
    static const struct gp_column columns[COLUMNS] = {{"q_obs", GP_REAL},
                                                      {"p", GP_PROBABILITY},
                                                      {"p_err", GP_PROBABILITY},
                                                      {"z", GP_REAL},
                                                      {"p_is", GP_TEXT}};
    struct gp_toy_analysis *analysis = row_test->analysis;
    const uint64_t toys = analysis->budget.toys;
    GP_TRY(gp_writer_open(&row_test->writer, &analysis->common->output, columns, COLUMNS,
                          GP_UNKNOWN_ROWS));
    GP_TRY(GP_ALLOCATE(row_test->sorted, toys));
    GP_TRY(gp_toy_simulation_open(&row_test->simulation, analysis->hybrid.model, &analysis->spec));
    GP_TRY(gp_toy_use_plain_sampling(&row_test->simulation));
    GP_TRY(gp_toy_run(&analysis->engine, &row_test->simulation, gp_toy_stream(GP_FOR_P),
                      (struct gp_span){0, toys}, (struct gp_toy_sink){.values = row_test->sorted}));
    GP_TRY(sort_values(row_test->sorted, toys));
    const struct gp_read_request request = gp_main_input(analysis->common);
    return gp_read_batches(&request, test_batch, row_test);
}

int gp_toy_print_each_row(struct gp_toy_analysis *analysis)
{
    struct row_test row_test = {.analysis = analysis};
    const int status = test_rows(&row_test);
    gp_toy_simulation_close(&row_test.simulation);
    free(row_test.sorted);
    free(row_test.cells);
    return gp_writer_close(&row_test.writer, status);
}
