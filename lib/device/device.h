/* The choice between the CPU and a GPU. */
#pragma once

#include "lib/device/runtime.h"

#include <stdint.h>

/* Takes auto, cpu or gpu[:N]; null is $GPTOOLS_DEVICE, else auto. It does not start CUDA. */
int gp_device_configure(const char *request);

/* A job's estimated cost. Starting CUDA is added here. */
struct gp_cost {
    double cpu_seconds;  /* on one core with AVX-512 */
    double gpu_seconds;  /* on an H100, with the copies and any library that must load */
    double double_share; /* of gpu_seconds, the part that the H100's FP64 units are busy */
    size_t gpu_bytes;    /* the least GPU memory that will do */
    double serial_share; /* of cpu_seconds, the part that more threads do not shorten */
};

/* The job's time on that GPU: longer with fewer multiprocessors, or with slow FP64. */
double gp_device_gpu_seconds(const struct gp_cost *cost, const struct gp_gpu_description *gpu);

/* Starts CUDA only if the GPU was asked for or is estimated to be faster. Under `auto` a missing or
 * full GPU means the CPU; under `gpu` it is an error. May be called again as a job grows. */
int gp_device_choose(const struct gp_cost *cost, bool *use_gpu);

/* For a GPU failure after which the work can be redone: under `auto` it becomes GP_OK, and from
 * then on the CPU is chosen. Any other status is returned as it is. */
int gp_device_fall_back(int status);

/* Valid once the GPU is chosen. $GPTOOLS_GPU_PORTABLE reports the properties of a T4, to test the
 * paths that older GPUs take; $GPTOOLS_GPU_MEMORY caps the free bytes. */
const struct gp_gpu_properties *gp_device_properties(void);
int gp_device_free_bytes(size_t *bytes);
