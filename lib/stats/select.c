/* Quickselect for many ranks at once: only the pieces that hold a rank are split further. */
#include "lib/stats/select.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"

const struct gp_quantile_kernels *gp_quantile_cpu(void)
{
    return GP_SIMD_CHOOSE(gp_quantile_kernels);
}

struct gp_scale gp_scale_for(uint64_t largest, uint64_t count)
{
    const int headroom = 127 - 53 - (64 - __builtin_clzll(count | 1));
    return (struct gp_scale){true, headroom - (largest >> 52 ? (int)(largest >> 52) : 1)};
}

gp_rank gp_items_mass(struct gp_items items, struct gp_scale scale)
{
    if (items.size != sizeof(struct gp_weighted)) {
        return items.count;
    }
    gp_rank mass = 0;
    for (size_t index = 0; index < items.count; index++) {
        mass += gp_weight_mass(((const struct gp_weighted *)items.bytes)[index].weight, scale);
    }
    return mass;
}

struct gp_wanted gp_wanted_take(struct gp_wanted *wanted, gp_rank mass)
{
    struct gp_wanted taken = *wanted;
    wanted->before += mass;
    taken.count = 0;
    for (size_t past = wanted->count; taken.count < past;) {
        const size_t middle = taken.count + (past - taken.count) / 2;
        if (wanted->ranks[middle] < wanted->before) {
            taken.count = middle + 1;
        } else {
            past = middle;
        }
    }
    wanted->ranks += taken.count;
    wanted->values += taken.count;
    wanted->count -= taken.count;
    return taken;
}

void gp_wanted_fill(struct gp_wanted wanted, double value)
{
    for (size_t index = 0; index < wanted.count; index++) {
        wanted.values[index] = value;
    }
}

static double choose_pivot(struct gp_items items)
{
    double sample[GP_FEW_ITEMS];
    double sorted[GP_FEW_ITEMS];
    const size_t count = items.count < 3 ? 1 : items.count < 300 ? 3 : items.count < 5000 ? 7 : 31;
    const size_t stride = items.count / count;
    for (size_t index = 0; index < count; index++) {
        sample[index] = gp_item_value(items, gp_sample_place(index, stride));
    }
    gp_quantile_cpu()->sort_few((struct gp_items){(char *)sample, count, sizeof *sample}, sorted);
    return sorted[count / 2];
}

void gp_piece_split(struct gp_piece piece, struct gp_piece halves[2])
{
    const struct gp_items items = piece.items;
    const double pivot = choose_pivot(items);
    size_t low = gp_quantile_cpu()->partition(items, pivot);
    /* Then the pivot is the largest value, and its ties are what can be taken off. */
    const bool is_largest = low == items.count;
    if (is_largest) {
        low = pivot == -INFINITY
                  ? 0
                  : gp_quantile_cpu()->partition(items, gp_just_below(pivot, items.size));
    }
    halves[0].items = gp_items_part(items, 0, low);
    halves[0].wanted =
        gp_wanted_take(&piece.wanted, gp_items_mass(halves[0].items, piece.wanted.scale));
    halves[1] = (struct gp_piece){gp_items_part(items, low, items.count - low), piece.wanted};
    if (is_largest) {
        gp_wanted_fill(piece.wanted, pivot);
        halves[1].wanted.count = 0;
    }
}

static void select_among_few(struct gp_piece piece)
{
    double sorted[GP_FEW_ITEMS];
    gp_quantile_cpu()->sort_few(piece.items, sorted);
    for (size_t index = 0; index < piece.wanted.count; index++) {
        piece.wanted.values[index] = sorted[piece.wanted.ranks[index] - piece.wanted.before];
    }
}

void gp_select_serially(struct gp_piece piece)
{
    while (piece.wanted.count > 0) {
        if (piece.items.count <= GP_FEW_ITEMS && piece.items.size != sizeof(struct gp_weighted)) {
            select_among_few(piece);
            return;
        }
        struct gp_piece halves[2];
        gp_piece_split(piece, halves);
        const bool smaller = halves[1].items.count < halves[0].items.count;
        gp_select_serially(halves[smaller]);
        piece = halves[!smaller];
    }
}

/* Pieces are split in rounds, one piece to a thread, until they are small enough to finish. */
struct round {
    struct gp_piece *pieces;
    struct gp_piece *halves;
    size_t small;
};

static int split_or_finish(void *context, size_t index, int worker)
{
    const struct round *round = context;
    struct gp_piece *halves = &round->halves[2 * index];
    (void)worker;
    if (round->pieces[index].items.count > round->small) {
        gp_piece_split(round->pieces[index], halves);
    } else {
        gp_select_serially(round->pieces[index]);
        halves[0].wanted.count = halves[1].wanted.count = 0;
    }
    return GP_OK;
}

int gp_select_in_parallel(struct gp_piece piece)
{
    enum { SMALL_ANYHOW = 1 << 16 };
    const size_t max_large = 4 * (size_t)gp_threads();
    struct round round = {.small = piece.items.count / max_large + SMALL_ANYHOW};
    GP_TRY(GP_ALLOCATE(round.pieces, 6 * max_large));
    round.halves = round.pieces + 2 * max_large;
    round.pieces[0] = piece;
    for (size_t count = 1; count > 0;) {
        gp_parallel_for(count, split_or_finish, &round);
        const size_t halves = 2 * count;
        count = 0;
        for (size_t index = 0; index < halves; index++) {
            if (round.halves[index].wanted.count > 0) {
                round.pieces[count++] = round.halves[index];
            }
        }
    }
    free(round.pieces);
    return GP_OK;
}
