/* The samplers of the discrete distributions. Each is passed its item's first Philox block, since
 * the CPU computes those in batches. Seeded output depends on every operation here. */
#pragma once

#include "kernels/rand/continuous.h"
#include "kernels/rand/hypergeometric.h"

GP_INLINE uint64_t gp_high_product(uint64_t left, uint64_t right)
{
#ifdef __CUDACC__
    return __umul64hi(left, right);
#else
    return (uint64_t)(__extension__(unsigned __int128) left * right >> 64);
#endif
}

GP_INLINE struct gp_block gp_retry_block(const struct gp_sampler_params *params, uint64_t item,
                                         uint64_t attempt)
{
    return gp_philox(params->stream.key, item, GP_PLACE(params->stream.place, attempt));
}

/* Lemire's multiply-and-shift (2019), which rejects the few words that would bias the result. */
GP_INLINE uint64_t gp_int_draw(const struct gp_sampler_params *params, uint64_t item,
                               struct gp_block block)
{
    const uint64_t low = (uint64_t)params->ends.items[0].integer;
    const uint64_t span = (uint64_t)params->ends.items[1].integer - low + 1;
    if (span == 0) {
        return low + block.low;
    }
    for (uint64_t attempt = 1; block.low * span < span && block.low * span < (0 - span) % span;
         attempt++) {
        block = gp_retry_block(params, item, attempt);
    }
    return low + gp_high_product(block.low, span);
}

GP_INLINE double gp_squeeze_offset(const struct gp_squeeze_table *squeeze, uint64_t word)
{
    const double u = gp_uniform(word) - 0.5;
    return floor((2 * squeeze->hat.a / (0.5 - fabs(u)) + squeeze->hat.b) * u + squeeze->shift);
}

/* Whether the squeeze table decides the trial. If so, it sets `count`, to -1 for a rejection. */
GP_INLINE bool gp_squeeze_trial(const struct gp_squeeze_table *squeeze, struct gp_block block,
                                int64_t *count)
{
    const struct gp_squeeze_cell cell = squeeze->cells[block.low >> (64 - GP_SQUEEZE_BITS)];
    if (squeeze->inverts) {
        *count = (int64_t)cell.least;
        return cell.least == cell.greatest;
    }
    const double v = gp_fine_uniform(block.high);
    const bool is_accepted = v < cell.least;
    if (is_accepted == (v > cell.greatest)) {
        return false;
    }
    *count = (squeeze->whole + (int64_t)gp_squeeze_offset(squeeze, block.low)) |
             ((int64_t)is_accepted - 1);
    return true;
}

/* One trial without the table: a Poisson count, a count of the rarer outcome, or -1. */
GP_INLINE int64_t gp_full_trial(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                                double mean, struct gp_block block)
{
    if (kind == GP_DIST_HYPERGEOMETRIC) {
        return gp_urn_trial(&params->urn, block);
    }
    if (kind == GP_DIST_BINOMIAL) {
        return params->binomial.whole < GP_BINOMIAL_INVERSION_BELOW
                   ? gp_binomial_by_inversion(&params->binomial, block)
                   : gp_binomial_trial(&params->binomial, block);
    }
    return (int64_t)(mean < GP_POISSON_INVERSION_BELOW ? gp_poisson_by_inversion(block, mean)
                                                       : gp_poisson_trial(block, mean));
}

/* One trial. Returns the value, or a negative number if it was rejected. */
GP_INLINE int64_t gp_count_trial(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                                 double mean, struct gp_block block)
{
    int64_t count = 0;
    if (!params->squeeze.cells || !gp_squeeze_trial(&params->squeeze, block, &count)) {
        count = gp_full_trial(params, kind, mean, block);
    }
    if (kind == GP_DIST_HYPERGEOMETRIC) {
        return (params->urn.origin + params->urn.sign * count) | -(int64_t)(count < 0);
    }
    return kind == GP_DIST_BINOMIAL && params->binomial.counts_failures
               ? (params->binomial.trials - (count < 0 ? 0 : count)) | -(int64_t)(count < 0)
               : count;
}

GP_INLINE uint64_t gp_draw_by_trials(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                                     double mean, uint64_t item, struct gp_block block)
{
    for (uint64_t attempt = 1;; attempt++) {
        const int64_t count = gp_count_trial(params, kind, mean, block);
        if (count >= 0) {
            return (uint64_t)count;
        }
        block = gp_retry_block(params, item, attempt);
    }
}

/* The number of failures is floor(exponential / rate). At a small rate one double would leave gaps,
 * so its quotient and remainder by 2^26, which are independent, are drawn separately. */
GP_INLINE int64_t gp_geometric_draw(struct gp_block block, double rate)
{
    const double period = 0x1p26;
    if (rate * period > 1) {
        return 1 + (int64_t)(gp_exponential(block.low) / rate);
    }
    const int64_t periods = (int64_t)(gp_exponential(block.low) / (rate * period));
    const double rest = -gp_log1p(gp_uniform(block.high) * gp_expm1(-rate * period)) / rate;
    return 1 + periods * (int64_t)period + (int64_t)(rest < period ? rest : period - 1);
}

GP_INLINE uint64_t gp_discrete_draw(const struct gp_discrete_table *table, struct gp_block block)
{
    const uint64_t position = gp_high_product(block.low, table->total);
    uint32_t row = table->guide[position >> table->shift];
    for (uint32_t last = table->guide[(position >> table->shift) + 1]; row < last;) {
        const uint32_t middle = row + (last - row) / 2;
        if (position < table->ends[middle]) {
            last = middle;
        } else {
            row = middle + 1;
        }
    }
    return table->values[row];
}

/* `kind` repeats that in `params`, so that a constant selects its code at compile time. */
GP_INLINE uint64_t gp_count_draw(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                                 uint64_t item, struct gp_block block)
{
    switch (kind) {
    case GP_DIST_INT:
        return gp_int_draw(params, item, block);
    case GP_DIST_BERNOULLI:
        return gp_fine_uniform(block.low) <= params->first;
    case GP_DIST_GEOMETRIC:
        return (uint64_t)gp_geometric_draw(block, params->first);
    case GP_DIST_DISCRETE:
        return gp_discrete_draw(&params->discrete, block);
    default:
        return gp_draw_by_trials(params, kind,
                                 kind == GP_DIST_NEGBINOMIAL ? gp_negbinomial_mean(params, item)
                                                             : params->first,
                                 item, block);
    }
}
