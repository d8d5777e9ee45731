#include "lib/io/shard/shard.h"

#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/powers.h"

#include <stdlib.h>
#include <string.h>

static bool read_variable(const char *name, uint64_t *value)
{
    const char *text = getenv(name);
    return text && gp_parse_count(text, strlen(text), value);
}

/* mpirun within a Slurm job leaves Slurm's variables describing its daemons, so it comes first. A
 * batch script has SLURM_NTASKS without being one of that many, so srun is known by its step. */
static bool read_rank(uint64_t *rank, uint64_t *ranks)
{
    static const char *const launchers[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                               {"SLURM_PROCID", "SLURM_NTASKS"}};
    const size_t known =
        GP_COUNT_OF(launchers) - (getenv("SLURM_JOB_ID") && getenv("SLURM_ARRAY_TASK_ID"));
    for (size_t index = 0; index < known; index++) {
        if (read_variable(launchers[index][0], rank) && read_variable(launchers[index][1], ranks)) {
            return true;
        }
    }
    *rank = 0;
    *ranks = 1;
    return false;
}

static bool read_array_task(uint64_t *task, uint64_t *tasks)
{
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t step = 0;
    if (!read_variable("SLURM_ARRAY_TASK_ID", task)) {
        *task = 0;
        *tasks = 1;
        return false;
    }
    const bool has_first = read_variable("SLURM_ARRAY_TASK_MIN", &first);
    step = read_variable("SLURM_ARRAY_TASK_STEP", &step) && step > 0 ? step : 1;
    *task = has_first ? (*task - first) / step : *task - 1;
    const bool has_last = read_variable("SLURM_ARRAY_TASK_MAX", &last);
    const uint64_t in_range = has_last ? (last - first) / step + has_first : 0;
    if (!read_variable("SLURM_ARRAY_TASK_COUNT", tasks)) {
        *tasks = in_range;
    } else if (has_last && *tasks != in_range) {
        /* A list with gaps: no task may run, or some rows would be missing in silence. */
        *tasks = 0;
    }
    return true;
}

/* Each task of an array may itself be launched as several ranks. */
static int parse_environment(uint64_t *index, uint64_t *count)
{
    uint64_t rank = 0;
    uint64_t ranks = 0;
    uint64_t task = 0;
    uint64_t tasks = 0;
    const bool has_rank = read_rank(&rank, &ranks);
    if (!read_array_task(&task, &tasks) && !has_rank) {
        return GP_FAIL_USAGE(
            "env needs the variables of a Slurm array, srun or mpirun, and none is set");
    }
    if (rank >= ranks || task >= tasks || ranks > GP_MAX_SHARDS || tasks > GP_MAX_SHARDS) {
        return GP_FAIL_USAGE(
            "the launcher's variables name no task of an unbroken range; give I/N");
    }
    *index = task * ranks + rank + 1;
    *count = tasks * ranks;
    return GP_OK;
}

int gp_shard_parse(const char *text, struct gp_shard *shard)
{
    const char *slash = strchr(text, '/');
    uint64_t index = 0;
    uint64_t count = 0;
    if (strcmp(text, "env") == 0) {
        GP_TRY(parse_environment(&index, &count));
    } else if (!slash || !gp_parse_count(text, (size_t)(slash - text), &index) ||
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
