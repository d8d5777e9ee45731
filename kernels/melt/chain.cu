/* The GPU launches that compute a chain's weights, propagators, densities and stress. See chain.h.
 */
#include "kernels/melt/planes.cuh"
#include "kernels/melt/reduce.cuh"
#include "kernels/melt/stress.cuh"

#include <algorithm>

/* The Boltzmann weights of the bead kind blockIdx.y. */
template <typename Real>
static __global__ void make_weights(const __grid_constant__ gp_melt_chain chain,
                                    const double *w_minus, const double *w_plus)
{
    const size_t quads = chain.slots / 4;
    const double sign = blockIdx.y / 2 ? -1 : 1;
    if (gp_thread_index() < quads) {
        gp_melt_quad<Real> weights;
        int points[4];
        gp_melt_locate(chain, blockIdx.y % 2, gp_thread_index(), points);
        GP_UNROLL
        for (int slot = 0; slot < 4; slot++) {
            const int point = max(points[slot], 0);
            weights.values[slot] =
                exp((w_plus[point] + sign * w_minus[point]) * (-1.0 / chain.unit_beads));
        }
        ((gp_melt_quad<Real> *)chain.weights)[blockIdx.y * quads + gp_thread_index()] = weights;
    }
}

template <typename Real> static __global__ void fill_with_ones(Real *field, int points)
{
    if (gp_thread_index() < (uint64_t)points) {
        field[gp_thread_index()] = 1;
    }
}

/* The first bead of a type from `bead` on, or the chain's length if there is none. */
__device__ static int find_bead(const gp_melt_sequence &sequence, int bead, int type)
{
    for (; bead < sequence.beads; bead = (bead | 31) + 1) {
        const uint32_t word = sequence.types[bead / 32];
        const uint32_t matches = (type ? word : ~word) >> bead % 32;
        if (matches) {
            return min(bead + __ffs(matches) - 1, sequence.beads);
        }
    }
    return sequence.beads;
}

/* Adds the products of the two ends' propagators, over the beads of a kind in one block. */
template <typename Real>
__device__ static void sum_beads(const gp_melt_chain &chain, int kind, int start, int end_bead,
                                 int quad, double (&sums)[4])
{
    enum { UNROLL = 32 / sizeof(Real) };
    const size_t quads = chain.slots / 4;
    const auto *from_a = (const gp_melt_quad<Real> *)chain.propagators + quad;
    const auto *from_b = from_a + chain.sequence.beads * quads;
    for (int first = start + (start + kind) % 2; first < end_bead; first += 2 * UNROLL) {
        gp_melt_quad<Real> values[UNROLL][2] = {};
        GP_UNROLL
        for (int index = 0; index < UNROLL; index++) {
            if (first + 2 * index < end_bead) {
                values[index][0] = from_a[(first + 2 * index) * quads];
                values[index][1] = from_b[(first + 2 * index) * quads];
            }
        }
        GP_UNROLL
        for (int slot = 0; slot < 4; slot++) {
            Real part = 0;
            GP_UNROLL
            for (int index = 0; index < UNROLL; index++) {
                part = fma(values[index][0].values[slot], values[index][1].values[slot], part);
            }
            sums[slot] += part;
        }
    }
}

/* The density of the kind blockIdx.y, not yet normalised, and each block's sum of it. */
template <typename Real>
static __global__ void sum_densities(const __grid_constant__ gp_melt_chain chain)
{
    const int quads = chain.slots / 4;
    const int kind = blockIdx.y;
    double total = 0;
    for (int quad = gp_thread_index(); quad < quads; quad += gp_thread_count()) {
        const auto weights = ((const gp_melt_quad<Real> *)chain.weights)[kind * quads + quad];
        double sums[4] = {};
        int points[4];
        for (int start = find_bead(chain.sequence, 0, kind / 2); start < chain.sequence.beads;) {
            const int end = find_bead(chain.sequence, start, 1 - kind / 2);
            sum_beads<Real>(chain, kind, start, end, quad, sums);
            start = find_bead(chain.sequence, end, kind / 2);
        }
        gp_melt_locate(chain, kind % 2, quad, points);
        GP_UNROLL
        for (int slot = 0; slot < 4; slot++) {
            if (points[slot] >= 0) {
                const double density = sums[slot] * weights.values[slot];
                chain.densities[kind * chain.mesh.points + points[slot]] = density;
                total += density;
            }
        }
    }
    gp_melt_store_block_sum(total, chain.partials + kind * gridDim.x + blockIdx.x);
}

static __global__ void normalise(const __grid_constant__ gp_melt_chain chain, int partials,
                                 double *phi_minus, double *residual)
{
    const int points = chain.mesh.points;
    const double mean = gp_melt_sum_partials(chain.partials, partials) / points;
    const double scale = chain.fraction / mean;
    for (int point = gp_thread_index(); point < points; point += gp_thread_count()) {
        const double *densities = chain.densities + point;
        const double a = densities[0] + densities[points];
        const double b = densities[2 * points] + densities[3 * points];
        phi_minus[point] = (a - b) * scale + (chain.is_first ? 0 : phi_minus[point]);
        residual[point] = (a + b) * scale + (chain.is_first ? -1 : residual[point]);
    }
    if (gp_thread_index() == 0) {
        *chain.scaled_q = mean;
    }
}

struct plane_kernel {
    void (*function)(gp_melt_chain, int, int);
    size_t shared_bytes;
};

template <typename Real, int LENGTH, int PAIRS, bool FULL> static plane_kernel kernel_for()
{
    return {gp_melt_propagate_planes<Real, LENGTH, PAIRS, FULL>,
            gp_melt_plane_work<Real, LENGTH, PAIRS, FULL>::SHARED_BYTES};
}

static plane_kernel choose_kernel(const gp_melt_chain &chain)
{
    bool full = chain.single;
    for (const int size : chain.mesh.size) {
        full = full && size % (2 * chain.pairs) == 0;
    }
    if (!chain.single) {
        return kernel_for<double, 64, 4, false>();
    }
    if (chain.line_length == 128) {
        return kernel_for<float, 128, 8, false>();
    }
    if (chain.pairs == 8) {
        return kernel_for<float, 64, 8, true>();
    }
    return full ? kernel_for<float, 64, 4, true>() : kernel_for<float, 64, 4, false>();
}

static void configure(const gp_gpu_properties *gpu, gp_melt_chain *chain)
{
    const int *size = chain->mesh.size;
    int line_length = 0;
    for (int axis = 0; axis < 3; axis++) {
        line_length = std::max(line_length, 2 * gp_split_axis(size[axis]).pairs);
    }
    /* Small planes gain more from many threads than from reusing loads in registers. */
    const bool is_large = line_length > 64 || (size[0] == 64 && size[1] == 64 && size[2] == 64);
    chain->line_length = line_length <= 64 ? 64 : 128;
    chain->pairs = is_large && chain->single ? 8 : 4;
    if (line_length > (chain->single ? 128 : 64) ||
        choose_kernel(*chain).shared_bytes > gpu->shared_bytes) {
        chain->line_length = 0;
        chain->slots = (chain->mesh.points + 3) / 4 * 4;
        chain->exchange_slots = chain->slots / 2;
    } else {
        chain->slots = 4 * size[2] *
                       std::max(size[0] * gp_melt_row_quads(*chain, 0),
                                size[1] * gp_melt_row_quads(*chain, 1));
        chain->exchange_slots = chain->line_length * chain->line_length * chain->line_length;
    }
}

/* An even number of beads whose work takes even a small GPU well under a second, since a display's
 * watchdog ends longer launches. */
static int beads_per_launch(const gp_melt_mesh &mesh)
{
    const double work = (double)mesh.points * (mesh.size[0] + mesh.size[1] + mesh.size[2]);
    return 2 * (int)std::clamp(5e9 / work, 1.0, 500.0);
}

/* Cooperative launches if all blocks can be resident at once, and else one launch for each bead. */
static int propagate_by_planes(const gp_gpu_properties *gpu, gp_melt_chain chain)
{
    const plane_kernel kernel = choose_kernel(chain);
    const gp_split_axis x(chain.mesh.size[0]);
    const gp_split_axis y(chain.mesh.size[1]);
    const gp_split_axis z(chain.mesh.size[2]);
    const dim3 blocks(std::max(x.size, y.size), 2);
    const int wanted = std::max(z.size * std::max(x.groups(chain.pairs), y.groups(chain.pairs)),
                                (int)blocks.x * z.groups(chain.pairs));
    const int threads = std::min<int>((wanted + 31) / 32 * 32, GP_MAX_PLANE_THREADS);
    int resident = 0;
    GP_CUDA_TRY(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     (int)kernel.shared_bytes));
    GP_CUDA_TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel.function, threads,
                                                              kernel.shared_bytes));
    const bool is_resident = resident * gpu->multiprocessors >= 2 * (int)blocks.x;
    const int stride = is_resident ? beads_per_launch(chain.mesh) : 1;
    for (int first = 0; first < chain.sequence.beads; first += stride) {
        int end = std::min(first + stride, chain.sequence.beads);
        void *arguments[] = {&chain, &first, &end};
        const void *function = (const void *)kernel.function;
        GP_CUDA_TRY(is_resident ? cudaLaunchCooperativeKernel(function, blocks, threads, arguments,
                                                              kernel.shared_bytes)
                                : cudaLaunchKernel(function, blocks, threads, arguments,
                                                   kernel.shared_bytes));
    }
    return cudaSuccess;
}

/* For planes too large for shared memory. */
template <typename Real> static int propagate_by_axes(const gp_melt_chain &chain)
{
    const size_t slots = chain.slots;
    Real *const bonds[3] = {(Real *)chain.bonds[0], (Real *)chain.bonds[1], (Real *)chain.bonds[2]};
    for (int end = 0; end < 2; end++) {
        Real *propagators = (Real *)chain.propagators + end * chain.sequence.beads * slots;
        const int direction = end ? -1 : 1;
        int bead = end ? chain.sequence.beads - 1 : 0;
        fill_with_ones<<<gp_melt_blocks(slots), GP_MELT_THREADS>>>(propagators + bead * slots,
                                                                   slots);
        for (int step = 1; step < chain.sequence.beads; step++, bead += direction) {
            const Real *weights =
                (Real *)chain.weights + 2 * gp_melt_bead_type(&chain.sequence, bead) * slots;
            GP_CUDA_TRY(gp_melt_along_axes<Real>(chain.mesh, bonds, 1, propagators + bead * slots,
                                                 weights, propagators + (bead + direction) * slots,
                                                 (Real *)chain.exchange));
        }
    }
    return cudaSuccess;
}

template <typename Real>
static int store_propagators(const gp_gpu_properties *gpu, const gp_melt_chain &chain,
                             const double *w_minus, const double *w_plus)
{
    if (chain.is_first) {
        const dim3 blocks(gp_melt_blocks(chain.slots / 4), GP_MELT_KINDS);
        make_weights<Real><<<blocks, GP_MELT_THREADS>>>(chain, w_minus, w_plus);
        GP_CUDA_TRY(cudaGetLastError());
    }
    return chain.line_length ? propagate_by_planes(gpu, chain) : propagate_by_axes<Real>(chain);
}

template <typename Real>
static int propagate_as(const gp_gpu_properties *gpu, const gp_melt_chain &chain,
                        const double *w_minus, const double *w_plus, double *phi_minus,
                        double *residual)
{
    const unsigned blocks = gp_melt_blocks(chain.slots / 4);
    const unsigned partials = std::min<unsigned>(blocks, GP_MELT_MAX_PARTIALS / GP_MELT_KINDS);
    GP_CUDA_TRY(store_propagators<Real>(gpu, chain, w_minus, w_plus));
    sum_densities<Real><<<dim3(partials, GP_MELT_KINDS), GP_MELT_THREADS>>>(chain);
    normalise<<<GP_MELT_KINDS * partials, GP_MELT_THREADS>>>(chain, GP_MELT_KINDS * partials,
                                                             phi_minus, residual);
    return cudaGetLastError();
}

static int propagate(const gp_gpu_properties *gpu, const gp_melt_chain *chain,
                     const double *w_minus, const double *w_plus, double *phi_minus,
                     double *residual)
{
    return (chain->single ? propagate_as<float> : propagate_as<double>)(gpu, *chain, w_minus,
                                                                        w_plus, phi_minus,
                                                                        residual);
}

template <typename Real>
static int differentiate_as(const gp_gpu_properties *gpu, const gp_melt_chain &chain,
                            const double *w_minus, const double *w_plus)
{
    const int stride = beads_per_launch(chain.mesh);
    GP_CUDA_TRY(store_propagators<Real>(gpu, chain, w_minus, w_plus));
    for (int first = 0; first < chain.sequence.beads; first += stride) {
        gp_melt_sum_stress<Real><<<dim3(GP_MELT_STRESS_PARTIALS / 2, 6), GP_MELT_THREADS>>>(
            chain, first, std::min(first + stride, chain.sequence.beads));
    }
    return cudaGetLastError();
}

static int differentiate(const gp_gpu_properties *gpu, const gp_melt_chain *chain,
                         const double *w_minus, const double *w_plus)
{
    return (chain->single ? differentiate_as<float> : differentiate_as<double>)(gpu, *chain,
                                                                                w_minus, w_plus);
}

const gp_melt_chain_launchers gp_melt_chain_gpu = {configure, propagate, differentiate};
