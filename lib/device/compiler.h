/* Kernels that are compiled while the tool runs, by NVRTC. Failures are GP_GPU_FAILED. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>

struct gp_kernel_source {
    const char *text;
    /* The headers that it may include, as "name\0text\0" for each, ended by an empty name. */
    const char *headers;
    const char *entry; /* an extern "C" kernel with one argument */
};

/* Machine code for that compute capability, or PTX. It needs no GPU. */
int gp_compile(const struct gp_kernel_source *source, int capability, bool as_ptx,
               struct gp_buffer *code);

/* A zeroed struct is safe to free. */
struct gp_kernel {
    void *module;
    void *function;
};

/* Compiles for the chosen GPU, and loads the code there. */
int gp_kernel_build(struct gp_kernel *kernel, const struct gp_kernel_source *source);

/* On the default stream, without waiting. */
int gp_kernel_launch(const struct gp_kernel *kernel, unsigned blocks, unsigned threads,
                     void *argument);

void gp_kernel_free(struct gp_kernel *kernel);
