/* Drawing one bin of one toy: from its alias table, by a residual draw, or with no table. */
#pragma once

#include "kernels/toys/statistic.h"

/* The high word of a Philox counter, which gives each kind of draw its own random numbers. */
enum gp_toy_draw {
    GP_DRAW_POISSON,
    GP_DRAW_ALIAS,
    GP_DRAW_RESIDUAL,
    GP_DRAW_DITHER,
    GP_DRAW_COMPONENT,
    GP_DRAW_NORMAL,
    GP_DRAW_EVENT,
    GP_DRAW_RESIDUAL_EVENT
};

GP_INLINE uint64_t gp_toy_counter(enum gp_toy_draw draw, uint32_t bin)
{
    return gp_join_words(bin, (uint32_t)draw);
}

/* Means vary between the lanes of a warp or vector. Below this mean, inversion's loop costs less
 * than the divergence of rejection sampling. */
enum { GP_TOY_INVERSION_BELOW = 48 };

GP_RARE double gp_toy_poisson(uint64_t key, uint64_t toy, uint32_t bin, double mean)
{
    const uint64_t counter = gp_toy_counter(GP_DRAW_POISSON, bin);
    return mean < GP_TOY_INVERSION_BELOW
               ? gp_poisson_by_inversion(gp_philox(key, toy, counter), mean)
               : gp_poisson_draw(key, toy, counter, mean);
}

/* The value that a table stores for a count: its term or the count itself, capped. */
GP_INLINE double gp_toy_table_value(const struct gp_toy_job *job, uint32_t bin, double count)
{
    const double value = job->tables.hold_terms ? gp_toy_term(&job->test, bin, count) : count;
    return value < job->tables.cap ? value : job->tables.cap;
}

/* A count's probability, after any tilt, in units of 2^-32. */
GP_INLINE double gp_toy_scaled_mass(const struct gp_toy_job *job, uint32_t bin, double count,
                                    double value)
{
    const struct gp_toy_bin *table = &job->tables.bins[bin];
    const double tilt = job->tables.tilt != 0 ? job->tables.tilt * value - table->log_norm : 0;
    return 0x1p32 * gp_exp(gp_poisson_log_mass(count, table->mean) + tilt);
}

/* The whole units that go in the table. Always below `mass`, so a residual is left. */
GP_INLINE double gp_toy_table_mass(double mass)
{
    return mass > 1 ? ceil(mass) - 1 : 0;
}

/* Draws a count in proportion to the mass left out of the table, by rejection sampling. */
GP_RARE double gp_toy_draw_residual(const struct gp_toy_job *job, uint64_t toy, uint32_t bin)
{
    const struct gp_toy_bin *table = &job->tables.bins[bin];
    for (uint64_t attempt = 0;; attempt++) {
        /* The counter has no bits left for the attempt, so it goes in the key. */
        const struct gp_block block =
            gp_philox(job->key + attempt, toy, gp_toy_counter(GP_DRAW_RESIDUAL, bin));
        const double count = table->lowest + floor(gp_uniform(block.low) * table->support);
        const double value = gp_toy_table_value(job, bin, count);
        const double mass = gp_toy_scaled_mass(job, bin, count, value);
        if (gp_fine_uniform(block.high) <= mass - gp_toy_table_mass(mass)) {
            return value;
        }
    }
}

/* The chance that an event falls in the bin, in units of 2^-32. */
GP_INLINE double gp_toy_event_mass(const struct gp_toy_job *job, uint32_t bin)
{
    return 0x1p32 * (job->events.means[bin] / job->total);
}

/* The same as gp_toy_draw_residual, for the bin of an event. */
GP_RARE uint32_t gp_toy_draw_residual_event(const struct gp_toy_job *job, uint64_t toy,
                                            uint32_t event)
{
    for (uint64_t attempt = 0;; attempt++) {
        const struct gp_block block =
            gp_philox(job->key + attempt, toy, gp_toy_counter(GP_DRAW_RESIDUAL_EVENT, event));
        const uint32_t bin = (uint32_t)(gp_uniform(block.low) * job->test.bins);
        const double mass = gp_toy_event_mass(job, bin);
        if (gp_fine_uniform(block.high) <= mass - gp_toy_table_mass(mass)) {
            return bin;
        }
    }
}

GP_INLINE uint32_t gp_toy_alias_slot(const uint32_t *entries, uint32_t mask, uint32_t word)
{
    const uint32_t entry = entries[word & mask];
    return (word < entry ? word : entry) & mask;
}

GP_RARE double gp_toy_draw_direct(const struct gp_toy_job *job, uint64_t toy, uint32_t bin)
{
    return gp_toy_table_value(job, bin,
                              gp_toy_poisson(job->key, toy, bin, job->tables.bins[bin].mean));
}

GP_INLINE double gp_toy_draw_bin(const struct gp_toy_job *job, uint64_t toy, uint32_t bin,
                                 uint32_t word)
{
    const struct gp_toy_tables *tables = &job->tables;
    const uint32_t offset = tables->bins[bin].offset;
    const uint32_t mask = tables->bins[bin].mask;
    if (mask == 0) {
        return gp_toy_draw_direct(job, toy, bin);
    }
    const double value =
        tables->values[offset + gp_toy_alias_slot(tables->entries + offset, mask, word)];
    return isnan(value) ? gp_toy_draw_residual(job, toy, bin) : value;
}

/* Adds the terms of bins [first, end) in order. The fast kernels must match this, and call it when
 * a NaN shows that a toy needs a residual draw. Four consecutive toys share a Philox block. */
GP_RARE double gp_toy_add_terms(const struct gp_toy_job *job, uint64_t toy, uint32_t first,
                                uint32_t end, double sum)
{
    for (uint32_t bin = first; bin < end; bin++) {
        const struct gp_block block =
            gp_philox(job->key, toy / 4, gp_toy_counter(GP_DRAW_ALIAS, bin));
        sum += gp_toy_draw_bin(job, toy, bin, gp_block_word(block, (int)(toy % 4)));
    }
    return sum;
}

/* Adds an extreme toy's weight. `weight` is read only with a proposal. */
GP_INLINE void gp_toy_add_weight(const struct gp_toy_job *job, double value, const double *weight,
                                 struct gp_toy_tail_counts *tail_counts)
{
    const double toy_weight =
        job->proposal.count ? *weight : gp_exp(job->weight_offset - job->weight_slope * value);
    gp_exact_add(tail_counts->weights, toy_weight);
    gp_exact_add(tail_counts->squares, toy_weight * toy_weight);
}

#ifdef GP_SIMD_LEVEL
/* gp_toy_poisson for one toy per lane, from `toy` on. The common cases are vectorised; lanes that
 * they leave undecided are redrawn by the scalar code. */
static inline gp_reals gp_vector_toy_poisson(uint64_t key, uint64_t toy, uint32_t bin,
                                             gp_reals mean)
{
    const struct gp_vector_block block = gp_vector_philox(
        key, gp_vector_sequence(toy), gp_vector_splat_bits(gp_toy_counter(GP_DRAW_POISSON, bin)));
    const gp_reals uniform = gp_vector_uniform(block.low);
    const gp_mask large = mean >= (double)GP_TOY_INVERSION_BELOW;
    gp_mask decided = ~large & (block.low >> 48 != 0xffff);
    gp_reals count = {0};
    if (gp_vector_which(decided)) {
        gp_reals power = gp_vector_exp(-mean);
        gp_reals excess = gp_vector_select(decided, uniform - power, gp_vector_splat(-1));
        for (int n = 1; gp_vector_which(excess >= 0.0); n++) {
            count += gp_vector_select(excess >= 0.0, gp_vector_splat(1), gp_vector_splat(0));
            power *= mean;
            excess = excess * (double)n - power;
        }
    }
    if (gp_vector_which(large)) {
        gp_mask squeezed;
        count = gp_vector_select(large, gp_vector_poisson_candidate(block, mean, &squeezed), count);
        decided |= large & squeezed;
    }
    for (unsigned lanes = gp_vector_which(~decided); lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        count[lane] = gp_toy_poisson(key, toy + (uint64_t)lane, bin, mean[lane]);
    }
    return count;
}
#endif
