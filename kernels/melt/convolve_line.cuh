/* The bond's convolution along one line in shared memory.
 *
 * An axis of even size m is split to halve the work. With s and d the sum and difference of points
 * k and k + m/2, point i becomes even s + odd d, and point i + m/2 even s - odd d. A line holds the
 * pair at positions 2k and 2k + 1. On an axis of odd size, each point is paired with a zero. */
#pragma once

#include "kernels/melt/axis_gemm.cuh"

struct gp_split_axis {
    int size;
    int pairs;

    __host__ __device__ explicit gp_split_axis(int points)
        : size(points), pairs(points % 2 ? points : points / 2)
    {
    }

    __host__ __device__ int groups(int pairs_in_each) const
    {
        return (pairs + pairs_in_each - 1) / pairs_in_each;
    }

    /* The position along the axis of the nth line or plane that crosses it. */
    __device__ int position_of(int number) const
    {
        return size % 2 ? 2 * number : number;
    }

    __device__ int point_at(int position) const
    {
        return position / 2 + position % 2 * pairs;
    }

    /* The inverses of those two. */
    __device__ int number_at(int position) const
    {
        return size % 2 ? position / 2 : position;
    }

    __device__ int position_of_point(int point) const
    {
        return point < pairs ? 2 * point : 2 * (point - pairs) + 1;
    }

    __device__ bool holds(int position) const
    {
        return position < 2 * pairs && (position % 2 == 0 || pairs != size);
    }
};

/* A line is at most LENGTH long, and a thread makes a group of PAIRS pairs at a time. */
template <typename Real, int LENGTH, int PAIRS> struct gp_melt_line {
    using quad = gp_melt_quad<Real>;
    enum {
        CHUNK = 4,              /* pairs read at a time */
        TABLE = LENGTH / 2 + 2, /* quads: even and odd at each distance from -LENGTH / 2 on */
        WINDOW = (LENGTH / 2 + PAIRS + CHUNK) / 2
    };

    __device__ static void fill_table(quad *table, const Real *matrix, gp_split_axis axis)
    {
        for (int index = threadIdx.x; index < 2 * TABLE; index += blockDim.x) {
            const int distance = abs(index - LENGTH / 2);
            const Real near = matrix[distance % axis.size];
            const Real far = matrix[(distance + axis.pairs) % axis.size];
            table[index / 2].values[index % 2 * 2] = (near + far) / 2;
            table[index / 2].values[index % 2 * 2 + 1] = (near - far) / 2;
        }
    }

    /* Reads the chunk of pairs from NEXT on, adds in the chunk before it, and goes on to the end of
     * the line. The recursion keeps every index a constant, and so the arrays in registers. */
    template <int NEXT>
    __device__ __forceinline__ static void slide(const quad *line, const quad *entries, int pairs,
                                                 quad *window, quad *in, Real (&sums)[PAIRS][2])
    {
        if constexpr (NEXT < LENGTH / 2) {
            GP_UNROLL
            for (int index = NEXT / 2; index < (NEXT + CHUNK) / 2; index++) {
                in[index] = line[index];
                window[index + PAIRS / 2] = entries[index + PAIRS / 2];
            }
        }
        GP_UNROLL
        for (int pair = NEXT > 0 ? NEXT - CHUNK : 0; pair < NEXT; pair++) {
            const Real *halves = in[pair / 2].values + pair % 2 * 2;
            const Real sum = halves[0] + halves[1];
            const Real difference = halves[0] - halves[1];
            GP_UNROLL
            for (int output = 0; output < PAIRS; output++) {
                const int index = pair - output + PAIRS;
                const Real *entry = window[index / 2].values + index % 2 * 2;
                sums[output][0] = fma(entry[0], sum, sums[output][0]);
                sums[output][1] = fma(entry[1], difference, sums[output][1]);
            }
        }
        if constexpr (NEXT < LENGTH / 2) {
            if (NEXT == 0 || NEXT < pairs) {
                slide<NEXT + CHUNK>(line, entries, pairs, window, in, sums);
            }
        }
    }

    /* The matrix is Toeplitz, so a window of its entries slides along in registers. The line must
     * be padded with zeros to a whole chunk; one chunk more is read and not used. */
    __device__ __forceinline__ static void convolve(const Real *line, const quad *table, int pairs,
                                                    int group, Real (&out)[2 * PAIRS])
    {
        const quad *entries = table + LENGTH / 4 - (group + 1) * (PAIRS / 2);
        quad window[WINDOW];
        quad in[LENGTH / 4];
        Real sums[PAIRS][2] = {};
        GP_UNROLL
        for (int index = 0; index < PAIRS / 2; index++) {
            window[index] = entries[index];
        }
        slide<0>((const quad *)line, entries, pairs, window, in, sums);
        GP_UNROLL
        for (int output = 0; output < PAIRS; output++) {
            out[2 * output] = sums[output][0] + sums[output][1];
            out[2 * output + 1] = sums[output][0] - sums[output][1];
        }
    }
};
