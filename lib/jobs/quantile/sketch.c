#include "lib/jobs/quantile/sketch.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"

/* Subnormal numbers are scaled by 2^64, so that they too have buckets of equal relative width. */
enum { FRACTION_BITS = 52, SUBNORMAL_SHIFT = 64 };

static const uint64_t MAGNITUDE = UINT64_MAX >> 1;
static const uint64_t SMALLEST_NORMAL = UINT64_C(1) << FRACTION_BITS;

int gp_sketch_precision(double error)
{
    int precision = 0;
    while (ldexp(1, -precision) > error) {
        precision++;
    }
    return precision;
}

static inline int64_t bucket_of_magnitude(uint64_t bits, int precision)
{
    const uint64_t scaled = bits >= SMALLEST_NORMAL ? bits + SUBNORMAL_SHIFT * SMALLEST_NORMAL
                                                    : gp_to_bits(gp_from_bits(bits) * 0x1p64);
    return (int64_t)(scaled >> (FRACTION_BITS - precision));
}

int64_t gp_sketch_largest_bucket(int precision)
{
    return bucket_of_magnitude(gp_to_bits(INFINITY), precision);
}

/* Neighbouring buckets get neighbouring slots, so that the frequent ones seldom collide. Collisions
 * are resolved by double hashing. */
static inline struct gp_weighted *find_slot(const struct gp_sketch *sketch, int64_t bucket)
{
    const size_t last = sketch->slot_count - 1;
    size_t place = ((uint64_t)bucket << 1 ^ (uint64_t)(bucket >> 63)) & last;
    while (sketch->slots[place].weight && sketch->slots[place].value != (double)bucket) {
        place = (place + ((uint64_t)bucket * 0x9e3779b97f4a7c15 >> 32 | 1)) & last;
    }
    return &sketch->slots[place];
}

static int enlarge(struct gp_sketch *sketch)
{
    struct gp_sketch larger = *sketch;
    larger.slot_count = sketch->slot_count ? 2 * sketch->slot_count : 4;
    GP_TRY(GP_ALLOCATE(larger.slots, larger.slot_count));
    for (size_t place = 0; place < sketch->slot_count; place++) {
        if (sketch->slots[place].weight) {
            *find_slot(&larger, (int64_t)sketch->slots[place].value) = sketch->slots[place];
        }
    }
    free(sketch->slots);
    *sketch = larger;
    return GP_OK;
}

static inline int add_to_bucket(struct gp_sketch *sketch, int64_t bucket, uint64_t count)
{
    if (2 * sketch->used >= sketch->slot_count) {
        GP_TRY(enlarge(sketch));
    }
    struct gp_weighted *slot = find_slot(sketch, bucket);
    if (slot->weight == 0) {
        slot->value = (double)bucket;
        sketch->used++;
    }
    slot->weight += count;
    return GP_OK;
}

int gp_sketch_add_to_bucket(struct gp_sketch *sketch, int64_t bucket, uint64_t count)
{
    return add_to_bucket(sketch, bucket, count);
}

int gp_sketch_add(struct gp_sketch *sketch, int precision, const double *values, size_t step,
                  const uint64_t *counts, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const double value = values[index * step];
        if (isnan(value) || (counts && counts[index] == 0)) {
            continue;
        }
        const uint64_t bits = gp_to_bits(value) & MAGNITUDE;
        const int64_t negative = (int64_t)(gp_to_bits(value) >> 63);
        uint64_t *extremes = sketch->extremes[negative];
        if (bits > extremes[GP_LARGEST]) {
            extremes[GP_LARGEST] = bits;
        }
        /* A zero has bits 0, whose negation is 0 too, so it changes neither extreme. */
        if (-bits > extremes[GP_SMALLEST]) {
            extremes[GP_SMALLEST] = -bits;
        }
        const int64_t bucket = (bucket_of_magnitude(bits, precision) ^ -negative) + negative;
        GP_TRY(add_to_bucket(sketch, bucket, counts ? counts[index] : 1));
    }
    return GP_OK;
}

void gp_sketch_close(struct gp_sketch *sketch)
{
    size_t used = 0;
    for (size_t place = 0; place < sketch->slot_count; place++) {
        sketch->slots[used] = sketch->slots[place];
        used += sketch->slots[used].weight != 0;
    }
    sketch->slot_count = used;
}

/* The smallest magnitude whose bucket is at least that one. */
static double bucket_floor(int64_t bucket, int precision)
{
    const uint64_t scaled = (uint64_t)bucket << (FRACTION_BITS - precision);
    if (scaled >= (SUBNORMAL_SHIFT + 1) * SMALLEST_NORMAL) {
        return gp_from_bits(scaled - SUBNORMAL_SHIFT * SMALLEST_NORMAL);
    }
    const double nearest = gp_from_bits(scaled) * 0x1p-64;
    return nearest * 0x1p64 < gp_from_bits(scaled) ? nextafter(nearest, 1) : nearest;
}

/* Any number in a bucket is within the error bound. The one with the fewest digits claims no false
 * precision, and gives small whole numbers back unchanged. */
static double shortest_decimal_between(double low, double high)
{
    const double middle = low + (high - low) / 2;
    for (int digits = 1; digits < GP_MAX_DIGITS && low < high; digits++) {
        char text[GP_NUMBER_SIZE];
        double rounded = 0;
        gp_parse_real(text, (size_t)(gp_format_real(text, middle, digits) - text), '.', &rounded);
        if (rounded >= low && rounded <= high) {
            return rounded;
        }
    }
    return low;
}

/* Estimates magnitude number `place`, from the smallest, among the `count` values of one sign. */
static double estimate_magnitude(const uint64_t *extremes, int64_t bucket, int precision,
                                 uint64_t place, uint64_t count)
{
    const double smallest = gp_from_bits(-extremes[GP_SMALLEST]);
    const double largest = gp_from_bits(extremes[GP_LARGEST]);
    if (place == 0 || place + 1 == count) {
        return place == 0 ? smallest : largest;
    }
    if (bucket == gp_sketch_largest_bucket(precision)) {
        return INFINITY;
    }
    const double high = nextafter(bucket_floor(bucket + 1, precision), 0);
    return shortest_decimal_between(fmax(bucket_floor(bucket, precision), smallest),
                                    fmin(high, largest));
}

int gp_sketch_values(struct gp_sketch *sketch, int precision, const struct gp_quantile_query *query,
                     struct gp_rank_plan *plan)
{
    uint64_t total = 0;
    uint64_t negatives = 0;
    uint64_t positives = 0;
    for (size_t place = 0; place < sketch->used; place++) {
        const struct gp_weighted slot = sketch->slots[place];
        total += slot.weight;
        negatives += slot.value < 0 ? slot.weight : 0;
        positives += slot.value > 0 ? slot.weight : 0;
    }
    GP_TRY(gp_rank_plan_make(plan, query, total));
    gp_select_serially((struct gp_select_task){
        {(char *)sketch->slots, sketch->used, sizeof *sketch->slots},
        {.ranks = plan->ranks, .values = plan->values, .count = plan->rank_count}});
    for (size_t index = 0; index < plan->rank_count; index++) {
        const uint64_t rank = (uint64_t)plan->ranks[index];
        const int64_t bucket = (int64_t)plan->values[index];
        if (bucket < 0) {
            plan->values[index] = -estimate_magnitude(sketch->extremes[1], -bucket, precision,
                                                      negatives - 1 - rank, negatives);
        } else if (bucket > 0) {
            plan->values[index] = estimate_magnitude(sketch->extremes[0], bucket, precision,
                                                     rank - (total - positives), positives);
        }
    }
    return GP_OK;
}

void gp_sketch_free(struct gp_sketch *sketch)
{
    free(sketch->slots);
    *sketch = (struct gp_sketch){0};
}
