#include "lib/device/library.h"

#include "lib/base/status.h"
#include "lib/device/runtime.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *open_under(const char *root, const char *file)
{
    static const char *const folders[] = {"lib64", "lib"};
    void *handle = NULL;
    for (size_t index = 0; root && *root == '/' && !handle && index < GP_COUNT_OF(folders);
         index++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s/%s", root, folders[index], file) < PATH_MAX) {
            handle = dlopen(path, RTLD_LAZY);
        }
    }
    return handle;
}

static void *open_file(const char *file)
{
    /* A stray colon in $LD_LIBRARY_PATH sends the loader to the working directory. */
    const bool may_load_from_cwd = getenv("LD_LIBRARY_PATH") && access(file, F_OK) == 0;
    void *handle = may_load_from_cwd ? NULL : dlopen(file, RTLD_LAZY);
    const char *const roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (size_t index = 0; !handle && index < GP_COUNT_OF(roots); index++) {
        handle = open_under(roots[index], file);
    }
    return handle;
}

int gp_library_load(struct gp_library *library)
{
    if (library->is_loaded) {
        return GP_OK;
    }
    const bool built_with_12 = gp_gpu.name && strstr(gp_gpu.name, "cuda 12");
    const char *first = built_with_12 ? library->for_cuda_12 : library->for_cuda_13;
    const char *second = built_with_12 ? library->for_cuda_13 : library->for_cuda_12;
    void *handle = open_file(first);
    handle = handle ? handle : open_file(second);
    if (!handle) {
        return GP_FAIL_GPU("the GPU needs %s, and neither %s nor %s can be loaded; set CUDA_HOME "
                           "or LD_LIBRARY_PATH",
                           library->name, first, second);
    }
    for (size_t index = 0; index < library->symbol_count; index++) {
        const struct gp_symbol *symbol = &library->symbols[index];
        void *address = dlsym(handle, symbol->name);
        if (!address) {
            dlclose(handle);
            return GP_FAIL_GPU("this machine's %s lacks %s", library->name, symbol->name);
        }
        memcpy(symbol->pointer_address, &address, sizeof address);
    }
    library->is_loaded = true;
    return GP_OK;
}

void gp_library_load_beside(const struct gp_library *library, const char *file)
{
    void *address = NULL;
    Dl_info found;
    memcpy(&address, library->symbols[0].pointer_address, sizeof address);
    if (!dladdr(address, &found) || found.dli_fname[0] != '/') {
        return;
    }
    const int folder_length = (int)(strrchr(found.dli_fname, '/') - found.dli_fname);
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%.*s/%s", folder_length, found.dli_fname, file) < PATH_MAX) {
        dlopen(path, RTLD_LAZY);
    }
}
