/* Many doubles to text at once, with vectors. The text is gp_format_real's. */
#ifndef GP_BASE_NUMBERS_FORMAT_BATCH_H
#define GP_BASE_NUMBERS_FORMAT_BATCH_H

#include "kernels/common/portable.h"
#include "lib/base/numbers/format.h"

enum { GP_SPELLINGS = 128, GP_SPELLING_WORDS = 3 };

/* A shape is 0 for a value that is left to gp_format_real. Else it is the length of the words'
 * text, these flags, and from bit 32 the decimal exponent. */
enum { GP_SHAPE_LENGTH = 0xff, GP_SHAPE_NEGATIVE = 0x100, GP_SHAPE_EXPONENT = 0x200 };

struct gp_spellings {
    _Alignas(64) uint64_t words[GP_SPELLING_WORDS][GP_SPELLINGS];
    uint64_t shapes[GP_SPELLINGS];
};

struct gp_spelling_functions {
    /* At most GP_SPELLINGS values. Any bits will do, at no cost. */
    void (*spell)(const void *values, size_t count, int digits, struct gp_spellings *spellings);
};

GP_SIMD_DECLARE(struct gp_spelling_functions, gp_spelling_cpu);

/* As the functions of format.h, for a shape that is not 0. */
static inline char *gp_format_spelled(char *text, const struct gp_spellings *spellings,
                                      size_t index)
{
    const uint64_t shape = spellings->shapes[index];
    *text = '-';
    text += (shape & GP_SHAPE_NEGATIVE) != 0;
    GP_UNROLL
    for (size_t word = 0; word < GP_SPELLING_WORDS; word++) {
        memcpy(text + sizeof(uint64_t) * word, &spellings->words[word][index], sizeof(uint64_t));
    }
    text += shape & GP_SHAPE_LENGTH;
    return shape & GP_SHAPE_EXPONENT ? gp_format_exponent(text, (int32_t)(shape >> 32)) : text;
}

#endif
