#include "lib/io/bulk.h"

#include "kernels/common/vector.h"
#include "lib/base/numbers/scan.h"
#include "lib/io/dialect.h"

typedef GP_VECTOR_OF(unsigned char) lane_bytes;

#include "lib/io/bulk_split.inc"

#if GP_LANES >= 4

#include "lib/io/bulk_convert.inc"

#else

/* Without fused multiplication, one number at a time is faster. */
static struct gp_converted convert(struct gp_spans spans, char point, double *values)
{
    struct gp_converted converted = {false, false};
    for (size_t index = 0; index < spans.count; index++) {
        bool has_point = false;
        const char *start = spans.text + spans.befores[index] + 1;
        if (gp_scan_number(start, point, &values[index], &has_point) ==
            spans.text + spans.ends[index]) {
            converted.any_point |= has_point;
        } else {
            values[index] = NAN;
            converted.any_rejected = true;
        }
    }
    return converted;
}

#endif

const struct gp_bulk_kernels GP_SIMD_TABLE(gp_bulk_kernels) = {split_fields, plain_length,
                                                               drop_carriage_returns, convert};
