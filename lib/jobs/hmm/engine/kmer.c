/* Makes the table of kernels/hmm/kmer.h. */
#include "lib/jobs/hmm/engine/tables.h"

enum { SIDE = GP_HMM_WORD_STATES, SYMBOLS = GP_HMM_WORD_SYMBOLS };

/* No model of true probabilities comes near this. Past it the kernels' proof would not hold. */
#define LARGEST_ENTRY 16.0

struct matrix {
    struct gp_wide rows[SIDE][SIDE];
};

static struct matrix single_step(const struct gp_hmm_chain *chain, int symbol)
{
    struct matrix matrix;
    for (int from = 0; from < SIDE; from++) {
        for (int to = 0; to < SIDE; to++) {
            matrix.rows[from][to] =
                from < chain->states && to < chain->states && symbol < chain->symbols
                    ? gp_wide_product(chain->wide_by_symbol[symbol * chain->states + from],
                                      chain->wide_transitions[from * chain->stride + to])
                    : gp_widen(0, 0);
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

/* Returns whether its entries are small enough. */
static bool enter(struct gp_hmm_words *words, int index, struct matrix matrix)
{
    bool fits = true;
    for (int from = 0; from < SIDE; from++) {
        for (int to = 0; to < SIDE; to++) {
            const struct gp_wide exact = matrix.rows[from][to];
            const double entry =
                exact.mantissa > 0 ? gp_larger(gp_narrow(exact, 0), GP_HMM_FLOOR) : 0;
            words->by_rows[index][from][to] = entry;
            words->by_columns[index][to][from] = entry;
            fits &= entry <= LARGEST_ENTRY;
        }
    }
    return fits;
}

bool gp_hmm_words_make(struct gp_hmm_words *words, const struct gp_hmm_chain *chain)
{
    struct matrix pairs[SYMBOLS * SYMBOLS];
    bool fits = true;
    for (int symbol = 0; symbol <= SYMBOLS; symbol++) {
        fits &= enter(words, GP_HMM_WORD_COUNT + symbol, single_step(chain, symbol));
    }
    for (int pair = 0; pair < SYMBOLS * SYMBOLS; pair++) {
        const struct matrix second = single_step(chain, pair / SYMBOLS);
        pairs[pair] = product(single_step(chain, pair % SYMBOLS), &second);
    }
    for (int word = 0; word < GP_HMM_WORD_COUNT; word++) {
        fits &=
            enter(words, word,
                  product(pairs[word % (SYMBOLS * SYMBOLS)], &pairs[word / (SYMBOLS * SYMBOLS)]));
    }
    for (int state = 0; state < SIDE; state++) {
        words->by_rows[GP_HMM_NO_STEP][state][state] = 1;
        words->by_columns[GP_HMM_NO_STEP][state][state] = 1;
    }
    return fits;
}
