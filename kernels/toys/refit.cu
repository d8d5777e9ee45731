/* Refits toys on the GPU, one to a thread. A warp's threads walk the model's lists together, so
 * those loads are uniform, and its workspaces are interleaved in global memory. Toys are drawn by a
 * kernel of their own, so that a thread can take its next one without holding up the warp for long.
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

static __global__ void __launch_bounds__(GP_REFIT_BLOCK, GP_REFIT_BLOCKS_PER_SM)
    fit_kernel(const __grid_constant__ gp_refit_job job, const gp_refit_batch batch,
               const double *__restrict__ data, double *__restrict__ workspaces)
{
    const uint32_t data_size = job.plan.bin_count + job.plan.parameter_count;
    double *work = workspaces + gp_thread_index() / 32 * AT(job.plan.at.size) + threadIdx.x % 32;
    gp_refit_toy toy;
    bool is_busy = false;
    bool has_more = true;
    for (;;) {
        if (!is_busy && has_more) {
            const uint64_t index = atomicAdd((unsigned long long *)batch.taken, 1ull);
            has_more = index < batch.count;
            is_busy = has_more;
            for (uint32_t item = 0; is_busy && item < data_size; item++) {
                work[AT(job.plan.at.data + item)] = data[item * batch.count + index];
            }
            gp_refit_begin(&job, &toy, index);
        }
        if (!__any_sync(0xffffffff, is_busy)) {
            return;
        }
        if (is_busy) {
            const gp_fit_outcome outcome =
                gp_fit_iterate(&job.plan, job.start, work, &toy.fit.request);
            is_busy = gp_refit_advance(&job, &batch, &toy, &outcome);
        }
    }
}

static int fit(const gp_gpu_properties *gpu, const gp_refit_job *job, const gp_refit_batch *batch,
               double *data, double *work, uint32_t threads)
{
    const uint64_t fitting = batch->count < threads ? batch->count : threads;
    GP_CUDA_TRY(gp_launch(gpu, draw_kernel, (batch->count + DRAW_BLOCK - 1) / DRAW_BLOCK,
                          DRAW_BLOCK, 0, *job, *batch, data));
    return gp_launch(gpu, fit_kernel, (fitting + GP_REFIT_BLOCK - 1) / GP_REFIT_BLOCK,
                     GP_REFIT_BLOCK, 0, *job, *batch, (const double *)data, work);
}

const gp_refit_launchers gp_refit_gpu = {fit};
