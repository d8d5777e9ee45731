#include "kernels/walkers/sources.h"

/* These headers keep include guards, which NVRTC honours whatever its version. */
#define EMBED(path) ".asciz \"" path "\"\n.incbin \"" path "\"\n.byte 0\n"

/* clang-format off */
__asm__(".pushsection .rodata\n"
        ".globl gp_walk_sources\n"
        "gp_walk_sources:\n"
        EMBED("kernels/common/elementary.h")
        EMBED("kernels/common/elementary.inc")
        EMBED("kernels/common/generic.h")
        EMBED("kernels/common/philox.h")
        EMBED("kernels/common/portable.h")
        EMBED("kernels/common/variates.h")
        EMBED("kernels/common/variates.inc")
        EMBED("kernels/expression/functions.h")
        EMBED("kernels/expression/functions.inc")
        EMBED("kernels/expression/repair.cuh")
        EMBED("kernels/langevin/step.h")
        EMBED("kernels/langevin/step.inc")
        EMBED("kernels/walkers/noise.cuh")
        EMBED("kernels/walkers/walk.cuh")
        EMBED("kernels/walkers/walkers.h")
        ".byte 0\n"
        ".popsection\n");
/* clang-format on */
