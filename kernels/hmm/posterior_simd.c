/* Posterior probabilities of states and of transitions, from the forward and backward trellises. */
#include "kernels/hmm/lane_emissions.h"

enum { BLOCK = 32 };

/* One step's rows. */
struct step {
    const double *forward;
    const double *backward;
    double *smoothed;
    double *filtered;
};

/* Divides the weights by their sum, which is returned. */
static struct gp_extended normalize(const struct gp_extended *weights, int states,
                                    double *probabilities)
{
    double top = -INFINITY;
    double sum = 0;
    for (int state = 0; state < states; state++) {
        top = gp_larger(weights[state].exponent, top);
    }
    for (int state = 0; state < states; state++) {
        sum += gp_to_double(weights[state], top);
    }
    for (int state = 0; state < states && probabilities; state++) {
        probabilities[state] = sum > 0 ? gp_to_double(weights[state], top) / sum : 0;
    }
    return gp_extend(sum, top);
}

static struct gp_extended posterior_extended(const struct gp_hmm_chain *chain,
                                             struct gp_hmm_steps steps, size_t index,
                                             const struct step *step, double *work)
{
    double power = 0;
    struct gp_extended *weights = (struct gp_extended *)work;
    const struct gp_extended *emissions =
        gp_hmm_exact_emissions(chain, steps, (ptrdiff_t)index, work + 2 * chain->stride, &power);
    for (int state = 0; state < chain->states; state++) {
        weights[state] = gp_extended_product(gp_hmm_decode(step->forward[state]), emissions[state]);
    }
    const struct gp_extended total = normalize(weights, chain->states, step->filtered);
    if (step->backward) {
        for (int state = 0; state < chain->states; state++) {
            weights[state] =
                gp_extended_product(weights[state], gp_hmm_decode(step->backward[state]));
        }
        normalize(weights, chain->states, step->smoothed);
    }
    return (struct gp_extended){total.mantissa, total.exponent + power};
}

GP_INLINE void divide(double *probabilities, const double *weights, int states, double sum)
{
    const double inverse = sum > 0 ? 1 / sum : 0;
    for (int state = 0; state < states; state++) {
        probabilities[state] = weights[state] < sum ? weights[state] * inverse : sum > 0;
    }
}

/* False if a trellis entry was encoded or an emission floored. Nothing else can underflow. */
GP_INLINE bool posterior_plain(int states, const double *emissions, size_t spacing,
                               const struct step *step, double *weights, double *total)
{
    bool plain = true;
    double sum = 0;
    double smoothed_sum = 0;
    for (int state = 0; state < states; state++) {
        plain &= (step->forward[state] >= 0) & (emissions[state * spacing] != GP_HMM_FLOOR);
        weights[state] = step->forward[state] * emissions[state * spacing];
        sum += weights[state];
        if (step->backward) {
            plain &= step->backward[state] >= 0;
            step->smoothed[state] = weights[state] * (step->backward[state] * 0x1p-700);
            smoothed_sum += step->smoothed[state];
        }
    }
    if (step->filtered) {
        divide(step->filtered, weights, states, sum);
    }
    if (step->backward) {
        divide(step->smoothed, step->smoothed, states, smoothed_sum);
    }
    *total = sum;
    return plain;
}

/* Writes the emissions of `count` steps as [state][BLOCK], followed by their observations. */
static void emit_block(const struct gp_hmm_chain *chain, const double *values, size_t count,
                       double *emissions, struct gp_hmm_scales *scales)
{
    const size_t width = (size_t)chain->emitter.width;
    double *columns = emissions + (size_t)chain->states * BLOCK;
    for (size_t column = 0; column < width; column++) {
        for (size_t step = 0; step < BLOCK; step++) {
            columns[column * BLOCK + step] = values[(step < count ? step : 0) * width + column];
        }
    }
    gp_hmm_column_logs(&chain->emitter, (gp_reals *)columns, BLOCK / GP_LANES,
                       (gp_reals *)emissions);
    gp_hmm_logs_to_factors((gp_reals *)emissions, chain->states, BLOCK / GP_LANES,
                           (gp_reals *)emissions, scales);
}

static void posteriors(const struct gp_hmm_chain *chain, const struct gp_hmm_trellis_slice *slice,
                       double *smoothed, double *filtered, struct gp_extended *totals, double *work)
{
    const struct gp_hmm_steps steps = slice->steps;
    const size_t stride = (size_t)chain->stride;
    double *emitted = work + 5 * stride;
    struct gp_hmm_scales scales;
    const double *powers = (const double *)scales.powers;
    for (size_t index = 0; index < slice->count; index++) {
        const size_t at = index * chain->states;
        const size_t left = slice->count - index;
        if (!steps.symbols && index % BLOCK == 0) {
            emit_block(chain, steps.values + index * chain->emitter.width,
                       left < BLOCK ? left : BLOCK, emitted, &scales);
        }
        const double *emissions = steps.symbols ? chain->by_symbol + steps.symbols[index] * stride
                                                : emitted + index % BLOCK;
        const struct step step = {slice->forward + at,
                                  slice->backward && smoothed ? slice->backward + at : NULL,
                                  smoothed ? smoothed + at : NULL, filtered ? filtered + at : NULL};
        double sum = 0;
        const struct gp_extended total =
            posterior_plain(chain->states, emissions, steps.symbols ? 1 : BLOCK, &step, work, &sum)
                ? gp_extend(sum, steps.symbols ? 0 : powers[index % BLOCK])
                : posterior_extended(chain, steps, index, &step, work);
        if (totals) {
            totals[index] = total;
        }
    }
}

/* `height` entries of a panel at once, so that the additions overlap. */
GP_INLINE void count_entries(const uint32_t *rows, int height, const double *before,
                             const double *after, size_t states, size_t count, gp_vec4 *sums)
{
    gp_vec4 added[8] = {0};
    for (size_t step = 0; step < count; step++) {
        const gp_vec4 later = *(const gp_vec4 *)(after + step * states);
        GP_UNROLL
        for (int index = 0; index < height; index++) {
            added[index] += later * before[step * states + rows[index]];
        }
    }
    GP_UNROLL
    for (int index = 0; index < height; index++) {
        sums[index] += added[index];
    }
}

static void count_pairs(const struct gp_hmm_chain *chain, const double *before, const double *after,
                        size_t count, double *sums)
{
    const struct gp_hmm_panels *panels = &chain->panels;
    const size_t states = (size_t)chain->states;
    for (size_t panel = 0; panel * GP_HMM_PANEL < states; panel++) {
        const double *later = after + panel * GP_HMM_PANEL;
        const size_t end = panels->starts[panel + 1];
        size_t entry = panels->starts[panel];
        for (; entry + 8 <= end; entry += 8) {
            count_entries(panels->rows + entry, 8, before, later, states, count,
                          (gp_vec4 *)sums + entry);
        }
        for (; entry + 2 <= end; entry += 2) {
            count_entries(panels->rows + entry, 2, before, later, states, count,
                          (gp_vec4 *)sums + entry);
        }
        if (entry < end) {
            count_entries(panels->rows + entry, 1, before, later, states, count,
                          (gp_vec4 *)sums + entry);
        }
    }
}

const struct gp_hmm_posterior_kernels GP_SIMD_TABLE(gp_hmm_posterior) = {posteriors, count_pairs};
