/* The histogram of an input column. */
#ifndef GP_HIST_COLUMN_H
#define GP_HIST_COLUMN_H

#include "lib/io/reader.h"
#include "lib/stats/histogram/histogram.h"

struct gp_hist_options {
    const char *range; /* LO:HI:BINS, or null to span the data with `count` bins */
    uint32_t count;
    enum gp_spacing spacing;
    const char *weights; /* a column, or null */
    bool refuses_missing;
};

/* Gives it collected, with the rows that lack a value or a weight in its last slot. Free it even if
 * this fails. */
int gp_histogram_of_column(struct gp_histogram *histogram, const struct gp_hist_options *bins,
                           struct gp_read_request request);

#endif
