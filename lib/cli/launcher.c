#include "lib/cli/launcher.h"

#include "lib/base/numbers/parse.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One of `count`, from 0. */
struct place {
    bool is_known;
    uint64_t index;
    uint64_t count;
    const char *doubt;
};

/* The variables for a rank and the number of ranks. mpirun within a Slurm job leaves Slurm's
 * variables describing its daemons, so it comes first. */
enum launcher { OPEN_MPI, PMI, SRUN, SBATCH, LAUNCHERS };
static const char *const rank_variables[LAUNCHERS][2] = {
    [OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    [PMI] = {"PMI_RANK", "PMI_SIZE"},
    [SRUN] = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    [SBATCH] = {"SLURM_PROCID", "SLURM_NTASKS"}};

static bool read_variable(const char *name, uint64_t *value)
{
    const char *text = getenv(name);
    return text && gp_parse_count(text, strlen(text), value);
}

/* A batch script has SLURM_NTASKS without being one of that many. An array inherits the variables
 * of any step that submitted it; srun itself sets both counts alike. */
static struct place read_rank(bool is_in_array)
{
    struct place rank = {.is_known = true};
    enum launcher launcher = OPEN_MPI;
    while (launcher < LAUNCHERS && !(read_variable(rank_variables[launcher][0], &rank.index) &&
                                     read_variable(rank_variables[launcher][1], &rank.count))) {
        launcher++;
    }
    uint64_t tasks = 0;
    const bool is_inherited =
        launcher == SRUN && read_variable("SLURM_NTASKS", &tasks) && tasks != rank.count;
    const bool is_array_script = is_in_array && (launcher == SBATCH || is_inherited);
    if (launcher == LAUNCHERS || (is_array_script && getenv("SLURM_JOB_ID"))) {
        return (struct place){.count = 1};
    }
    if (rank.count > 1 && launcher == SBATCH) {
        rank.doubt = "this is a batch script, and without srun no other task runs";
    } else if (rank.count > 1 && is_in_array) {
        rank.doubt = "the ranks were counted, though they may be those of a step that submitted "
                     "this array";
    }
    return rank;
}

static struct place read_array_task(void)
{
    struct place task = {.is_known = true};
    uint64_t id = 0;
    uint64_t first = 1;
    uint64_t last = 0;
    uint64_t step = 0;
    if (!read_variable("SLURM_ARRAY_TASK_ID", &id)) {
        return (struct place){.count = 1};
    }
    read_variable("SLURM_ARRAY_TASK_MIN", &first);
    step = read_variable("SLURM_ARRAY_TASK_STEP", &step) && step > 0 ? step : 1;
    task.index = (id - first) / step;
    const bool has_last = read_variable("SLURM_ARRAY_TASK_MAX", &last);
    const uint64_t in_range = has_last ? (last - first) / step + 1 : 0;
    if (!read_variable("SLURM_ARRAY_TASK_COUNT", &task.count)) {
        task.count = in_range;
    } else if (has_last && task.count != in_range) {
        /* A list with gaps: no task may run, or some rows would be missing in silence. */
        task.count = 0;
    }
    if (first > 1 || step > 1 || task.count == 1) {
        task.doubt =
            "this array was taken for the whole job, though it may be a part submitted again";
    }
    return task;
}

/* Each task of an array may itself be launched as several ranks. */
static int take_index_and_count(struct gp_shard *shard, const char **doubt)
{
    const struct place task = read_array_task();
    const struct place rank = read_rank(task.is_known);
    if (!task.is_known && !rank.is_known) {
        return GP_FAIL_USAGE(
            "env needs the variables of a Slurm array, srun or mpirun, and none is set");
    }
    if (rank.index >= rank.count || task.index >= task.count) {
        return GP_FAIL_USAGE(
            "the launcher's variables name no task of an unbroken range; give env/N or I/N");
    }
    if ((double)task.count * (double)rank.count > GP_MAX_SHARDS) {
        return GP_FAIL_USAGE("the launcher's variables make over %d shards", GP_MAX_SHARDS);
    }
    *shard = (struct gp_shard){(uint32_t)(task.index * rank.count + rank.index + 1),
                               (uint32_t)(task.count * rank.count)};
    *doubt = task.doubt ? task.doubt : rank.doubt;
    return GP_OK;
}

static int take_index(const char *count_text, struct gp_shard *shard)
{
    uint64_t count = 0;
    uint64_t index = 0;
    if (!gp_parse_count(count_text, strlen(count_text), &count) || count < 1 ||
        count > GP_MAX_SHARDS) {
        return GP_FAIL_USAGE("env/N needs an N from 1 to %d, not %s", GP_MAX_SHARDS,
                             gp_quote_string(count_text).text);
    }
    const char *source = "SLURM_ARRAY_TASK_ID";
    bool is_known = read_variable(source, &index);
    for (enum launcher launcher = OPEN_MPI; !is_known && launcher < LAUNCHERS; launcher++) {
        source = rank_variables[launcher][0];
        is_known = read_variable(source, &index);
        index += is_known;
    }
    if (!is_known) {
        return GP_FAIL_USAGE("env/N needs the id of a Slurm array's task, or a rank from srun or "
                             "mpirun, and none is set");
    }
    if (index < 1 || index > count) {
        return GP_FAIL_USAGE("%s makes this shard %" PRIu64 ", which is not from 1 to %" PRIu64,
                             source, index, count);
    }
    *shard = (struct gp_shard){(uint32_t)index, (uint32_t)count};
    return GP_OK;
}

int gp_shard_from_launcher(const char *text, struct gp_shard *shard, const char **doubt)
{
    const char *slash = strchr(text, '/');
    *doubt = NULL;
    return slash ? take_index(slash + 1, shard) : take_index_and_count(shard, doubt);
}
