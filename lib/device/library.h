/* A CUDA library, loaded on first use: were it linked, its absence would stop a CPU run too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct gp_symbol {
    const char *name;
    void *pointer_address; /* of the function pointer to set */
};

struct gp_library {
    const char *name;        /* for messages: "NVRTC" */
    const char *for_cuda_12; /* "libnvrtc.so.12" */
    const char *for_cuda_13;
    const struct gp_symbol *symbols;
    size_t symbol_count;
    bool is_loaded;
};

/* Sets every symbol, once. It looks where the system's loader does, then under $CUDA_HOME,
 * $CUDA_PATH and /usr/local/cuda, never in the working directory, and first for the version of CUDA
 * that built this program. A failure is GP_GPU_FAILED. Not thread-safe. */
int gp_library_load(struct gp_library *library);

/* Loads `file` from the folder of a loaded library, if it is there. A library that opens another by
 * its bare name then gets this one, though the system's loader does not know the folder. */
void gp_library_load_beside(const struct gp_library *library, const char *file);
