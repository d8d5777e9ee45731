/* A p-value for each row of the input, from a sorted set of toys: one for all rows, or for ks and
 * ad one for each total. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/toys/alias_tables.h"
#include "lib/jobs/toys/analysis.h"
#include "lib/stats/bisection.h"
#include "lib/stats/inference.h"

enum {
    COLUMNS = 5,
    ROWS_PER_TASK = 64,
    MAX_SETS = 4096,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS
};

#define MAX_KEPT_BYTES 2.5e8

struct toy_set {
    double total; /* 0 if it serves every total */
    double *sorted;
    uint64_t last_use;
};

struct keyed_row {
    double total;
    size_t row;
};

struct row_test {
    struct gp_toy_analysis *analysis;
    struct gp_table_model model;         /* the analysis's, with a row as its observation */
    struct gp_toy_simulation simulation; /* of the total in hand */
    const double *sorted;
    struct toy_set *sets;
    size_t set_count;
    uint64_t uses;
    struct gp_writer writer;
    const struct gp_batch *batch;
    struct keyed_row *rows; /* of the batch, by total */
    size_t row_capacity;
    const struct keyed_row *group; /* those of the total in hand */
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

static void test_row(const struct row_test *row_test, size_t row)
{
    const struct gp_table_model *model = &row_test->model;
    double *counts = row_test->batch->values + row * row_test->batch->width;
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
}

static int test_row_range(void *context, size_t first, size_t end, int worker)
{
    const struct row_test *row_test = context;
    (void)worker;
    for (size_t index = first; index < end; index++) {
        test_row(row_test, row_test->group[index].row);
    }
    return GP_OK;
}

static bool has_set_for_each_total(const struct row_test *row_test)
{
    return row_test->analysis->spec.statistic == GP_KS ||
           row_test->analysis->spec.statistic == GP_AD;
}

/* Makes the simulation and the toys those for a row of that total. A set that is not kept is drawn,
 * in place of the one that was used longest ago. */
static int use_set(struct row_test *row_test, double total, double *counts)
{
    struct gp_toy_analysis *analysis = row_test->analysis;
    const uint64_t toys = analysis->budget.toys;
    struct toy_set *set = row_test->sets;
    for (size_t index = 1; index < row_test->set_count && !(set->sorted && set->total == total);
         index++) {
        struct toy_set *other = &row_test->sets[index];
        const bool is_kept = other->sorted && other->total == total;
        set = is_kept || other->last_use < set->last_use ? other : set;
    }
    set->last_use = ++row_test->uses;
    row_test->model.observed = counts;
    gp_toy_simulation_close(&row_test->simulation);
    GP_TRY(gp_toy_simulation_open(&row_test->simulation, &row_test->model, &analysis->spec));
    if (!set->sorted || set->total != total) {
        set->total = total;
        row_test->simulation.toys = toys;
        GP_TRY(set->sorted ? GP_OK : GP_ALLOCATE(set->sorted, toys));
        GP_TRY(gp_toy_use_plain_sampling(&row_test->simulation));
        GP_TRY(gp_toy_run(&analysis->engine, &row_test->simulation, gp_toy_stream(GP_FOR_P),
                          (struct gp_span){0, toys}, (struct gp_toy_sink){.values = set->sorted}));
        GP_TRY(sort_values(set->sorted, toys));
    }
    row_test->sorted = set->sorted;
    return GP_OK;
}

static int compare_totals(const void *left, const void *right)
{
    const double left_total = ((const struct keyed_row *)left)->total;
    const double right_total = ((const struct keyed_row *)right)->total;
    return (left_total > right_total) - (left_total < right_total);
}

static int test_by_total(struct row_test *row_test, size_t count)
{
    const struct gp_batch *batch = row_test->batch;
    const struct keyed_row *rows = row_test->rows;
    struct gp_progress progress = gp_progress_start("rows", (double)count);
    qsort(row_test->rows, count, sizeof *rows, compare_totals);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].total == rows[first].total) {
            end++;
        }
        gp_progress_enter(&progress, (double)first, (double)end);
        const int status =
            use_set(row_test, rows[first].total, batch->values + rows[first].row * batch->width);
        gp_progress_leave(&progress);
        GP_TRY(status);
        row_test->group = rows + first;
        GP_TRY(gp_parallel_ranges(end - first, ROWS_PER_TASK, test_row_range, row_test));
    }
    return GP_OK;
}

/* Lists the rows up to the first bad one. */
static int list_rows(struct row_test *row_test, size_t *count)
{
    const struct gp_batch *batch = row_test->batch;
    for (size_t row = 0; row < batch->rows; row++) {
        for (size_t column = 0; column < batch->width; column++) {
            GP_TRY(gp_check_observed_count(batch, row, column));
        }
        row_test->rows[(*count)++] = (struct keyed_row){
            gp_toy_total_of(batch->values + row * batch->width, (uint32_t)batch->width), row};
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
    GP_TRY(GP_RESERVE(row_test->rows, row_test->row_capacity, batch->rows));
    row_test->batch = batch;
    row_test->group = row_test->rows;
    size_t count = 0;
    const int status = list_rows(row_test, &count);
    GP_TRY(has_set_for_each_total(row_test)
               ? test_by_total(row_test, count)
               : gp_parallel_ranges(count, ROWS_PER_TASK, test_row_range, row_test));
    GP_TRY(gp_writer_rows(&row_test->writer, row_test->cells, count));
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
    const double room = fmin(MAX_KEPT_BYTES / sizeof(double) / (double)toys, MAX_SETS);
    const size_t set_count = has_set_for_each_total(row_test) ? (size_t)fmax(room, 1) : 1;
    GP_TRY(GP_ALLOCATE(row_test->sets, set_count));
    row_test->set_count = set_count;
    GP_TRY(has_set_for_each_total(row_test) ? GP_OK : use_set(row_test, 0, NULL));
    const struct gp_read_request request = gp_main_input(analysis->common);
    return gp_read_batches(&request, test_batch, row_test);
}

int gp_toy_print_each_row(struct gp_toy_analysis *analysis)
{
    struct row_test row_test = {.analysis = analysis, .model = *analysis->hybrid.model};
    const int status = test_rows(&row_test);
    gp_toy_simulation_close(&row_test.simulation);
    for (size_t index = 0; index < row_test.set_count; index++) {
        free(row_test.sets[index].sorted);
    }
    free(row_test.sets);
    free(row_test.rows);
    free(row_test.cells);
    return gp_writer_close(&row_test.writer, status);
}
