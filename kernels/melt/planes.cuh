/* Propagates from both ends of a chain in one kernel, a block for each plane, as chain.h describes.
 * It is latency-bound, so the layouts give each thread constant offsets from one pointer:
 *
 *     weights, propagators   [plane][quad of rows][column][row in the quad]
 *     exchange               [reader's plane][row][column], each LENGTH long
 *     shared memory          by columns, and by rows; each pass reads one and writes the other */
#pragma once

#include "kernels/common/epoch_flags.cuh"
#include "kernels/melt/chain.h"
#include "kernels/melt/convolve_line.cuh"

__host__ __device__ inline int gp_melt_row_quads(const gp_melt_chain &chain, int odd)
{
    return gp_split_axis(chain.mesh.size[1 - odd]).groups(chain.pairs) * chain.pairs / 2;
}

/* The index in an ordinary field of each slot of a quad; -1 for padding. */
__device__ inline void gp_melt_locate(const gp_melt_chain &chain, int odd, int quad,
                                      int (&points)[4])
{
    const int *size = chain.mesh.size;
    const gp_split_axis planes(size[odd]);
    const gp_split_axis rows(size[1 - odd]);
    const gp_split_axis columns(size[2]);
    const int row_quads = chain.line_length ? gp_melt_row_quads(chain, odd) : 1;
    const int plane = quad / size[2] / row_quads;
    const int across = planes.point_at(planes.position_of(plane));
    const int z = columns.point_at(columns.position_of(quad % size[2]));
    GP_UNROLL
    for (int slot = 0; slot < 4; slot++) {
        const int position = quad / size[2] % row_quads * 4 + slot;
        const int row = rows.point_at(position);
        const int point = (odd ? row * size[1] + across : across * size[1] + row) * size[2] + z;
        if (chain.line_length) {
            points[slot] = plane < planes.size && rows.holds(position) ? point : -1;
        } else {
            points[slot] = 4 * quad + slot < chain.mesh.points ? 4 * quad + slot : -1;
        }
    }
}

/* The reverse: the slot of the point that has these coordinates across the planes and in one. */
__device__ inline int gp_melt_slot_of(const gp_melt_chain &chain, int odd, int across, int row,
                                      int z)
{
    const int *size = chain.mesh.size;
    if (!chain.line_length) {
        return (odd ? row * size[1] + across : across * size[1] + row) * size[2] + z;
    }
    const gp_split_axis planes(size[odd]);
    const gp_split_axis columns(size[2]);
    const int plane = planes.number_at(planes.position_of_point(across));
    const int position = gp_split_axis(size[1 - odd]).position_of_point(row);
    const int row_quad = plane * gp_melt_row_quads(chain, odd) + position / 4;
    return 4 * (row_quad * size[2] + columns.number_at(columns.position_of_point(z))) +
           position % 4;
}

/* Assigns an equal number of threads to each of `lines` lines. Those left over get no group. */
struct gp_thread_assignment {
    int line;
    int first_group;
    int group_step;

    __device__ explicit gp_thread_assignment(int lines)
        : line(threadIdx.x % lines), first_group(threadIdx.x / lines),
          group_step(blockDim.x / lines)
    {
        first_group = first_group < group_step ? first_group : 1 << 10;
    }
};

enum { GP_MAX_PLANE_THREADS = 512 };

/* A thread's work on even or on odd beads. If FULL, no group is padded and no thread has two.
 * Unless CUBE is 0, it is the size of every axis, and the convolutions compile without branches. */
template <typename Real, int LENGTH, int PAIRS, bool FULL, int CUBE> struct gp_melt_plane_work {
    using line = gp_melt_line<Real, LENGTH, PAIRS>;
    using quad = gp_melt_quad<Real>;
    enum {
        OUTPUTS = 2 * PAIRS,
        QUADS = PAIRS / 2,
        PITCH = LENGTH + 16 / sizeof(Real),
        HALF = LENGTH * PITCH + 8, /* of shared memory, with what the last line reads ahead */
        SHARED_BYTES = 3 * line::TABLE * sizeof(quad) + 2 * HALF * sizeof(Real)
    };

    gp_split_axis rows;
    gp_split_axis columns;
    gp_thread_assignment on_columns;
    gp_thread_assignment on_rows;
    bool is_needed;
    int plane_position;
    int first_quad;
    const quad *table;
    const quad *row_table;
    Real *by_columns;
    Real *by_rows;

    __device__ static int size_of(const gp_melt_chain &chain, int axis)
    {
        return CUBE ? CUBE : chain.mesh.size[axis];
    }

    __device__ gp_melt_plane_work(const gp_melt_chain &chain, int odd, quad *shared)
        : rows(size_of(chain, 1 - odd)), columns(size_of(chain, 2)), on_columns(columns.size),
          on_rows(rows.size), is_needed(CUBE || (int)blockIdx.x < size_of(chain, odd)),
          plane_position(gp_split_axis(size_of(chain, odd)).position_of(blockIdx.x)),
          first_quad(blockIdx.x * rows.groups(PAIRS) * QUADS * columns.size + on_columns.line),
          table(shared + (1 - odd) * line::TABLE), row_table(shared + 2 * line::TABLE),
          by_columns((Real *)(shared + 3 * line::TABLE)), by_rows(by_columns + HALF)
    {
    }

    template <typename Task>
    __device__ __forceinline__ static void for_groups(gp_thread_assignment assignment,
                                                      gp_split_axis axis, Task task)
    {
        for (int group = assignment.first_group; group * PAIRS < axis.pairs;
             group += assignment.group_step) {
            task(group);
            if (FULL) {
                break;
            }
        }
    }

    __device__ int column_position() const
    {
        return FULL ? on_columns.line : columns.position_of(on_columns.line);
    }

    __device__ bool holds(int group, int output) const
    {
        return FULL || rows.holds(group * OUTPUTS + output);
    }

    /* Spins until the previous bead's values have arrived, and copies them to shared memory with
     * zeros for padding. The last reader of a buffer clears it for the next launch. */
    __device__ __forceinline__ void receive(int group, Real *exchange, unsigned epoch,
                                            bool must_clear) const
    {
        Real *first =
            exchange + (plane_position * LENGTH + group * OUTPUTS) * LENGTH + on_columns.line;
        Real values[OUTPUTS] = {};
        unsigned stale;
        /* So large a cube has so many readers that polling all values would slow the writers. */
        while (CUBE == 64 &&
               (gp_low_word(gp_load_relaxed(first + (OUTPUTS - 1) * LENGTH)) ^ epoch) & 1) {
        }
        do {
            stale = 0;
            GP_UNROLL
            for (int output = 0; output < OUTPUTS; output++) {
                if (holds(group, output)) {
                    values[output] = gp_load_relaxed(first + output * LENGTH);
                }
            }
            GP_UNROLL
            for (int output = 0; output < OUTPUTS; output++) {
                stale |= holds(group, output) ? gp_low_word(values[output]) ^ epoch : 0;
            }
        } while (stale & 1);
        GP_UNROLL
        for (int index = 0; index < QUADS; index++) {
            const Real *four = values + 4 * index;
            ((quad *)(by_columns + column_position() * PITCH))[group * QUADS + index] = {
                four[0], four[1], four[2], four[3]};
        }
        for (int output = 0; must_clear && output < OUTPUTS; output++) {
            gp_store_relaxed(first + output * LENGTH, Real(0));
        }
    }

    /* Completes the propagator v, stores it, and multiplies it by the weights. */
    __device__ __forceinline__ void finish_propagator(int group, bool is_first, const quad *weights,
                                                      quad *stored) const
    {
        const int first = first_quad + group * QUADS * columns.size;
        quad factors[QUADS];
        Real values[OUTPUTS];
        GP_UNROLL
        for (int index = 0; index < QUADS; index++) {
            factors[index] = weights[first + index * columns.size];
        }
        if (is_first) {
            GP_UNROLL
            for (int output = 0; output < OUTPUTS; output++) {
                values[output] = 1;
            }
        } else {
            line::convolve(by_columns + column_position() * PITCH, table, rows.pairs, group,
                           values);
        }
        GP_UNROLL
        for (int output = 0; output < OUTPUTS; output++) {
            by_rows[(group * OUTPUTS + output) * PITCH + column_position()] =
                values[output] * factors[output / 4].values[output % 4];
        }
        GP_UNROLL
        for (int index = 0; index < QUADS; index++) {
            const Real *four = values + 4 * index;
            stored[first + index * columns.size] = {four[0], four[1], four[2], four[3]};
        }
    }

    __device__ __forceinline__ void convolve_rows(int group) const
    {
        const int position = FULL ? on_rows.line : rows.position_of(on_rows.line);
        Real values[OUTPUTS];
        line::convolve(by_rows + position * PITCH, row_table, columns.pairs, group, values);
        GP_UNROLL
        for (int output = 0; output < OUTPUTS; output++) {
            by_columns[(group * OUTPUTS + output) * PITCH + position] = values[output];
        }
    }

    /* Convolves the columns into `exchange`. Padding goes to planes that no block reads. */
    __device__ __forceinline__ void send(int group, Real *exchange, unsigned epoch) const
    {
        Real *first =
            exchange + (group * OUTPUTS * LENGTH + plane_position) * LENGTH + on_columns.line;
        Real values[OUTPUTS];
        line::convolve(by_columns + column_position() * PITCH, table, rows.pairs, group, values);
        GP_UNROLL
        for (int output = 0; output < OUTPUTS; output++) {
            gp_store_relaxed(first + output * LENGTH * LENGTH,
                             gp_with_epoch(values[output], epoch));
        }
    }

    __device__ __forceinline__ void process_bead(const gp_melt_chain &chain, int step,
                                                 int bead) const
    {
        enum { BUFFER = LENGTH * LENGTH * LENGTH };
        const int end = blockIdx.y;
        const size_t quads = chain.slots / 4;
        const int kind = 2 * gp_melt_bead_type(&chain.sequence, bead) + (bead & 1);
        const quad *weights = (const quad *)chain.weights + kind * quads;
        quad *stored = (quad *)chain.propagators + (end * chain.sequence.beads + bead) * quads;
        /* A buffer goes by the bead's parity, so that its padding is the same for every species. */
        Real *incoming = (Real *)chain.exchange + (2 * end + (~bead & 1)) * BUFFER;
        Real *outgoing = (Real *)chain.exchange + (2 * end + (bead & 1)) * BUFFER;
        if (step > 0) {
            for_groups(on_columns, rows, [&](int group) {
                receive(group, incoming, gp_epoch_of(step - 1), step + 2 >= chain.sequence.beads);
            });
            __syncthreads();
        }
        for_groups(on_columns, rows,
                   [&](int group) { finish_propagator(group, step == 0, weights, stored); });
        if (step + 1 < chain.sequence.beads) {
            __syncthreads();
            for_groups(on_rows, columns, [&](int group) { convolve_rows(group); });
            __syncthreads();
            for_groups(on_columns, rows,
                       [&](int group) { send(group, outgoing, gp_epoch_of(step)); });
            __syncthreads();
        }
    }
};

/* The beads from `first` up to `end_step`, counted from the chain end blockIdx.y. For more than one
 * bead, all blocks must be resident at once. */
template <typename Real, int LENGTH, int PAIRS, bool FULL, int CUBE>
static __global__ void __launch_bounds__(GP_MAX_PLANE_THREADS, 1)
    gp_melt_propagate_planes(const __grid_constant__ gp_melt_chain chain, int first, int end_step)
{
    using work = gp_melt_plane_work<Real, LENGTH, PAIRS, FULL, CUBE>;
    extern __shared__ __align__(16) char bytes[];
    gp_melt_quad<Real> *shared = (gp_melt_quad<Real> *)bytes;
    const work works[2] = {work(chain, 0, shared), work(chain, 1, shared)};
    for (int index = threadIdx.x; index < work::HALF / 2; index += blockDim.x) {
        ((gp_melt_quad<Real> *)works[0].by_columns)[index] = {};
    }
    GP_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        work::line::fill_table(shared + axis * work::line::TABLE, (const Real *)chain.bonds[axis],
                               gp_split_axis(chain.mesh.size[axis]));
    }
    __syncthreads();
    for (int step = first; step < end_step; step++) {
        const int bead = blockIdx.y ? chain.sequence.beads - 1 - step : step;
        work current = works[0];
        if (bead & 1) {
            current = works[1];
        }
        if (current.is_needed) {
            current.process_bead(chain, step, bead);
        }
    }
}
