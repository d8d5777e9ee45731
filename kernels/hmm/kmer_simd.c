/* The fast CPU kernel for a model with a table of words, going forward and keeping no trail. A
 * run's vector fills one register, and a few runs take turns to hide the wait for each product. */
#include "kernels/hmm/simd.h"

enum { SIDE = GP_HMM_WORD_STATES, LANES = 4, TWO_WORDS = 8 };

struct lane {
    gp_quad vector;
    gp_quad least;          /* just under the least entries so far that were not 0 */
    gp_quad_bits exponents; /* the sum of those taken out, as stored: with their bias */
    const uint8_t *at;
    uint32_t left; /* 0 in an idle lane */
    int64_t scalings;
    size_t run;
};

/* Puts each of the vector's entries in all places of a quad. */
GP_INLINE void spread(const gp_quad *vector, gp_quad *entries)
{
    GP_UNROLL
    for (int state = 0; state < SIDE; state++) {
        entries[state] = (*vector)[state] - (gp_quad){0};
    }
}

GP_INLINE void multiply(const gp_quad *entries, const struct gp_hmm_words *words, int index,
                        gp_quad *product)
{
    const gp_quad *rows = (const gp_quad *)words->by_rows[index];
    *product = GP_QUAD_MULTIPLY_ADD(entries[1], rows[1], entries[0] * rows[0]) +
               GP_QUAD_MULTIPLY_ADD(entries[3], rows[3], entries[2] * rows[2]);
}

/* Counts the power of two that brings the largest of the entries to 2^TOP, and gives it. */
GP_INLINE void find_scale(struct lane *lane, const gp_quad *entries, gp_quad *scale)
{
    const gp_quad upper = GP_QUAD_LARGER(entries[0], entries[1]);
    const gp_quad lower = GP_QUAD_LARGER(entries[2], entries[3]);
    const gp_quad either = GP_QUAD_LARGER(upper, lower);
    const gp_quad_bits exponent =
        (gp_quad_bits)GP_QUAD_LARGER(either, GP_HMM_LOW - (gp_quad){0}) >> 52;
    lane->exponents += exponent;
    *scale = (gp_quad)((2046 + GP_HMM_TOP - exponent) << 52);
}

/* Multiplies each of `count` lanes by two of the table's matrices, and by a scale. Returns the
 * first lane's scale. The lanes take turns at each stage, so that the processor sees their work
 * together. */
GP_INLINE double add_two(struct lane *lanes, int count, const struct gp_hmm_words *words,
                         const int *firsts, const int *seconds)
{
    gp_quad entries[SIDE];
    gp_quad scales[LANES];
    gp_quad halfway[LANES];
    GP_UNROLL
    for (int index = 0; index < count; index++) {
        spread(&lanes[index].vector, entries);
        multiply(entries, words, firsts[index], &halfway[index]);
        find_scale(&lanes[index], entries, &scales[index]);
    }
    GP_UNROLL
    for (int index = 0; index < count; index++) {
        gp_quad product;
        spread(&halfway[index], entries);
        multiply(entries, words, seconds[index], &product);
        product *= scales[index];
        /* One less than the bits of 0 is a NaN, which the minimum passes over. */
        const gp_quad under = (gp_quad)((gp_quad_bits)product - 1);
        lanes[index].least = GP_QUAD_SMALLER(under, lanes[index].least);
        lanes[index].vector = product;
    }
    return scales[0][0];
}

/* Returns the scale of the last. */
static double add_singly(struct lane *lane, const struct gp_hmm_words *words, const uint8_t *at,
                         uint32_t count)
{
    double scale = 1;
    for (uint32_t step = 0; step < count; step += 2) {
        const int first = GP_HMM_WORD_COUNT + at[step];
        const int second = step + 1 < count ? GP_HMM_WORD_COUNT + at[step + 1] : GP_HMM_NO_STEP;
        scale = add_two(lane, 1, words, &first, &second);
        lane->scalings++;
    }
    return scale;
}

GP_INLINE uint32_t word_at(const uint8_t *at)
{
    return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

/* Takes all the lanes from `step` towards `end`, as far as they have no gaps. Returns how far. */
static size_t add_words(struct lane *lanes, const struct gp_hmm_words *words, size_t step,
                        size_t end)
{
    const size_t start = step;
    for (; step < end; step += TWO_WORDS) {
        int firsts[LANES];
        int seconds[LANES];
        uint32_t seen = 0;
        GP_UNROLL
        for (int index = 0; index < LANES; index++) {
            const uint32_t first = word_at(lanes[index].at + step);
            const uint32_t second = word_at(lanes[index].at + step + 4);
            seen |= first | second;
            firsts[index] = gp_hmm_word_index(first);
            seconds[index] = gp_hmm_word_index(second);
        }
        if (seen & GP_HMM_WORD_GAPS) {
            break;
        }
        add_two(lanes, LANES, words, firsts, seconds);
    }
    for (int index = 0; index < LANES; index++) {
        lanes[index].scalings += (int64_t)(step - start) / TWO_WORDS;
    }
    return step;
}

static void add_steps(struct lane *lanes, const struct gp_hmm_words *words, uint32_t steps)
{
    for (size_t step = 0; (step = add_words(lanes, words, step, steps)) < steps;
         step += TWO_WORDS) {
        for (int index = 0; index < LANES; index++) {
            add_singly(&lanes[index], words, lanes[index].at + step, TWO_WORDS);
        }
    }
    for (int index = 0; index < LANES; index++) {
        lanes[index].at += steps;
        lanes[index].left -= lanes[index].left ? steps : 0;
    }
}

static void start_run(struct lane *lane, const struct gp_hmm_chain *chain,
                      const struct gp_hmm_job *job, size_t index)
{
    const struct gp_hmm_run run = job->runs[index];
    *lane = (struct lane){.least = INFINITY - (gp_quad){0},
                          .at = job->steps.symbols + run.first,
                          .left = run.length,
                          .run = index};
    for (int state = 0; state < chain->stride; state++) {
        lane->vector[state] = job->vectors[(size_t)run.from * chain->stride + state];
    }
}

/* Takes the steps that are left, of which the last gives the total. */
static void finish_run(struct lane *lane, const struct gp_hmm_chain *chain,
                       const struct gp_hmm_job *job)
{
    const int32_t to = job->runs[lane->run].to;
    const uint8_t *last = lane->at + lane->left - 1;
    double total = 0;
    bool unsafe = false;
    add_singly(lane, chain->words, lane->at, lane->left - 1);
    for (int state = 0; state < chain->stride; state++) {
        total += lane->vector[state] * chain->by_symbol[*last * chain->stride + state];
    }
    total *= add_singly(lane, chain->words, last, 1);
    for (int state = 0; state < chain->stride; state++) {
        unsafe |= lane->least[state] <= GP_HMM_LOW;
        if (to >= 0) {
            job->vectors[(size_t)to * chain->stride + state] = lane->vector[state];
        }
    }
    const int64_t power = (int64_t)lane->exponents[0] - lane->scalings * (1023 + GP_HMM_TOP);
    job->results[lane->run] =
        (struct gp_hmm_result){(double)power, total, unsafe || gp_hmm_is_unsafe(total)};
    lane->left = 0;
}

/* Finishes the runs that are near their end, and starts those that wait. A lane left idle reads
 * another's steps. Returns how far all can go. */
static uint32_t fill_lanes(struct lane *lanes, const struct gp_hmm_chain *chain,
                           const struct gp_hmm_job *job, size_t *next)
{
    const struct lane *nearest = NULL;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        while (lane->left ? lane->left <= TWO_WORDS : *next < job->count) {
            if (lane->left) {
                finish_run(lane, chain, job);
            } else {
                start_run(lane, chain, job, (*next)++);
            }
        }
        nearest = lane->left && (!nearest || lane->left < nearest->left) ? lane : nearest;
    }
    for (struct lane *lane = lanes; lane < lanes + LANES && nearest; lane++) {
        lane->at = lane->left ? lane->at : nearest->at;
    }
    return nearest ? (nearest->left - 1) / TWO_WORDS * TWO_WORDS : 0;
}

static void advance(const struct gp_hmm_chain *chain, const struct gp_hmm_job *job, double *work)
{
    struct lane lanes[LANES] = {0};
    size_t next = 0;
    (void)work;
    for (uint32_t reach = 0; (reach = fill_lanes(lanes, chain, job, &next)) > 0;) {
        add_steps(lanes, chain->words, reach);
    }
}

const struct gp_hmm_lanes_kernels GP_SIMD_TABLE(gp_hmm_by_words) = {LANES, advance};
