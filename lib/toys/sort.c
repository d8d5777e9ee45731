/* A radix sort from the lowest digit up. */
#include "lib/toys/sort.h"

#include "kernels/common/portable.h"
#include "lib/core/memory.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

/* With the sign bit flipped, and all the bits of a negative number, doubles order as integers. */
static size_t digit_of(double value, int shift)
{
    const uint64_t bits = gp_to_bits(value);
    return (bits ^ (bits >> 63 ? UINT64_MAX : UINT64_C(1) << 63)) >> shift & (DIGITS - 1);
}

static void distribute(const double *from, double *to, size_t count, int shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t index = 0; index < count; index++) {
        places[digit_of(from[index], shift) + 1]++;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        places[digit + 1] += places[digit];
    }
    for (size_t index = 0; index < count; index++) {
        to[places[digit_of(from[index], shift)]++] = from[index];
    }
}

int gp_sort_doubles(double *values, size_t count)
{
    double *spare = NULL;
    GP_TRY(GP_ALLOCATE(spare, count));
    for (int shift = 0; shift < 64; shift += 2 * DIGIT_BITS) {
        distribute(values, spare, count, shift);
        distribute(spare, values, count, shift + DIGIT_BITS);
    }
    free(spare);
    return GP_OK;
}
