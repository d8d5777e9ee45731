/* The forward algorithm by the k-mer table of kmer.h, which stores no trellis. A chunk's vector
 * fills one register, and several chunks (`lanes`) are interleaved to hide latency. */
#include "kernels/hmm/simd.h"

enum { SIDE = GP_HMM_KMER_STATES, LANES = 4, TWO_KMERS = 8 };

struct lane {
    gp_vec4 vector;
    gp_vec4 least;          /* just under the least nonzero entries so far */
    gp_vec4_bits exponents; /* the sum of the biased exponents scaled out */
    const uint8_t *at;
    uint32_t remaining; /* steps; 0 in an idle lane */
    int64_t scalings;
    size_t chunk;
};

/* Broadcasts each entry of the vector to a register of its own. */
GP_INLINE void broadcast(const gp_vec4 *vector, gp_vec4 *entries)
{
    GP_UNROLL
    for (int state = 0; state < SIDE; state++) {
        entries[state] = (*vector)[state] - (gp_vec4){0};
    }
}

GP_INLINE void multiply(const gp_vec4 *entries, const struct gp_hmm_kmer_table *kmers, int index,
                        gp_vec4 *product)
{
    const gp_vec4 *rows = (const gp_vec4 *)kmers->by_rows[index];
    *product = GP_VEC4_FMA(entries[1], rows[1], entries[0] * rows[0]) +
               GP_VEC4_FMA(entries[3], rows[3], entries[2] * rows[2]);
}

/* Finds the power of two that brings the largest entry to 2^TOP, and adds up its exponent. */
GP_INLINE void find_scale(struct lane *lane, const gp_vec4 *entries, gp_vec4 *scale)
{
    const gp_vec4 upper = GP_VEC4_MAX(entries[0], entries[1]);
    const gp_vec4 lower = GP_VEC4_MAX(entries[2], entries[3]);
    const gp_vec4 either = GP_VEC4_MAX(upper, lower);
    const gp_vec4_bits exponent =
        (gp_vec4_bits)GP_VEC4_MAX(either, GP_HMM_LOW - (gp_vec4){0}) >> 52;
    lane->exponents += exponent;
    *scale = (gp_vec4)((2046 + GP_HMM_TOP - exponent) << 52);
}

/* Multiplies each of `count` lanes by two of the table's matrices, and rescales it. Returns the
 * first lane's scale. Each stage is done for all lanes, so that their instructions overlap. */
GP_INLINE double multiply_two(struct lane *lanes, int count, const struct gp_hmm_kmer_table *kmers,
                              const int *firsts, const int *seconds)
{
    gp_vec4 entries[SIDE];
    gp_vec4 scales[LANES];
    gp_vec4 halfway[LANES];
    GP_UNROLL
    for (int index = 0; index < count; index++) {
        broadcast(&lanes[index].vector, entries);
        multiply(entries, kmers, firsts[index], &halfway[index]);
        find_scale(&lanes[index], entries, &scales[index]);
    }
    GP_UNROLL
    for (int index = 0; index < count; index++) {
        gp_vec4 product;
        broadcast(&halfway[index], entries);
        multiply(entries, kmers, seconds[index], &product);
        product *= scales[index];
        /* The bits of 0, less 1, are a NaN, which the minimum ignores. */
        const gp_vec4 under = (gp_vec4)((gp_vec4_bits)product - 1);
        lanes[index].least = GP_VEC4_MIN(under, lanes[index].least);
        lanes[index].vector = product;
    }
    return scales[0][0];
}

/* Takes `count` steps by the single-step matrices. Returns the last scale factor. */
static double multiply_singly(struct lane *lane, const struct gp_hmm_kmer_table *kmers,
                              const uint8_t *at, uint32_t count)
{
    double scale = 1;
    for (uint32_t step = 0; step < count; step += 2) {
        const int first = GP_HMM_KMER_COUNT + at[step];
        const int second = step + 1 < count ? GP_HMM_KMER_COUNT + at[step + 1] : GP_HMM_IDENTITY;
        scale = multiply_two(lane, 1, kmers, &first, &second);
        lane->scalings++;
    }
    return scale;
}

GP_INLINE uint32_t kmer_at(const uint8_t *at)
{
    return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

/* Advances all lanes from `step` to `end`, or to a missing observation. Returns the step. */
static size_t multiply_kmers(struct lane *lanes, const struct gp_hmm_kmer_table *kmers, size_t step,
                             size_t end)
{
    const size_t start = step;
    for (; step < end; step += TWO_KMERS) {
        int firsts[LANES];
        int seconds[LANES];
        uint32_t seen = 0;
        GP_UNROLL
        for (int index = 0; index < LANES; index++) {
            const uint32_t first = kmer_at(lanes[index].at + step);
            const uint32_t second = kmer_at(lanes[index].at + step + 4);
            seen |= first | second;
            firsts[index] = gp_hmm_kmer_index(first);
            seconds[index] = gp_hmm_kmer_index(second);
        }
        if (seen & GP_HMM_KMER_MISSING) {
            break;
        }
        multiply_two(lanes, LANES, kmers, firsts, seconds);
    }
    for (int index = 0; index < LANES; index++) {
        lanes[index].scalings += (int64_t)(step - start) / TWO_KMERS;
    }
    return step;
}

static void multiply_steps(struct lane *lanes, const struct gp_hmm_kmer_table *kmers,
                           uint32_t steps)
{
    for (size_t step = 0; (step = multiply_kmers(lanes, kmers, step, steps)) < steps;
         step += TWO_KMERS) {
        for (int index = 0; index < LANES; index++) {
            multiply_singly(&lanes[index], kmers, lanes[index].at + step, TWO_KMERS);
        }
    }
    for (int index = 0; index < LANES; index++) {
        lanes[index].at += steps;
        lanes[index].remaining -= lanes[index].remaining ? steps : 0;
    }
}

static void start_chunk(struct lane *lane, const struct gp_hmm_chain *chain,
                        const struct gp_hmm_job *job, size_t index)
{
    const struct gp_hmm_chunk chunk = job->chunks[index];
    *lane = (struct lane){.least = INFINITY - (gp_vec4){0},
                          .at = job->steps.symbols + chunk.first,
                          .remaining = chunk.length,
                          .chunk = index};
    for (int state = 0; state < chain->stride; state++) {
        lane->vector[state] = job->vectors[(size_t)chunk.from * chain->stride + state];
    }
}

/* Takes the chunk's remaining steps, and writes its result. */
static void finish_chunk(struct lane *lane, const struct gp_hmm_chain *chain,
                         const struct gp_hmm_job *job)
{
    const int32_t to = job->chunks[lane->chunk].to;
    const uint8_t *last = lane->at + lane->remaining - 1;
    double total = 0;
    bool underflow = false;
    multiply_singly(lane, chain->kmers, lane->at, lane->remaining - 1);
    for (int state = 0; state < chain->stride; state++) {
        total += lane->vector[state] * chain->by_symbol[*last * chain->stride + state];
    }
    total *= multiply_singly(lane, chain->kmers, last, 1);
    for (int state = 0; state < chain->stride; state++) {
        underflow |= lane->least[state] <= GP_HMM_LOW;
        if (to >= 0) {
            job->vectors[(size_t)to * chain->stride + state] = lane->vector[state];
        }
    }
    const int64_t power = (int64_t)lane->exponents[0] - lane->scalings * (1023 + GP_HMM_TOP);
    job->results[lane->chunk] =
        (struct gp_hmm_result){(double)power, total, underflow || gp_hmm_underflows(total)};
    lane->remaining = 0;
}

/* Finishes chunks that are near their end and starts waiting ones; a lane left idle reads a busy
 * lane's symbols. Returns the number of steps that all lanes can take. */
static uint32_t fill_lanes(struct lane *lanes, const struct gp_hmm_chain *chain,
                           const struct gp_hmm_job *job, size_t *next)
{
    const struct lane *nearest = NULL;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        while (lane->remaining ? lane->remaining <= TWO_KMERS : *next < job->count) {
            if (lane->remaining) {
                finish_chunk(lane, chain, job);
            } else {
                start_chunk(lane, chain, job, (*next)++);
            }
        }
        nearest =
            lane->remaining && (!nearest || lane->remaining < nearest->remaining) ? lane : nearest;
    }
    for (struct lane *lane = lanes; lane < lanes + LANES && nearest; lane++) {
        lane->at = lane->remaining ? lane->at : nearest->at;
    }
    return nearest ? (nearest->remaining - 1) / TWO_KMERS * TWO_KMERS : 0;
}

static void advance(const struct gp_hmm_chain *chain, const struct gp_hmm_job *job, double *work)
{
    struct lane lanes[LANES] = {0};
    size_t next = 0;
    (void)work;
    for (uint32_t steps = 0; (steps = fill_lanes(lanes, chain, job, &next)) > 0;) {
        multiply_steps(lanes, chain->kmers, steps);
    }
}

const struct gp_hmm_fast_kernels GP_SIMD_TABLE(gp_hmm_kmer) = {LANES, advance};
