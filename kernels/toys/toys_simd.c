/* The SIMD kernels for toys. Sums go bin by bin over a block of toys, so that a bin's alias table
 * stays in the cache or in registers. */
#include "kernels/toys/toy.h"

enum {
    VECTORS = 4,     /* vectors of Philox blocks computed at a time */
    TILE_BINS = 256, /* the most bins that a residual draw makes a toy redo */
    GROUPS = GP_TOY_BLOCK / 4
};

/* of[w][g] belongs to toy 4 g + w of the block, as word w of Philox block g does. The padding
 * avoids 4K aliasing between the rows' loads and stores. */
struct sums {
    _Alignas(64) double of[4][GROUPS + 120];
};

/* The Philox blocks of one bin. */
struct philox_range {
    uint64_t key;
    uint64_t counter;
    uint64_t first_group;
    size_t groups;
};

GP_INLINE void draw_blocks(const struct philox_range *philox_range, size_t group,
                           struct gp_vector_block *blocks)
{
    gp_bits items[VECTORS];
    GP_UNROLL
    for (int vector = 0; vector < VECTORS; vector++) {
        items[vector] = gp_vector_sequence(philox_range->first_group + group + vector * GP_LANES);
    }
    gp_vector_philox_many(philox_range->key, items, gp_vector_splat_bits(philox_range->counter),
                          VECTORS, blocks);
}

/* Plain loads: gather instructions are slower than these on many processors. */
static void add_by_loads(struct philox_range philox_range, const uint32_t *entries,
                         const double *values, uint32_t mask, struct sums *sums)
{
    _Alignas(64) uint32_t words[2][2 * GROUPS + 80];
    for (size_t group = 0; group < philox_range.groups; group += VECTORS * GP_LANES) {
        struct gp_vector_block blocks[VECTORS];
        draw_blocks(&philox_range, group, blocks);
        GP_UNROLL
        for (int vector = 0; vector < VECTORS; vector++) {
            *(gp_words *)&words[0][2 * (group + vector * GP_LANES)] = (gp_words)blocks[vector].low;
            *(gp_words *)&words[1][2 * (group + vector * GP_LANES)] = (gp_words)blocks[vector].high;
        }
    }
    for (size_t group = 0; group < philox_range.groups; group++) {
        GP_UNROLL
        for (int word = 0; word < 4; word++) {
            sums->of[word][group] +=
                values[gp_toy_alias_slot(entries, mask, words[word / 2][2 * group + word % 2])];
        }
    }
}

#if GP_LANES == 8 && defined(__OPTIMIZE__)
enum { MAX_PERMUTED = 256 };

/* table[indices % size] by register permutes, 32 entries per instruction. `size` is a constant. */
GP_INLINE __m512i permute(const uint32_t *table, int size, __m512i indices)
{
    if (size == 16) {
        return _mm512_permutexvar_epi32(indices, _mm512_loadu_si512(table));
    }
    __m512i parts[MAX_PERMUTED / 32];
    GP_UNROLL
    for (int part = 0; part < size / 32; part++) {
        parts[part] = _mm512_permutex2var_epi32(_mm512_loadu_si512(table + 32 * part), indices,
                                                _mm512_loadu_si512(table + 32 * part + 16));
    }
    GP_UNROLL
    for (int level = 0; level < 3; level++) {
        const __mmask16 upper = _mm512_test_epi32_mask(indices, _mm512_set1_epi32(32 << level));
        GP_UNROLL
        for (int part = 0; part < size >> (6 + level); part++) {
            parts[part] = _mm512_mask_blend_epi32(upper, parts[2 * part], parts[2 * part + 1]);
        }
    }
    return parts[0];
}

/* An alias table with its doubles split into 32-bit halves, so that one permute serves 16 toys. */
struct halves {
    _Alignas(64) uint32_t entries[MAX_PERMUTED];
    uint32_t lows[MAX_PERMUTED];
    uint32_t highs[MAX_PERMUTED];
};

GP_INLINE void add_pairs(const struct halves *halves, int size, gp_bits words, double *even_sums,
                         double *odd_sums)
{
    const __m512i slots =
        _mm512_min_epu32((__m512i)words, permute(halves->entries, size, (__m512i)words));
    const __m512i lows = permute(halves->lows, size, slots);
    const __m512i highs = permute(halves->highs, size, slots);
    *(gp_reals *)even_sums +=
        (gp_reals)_mm512_mask_shuffle_epi32(lows, 0xaaaa, highs, _MM_PERM_CCAA);
    *(gp_reals *)odd_sums +=
        (gp_reals)_mm512_mask_shuffle_epi32(highs, 0x5555, lows, _MM_PERM_DDBB);
}

GP_INLINE void add_by_permutes(struct philox_range philox_range, const uint32_t *entries,
                               const double *values, int size, struct sums *sums)
{
    struct halves halves;
    memcpy(halves.entries, entries, (size_t)size * sizeof *entries);
    for (int slot = 0; slot < size; slot += GP_LANES) {
        const gp_bits bits = *(const gp_bits *)&values[slot];
        _mm256_store_si256((__m256i *)&halves.lows[slot], _mm512_cvtepi64_epi32((__m512i)bits));
        _mm256_store_si256((__m256i *)&halves.highs[slot],
                           _mm512_cvtepi64_epi32((__m512i)(bits >> 32)));
    }
    for (size_t group = 0; group < philox_range.groups; group += VECTORS * GP_LANES) {
        struct gp_vector_block blocks[VECTORS];
        draw_blocks(&philox_range, group, blocks);
        GP_UNROLL
        for (int vector = 0; vector < VECTORS; vector++) {
            const size_t at = group + vector * GP_LANES;
            add_pairs(&halves, size, blocks[vector].low, &sums->of[0][at], &sums->of[1][at]);
            add_pairs(&halves, size, blocks[vector].high, &sums->of[2][at], &sums->of[3][at]);
        }
    }
}
#else

GP_INLINE void add_by_permutes(struct philox_range philox_range, const uint32_t *entries,
                               const double *values, int size, struct sums *sums)
{
    add_by_loads(philox_range, entries, values, (uint32_t)size - 1, sums);
}
#endif

static void add_table(const struct gp_toy_job *job, uint32_t bin, uint64_t first_group,
                      size_t groups, struct sums *sums)
{
    const struct gp_toy_bin *table = &job->tables.bins[bin];
    const struct philox_range philox_range = {job->key, gp_toy_counter(GP_DRAW_ALIAS, bin),
                                              first_group, groups};
    const uint32_t *entries = job->tables.entries + table->offset;
    const double *values = job->tables.values + table->offset;
    switch (table->mask + 1) {
    case 16:
        add_by_permutes(philox_range, entries, values, 16, sums);
        break;
    case 32:
        add_by_permutes(philox_range, entries, values, 32, sums);
        break;
    case 64:
        add_by_permutes(philox_range, entries, values, 64, sums);
        break;
    case 128:
        add_by_permutes(philox_range, entries, values, 128, sums);
        break;
    case 256:
        add_by_permutes(philox_range, entries, values, 256, sums);
        break;
    default:
        add_by_loads(philox_range, entries, values, table->mask, sums);
    }
}

static void add_direct(const struct gp_toy_job *job, uint32_t bin, uint64_t first, size_t count,
                       struct sums *sums)
{
    const gp_reals mean = gp_vector_splat(job->tables.bins[bin].mean);
    for (size_t toy = 0; toy < count; toy += GP_LANES) {
        const gp_reals terms = gp_vector_toy_term(
            &job->test, bin, gp_vector_toy_poisson(job->key, first + toy, bin, mean));
        for (size_t lane = 0; lane < GP_LANES; lane++) {
            sums->of[(toy + lane) % 4][(toy + lane) / 4] += terms[lane];
        }
    }
}

static bool any_residual(const struct sums *sums, size_t groups)
{
    gp_mask all_numbers = ~(gp_mask){0};
    for (int word = 0; word < 4; word++) {
        for (size_t group = 0; group < groups; group += GP_LANES) {
            all_numbers &= *(const gp_reals *)&sums->of[word][group] <= INFINITY;
        }
    }
    return gp_vector_which(~all_numbers) != 0;
}

/* Redoes NaN sums, then copies all to `values`, which holds the sums up to the previous tile. */
static void finish_tile(const struct gp_toy_job *job, uint64_t first, size_t count,
                        uint32_t first_bin, uint32_t end_bin, struct sums *sums, double *values)
{
    const bool has_residual = any_residual(sums, count / 4);
    for (size_t toy = 0; has_residual && toy < count; toy++) {
        double *sum = &sums->of[toy % 4][toy / 4];
        if (isnan(*sum)) {
            *sum = gp_toy_add_terms(job, first + toy, first_bin, end_bin,
                                    first_bin ? values[toy] : job->test.offset);
        }
    }
    for (size_t group = 0; group < count / 4; group++) {
        GP_UNROLL
        for (int word = 0; word < 4; word++) {
            values[4 * group + word] = sums->of[word][group];
        }
    }
}

static void sum(const struct gp_toy_job *job, uint64_t first, size_t count, double *values)
{
    struct sums sums;
    const uint32_t bins = job->test.bins;
    for (int word = 0; word < 4; word++) {
        for (size_t group = 0; group < count / 4; group += GP_LANES) {
            *(gp_reals *)&sums.of[word][group] = gp_vector_splat(job->test.offset);
        }
    }
    for (uint32_t first_bin = 0; first_bin < bins; first_bin += TILE_BINS) {
        const uint32_t end_bin = bins - first_bin < TILE_BINS ? bins : first_bin + TILE_BINS;
        for (uint32_t bin = first_bin; bin < end_bin; bin++) {
            if (job->tables.bins[bin].mask) {
                add_table(job, bin, first / 4, count / 4, &sums);
            } else {
                add_direct(job, bin, first, count, &sums);
            }
        }
        finish_tile(job, first, count, first_bin, end_bin, &sums, values);
    }
}

GP_INLINE void draw_by(enum gp_toy_path path, const struct gp_toy_job *job, uint64_t first,
                       size_t count, double *scratch, double *values, double *weights)
{
    for (size_t toy = 0; toy < count; toy += GP_LANES) {
        *(gp_reals *)&values[toy] = gp_vector_toy_simulate(
            job, path, first + toy, (gp_reals *)scratch, 1, (gp_reals *)&weights[toy]);
    }
}

static void draw(const struct gp_toy_job *job, uint64_t first, size_t count, double *scratch,
                 double *values, double *weights)
{
    switch (GP_TOY_PATH(job)) {
    case GP_TOY_POISSON:
        draw_by(GP_TOY_POISSON, job, first, count, scratch, values, weights);
        break;
    case GP_TOY_MULTINOMIAL:
        draw_by(GP_TOY_MULTINOMIAL, job, first, count, scratch, values, weights);
        break;
    default:
        draw_by(GP_TOY_WEIGHTED, job, first, count, scratch, values, weights);
    }
}

static void count_extreme(const struct gp_toy_job *job, const double *values, const double *weights,
                          size_t count, struct gp_toy_tail_counts *total)
{
    size_t toy = 0;
    gp_mask extreme = {0};
    for (; !job->weighted && toy + GP_LANES <= count; toy += GP_LANES) {
        extreme -= *(const gp_reals *)&values[toy] >= job->threshold;
    }
    for (int lane = 0; lane < GP_LANES; lane++) {
        total->extreme += (uint64_t)extreme[lane];
    }
    for (; toy < count; toy++) {
        total->extreme += values[toy] >= job->threshold;
        if (job->weighted && values[toy] >= job->threshold) {
            gp_toy_add_weight(job, values[toy], &weights[toy], total);
        }
    }
}

const struct gp_toy_kernels GP_SIMD_TABLE(gp_toy_kernels) = {sum, draw, count_extreme};
