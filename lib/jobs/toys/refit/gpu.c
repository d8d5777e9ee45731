/* The GPU backend for refitted toys. The plan goes up once, and each step's statistics come back.
 */
#include "lib/base/memory.h"
#include "lib/jobs/toys/refit/run.h"

#include <sys/param.h>

enum { TOYS_PER_LANE = 64, DOUBLES_PER_MEMBER = 200, USUAL_TEAM = 8 };

#define MAX_WORKSPACE_BYTES 8e9

struct gpu_state {
    struct gp_gpu_pool pool;
    void *lists[GP_FIT_LISTS];
    struct gp_refit_grid grid;
    double *work;
    double *data;
    double *start;
    double *means;
    double *tilts;
    struct gp_refit_batch batch;
};

/* A larger team leaves each toy more of the caches, but a small model has no work for it. */
static uint32_t choose_team(const struct gp_fit_plan *plan)
{
    uint32_t team = 1;
    while (team < USUAL_TEAM && team * DOUBLES_PER_MEMBER < plan->at.size) {
        team *= 2;
    }
    return team;
}

/* Enough blocks to fill the GPU, or as many as half of its free memory serves. */
static int choose_grid(struct gp_refit_runner *runner, struct gp_refit_grid *grid)
{
    const struct gp_fit_plan *plan = &runner->compiled->plan;
    const double toy_doubles = plan->bin_count + plan->parameter_count + 3;
    const double block_bytes = 8.0 * GP_FIT_LANES * (plan->at.size + TOYS_PER_LANE * toy_doubles);
    size_t free_bytes = 0;
    GP_TRY(gp_device_free_bytes(&free_bytes));
    const double room = fmin(MAX_WORKSPACE_BYTES, (double)free_bytes / 2);
    if (room < block_bytes) {
        return GP_FAIL_GPU("the GPU has %.3g MB to spare, and the fits need %.3g MB", room / 1e6,
                           block_bytes / 1e6);
    }
    grid->team = choose_team(plan);
    const uint32_t per_sm = GP_REFIT_THREADS_PER_SM / (GP_FIT_LANES * grid->team);
    const uint32_t multiprocessors = (uint32_t)gp_device_properties()->multiprocessors;
    grid->blocks = (uint32_t)fmin(per_sm * multiprocessors, room / block_bytes);
    runner->max_step = (uint64_t)grid->blocks * GP_FIT_LANES * TOYS_PER_LANE;
    runner->min_step = runner->max_step / 16;
    /* Larger workspaces would come from memory and not from the caches, so each multiprocessor
     * takes one block, with all its threads. A launch keeps its number of toys, since it ends by
     * waiting for its slowest fit. */
    if (plan->at.size > USUAL_TEAM * DOUBLES_PER_MEMBER) {
        grid->team = GP_FIT_MAX_TEAM;
        grid->blocks = MIN(grid->blocks, multiprocessors);
    }
    return GP_OK;
}

static int open_gpu(void *job)
{
    struct gp_refit_runner *runner = job;
    const struct gp_compiled_likelihood *compiled = runner->compiled;
    struct gpu_state *gpu = NULL;
    GP_TRY(GP_ALLOCATE(gpu, 1));
    runner->state = gpu;
    GP_TRY(choose_grid(runner, &gpu->grid));
    for (int list = 0; list < GP_FIT_LISTS; list++) {
        GP_TRY(gp_pool_upload(&gpu->pool, &gpu->lists[list], compiled->lists[list].bytes,
                              compiled->lists[list].length));
    }
    GP_TRY(gp_pool_reserve(&gpu->pool, &gpu->batch.taken, sizeof(uint64_t)));
    return gp_pool_reserve(&gpu->pool, &gpu->work,
                           (size_t)gpu->grid.blocks * GP_FIT_LANES * compiled->plan.at.size *
                               sizeof(double));
}

static void close_gpu(void *job)
{
    struct gp_refit_runner *runner = job;
    struct gpu_state *gpu = runner->state;
    if (gpu) {
        gp_pool_free(&gpu->pool);
    }
    free(gpu);
    runner->state = NULL;
}

static int upload_job(struct gpu_state *gpu, struct gp_refit_job *job)
{
    const size_t parameters = job->plan.parameter_count;
    const size_t table = job->components * (job->plan.bin_count + parameters) * sizeof(double);
    GP_TRY(gp_pool_upload(&gpu->pool, &gpu->start, job->start, parameters * sizeof(double)));
    GP_TRY(gp_pool_upload(&gpu->pool, &gpu->means, job->means, table));
    GP_TRY(gp_pool_upload(&gpu->pool, &gpu->tilts, job->tilts, table));
    gp_fit_plan_attach(&job->plan, gpu->lists);
    job->start = gpu->start;
    job->means = gpu->means;
    job->tilts = gpu->tilts;
    return GP_OK;
}

static int fit(struct gp_refit_runner *runner, const struct gp_refit_job *given,
               const struct gp_refit_batch *batch)
{
    struct gpu_state *gpu = runner->state;
    struct gp_refit_job job = *given;
    const size_t bytes = batch->count * sizeof(double);
    const size_t weight_bytes = job.components > 1 ? bytes : 0;
    GP_TRY(upload_job(gpu, &job));
    GP_TRY(gp_pool_reserve(&gpu->pool, &gpu->data,
                           (job.plan.bin_count + job.plan.parameter_count) * bytes));
    GP_TRY(gp_pool_reserve(&gpu->pool, &gpu->batch.values, bytes));
    GP_TRY(gp_pool_reserve(&gpu->pool, &gpu->batch.weights, weight_bytes));
    GP_TRY(gp_pool_reserve(&gpu->pool, &gpu->batch.failed, batch->count));
    GP_TRY(gp_gpu.zero(gpu->batch.taken, sizeof(uint64_t)));
    gpu->batch.first = batch->first;
    gpu->batch.count = batch->count;
    GP_TRY(gp_gpu.launched(gp_refit_gpu.fit(gp_device_properties(), &job, &gpu->batch, gpu->data,
                                            gpu->work, gpu->grid),
                           "refitting toys"));
    GP_TRY(gp_gpu.copy(batch->values, gpu->batch.values, bytes));
    GP_TRY(gp_gpu.copy(batch->weights, gpu->batch.weights, weight_bytes));
    return gp_gpu.copy(batch->failed, gpu->batch.failed, batch->count);
}

const struct gp_refit_backend gp_refit_gpu_backend = {{open_gpu, close_gpu}, fit};
