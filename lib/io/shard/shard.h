/* One machine's part of a job. */
#pragma once

#include "lib/io/writer.h"

enum { GP_MAX_SHARDS = 1000000 };

struct gp_shard {
    uint32_t index; /* from 1 */
    uint32_t count; /* 0 without --shard */
};

struct gp_span {
    uint64_t first;
    uint64_t count;
};

/* From the text I/N. */
int gp_shard_parse(const char *text, struct gp_shard *shard);

/* The shard's part of `total` items; all of them without --shard. */
struct gp_span gp_shard_span(struct gp_shard shard, uint64_t total);

/* Opens a writer for a part of the whole run's `total_rows`, such that the shards' outputs,
 * concatenated, are the whole run's. Only shard 1 prints a header. */
int gp_shard_open_writer(struct gp_shard shard, struct gp_writer *writer,
                         const struct gp_output_options *output, const struct gp_column *columns,
                         size_t width, uint64_t total_rows);
