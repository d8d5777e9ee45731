/* A model of up to four states and four symbols, such as DNA's, takes four steps at once from a
 * table of their matrices. Two such matrices stand in for a step's e and A in the proof of hmm.h:
 * their entries are raised to FLOOR too, and the scale is set and watched after every second one.
 */
#ifndef GP_KERNELS_HMM_KMER_H
#define GP_KERNELS_HMM_KMER_H

#include "kernels/common/portable.h"

enum {
    GP_HMM_WORD_STATES = 4,
    GP_HMM_WORD_SYMBOLS = 4,
    /* The first matrices are those of the words, two bits a symbol with the first lowest. */
    GP_HMM_WORD_COUNT = 256,
    /* Then come those of single steps. The last symbol is a fifth: no observation. */
    GP_HMM_NO_STEP = GP_HMM_WORD_COUNT + GP_HMM_WORD_SYMBOLS + 1,
    GP_HMM_WORD_MATRICES
};

/* A word's bytes have this bit only where there was no observation. */
#define GP_HMM_WORD_GAPS 0x04040404u

struct gp_hmm_words {
    double by_rows[GP_HMM_WORD_MATRICES][GP_HMM_WORD_STATES][GP_HMM_WORD_STATES];
    double by_columns[GP_HMM_WORD_MATRICES][GP_HMM_WORD_STATES][GP_HMM_WORD_STATES];
};

/* The matrix for four symbols without a gap, the first in the low byte. */
GP_INLINE int gp_hmm_word_index(uint32_t word)
{
    return (int)(word * 0x01041040u >> 24);
}

#endif
