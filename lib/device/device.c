#include "lib/device/device.h"

#include "lib/base/log.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"

#include <stdlib.h>
#include <string.h>

enum { H100_MULTIPROCESSORS = 132, T4_CAPABILITY = 75, T4_SHARED_BYTES = 64 << 10 };

static enum { AUTO, CPU, GPU } wanted;
static int wanted_index;
static bool is_open;
static struct gp_gpu_description description;
static enum { LOGGED_NOTHING, LOGGED_CPU, LOGGED_GPU } logged;

int gp_device_configure(const char *request)
{
    const char *origin = request ? "--device" : "GPTOOLS_DEVICE";
    request = request ? request : getenv("GPTOOLS_DEVICE");
    uint64_t index = 0;
    if (!request || !*request || strcmp(request, "auto") == 0) {
        wanted = AUTO;
    } else if (strcmp(request, "cpu") == 0) {
        wanted = CPU;
    } else if (strcmp(request, "gpu") == 0 ||
               (strncmp(request, "gpu:", 4) == 0 &&
                gp_parse_count(request + 4, strlen(request + 4), &index) && index < 1024)) {
        wanted = GPU;
    } else {
        return GP_FAIL_USAGE("%s: %s is not auto, cpu, gpu or gpu:N", origin,
                             gp_quote_string(request).text);
    }
    wanted_index = (int)index;
    /* All work goes down one stream, and CUDA starts sooner with one queue than with its usual
     * eight. This is set here because setenv is not safe once there are threads. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
    return GP_OK;
}

static int open_gpu(void)
{
    if (is_open) {
        return GP_OK;
    }
    const double started = gp_now();
    GP_TRY(gp_gpu.open(wanted_index, &description));
    const char *portable = getenv("GPTOOLS_GPU_PORTABLE");
    if (portable && *portable) {
        description.gpu.capability = T4_CAPABILITY;
        description.gpu.shared_bytes = T4_SHARED_BYTES;
    }
    is_open = true;
    gp_verbose("starting CUDA: %.3g s", gp_now() - started);
    return GP_OK;
}

static int prepare_gpu(const struct gp_cost *cost)
{
    size_t bytes = 0;
    GP_TRY(open_gpu());
    if (cost->gpu_bytes > 0) {
        GP_TRY(gp_device_free_bytes(&bytes));
    }
    if (bytes < cost->gpu_bytes) {
        return GP_FAIL_GPU("the GPU has %.3g MB free, and the job needs %.3g MB",
                           (double)bytes / 1e6, (double)cost->gpu_bytes / 1e6);
    }
    return GP_OK;
}

double gp_device_gpu_seconds(const struct gp_cost *cost, const struct gp_gpu_description *gpu)
{
    const double fp64_slowdown = cost->double_share * gpu->floats_per_double / 2;
    return cost->gpu_seconds * (fp64_slowdown > 1 ? fp64_slowdown : 1) * H100_MULTIPROCESSORS /
           gpu->gpu.multiprocessors;
}

/* Until the GPU is open its speed is unknown, and an H100 is assumed. */
static bool gpu_is_faster(const struct gp_cost *cost)
{
    static const double slowdown[] = {[GP_BASELINE] = 5, [GP_AVX2] = 1.5, [GP_AVX512] = 1};
    const double share = cost->serial_share + (1 - cost->serial_share) / gp_threads();
    const double cpu_seconds = cost->cpu_seconds * slowdown[gp_simd_level()] * share;
    return cpu_seconds > (is_open ? gp_device_gpu_seconds(cost, &description)
                                  : gp_gpu.startup_seconds + cost->gpu_seconds);
}

static void log_device(bool use_gpu)
{
    if (use_gpu && logged != LOGGED_GPU) {
        gp_verbose("device: gpu:%d, %s", wanted_index, description.name);
    } else if (!use_gpu && logged != LOGGED_CPU) {
        gp_verbose("device: cpu, %d thread%s, %s", gp_threads(), gp_plural((unsigned)gp_threads()),
                   gp_simd_name());
    }
    logged = use_gpu ? LOGGED_GPU : LOGGED_CPU;
}

int gp_device_fall_back(int status)
{
    if (status != GP_GPU_FAILED || wanted != AUTO) {
        return status;
    }
    gp_verbose("%s", gp_message());
    wanted = CPU;
    log_device(false);
    return GP_OK;
}

int gp_device_choose(const struct gp_cost *cost, bool *use_gpu)
{
    *use_gpu = false;
    if (wanted == GPU || (wanted == AUTO && gpu_is_faster(cost))) {
        GP_TRY(gp_device_fall_back(prepare_gpu(cost)));
        *use_gpu = wanted == GPU || (wanted == AUTO && gpu_is_faster(cost));
    }
    log_device(*use_gpu);
    return GP_OK;
}

const struct gp_gpu_properties *gp_device_properties(void)
{
    return &description.gpu;
}

int gp_device_free_bytes(size_t *bytes)
{
    const char *text = getenv("GPTOOLS_GPU_MEMORY");
    uint64_t cap = UINT64_MAX;
    if (text && *text && !gp_parse_count(text, strlen(text), &cap)) {
        return GP_FAIL_USAGE("GPTOOLS_GPU_MEMORY: %s is not a number of bytes",
                             gp_quote_string(text).text);
    }
    GP_TRY(gp_gpu.free_bytes(bytes));
    *bytes = *bytes < cap ? *bytes : (size_t)cap;
    return GP_OK;
}
