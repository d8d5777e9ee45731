/* Refits toys on the GPU. A warp's threads each have a toy and walk the model's lists together, so
 * those loads are uniform, and a block's warps share the work on the same toys (team.h). Toys are
 * drawn by a kernel of their own, so that a lane can take its next one without holding up the rest.
 */
#include "kernels/common/launch.cuh"
#include "kernels/toys/refit_toy.h"

enum { DRAW_BLOCK = 128 };

static __global__ void __launch_bounds__(DRAW_BLOCK)
    draw_kernel(const __grid_constant__ gp_refit_job job, const gp_refit_batch batch, double *data)
{
    for (uint64_t toy = gp_thread_index(); toy < batch.count; toy += gp_thread_count()) {
        const double weight = gp_refit_draw(&job, batch.first + toy, data + toy, batch.count);
        if (job.components > 1) {
            batch.weights[toy] = weight;
        }
    }
}

/* Only a team's first member touches its lane, except to read it between barriers. */
struct lane {
    gp_refit_toy toy;
    bool is_busy;
    bool is_new; /* its data have yet to be copied in */
    double padding;
};
static_assert(sizeof(lane) / sizeof(double) % 2 == 1, "lanes would share banks of shared memory");

/* With no toy left, the lane idles at the start. */
static __device__ void refill(const gp_refit_job *job, const gp_refit_batch *batch, lane *own)
{
    const uint64_t index = atomicAdd((unsigned long long *)batch->taken, 1ull);
    gp_refit_begin(job, &own->toy, index);
    own->is_busy = index < batch->count;
    own->is_new = own->is_busy;
}

static __global__ void __launch_bounds__(GP_REFIT_THREADS_PER_SM)
    fit_kernel(const __grid_constant__ gp_refit_job job, const gp_refit_batch batch,
               const double *__restrict__ data, double *workspaces)
{
    __shared__ lane lanes[GP_FIT_LANES];
    lane *own = &lanes[threadIdx.x];
    double *work = workspaces + blockIdx.x * AT(job.plan.at.size) + threadIdx.x;
    const bool leads = GP_TEAM_RANK == 0;
    if (leads) {
        refill(&job, &batch, own);
    }
    while (__syncthreads_or(leads && own->is_busy)) {
        if (own->is_new) {
            GP_TEAM_FOR (item, job.plan.bin_count + job.plan.parameter_count) {
                work[AT(job.plan.at.data + item)] = data[item * batch.count + own->toy.index];
            }
        }
        gp_fit_iterate(&job.plan, job.start, work, &own->toy.fit.request);
        if (leads && own->is_busy) {
            const gp_fit_outcome outcome = gp_fit_sum_up(&job.plan, work);
            own->is_new = false;
            if (!gp_refit_advance(&job, &batch, &own->toy, &outcome)) {
                refill(&job, &batch, own);
            }
        }
    }
}

static int fit(const gp_gpu_properties *gpu, const gp_refit_job *job, const gp_refit_batch *batch,
               double *data, double *work, gp_refit_grid grid)
{
    const uint64_t wanted = (batch->count + GP_FIT_LANES - 1) / GP_FIT_LANES;
    GP_CUDA_TRY(gp_launch(gpu, draw_kernel, (batch->count + DRAW_BLOCK - 1) / DRAW_BLOCK,
                          DRAW_BLOCK, 0, *job, *batch, data));
    const unsigned blocks = wanted < grid.blocks ? (unsigned)wanted : grid.blocks;
    fit_kernel<<<blocks, dim3(GP_FIT_LANES, grid.team)>>>(*job, *batch, data, work);
    return cudaGetLastError();
}

const gp_refit_launchers gp_refit_gpu = {fit};
