/* Part of toy.inc: histograms with a fixed total. Poisson counts are multinomial given their sum.
 * So each round draws Poisson counts a little short of the events that are left, and is kept unless
 * it overshoots. The last few events are placed one by one. */

GP_INLINE void NAME(toy_scale_to_total)(const struct gp_toy_job *job, REAL *means, size_t stride)
{
    REAL sum = K(0);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        sum += means[bin * stride];
    }
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        means[bin * stride] = means[bin * stride] / sum * job->total;
    }
}

/* The expected total of a round. About one round in 15 overshoots. */
GP_INLINE REAL NAME(toy_round_total)(REAL left)
{
    return NAME(select)(left > 3.0, left - 1.5 * NAME(sqrt)(left), K(0));
}

/* Adds the round in `toy->round` to the counts if it fits, and returns how many events are left. */
GP_INLINE REAL NAME(toy_keep_round)(const struct gp_toy_job *job, struct NAME(toy) * toy, REAL left)
{
    REAL sum = K(0);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        sum += toy->round[bin * toy->stride];
    }
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->counts[bin * toy->stride] +=
            NAME(select)(sum <= left, toy->round[bin * toy->stride], K(0));
    }
    return NAME(select)(sum <= left, left - sum, left);
}

/* Adds `events` to the bins in which their uniforms fall. `toy->round` has the cumulative means. */
GP_INLINE void NAME(toy_place_events)(const struct gp_toy_job *job, struct NAME(toy) * toy,
                                      REAL uniforms, REAL events)
{
    const size_t stride = toy->stride * LANES;
    const REAL points = uniforms * toy->round[(job->test.bins - 1) * toy->stride];
    size_t places[LANES] = {0};
    for (uint32_t span = job->test.bins; span > 1; span -= span / 2) {
        const size_t jump = span / 2 * stride;
        GP_UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            const double below = LANE(toy->round, lane)[places[lane] + jump - stride];
            places[lane] += jump * (below < ((const double *)&points)[lane]);
        }
    }
    GP_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        LANE(toy->counts, lane)[places[lane]] += *LANE(&events, lane);
    }
}

/* Draws the counts in proportion to `toy->shape`. Any alias tables are those of the first round. */
GP_INLINE void NAME(toy_draw_multinomial)(const struct gp_toy_job *job, struct NAME(toy) * toy)
{
    const size_t stride = toy->stride;
    const double few = 3.0 * job->test.bins + 8; /* events that cost less than another round */
    REAL left = K(job->total);
    NAME(toy_scale_to_total)(job, toy->shape, stride);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        toy->counts[bin * stride] = K(0);
    }
    if (job->tables.bins) {
        NAME(toy_draw_from_tables)(job, toy, toy->round);
        left = NAME(toy_keep_round)(job, toy, left);
    }
    /* The counter has no bits left for the round, so it goes in the key. */
    for (uint64_t key = job->key + 1; NAME(which)(left > few); key++) {
        const REAL share = NAME(select)(left > few, NAME(toy_round_total)(left) / job->total, K(0));
        for (uint32_t bin = 0; bin < job->test.bins; bin++) {
            toy->round[bin * stride] =
                NAME(toy_poisson)(key, toy->number, bin, share * toy->shape[bin * stride]);
        }
        left = NAME(toy_keep_round)(job, toy, left);
    }
    REAL cumulative = K(0);
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        cumulative += toy->shape[bin * stride];
        toy->round[bin * stride] = cumulative;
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
