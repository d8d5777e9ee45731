/* Kernel time for 2^28 normal doubles in the GPU's memory: gprand's kernel, cuRAND's Philox from a
 * kernel, and from its library if that is installed. Prints lines "NAME normals/s". */
#include "kernels/common/launch.cuh"
#include "kernels/rand/rand.h"

extern "C" {
#include "lib/base/status.h"
#include "lib/device/device.h"
#include "lib/device/library.h"
}

#include <algorithm>
#include <curand.h>
#include <curand_kernel.h>
#include <stdio.h>

static const size_t PAIRS = size_t(1) << 27;

static __global__ void curand_normals(double2 *pairs)
{
    curandStatePhilox4_32_10_t state;
    curand_init(1, gp_thread_index(), 0, &state);
    for (size_t index = gp_thread_index(); index < PAIRS; index += gp_thread_count()) {
        pairs[index] = curand_normal2_double(&state);
    }
}

/* The median of several launches. */
template <typename Launch> static int report(const char *name, Launch launch)
{
    enum { RUNS = 11 };
    float milliseconds[RUNS];
    cudaEvent_t start;
    cudaEvent_t stop;
    GP_CUDA_TRY(cudaEventCreate(&start));
    GP_CUDA_TRY(cudaEventCreate(&stop));
    for (float &taken : milliseconds) {
        GP_CUDA_TRY(cudaEventRecord(start));
        GP_CUDA_TRY(launch());
        GP_CUDA_TRY(cudaEventRecord(stop));
        GP_CUDA_TRY(cudaEventSynchronize(stop));
        GP_CUDA_TRY(cudaEventElapsedTime(&taken, start, stop));
    }
    std::sort(milliseconds, milliseconds + RUNS);
    printf("%s %.4g\n", name, 2e3 * PAIRS / milliseconds[RUNS / 2]);
    return cudaSuccess;
}

static int report_library(double *values)
{
    decltype(&curandCreateGenerator) create = nullptr;
    decltype(&curandGenerateNormalDouble) generate = nullptr;
    const gp_symbol symbols[] = {{"curandCreateGenerator", &create},
                                 {"curandGenerateNormalDouble", &generate}};
    gp_library library = {"cuRAND", "libcurand.so.10",    "libcurand.so.10",
                          symbols,  GP_COUNT_OF(symbols), false};
    curandGenerator_t generator;
    if (gp_library_load(&library) != GP_OK ||
        create(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10) != CURAND_STATUS_SUCCESS) {
        return cudaSuccess;
    }
    return report("library", [&] {
        const curandStatus_t status = generate(generator, values, 2 * PAIRS, 0, 1);
        return status == CURAND_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown;
    });
}

static int report_all(const gp_gpu_properties *gpu)
{
    gp_sampler_params params = {};
    params.stream = {GP_DIST_NORMAL, 1, 0, false};
    params.second = 1;
    void *values = nullptr;
    GP_CUDA_TRY(cudaMalloc(&values, PAIRS * sizeof(double2)));
    GP_CUDA_TRY(report(
        "gprand", [&] { return gp_rand_gpu.fill(gpu, &params, 0, PAIRS, (uint64_t *)values); }));
    GP_CUDA_TRY(report("kernel", [&] {
        return gp_launch(gpu, curand_normals, PAIRS, 256, 0, (double2 *)values);
    }));
    return report_library((double *)values);
}

int main()
{
    const gp_cost cost = {};
    bool on_gpu = false;
    if (gp_device_configure("gpu") || gp_device_choose(&cost, &on_gpu) ||
        gp_gpu.launched(report_all(gp_device_properties()), "timing")) {
        fprintf(stderr, "rand_normals: %s\n", gp_message());
        return 1;
    }
    return 0;
}
