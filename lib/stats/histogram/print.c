/* A histogram as rows. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/stats/histogram/view.h"

#include <inttypes.h>

static void note_outside(const struct gp_histogram *histogram)
{
    const struct gp_binning *binning = &histogram->binning;
    const size_t y_slots = gp_histogram_y_slots(histogram);
    uint64_t below = 0;
    uint64_t above = 0;
    uint64_t beside = 0;
    uint64_t values = 0;
    for (size_t first = 0; first < histogram->slot_count;
         first += gp_histogram_group_slots(histogram)) {
        for (size_t x = 0; x <= binning->bins + 1; x++) {
            const uint64_t *slots = histogram->slots + first + x * y_slots;
            uint64_t sum = 0;
            for (size_t y = 0; y < y_slots; y++) {
                sum += slots[y];
            }
            values += sum;
            below += x == 0 ? sum : 0;
            above += x > binning->bins ? sum : 0;
            beside +=
                histogram->y && x > 0 && x <= binning->bins ? slots[0] + slots[y_slots - 2] : 0;
        }
    }
    const double percent = 100 * (double)(below + above + beside) / (double)values;
    if (histogram->y && percent > 0) {
        gp_note("%.3g%% of the values are outside the bins: %" PRIu64 " in x, and %" PRIu64
                " more in y",
                percent, below + above, beside);
    } else if (percent > 0) {
        gp_note("%.3g%% of the values are outside the bins: %" PRIu64 " below %s and %" PRIu64
                " above %s",
                percent, below, gp_show(binning->low).text, above, gp_show(binning->high).text);
    }
}

struct gp_histogram_view gp_histogram_view(const struct gp_histogram *histogram, bool tails)
{
    const size_t outer = tails ? 2 : 0;
    const size_t y_rows = histogram->y ? histogram->y->binning.bins + outer : 1;
    const size_t group_rows = (histogram->binning.bins + outer) * y_rows;
    const size_t groups = histogram->slot_count / gp_histogram_group_slots(histogram);
    if (!tails) {
        note_outside(histogram);
    }
    return (struct gp_histogram_view){histogram, tails, y_rows, group_rows, groups * group_rows};
}

static void find_edges(const struct gp_histogram *axis, size_t slot, double edges[2])
{
    edges[0] = slot > 0 ? axis->edges[slot - 1] : -INFINITY;
    edges[1] = slot <= axis->binning.bins ? axis->edges[slot] : INFINITY;
}

struct gp_histogram_row gp_histogram_row(const struct gp_histogram_view *view, size_t row)
{
    const struct gp_histogram *histogram = view->histogram;
    const size_t x = row % view->group_rows / view->y_rows + !view->tails;
    const size_t y = histogram->y ? row % view->y_rows + !view->tails : 0;
    struct gp_histogram_row found = {.group = row / view->group_rows};
    found.slot =
        found.group * gp_histogram_group_slots(histogram) + x * gp_histogram_y_slots(histogram) + y;
    find_edges(histogram, x, found.edges[0]);
    if (histogram->y) {
        find_edges(histogram->y, y, found.edges[1]);
    }
    found.count.integer = (int64_t)histogram->slots[found.slot];
    found.amount = (double)histogram->slots[found.slot];
    if (histogram->has_weights && found.amount > 0) {
        uint64_t words[GP_EXACT_WORDS];
        gp_exact_sums_get(&histogram->weights, found.slot, words, GP_EXACT_WORDS);
        found.amount = gp_exact_value(words);
    }
    if (histogram->has_weights) {
        found.count.real = found.amount;
    }
    return found;
}

struct table {
    struct gp_histogram_view view;
    double *totals;  /* of each group, including the values outside the bins */
    double *running; /* optional: for each slot, the amount in it and in its group's earlier ones */
};

/* The last slot, of the missing values, is left out. */
static double add_up_group(const struct gp_histogram *histogram, size_t group, double *running)
{
    const size_t slots = gp_histogram_group_slots(histogram);
    uint64_t sum[GP_EXACT_WORDS] = {0};
    uint64_t count = 0;
    double amount = 0;
    for (size_t slot = group * slots; slot + 1 < (group + 1) * slots; slot++) {
        count += histogram->slots[slot];
        if (histogram->has_weights && histogram->slots[slot] > 0) {
            uint64_t words[GP_EXACT_WORDS];
            gp_exact_sums_get(&histogram->weights, slot, words, GP_EXACT_WORDS);
            gp_exact_merge(sum, words);
            amount = running ? gp_exact_value(sum) : 0;
        }
        if (running) {
            running[slot] = histogram->has_weights ? amount : (double)count;
        }
    }
    return histogram->has_weights ? gp_exact_value(sum) : (double)count;
}

/* NaN if the weights add up to 0 or overflow. */
static double share_of(double amount, double total)
{
    return total != 0 && isfinite(total) ? amount / total : NAN;
}

static double density_of(const struct gp_histogram_row *row, int axes, double total)
{
    double density = share_of(row->amount, total);
    for (int axis = 0; axis < axes; axis++) {
        const double low = row->edges[axis][0];
        const double high = row->edges[axis][1];
        if (row->amount == 0 || isinf(low) || isinf(high)) {
            return 0;
        }
        density = isinf(high - low) ? density / 2 / (high / 2 - low / 2) : density / (high - low);
    }
    return density;
}

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct table *table = context;
    const struct gp_histogram *histogram = table->view.histogram;
    const int axes = histogram->y ? 2 : 1;
    for (size_t index = 0; index < rows; index++) {
        const struct gp_histogram_row row = gp_histogram_row(&table->view, first + index);
        cells = gp_groups_cells(&histogram->groups, row.group, cells);
        for (int axis = 0; axis < axes; axis++) {
            cells++->real = row.edges[axis][0];
            cells++->real = row.edges[axis][1];
        }
        *cells++ = row.count;
        cells++->real = density_of(&row, axes, table->totals[row.group]);
        if (histogram->with_errors) {
            cells++->real = histogram->has_squares && histogram->slots[row.slot] > 0
                                ? gp_exact_sums_root(&histogram->squares, row.slot)
                                : sqrt(row.amount);
        }
        if (histogram->with_cumulative) {
            cells++->real = share_of(table->running[row.slot], table->totals[row.group]) + 0.0;
        }
    }
    return GP_OK;
}

static size_t name_columns(const struct gp_histogram *histogram, struct gp_column *columns)
{
    struct gp_column *end = gp_groups_columns(&histogram->groups, columns);
    *end++ = (struct gp_column){histogram->y ? "xlo" : "lo", GP_REAL};
    *end++ = (struct gp_column){histogram->y ? "xhi" : "hi", GP_REAL};
    if (histogram->y) {
        *end++ = (struct gp_column){"ylo", GP_REAL};
        *end++ = (struct gp_column){"yhi", GP_REAL};
    }
    *end++ = (struct gp_column){"count", gp_histogram_count_kind(histogram)};
    *end++ = (struct gp_column){"density", GP_REAL};
    if (histogram->with_errors) {
        *end++ = (struct gp_column){"error", GP_REAL};
    }
    if (histogram->with_cumulative) {
        *end++ = (struct gp_column){"cumulative", GP_REAL};
    }
    return (size_t)(end - columns);
}

static int write_table(struct table *table, const struct gp_output_options *output,
                       struct gp_column *columns, struct gp_writer *writer)
{
    const struct gp_histogram *histogram = table->view.histogram;
    const size_t groups = table->view.rows / table->view.group_rows;
    GP_TRY(GP_ALLOCATE(table->totals, groups));
    GP_TRY(histogram->with_cumulative ? GP_ALLOCATE(table->running, histogram->slot_count) : GP_OK);
    for (size_t group = 0; group < groups; group++) {
        table->totals[group] = add_up_group(histogram, group, table->running);
    }
    GP_TRY(gp_writer_open(writer, output, columns, name_columns(histogram, columns),
                          table->view.rows));
    return gp_writer_generate(writer, table->view.rows, make_rows, table);
}

int gp_histogram_check_output(const struct gp_output_options *output)
{
    if (output->format == GP_JSON || (output->format == GP_RAW && output->raw.kind != 'f')) {
        return GP_FAIL_USAGE("a histogram's rows need -O tsv, csv, npy, f64 or f32");
    }
    return GP_OK;
}

int gp_histogram_write(const struct gp_histogram *histogram, const struct gp_output_options *output,
                       bool tails)
{
    enum { MAX_NUMBER_COLUMNS = 8 };
    struct table table = {.view = gp_histogram_view(histogram, tails)};
    struct gp_writer writer = {0};
    struct gp_column *columns = NULL;
    GP_TRY(GP_ALLOCATE(columns, histogram->groups.width + MAX_NUMBER_COLUMNS));
    const int status = gp_writer_close(&writer, write_table(&table, output, columns, &writer));
    free(columns);
    free(table.totals);
    free(table.running);
    return status;
}
