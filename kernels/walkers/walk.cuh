/* A thread for each walker. NVRTC compiles this after the code that lib/jobs/walkers/gpu.c writes:
 *
 *     VARIABLES, WIDTH, OBSERVABLES    counts; WIDTH includes the parameters
 *     KEY                              that of the dynamics; as a constant it takes no registers
 *     HAS_NOISE, HAS_CONDITION
 *     IS_LIGHT                         the noise is so much of a step that a hot loop pays
 *     PAIRS                            of steps, which that loop draws together
 *     force                            its results are the forces, then the biases
 *     condition, observe
 */
#include "kernels/langevin/step.h"
#include "kernels/walkers/noise.cuh"
#include "kernels/walkers/walkers.h"

/* Beyond this many variables the noise is a loop, or compiling would take seconds. */
enum { UNROLLED_DRAWS = VARIABLES <= 8 ? VARIABLES : 1 };

/* The hot loop gets at most 128 registers. */
enum { MIN_BLOCKS = IS_LIGHT ? 4 : 1 };

struct walker {
    uint64_t number;
    uint64_t step;
    double inputs[WIDTH];
};

struct noise {
    double values[VARIABLES];
};

GP_INLINE void draw(const walker &one, uint64_t pair, noise &even, noise &odd)
{
#pragma unroll UNROLLED_DRAWS
    for (int variable = 0; variable < VARIABLES; variable++) {
        if (HAS_NOISE) {
            tame::normal_pair(gp_philox(KEY, one.number, pair | GP_PLACE(0, variable)),
                              &even.values[variable], &odd.values[variable]);
        } else {
            even.values[variable] = odd.values[variable] = 0;
        }
    }
}

GP_INLINE void take_step(const gp_dynamics &dynamics, walker &one, const noise &last,
                         const noise &next)
{
    double forces[2 * VARIABLES];
    force(one.inputs, gp_time_at(&dynamics, one.step++), forces);
    GP_UNROLL
    for (int variable = 0; variable < VARIABLES; variable++) {
        one.inputs[variable] = gp_langevin_step(
            one.inputs[variable], forces[variable], forces[VARIABLES + variable], dynamics.drift,
            dynamics.sigma, last.values[variable], next.values[variable]);
    }
}

GP_INLINE bool has_arrived(const gp_dynamics &dynamics, const walker &one)
{
    double holds = 0;
    if (HAS_CONDITION) {
        condition(one.inputs, gp_time_at(&dynamics, one.step), &holds);
    }
    return holds != 0;
}

GP_INLINE bool is_finite(const walker &one)
{
    bool finite = true;
    GP_UNROLL
    for (int variable = 0; variable < VARIABLES; variable++) {
        finite &= isfinite(one.inputs[variable]);
    }
    return finite;
}

/* How often the hot loop can go round. It starts from an odd step, and stays within one high word
 * of the counter, which lets part of Philox leave it. */
GP_INLINE uint32_t count_rounds(uint64_t step, uint64_t target)
{
    const uint64_t first = (step + 1) / 2;
    return step % 2 ? (min((target + 1) / 2, (first | 0xffffffff) + 1) - first) / PAIRS : 0;
}

/* The hot loop, which makes no test for finiteness. These functions return whether the walker has
 * halted. */
GP_INLINE bool take_rounds(const gp_dynamics &dynamics, walker &one, noise &last, uint32_t rounds)
{
    const uint64_t first = (one.step + 1) / 2;
#pragma unroll 1
    for (uint32_t low = (uint32_t)first; rounds > 0; rounds--, low += PAIRS) {
        noise drawn[2 * PAIRS];
        GP_UNROLL
        for (int pair = 0; pair < PAIRS; pair++) {
            draw(one, gp_join_words(low + pair, first >> 32), drawn[2 * pair], drawn[2 * pair + 1]);
        }
        GP_UNROLL
        for (int turn = 0; turn < 2 * PAIRS; turn++) {
            take_step(dynamics, one, last, drawn[turn]);
            last = drawn[turn];
            if (has_arrived(dynamics, one)) {
                return true;
            }
        }
    }
    return false;
}

GP_INLINE bool take_one(const gp_dynamics &dynamics, walker &one, noise &last, noise &spare)
{
    noise next = spare;
    if (one.step % 2) {
        draw(one, (one.step + 1) / 2, next, spare);
    }
    take_step(dynamics, one, last, next);
    last = next;
    return !is_finite(one) || has_arrived(dynamics, one);
}

GP_INLINE bool advance(const gp_dynamics &dynamics, walker &one, noise &last, noise &spare,
                       uint64_t target, bool hurries)
{
    bool halted = false;
    while (!halted && one.step < target) {
        const uint32_t rounds = hurries ? count_rounds(one.step, target) : 0;
        halted = rounds ? take_rounds(dynamics, one, last, rounds)
                        : take_one(dynamics, one, last, spare);
    }
    return halted;
}

GP_INLINE void record(const gp_walk_launch &launch, const walker &one, uint64_t sample,
                      uint32_t index)
{
    double values[OBSERVABLES + 1];
    observe(one.inputs, gp_time_at(&launch.dynamics, one.step), values);
    GP_UNROLL
    for (int place = 0; place < OBSERVABLES; place++) {
        launch.samples[(sample * OBSERVABLES + place) * launch.stride + index] = values[place];
    }
}

/* Returns whether the walker has halted, in this leg or before. */
GP_INLINE bool walk_leg(const gp_walk_launch &launch, uint32_t index, walker &one, bool hurries)
{
    const gp_leg &leg = launch.leg;
    const double *row = launch.start ? launch.start : launch.rows + (uint64_t)index * WIDTH;
    const uint64_t stop = HAS_CONDITION && !leg.is_first ? launch.stops[index] : GP_NEVER;
    one.number = launch.first_walker + index;
    one.step = min(stop, leg.first_step);
    GP_UNROLL
    for (int column = 0; column < WIDTH; column++) {
        one.inputs[column] = row[column];
    }
    noise last;
    noise spare;
    draw(one, one.step / 2, last, spare);
    if (one.step % 2) {
        last = spare;
    }
    bool halted = stop != GP_NEVER || has_arrived(launch.dynamics, one);
    for (uint64_t sample = 0; sample <= leg.samples; sample++) {
        const bool is_sample = sample < leg.samples;
        const uint64_t target = is_sample ? leg.sample_step + sample * leg.every : leg.last_step;
        halted = halted || advance(launch.dynamics, one, last, spare, target, hurries);
        if (is_sample) {
            record(launch, one, sample, index);
        }
    }
    return halted;
}

extern "C" __global__ void __launch_bounds__(GP_WALK_THREADS, MIN_BLOCKS)
    walk(const gp_walk_launch launch)
{
    const uint32_t thread = blockIdx.x * GP_WALK_THREADS + threadIdx.x;
    if (thread >= launch.threads) {
        return;
    }
    const uint32_t index = launch.chosen ? launch.chosen[thread] : thread;
    if (index >= launch.count) {
        return;
    }
    /* What is not finite stays so. A walker that ends so goes again, to find the step. */
    walker one;
    bool halted = false;
#pragma unroll 1
    for (bool hurries = IS_LIGHT;; hurries = false) {
        halted = walk_leg(launch, index, one, IS_LIGHT && hurries);
        if (!hurries || is_finite(one)) {
            break;
        }
    }
    GP_UNROLL
    for (int column = 0; column < WIDTH; column++) {
        launch.rows[(uint64_t)index * WIDTH + column] = one.inputs[column];
    }
    if (!is_finite(one)) {
        atomicMin(&launch.result->failure, gp_failure(index, one.step, &launch.leg));
    }
    if (HAS_CONDITION) {
        launch.stops[index] = halted ? one.step : GP_NEVER;
        if (!halted) {
            launch.survivors[atomicAdd(&launch.result->walking, 1ull)] = index;
        } else if (one.step > launch.leg.first_step) {
            atomicAdd(&launch.result->last_steps, one.step - launch.leg.first_step);
        }
    }
}
