/* The histogram of one or two input columns. */
#pragma once

#include "lib/io/reader.h"
#include "lib/stats/histogram/histogram.h"

struct gp_hist_axis {
    const char *range; /* LO:HI:BINS, or null to span the data with `count` bins */
    uint32_t count;
};

struct gp_hist_options {
    struct gp_hist_axis axes[2];
    size_t axis_count;
    const char *edges; /* a list or a file, in place of the one axis; or null */
    enum gp_spacing spacing;
    const char *weights; /* a column, or null */
    const char *keys;    /* the columns to group by, or null */
    bool with_errors;
    bool refuses_missing;
};

/* Whether some edges come from the data. */
bool gp_hist_spans_data(const struct gp_hist_options *options);

/* Reads the input into a collected histogram. Rows that lack a value or a weight are counted in the
 * last slot of their group. Free the histogram even if this fails. */
int gp_histogram_of_columns(struct gp_histogram *histogram, const struct gp_hist_options *options,
                            struct gp_read_request request);
