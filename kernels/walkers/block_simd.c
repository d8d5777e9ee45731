#include "kernels/walkers/block.h"

#include "kernels/common/variates.h"
#include "kernels/langevin/step.h"
#include "kernels/walkers/moments.h"

enum { VECTORS = GP_REGISTER_LANES / GP_LANES, INTERLEAVED = GP_LANES == 8 ? 4 : 2 };

static size_t vectors_for(size_t lanes)
{
    return (lanes + GP_LANES - 1) / GP_LANES;
}

static gp_mask lanes_below(size_t vector, size_t count)
{
    return (gp_mask)gp_vector_sequence(vector * GP_LANES) < (int64_t)count;
}

static double *register_of(const struct gp_walker_block *block, size_t number)
{
    return block->registers + number * GP_REGISTER_LANES;
}

static gp_reals *noise_of(const struct gp_sde *sde, const struct gp_walker_block *block,
                          uint64_t step)
{
    return (gp_reals *)block->noise + step % GP_NOISE_SLOTS * gp_noise_rows(sde) * VECTORS;
}

static void make_normals(const struct gp_vector_block *bits, size_t vectors, gp_reals *even,
                         gp_reals *odd)
{
    for (size_t vector = 0; vector < vectors; vector++) {
        even[vector] = gp_vector_exponential(bits[vector].low);
    }
    for (size_t vector = 0; vector < vectors; vector++) {
        gp_vector_turn_to_normals(even[vector], bits[vector].high, &even[vector], &odd[vector]);
    }
}

static void make_exponentials(const struct gp_vector_block *bits, size_t vectors, gp_reals *even,
                              gp_reals *odd)
{
    for (size_t vector = 0; vector < vectors; vector++) {
        even[vector] = gp_vector_exponential(bits[vector].low);
        odd[vector] = gp_vector_exponential(bits[vector].high);
    }
}

static bool is_drawn(const struct gp_sde *sde, size_t row)
{
    return (row < sde->positions ? sde->normals >> row
                                 : sde->exponentials >> (row - sde->positions)) &
           1;
}

static uint64_t counter_of(const struct gp_sde *sde, size_t row, uint64_t pair)
{
    return GP_PLACE(pair, row < sde->positions ? row : GP_EXPONENTIAL_PLACE + row - sde->positions);
}

static void draw_row(const struct gp_sde *sde, const struct gp_walker_block *block, size_t row,
                     uint64_t pair, gp_reals *even, gp_reals *odd)
{
    const uint64_t key = sde->dynamics.key;
    const gp_bits *ids = (const gp_bits *)block->ids;
    const size_t vectors = vectors_for(block->active);
    const gp_bits counters = gp_vector_splat_bits(counter_of(sde, row, pair));
    struct gp_vector_block bits[VECTORS];
    size_t vector = 0;
    for (; vector + INTERLEAVED <= vectors; vector += INTERLEAVED) {
        gp_vector_philox_many(key, ids + vector, counters, INTERLEAVED, bits + vector);
    }
    for (; vector < vectors; vector++) {
        bits[vector] = gp_vector_philox(key, ids[vector], counters);
    }
    (row < sde->positions ? make_normals : make_exponentials)(bits, vectors, even, odd);
}

/* A single walker would waste all lanes but one, so the lanes draw its later steps instead. */
static void draw_ahead(const struct gp_sde *sde, struct gp_walker_block *block, uint64_t pair)
{
    const gp_bits ids = gp_vector_splat_bits(block->ids[0]);
    for (size_t row = 0; row < gp_noise_rows(sde); row++) {
        gp_reals *even = (gp_reals *)block->ahead + 2 * row * VECTORS;
        struct gp_vector_block bits[VECTORS];
        if (!is_drawn(sde, row)) {
            continue;
        }
        for (size_t vector = 0; vector < VECTORS; vector++) {
            const gp_bits counters =
                gp_vector_sequence(counter_of(sde, row, pair + vector * GP_LANES));
            bits[vector] = gp_vector_philox(sde->dynamics.key, ids, counters);
        }
        (row < sde->positions ? make_normals : make_exponentials)(bits, VECTORS, even,
                                                                  even + VECTORS);
    }
    block->ahead_end = pair + GP_REGISTER_LANES;
}

static void draw_single_walker(const struct gp_sde *sde, struct gp_walker_block *block,
                               uint64_t pair, gp_reals *even, gp_reals *odd)
{
    if (pair >= block->ahead_end) {
        draw_ahead(sde, block, pair);
    }
    const double *ahead = block->ahead + GP_REGISTER_LANES - (block->ahead_end - pair);
    for (size_t row = 0, rows = gp_noise_rows(sde); row < rows; row++) {
        even[row * VECTORS] = gp_vector_splat(ahead[2 * row * GP_REGISTER_LANES]);
        odd[row * VECTORS] = gp_vector_splat(ahead[(2 * row + 1) * GP_REGISTER_LANES]);
    }
}

/* Draws the noise of steps 2 pair and 2 pair + 1. Rows that are not used stay zeros. */
static void draw(const struct gp_sde *sde, struct gp_walker_block *block, uint64_t pair)
{
    gp_reals *even = noise_of(sde, block, 2 * pair);
    gp_reals *odd = noise_of(sde, block, 2 * pair + 1);
    if (sde->normals == 0) {
        return;
    }
    if (block->active == 1) {
        draw_single_walker(sde, block, pair, even, odd);
        return;
    }
    for (size_t row = 0; row < gp_noise_rows(sde); row++) {
        if (is_drawn(sde, row)) {
            draw_row(sde, block, row, pair, even + row * VECTORS, odd + row * VECTORS);
        }
    }
}

static void set_time(const struct gp_sde *sde, struct gp_walker_block *block, size_t number,
                     uint64_t step)
{
    gp_reals *times = (gp_reals *)register_of(block, number);
    const gp_reals time = gp_vector_splat(gp_time_at(&sde->dynamics, step));
    for (size_t vector = 0, vectors = vectors_for(block->active); vector < vectors; vector++) {
        times[vector] = time;
    }
}

static void run(const struct gp_sde *sde, struct gp_walker_block *block,
                const struct gp_program *program)
{
    if (program->reads_time) {
        set_time(sde, block, program->time_register, block->step);
    }
    GP_SIMD_TABLE(gp_interpreter).run(program, block->registers, block->active);
}

/* This and take_compiled_step return whether every walker is still finite. */
static bool take_fused_step(const struct gp_sde *sde, struct gp_walker_block *block)
{
    const struct gp_dynamics dynamics = sde->dynamics;
    const size_t last_vector = vectors_for(block->active) - 1;
    const gp_mask is_active = lanes_below(last_vector, block->active);
    const gp_reals *last = noise_of(sde, block, block->step);
    const gp_reals *next = noise_of(sde, block, block->step + 1);
    gp_bits non_finite = {0};
    run(sde, block, &sde->step);
    for (size_t variable = 0; variable < sde->variables; variable++) {
        const uint32_t *results = sde->step.results + variable;
        const gp_reals *force = (gp_reals *)register_of(block, results[0]);
        const gp_reals *bias = (gp_reals *)register_of(block, results[sde->variables]);
        gp_reals *x = (gp_reals *)register_of(block, variable);
        const gp_reals before = x[last_vector];
        gp_reals moved = {0};
        for (size_t vector = 0; vector <= last_vector; vector++) {
            non_finite |= (gp_bits)(moved * 0.0); /* NaN unless `moved` is finite */
            moved = gp_vector_langevin_step(x[vector], force[vector], bias[vector], dynamics.drift,
                                            dynamics.sigma, last[vector], next[vector]);
            x[vector] = moved;
        }
        non_finite |= (gp_bits)(moved * 0.0) & (gp_bits)is_active;
        x[last_vector] = gp_vector_select(is_active, moved, before);
        last += VECTORS;
        next += VECTORS;
    }
    block->step++;
    return !gp_vector_which((gp_reals)non_finite != 0.0);
}

static size_t input_register(const struct gp_sde *sde, enum gp_step_input kind)
{
    return sde->width + kind * sde->positions;
}

/* Copies so many rows of a step's noise to the registers from `kind` on. */
static void load_noise(const struct gp_sde *sde, struct gp_walker_block *block, uint64_t step,
                       enum gp_step_input kind, size_t rows)
{
    const size_t vectors = vectors_for(block->active);
    const gp_reals *from = noise_of(sde, block, step);
    gp_reals *to = (gp_reals *)register_of(block, input_register(sde, kind));
    for (size_t row = 0; row < rows; row++, from += VECTORS, to += VECTORS) {
        GP_UNROLL
        for (size_t vector = 0; vector < VECTORS && vector < vectors; vector++) {
            to[vector] = from[vector];
        }
    }
}

/* Copies results to consecutive registers, in the active lanes. Returns whether all are finite. */
static bool store_results(struct gp_walker_block *block, const uint32_t *results, size_t count,
                          size_t first_register)
{
    const size_t last_vector = vectors_for(block->active) - 1;
    const gp_mask is_active = lanes_below(last_vector, block->active);
    gp_bits non_finite = {0};
    for (size_t index = 0; index < count; index++) {
        const gp_reals *from = (gp_reals *)register_of(block, results[index]);
        gp_reals *to = (gp_reals *)register_of(block, first_register + index);
        for (size_t vector = 0; vector < last_vector; vector++) {
            non_finite |= (gp_bits)(from[vector] * 0.0);
            to[vector] = from[vector];
        }
        non_finite |= (gp_bits)(from[last_vector] * 0.0) & (gp_bits)is_active;
        to[last_vector] = gp_vector_select(is_active, from[last_vector], to[last_vector]);
    }
    return !gp_vector_which((gp_reals)non_finite != 0.0);
}

static bool take_compiled_step(const struct gp_sde *sde, struct gp_walker_block *block)
{
    load_noise(sde, block, block->step, GP_LAST_NORMAL,
               sde->reads_last_normals ? sde->positions : 0);
    load_noise(sde, block, block->step + 1, GP_NORMAL, gp_noise_rows(sde));
    set_time(sde, block, input_register(sde, GP_NEXT_TIME), block->step + 1);
    run(sde, block, &sde->step);
    block->step++;
    store_results(block, sde->step.results + sde->variables, sde->carry.result_count,
                  input_register(sde, GP_CARRIED_FORCE));
    return store_results(block, sde->step.results, sde->variables, 0);
}

/* Swaps the lane with the last active one, so call it for the higher lanes first. */
static void stop_lane(const struct gp_sde *sde, struct gp_walker_block *block, size_t lane)
{
    const size_t other = --block->active;
    for (size_t column = 0; column < sde->width + sde->carry.result_count; column++) {
        double *lanes = register_of(block, column);
        const double value = lanes[lane];
        lanes[lane] = lanes[other];
        lanes[other] = value;
    }
    for (size_t row = 0; row < GP_NOISE_SLOTS * gp_noise_rows(sde); row++) {
        double *lanes = block->noise + row * GP_REGISTER_LANES;
        lanes[lane] = lanes[other];
    }
    const uint64_t number = block->ids[lane];
    block->ids[lane] = block->ids[other];
    block->ids[other] = number;
    block->stops[other] = block->step;
}

static void stop_diverged(const struct gp_sde *sde, struct gp_walker_block *block)
{
    for (size_t lane = block->active; lane-- > 0;) {
        bool finite = true;
        for (size_t variable = 0; variable < sde->variables; variable++) {
            finite &= isfinite(register_of(block, variable)[lane]) != 0;
        }
        if (!finite) {
            stop_lane(sde, block, lane);
        }
    }
}

/* `result` says which of the condition's results to test. */
static void stop_on_condition(const struct gp_sde *sde, struct gp_walker_block *block,
                              size_t result)
{
    run(sde, block, &sde->condition);
    const double *holds = register_of(block, sde->condition.results[result]);
    for (size_t vector = vectors_for(block->active); vector-- > 0;) {
        const unsigned which = gp_vector_which(((const gp_reals *)holds)[vector] != 0.0);
        for (size_t offset = which ? GP_LANES : 0; offset-- > 0;) {
            const size_t lane = vector * GP_LANES + offset;
            if (!(which >> offset & 1) || lane >= block->active) {
                continue;
            }
            if (isnan(holds[lane])) {
                block->saw_nan = true;
            } else {
                stop_lane(sde, block, lane);
            }
        }
    }
}

static void complete_variables(const struct gp_sde *sde, struct gp_walker_block *block)
{
    block->ahead_end = 0;
    draw(sde, block, 0);
    load_noise(sde, block, 0, GP_NORMAL, sde->positions);
    run(sde, block, &sde->start);
    store_results(block, sde->start.results, sde->variables, 0);
}

static void start(const struct gp_sde *sde, struct gp_walker_block *block, bool is_first)
{
    block->saw_nan = false;
    if (block->active == 0) {
        return;
    }
    if (is_first && sde->start.result_count > 0) {
        complete_variables(sde, block);
    }
    run(sde, block, &sde->carry);
    store_results(block, sde->carry.results, sde->carry.result_count,
                  input_register(sde, GP_CARRIED_FORCE));
    block->ahead_end = 0;
    draw(sde, block, block->step / 2);
    if (is_first && sde->condition.result_count > 0) {
        stop_on_condition(sde, block, sde->condition.result_count - 1);
    }
}

static void advance(const struct gp_sde *sde, struct gp_walker_block *block, uint64_t target)
{
    while (block->step < target && block->active > 0) {
        if (block->step % 2) {
            draw(sde, block, (block->step + 1) / 2);
        }
        if (!(sde->is_fused ? take_fused_step(sde, block) : take_compiled_step(sde, block))) {
            stop_diverged(sde, block);
        }
        if (sde->condition.result_count > 0) {
            stop_on_condition(sde, block, 0);
        }
    }
}

static void observe(const struct gp_sde *sde, struct gp_walker_block *block)
{
    if (sde->observe.reads_time) {
        const size_t times = sde->observe.time_register;
        set_time(sde, block, times, block->step);
        for (size_t lane = block->active; lane < block->count; lane++) {
            register_of(block, times)[lane] = gp_time_at(&sde->dynamics, block->stops[lane]);
        }
    }
    GP_SIMD_TABLE(gp_interpreter).run(&sde->observe, block->registers, block->count);
}

static void spill(uint64_t *sum, gp_reals values)
{
    for (unsigned which = gp_vector_which(values != 0.0); which; which &= which - 1) {
        gp_exact_add(sum, values[__builtin_ctz(which)]);
    }
}

static void add_moments(const double *lanes, size_t first, size_t end, uint64_t *shared_sums)
{
    uint64_t sums[GP_MOMENT_WORDS] = {0};
    struct gp_vector_expansions expansions = {0};
    for (size_t vector = first / GP_LANES; vector < vectors_for(end); vector++) {
        const gp_reals values = ((const gp_reals *)lanes)[vector];
        const gp_mask is_counted = lanes_below(vector, end) & ~lanes_below(vector, first);
        gp_reals overflow[3];
        gp_vector_accumulate_moments(&expansions,
                                     gp_vector_select(is_counted, values, (gp_reals){0}), overflow);
        spill(sums, overflow[0]);
        spill(sums + GP_EXACT_WORDS, overflow[1]);
        spill(sums + GP_EXACT_WORDS, overflow[2]);
    }
    for (int level = 0; level < GP_VALUE_DEPTH; level++) {
        spill(sums, expansions.values[level]);
    }
    for (int level = 0; level < GP_SQUARE_DEPTH; level++) {
        spill(sums + GP_EXACT_WORDS, expansions.squares[level]);
    }
    for (int word = 0; word < GP_MOMENT_WORDS; word++) {
        if (sums[word]) {
            __atomic_fetch_add(&shared_sums[word], sums[word], __ATOMIC_RELAXED);
        }
    }
}

const struct gp_walker_kernels GP_SIMD_TABLE(gp_walker_kernels) = {start, advance, observe,
                                                                   add_moments};
