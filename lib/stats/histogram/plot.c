/* A histogram as bars for the terminal. */
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/cells.h"
#include "lib/io/files.h"
#include "lib/stats/histogram/view.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LABELS = 3, STANDARD_COLUMNS = 80, MAX_COLUMNS = 1000, SHORTEST_BAR = 10 };

struct plot {
    struct gp_histogram_view view;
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

static void make_labels(const struct plot *plot, const struct gp_histogram_row *row,
                        struct gp_shown labels[LABELS])
{
    const enum gp_column_kind kind = gp_histogram_count_kind(plot->view.histogram);
    *gp_format_real(labels[0].text, row->edges[0][0], plot->edge_digits) = '\0';
    *gp_format_real(labels[1].text, row->edges[0][1], plot->edge_digits) = '\0';
    *gp_format_cell(labels[2].text, row->count, kind, plot->weight_digits) = '\0';
}

static void measure_plot(struct plot *plot)
{
    for (size_t index = 0; index < plot->view.rows; index++) {
        const struct gp_histogram_row row = gp_histogram_row(&plot->view, index);
        struct gp_shown labels[LABELS];
        make_labels(plot, &row, labels);
        for (int label = 0; label < LABELS; label++) {
            const int width = (int)strlen(labels[label].text);
            plot->widths[label] = width > plot->widths[label] ? width : plot->widths[label];
        }
        plot->tallest = fmax(plot->tallest, fabs(row.amount));
    }
    const int room = terminal_columns() - plot->widths[0] - plot->widths[1] - plot->widths[2] - 6;
    plot->bar_length = room > SHORTEST_BAR ? room : SHORTEST_BAR;
}

static void draw_title(const struct gp_groups *groups, size_t group, struct gp_buffer *text)
{
    const char *key = gp_keys_text(&groups->keys, group);
    for (size_t column = 0; column < groups->width; column++, key += strlen(key) + 1) {
        gp_buffer_print(text, "%s%s",
                        column  ? " "
                        : group ? "\n# "
                                : "# ",
                        gp_quote_string(key).text);
    }
    gp_buffer_print(text, "\n");
}

/* Every bin that is not empty gets at least one mark. A negative weight is drawn with dashes. */
static void draw_line(const struct plot *plot, size_t index, struct gp_buffer *text)
{
    struct gp_shown labels[LABELS];
    char bar[MAX_COLUMNS];
    const struct gp_histogram_row row = gp_histogram_row(&plot->view, index);
    const double amount = row.amount;
    const double share = fabs(amount) < plot->tallest ? fabs(amount) / plot->tallest : 1;
    const int length = amount == 0 ? 0 : (int)fmax(1, round(share * plot->bar_length));
    if (plot->view.histogram->groups.width > 0 && index % plot->view.group_rows == 0) {
        draw_title(&plot->view.histogram->groups, row.group, text);
    }
    make_labels(plot, &row, labels);
    memset(bar, amount < 0 ? '-' : '#', (size_t)length);
    gp_buffer_print(text, "%*s  %*s  %*s%s%.*s\n", plot->widths[0], labels[0].text, plot->widths[1],
                    labels[1].text, plot->widths[2], labels[2].text, length ? " " : "", length,
                    bar);
}

int gp_histogram_plot(const struct gp_histogram *histogram, const struct gp_output_options *output,
                      bool tails)
{
    enum { FLUSH_BYTES = 1 << 16 };
    if (histogram->y) {
        return GP_FAIL_USAGE("--plot cannot draw two dimensions");
    }
    struct plot plot = {
        gp_histogram_view(histogram, tails),
        output->digits ? output->digits : digits_for_edges(histogram),
        output->digits ? output->digits : 6,
        .widths = {output->header ? 4 : 0, output->header ? 2 : 0, output->header ? 5 : 0}};
    measure_plot(&plot);
    struct gp_buffer text = {0};
    if (output->header) {
        gp_buffer_print(&text, "#%*s  %*s  %*s\n", plot.widths[0] - 1, "lo", plot.widths[1], "hi",
                        plot.widths[2], "count");
    }
    int status = GP_OK;
    for (size_t index = 0; status == GP_OK && index < plot.view.rows; index++) {
        draw_line(&plot, index, &text);
        if (text.length > FLUSH_BYTES || index + 1 == plot.view.rows) {
            status = text.status ? text.status : gp_write_stdout(text.bytes, text.length);
            text.length = 0;
        }
    }
    gp_buffer_free(&text);
    return status;
}
