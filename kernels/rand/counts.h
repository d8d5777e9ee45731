/* The samplers of the discrete distributions. Each is handed its item's first block, which the CPU
 * makes many at a time. Every operation here is part of a permanent stream. */
#ifndef GP_RAND_COUNTS_H
#define GP_RAND_COUNTS_H

#include "kernels/rand/binomial.h"
#include "kernels/rand/continuous.h"

GP_INLINE uint64_t gp_high_product(uint64_t left, uint64_t right)
{
#ifdef __CUDACC__
    return __umul64hi(left, right);
#else
    return (uint64_t)(__extension__(unsigned __int128) left * right >> 64);
#endif
}

GP_INLINE struct gp_block gp_retry_block(const struct gp_law *law, uint64_t item, uint64_t attempt)
{
    return gp_philox(law->stream.key, item, GP_PLACE(law->stream.place, attempt));
}

/* Lemire's multiplication (2019), which rejects the few words that would favour some values. */
GP_INLINE uint64_t gp_int_draw(const struct gp_law *law, uint64_t item, struct gp_block block)
{
    const uint64_t low = (uint64_t)law->ends.items[0].integer;
    const uint64_t span = (uint64_t)law->ends.items[1].integer - low + 1;
    if (span == 0) {
        return low + block.low;
    }
    for (uint64_t attempt = 1; block.low * span < span && block.low * span < (0 - span) % span;
         attempt++) {
        block = gp_retry_block(law, item, attempt);
    }
    return low + gp_high_product(block.low, span);
}

GP_INLINE double gp_shortcut_offset(const struct gp_shortcuts *shortcuts, uint64_t word)
{
    const double u = gp_uniform(word) - 0.5;
    return floor((2 * shortcuts->hat.a / (0.5 - fabs(u)) + shortcuts->hat.b) * u +
                 shortcuts->shift);
}

/* Whether the table settles the trial. If so, `count` is its count or -1. */
GP_INLINE bool gp_shortcut_trial(const struct gp_shortcuts *shortcuts, struct gp_block block,
                                 int64_t *count)
{
    const struct gp_shortcut cell = shortcuts->cells[block.low >> (64 - GP_SHORTCUT_BITS)];
    if (shortcuts->inverts) {
        *count = (int64_t)cell.least;
        return cell.least == cell.greatest;
    }
    const double v = gp_fine_uniform(block.high);
    const bool is_accepted = v < cell.least;
    if (is_accepted == (v > cell.greatest)) {
        return false;
    }
    *count = (shortcuts->whole + (int64_t)gp_shortcut_offset(shortcuts, block.low)) |
             ((int64_t)is_accepted - 1);
    return true;
}

/* A Poisson count of that mean, or a binomial one of the rarer outcome, or -1. */
GP_INLINE int64_t gp_full_trial(const struct gp_law *law, enum gp_law_kind kind, double mean,
                                struct gp_block block)
{
    if (kind == GP_LAW_BINOMIAL) {
        return law->binomial.whole < GP_BINOMIAL_INVERSION_BELOW
                   ? gp_binomial_by_inversion(&law->binomial, block)
                   : gp_binomial_trial(&law->binomial, block);
    }
    return (int64_t)(mean < GP_POISSON_INVERSION_BELOW ? gp_poisson_by_inversion(block, mean)
                                                       : gp_poisson_trial(block, mean));
}

/* The value, or a negative number for another attempt. */
GP_INLINE int64_t gp_count_trial(const struct gp_law *law, enum gp_law_kind kind, double mean,
                                 struct gp_block block)
{
    int64_t count = 0;
    if (!law->shortcuts.cells || !gp_shortcut_trial(&law->shortcuts, block, &count)) {
        count = gp_full_trial(law, kind, mean, block);
    }
    return kind == GP_LAW_BINOMIAL && law->binomial.counts_failures
               ? (law->binomial.trials - (count < 0 ? 0 : count)) | -(int64_t)(count < 0)
               : count;
}

GP_INLINE uint64_t gp_draw_by_trials(const struct gp_law *law, enum gp_law_kind kind, double mean,
                                     uint64_t item, struct gp_block block)
{
    for (uint64_t attempt = 1;; attempt++) {
        const int64_t count = gp_count_trial(law, kind, mean, block);
        if (count >= 0) {
            return (uint64_t)count;
        }
        block = gp_retry_block(law, item, attempt);
    }
}

/* The failures are the whole part of an exponential over `rate`. At a small rate one double would
 * leave gaps, so the laps of 2^26 and the rest, which are independent, are drawn apart. */
GP_INLINE int64_t gp_geometric_draw(struct gp_block block, double rate)
{
    const double lap = 0x1p26;
    if (rate * lap > 1) {
        return 1 + (int64_t)(gp_exponential(block.low) / rate);
    }
    const int64_t laps = (int64_t)(gp_exponential(block.low) / (rate * lap));
    const double rest = -gp_log1p(gp_uniform(block.high) * gp_expm1(-rate * lap)) / rate;
    return 1 + laps * (int64_t)lap + (int64_t)(rest < lap ? rest : lap - 1);
}

GP_INLINE uint64_t gp_discrete_draw(const struct gp_discrete_law *law, struct gp_block block)
{
    const uint64_t position = gp_high_product(block.low, law->total);
    uint32_t row = law->guide[position >> law->shift];
    for (uint32_t last = law->guide[(position >> law->shift) + 1]; row < last;) {
        const uint32_t middle = row + (last - row) / 2;
        if (position < law->ends[middle]) {
            last = middle;
        } else {
            row = middle + 1;
        }
    }
    return law->values[row];
}

/* `kind` is the law's: a caller that knows it gets only its code. */
GP_INLINE uint64_t gp_count_draw(const struct gp_law *law, enum gp_law_kind kind, uint64_t item,
                                 struct gp_block block)
{
    switch (kind) {
    case GP_LAW_INT:
        return gp_int_draw(law, item, block);
    case GP_LAW_BERNOULLI:
        return gp_fine_uniform(block.low) <= law->first;
    case GP_LAW_GEOMETRIC:
        return (uint64_t)gp_geometric_draw(block, law->first);
    case GP_LAW_DISCRETE:
        return gp_discrete_draw(&law->discrete, block);
    default:
        return gp_draw_by_trials(
            law, kind, kind == GP_LAW_NEGBINOMIAL ? gp_negbinomial_mean(law, item) : law->first,
            item, block);
    }
}

#endif
