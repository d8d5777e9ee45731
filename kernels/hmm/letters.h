/* Turns text whose symbols are single bytes into their codes, as far as it is that simple. */
#ifndef GP_HMM_LETTERS_H
#define GP_HMM_LETTERS_H

#include "kernels/common/portable.h"

enum { GP_HMM_NO_CODE = 255 };

/* The text ends in 64 zero bytes, which have no code, and 64 symbols past the last may be spoilt.
 */
struct gp_hmm_cursor {
    const char *at;
    uint8_t *symbols;
    uint64_t line;
};

struct gp_hmm_letters_kernels {
    /* Letters that run together; with `over_lines`, line ends are passed and counted. */
    void (*joined)(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool over_lines);
    /* Letters that each have one space after them, or with `over_lines` a line end. */
    void (*spaced)(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool over_lines);
};

GP_SIMD_DECLARE(struct gp_hmm_letters_kernels, gp_hmm_letters);

#endif
