/* A model of up to four states and four symbols, such as DNA's, takes four steps at once from a
 * table of their matrices. Two such matrices stand in for a step's e and A in the proof of hmm.h:
 * their entries are raised to FLOOR too, and the scale is set and watched after every second one.
 */
#ifndef GP_KERNELS_HMM_KMER_H
#define GP_KERNELS_HMM_KMER_H

#include "kernels/common/portable.h"

enum {
    GP_HMM_KMER_STATES = 4,
    GP_HMM_KMER_SYMBOLS = 4,
    /* The first matrices are those of the words, two bits a symbol with the first lowest. */
    GP_HMM_KMER_COUNT = 256,
    /* Then come those of single steps. The last symbol is a fifth: no observation. */
    GP_HMM_IDENTITY = GP_HMM_KMER_COUNT + GP_HMM_KMER_SYMBOLS + 1,
    GP_HMM_KMER_MATRICES
};

/* A word's bytes have this bit only where there was no observation. */
#define GP_HMM_KMER_MISSING 0x04040404u

struct gp_hmm_kmer_table {
    double by_rows[GP_HMM_KMER_MATRICES][GP_HMM_KMER_STATES][GP_HMM_KMER_STATES];
    double by_columns[GP_HMM_KMER_MATRICES][GP_HMM_KMER_STATES][GP_HMM_KMER_STATES];
};

/* The matrix for four symbols without a gap, the first in the low byte. */
GP_INLINE int gp_hmm_word_index(uint32_t symbols)
{
    return (int)(symbols * 0x01041040u >> 24);
}

#endif
