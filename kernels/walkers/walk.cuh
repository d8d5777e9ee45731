/* The walkers' GPU kernel, with a thread for each walker. NVRTC compiles it after the definitions
 * that lib/jobs/walkers/gpu.c generates:
 *
 *     POSITIONS, VARIABLES, WIDTH      as in gp_sde, and so are the next two lines
 *     NORMALS, EXPONENTIALS, IS_FUSED
 *     step, start, carry, condition, observe
 *     STARTED, CARRIED, CONDITIONS, OBSERVABLES    the counts of the last four programs' results
 *     KEY                              the Philox key; as a constant it takes no registers
 *     IS_CAREFUL                       see below
 *     IS_LIGHT                         noise dominates a step, so the unrolled hot loop pays
 *     PAIRS                            of steps whose noise that loop draws together
 *
 * The quick kernel makes no test for divergence, since NaN and inf persist. It leaves a walker that
 * ends with one as it was, for the careful kernel to repair its gradient or to find the step. Most
 * runs never need that kernel, and so never compile it. */
#include "kernels/langevin/step.h"
#include "kernels/walkers/noise.cuh"
#include "kernels/walkers/walkers.h"

/* Beyond this many variables the noise is a loop, or compiling would take seconds. */
enum { UNROLLED_DRAWS = POSITIONS <= 8 ? POSITIONS : 1 };

enum { HAS_CONDITION = CONDITIONS > 0 };

/* The hot loop gets at most 128 registers. */
enum { MIN_BLOCKS = IS_LIGHT ? 4 : 1 };

__host__ __device__ constexpr int input_index(gp_step_input kind, int position)
{
    return WIDTH + kind * POSITIONS + position;
}

struct walker {
    uint64_t id;
    uint64_t step;
    double inputs[IS_FUSED ? WIDTH : input_index(GP_NEXT_TIME, 1)];
    bool saw_nan; /* in the condition */
};

struct noise {
    double normals[POSITIONS];
    double exponentials[EXPONENTIALS ? POSITIONS : 1];
};

GP_INLINE void draw(const walker &state, uint64_t pair, noise &even, noise &odd)
{
#pragma unroll UNROLLED_DRAWS
    for (int position = 0; position < POSITIONS; position++) {
        if (NORMALS >> position & 1) {
            const gp_block block = gp_philox(KEY, state.id, pair | GP_PLACE(0, position));
            (IS_CAREFUL ? gp_normal_pair : unchecked::normal_pair)(block, &even.normals[position],
                                                                   &odd.normals[position]);
        } else {
            even.normals[position] = odd.normals[position] = 0;
        }
        if (EXPONENTIALS >> position & 1) {
            const gp_block block =
                gp_philox(KEY, state.id, pair | GP_PLACE(0, GP_EXPONENTIAL_PLACE + position));
            even.exponentials[position] = unchecked::exponential(block.low);
            odd.exponentials[position] = unchecked::exponential(block.high);
        }
    }
}

GP_INLINE void copy_values(double *to, const double *from, int count)
{
    GP_UNROLL
    for (int index = 0; index < count; index++) {
        to[index] = from[index];
    }
}

GP_INLINE void set_step_inputs(const gp_dynamics &dynamics, walker &state, const noise &last,
                               const noise &next)
{
    double *inputs = state.inputs;
    GP_UNROLL
    for (int position = 0; position < POSITIONS; position++) {
        inputs[input_index(GP_LAST_NORMAL, position)] = last.normals[position];
        inputs[input_index(GP_NORMAL, position)] = next.normals[position];
        inputs[input_index(GP_EXPONENTIAL, position)] =
            EXPONENTIALS >> position & 1 ? next.exponentials[position] : 0;
    }
    inputs[input_index(GP_NEXT_TIME, 0)] = gp_time_at(&dynamics, state.step + 1);
}

GP_INLINE void take_step(const gp_dynamics &dynamics, walker &state, const noise &last,
                         const noise &next)
{
    double results[2 * VARIABLES];
    if constexpr (!IS_FUSED) {
        set_step_inputs(dynamics, state, last, next);
    }
    const double time = gp_time_at(&dynamics, state.step++);
    step(state.inputs, time, results);
    if constexpr (IS_FUSED) {
        GP_UNROLL
        for (int position = 0; position < POSITIONS; position++) {
            state.inputs[position] = gp_langevin_step(
                state.inputs[position], results[position], results[POSITIONS + position],
                dynamics.drift, dynamics.sigma, last.normals[position], next.normals[position]);
        }
    } else {
        copy_values(state.inputs, results, VARIABLES);
        copy_values(state.inputs + input_index(GP_CARRIED_FORCE, 0), results + VARIABLES, CARRIED);
    }
}

/* `result` says which of the condition's results to test. */
GP_INLINE bool meets_condition(const gp_dynamics &dynamics, walker &state, int result = 0)
{
    double holds[CONDITIONS + 1] = {};
    condition(state.inputs, gp_time_at(&dynamics, state.step), holds);
    if (holds[result] == 0) {
        return false;
    }
    state.saw_nan |= isnan(holds[result]);
    return !isnan(holds[result]);
}

GP_INLINE bool is_finite(const walker &state)
{
    bool finite = true;
    GP_UNROLL
    for (int variable = 0; variable < VARIABLES; variable++) {
        finite &= isfinite(state.inputs[variable]);
    }
    return finite;
}

/* This and the next two functions return whether the walker has stopped. The hot loop starts from
 * an odd step, and keeps the high word of the Philox counter constant, so that the compiler can
 * hoist part of Philox out of it. */
GP_INLINE bool run_hot_loop(const gp_dynamics &dynamics, walker &state, noise &last,
                            uint64_t target)
{
    const uint64_t first = (state.step + 1) / 2;
    uint32_t iterations = (uint32_t)(target - state.step) / (2 * PAIRS);
#pragma unroll 1
    for (uint32_t low = (uint32_t)first; iterations > 0; iterations--, low += PAIRS) {
        noise drawn[2 * PAIRS];
        GP_UNROLL
        for (int pair = 0; pair < PAIRS; pair++) {
            draw(state, gp_join_words(low + pair, first >> 32), drawn[2 * pair],
                 drawn[2 * pair + 1]);
        }
        GP_UNROLL
        for (int index = 0; index < 2 * PAIRS; index++) {
            take_step(dynamics, state, last, drawn[index]);
            last = drawn[index];
            if (meets_condition(dynamics, state)) {
                return true;
            }
        }
    }
    return false;
}

GP_INLINE bool take_single_step(const gp_dynamics &dynamics, walker &state, noise &last,
                                noise &spare)
{
    noise next = spare;
    if (state.step % 2) {
        draw(state, (state.step + 1) / 2, next, spare);
    }
    take_step(dynamics, state, last, next);
    last = next;
    return (IS_CAREFUL && !is_finite(state)) || meets_condition(dynamics, state);
}

GP_INLINE bool advance(const gp_dynamics &dynamics, walker &state, noise &last, noise &spare,
                       uint64_t target)
{
    bool stopped = false;
    while (!stopped && state.step < target) {
        stopped = take_single_step(dynamics, state, last, spare);
        if (IS_LIGHT && !stopped && state.step % 2) {
            stopped = run_hot_loop(dynamics, state, last, target);
        }
    }
    return stopped;
}

GP_INLINE void record(const gp_walk_launch &launch, const walker &state, double *to,
                      uint64_t stride)
{
    double values[OBSERVABLES + 1];
    observe(state.inputs, gp_time_at(&launch.dynamics, state.step), values);
    GP_UNROLL
    for (int observable = 0; observable < OBSERVABLES; observable++) {
        to[observable * stride] = values[observable];
    }
}

/* Completes the variables if this is their first step, and finds the carried forces. */
GP_INLINE void prepare(const gp_walk_launch &launch, walker &state, bool is_first)
{
    const double time = gp_time_at(&launch.dynamics, state.step);
    double results[VARIABLES];
    if (STARTED > 0 && is_first) {
        noise first;
        noise second;
        draw(state, 0, first, second);
        set_step_inputs(launch.dynamics, state, first, first);
        start(state.inputs, time, results);
        copy_values(state.inputs, results, STARTED);
    }
    carry(state.inputs, time, results);
    copy_values(state.inputs + input_index(GP_CARRIED_FORCE, 0), results, CARRIED);
}

GP_INLINE bool needs_retry(const walker &state)
{
    return !IS_CAREFUL && !is_finite(state);
}

/* Returns whether the walker has stopped, in this range of steps or before. */
GP_INLINE bool walk_range(const gp_walk_launch &launch, uint32_t index, double *samples,
                          walker &state)
{
    const gp_step_range &range = launch.range;
    const double *row = launch.start ? launch.start : launch.rows + (uint64_t)index * WIDTH;
    const uint64_t stop = HAS_CONDITION && !launch.start ? launch.stops[index] : GP_NEVER;
    state.id = launch.first_walker + index;
    state.step = min(stop, range.first_step);
    copy_values(state.inputs, row, WIDTH);
    if constexpr (!IS_FUSED) {
        prepare(launch, state, range.is_first && stop == GP_NEVER);
    }
    noise last;
    noise spare;
    draw(state, state.step / 2, last, spare);
    if (state.step % 2) {
        last = spare;
    }
    bool stopped =
        stop != GP_NEVER || (HAS_CONDITION && range.is_first &&
                             meets_condition(launch.dynamics, state, CONDITIONS - HAS_CONDITION));
    for (uint64_t sample = 0; sample <= range.samples; sample++) {
        const bool is_sample = sample < range.samples;
        const uint64_t target =
            is_sample ? range.sample_step + sample * range.every : range.last_step;
        stopped = stopped || advance(launch.dynamics, state, last, spare, target);
        const bool is_final = HAS_CONDITION && launch.finals && stopped && !needs_retry(state);
        if (is_sample || is_final) {
            record(launch, state,
                   is_sample ? samples + sample * OBSERVABLES * launch.stride
                             : launch.finals + atomicAdd(&launch.result->finals, 1),
                   is_sample ? launch.stride : launch.count);
        }
    }
    return stopped;
}

extern "C" __global__ void __launch_bounds__(GP_WALK_THREADS, MIN_BLOCKS)
    walk(const gp_walk_launch launch)
{
    uint32_t thread = blockIdx.x * GP_WALK_THREADS + threadIdx.x;
    if (thread >= launch.threads) {
        return;
    }
    thread = IS_CAREFUL ? launch.retries[thread] : thread;
    const uint32_t index = launch.indices ? launch.indices[thread] : thread;
    if (index >= launch.count) {
        return;
    }
    walker state = {};
    const bool stopped =
        walk_range(launch, index, launch.samples + (launch.finals ? thread : index), state);
    if (needs_retry(state)) {
        launch.retries[atomicAdd(&launch.result->retries, 1)] = thread;
        return;
    }
    copy_values(launch.rows + (uint64_t)index * WIDTH, state.inputs, WIDTH);
    if (state.saw_nan) {
        launch.result->saw_nan = 1;
    }
    if (IS_CAREFUL && !is_finite(state)) {
        atomicMin(&launch.result->failure, gp_pack_failure(index, state.step, &launch.range));
    }
    if (HAS_CONDITION) {
        launch.stops[index] = stopped ? state.step : GP_NEVER;
        if (!stopped) {
            launch.survivors[atomicAdd(&launch.result->active, 1ull)] = index;
        } else if (state.step > launch.range.first_step) {
            atomicAdd(&launch.result->stopped_steps, state.step - launch.range.first_step);
        }
    }
}
