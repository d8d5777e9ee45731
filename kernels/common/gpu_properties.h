/* What a kernel's launcher needs to know of the GPU. */
#pragma once

#include <stddef.h>

struct gp_gpu_properties {
    int capability; /* 90 for Hopper */
    int multiprocessors;
    size_t shared_bytes; /* the most that a block can opt in to */
};

/* Launchers return a cudaError_t as an int, for gp_gpu.launched. */
