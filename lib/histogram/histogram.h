/* The histogram behind every LO:HI:BINS: its edges, counting on either device, and its rows. */
#ifndef GP_HISTOGRAM_HISTOGRAM_H
#define GP_HISTOGRAM_HISTOGRAM_H

#include "kernels/histogram/histogram.h"
#include "lib/io/writer.h"

enum { GP_MOST_BINS = 10000000 };

/* All zeros may be freed. */
struct gp_histogram {
    struct gp_binning binning;
    double *edges;
    uint64_t *slots; /* bins + GP_EXTRA_SLOTS; whole after gp_histogram_collect */
    size_t slot_count;
    uint64_t **worker_slots;
    struct gp_binning card_binning; /* these two after gp_histogram_to_card */
    uint64_t *card_slots;
};

/* LO:HI:N as `N + extra` points from LO to HI, each the double nearest its exact decimal. `extra`
 * is 1 if N counts the bins between them, and 0 if it counts the points. A failure is GP_USAGE. */
int gp_parse_grid(const char *text, uint32_t extra, double **points, uint32_t *count);

int gp_histogram_parse(struct gp_histogram *histogram, const char *text);

/* Takes over `edges`, which are allocated and rise strictly. */
int gp_histogram_from_edges(struct gp_histogram *histogram, double *edges, uint32_t bins);

/* Counts every `stride`th value. Workers of one parallel loop may call it at once. */
int gp_histogram_add(struct gp_histogram *histogram, const double *values, size_t count,
                     size_t stride, int worker);

int gp_histogram_to_card(struct gp_histogram *histogram);
int gp_histogram_add_on_card(struct gp_histogram *histogram, const double *card_values,
                             size_t count);

/* Moves what the workers and the card have counted into `slots`. */
int gp_histogram_collect(struct gp_histogram *histogram);

/* Prints `slots` as rows "lo hi count density". Without `tails`, a note tells of values outside. */
int gp_histogram_write(const struct gp_histogram *histogram, const struct gp_output_options *output,
                       bool tails);

void gp_histogram_free(struct gp_histogram *histogram);

#endif
