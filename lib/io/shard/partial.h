/* Partials: what a shard writes in place of a report, a histogram or a mean. One is a description
 * of its job, which all must share, and numbered 64-bit sums, which merging adds modulo 2^64.
 * Integer sums make the merged output identical to that of a single run. gptools-partial(5) gives
 * the format. */
#pragma once

#include "lib/io/common_options.h"

#define GP_PARTIAL_MAGIC "gptools-partial\t"
enum { GP_PARTIAL_VERSION = 1 };

/* From this index on, merging keeps the largest value in place of the sum. */
#define GP_FIRST_MAXIMUM (UINT64_C(1) << 63)

struct gp_sum {
    uint64_t index;
    uint64_t value;
};

/* A zeroed struct is safe to free. */
struct gp_partial {
    struct gp_buffer job; /* lines "key<TAB>value" */
    struct gp_sum *sums;  /* after merging: by rising index, each once, none zero */
    size_t sum_count;
    size_t sum_capacity;
    struct gp_output_options output; /* the shards' options, overridden by any given with --merge */
    int status;                      /* the first failure of the calls that add to it */
};

/* `sampler` is the version of the tool's arithmetic: raise it when the same job gives other sums.
 * Partials stored under the earlier versions must still merge among themselves. */
struct gp_partial gp_partial_start(const char *tool, int sampler,
                                   const struct gp_common_options *common);

/* Adds a line to the job's description. The value may be any text; format doubles with gp_show. */
void gp_partial_describe(struct gp_partial *partial, const char *key, const char *format, ...)
    GP_PRINTF(3);

void gp_partial_add(struct gp_partial *partial, uint64_t first_index, const uint64_t *values,
                    size_t count);

/* Writes it to stdout and frees it. Without --shard the partial has no shard number. If that has no
 * sums, as when the input was empty, it may leave out the last lines of its job. */
int gp_partial_write(struct gp_partial *partial, struct gp_shard shard);

/* Reads and adds up the partials in the operands. */
int gp_partial_merge(struct gp_partial *merged, const char *tool, int sampler,
                     const struct gp_common_options *common);

bool gp_partial_has(const struct gp_partial *partial, const char *key);

/* These fail if the key is absent or its value is of another kind. The text must be freed. */
int gp_partial_text(const struct gp_partial *partial, const char *key, char **text);
int gp_partial_count(const struct gp_partial *partial, const char *key, uint64_t *count);
int gp_partial_real(const struct gp_partial *partial, const char *key, double *value);

/* Copies the sums into a dense array, and fails if an index lies outside it. */
int gp_partial_sums(const struct gp_partial *partial, uint64_t *values, size_t count);

void gp_partial_free(struct gp_partial *partial);
