/* Loading on first use, with the C library's mathematics standing in for a CUDA library. */
#include "lib/device/library.h"
#include "tests/unit/check.h"

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    double (*cube_root)(double) = NULL;
    const struct gp_symbol symbols[] = {{"cbrt", (void *)&cube_root},
                                        {"absent", (void *)&cube_root}};

    struct gp_library missing = {"cuNone", "libnone.so.12", "libnone.so.13", symbols, 1, false};
    CHECK(gp_library_load(&missing) == GP_GPU_FAILED);
    CHECK(strstr(gp_message(), "needs cuNone") && strstr(gp_message(), "libnone.so.12"));

    struct gp_library found = {"libm", "libm.so.6", "libnone.so.13", symbols, 2, false};
    CHECK(gp_library_load(&found) == GP_GPU_FAILED && strstr(gp_message(), "lacks absent"));
    found.symbol_count = 1;
    CHECK_OK(gp_library_load(&found));
    CHECK(cube_root && cube_root(8) == 2);
    return check_finish();
}
