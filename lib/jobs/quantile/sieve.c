#include "lib/jobs/quantile/sieve.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"

#include <stdatomic.h>

void gp_cuts_from_sample(double *sample, size_t count, size_t item_size, double *cuts)
{
    gp_rank ranks[GP_CENSUS_CUTS];
    for (size_t cut = 0; cut < count; cut++) {
        ranks[cut] = cut;
    }
    gp_select_serially((struct gp_piece){{(char *)sample, count, sizeof *sample},
                                         {.ranks = ranks, .values = cuts, .count = count}});
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && cuts[past] == cuts[first]) {
            past++;
        }
        if (past - first > 1) {
            cuts[first] = gp_just_below(cuts[first], item_size);
        }
    }
}

bool gp_bucket_is_single(const double *cuts, size_t cut_count, size_t bucket, size_t item_size)
{
    if (bucket == 0 || bucket == cut_count) {
        return bucket < cut_count && cuts[0] == -INFINITY;
    }
    return cuts[bucket - 1] == gp_just_below(cuts[bucket], item_size);
}

/* Where in the sample a rank may lie: one in 150000 is further off than 4.5 deviations. */
static void bracket(double rank, double total, double sampled, double *low, double *high)
{
    const double share = rank / total;
    const double margin = sampled == total ? 0 : 4.5 * sqrt(sampled * share * (1 - share)) + 8;
    const double middle = rank * (sampled / total);
    *low = middle - margin;
    *high = middle + margin;
}

enum fate { DROPPED, KEPT, SINGLE };

/* Starts a zone at `cut`, unless the last one can go on. */
static bool extend(struct gp_sieve *sieve, double cut, enum fate last, enum fate fate)
{
    if (fate == last && fate != SINGLE) {
        return true;
    }
    if (sieve->cut_count == GP_MAX_SIEVE_CUTS) {
        return false;
    }
    sieve->cuts[sieve->cut_count++] = cut;
    sieve->kept_zones |= (uint32_t)(fate == KEPT) << sieve->cut_count;
    return true;
}

static void mark_brackets(const struct gp_census *census, const struct gp_piece *piece,
                          double sampled, bool *is_wanted)
{
    size_t first = 0;
    double before_first = 0;
    for (size_t index = 0; index < piece->wanted.count; index++) {
        double low = 0;
        double high = 0;
        bracket((double)(uint64_t)(piece->wanted.ranks[index] - piece->wanted.before),
                (double)piece->items.count, sampled, &low, &high);
        while (first < GP_CENSUS_CUTS && before_first + census->counts[first] <= low) {
            before_first += census->counts[first++];
        }
        double before = before_first;
        for (size_t bucket = first; bucket < GP_CENSUS_BUCKETS && before <= high; bucket++) {
            is_wanted[bucket] = true;
            before += census->counts[bucket];
        }
    }
}

bool gp_sieve_plan(struct gp_sieve *sieve, const struct gp_census *census,
                   const struct gp_piece *piece)
{
    uint64_t sampled = 0;
    for (size_t bucket = 0; bucket < GP_CENSUS_BUCKETS; bucket++) {
        sampled += census->counts[bucket];
    }
    bool is_wanted[GP_CENSUS_BUCKETS] = {0};
    mark_brackets(census, piece, (double)sampled, is_wanted);
    *sieve = (struct gp_sieve){0};
    enum fate last = DROPPED;
    uint64_t kept = 0;
    for (size_t bucket = 0; bucket < GP_CENSUS_BUCKETS; bucket++) {
        /* A common value is counted and not kept. A rare one is not worth two cuts. */
        const bool is_single =
            census->counts[bucket] > sampled / 128 &&
            gp_bucket_is_single(census->cuts, GP_CENSUS_CUTS, bucket, piece->items.size);
        const enum fate fate = !is_wanted[bucket] ? DROPPED : is_single ? SINGLE : KEPT;
        if (bucket == 0) {
            sieve->kept_zones = fate == KEPT;
        } else if (bucket < GP_CENSUS_CUTS && census->cuts[bucket] == census->cuts[bucket - 1]) {
            continue;
        } else if (!extend(sieve, census->cuts[bucket - 1], last, fate)) {
            return false;
        }
        kept += fate == KEPT ? census->counts[bucket] : 0;
        last = fate;
    }
    return kept <= sampled / 8;
}

bool gp_sieve_resolve(const struct gp_sieve *sieve, const struct gp_sieve_counts *counts,
                      const struct gp_piece *piece, struct gp_remainder *remainder)
{
    struct gp_wanted left = piece->wanted;
    size_t count = 0;
    uint64_t kept = 0;
    for (int zone = 0; zone <= sieve->cut_count; zone++) {
        const uint64_t items = (zone > 0 ? counts->above[zone - 1] : piece->items.count) -
                               (zone < sieve->cut_count ? counts->above[zone] : 0);
        const struct gp_wanted inside = gp_wanted_take(&left, items);
        if (sieve->kept_zones >> zone & 1) {
            for (size_t index = 0; index < inside.count; index++) {
                remainder->destinations[count] = &inside.values[index];
                remainder->ranks[count++] = inside.ranks[index] - inside.before + kept;
            }
            kept += items;
        } else if (gp_bucket_is_single(sieve->cuts, (size_t)sieve->cut_count, (size_t)zone,
                                       piece->items.size)) {
            gp_wanted_fill(inside, sieve->cuts[zone] + 0.0);
        } else if (inside.count > 0) {
            return false;
        }
    }
    remainder->wanted =
        (struct gp_wanted){.ranks = remainder->ranks, .values = remainder->values, .count = count};
    return true;
}

void gp_remainder_deliver(const struct gp_remainder *remainder)
{
    for (size_t index = 0; index < remainder->wanted.count; index++) {
        *remainder->destinations[index] = remainder->values[index];
    }
}

enum { FEWEST_TO_SIFT = 1 << 20, BLOCK = 1 << 12, TASK = 1 << 18 };

struct sifting {
    struct gp_items items;
    struct gp_census census;
    struct gp_sieve sieve;
    _Atomic uint64_t above[GP_MAX_SIEVE_CUTS];
    _Atomic uint64_t kept_count;
    double *kept;
    size_t room;
};

static struct gp_items draw(struct gp_items items, size_t first, size_t count, size_t stride,
                            double *sample)
{
    for (size_t index = 0; index < count; index++) {
        sample[index] = gp_item_value(items, gp_sample_place(first + index, stride));
    }
    return (struct gp_items){(char *)sample, count, sizeof *sample};
}

static void take_census(struct gp_items items, struct gp_census *census)
{
    double sample[BLOCK];
    draw(items, 0, GP_CENSUS_CUTS, items.count / GP_CENSUS_CUTS, sample);
    gp_cuts_from_sample(sample, GP_CENSUS_CUTS, items.size, census->cuts);
    /* With n^(2/3) in the sample, drawing it and searching what is kept cost about the same. */
    const size_t stride = (size_t)cbrt((double)items.count) / 2;
    const size_t sampled = items.count / stride;
    for (size_t first = 0; first < sampled; first += BLOCK) {
        uint32_t buckets[BLOCK];
        const size_t count = sampled - first < BLOCK ? sampled - first : BLOCK;
        gp_quantile_cpu()->locate(draw(items, first, count, stride, sample), census->cuts,
                                  GP_CENSUS_CUTS, buckets);
        for (size_t index = 0; index < count; index++) {
            census->counts[buckets[index]]++;
        }
    }
}

static int sift_range(void *context, size_t first, size_t end, int worker)
{
    struct sifting *sifting = context;
    struct gp_sieve_counts counts = {0};
    double kept[2 * BLOCK];
    (void)worker;
    for (; first < end; first += BLOCK) {
        const size_t count = end - first < BLOCK ? end - first : BLOCK;
        gp_quantile_cpu()->sift(gp_items_part(sifting->items, first, count), &sifting->sieve,
                                &counts, kept);
        if (counts.kept >= BLOCK || first + count == end) {
            const uint64_t place = atomic_fetch_add(&sifting->kept_count, counts.kept);
            if (place + counts.kept <= sifting->room) {
                memcpy(sifting->kept + place, kept, counts.kept * sizeof *kept);
            }
            counts.kept = 0;
        }
    }
    for (int cut = 0; cut < sifting->sieve.cut_count; cut++) {
        sifting->above[cut] += counts.above[cut];
    }
    return GP_OK;
}

/* False leaves the work to quickselect, which needs no memory. */
static bool try_sieve(struct sifting *sifting, const struct gp_piece *piece)
{
    take_census(piece->items, &sifting->census);
    sifting->room = piece->items.count / 7;
    if (!gp_sieve_plan(&sifting->sieve, &sifting->census, piece) ||
        GP_ALLOCATE(sifting->kept, sifting->room) != GP_OK) {
        return false;
    }
    gp_parallel_ranges(piece->items.count, TASK, sift_range, sifting);
    struct gp_sieve_counts counts = {.kept = sifting->kept_count};
    for (int cut = 0; cut < sifting->sieve.cut_count; cut++) {
        counts.above[cut] = sifting->above[cut];
    }
    const struct gp_items kept = {(char *)sifting->kept, counts.kept, sizeof *sifting->kept};
    struct gp_remainder remainder;
    if (counts.kept > sifting->room ||
        !gp_sieve_resolve(&sifting->sieve, &counts, piece, &remainder) ||
        gp_select_in_parallel((struct gp_piece){kept, remainder.wanted}) != GP_OK) {
        return false;
    }
    gp_remainder_deliver(&remainder);
    return true;
}

int gp_select_quickly(struct gp_piece piece)
{
    if (piece.items.count < FEWEST_TO_SIFT / 16) {
        gp_select_serially(piece);
        return GP_OK;
    }
    struct sifting sifting = {.items = piece.items};
    const bool is_done = piece.items.count >= FEWEST_TO_SIFT &&
                         piece.items.size != sizeof(struct gp_weighted) &&
                         piece.wanted.count <= GP_MAX_SIEVED_RANKS && try_sieve(&sifting, &piece);
    free(sifting.kept);
    return is_done ? GP_OK : gp_select_in_parallel(piece);
}
