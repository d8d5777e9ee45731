/* The rows of a histogram that are printed. Not for use outside lib/stats/histogram. */
#pragma once

#include "lib/stats/histogram/histogram.h"

struct gp_histogram_view {
    const struct gp_histogram *histogram;
    bool tails;
    size_t y_rows;
    size_t group_rows;
    size_t rows;
};

struct gp_histogram_row {
    size_t group;
    size_t slot;
    double edges[2][2]; /* low and high, of x and of y */
    double amount;      /* the count or the weight */
    union gp_cell count;
};

/* Also prints the note about values outside the bins. */
struct gp_histogram_view gp_histogram_view(const struct gp_histogram *histogram, bool tails);

struct gp_histogram_row gp_histogram_row(const struct gp_histogram_view *view, size_t row);

static inline enum gp_column_kind gp_histogram_count_kind(const struct gp_histogram *histogram)
{
    return histogram->has_weights ? GP_REAL : GP_INTEGER;
}
