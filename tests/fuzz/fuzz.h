/* What the libFuzzer targets share. A parser may refuse its input, but then with a message; it may
 * not crash, leak, hang or take memory out of proportion. */
#pragma once

#include "lib/base/log.h"
#include "lib/base/parallel.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void fuzz_require(bool holds)
{
    if (!holds) {
        abort();
    }
}

/* The path of a file that holds these bytes, until the next call. */
static inline const char *fuzz_file(const uint8_t *bytes, size_t size)
{
    static char path[32];
    static int descriptor = -1;
    if (descriptor < 0) {
        gp_log_configure("fuzz", true, false);
        gp_set_threads(1);
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    fuzz_require(ftruncate(descriptor, 0) == 0 &&
                 pwrite(descriptor, bytes, size, 0) == (ssize_t)size);
    gp_set_message("%s", "");
    return path;
}

static inline bool fuzz_succeeded(int status)
{
    fuzz_require(status == GP_OK || ((status == GP_FAILED || status == GP_USAGE) && *gp_message()));
    return status == GP_OK;
}
