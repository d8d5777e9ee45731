/* log, exp, sine and cosine that give the same bits on every processor and GPU, as the system's do
 * not. Each is within 2 units in the last place. Seeded output depends on these bits, so
 * the arithmetic in elementary.inc must never change. */
#ifndef GP_COMMON_ELEMENTARY_H
#define GP_COMMON_ELEMENTARY_H

#define GP_PI 0x1.921fb54442d18p+1
#define GP_LN2 0x1.62e42fefa39efp-1
#define GP_LN2_REST 0x1.abc9e3b39803fp-56

/* Adding this rounds to an integer, which then stands in the low bits. */
#define GP_ROUNDER 0x1.8p52

#define GP_GENERIC_BODY "kernels/common/elementary.inc"
#include "kernels/common/generic.h"

#endif
