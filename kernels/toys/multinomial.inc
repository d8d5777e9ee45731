/* Part of toy.inc: histograms with a fixed total. Poisson counts are multinomial given their sum.
 * So each round draws Poisson counts a little short of the events that are left, and is kept unless
 * it overshoots. The last few events are placed one by one. */

GP_INLINE REAL NAME(toy_total)(const struct gp_toy_job *job, const REAL *values, size_t stride)
{
    REAL sum = K(0);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        sum += values[bin * stride];
    }
    return sum;
}

GP_INLINE void NAME(toy_scale_to_total)(const struct gp_toy_job *job, REAL *means, size_t stride)
{
    const REAL sum = NAME(toy_total)(job, means, stride);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        /* Only factors beyond the range of doubles can make the sum 0. */
        means[bin * stride] =
            job->total * NAME(select)(sum > 0.0, means[bin * stride] / sum, K(bin == 0));
    }
}

/* The expected total of a round, for 7 events or more. About one round in 130 overshoots. */
GP_INLINE REAL NAME(toy_round_total)(REAL left)
{
    return left - 2.5 * NAME(sqrt)(left);
}

/* Draws rounds until `few` events or fewer are left, and returns how many. A round that overshoots
 * is drawn again to be taken back, which saves an array. */
GP_INLINE REAL NAME(toy_draw_rounds)(const struct gp_toy_job *job, struct NAME(toy) * toy,
                                     REAL left, double few)
{
    for (uint64_t key = job->key + GP_TOY_KEY_STEP; NAME(which)(left > few);
         key += GP_TOY_KEY_STEP) {
        REAL share = NAME(select)(left > few, NAME(toy_round_total)(left) / job->total, K(0));
        for (int sign = 1; sign >= -1 && NAME(which)(share > 0.0); sign -= 2) {
            for (uint32_t bin = 0; bin < job->test.bins; bin++) {
                const REAL mean =
                    job->events.means ? K(job->events.means[bin]) : toy->shape[bin * toy->stride];
                const REAL count =
                    (double)sign * NAME(toy_poisson)(key, toy->number, bin, share * mean);
                toy->counts[bin * toy->stride] += count;
                left -= count;
            }
            share = NAME(select)(left < 0.0, share, K(0));
        }
    }
    return left;
}

/* Adds `events` to the bins in which their uniforms fall. `toy->shape` has the cumulative means. */
GP_INLINE void NAME(toy_place_events)(const struct gp_toy_job *job, struct NAME(toy) * toy,
                                      REAL uniforms, REAL events)
{
    const size_t stride = toy->stride * LANES;
    const REAL points = uniforms * toy->shape[(job->test.bins - 1) * toy->stride];
    size_t places[LANES] = {0};
    for (uint32_t span = job->test.bins; span > 1; span -= span / 2) {
        const size_t jump = span / 2 * stride;
        GP_UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            const double below = LANE(toy->shape, lane)[places[lane] + jump - stride];
            places[lane] += jump * (below < ((const double *)&points)[lane]);
        }
    }
    GP_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        LANE(toy->counts, lane)[places[lane]] += *LANE(&events, lane);
    }
}

/* Draws the counts in proportion to `toy->shape`, which it overwrites. */
GP_INLINE void NAME(toy_draw_from_shape)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    const size_t stride = toy->stride;
    NAME(toy_scale_to_total)(job, toy->shape, stride);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->counts[bin * stride] = K(0);
    }
    REAL left = NAME(toy_draw_rounds)(job, toy, K(job->total), 3.0 * job->test.bins + 16);
    for (uint32_t bin = 1; bin < job->test.bins; bin++) {
        toy->shape[bin * stride] += toy->shape[(bin - 1) * stride];
    }
    for (uint32_t pair = 0; NAME(which)(left > 0.0); pair++) {
        const struct NAME(block) block =
            NAME(toy_block)(job->key, toy, gp_toy_counter(GP_DRAW_EVENT, pair));
        for (int half = 0; half < 2; half++) {
            const REAL events = NAME(select)(left > 0.0, K(1), K(0));
            NAME(toy_place_events)(job, toy, NAME(uniform)(half ? block.high : block.low), events);
            left -= events;
        }
    }
}

/* Places one toy's events by the alias table. Here the lanes hold consecutive Philox blocks. */
GP_INLINE void NAME(toy_place_by_table)(const struct gp_toy_job *job, uint64_t toy, uint32_t events,
                                        double *counts, size_t stride)
{
    const struct gp_toy_events table = job->events;
    const uint32_t bins = job->test.bins;
    for (uint32_t first = 0; first < events; first += 4 * LANES) {
        const struct NAME(block) blocks =
            NAME(philox)(job->key, NAME(splat_bits)(toy),
                         NAME(sequence)(gp_toy_counter(GP_DRAW_EVENT, first / 4)));
        for (uint32_t lane = 0; lane < LANES && first + 4 * lane < events; lane++) {
            const struct gp_block block = {((const uint64_t *)&blocks.low)[lane],
                                           ((const uint64_t *)&blocks.high)[lane]};
            GP_UNROLL
            for (uint32_t word = 0; word < 4; word++) {
                const uint32_t event = first + 4 * lane + word;
                uint32_t bin = table.bins[gp_toy_alias_slot(table.entries, table.mask,
                                                            gp_block_word(block, (int)word))];
                if (bin >= bins) {
                    bin = gp_toy_draw_residual_event(job, toy, event);
                }
                counts[bin * stride] += event < events;
            }
        }
    }
}

/* The same distribution when the means are those of every toy. Any tables of the bins are those of
 * the first round. */
GP_INLINE void NAME(toy_draw_from_events)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    REAL left = K(job->tables.bins ? -1 : job->total);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->counts[bin * toy->stride] = K(0);
    }
    for (uint64_t attempt = 0; NAME(which)(left < 0.0); attempt++) {
        NAME(toy_draw_from_tables)(job, toy, attempt, left < 0.0);
        left = job->total - NAME(toy_total)(job, toy->counts, toy->stride);
    }
    left = NAME(toy_draw_rounds)(job, toy, left, 10.0 * job->test.bins + 32);
    for (int lane = 0; lane < LANES; lane++) {
        NAME(toy_place_by_table)
        (job, toy->number + lane, (uint32_t)*LANE(&left, lane), LANE(toy->counts, lane),
         toy->stride * LANES);
    }
}
