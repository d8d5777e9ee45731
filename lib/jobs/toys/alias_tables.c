#include "lib/jobs/toys/alias_tables.h"

#include "kernels/toys/toy.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/stats/bisection.h"

enum { MIN_SLOTS = 16, BINS_PER_TASK = 64, SLOT_BUDGET = (1 << 30) / GP_TOY_SLOT_BYTES };

/* Filling a slot takes about as long as a table saves on one toy. So once the tables have this many
 * slots, a bin gets one only if it has fewer slots than there are toys. */
enum { FREE_SLOTS = 1 << 18 };

#define SUPPORT_DEPTH 70 /* counts below exp(-70) have a total probability under 2^-96 */
#define TABLE_DEPTH 22.2 /* exp(-22.2) is just under 2^-32 */

/* The furthest count from the mode, in that direction, of probability at least exp(-depth). */
static double support_end(double mean, double depth, double direction)
{
    const double beyond = floor(mean) + direction * ceil(sqrt(2 * mean * depth) + depth + 2);
    struct gp_bisection count = {floor(mean), fmax(-1, beyond), .integers = true};
    while (gp_bisection_next(&count)) {
        gp_bisection_narrow(&count, gp_poisson_log_mass(count.middle, mean) >= -depth);
    }
    return count.inside;
}

struct gp_toy_support gp_toy_support(double mean, double depth)
{
    if (mean > 1e12) {
        return (struct gp_toy_support){0, INFINITY};
    }
    const double lowest = support_end(mean, depth, -1);
    return (struct gp_toy_support){lowest, support_end(mean, depth, 1) - lowest + 1};
}

struct builder {
    const struct gp_toy_job *job;
    const struct gp_toy_tilt *tilt;
    struct gp_toy_bin *bins;
    struct gp_toy_support *tabled; /* the counts that may get a slot */
    uint32_t *entries;
    double *values;
    void (*treat)(const struct builder *builder, uint32_t bin);
};

static void size_table(const struct builder *builder, uint32_t bin)
{
    const struct gp_toy_job *job = builder->job;
    const struct gp_toy_tilt *tilt = builder->tilt;
    struct gp_toy_bin *table = &builder->bins[bin];
    table->mean =
        tilt->means ? tilt->means[bin] : job->background.nominal[bin] + job->signal.nominal[bin];
    table->log_norm = tilt->log_norms ? tilt->log_norms[bin] : 0;
    builder->tabled[bin] = gp_toy_support(table->mean, tilt->log_norms ? tilt->depth : TABLE_DEPTH);
    if (builder->tabled[bin].count >= GP_TOY_MAX_SLOTS) {
        return;
    }
    const struct gp_toy_support support =
        tilt->log_norms ? builder->tabled[bin] : gp_toy_support(table->mean, SUPPORT_DEPTH);
    table->lowest = support.lowest;
    table->support = (uint32_t)support.count;
    table->mask = MIN_SLOTS - 1;
    while (table->mask < builder->tabled[bin].count) {
        table->mask = 2 * table->mask + 1;
    }
}

/* Vose's alias method, in integers. A slot keeps threshold + (slot < alias) of its words, so one
 * that must keep none has to come after its alias: that is why the empty slots are last. `light`
 * is scratch. */
static void pair_slots(uint64_t *masses, uint32_t mask, uint32_t *light, uint32_t *entries)
{
    const uint64_t capacity = (UINT64_C(1) << 32) / (mask + 1);
    uint32_t light_count = 0;
    for (uint32_t slot = 0; slot <= mask; slot++) {
        entries[slot] = slot;
        if (masses[slot] < capacity) {
            light[light_count++] = slot;
        }
    }
    for (uint32_t heavy = 0; heavy <= mask; heavy++) {
        while (masses[heavy] > capacity && light_count > 0) {
            const uint32_t slot = light[--light_count];
            entries[slot] = (uint32_t)(masses[slot] - (slot < heavy)) * (mask + 1) + heavy;
            masses[heavy] -= capacity - masses[slot];
            if (masses[heavy] < capacity) {
                light[light_count++] = heavy;
            }
        }
    }
}

/* A slot's whole units, out of those that are `left`. Rounding must leave at least one for the
 * residual draw. */
static uint64_t take_mass(double mass, uint64_t *left)
{
    const uint64_t whole = (uint64_t)gp_toy_table_mass(mass);
    const uint64_t taken = whole < *left ? whole : *left - 1;
    *left -= taken;
    return taken;
}

static void fill_table(const struct builder *builder, uint32_t bin)
{
    const struct gp_toy_bin *table = &builder->bins[bin];
    double *values = builder->values + table->offset;
    uint64_t masses[GP_TOY_MAX_SLOTS];
    uint32_t light[GP_TOY_MAX_SLOTS];
    uint64_t left = UINT64_C(1) << 32;
    uint32_t used = 0;
    if (table->mask == 0) {
        return;
    }
    for (int index = 0; index < builder->tabled[bin].count; index++) {
        const double count = builder->tabled[bin].lowest + index;
        values[used] = gp_toy_table_value(builder->job, bin, count);
        masses[used] = take_mass(gp_toy_scaled_mass(builder->job, bin, count, values[used]), &left);
        used += masses[used] > 0;
    }
    for (uint32_t slot = used; slot <= table->mask; slot++) {
        values[slot] = NAN;
        masses[slot] = slot == used ? left : 0;
    }
    pair_slots(masses, table->mask, light, builder->entries + table->offset);
}

static int treat_bins(void *context, size_t first, size_t end, int worker)
{
    const struct builder *builder = context;
    (void)worker;
    for (size_t bin = first; bin < end; bin++) {
        builder->treat(builder, (uint32_t)bin);
    }
    return GP_OK;
}

static int build(struct gp_toy_simulation *simulation, struct builder *builder)
{
    struct gp_toy_tables *tables = &simulation->job.tables;
    const uint32_t bins = simulation->job.test.bins;
    GP_TRY(GP_TOY_ARRAY(simulation, tables->bins, builder->bins, (size_t)bins + 1));
    builder->treat = size_table;
    GP_TRY(gp_parallel_ranges(bins, BINS_PER_TASK, treat_bins, builder));
    uint32_t slots = 0;
    for (uint32_t bin = 0; bin < bins; bin++) {
        struct gp_toy_bin *table = &builder->bins[bin];
        table->offset = slots;
        /* Tilted probabilities can be drawn in no other way. */
        const bool pays =
            slots < FREE_SLOTS || table->mask < simulation->toys || builder->tilt->log_norms;
        table->mask = pays && slots + table->mask < SLOT_BUDGET ? table->mask : 0;
        slots += table->mask ? table->mask + 1 : 0;
        tables->some_direct |= table->mask == 0;
    }
    builder->bins[bins].offset = slots;
    GP_TRY(GP_TOY_ARRAY(simulation, tables->entries, builder->entries, slots));
    GP_TRY(GP_TOY_ARRAY(simulation, tables->values, builder->values, slots));
    builder->treat = fill_table;
    return gp_parallel_ranges(bins, BINS_PER_TASK, treat_bins, builder);
}

int gp_toy_build_tables(struct gp_toy_simulation *simulation, const struct gp_toy_tilt *tilt)
{
    struct gp_toy_job *job = &simulation->job;
    struct builder builder = {.job = job, .tilt = tilt};
    job->tables = (struct gp_toy_tables){
        .hold_terms = job->test.formula <= GP_TOY_LINEAR, .tilt = tilt->theta, .cap = tilt->cap};
    GP_TRY(GP_ALLOCATE(builder.tabled, job->test.bins));
    const int status = build(simulation, &builder);
    free(builder.tabled);
    return status;
}

static int build_event_table(struct gp_toy_simulation *simulation)
{
    struct gp_toy_job *job = &simulation->job;
    const uint32_t bins = job->test.bins;
    job->events.mask = MIN_SLOTS - 1;
    while (job->events.mask < bins) {
        job->events.mask = 2 * job->events.mask + 1;
    }
    GP_SCOPED(gp_free_pointer) uint64_t *masses = NULL;
    GP_SCOPED(gp_free_pointer) uint32_t *light = NULL;
    uint32_t *entries = NULL;
    uint32_t *slot_bins = NULL;
    GP_TRY(GP_ALLOCATE(masses, job->events.mask + 1));
    GP_TRY(GP_ALLOCATE(light, job->events.mask + 1));
    GP_TRY(GP_TOY_ARRAY(simulation, job->events.entries, entries, job->events.mask + 1));
    GP_TRY(GP_TOY_ARRAY(simulation, job->events.bins, slot_bins, job->events.mask + 1));
    uint64_t left = UINT64_C(1) << 32;
    uint32_t used = 0;
    for (uint32_t bin = 0; bin < bins; bin++) {
        slot_bins[used] = bin;
        masses[used] = take_mass(gp_toy_event_mass(job, bin), &left);
        used += masses[used] > 0;
    }
    for (uint32_t slot = used; slot <= job->events.mask; slot++) {
        slot_bins[slot] = bins;
        masses[slot] = slot == used ? left : 0;
    }
    pair_slots(masses, job->events.mask, light, entries);
    return GP_OK;
}

/* The bins' tables serve the first round of multinomial.inc, unless the events are few. */
static int build_multinomial(struct gp_toy_simulation *simulation)
{
    struct gp_toy_job *job = &simulation->job;
    const uint32_t bins = job->test.bins;
    double *means = NULL;
    GP_TRY(GP_TOY_ARRAY(simulation, job->events.means, means, bins));
    for (uint32_t bin = 0; bin < bins; bin++) {
        means[bin] = job->background.nominal[bin] + job->signal.nominal[bin];
    }
    gp_toy_scale_to_total(job, means, 1);
    GP_TRY(job->total > 0 ? build_event_table(simulation) : GP_OK);
    if (job->total < 2.0 * bins + 32) {
        return GP_OK;
    }
    GP_SCOPED(gp_free_pointer) double *first_round = NULL;
    GP_TRY(GP_ALLOCATE(first_round, bins));
    for (uint32_t bin = 0; bin < bins; bin++) {
        first_round[bin] = means[bin] / job->total * gp_toy_round_total(job->total);
    }
    return gp_toy_build_tables(simulation, &(struct gp_toy_tilt){first_round, .cap = INFINITY});
}

int gp_toy_use_plain_sampling(struct gp_toy_simulation *simulation)
{
    if (simulation->job.nuisance_count) {
        return GP_OK;
    }
    return simulation->job.has_fixed_total
               ? build_multinomial(simulation)
               : gp_toy_build_tables(simulation, &(struct gp_toy_tilt){.cap = INFINITY});
}
