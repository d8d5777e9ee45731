#include "lib/histogram/histogram.h"

#include "lib/core/log.h"
#include "lib/core/memory.h"
#include "lib/core/parallel.h"
#include "lib/device/device.h"
#include "lib/numbers/decimal.h"
#include "lib/numbers/format.h"
#include "lib/numbers/parse.h"

#include <inttypes.h>

/* With more, a copy for each worker would take too much memory, and they seldom collide. */
enum { MOST_COPIED_SLOTS = 1 << 18 };

static bool parse_end(const char *text, const char *end, struct gp_decimal *decimal)
{
    if (!gp_decimal_parse(text, (size_t)(end - text), '.', decimal)) {
        return false;
    }
    const double value = gp_decimal_value(decimal);
    return isfinite(value) && (value != 0 || decimal->count == 0);
}

int gp_parse_grid(const char *text, uint32_t extra, double **points, uint32_t *count)
{
    const char *first_colon = strchr(text, ':');
    const char *last_colon = strrchr(text, ':');
    struct gp_decimal low;
    struct gp_decimal high;
    uint64_t number = 0;
    if (first_colon == last_colon || !parse_end(text, first_colon, &low) ||
        !parse_end(first_colon + 1, last_colon, &high)) {
        return GP_FAIL_USAGE("%s is not LO:HI:%s with finite ends", gp_quote_string(text).text,
                             extra ? "BINS" : "POINTS");
    }
    if (!gp_parse_count(last_colon + 1, strlen(last_colon + 1), &number) || number < 2 - extra ||
        number > GP_MOST_BINS) {
        return GP_FAIL_USAGE("%s: there can be from %u to %d %s", gp_quote_string(text).text,
                             2 - extra, GP_MOST_BINS, extra ? "bins" : "points");
    }
    if (gp_decimal_value(&low) >= gp_decimal_value(&high)) {
        return GP_FAIL_USAGE("%s: LO must be below HI", gp_quote_string(text).text);
    }
    *count = (uint32_t)number + extra;
    GP_TRY(GP_ALLOCATE(*points, *count));
    gp_decimal_divide_range(&low, &high, *count - 1, *points);
    for (uint32_t index = 1; index < *count; index++) {
        if ((*points)[index] <= (*points)[index - 1]) {
            return GP_FAIL_USAGE("%s: the steps are finer than doubles can tell apart",
                                 gp_quote_string(text).text);
        }
    }
    return GP_OK;
}

int gp_histogram_from_edges(struct gp_histogram *histogram, double *edges, uint32_t bins)
{
    const double scale = 0.5 * bins / (0.5 * edges[bins] - 0.5 * edges[0]);
    *histogram = (struct gp_histogram){.binning = {edges, bins, edges[0], edges[bins], scale},
                                       .edges = edges,
                                       .slot_count = (size_t)bins + GP_EXTRA_SLOTS};
    GP_TRY(GP_ALLOCATE(histogram->slots, histogram->slot_count));
    return GP_ALLOCATE(histogram->worker_slots, GP_MOST_THREADS);
}

/* An end as its double prints, unless it was typed with digits that the double lacks. */
static void spell_end(struct gp_buffer *range, const char *text, size_t length)
{
    struct gp_decimal typed;
    struct gp_decimal printed;
    gp_decimal_parse(text, length, '.', &typed);
    const struct gp_shown shown = gp_show(gp_decimal_value(&typed) + 0.0);
    gp_decimal_parse(shown.text, strlen(shown.text), '.', &printed);
    if (typed.count == printed.count &&
        memcmp(typed.digits, printed.digits, (size_t)typed.count) == 0) {
        gp_buffer_print(range, "%s:", shown.text);
    } else {
        gp_buffer_print(range, "%.*s:", (int)length, text);
    }
}

/* So that partials of 0:1:10 and of 0.0:1e0:10 are of one job. */
static int spell_range(struct gp_histogram *histogram, const char *text)
{
    struct gp_buffer range = {0};
    const char *second = strchr(text, ':') + 1;
    spell_end(&range, text, strcspn(text, ":"));
    spell_end(&range, second, strcspn(second, ":"));
    gp_buffer_print(&range, "%" PRIu32, histogram->binning.bins);
    histogram->range = range.bytes;
    return range.status;
}

int gp_histogram_parse(struct gp_histogram *histogram, const char *text)
{
    uint32_t count = 0;
    *histogram = (struct gp_histogram){0};
    GP_TRY(gp_parse_grid(text, 1, &histogram->edges, &count));
    GP_TRY(gp_histogram_from_edges(histogram, histogram->edges, count - 1));
    return spell_range(histogram, text);
}

int gp_histogram_add(struct gp_histogram *histogram, const double *values, size_t count,
                     size_t stride, int worker)
{
    const struct gp_binning binning = histogram->binning;
    if (histogram->slot_count > MOST_COPIED_SLOTS) {
        for (size_t index = 0; index < count; index++) {
            __atomic_fetch_add(&histogram->slots[gp_bin_slot(&binning, values[index * stride])], 1,
                               __ATOMIC_RELAXED);
        }
        return GP_OK;
    }
    if (!histogram->worker_slots[worker]) {
        /* The spare slots keep two workers off one cache line. */
        GP_TRY(GP_ALLOCATE(histogram->worker_slots[worker], histogram->slot_count + 16));
    }
    uint64_t *slots = histogram->worker_slots[worker];
    for (size_t index = 0; index < count; index++) {
        slots[gp_bin_slot(&binning, values[index * stride])]++;
    }
    return GP_OK;
}

int gp_histogram_to_card(struct gp_histogram *histogram)
{
    histogram->card_binning = histogram->binning;
    histogram->card_binning.edges = NULL;
    GP_TRY(gp_device_upload(&histogram->card_binning.edges, histogram->edges,
                            (histogram->binning.bins + 1) * sizeof(double)));
    return gp_gpu.allocate(&histogram->card_slots, histogram->slot_count * sizeof(uint64_t));
}

int gp_histogram_add_on_card(struct gp_histogram *histogram, const double *card_values,
                             size_t count)
{
    return gp_gpu.launched(gp_histogram_gpu.add(gp_device_card(), histogram->card_binning,
                                                card_values, count, histogram->card_slots),
                           "counting");
}

static void absorb(struct gp_histogram *histogram, uint64_t *slots)
{
    for (size_t slot = 0; slots && slot < histogram->slot_count; slot++) {
        histogram->slots[slot] += slots[slot];
    }
    free(slots);
}

int gp_histogram_collect(struct gp_histogram *histogram)
{
    for (int worker = 0; worker < GP_MOST_THREADS; worker++) {
        absorb(histogram, histogram->worker_slots[worker]);
        histogram->worker_slots[worker] = NULL;
    }
    if (!histogram->card_slots) {
        return GP_OK;
    }
    const size_t bytes = histogram->slot_count * sizeof(uint64_t);
    uint64_t *slots = NULL;
    GP_TRY(GP_ALLOCATE(slots, histogram->slot_count));
    const int status = gp_gpu.copy(slots, histogram->card_slots, bytes);
    absorb(histogram, slots);
    return status == GP_OK ? gp_gpu.zero(histogram->card_slots, bytes) : status;
}

static int write_slots(const struct gp_histogram *histogram, struct gp_writer *writer, bool tails,
                       uint64_t total)
{
    const size_t above = histogram->binning.bins + 1;
    for (size_t slot = !tails; slot < above + tails; slot++) {
        const double low = slot > 0 ? histogram->edges[slot - 1] : -INFINITY;
        const double high = slot < above ? histogram->edges[slot] : INFINITY;
        const double count = (double)histogram->slots[slot];
        const double share = count > 0 ? count / (double)total : 0;
        const double density =
            isinf(high - low) ? share / 2 / (high / 2 - low / 2) : share / (high - low);
        GP_TRY(gp_writer_row(
            writer, (union gp_cell[]){
                        {low}, {high}, {.integer = (int64_t)histogram->slots[slot]}, {density}}));
    }
    return GP_OK;
}

int gp_histogram_write(const struct gp_histogram *histogram, const struct gp_output_options *output,
                       bool tails)
{
    static const struct gp_column columns[] = {
        {"lo", GP_REAL}, {"hi", GP_REAL}, {"count", GP_INTEGER}, {"density", GP_REAL}};
    const struct gp_binning *binning = &histogram->binning;
    const uint64_t below = histogram->slots[0];
    const uint64_t above = histogram->slots[binning->bins + 1];
    uint64_t total = 0;
    for (size_t slot = 0; slot <= binning->bins + 1; slot++) {
        total += histogram->slots[slot];
    }
    if (!tails && below + above > 0) {
        gp_note("%.3g%% of the values are outside the bins: %" PRIu64 " below %s and %" PRIu64
                " above %s",
                100 * (double)(below + above) / (double)total, below, gp_show(binning->low).text,
                above, gp_show(binning->high).text);
    }
    struct gp_writer writer;
    int status = gp_writer_open(&writer, output, columns, GP_COUNT_OF(columns),
                                binning->bins + 2 * (uint64_t)tails);
    if (status == GP_OK) {
        status = write_slots(histogram, &writer, tails, total);
    }
    return gp_writer_close(&writer, status);
}

void gp_histogram_free(struct gp_histogram *histogram)
{
    for (int worker = 0; histogram->worker_slots && worker < GP_MOST_THREADS; worker++) {
        free(histogram->worker_slots[worker]);
    }
    free(histogram->worker_slots);
    free(histogram->slots);
    free(histogram->edges);
    free(histogram->range);
    gp_gpu.release((void *)histogram->card_binning.edges);
    gp_gpu.release(histogram->card_slots);
    *histogram = (struct gp_histogram){0};
}
