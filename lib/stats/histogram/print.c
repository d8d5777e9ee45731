/* A histogram as rows, or as bars for the terminal. */
#include "kernels/common/exact_sum.h"
#include "lib/base/log.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/cells.h"
#include "lib/io/files.h"
#include "lib/stats/histogram/histogram.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The range of slots to print. */
struct view {
    const struct gp_histogram *histogram;
    size_t first;
    size_t end;
    enum gp_column_kind count_kind;
    double total; /* including the values outside the bins */
};

static double amount_in(const struct gp_histogram *histogram, size_t slot)
{
    return histogram->weights && histogram->slots[slot] > 0
               ? gp_exact_value(histogram->weights + slot * GP_EXACT_WORDS)
               : (double)histogram->slots[slot];
}

static double total_weight(const struct gp_histogram *histogram)
{
    uint64_t sum[GP_EXACT_WORDS] = {0};
    for (size_t slot = 0; slot <= histogram->binning.bins + 1; slot++) {
        if (histogram->slots[slot] > 0) {
            gp_exact_merge(sum, histogram->weights + slot * GP_EXACT_WORDS);
        }
    }
    return gp_exact_value(sum);
}

/* Also prints the note about values outside the bins. */
static struct view open_view(const struct gp_histogram *histogram, bool tails)
{
    const struct gp_binning *binning = &histogram->binning;
    const uint64_t below = histogram->slots[0];
    const uint64_t above = histogram->slots[binning->bins + 1];
    uint64_t values = 0;
    for (size_t slot = 0; slot <= binning->bins + 1; slot++) {
        values += histogram->slots[slot];
    }
    if (!tails && below + above > 0) {
        gp_note("%.3g%% of the values are outside the bins: %" PRIu64 " below %s and %" PRIu64
                " above %s",
                100 * (double)(below + above) / (double)values, below, gp_show(binning->low).text,
                above, gp_show(binning->high).text);
    }
    return (struct view){histogram, !tails, (size_t)binning->bins + 1 + tails,
                         histogram->weights ? GP_REAL : GP_INTEGER,
                         histogram->weights ? total_weight(histogram) : (double)values};
}

/* Fills in lo, hi, count and density. The density is NaN if the weights sum to 0 or overflow. */
static void make_row(const struct view *view, size_t slot, union gp_cell cells[4])
{
    const struct gp_histogram *histogram = view->histogram;
    const double low = slot > 0 ? histogram->edges[slot - 1] : -INFINITY;
    const double high = slot <= histogram->binning.bins ? histogram->edges[slot] : INFINITY;
    const double amount = amount_in(histogram, slot);
    const double share = view->total != 0 && isfinite(view->total) ? amount / view->total : NAN;
    cells[0].real = low;
    cells[1].real = high;
    cells[2] = histogram->weights ? (union gp_cell){.real = amount}
                                  : (union gp_cell){.integer = (int64_t)histogram->slots[slot]};
    if (amount == 0 || isinf(low) || isinf(high)) {
        cells[3].real = 0;
    } else {
        cells[3].real = isinf(high - low) ? share / 2 / (high / 2 - low / 2) : share / (high - low);
    }
}

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct view *view = context;
    for (size_t row = 0; row < rows; row++) {
        make_row(view, view->first + (size_t)first + row, cells + 4 * row);
    }
    return GP_OK;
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
    struct view view = open_view(histogram, tails);
    const struct gp_column columns[] = {
        {"lo", GP_REAL}, {"hi", GP_REAL}, {"count", view.count_kind}, {"density", GP_REAL}};
    const uint64_t rows = view.end - view.first;
    struct gp_writer writer;
    int status = gp_writer_open(&writer, output, columns, GP_COUNT_OF(columns), rows);
    if (status == GP_OK) {
        status = gp_writer_generate(&writer, rows, make_rows, &view);
    }
    return gp_writer_close(&writer, status);
}

enum { LABELS = 3, STANDARD_COLUMNS = 80, MAX_COLUMNS = 1000, SHORTEST_BAR = 10 };

struct plot {
    struct view view;
    int edge_digits;
    int weight_digits;
    int widths[LABELS];
    double tallest;
    int bar_length;
};

static int terminal_columns(void)
{
    struct winsize size;
    const char *text = getenv("COLUMNS");
    uint64_t columns = 0;
    if (!text || !gp_parse_count(text, strlen(text), &columns) || columns == 0) {
        columns = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0
                      ? size.ws_col
                      : STANDARD_COLUMNS;
    }
    return columns < MAX_COLUMNS ? (int)columns : MAX_COLUMNS;
}

/* Six, or enough to show each edge to a hundredth of its bin. */
static int digits_for_edges(const struct gp_histogram *histogram)
{
    int digits = 6;
    double resolution = 1e-3;
    for (uint32_t bin = 0; bin < histogram->binning.bins; bin++) {
        const double *edges = histogram->edges + bin;
        while (digits < GP_MAX_DIGITS &&
               fmax(-edges[0], edges[1]) * resolution > edges[1] - edges[0]) {
            digits++;
            resolution /= 10;
        }
    }
    return digits;
}

static void make_labels(const struct plot *plot, size_t slot, struct gp_shown labels[LABELS])
{
    union gp_cell cells[4];
    make_row(&plot->view, slot, cells);
    *gp_format_real(labels[0].text, cells[0].real, plot->edge_digits) = '\0';
    *gp_format_real(labels[1].text, cells[1].real, plot->edge_digits) = '\0';
    *gp_format_cell(labels[2].text, cells[2], plot->view.count_kind, plot->weight_digits) = '\0';
}

static void measure_plot(struct plot *plot)
{
    for (size_t slot = plot->view.first; slot < plot->view.end; slot++) {
        struct gp_shown labels[LABELS];
        make_labels(plot, slot, labels);
        for (int label = 0; label < LABELS; label++) {
            const int width = (int)strlen(labels[label].text);
            plot->widths[label] = width > plot->widths[label] ? width : plot->widths[label];
        }
        plot->tallest = fmax(plot->tallest, fabs(amount_in(plot->view.histogram, slot)));
    }
    const int room = terminal_columns() - plot->widths[0] - plot->widths[1] - plot->widths[2] - 6;
    plot->bar_length = room > SHORTEST_BAR ? room : SHORTEST_BAR;
}

/* Every bin that is not empty gets at least one mark. A negative weight is drawn with dashes. */
static void draw_line(const struct plot *plot, size_t slot, struct gp_buffer *text)
{
    struct gp_shown labels[LABELS];
    char bar[MAX_COLUMNS];
    const double amount = amount_in(plot->view.histogram, slot);
    const double share = fabs(amount) < plot->tallest ? fabs(amount) / plot->tallest : 1;
    const int length = amount == 0 ? 0 : (int)fmax(1, round(share * plot->bar_length));
    make_labels(plot, slot, labels);
    memset(bar, amount < 0 ? '-' : '#', (size_t)length);
    gp_buffer_print(text, "%*s  %*s  %*s%s%.*s\n", plot->widths[0], labels[0].text, plot->widths[1],
                    labels[1].text, plot->widths[2], labels[2].text, length ? " " : "", length,
                    bar);
}

int gp_histogram_plot(const struct gp_histogram *histogram, const struct gp_output_options *output,
                      bool tails)
{
    enum { FLUSH_BYTES = 1 << 16 };
    struct plot plot = {
        open_view(histogram, tails), output->digits ? output->digits : digits_for_edges(histogram),
        output->digits ? output->digits : 6,
        .widths = {output->header ? 4 : 0, output->header ? 2 : 0, output->header ? 5 : 0}};
    measure_plot(&plot);
    struct gp_buffer text = {0};
    if (output->header) {
        gp_buffer_print(&text, "#%*s  %*s  %*s\n", plot.widths[0] - 1, "lo", plot.widths[1], "hi",
                        plot.widths[2], "count");
    }
    int status = GP_OK;
    for (size_t slot = plot.view.first; status == GP_OK && slot < plot.view.end; slot++) {
        draw_line(&plot, slot, &text);
        if (text.length > FLUSH_BYTES || slot + 1 == plot.view.end) {
            status = text.status ? text.status : gp_write_stdout(text.bytes, text.length);
            text.length = 0;
        }
    }
    gp_buffer_free(&text);
    return status;
}
