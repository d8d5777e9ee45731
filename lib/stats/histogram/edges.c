/* A histogram's edges, from LO:HI:BINS, from a list or from the span of its data. */
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/parallel.h"
#include "lib/stats/histogram/geometric.h"
#include "lib/stats/histogram/histogram.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

struct grid {
    struct gp_decimal low;
    struct gp_decimal high;
    uint32_t steps;
};

static bool parse_end(const char *text, const char *end, struct gp_decimal *decimal)
{
    if (!gp_decimal_parse(text, (size_t)(end - text), '.', decimal)) {
        return false;
    }
    const double value = gp_decimal_value(decimal);
    return isfinite(value) && (value != 0 || decimal->count == 0);
}

static int parse_grid(const char *text, uint32_t extra, struct grid *grid)
{
    const char *first_colon = strchr(text, ':');
    const char *last_colon = strrchr(text, ':');
    uint64_t number = 0;
    if (first_colon == last_colon || !parse_end(text, first_colon, &grid->low) ||
        !parse_end(first_colon + 1, last_colon, &grid->high)) {
        return GP_FAIL_USAGE("%s is not LO:HI:%s with finite ends", gp_quote_string(text).text,
                             extra ? "BINS" : "POINTS");
    }
    if (!gp_parse_count(last_colon + 1, strlen(last_colon + 1), &number) || number < 2 - extra ||
        number > GP_MAX_BINS) {
        return GP_FAIL_USAGE("%s: there can be from %u to %d %s", gp_quote_string(text).text,
                             2 - extra, GP_MAX_BINS, extra ? "bins" : "points");
    }
    if (gp_decimal_value(&grid->low) >= gp_decimal_value(&grid->high)) {
        return GP_FAIL_USAGE("%s: LO must be below HI", gp_quote_string(text).text);
    }
    grid->steps = (uint32_t)number + extra - 1;
    return GP_OK;
}

int gp_parse_grid(const char *text, uint32_t extra, enum gp_spacing spacing, double **points,
                  uint32_t *count)
{
    struct grid grid;
    GP_TRY(parse_grid(text, extra, &grid));
    if (spacing == GP_GEOMETRIC_EDGES && gp_decimal_value(&grid.low) <= 0) {
        return GP_FAIL_USAGE("%s: geometric edges need LO above 0", gp_quote_string(text).text);
    }
    *count = grid.steps + 1;
    GP_TRY(GP_ALLOCATE(*points, *count));
    if (spacing == GP_GEOMETRIC_EDGES) {
        gp_geometric_points(&grid.low, &grid.high, grid.steps, *points);
    } else {
        gp_decimal_divide_range(&grid.low, &grid.high, grid.steps, *points);
    }
    for (uint32_t index = 1; index < *count; index++) {
        if ((*points)[index] <= (*points)[index - 1]) {
            return GP_FAIL_USAGE("%s: the steps are finer than doubles can tell apart",
                                 gp_quote_string(text).text);
        }
    }
    return GP_OK;
}

/* Finds how far rounding moves any edge's position from a whole number. Positions rise with values,
 * so a value whose position is further than that from one needs no edge lookup. */
static void measure_margin(struct gp_binning *binning)
{
    uint64_t furthest = 0;
    for (uint32_t edge = 0; edge <= binning->bins; edge++) {
        const uint64_t position = gp_bin_position(binning, binning->edges[edge]);
        const uint64_t whole = (uint64_t)(edge + 1) << GP_POSITION_BITS;
        const uint64_t distance = position > whole ? position - whole : whole - position;
        furthest = distance > furthest ? distance : furthest;
    }
    if (furthest < GP_POSITION_FRACTION / 8) {
        binning->margin = (uint32_t)furthest + 1;
        binning->safe_width = GP_POSITION_FRACTION + 1 - 2 * binning->margin;
    }
}

static int make_slots(struct gp_histogram *histogram, uint32_t bins)
{
    const double *edges = histogram->edges;
    /* The ends are halved first, since their difference may overflow. */
    const double scale = 0.5 * bins / (0.5 * edges[bins] - 0.5 * edges[0]);
    histogram->binning = (struct gp_binning){edges, bins, edges[0], edges[bins], .scale = scale};
    histogram->slot_count = (size_t)bins + GP_EXTRA_SLOTS;
    histogram->slot_capacity = histogram->slot_count;
    measure_margin(&histogram->binning);
    GP_TRY(GP_ALLOCATE(histogram->slots, histogram->slot_count));
    histogram->copies = gp_allocate(GP_MAX_THREADS, sizeof(struct gp_histogram *));
    return histogram->copies ? GP_OK : GP_FAILED;
}

/* Appends the shortest text of LO or HI, or the typed text if it has more digits than a double. */
static void format_endpoint(struct gp_buffer *range, const char *text, size_t length)
{
    struct gp_decimal typed;
    struct gp_decimal printed;
    gp_decimal_parse(text, length, '.', &typed);
    const struct gp_shown shown = gp_show(gp_decimal_value(&typed) + 0.0);
    gp_decimal_parse(shown.text, strlen(shown.text), '.', &printed);
    if (typed.count == printed.count &&
        memcmp(typed.digits, printed.digits, (size_t)typed.count) == 0) {
        gp_buffer_print(range, "%s:", shown.text);
    } else {
        gp_buffer_print(range, "%.*s:", (int)length, text);
    }
}

/* Stores the range in canonical form, so that partials of 0:1:10 and 0.0:1e0:10 can merge. */
static int format_range(struct gp_histogram *histogram, const char *text)
{
    struct gp_buffer range = {0};
    const char *second = strchr(text, ':') + 1;
    format_endpoint(&range, text, strcspn(text, ":"));
    format_endpoint(&range, second, strcspn(second, ":"));
    gp_buffer_print(&range, "%" PRIu32, histogram->binning.bins);
    histogram->range = range.bytes;
    return range.status;
}

int gp_histogram_parse(struct gp_histogram *histogram, const char *text, enum gp_spacing spacing)
{
    uint32_t count = 0;
    *histogram = (struct gp_histogram){.spacing = spacing};
    GP_TRY(gp_parse_grid(text, 1, spacing, &histogram->edges, &count));
    GP_TRY(make_slots(histogram, count - 1));
    return format_range(histogram, text);
}

int gp_histogram_parse_option(struct gp_histogram *histogram, const char *option, const char *text,
                              enum gp_spacing spacing)
{
    const int status = gp_histogram_parse(histogram, text, spacing);
    if (status != GP_OK) {
        gp_set_message("%s: %s", option, gp_message());
    }
    return status;
}

int gp_histogram_check_axes(uint64_t x_bins, uint64_t y_bins)
{
    if (x_bins * y_bins > GP_MAX_BINS) {
        return GP_FAIL_USAGE("there can be at most %d bins in all", GP_MAX_BINS);
    }
    return GP_OK;
}

struct edge_list {
    struct gp_histogram *histogram;
    size_t count;
    size_t capacity;
};

static int append_edge(struct edge_list *list, double edge)
{
    struct gp_histogram *histogram = list->histogram;
    if (isnan(edge)) {
        return GP_FAIL("an edge is missing");
    }
    if (list->count > 0 && edge <= histogram->edges[list->count - 1]) {
        return GP_FAIL("the edges must rise, and %s follows %s", gp_show(edge).text,
                       gp_show(histogram->edges[list->count - 1]).text);
    }
    if (list->count > GP_MAX_LISTED_BINS) {
        return GP_FAIL("there can be at most %d bins", GP_MAX_LISTED_BINS);
    }
    GP_TRY(GP_RESERVE(histogram->edges, list->capacity, list->count + 1));
    histogram->edges[list->count++] = edge + 0.0;
    return GP_OK;
}

static int finish_edges(const struct edge_list *list)
{
    struct gp_histogram *histogram = list->histogram;
    struct gp_buffer range = {0};
    if (list->count < 2) {
        return GP_FAIL("a bin needs two edges");
    }
    for (size_t index = 0; index < list->count; index++) {
        gp_buffer_print(&range, "%s%s", index ? "," : "", gp_show(histogram->edges[index]).text);
    }
    histogram->range = range.bytes;
    GP_TRY(range.status);
    return make_slots(histogram, (uint32_t)list->count - 1);
}

int gp_histogram_parse_edges(struct gp_histogram *histogram, const char *text)
{
    struct edge_list list = {.histogram = histogram};
    *histogram = (struct gp_histogram){0};
    do {
        text += strspn(text, " ");
        const size_t length = strcspn(text, ",");
        double edge = 0;
        if (gp_parse_real(text, length, '.', &edge) > GP_PARSED_MISSING) {
            return GP_FAIL_USAGE("%s is not a number", gp_quote(text, length).text);
        }
        GP_TRY(append_edge(&list, edge) ? GP_USAGE : GP_OK);
        text += length;
    } while (*text++);
    return finish_edges(&list) ? GP_USAGE : GP_OK;
}

static int take_edges(void *context, const struct gp_batch *batch)
{
    struct edge_list *list = context;
    for (size_t row = 0; row < batch->rows; row++) {
        if (batch->width > 1 && list->count > 0) {
            return GP_FAIL("%s: the edges must stand in one column or in one row",
                           gp_batch_place(batch, row, GP_WHOLE_ROW).text);
        }
        for (size_t column = 0; column < batch->width; column++) {
            if (append_edge(list, batch->values[row * batch->width + column]) != GP_OK) {
                return GP_FAIL("%s: %s", gp_batch_place(batch, row, column).text, gp_message());
            }
        }
    }
    return GP_OK;
}

int gp_histogram_read_edges(struct gp_histogram *histogram, const char *path,
                            const struct gp_input_options *input)
{
    struct edge_list list = {.histogram = histogram};
    *histogram = (struct gp_histogram){0};
    const struct gp_read_request request = {
        .options = {.decimal_comma = input->decimal_comma, .thousands = input->thousands},
        .paths = &path,
        .path_count = 1,
        .default_columns = GP_NUMERIC_COLUMNS};
    GP_TRY(gp_read_batches(&request, take_edges, &list));
    return finish_edges(&list) ? GP_FAIL("%s: %s", path, gp_message()) : GP_OK;
}

/* Goes through the ends' shortest text, so data from 0.1 to 0.6 get the edges of 0.1:0.6:BINS. */
int gp_histogram_span(struct gp_histogram *histogram, double least, double greatest, uint32_t bins,
                      enum gp_spacing spacing)
{
    const bool is_geometric = spacing == GP_GEOMETRIC_EDGES;
    const double lowest = is_geometric ? DBL_TRUE_MIN : -DBL_MAX;
    const double finest = fmax(fmax(-least, greatest) * DBL_EPSILON, DBL_TRUE_MIN);
    double padding = least < greatest ? 0 : is_geometric ? least / 2 : 0.5;
    for (;;) {
        char text[3 * GP_NUMBER_SIZE];
        snprintf(text, sizeof text, "%s:%s:%" PRIu32, gp_show(fmax(least - padding, lowest)).text,
                 gp_show(fmin(greatest + padding, DBL_MAX)).text, bins);
        const int status = gp_histogram_parse(histogram, text, spacing);
        if (status != GP_USAGE) {
            return status;
        }
        gp_histogram_free(histogram);
        /* Geometric steps are finest at the low end, where no padding can help a subnormal. */
        if (is_geometric && least - padding < DBL_MIN) {
            return GP_FAIL("the values are too near 0 for %" PRIu32 " geometric bins", bins);
        }
        padding = fmax(2 * padding, bins * finest);
    }
}
