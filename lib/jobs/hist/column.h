/* The histogram of an input column. */
#pragma once

#include "lib/io/reader.h"
#include "lib/stats/histogram/histogram.h"

struct gp_hist_options {
    const char *range; /* LO:HI:BINS, or null to span the data with `count` bins */
    uint32_t count;
    enum gp_spacing spacing;
    const char *weights; /* a column, or null */
    bool refuses_missing;
};

/* Reads the input into a collected histogram. Rows that lack a value or a weight are counted in the
 * last slot. Free the histogram even if this fails. */
int gp_histogram_of_column(struct gp_histogram *histogram, const struct gp_hist_options *options,
                           struct gp_read_request request);
