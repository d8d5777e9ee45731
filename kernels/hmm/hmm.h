/* One recurrence serves every HMM tool. The state vector v, the weight of each state before a step
 * is observed, becomes (v o e) A, where e holds the step's emission likelihoods and o multiplies
 * entry by entry. That is the forward algorithm. Run from the end with A transposed it is the
 * backward algorithm, and with (max, +) in place of (+, *) it is Viterbi's.
 *
 * The fast kernels work in plain doubles and prove their own result. Nonzero factors in e and A are
 * floored at FLOOR, so a 0 is always a true 0. With the largest entry of v scaled to 2^TOP, the
 * floor adds at most 2 N 2^TOP FLOOR to an entry: under 2^-56 of any entry that reaches LOW. A
 * chunk in which an entry falls between 0 and LOW is said to underflow, and is redone by the
 * extended-range kernel, where each entry has its own exponent. */
#pragma once

#include "kernels/common/gpu_properties.h"
#include "kernels/hmm/emission.h"
#include "kernels/hmm/kmer.h"

#define GP_HMM_FLOOR 0x1p-590
#define GP_HMM_LOW 0x1p190
#define GP_HMM_UNIT 0x1p700 /* 2^TOP */
#define GP_HMM_LARGEST_FACTOR 256.0

enum {
    GP_HMM_TOP = 700,
    GP_HMM_LOW_EXPONENT = 190,
    GP_HMM_FLOOR_EXPONENT = -590,
    GP_HMM_MAX_PAIR_EXPONENT = 450, /* two factors under 2^this can be multiplied and summed */
    GP_HMM_PANEL = 4,
    GP_HMM_SMALL_N = 8,   /* the most states for which a whole step stays in registers */
    GP_HMM_MEDIUM_N = 128 /* the most for which A fits in a thread block's registers */
};

/* A block-sparse matrix: panels of GP_HMM_PANEL columns, each holding only its nonzero rows, called
 * entries. With a small N every row is kept. */
struct gp_hmm_panels {
    const uint32_t *starts; /* each panel's first entry, then the total */
    const uint32_t *rows;
    const double *values; /* GP_HMM_PANEL per entry */
};

/* A model prepared for one direction of time. With `viterbi`, factors are log scores. */
struct gp_hmm_chain {
    int states;
    int stride;    /* N padded with zeros: the length of vectors and rows of emissions */
    int increment; /* of the step index: 1 forward, -1 backward */
    bool viterbi;
    struct gp_hmm_panels panels;
    const double *transitions; /* A as in the model */
    /* For a small N without `viterbi`: [from][to] in the chain's direction, `stride` square. */
    const struct gp_extended *exact_transitions;
    struct gp_hmm_emitter emitter;
    /* Emission tables, if the symbols fit in a byte. The last is a missing observation. */
    int symbols;
    const double *by_symbol;                   /* [symbol][stride], floored */
    const struct gp_extended *exact_by_symbol; /* [symbol][state] */
    const struct gp_hmm_kmer_table *kmers;     /* null unless kmer.h applies */
};

/* Observations: one byte per symbol, or else rows of the emitter's width. */
struct gp_hmm_steps {
    const uint8_t *symbols;
    const double *values;
};

/* One or more consecutive steps from `first`, in the chain's direction. */
struct gp_hmm_chunk {
    uint32_t first;
    uint32_t length;
    int32_t from; /* the index of its starting vector in the job's `vectors` */
    int32_t to;   /* the index for its last vector, or -1 to discard it */
};

struct gp_hmm_result {
    double power; /* the last vector and the total are to be multiplied by 2^power */
    double total; /* the sum of v o e at the last step; with `viterbi`, its best state or -1 */
    bool underflow;
};

/* What is stored for each step; any may be null. An entry of a row that is below LOW is encoded as
 * the negative number log2(entry / LOW). */
struct gp_hmm_trellis {
    double *rows;       /* [step][state]: v */
    double *powers;     /* each row is to be multiplied by 2^power */
    char *backpointers; /* see gp_hmm_backpointer */
    uint32_t
        spacing; /* if not 0, `rows` has only the checkpoints: steps that are multiples of it */
};

struct gp_hmm_job {
    struct gp_hmm_steps steps;
    const struct gp_hmm_chunk *chunks;
    size_t count;
    double *vectors;
    struct gp_hmm_result *results;
    struct gp_hmm_trellis trellis;
};

/* A step has a backpointer for each next state: with a small N, 4 bits of one uint32_t, and
 * otherwise a uint16_t. */
GP_INLINE size_t gp_hmm_backpointer_bytes(int states)
{
    return states <= GP_HMM_SMALL_N ? sizeof(uint32_t) : states * sizeof(uint16_t);
}

/* The best state at `step`, given the state at the next step. */
GP_INLINE size_t gp_hmm_backpointer(const void *backpointers, int states, size_t step, size_t next)
{
    return states <= GP_HMM_SMALL_N ? ((const uint32_t *)backpointers)[step] >> 4 * next & 15
                                    : ((const uint16_t *)backpointers)[step * states + next];
}

GP_INLINE double gp_hmm_floored(double factor)
{
    return factor > 0 && factor < GP_HMM_FLOOR ? GP_HMM_FLOOR : factor;
}

GP_INLINE bool gp_hmm_underflows(double entry)
{
    return entry > 0 && entry < GP_HMM_LOW;
}

/* row = row * matrix, for a small N. `size`, the side of the matrix, must be a constant. */
GP_INLINE void gp_hmm_multiply_row(struct gp_extended *row, const struct gp_extended *matrix,
                                   int size)
{
    struct gp_extended sums[GP_HMM_SMALL_N];
    GP_UNROLL
    for (int to = 0; to < size; to++) {
        double top = -INFINITY;
        double sum = 0;
        GP_UNROLL
        for (int from = 0; from < size; from++) {
            top = gp_larger(row[from].exponent + matrix[from * size + to].exponent, top);
        }
        GP_UNROLL
        for (int from = 0; from < size; from++) {
            const struct gp_extended factor = matrix[from * size + to];
            sum += row[from].mantissa * factor.mantissa *
                   gp_power_of_two(row[from].exponent + factor.exponent - top);
        }
        sums[to] = gp_extend(sum, top);
    }
    GP_UNROLL
    for (int to = 0; to < size; to++) {
        row[to] = sums[to];
    }
}

/* The same for any stride of a small N. */
GP_INLINE void gp_hmm_multiply_vector(struct gp_extended *row, const struct gp_extended *matrix,
                                      int stride)
{
    if (stride == 2) {
        gp_hmm_multiply_row(row, matrix, 2);
    } else if (stride == 4) {
        gp_hmm_multiply_row(row, matrix, 4);
    } else {
        gp_hmm_multiply_row(row, matrix, GP_HMM_SMALL_N);
    }
}

/* value / 2^exponent as an entry of a trellis row. */
GP_INLINE double gp_hmm_encode(struct gp_extended value, double exponent)
{
    const double height = value.exponent - exponent - GP_HMM_LOW_EXPONENT;
    if (height >= 0 || value.mantissa == 0) {
        return gp_to_double(value, exponent);
    }
    const double encoded = height + gp_log(value.mantissa) * (1 / GP_LN2);
    return encoded < 0 ? encoded : GP_HMM_LOW;
}

GP_INLINE struct gp_extended gp_hmm_decode(double entry)
{
    if (entry >= 0) {
        return gp_extend(entry, 0);
    }
    const double whole = floor(entry);
    return gp_extend(gp_exp((entry - whole) * GP_LN2), whole + GP_HMM_LOW_EXPONENT);
}

/* Writes ln(e / 2^power) for one observation, or with `viterbi` its scores. Returns the power. */
GP_INLINE double gp_hmm_scaled_logs(const struct gp_hmm_chain *chain, const double *row,
                                    double *logs)
{
    double power = 0;
    const double rest = gp_split_log(gp_hmm_log_emissions(&chain->emitter, row, logs), &power);
    for (int state = 0; state < chain->states; state++) {
        logs[state] = chain->viterbi ? gp_hmm_score_of_log(logs[state]) : logs[state] + rest;
    }
    for (int state = chain->states; state < chain->stride; state++) {
        logs[state] = -INFINITY;
    }
    return power;
}

GP_INLINE double gp_hmm_floored_exp(double logarithm)
{
    return logarithm > -INFINITY ? gp_larger(gp_exp(logarithm), GP_HMM_FLOOR) : 0;
}
