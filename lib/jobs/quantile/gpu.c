#include "lib/jobs/quantile/gpu.h"

#include "lib/base/log.h"
#include "lib/device/device.h"
#include "lib/jobs/quantile/sieve.h"

enum {
    FETCHED_BYTES = 1 << 18,
    MAX_PLACES = FETCHED_BYTES / sizeof(uint64_t),
    /* The host selects among this many sooner than the GPU can take a census of them. */
    FEW_FOR_THE_HOST = FETCHED_BYTES / sizeof(double),
    /* A larger sample costs more than it saves the sieve; but counting all leaves next to nothing.
     */
    SAMPLE = 1 << 20,
    MAX_COUNTED_WHOLE = 1 << 23
};

void gp_gpu_space_free(struct gp_gpu_space *space)
{
    gp_gpu.release(space->items);
    gp_gpu.release(space->sort.spare);
    gp_gpu.release(space->sort.scratch);
    gp_gpu.release(space->census);
    gp_gpu.release(space->counts);
    gp_gpu.release(space->places);
    gp_gpu.release(space->fetched);
    *space = (struct gp_gpu_space){.copying_seconds = space->copying_seconds};
}

static int allocate_scratch(struct gp_gpu_space *space)
{
    for (size_t size = sizeof(float); size <= sizeof(double); size *= 2) {
        struct gp_items items = {NULL, space->room / size, size};
        struct gp_sort_space asked = {0};
        GP_TRY(gp_gpu.launched(gp_sort_gpu.sort(&items, &asked), "planning a sort"));
        if (asked.scratch_bytes > space->sort.scratch_bytes) {
            space->sort.scratch_bytes = asked.scratch_bytes;
        }
    }
    return gp_gpu.allocate(&space->sort.scratch, space->sort.scratch_bytes);
}

int gp_gpu_space_reserve(struct gp_gpu_space *space, size_t bytes)
{
    if (bytes <= space->room || space->is_all_there_is) {
        return GP_OK;
    }
    size_t free_bytes = 0;
    const size_t wanted = bytes > 2 * space->room ? bytes : 2 * space->room;
    gp_gpu_space_free(space);
    GP_TRY(gp_device_free_bytes(&free_bytes));
    /* Two arrays, and the rest for the sort's scratch and the driver. */
    const size_t most = (free_bytes > GP_MIN_GPU_BYTES ? free_bytes : GP_MIN_GPU_BYTES) / 5 * 2;
    space->is_all_there_is = wanted >= most;
    space->room = space->is_all_there_is ? most : wanted;
    GP_TRY(gp_gpu.allocate(&space->items, space->room));
    GP_TRY(gp_gpu.allocate(&space->sort.spare, space->room));
    GP_TRY(gp_gpu.allocate(&space->census, sizeof *space->census));
    GP_TRY(gp_gpu.allocate(&space->counts, sizeof *space->counts));
    GP_TRY(gp_gpu.allocate(&space->places, MAX_PLACES * sizeof *space->places));
    GP_TRY(gp_gpu.allocate_pinned(&space->fetched, FETCHED_BYTES));
    return allocate_scratch(space);
}

static char *other_array(const struct gp_gpu_space *space, struct gp_items items)
{
    return items.bytes == space->items ? space->sort.spare : space->items;
}

static int select_by_sorting(struct gp_gpu_space *space, struct gp_piece piece)
{
    struct gp_sort_space sort = space->sort;
    sort.spare = other_array(space, piece.items);
    GP_TRY(gp_gpu.launched(gp_sort_gpu.sort(&piece.items, &sort), "sorting"));
    const struct gp_wanted wanted = piece.wanted;
    uint64_t *places = (uint64_t *)space->fetched;
    for (size_t first = 0; first < wanted.count; first += MAX_PLACES) {
        const size_t count = wanted.count - first < MAX_PLACES ? wanted.count - first : MAX_PLACES;
        for (size_t index = 0; index < count; index++) {
            places[index] = (uint64_t)(wanted.ranks[first + index] - wanted.before);
        }
        GP_TRY(gp_gpu.copy(space->places, places, count * sizeof *places));
        GP_TRY(gp_gpu.launched(
            gp_quantile_gpu.pick(gp_device_properties(), piece.items, space->places, count),
            "picking"));
        GP_TRY(gp_gpu.copy(wanted.values + first, space->places, count * sizeof *places));
    }
    return GP_OK;
}

static int select_kept(struct gp_gpu_space *space, struct gp_piece piece)
{
    if (piece.items.count > FEW_FOR_THE_HOST) {
        return gp_select_resident(space, piece);
    }
    GP_TRY(gp_gpu.copy(space->fetched, piece.items.bytes, piece.items.count * piece.items.size));
    piece.items.bytes = space->fetched;
    gp_select_serially(piece);
    return GP_OK;
}

int gp_select_resident(struct gp_gpu_space *space, struct gp_piece piece)
{
    const struct gp_items items = piece.items;
    if (items.count <= FEW_FOR_THE_HOST || piece.wanted.count > GP_MAX_SIEVED_RANKS) {
        return select_by_sorting(space, piece);
    }
    const uint64_t stride = items.count > MAX_COUNTED_WHOLE ? items.count / SAMPLE : 1;
    GP_TRY(gp_gpu.launched(gp_quantile_gpu.take_census(gp_device_properties(), items, stride,
                                                       space->census, space->counts),
                           "sampling"));
    GP_TRY(gp_gpu.copy(space->fetched, space->census, sizeof *space->census));
    struct gp_sieve sieve;
    if (!gp_sieve_plan(&sieve, (const struct gp_census *)space->fetched, &piece)) {
        return select_by_sorting(space, piece);
    }
    char *kept = other_array(space, items);
    GP_TRY(gp_gpu.launched(
        gp_quantile_gpu.sift(gp_device_properties(), items, sieve, space->counts, kept),
        "sifting"));
    GP_TRY(gp_gpu.copy(space->fetched, space->counts, sizeof *space->counts));
    const struct gp_sieve_counts counts = *(const struct gp_sieve_counts *)space->fetched;
    struct gp_remainder remainder;
    if (counts.kept > items.count / 2 || !gp_sieve_resolve(&sieve, &counts, &piece, &remainder)) {
        return select_by_sorting(space, piece);
    }
    GP_TRY(
        select_kept(space, (struct gp_piece){{kept, counts.kept, items.size}, remainder.wanted}));
    gp_remainder_deliver(&remainder);
    return GP_OK;
}

int gp_select_on_gpu(struct gp_gpu_space *space, struct gp_piece piece)
{
    const size_t bytes = piece.items.count * piece.items.size;
    if (piece.wanted.count == 0) {
        return GP_OK;
    }
    const double started = gp_now();
    GP_TRY(gp_gpu_space_reserve(space, bytes));
    if (bytes > space->room) {
        struct gp_piece halves[2];
        gp_piece_split(piece, halves);
        GP_TRY(gp_select_on_gpu(space, halves[0]));
        return gp_select_on_gpu(space, halves[1]);
    }
    GP_TRY(gp_gpu.copy(space->items, piece.items.bytes, bytes));
    space->copying_seconds += gp_now() - started;
    piece.items.bytes = space->items;
    return gp_select_resident(space, piece);
}
