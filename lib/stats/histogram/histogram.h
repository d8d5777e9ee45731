/* The histogram behind every LO:HI:BINS: its edges, counting on either device, and its rows. */
#pragma once

#include "kernels/histogram/histogram.h"
#include "lib/device/pool.h"
#include "lib/io/shard/partial.h"
#include "lib/io/writer.h"

enum { GP_MAX_BINS = 10000000, GP_MAX_WEIGHTED_BINS = 1000000 };

enum gp_spacing { GP_EVEN_EDGES, GP_GEOMETRIC_EDGES };

/* All zeros may be freed. */
struct gp_histogram {
    struct gp_binning binning;
    char *range; /* LO:HI:BINS in canonical form */
    enum gp_spacing spacing;
    double *edges;
    uint64_t *slots; /* the counts; complete after gp_histogram_collect */
    size_t slot_count;
    uint64_t **worker_slots;
    uint64_t *weights; /* an exact sum for each slot, or null without weights */
    uint64_t uncarried_weights;
    struct gp_binning gpu_binning; /* these three are set by gp_histogram_to_gpu */
    uint64_t *gpu_slots;
    uint64_t *gpu_weights;
    struct gp_gpu_pool pool;
};

/* Edges. */

/* LO:HI:N as `N + extra` points from LO to HI, each the double nearest its exact decimal. `extra`
 * is 1 if N counts the bins between them, and 0 if it counts the points. A failure is GP_USAGE. */
int gp_parse_grid(const char *text, uint32_t extra, enum gp_spacing spacing, double **points,
                  uint32_t *count);

int gp_histogram_parse(struct gp_histogram *histogram, const char *text, enum gp_spacing spacing);

/* The same for the value of an option, such as "--hist", which a failure names. */
int gp_histogram_parse_option(struct gp_histogram *histogram, const char *option, const char *text,
                              enum gp_spacing spacing);

/* Bins from `least` to `greatest`, which are finite, and positive for geometric edges. A range too
 * narrow for so many bins is widened. */
int gp_histogram_span(struct gp_histogram *histogram, double least, double greatest, uint32_t bins,
                      enum gp_spacing spacing);

void gp_histogram_free(struct gp_histogram *histogram);

/* Counting. */

/* Counts every `stride`th value. Workers of one parallel loop may call it at once. */
int gp_histogram_add(struct gp_histogram *histogram, const double *values, size_t count,
                     size_t stride, int worker);

/* The first puts the edges and empty slots on the GPU, unless they are there. The second counts
 * values in GPU memory or, with weights, fewer than 2^29 pairs of a value and its weight. */
int gp_histogram_to_gpu(struct gp_histogram *histogram);
int gp_histogram_add_on_gpu(struct gp_histogram *histogram, const double *gpu_values, size_t count);

/* Fails if there are too many bins for weights. It can be called before a long read. */
int gp_histogram_check_weighted(uint32_t bins);

/* Enable weights before anything is added, and before gp_histogram_to_gpu. One thread then adds
 * pairs of a value and a finite weight. */
int gp_histogram_enable_weights(struct gp_histogram *histogram);
int gp_histogram_add_weighted(struct gp_histogram *histogram, const double *pairs, size_t count);

/* Moves what the workers and the GPU have counted into `slots` and `weights`. */
int gp_histogram_collect(struct gp_histogram *histogram);

/* Printing. */

/* Fails if the output format cannot hold a histogram's rows. It can be called before a long run. */
int gp_histogram_check_output(const struct gp_output_options *output);

/* Prints rows "lo hi count density". Without `tails`, a note reports values outside the bins. */
int gp_histogram_write(const struct gp_histogram *histogram, const struct gp_output_options *output,
                       bool tails);

/* The same, with a bar in place of the density, in lines as wide as the terminal. */
int gp_histogram_plot(const struct gp_histogram *histogram, const struct gp_output_options *output,
                      bool tails);

/* Partials. */

/* For a shard, in place of gp_histogram_write: adds the keys "hist" and "tails" and the collected
 * slots to a partial that describes the rest of the job, then writes and frees it. */
int gp_histogram_write_partial(const struct gp_histogram *histogram, bool tails,
                               struct gp_partial *partial, struct gp_shard shard);

/* For --merge: the first tells whether the partials hold a histogram, and the second prints it.
 * `tails` adds the tails even if the shards were not asked for them. */
bool gp_histogram_is_in(const struct gp_partial *merged);
int gp_histogram_write_merged(const struct gp_partial *merged, bool tails);

/* The merged histogram itself. It sets `tails` if the shards were asked for them. */
int gp_histogram_from_partial(struct gp_histogram *histogram, const struct gp_partial *merged,
                              bool *tails);
