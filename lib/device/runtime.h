/* Checked wrappers of the CUDA runtime's calls. cuda.c fills the table, or no_cuda.c in a
 * build without CUDA. Use it once gp_device_choose has chosen the GPU, and from that thread alone:
 * any other would get GPU 0. A failure is GP_GPU_FAILED. */
#pragma once

#include "kernels/common/gpu_properties.h"

#include <stdbool.h>

struct gp_gpu_description {
    struct gp_gpu_properties gpu;
    char name[256];
    int floats_per_double; /* FP32 over FP64 throughput: 2 on an H100, 32 or 64 on a T4 or a GeForce
                            */
};

struct gp_gpu_runtime {
    const char *name;       /* null without CUDA */
    double startup_seconds; /* to start CUDA and to leave it */
    int (*open)(int index, struct gp_gpu_description *description);
    int (*free_bytes)(size_t *bytes);

    /* Both take the address of a pointer. GPU memory starts as zeros. */
    int (*allocate)(void *pointer_address, size_t bytes);
    int (*allocate_pinned)(void *pointer_address, size_t bytes);
    void (*release)(void *memory); /* of either kind */

    /* These run on the default stream, in order with the kernels. `copy` goes in any direction, and
     * returns once it has finished with the host's memory. Only `wait` and a copy to the host are
     * sure to wait for the GPU. */
    int (*zero)(void *memory, size_t bytes);
    int (*copy)(void *to, const void *from, size_t bytes);
    int (*wait)(void);

    /* Turns the cudaError_t that a kernel launcher returned into a status. */
    int (*launched)(int cuda_status, const char *kernel);
    bool (*has_launched)(void); /* whether that has ever seen a success */
};

extern const struct gp_gpu_runtime gp_gpu;
