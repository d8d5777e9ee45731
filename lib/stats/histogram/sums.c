#include "lib/stats/histogram/sums.h"

#include "lib/base/memory.h"

/* A term's words, and one more that takes the carries of 2^63 terms. */
enum { TERM_WORDS = GP_EXACT_PARTS + 1, COUNTER_WORDS = GP_EXACT_WORDS - GP_EXACT_LIMBS };

int gp_exact_sums_extend(struct gp_exact_sums *sums, size_t count)
{
    if (sums->width > 0) {
        GP_TRY(GP_RESERVE(sums->words, sums->capacity, count * sums->width));
        memset(sums->words + sums->count * sums->width, 0,
               (count - sums->count) * sums->width * sizeof *sums->words);
    }
    sums->count = count;
    return GP_OK;
}

/* Makes every sum hold the words from `first` up to `end` too. */
static int widen(struct gp_exact_sums *sums, size_t first, size_t end)
{
    if (sums->width > 0) {
        first = first < sums->first ? first : sums->first;
        end = end > sums->first + sums->width ? end : sums->first + sums->width;
    }
    uint64_t *words = NULL;
    GP_TRY(GP_ALLOCATE(words, sums->count * (end - first)));
    for (size_t slot = 0; sums->width > 0 && slot < sums->count; slot++) {
        memcpy(words + slot * (end - first) + (sums->first - first),
               sums->words + slot * sums->width, sums->width * sizeof *words);
    }
    free(sums->words);
    sums->words = words;
    sums->first = first;
    sums->width = end - first;
    sums->capacity = sums->count * sums->width;
    return GP_OK;
}

GP_INLINE bool holds(const struct gp_exact_sums *sums, size_t first, size_t end)
{
    return first >= sums->first && end <= sums->first + sums->width;
}

/* As gp_exact_carry, for any number of limbs. */
static void carry(uint64_t *limbs, size_t count)
{
    for (size_t limb = 0; limb + 1 < count; limb++) {
        const uint64_t carried = (uint64_t)((int64_t)(limbs[limb] + 0x80000000) >> 32);
        limbs[limb] -= carried << 32;
        limbs[limb + 1] += carried;
    }
}

/* Keeps the words from overflowing while so many more terms are added to them. */
static void make_room(struct gp_exact_sums *sums, uint64_t terms)
{
    sums->uncarried += terms;
    if (sums->uncarried >= GP_EXACT_MAX_TERMS) {
        for (size_t slot = 0; sums->width > 0 && slot < sums->count; slot++) {
            carry(sums->words + slot * sums->width, sums->width);
        }
        sums->uncarried = terms;
    }
}

/* A value whose square would overflow or underflow is first scaled by 2^(16 GP_SQUARE_SHIFT). */
static inline struct gp_exact_term split_square(double value)
{
    const int side = (fabs(value) > 0x1p500) - (fabs(value) < 0x1p-500);
    const double scaled = side > 0 ? value * 0x1p-640 : side < 0 ? value * 0x1p640 : value;
    struct gp_exact_term term = gp_exact_split(scaled * scaled);
    term.first += (1 + side) * GP_SQUARE_SHIFT;
    return term;
}

GP_INLINE int add_terms(struct gp_exact_sums *sums, const uint64_t *slots, const double *values,
                        size_t stride, size_t count, bool squares)
{
    /* A local copy cannot alias the words, so it stays in registers. */
    struct gp_exact_sums local = *sums;
    for (size_t index = 0; index < count; index++, values += stride) {
        const struct gp_exact_term term = squares ? split_square(*values) : gp_exact_split(*values);
        const size_t first = (size_t)term.first;
        if (!holds(&local, first, first + TERM_WORDS)) {
            if (*values == 0) {
                continue;
            }
            GP_TRY(widen(sums, first, first + TERM_WORDS));
            local = *sums;
        }
        uint64_t *words = local.words + slots[index] * local.width + (first - local.first);
        GP_UNROLL
        for (int part = 0; part < GP_EXACT_PARTS; part++) {
            words[part] += term.parts[part];
        }
    }
    return GP_OK;
}

int gp_exact_sums_add(struct gp_exact_sums *sums, const uint64_t *slots, const double *values,
                      size_t stride, size_t count, bool squares)
{
    make_room(sums, count);
    return squares ? add_terms(sums, slots, values, stride, count, true)
                   : add_terms(sums, slots, values, stride, count, false);
}

int gp_exact_sums_merge(struct gp_exact_sums *sums, const struct gp_exact_sums *part)
{
    const size_t end = part->first + part->width;
    if (part->width == 0) {
        return GP_OK;
    }
    GP_TRY(holds(sums, part->first, end) ? GP_OK : widen(sums, part->first, end));
    make_room(sums, part->uncarried + 1);
    for (size_t slot = 0; slot < part->count; slot++) {
        uint64_t *words = sums->words + slot * sums->width + (part->first - sums->first);
        for (size_t word = 0; word < part->width; word++) {
            words[word] += part->words[slot * part->width + word];
        }
    }
    return GP_OK;
}

int gp_exact_sums_set_word(struct gp_exact_sums *sums, size_t slot, size_t word, uint64_t value)
{
    GP_TRY(holds(sums, word, word + 1) ? GP_OK : widen(sums, word, word + 1));
    sums->words[slot * sums->width + (word - sums->first)] = value;
    return GP_OK;
}

void gp_exact_sums_get(const struct gp_exact_sums *sums, size_t slot, uint64_t *words,
                       size_t length)
{
    memset(words, 0, length * sizeof *words);
    if (sums->width > 0) {
        const size_t reach = sums->width + 2; /* a carry out of 64 bits goes no further */
        const size_t limbs = length - COUNTER_WORDS - sums->first;
        memcpy(words + sums->first, sums->words + slot * sums->width, sums->width * sizeof *words);
        carry(words + sums->first, sums->first + COUNTER_WORDS > length ? 0
                                   : reach < limbs                      ? reach
                                                                        : limbs);
    }
}

/* The highest words are moved to where they make a double of moderate size. */
double gp_exact_sums_root(const struct gp_exact_sums *sums, size_t slot)
{
    enum { KEPT = 6, PLACE = 32 };
    uint64_t words[KEPT + GP_SQUARE_WORDS] = {0};
    uint64_t moved[GP_EXACT_WORDS] = {0};
    gp_exact_sums_get(sums, slot, words + KEPT, GP_SQUARE_WORDS);
    int end = GP_SQUARE_WORDS;
    while (end > 0 && words[KEPT + end - 1] == 0) {
        end--;
    }
    memcpy(moved + PLACE - KEPT, words + end, KEPT * sizeof *words);
    return ldexp(sqrt(gp_exact_value(moved)), 16 * (end - PLACE - GP_SQUARE_SHIFT));
}

void gp_exact_sums_free(struct gp_exact_sums *sums)
{
    free(sums->words);
    *sums = (struct gp_exact_sums){0};
}
