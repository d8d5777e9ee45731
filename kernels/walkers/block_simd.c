#include "kernels/walkers/block.h"

#include "kernels/common/variates.h"
#include "kernels/langevin/step.h"
#include "kernels/walkers/moments.h"

enum { VECTORS = GP_REGISTER_LANES / GP_LANES, AT_ONCE = GP_LANES == 8 ? 4 : 2 };

static size_t vectors_for(size_t lanes)
{
    return (lanes + GP_LANES - 1) / GP_LANES;
}

static gp_mask lanes_below(size_t vector, size_t count)
{
    return (gp_mask)gp_vector_sequence(vector * GP_LANES) < (int64_t)count;
}

static double *register_of(const struct gp_flock *flock, size_t number)
{
    return flock->registers + number * GP_REGISTER_LANES;
}

static gp_reals *noise_of(const struct gp_motion *motion, const struct gp_flock *flock,
                          uint64_t step)
{
    return (gp_reals *)flock->noise + step % GP_NOISE_TURNS * motion->variables * VECTORS;
}

static void make_normals(const struct gp_vector_block *blocks, size_t vectors, gp_reals *even,
                         gp_reals *odd)
{
    for (size_t vector = 0; vector < vectors; vector++) {
        even[vector] = gp_vector_exponential(blocks[vector].low);
    }
    for (size_t vector = 0; vector < vectors; vector++) {
        gp_vector_turn_to_normals(even[vector], blocks[vector].high, &even[vector], &odd[vector]);
    }
}

static void draw_variable(uint64_t key, const gp_bits *numbers, uint64_t place, size_t vectors,
                          gp_reals *even, gp_reals *odd)
{
    const gp_bits places = gp_vector_splat_bits(place);
    struct gp_vector_block blocks[VECTORS];
    size_t vector = 0;
    for (; vector + AT_ONCE <= vectors; vector += AT_ONCE) {
        gp_vector_philox_many(key, numbers + vector, places, AT_ONCE, blocks + vector);
    }
    for (; vector < vectors; vector++) {
        blocks[vector] = gp_vector_philox(key, numbers[vector], places);
    }
    make_normals(blocks, vectors, even, odd);
}

/* A lone walker would waste all lanes but one, so they draw its later steps instead. */
static void draw_ahead(const struct gp_motion *motion, struct gp_flock *flock, uint64_t pair)
{
    const gp_bits numbers = gp_vector_splat_bits(flock->numbers[0]);
    for (size_t variable = 0; variable < motion->variables; variable++) {
        gp_reals *even = (gp_reals *)flock->ahead + 2 * variable * VECTORS;
        struct gp_vector_block blocks[VECTORS];
        for (size_t vector = 0; vector < VECTORS; vector++) {
            const gp_bits places = gp_vector_sequence(GP_PLACE(pair + vector * GP_LANES, variable));
            blocks[vector] = gp_vector_philox(motion->dynamics.key, numbers, places);
        }
        make_normals(blocks, VECTORS, even, even + VECTORS);
    }
    flock->ahead_end = pair + GP_REGISTER_LANES;
}

static void draw_alone(const struct gp_motion *motion, struct gp_flock *flock, uint64_t pair,
                       gp_reals *even, gp_reals *odd)
{
    if (pair >= flock->ahead_end) {
        draw_ahead(motion, flock, pair);
    }
    const double *ahead = flock->ahead + GP_REGISTER_LANES - (flock->ahead_end - pair);
    for (size_t variable = 0; variable < motion->variables; variable++) {
        even[variable * VECTORS] = gp_vector_splat(ahead[2 * variable * GP_REGISTER_LANES]);
        odd[variable * VECTORS] = gp_vector_splat(ahead[(2 * variable + 1) * GP_REGISTER_LANES]);
    }
}

/* Without noise, its turns stay zeros. */
static void draw(const struct gp_motion *motion, struct gp_flock *flock, uint64_t pair)
{
    gp_reals *even = noise_of(motion, flock, 2 * pair);
    gp_reals *odd = noise_of(motion, flock, 2 * pair + 1);
    if (motion->dynamics.sigma == 0) {
        return;
    }
    if (flock->walking == 1) {
        draw_alone(motion, flock, pair, even, odd);
        return;
    }
    for (size_t variable = 0; variable < motion->variables; variable++) {
        draw_variable(motion->dynamics.key, (const gp_bits *)flock->numbers,
                      GP_PLACE(pair, variable), vectors_for(flock->walking),
                      even + variable * VECTORS, odd + variable * VECTORS);
    }
}

static void set_time(const struct gp_motion *motion, struct gp_flock *flock)
{
    gp_reals *times = (gp_reals *)register_of(flock, motion->width);
    const gp_reals time = gp_vector_splat(gp_time_at(&motion->dynamics, flock->step));
    for (size_t vector = 0, vectors = vectors_for(flock->walking); vector < vectors; vector++) {
        times[vector] = time;
    }
}

static void run(const struct gp_motion *motion, struct gp_flock *flock,
                const struct gp_program *program)
{
    if (program->reads_time) {
        set_time(motion, flock);
    }
    GP_SIMD_TABLE(gp_interpreter).run(program, flock->registers, flock->walking);
}

/* Returns whether every walker is still finite. */
static bool take_step(const struct gp_motion *motion, struct gp_flock *flock)
{
    const struct gp_dynamics dynamics = motion->dynamics;
    const size_t last_vector = vectors_for(flock->walking) - 1;
    const gp_mask walks = lanes_below(last_vector, flock->walking);
    const gp_reals *last = noise_of(motion, flock, flock->step);
    const gp_reals *next = noise_of(motion, flock, flock->step + 1);
    gp_bits spoilt = {0};
    run(motion, flock, &motion->force);
    for (size_t variable = 0; variable < motion->variables; variable++) {
        const uint32_t *results = motion->force.results + variable;
        const gp_reals *force = (gp_reals *)register_of(flock, results[0]);
        const gp_reals *bias = (gp_reals *)register_of(flock, results[motion->variables]);
        gp_reals *x = (gp_reals *)register_of(flock, variable);
        const gp_reals before = x[last_vector];
        gp_reals moved = {0};
        for (size_t vector = 0; vector <= last_vector; vector++) {
            spoilt |= (gp_bits)(moved * 0.0); /* NaN, or a zero */
            moved = gp_vector_langevin_step(x[vector], force[vector], bias[vector], dynamics.drift,
                                            dynamics.sigma, last[vector], next[vector]);
            x[vector] = moved;
        }
        spoilt |= (gp_bits)(moved * 0.0) & (gp_bits)walks;
        x[last_vector] = gp_vector_select(walks, moved, before);
        last += VECTORS;
        next += VECTORS;
    }
    flock->step++;
    return !gp_vector_which((gp_reals)spoilt != 0.0);
}

/* Changes places with the last that walks, so call it for the higher lanes first. */
static void halt(const struct gp_motion *motion, struct gp_flock *flock, size_t lane)
{
    const size_t other = --flock->walking;
    for (size_t column = 0; column < motion->width; column++) {
        double *lanes = register_of(flock, column);
        const double value = lanes[lane];
        lanes[lane] = lanes[other];
        lanes[other] = value;
    }
    for (size_t row = 0; row < GP_NOISE_TURNS * motion->variables; row++) {
        double *lanes = flock->noise + row * GP_REGISTER_LANES;
        lanes[lane] = lanes[other];
    }
    const uint64_t number = flock->numbers[lane];
    flock->numbers[lane] = flock->numbers[other];
    flock->numbers[other] = number;
    flock->stops[other] = flock->step;
}

static void halt_diverged(const struct gp_motion *motion, struct gp_flock *flock)
{
    for (size_t lane = flock->walking; lane-- > 0;) {
        bool finite = true;
        for (size_t variable = 0; variable < motion->variables; variable++) {
            finite &= isfinite(register_of(flock, variable)[lane]) != 0;
        }
        if (!finite) {
            halt(motion, flock, lane);
        }
    }
}

static void halt_arrived(const struct gp_motion *motion, struct gp_flock *flock)
{
    if (motion->condition.result_count == 0) {
        return;
    }
    run(motion, flock, &motion->condition);
    const gp_reals *holds = (gp_reals *)register_of(flock, motion->condition.results[0]);
    for (size_t vector = vectors_for(flock->walking); vector-- > 0;) {
        const unsigned which = gp_vector_which(holds[vector] != 0.0);
        for (size_t lane = which ? GP_LANES : 0; lane-- > 0;) {
            if ((which >> lane & 1) && vector * GP_LANES + lane < flock->walking) {
                halt(motion, flock, vector * GP_LANES + lane);
            }
        }
    }
}

static void start(const struct gp_motion *motion, struct gp_flock *flock)
{
    flock->ahead_end = 0;
    draw(motion, flock, flock->step / 2);
    halt_arrived(motion, flock);
}

static void advance(const struct gp_motion *motion, struct gp_flock *flock, uint64_t target)
{
    while (flock->step < target && flock->walking > 0) {
        if (flock->step % 2) {
            draw(motion, flock, (flock->step + 1) / 2);
        }
        if (!take_step(motion, flock)) {
            halt_diverged(motion, flock);
        }
        halt_arrived(motion, flock);
    }
}

static void observe(const struct gp_motion *motion, struct gp_flock *flock)
{
    if (motion->observe.reads_time) {
        set_time(motion, flock);
        for (size_t lane = flock->walking; lane < flock->count; lane++) {
            register_of(flock, motion->width)[lane] =
                gp_time_at(&motion->dynamics, flock->stops[lane]);
        }
    }
    GP_SIMD_TABLE(gp_interpreter).run(&motion->observe, flock->registers, flock->count);
}

static void spill(uint64_t *sum, gp_reals values)
{
    for (unsigned which = gp_vector_which(values != 0.0); which; which &= which - 1) {
        gp_exact_add(sum, values[__builtin_ctz(which)]);
    }
}

static void add_moments(const double *lanes, size_t count, uint64_t *shared_sums)
{
    uint64_t sums[GP_MOMENT_WORDS] = {0};
    struct gp_vector_cascades cascades = {0};
    for (size_t vector = 0; vector < vectors_for(count); vector++) {
        const gp_reals values = ((const gp_reals *)lanes)[vector];
        gp_reals left[3];
        gp_vector_cascade_moments(
            &cascades, gp_vector_select(lanes_below(vector, count), values, (gp_reals){0}), left);
        spill(sums, left[0]);
        spill(sums + GP_EXACT_WORDS, left[1]);
        spill(sums + GP_EXACT_WORDS, left[2]);
    }
    for (int level = 0; level < GP_VALUE_DEPTH; level++) {
        spill(sums, cascades.values[level]);
    }
    for (int level = 0; level < GP_SQUARE_DEPTH; level++) {
        spill(sums + GP_EXACT_WORDS, cascades.squares[level]);
    }
    for (int word = 0; word < GP_MOMENT_WORDS; word++) {
        if (sums[word]) {
            __atomic_fetch_add(&shared_sums[word], sums[word], __ATOMIC_RELAXED);
        }
    }
}

const struct gp_flock_kernels GP_SIMD_TABLE(gp_flock_kernels) = {start, advance, observe,
                                                                 add_moments};
