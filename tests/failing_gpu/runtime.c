/* Replaces lib/device/cuda.c with a GPU that opens and has memory, but fails every launch. Run it
 * with no real GPU visible, since the launchers are the real ones. */
#include "lib/device/runtime.h"
#include "lib/base/status.h"

#include <stdlib.h>
#include <string.h>

static int open_gpu(int index, struct gp_gpu_description *description)
{
    (void)index;
    *description = (struct gp_gpu_description){{90, 132, 200 << 10}, "mock", 2};
    return GP_OK;
}

static int free_bytes(size_t *bytes)
{
    *bytes = 1 << 30;
    return GP_OK;
}

static int allocate(void *pointer_address, size_t bytes)
{
    *(void **)pointer_address = calloc(bytes + 1, 1);
    return GP_OK;
}

static int zero(void *memory, size_t bytes)
{
    memset(memory, 0, bytes);
    return GP_OK;
}

static int copy(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
    return GP_OK;
}

static int wait(void)
{
    return GP_OK;
}

static int launched(int cuda_status, const char *kernel)
{
    return GP_FAIL_GPU("the mock GPU failed (%s), after status %d", kernel, cuda_status);
}

static bool has_launched(void)
{
    return false;
}

const struct gp_gpu_runtime gp_gpu = {"mock", 0,    open_gpu, free_bytes, allocate, allocate,
                                      free,   zero, copy,     wait,       launched, has_launched};
