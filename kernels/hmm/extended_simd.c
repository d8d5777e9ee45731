/* The forward and Viterbi recurrences of hmm.h, one chunk at a time, with an exponent for each
 * state. This kernel is right for any model, and redoes the chunks that the fast kernels cannot. */
#include "kernels/hmm/simd.h"

/* Products are first computed in doubles, from entries scaled to 2^TOP and floored at
 * 2^MIN_EXPONENT. As in hmm.h, a result that reaches LOW is right. Others are summed exactly. */
enum { MIN_EXPONENT = 110 };

enum { GROUP = 8 };

/* How closely a warmed-up vector must match the exact one. As no term is negative, no step enlarges
 * the entries' worst relative error, so a chunk adds at most this error to a log-likelihood. */
#define TOLERANCE 0x1p-43

/* For scalars or SIMD vectors. It is false for NaN, and for a guess that has underflowed. */
#define AGREES(exact, guess, ratio)                                                                \
    (((guess) * (ratio) - (exact) <= TOLERANCE * (exact)) &                                        \
     ((exact) - (guess) * (ratio) <= TOLERANCE * (exact)) &                                        \
     (((guess) == 0) | ((guess) >= GP_HMM_LOW)))

struct scratch {
    struct gp_extended *weighted;
    double *plain;
    double *emission;
};

static struct gp_extended sum_column(const struct gp_hmm_chain *chain,
                                     const struct gp_extended *weighted, int column)
{
    const struct gp_hmm_panels *panels = &chain->panels;
    const size_t states = (size_t)chain->states;
    const size_t row_stride = chain->increment > 0 ? states : 1;
    const double *column_of_a = chain->transitions + (chain->increment > 0 ? 1 : states) * column;
    const int panel = column / GP_HMM_PANEL;
    struct gp_extended sum = {0, -INFINITY};
    for (size_t entry = panels->starts[panel]; entry < panels->starts[panel + 1]; entry++) {
        if (panels->values[entry * GP_HMM_PANEL + column % GP_HMM_PANEL] > 0) {
            const size_t row = panels->rows[entry];
            gp_extended_add_product(&sum, weighted[row],
                                    gp_extend(column_of_a[row * row_stride], 0));
        }
    }
    return gp_extended_normalize(sum);
}

GP_INLINE void sum_panel(const struct gp_hmm_panels *panels, const double *plain, int panel,
                         gp_vec4 *sum)
{
    const gp_vec4 *values = (const gp_vec4 *)panels->values;
    const size_t end = panels->starts[panel + 1];
    gp_vec4 sums[4] = {0};
    size_t entry = panels->starts[panel];
    for (; entry + 4 <= end; entry += 4) {
        GP_UNROLL
        for (int index = 0; index < 4; index++) {
            sums[index] += values[entry + index] * plain[panels->rows[entry + index]];
        }
    }
    for (; entry < end; entry++) {
        sums[0] += values[entry] * plain[panels->rows[entry]];
    }
    *sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Sets `weighted` to v o e with the largest exponent at 0, and `plain` to its floored doubles. */
GP_INLINE void apply_emissions(int states, struct gp_hmm_vector *vector,
                               const struct gp_extended *emissions, const struct scratch *scratch)
{
    double top = -INFINITY;
    for (int index = 0; index < states; index++) {
        scratch->weighted[index].mantissa =
            vector->entries[index].mantissa * emissions[index].mantissa;
        scratch->weighted[index].exponent =
            vector->entries[index].exponent + emissions[index].exponent;
        top = gp_larger(scratch->weighted[index].exponent, top);
    }
    top = top > -INFINITY ? top : 0;
    vector->power += top;
    for (int index = 0; index < states; index++) {
        struct gp_extended *weighted = &scratch->weighted[index];
        weighted->exponent -= top;
        scratch->plain[index] =
            weighted->mantissa *
            gp_power_of_two(gp_larger(weighted->exponent + GP_HMM_TOP, MIN_EXPONENT));
    }
}

GP_INLINE void multiply(const struct gp_hmm_chain *chain, const struct scratch *scratch,
                        struct gp_extended *entries)
{
    for (int first = 0; first < chain->states; first += GP_HMM_PANEL) {
        gp_vec4 sums;
        sum_panel(&chain->panels, scratch->plain, first / GP_HMM_PANEL, &sums);
        for (int to = first; to < first + GP_HMM_PANEL && to < chain->states; to++) {
            const double sum = sums[to - first];
            entries[to] = gp_hmm_underflows(sum) ? sum_column(chain, scratch->weighted, to)
                                                 : gp_extend(sum, -GP_HMM_TOP);
        }
    }
}

static void store_row(int states, const struct gp_hmm_vector *vector,
                      const struct gp_hmm_trellis *trellis, ptrdiff_t step)
{
    double top = -INFINITY;
    for (int index = 0; index < states; index++) {
        top = gp_larger(vector->entries[index].exponent, top);
    }
    const double exponent = (top > -INFINITY ? top : 0) - GP_HMM_TOP;
    for (int index = 0; index < states; index++) {
        trellis->rows[step * states + index] = gp_hmm_encode(vector->entries[index], exponent);
    }
    if (trellis->powers) {
        trellis->powers[step] = vector->power + exponent;
    }
}

static double advance_forward(const struct gp_hmm_chain *chain, struct gp_hmm_steps steps,
                              struct gp_hmm_chunk chunk, struct gp_hmm_vector *vector,
                              const struct gp_hmm_trellis *trellis, const struct scratch *scratch)
{
    const uint32_t spacing = trellis->spacing ? trellis->spacing : 1;
    ptrdiff_t step = chunk.first;
    for (uint32_t done = 0; done < chunk.length; done++, step += chain->increment) {
        double power = 0;
        if (trellis->rows && (uint32_t)step % spacing == 0) {
            store_row(chain->states, vector, trellis, (uint32_t)step / spacing);
        }
        apply_emissions(chain->states, vector,
                        gp_hmm_exact_emissions(chain, steps, step, scratch->emission, &power),
                        scratch);
        vector->power += power;
        multiply(chain, scratch, vector->entries);
    }
    double total = 0;
    for (int index = 0; index < chain->states; index++) {
        total += scratch->plain[index];
    }
    return gp_extended_log(gp_extend(total, -GP_HMM_TOP), vector->power);
}

/* The best score into each column of a panel, over its entries from `first` to `end`. */
GP_INLINE void best_of_entries(const struct gp_hmm_panels *panels, const double *weighted,
                               size_t first, size_t end, gp_vec4 *best)
{
    const gp_vec4 *values = (const gp_vec4 *)panels->values;
    gp_vec4 other = *best = -INFINITY - (gp_vec4){0};
    for (; first + 2 <= end; first += 2) {
        const gp_vec4 even = values[first] + weighted[panels->rows[first]];
        const gp_vec4 odd = values[first + 1] + weighted[panels->rows[first + 1]];
        *best = GP_VEC4_MAX(even, *best);
        other = GP_VEC4_MAX(odd, other);
    }
    if (first < end) {
        const gp_vec4 last = values[first] + weighted[panels->rows[first]];
        other = GP_VEC4_MAX(last, other);
    }
    *best = GP_VEC4_MAX(other, *best);
}

/* Finds the best score into each column, and in `groups` the first entry of the first GROUP entries
 * that reach it. Searching that group later is far cheaper than tracking a row at every entry. */
GP_INLINE void best_of_panel(const struct gp_hmm_panels *panels, const double *weighted, int panel,
                             gp_vec4 *best, gp_vec4 *groups)
{
    const size_t end = panels->starts[panel + 1];
    *best = -INFINITY - (gp_vec4){0};
    *groups = (gp_vec4){0};
    for (size_t first = panels->starts[panel]; first < end; first += GROUP) {
        gp_vec4 found;
        if (first + GROUP <= end) {
            best_of_entries(panels, weighted, first, first + GROUP, &found);
        } else {
            best_of_entries(panels, weighted, first, end, &found);
        }
        *groups = GP_VEC4_SELECT(found > *best, (double)(int64_t)first - (gp_vec4){0}, *groups);
        *best = GP_VEC4_MAX(found, *best);
    }
}

/* Rows are in ascending order, so a tie goes to the lowest state. */
GP_INLINE uint16_t find_backpointer(const struct gp_hmm_panels *panels, const double *weighted,
                                    int to, size_t entry, double best)
{
    while (panels->values[entry * GP_HMM_PANEL + to % GP_HMM_PANEL] +
               weighted[panels->rows[entry]] <
           best) {
        entry++;
    }
    return (uint16_t)panels->rows[entry];
}

static void step_viterbi(const struct gp_hmm_chain *chain, const double *weighted,
                         struct gp_extended *entries, uint16_t *backpointers)
{
    double top = -INFINITY;
    for (int first = 0; first < chain->states; first += GP_HMM_PANEL) {
        gp_vec4 bests;
        gp_vec4 groups;
        best_of_panel(&chain->panels, weighted, first / GP_HMM_PANEL, &bests, &groups);
        for (int to = first; to < first + GP_HMM_PANEL && to < chain->states; to++) {
            const double best = bests[to - first];
            entries[to].exponent = best;
            top = gp_larger(best, top);
            backpointers[to] = best > -INFINITY
                                   ? find_backpointer(&chain->panels, weighted, to,
                                                      (size_t)(int64_t)groups[to - first], best)
                                   : 0;
        }
    }
    for (int to = 0; to < chain->states && top > -INFINITY; to++) {
        entries[to].exponent -= top;
    }
}

static void store_backpointers(int states, const uint16_t *backpointers, char *stored)
{
    uint32_t packed = 0;
    if (states > GP_HMM_SMALL_N) {
        memcpy(stored, backpointers, gp_hmm_backpointer_bytes(states));
        return;
    }
    for (int state = 0; state < states; state++) {
        packed |= (uint32_t)backpointers[state] << 4 * state;
    }
    memcpy(stored, &packed, sizeof packed);
}

/* In a long run of one symbol, as in a genome's gaps, paths may never merge, so the run comes here.
 * But the scores soon stop changing, and from then on each step repeats the one before. */
static double advance_viterbi(const struct gp_hmm_chain *chain, struct gp_hmm_steps steps,
                              struct gp_hmm_chunk chunk, struct gp_hmm_vector *vector,
                              const struct gp_hmm_trellis *trellis, const struct scratch *scratch)
{
    const size_t bytes = gp_hmm_backpointer_bytes(chain->states);
    const size_t end = (size_t)chunk.first + chunk.length;
    uint16_t *backpointers = (uint16_t *)scratch->weighted;
    for (size_t step = chunk.first, next = 0; step < end; step = next) {
        const double *scores = scratch->emission;
        bool repeats = steps.symbols && step > chunk.first;
        if (steps.symbols) {
            scores = chain->by_symbol + (size_t)steps.symbols[step] * chain->stride;
        } else {
            gp_hmm_scaled_logs(chain, steps.values + step * chain->emitter.width,
                               scratch->emission);
        }
        for (int index = 0; index < chain->states; index++) {
            const double weighted = vector->entries[index].exponent + scores[index];
            repeats &= weighted == scratch->plain[index];
            scratch->plain[index] = weighted;
        }
        step_viterbi(chain, scratch->plain, vector->entries, backpointers);
        next = step + 1;
        while (repeats && next < end && steps.symbols[next] == steps.symbols[step]) {
            next++;
        }
        for (; step < next && trellis->backpointers; step++) {
            store_backpointers(chain->states, backpointers, trellis->backpointers + step * bytes);
        }
    }
    int best = 0;
    for (int index = 1; index < chain->states; index++) {
        best = scratch->plain[index] > scratch->plain[best] ? index : best;
    }
    return scratch->plain[best] > -INFINITY ? best : -1;
}

static double advance(const struct gp_hmm_chain *chain, struct gp_hmm_steps steps,
                      struct gp_hmm_chunk chunk, struct gp_hmm_vector *vector,
                      const struct gp_hmm_trellis *trellis, double *work)
{
    const size_t stride = (size_t)chain->stride;
    const struct scratch scratch = {(struct gp_extended *)work, work + 2 * stride,
                                    work + 3 * stride};
    memset(scratch.plain, 0, stride * sizeof *scratch.plain);
    return (chain->viterbi ? advance_viterbi : advance_forward)(chain, steps, chunk, vector,
                                                                trellis, &scratch);
}

static double compare(const struct gp_hmm_chain *chain, const double *exact, const double *guess)
{
    int anchor = 0;
    int index = 0;
    bool agrees = true;
    if (chain->viterbi) {
        for (; index < chain->states; index++) {
            agrees &= exact[index] == guess[index];
        }
        return agrees;
    }
    while (anchor + 1 < chain->states && exact[anchor] == 0) {
        anchor++;
    }
    const double ratio = exact[anchor] / guess[anchor];
    for (; index + GP_LANES <= chain->states; index += GP_LANES) {
        const gp_reals wanted = *(const gp_reals *)(exact + index);
        const gp_reals guessed = *(const gp_reals *)(guess + index);
        agrees &= !gp_vector_which(~AGREES(wanted, guessed, ratio));
    }
    for (; index < chain->states; index++) {
        agrees &= AGREES(exact[index], guess[index], ratio);
    }
    return agrees ? ratio : 0;
}

const struct gp_hmm_extended_kernels GP_SIMD_TABLE(gp_hmm_extended) = {advance, compare};
