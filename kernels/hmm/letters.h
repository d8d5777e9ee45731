/* SIMD kernels that turn text whose symbols are single bytes, as in FASTA, into symbol numbers.
 * They stop at the first byte that has no entry in the table `codes`, and leave it to the caller.
 */
#pragma once

#include "kernels/common/portable.h"

enum { GP_HMM_NO_CODE = 255 };

/* The text must end in 64 zero bytes, which have no code. Up to 64 bytes past the last symbol may
 * be overwritten. */
struct gp_hmm_cursor {
    const char *at;
    uint8_t *symbols;
    uint64_t line;
};

struct gp_hmm_letters_kernels {
    /* Letters that run together; with `across_lines`, line ends are passed and counted. */
    void (*encode_run)(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool across_lines);
    /* Letters that each have one space after them, or with `across_lines` a line end. */
    void (*encode_spaced)(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool across_lines);
};

GP_SIMD_DECLARE(struct gp_hmm_letters_kernels, gp_hmm_letters);
