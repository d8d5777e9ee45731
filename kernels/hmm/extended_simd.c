/* The kernel that is right for any model: one run, in which each state has its own exponent. */
#include "kernels/hmm/simd.h"

/* The product is first made in doubles, from entries up to 2^TOP that are raised to at least
 * 2^LIFTED. As in the fast kernels, what reaches LOW is right. The rest is summed exactly. */
enum { LIFTED = 110 };

enum { GROUP = 8 };

/* No step can enlarge the greatest relative error of a vector's entries, since nothing is negative.
 * So a piece adds at most this to the error of a log-likelihood. */
#define AGREEMENT 0x1p-43

/* For numbers or vectors of them. It is false for NaN, and for a guess that is unsafe. */
#define AGREES(truth, guess, ratio)                                                                \
    (((guess) * (ratio) - (truth) <= AGREEMENT * (truth)) &                                        \
     ((truth) - (guess) * (ratio) <= AGREEMENT * (truth)) &                                        \
     (((guess) == 0) | ((guess) >= GP_HMM_LOW)))

struct room {
    struct gp_wide *weighted;
    double *plain;
    double *emission;
};

static struct gp_wide sum_column(const struct gp_hmm_chain *chain, const struct gp_wide *weighted,
                                 int column)
{
    const struct gp_hmm_panels *panels = &chain->panels;
    const size_t states = (size_t)chain->states;
    const size_t across = chain->direction > 0 ? states : 1;
    const double *factors = chain->transitions + (chain->direction > 0 ? 1 : states) * column;
    const int panel = column / GP_HMM_PANEL;
    struct gp_wide sum = {0, -INFINITY};
    for (size_t entry = panels->starts[panel]; entry < panels->starts[panel + 1]; entry++) {
        if (panels->values[entry * GP_HMM_PANEL + column % GP_HMM_PANEL] > 0) {
            const size_t row = panels->rows[entry];
            gp_wide_add_product(&sum, weighted[row], gp_widen(factors[row * across], 0));
        }
    }
    return gp_wide_settle(sum);
}

GP_INLINE void sum_panel(const struct gp_hmm_panels *panels, const double *plain, int panel,
                         gp_quad *sum)
{
    const gp_quad *values = (const gp_quad *)panels->values;
    const size_t end = panels->starts[panel + 1];
    gp_quad sums[4] = {0};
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

/* Sets `weighted` to v o e with the largest exponent at 0, and `plain` to its lifted copy. */
GP_INLINE void weigh(int states, struct gp_hmm_state *state, const struct gp_wide *factors,
                     const struct room *room)
{
    double top = -INFINITY;
    for (int index = 0; index < states; index++) {
        room->weighted[index].mantissa = state->entries[index].mantissa * factors[index].mantissa;
        room->weighted[index].exponent = state->entries[index].exponent + factors[index].exponent;
        top = gp_larger(room->weighted[index].exponent, top);
    }
    top = top > -INFINITY ? top : 0;
    state->power += top;
    for (int index = 0; index < states; index++) {
        struct gp_wide *weighted = &room->weighted[index];
        weighted->exponent -= top;
        room->plain[index] = weighted->mantissa *
                             gp_power_of_two(gp_larger(weighted->exponent + GP_HMM_TOP, LIFTED));
    }
}

GP_INLINE void multiply(const struct gp_hmm_chain *chain, const struct room *room,
                        struct gp_wide *entries)
{
    for (int first = 0; first < chain->states; first += GP_HMM_PANEL) {
        gp_quad sums;
        sum_panel(&chain->panels, room->plain, first / GP_HMM_PANEL, &sums);
        for (int to = first; to < first + GP_HMM_PANEL && to < chain->states; to++) {
            const double sum = sums[to - first];
            entries[to] = gp_hmm_is_unsafe(sum) ? sum_column(chain, room->weighted, to)
                                                : gp_widen(sum, -GP_HMM_TOP);
        }
    }
}

static void keep_row(int states, const struct gp_hmm_state *state, const struct gp_hmm_trail *trail,
                     ptrdiff_t step)
{
    double top = -INFINITY;
    for (int index = 0; index < states; index++) {
        top = gp_larger(state->entries[index].exponent, top);
    }
    const double exponent = (top > -INFINITY ? top : 0) - GP_HMM_TOP;
    for (int index = 0; index < states; index++) {
        trail->rows[step * states + index] = gp_hmm_pack(state->entries[index], exponent);
    }
    if (trail->powers) {
        trail->powers[step] = state->power + exponent;
    }
}

static double advance_sums(const struct gp_hmm_chain *chain, struct gp_hmm_steps steps,
                           struct gp_hmm_run run, struct gp_hmm_state *state,
                           const struct gp_hmm_trail *trail, const struct room *room)
{
    ptrdiff_t step = run.first;
    for (uint32_t done = 0; done < run.length; done++, step += chain->direction) {
        double power = 0;
        if (trail->rows) {
            keep_row(chain->states, state, trail, step);
        }
        weigh(chain->states, state, gp_hmm_emit_wide(chain, steps, step, room->emission, &power),
              room);
        state->power += power;
        multiply(chain, room, state->entries);
    }
    double total = 0;
    for (int index = 0; index < chain->states; index++) {
        total += room->plain[index];
    }
    return gp_wide_log(gp_widen(total, -GP_HMM_TOP), state->power);
}

/* The best score into each column of a panel, over its entries from `first` to `end`. */
GP_INLINE void best_of_entries(const struct gp_hmm_panels *panels, const double *weighted,
                               size_t first, size_t end, gp_quad *best)
{
    const gp_quad *values = (const gp_quad *)panels->values;
    gp_quad other = *best = -INFINITY - (gp_quad){0};
    for (; first + 2 <= end; first += 2) {
        const gp_quad even = values[first] + weighted[panels->rows[first]];
        const gp_quad odd = values[first + 1] + weighted[panels->rows[first + 1]];
        *best = GP_QUAD_LARGER(even, *best);
        other = GP_QUAD_LARGER(odd, other);
    }
    if (first < end) {
        const gp_quad last = values[first] + weighted[panels->rows[first]];
        other = GP_QUAD_LARGER(last, other);
    }
    *best = GP_QUAD_LARGER(other, *best);
}

/* Finds the best scores a group of entries at a time, noting the first entry of the first group
 * that has each. That is far less work than to note a row for every entry. */
GP_INLINE void best_of_panel(const struct gp_hmm_panels *panels, const double *weighted, int panel,
                             gp_quad *best, gp_quad *groups)
{
    const size_t end = panels->starts[panel + 1];
    *best = -INFINITY - (gp_quad){0};
    *groups = (gp_quad){0};
    for (size_t first = panels->starts[panel]; first < end; first += GROUP) {
        gp_quad found;
        if (first + GROUP <= end) {
            best_of_entries(panels, weighted, first, first + GROUP, &found);
        } else {
            best_of_entries(panels, weighted, first, end, &found);
        }
        *groups = GP_QUAD_SELECT(found > *best, (double)(int64_t)first - (gp_quad){0}, *groups);
        *best = GP_QUAD_LARGER(found, *best);
    }
}

/* Rows rise, so a tie takes the lowest state. */
GP_INLINE uint16_t find_link(const struct gp_hmm_panels *panels, const double *weighted, int to,
                             size_t entry, double best)
{
    while (panels->values[entry * GP_HMM_PANEL + to % GP_HMM_PANEL] +
               weighted[panels->rows[entry]] <
           best) {
        entry++;
    }
    return (uint16_t)panels->rows[entry];
}

static void step_best(const struct gp_hmm_chain *chain, const double *weighted,
                      struct gp_wide *entries, uint16_t *links)
{
    double top = -INFINITY;
    for (int first = 0; first < chain->states; first += GP_HMM_PANEL) {
        gp_quad bests;
        gp_quad groups;
        best_of_panel(&chain->panels, weighted, first / GP_HMM_PANEL, &bests, &groups);
        for (int to = first; to < first + GP_HMM_PANEL && to < chain->states; to++) {
            const double best = bests[to - first];
            entries[to].exponent = best;
            top = gp_larger(best, top);
            if (links) {
                links[to] = best > -INFINITY ? find_link(&chain->panels, weighted, to,
                                                         (size_t)(int64_t)groups[to - first], best)
                                             : 0;
            }
        }
    }
    for (int to = 0; to < chain->states && top > -INFINITY; to++) {
        entries[to].exponent -= top;
    }
}

static double advance_best(const struct gp_hmm_chain *chain, struct gp_hmm_steps steps,
                           struct gp_hmm_run run, struct gp_hmm_state *state,
                           const struct gp_hmm_trail *trail, const struct room *room)
{
    for (size_t step = run.first; step < (size_t)run.first + run.length; step++) {
        const double *scores = room->emission;
        if (steps.symbols) {
            scores = chain->by_symbol + (size_t)steps.symbols[step] * chain->stride;
        } else {
            gp_hmm_emit_logs(chain, steps.values + step * chain->emitter.width, room->emission);
        }
        for (int index = 0; index < chain->states; index++) {
            room->plain[index] = state->entries[index].exponent + scores[index];
        }
        step_best(chain, room->plain, state->entries,
                  trail->links ? trail->links + step * chain->states : NULL);
    }
    int best = 0;
    for (int index = 1; index < chain->states; index++) {
        best = room->plain[index] > room->plain[best] ? index : best;
    }
    return room->plain[best] > -INFINITY ? best : -1;
}

static double advance(const struct gp_hmm_chain *chain, struct gp_hmm_steps steps,
                      struct gp_hmm_run run, struct gp_hmm_state *state,
                      const struct gp_hmm_trail *trail, double *work)
{
    const size_t stride = (size_t)chain->stride;
    const struct room room = {(struct gp_wide *)work, work + 2 * stride, work + 3 * stride};
    memset(room.plain, 0, stride * sizeof *room.plain);
    return (chain->best ? advance_best : advance_sums)(chain, steps, run, state, trail, &room);
}

static double compare(const struct gp_hmm_chain *chain, const double *truth, const double *guess)
{
    int anchor = 0;
    int index = 0;
    bool agrees = true;
    if (chain->best) {
        for (; index < chain->states; index++) {
            agrees &= truth[index] == guess[index];
        }
        return agrees;
    }
    while (anchor + 1 < chain->states && truth[anchor] == 0) {
        anchor++;
    }
    const double ratio = truth[anchor] / guess[anchor];
    for (; index + GP_LANES <= chain->states; index += GP_LANES) {
        const gp_reals right = *(const gp_reals *)(truth + index);
        const gp_reals guessed = *(const gp_reals *)(guess + index);
        agrees &= !gp_vector_which(~AGREES(right, guessed, ratio));
    }
    for (; index < chain->states; index++) {
        agrees &= AGREES(truth[index], guess[index], ratio);
    }
    return agrees ? ratio : 0;
}

const struct gp_hmm_careful_kernels GP_SIMD_TABLE(gp_hmm_careful) = {advance, compare};
