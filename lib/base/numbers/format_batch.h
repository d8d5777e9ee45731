/* Formats a batch of doubles with SIMD. The text is the same as gp_format_real's. */
#pragma once

#include "kernels/common/portable.h"
#include "lib/base/numbers/format.h"

enum { GP_FORMAT_BATCH_SIZE = 128, GP_FORMAT_TEXT_WORDS = 3 };

/* A value's layout holds the length of its digits and point, these flags, and from bit 32 its
 * decimal exponent. A layout of 0 means that the caller must use gp_format_real instead. */
enum { GP_LAYOUT_LENGTH = 0xff, GP_LAYOUT_NEGATIVE = 0x100, GP_LAYOUT_EXPONENT = 0x200 };

struct gp_format_batch {
    _Alignas(64) uint64_t words[GP_FORMAT_TEXT_WORDS][GP_FORMAT_BATCH_SIZE]; /* 8 characters each */
    uint64_t layouts[GP_FORMAT_BATCH_SIZE];
};

struct gp_format_functions {
    /* At most GP_FORMAT_BATCH_SIZE values. Cells that hold no double may be among them: they cause
     * no trap or slowdown, and their results are simply not read. */
    void (*format)(const void *values, size_t count, int digits, struct gp_format_batch *batch);
};

GP_SIMD_DECLARE(struct gp_format_functions, gp_format_cpu);

/* Writes a value whose layout is not 0. The rules of format.h apply to `text`. */
static inline char *gp_format_from_batch(char *text, const struct gp_format_batch *batch,
                                         size_t index)
{
    const uint64_t layout = batch->layouts[index];
    *text = '-';
    text += (layout & GP_LAYOUT_NEGATIVE) != 0;
    GP_UNROLL
    for (size_t word = 0; word < GP_FORMAT_TEXT_WORDS; word++) {
        memcpy(text + sizeof(uint64_t) * word, &batch->words[word][index], sizeof(uint64_t));
    }
    text += layout & GP_LAYOUT_LENGTH;
    return layout & GP_LAYOUT_EXPONENT ? gp_format_exponent(text, (int32_t)(layout >> 32)) : text;
}
