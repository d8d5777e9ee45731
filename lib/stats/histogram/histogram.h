/* The histogram behind every LO:HI:BINS: its edges, counting on either device, and its rows. */
#pragma once

#include "kernels/histogram/histogram.h"
#include "lib/device/pool.h"
#include "lib/io/shard/partial.h"
#include "lib/io/writer.h"
#include "lib/stats/groups.h"
#include "lib/stats/histogram/sums.h"

enum { GP_MAX_BINS = 10000000, GP_MAX_LISTED_BINS = 1000000, GP_MAX_SLOTS = 1000000000 };

enum gp_spacing { GP_EVEN_EDGES, GP_GEOMETRIC_EDGES };

/* A group has a slot for each slot of x times each slot of y, which runs fastest. Without groups
 * there is one, and without y it has one slot. All zeros may be freed. */
struct gp_histogram {
    struct gp_binning binning;
    char *range; /* LO:HI:BINS, or the list of edges, in canonical form */
    enum gp_spacing spacing;
    double *edges;
    struct gp_histogram *y; /* optional: only its edges are used */
    struct gp_groups groups;

    uint64_t *slots; /* the counts; complete after gp_histogram_collect */
    size_t slot_count;
    size_t slot_capacity;
    struct gp_histogram **copies; /* what each worker has counted and not yet had collected */
    bool has_weights;
    bool has_squares; /* of the weights, which errors need */
    struct gp_exact_sums weights;
    struct gp_exact_sums squares;

    bool with_errors; /* these two add a column to the rows */
    bool with_cumulative;

    struct gp_binning gpu_binning; /* these two are set by gp_histogram_to_gpu */
    uint64_t *gpu_slots;
    struct gp_gpu_pool pool;
};

static inline size_t gp_histogram_y_slots(const struct gp_histogram *histogram)
{
    return histogram->y ? (size_t)histogram->y->binning.bins + GP_EXTRA_SLOTS : 1;
}

static inline size_t gp_histogram_group_slots(const struct gp_histogram *histogram)
{
    return ((size_t)histogram->binning.bins + GP_EXTRA_SLOTS) * gp_histogram_y_slots(histogram);
}

/* A row to count is x, then y and a weight if the histogram has them. */
static inline size_t gp_histogram_row_width(const struct gp_histogram *histogram)
{
    return (histogram->y ? 2 : 1) + (size_t)histogram->has_weights;
}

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

/* Bins between the edges of a list such as 0,0.5,2,inf. A failure is GP_USAGE. */
int gp_histogram_parse_edges(struct gp_histogram *histogram, const char *list);

/* The same for a file with one column or one row of edges. Of `input`, only the spelling of
 * numbers applies. */
int gp_histogram_read_edges(struct gp_histogram *histogram, const char *path,
                            const struct gp_input_options *input);

/* Fails if two axes make too many bins. It can be called before a long read. */
int gp_histogram_check_axes(uint64_t x_bins, uint64_t y_bins);

/* Adds empty slots until there are those of so many groups. Call it once `y` or `has_weights` has
 * been set, too. */
int gp_histogram_extend(struct gp_histogram *histogram, size_t groups);

void gp_histogram_free(struct gp_histogram *histogram);

/* Counting. */

/* Counts every `stride`th value of a plain histogram: one with no y, groups or weights. Workers of
 * one parallel loop may call it at once. */
int gp_histogram_add(struct gp_histogram *histogram, const double *values, size_t count,
                     size_t stride, int worker);

/* For a plain histogram too. The first puts the edges and empty slots on the GPU, unless they are
 * there. The second counts values in GPU memory. */
int gp_histogram_to_gpu(struct gp_histogram *histogram);
int gp_histogram_add_on_gpu(struct gp_histogram *histogram, const double *gpu_values, size_t count);

/* As gp_histogram_add, for any histogram. A weight must be finite, and where x or y is NaN, both
 * must be. `groups` is each row's, or null. */
int gp_histogram_add_rows(struct gp_histogram *histogram, const double *rows, size_t count,
                          const size_t *groups, int worker);

/* Moves what the workers and the GPU have counted into `slots`. */
int gp_histogram_collect(struct gp_histogram *histogram);

/* How many rows were NaN. */
uint64_t gp_histogram_missing(const struct gp_histogram *histogram);

/* Printing. */

/* Fails if the output format cannot hold a histogram's rows. It can be called before a long run. */
int gp_histogram_check_output(const struct gp_output_options *output);

/* Prints rows "[KEY...] lo hi [ylo yhi] count density [error] [cumulative]". Without `tails`, a
 * note reports values outside the bins. */
int gp_histogram_write(const struct gp_histogram *histogram, const struct gp_output_options *output,
                       bool tails);

/* Prints "lo hi count" and a bar, in lines as wide as the terminal. It cannot show y. */
int gp_histogram_plot(const struct gp_histogram *histogram, const struct gp_output_options *output,
                      bool tails);

/* Partials, of histograms without groups. */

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
