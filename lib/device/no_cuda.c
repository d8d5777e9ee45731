/* Stands in for cuda.c in a build without CUDA. */
#include "lib/base/status.h"
#include "lib/device/runtime.h"

#include <math.h>

static int open_gpu(int index, struct gp_gpu_description *description)
{
    (void)index;
    (void)description;
    return GP_FAIL_GPU("no GPU can be used: this gptools was built without CUDA");
}

static void release(void *nothing)
{
    (void)nothing;
}

static bool has_launched(void)
{
    return false;
}

const struct gp_gpu_runtime gp_gpu = {.startup_seconds = INFINITY,
                                      .open = open_gpu,
                                      .release = release,
                                      .has_launched = has_launched};
