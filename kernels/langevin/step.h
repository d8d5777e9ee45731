/* The update that walkers and the melt share: Leimkuhler and Matthews's step for overdamped
 * Langevin dynamics, as gp_langevin_step and, in a *_simd.c file, gp_vector_langevin_step. */
#ifndef GP_LANGEVIN_STEP_H
#define GP_LANGEVIN_STEP_H

#define GP_GENERIC_BODY "kernels/langevin/step.inc"
#include "kernels/common/generic.h"

#endif
