/* Builds the table of transfer matrices of kernels/hmm/kmer.h. */
#include "lib/jobs/hmm/engine/tables.h"

enum { SIDE = GP_HMM_KMER_STATES, SYMBOLS = GP_HMM_KMER_SYMBOLS };

/* The kernels' error bound holds up to this. No model of true probabilities comes near it. */
#define MAX_ENTRY 16.0

struct matrix {
    struct gp_extended rows[SIDE][SIDE];
};

static struct matrix single_step(const struct gp_hmm_chain *chain, int symbol)
{
    struct matrix matrix;
    for (int from = 0; from < SIDE; from++) {
        for (int to = 0; to < SIDE; to++) {
            matrix.rows[from][to] =
                from < chain->states && to < chain->states && symbol < chain->symbols
                    ? gp_extended_product(chain->exact_by_symbol[symbol * chain->states + from],
                                          chain->exact_transitions[from * chain->stride + to])
                    : gp_extend(0, 0);
        }
    }
    return matrix;
}

static struct matrix product(struct matrix left, const struct matrix *right)
{
    for (int row = 0; row < SIDE; row++) {
        gp_hmm_multiply_row(left.rows[row], &right->rows[0][0], SIDE);
    }
    return left;
}

/* Floors the matrix and stores it. Returns whether its entries are within MAX_ENTRY. */
static bool store_matrix(struct gp_hmm_kmer_table *kmers, int index, struct matrix matrix)
{
    bool fits = true;
    for (int from = 0; from < SIDE; from++) {
        for (int to = 0; to < SIDE; to++) {
            const struct gp_extended exact = matrix.rows[from][to];
            const double entry =
                exact.mantissa > 0 ? gp_larger(gp_to_double(exact, 0), GP_HMM_FLOOR) : 0;
            kmers->by_rows[index][from][to] = entry;
            kmers->by_columns[index][to][from] = entry;
            fits &= entry <= MAX_ENTRY;
        }
    }
    return fits;
}

bool gp_hmm_kmer_table_make(struct gp_hmm_kmer_table *kmers, const struct gp_hmm_chain *chain)
{
    struct matrix pairs[SYMBOLS * SYMBOLS];
    bool fits = true;
    for (int symbol = 0; symbol <= SYMBOLS; symbol++) {
        fits &= store_matrix(kmers, GP_HMM_KMER_COUNT + symbol, single_step(chain, symbol));
    }
    for (int pair = 0; pair < SYMBOLS * SYMBOLS; pair++) {
        const struct matrix second = single_step(chain, pair / SYMBOLS);
        pairs[pair] = product(single_step(chain, pair % SYMBOLS), &second);
    }
    for (int kmer = 0; kmer < GP_HMM_KMER_COUNT; kmer++) {
        fits &= store_matrix(
            kmers, kmer,
            product(pairs[kmer % (SYMBOLS * SYMBOLS)], &pairs[kmer / (SYMBOLS * SYMBOLS)]));
    }
    for (int state = 0; state < SIDE; state++) {
        kmers->by_rows[GP_HMM_IDENTITY][state][state] = 1;
        kmers->by_columns[GP_HMM_IDENTITY][state][state] = 1;
    }
    return fits;
}
