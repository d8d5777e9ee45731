/* A model of up to four states and four symbols, such as DNA's, takes four steps at once from a
 * table of each 4-mer's transfer matrix. Two such matrices play the part of a step's e and A in the
 * proof of hmm.h: their entries are floored too, and v is rescaled and checked after every two. */
#pragma once

#include "kernels/common/portable.h"

enum {
    GP_HMM_KMER_STATES = 4,
    GP_HMM_KMER_SYMBOLS = 4,
    /* The 4-mers' matrices come first, indexed by two bits a symbol with the first lowest. */
    GP_HMM_KMER_COUNT = 256,
    /* Then come single steps, with a fifth symbol for a missing observation, and the identity. */
    GP_HMM_IDENTITY = GP_HMM_KMER_COUNT + GP_HMM_KMER_SYMBOLS + 1,
    GP_HMM_KMER_MATRICES
};

/* Of four symbols in a word, only a missing observation has one of these bits. */
#define GP_HMM_KMER_MISSING 0x04040404u

struct gp_hmm_kmer_table {
    double by_rows[GP_HMM_KMER_MATRICES][GP_HMM_KMER_STATES][GP_HMM_KMER_STATES];
    double by_columns[GP_HMM_KMER_MATRICES][GP_HMM_KMER_STATES][GP_HMM_KMER_STATES];
};

/* The table index of four symbols, none missing, with the first in the low byte. */
GP_INLINE int gp_hmm_kmer_index(uint32_t symbols)
{
    return (int)(symbols * 0x01041040u >> 24);
}
