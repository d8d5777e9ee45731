/* The ways to use up a sampler: as rows or as a histogram, by the count or by input rows. */
#ifndef GP_RAND_DRAWS_H
#define GP_RAND_DRAWS_H

#include "lib/jobs/rand/sampler.h"
#include "lib/stats/histogram/histogram.h"

/* `rows` may be GP_UNKNOWN_ROWS, for no end. */
int gp_draw_rows(struct gp_sampler *sampler, uint64_t rows, struct gp_writer *writer);

/* There must be fewer than 2^63 values. The histogram is left to be collected. */
int gp_draw_histogram(struct gp_sampler *sampler, uint64_t rows, struct gp_histogram *histogram);

/* Counts values on the CPU, turning them into doubles first if they are integers. */
int gp_count_drawn(const struct gp_sampler *sampler, union gp_cell *values, size_t count,
                   int worker, struct gp_histogram *histogram);

/* A row for each input row, to the writer or else the histogram. Unless `rows` is GP_UNKNOWN_ROWS,
 * it takes just so many. */
int gp_draw_for_input(struct gp_sampler *sampler, const struct gp_input_options *input,
                      uint64_t rows, struct gp_writer *writer, struct gp_histogram *histogram);

#endif
