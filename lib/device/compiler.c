#include "lib/device/compiler.h"

#include "lib/base/log.h"
#include "lib/device/device.h"
#include "lib/device/library.h"

#include <stdio.h>
#include <string.h>

/* Every supported NVRTC writes PTX for this capability, and every supported GPU runs it. */
enum { COMMON_CAPABILITY = 75, MAX_HEADERS = 64 };

/* Declared here, so that this file builds without CUDA. Every call returns 0 for success. */
static struct {
    int (*version)(int *major, int *minor);
    int (*create)(void **program, const char *text, const char *name, int header_count,
                  const char *const *headers, const char *const *names);
    int (*compile)(void *program, int option_count, const char *const *options);
    int (*destroy)(void **program);
    const char *(*error_string)(int status);
    struct nvrtc_output {
        int (*size)(void *program, size_t *size);
        int (*get)(void *program, char *bytes);
    } log, ptx, cubin;
} nvrtc;

static struct {
    int (*load)(void **module, const void *code);
    int (*find)(void **function, void *module, const char *name);
    int (*launch)(void *function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                  unsigned, unsigned shared_bytes, void *stream, void **arguments, void **extra);
    int (*unload)(void *module);
    int (*error_string)(int status, const char **text);
} driver;

static const struct gp_symbol nvrtc_symbols[] = {{"nvrtcCreateProgram", &nvrtc.create},
                                                 {"nvrtcCompileProgram", &nvrtc.compile},
                                                 {"nvrtcDestroyProgram", &nvrtc.destroy},
                                                 {"nvrtcGetErrorString", &nvrtc.error_string},
                                                 {"nvrtcGetProgramLogSize", &nvrtc.log.size},
                                                 {"nvrtcGetProgramLog", &nvrtc.log.get},
                                                 {"nvrtcGetPTXSize", &nvrtc.ptx.size},
                                                 {"nvrtcGetPTX", &nvrtc.ptx.get},
                                                 {"nvrtcGetCUBINSize", &nvrtc.cubin.size},
                                                 {"nvrtcGetCUBIN", &nvrtc.cubin.get},
                                                 {"nvrtcVersion", &nvrtc.version}};

static const struct gp_symbol driver_symbols[] = {{"cuModuleLoadData", &driver.load},
                                                  {"cuModuleGetFunction", &driver.find},
                                                  {"cuLaunchKernel", &driver.launch},
                                                  {"cuModuleUnload", &driver.unload},
                                                  {"cuGetErrorString", &driver.error_string}};

static struct gp_library nvrtc_library = {
    "NVRTC", "libnvrtc.so.12", "libnvrtc.so.13", nvrtc_symbols, GP_COUNT_OF(nvrtc_symbols), false};

static struct gp_library driver_library = {
    "NVIDIA's driver",           "libcuda.so.1", "libcuda.so.1", driver_symbols,
    GP_COUNT_OF(driver_symbols), false};

static int check_nvrtc(int status)
{
    return status ? GP_FAIL_GPU("NVRTC failed: %s", nvrtc.error_string(status)) : GP_OK;
}

static int check_driver(int status, const char *action)
{
    const char *text = NULL;
    if (status == 0) {
        return GP_OK;
    }
    driver.error_string(status, &text);
    return GP_FAIL_GPU("the GPU failed (%s): %s", action, text ? text : "unknown error");
}

/* NVRTC opens its builtins by name, and does not look in its own folder. */
static int load_nvrtc(void)
{
    int major = 0;
    int minor = 0;
    char builtins[64];
    GP_TRY(gp_library_load(&nvrtc_library));
    GP_TRY(check_nvrtc(nvrtc.version(&major, &minor)));
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    gp_library_load_beside(&nvrtc_library, builtins);
    return GP_OK;
}

static int fetch(void *program, const struct nvrtc_output *output, struct gp_buffer *bytes)
{
    size_t size = 0;
    bytes->length = 0;
    GP_TRY(check_nvrtc(output->size(program, &size)));
    char *room = gp_buffer_room(bytes, size + 1);
    GP_TRY(room ? check_nvrtc(output->get(program, room)) : bytes->status);
    bytes->length = size;
    return GP_OK;
}

static int create(const struct gp_kernel_source *source, void **program)
{
    const char *names[MAX_HEADERS];
    const char *texts[MAX_HEADERS];
    int count = 0;
    for (const char *name = source->headers; *name && count < MAX_HEADERS; count++) {
        names[count] = name;
        texts[count] = name + strlen(name) + 1;
        name = texts[count] + strlen(texts[count]) + 1;
    }
    return check_nvrtc(nvrtc.create(program, source->text, "kernel.cu", count, texts, names));
}

int gp_compile(const struct gp_kernel_source *source, int capability, bool as_ptx,
               struct gp_buffer *code)
{
    char architecture[32];
    snprintf(architecture, sizeof architecture, "-arch=%s_%d", as_ptx ? "compute" : "sm",
             capability);
    const char *const options[] = {architecture, "--std=c++17", "--fmad=false",
                                   "--no-source-include", "--disable-warnings"};
    void *program = NULL;
    GP_TRY(load_nvrtc());
    GP_TRY(create(source, &program));
    int status = check_nvrtc(nvrtc.compile(program, GP_COUNT_OF(options), options));
    if (status == GP_OK) {
        status = fetch(program, as_ptx ? &nvrtc.ptx : &nvrtc.cubin, code);
    } else if (fetch(program, &nvrtc.log, code) == GP_OK) {
        gp_set_message("%s: %s", gp_message(), code->bytes);
    }
    nvrtc.destroy(&program);
    return status;
}

static int load(struct gp_kernel *kernel, const struct gp_kernel_source *source, int capability,
                bool as_ptx)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer code = {0};
    GP_TRY(gp_compile(source, capability, as_ptx, &code));
    return check_driver(driver.load(&kernel->module, code.bytes), "loading a kernel");
}

int gp_kernel_build(struct gp_kernel *kernel, const struct gp_kernel_source *source)
{
    const double started = gp_now();
    *kernel = (struct gp_kernel){0};
    GP_TRY(gp_library_load(&driver_library));
    /* For a GPU that is newer than NVRTC, the driver makes the machine code. */
    if (load(kernel, source, gp_device_properties()->capability, false) != GP_OK) {
        GP_TRY(load(kernel, source, COMMON_CAPABILITY, true));
    }
    GP_TRY(check_driver(driver.find(&kernel->function, kernel->module, source->entry),
                        "loading a kernel"));
    gp_verbose("compiling: %.3g s", gp_now() - started);
    return GP_OK;
}

int gp_kernel_launch(const struct gp_kernel *kernel, unsigned blocks, unsigned threads,
                     void *argument)
{
    return check_driver(
        driver.launch(kernel->function, blocks, 1, 1, threads, 1, 1, 0, NULL, &argument, NULL),
        "launching a kernel");
}

void gp_kernel_free(struct gp_kernel *kernel)
{
    if (kernel->module) {
        driver.unload(kernel->module);
    }
    *kernel = (struct gp_kernel){0};
}
