/* The rows read so far, as a series for each column of each group: stored, or sketched. */
#ifndef GP_QUANTILE_TALLY_H
#define GP_QUANTILE_TALLY_H

#include "lib/base/keys.h"
#include "lib/jobs/quantile/backlog.h"
#include "lib/jobs/quantile/job.h"
#include "lib/jobs/quantile/sketch.h"
#include "lib/jobs/quantile/store.h"

/* Series g * width + c holds column c of group g. Without a key there is one group. */
struct gp_tally {
    const struct gp_quantile_job *job;
    size_t width;
    char **names;
    struct gp_keys keys;
    size_t series_count;
    struct gp_store store;
    struct gp_backlog backlog;
    struct gp_sketch *sketches;
    size_t sketch_capacity;
    int precision;
    uint64_t counted; /* the sum of the counts */
};

/* `budget` is the store's. Free the tally even if this fails. */
int gp_tally_start(struct gp_tally *tally, const struct gp_quantile_job *job, size_t width,
                   const char *const *names, size_t budget);

/* Adds some of a batch's rows. Missing values and weights are passed over. */
int gp_tally_add(struct gp_tally *tally, const struct gp_batch *batch, size_t first, size_t rows);

/* Completes the series after the last rows, for the functions below and for answering. */
int gp_tally_settle(struct gp_tally *tally);

/* The items that a series holds: values, or a sketch's buckets. */
uint64_t gp_tally_size(const struct gp_tally *tally, size_t series);
bool gp_tally_is_empty(const struct gp_tally *tally);

/* Forgets the rows and the keys. */
int gp_tally_clear(struct gp_tally *tally);
void gp_tally_free(struct gp_tally *tally);

#endif
