/* Geometrically spaced points, with the same bits on every machine. */
#pragma once

#include "lib/base/numbers/decimal.h"

/* Sets points[i], for i from 0 to `steps`, to the double nearest low (high / low)^(i / steps), as
 * worked out to 100 bits. The ends must be positive, rising and within the range of doubles. */
void gp_geometric_points(const struct gp_decimal *low, const struct gp_decimal *high,
                         uint32_t steps, double *points);
