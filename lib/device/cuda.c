#include "kernels/common/trial.h"
#include "lib/base/status.h"
#include "lib/device/runtime.h"

#include <cuda_runtime_api.h>
#include <stdio.h>

static int check(int status, const char *action)
{
    if (status == cudaSuccess) {
        return GP_OK;
    }
    cudaGetLastError(); /* so that the next launch does not report it again */
    return GP_FAIL_GPU("the GPU failed (%s): %s", action, cudaGetErrorString((cudaError_t)status));
}

static int find_gpu(int index)
{
    int count = 0;
    int driver = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) {
        const bool has_driver = cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0;
        return GP_FAIL_GPU("no GPU can be used: %s", has_driver ? cudaGetErrorString(status)
                                                                : "no NVIDIA driver is installed");
    }
    if (index >= count) {
        return GP_FAIL_GPU("there is no gpu:%d: this machine has %d, numbered from 0", index,
                           count);
    }
    return GP_OK;
}

static int open_gpu(int index, struct gp_gpu_description *description)
{
    struct cudaDeviceProp properties;
    GP_TRY(find_gpu(index));
    GP_TRY(check(cudaSetDevice(index), "starting"));
    GP_TRY(check(cudaGetDeviceProperties(&properties, index), "starting"));
    GP_TRY(check(cudaDeviceGetAttribute(&description->floats_per_double,
                                        cudaDevAttrSingleToDoublePrecisionPerfRatio, index),
                 "starting"));
    description->gpu =
        (struct gp_gpu_properties){.capability = 10 * properties.major + properties.minor,
                                   .multiprocessors = properties.multiProcessorCount,
                                   .shared_bytes = properties.sharedMemPerBlockOptin};
    snprintf(description->name, sizeof description->name, "%s", properties.name);
    if (description->gpu.capability < GP_OLDEST_CAPABILITY) {
        return GP_FAIL_GPU("this build needs compute capability %d, and the %s has %d",
                           GP_OLDEST_CAPABILITY, properties.name, description->gpu.capability);
    }
    /* A failure must show now, while the CPU can still take the whole job. */
    return check(gp_launch_trial(), "launching a first kernel");
}

static int free_bytes(size_t *bytes)
{
    size_t total = 0;
    return check(cudaMemGetInfo(bytes, &total), "asking for its free memory");
}

static int zero(void *memory, size_t bytes)
{
    return check(cudaMemset(memory, 0, bytes), "clearing memory");
}

static int allocate(void *pointer_address, size_t bytes)
{
    char action[64];
    snprintf(action, sizeof action, "allocating %.3g MB", (double)bytes / 1e6);
    GP_TRY(check(cudaMalloc(pointer_address, bytes ? bytes : 1), action));
    GP_TRY(zero(*(void **)pointer_address, bytes));
    /* Clearing does not wait. Its failure must show now, while the CPU can still take over. */
    return check(cudaStreamSynchronize(NULL), action);
}

static int allocate_pinned(void *pointer_address, size_t bytes)
{
    return check(cudaMallocHost(pointer_address, bytes ? bytes : 1), "pinning host memory");
}

/* A failure here repeats one that an earlier call has reported. */
static void release(void *memory)
{
    struct cudaPointerAttributes attributes;
    if (memory && cudaPointerGetAttributes(&attributes, memory) == cudaSuccess) {
        (attributes.type == cudaMemoryTypeHost ? cudaFreeHost : cudaFree)(memory);
    }
}

static int copy(void *to, const void *from, size_t bytes)
{
    return bytes ? check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "running or copying")
                 : GP_OK;
}

static int wait(void)
{
    return check(cudaStreamSynchronize(NULL), "running");
}

static bool any_launched;

static int launched(int status, const char *kernel)
{
    any_launched |= status == cudaSuccess;
    return check(status, kernel);
}

static bool has_launched(void)
{
    return any_launched;
}

const struct gp_gpu_runtime gp_gpu = {.name = GP_CUDA_BUILT,
                                      .startup_seconds = 0.25, /* on an H100's host */
                                      .open = open_gpu,
                                      .free_bytes = free_bytes,
                                      .allocate = allocate,
                                      .allocate_pinned = allocate_pinned,
                                      .release = release,
                                      .zero = zero,
                                      .copy = copy,
                                      .wait = wait,
                                      .launched = launched,
                                      .has_launched = has_launched};
