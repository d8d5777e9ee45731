#include "lib/io/shard/shard.h"

#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/powers.h"

#include <string.h>

int gp_shard_parse(const char *text, struct gp_shard *shard)
{
    const char *slash = strchr(text, '/');
    uint64_t index = 0;
    uint64_t count = 0;
    if (!slash || !gp_parse_count(text, (size_t)(slash - text), &index) ||
        !gp_parse_count(slash + 1, strlen(slash + 1), &count)) {
        index = 0;
    }
    if (index < 1 || index > count || count > GP_MAX_SHARDS) {
        return GP_FAIL_USAGE("%s is not I/N with 1 <= I <= N <= %d", gp_quote_string(text).text,
                             GP_MAX_SHARDS);
    }
    *shard = (struct gp_shard){(uint32_t)index, (uint32_t)count};
    return GP_OK;
}

struct gp_span gp_shard_span(struct gp_shard shard, uint64_t total)
{
    if (shard.count == 0) {
        return (struct gp_span){0, total};
    }
    const uint64_t first = (uint64_t)((gp_uint128)total * (shard.index - 1) / shard.count);
    return (struct gp_span){first,
                            (uint64_t)((gp_uint128)total * shard.index / shard.count) - first};
}

int gp_shard_open_writer(struct gp_shard shard, struct gp_writer *writer,
                         const struct gp_output_options *output, const struct gp_column *columns,
                         size_t width, uint64_t total_rows)
{
    *writer = (struct gp_writer){0};
    if (shard.count > 1 && output->format == GP_NPY && total_rows == GP_UNKNOWN_ROWS) {
        return GP_FAIL_USAGE("-O npy in shards needs a known number of rows");
    }
    GP_TRY(gp_writer_open(writer, output, columns, width, total_rows));
    writer->is_part = shard.count > 1;
    writer->pending.length = shard.index > 1 ? 0 : writer->pending.length;
    return GP_OK;
}
