/* The CUDA kernels that draw values, and store them or count them into a histogram. */
#include "kernels/histogram/histogram.cuh"
#include "kernels/rand/draw.h"
#include "kernels/rand/rand.h"

enum { THREADS = 256 };

/* What a kernel is compiled for: one kind of distribution, or any in that kind's family. */
template <gp_dist_kind KIND, bool IS_ONLY_KIND> struct variant {
    static constexpr gp_dist_family family = GP_DIST_FAMILY(KIND);

    static __device__ __forceinline__ void draw(const gp_sampler_params &params, uint64_t item,
                                                uint64_t *values)
    {
        gp_item_draw(&params, family, IS_ONLY_KIND ? KIND : params.stream.kind, item, values);
    }
};

template <typename Variant>
static __global__ void fill_items(const gp_sampler_params params, uint64_t first_item,
                                  uint64_t items, uint64_t *values)
{
    const unsigned per_item = gp_values_per_item(Variant::family);
    for (uint64_t index = gp_thread_index(); index < items; index += gp_thread_count()) {
        uint64_t drawn[4];
        Variant::draw(params, first_item + index, drawn);
        if (per_item == 1) {
            values[index] = drawn[0];
        }
        GP_UNROLL
        for (unsigned pair = 0; pair < per_item / 2; pair++) {
            ((ulonglong2 *)values)[index * (per_item / 2) + pair] =
                make_ulonglong2(drawn[2 * pair], drawn[2 * pair + 1]);
        }
    }
}

template <typename Variant>
static __global__ void count_items(const gp_sampler_params params, uint64_t first_item,
                                   uint64_t items, bool are_integers, const gp_binning binning,
                                   uint64_t *slots)
{
    extern __shared__ uint32_t shared[];
    const bool converts = Variant::family == GP_FAMILY_BITS ||
                          (Variant::family == GP_FAMILY_DISCRETE && are_integers);
    gp_block_counts counts;
    counts.start(binning, shared, slots);
    for (uint64_t index = gp_thread_index(); index < items; index += gp_thread_count()) {
        uint64_t drawn[4];
        Variant::draw(params, first_item + index, drawn);
        GP_UNROLL
        for (unsigned value = 0; value < gp_values_per_item(Variant::family); value++) {
            counts.add(gp_bin_slot(&binning, converts ? (double)(int64_t)drawn[value]
                                                      : gp_from_bits(drawn[value])));
        }
    }
    counts.finish();
}

static uint64_t blocks_for(uint64_t threads)
{
    return (threads + THREADS - 1) / THREADS;
}

static __global__ void draw_per_row(const gp_per_row_draws rows, uint64_t *values)
{
    const size_t count = rows.rows * rows.width;
    for (size_t index = gp_thread_index(); index < count; index += gp_thread_count()) {
        gp_sampler_params params = {};
        gp_params_prepare(&params, rows.stream, rows.parameters[index / rows.width]);
        values[index] = gp_value_draw(&params, rows.start.item, rows.start.skip + index);
    }
}

/* A thread draws a whole vector. With `rows.parameters`, a multinomial's N is that of its row. */
static __global__ void draw_vectors(gp_sampler_params params, const gp_per_row_draws rows,
                                    uint64_t *values)
{
    const size_t size = params.vector.size;
    const size_t count = rows.rows * rows.width / size;
    for (size_t index = gp_thread_index(); index < count; index += gp_thread_count()) {
        if (rows.parameters) {
            params.first = (double)rows.parameters[index * size / rows.width].items[0].integer;
        }
        gp_whole_vector_draw(&params, rows.start.item + index, values + index * size);
    }
}

static int fill_vectors(const gp_gpu_properties *gpu, const gp_sampler_params &params,
                        const gp_per_row_draws &rows, uint64_t *values)
{
    return gp_launch(gpu, draw_vectors, blocks_for(rows.rows * rows.width / params.vector.size),
                     THREADS, 0, params, rows, values);
}

static __global__ void correlate_vectors(const gp_mvnormal_params mvnormal, size_t count,
                                         const double *normals, double *values)
{
    for (size_t index = gp_thread_index(); index < count; index += gp_thread_count()) {
        const size_t row = index % mvnormal.size;
        double sum = 0;
        for (size_t column = 0; column < mvnormal.rank; column++) {
            sum = fma(mvnormal.factor[column * mvnormal.stride + row],
                      normals[index - row + column], sum);
        }
        values[index] = sum + mvnormal.means[row];
    }
}

/* Calls `launch` with the variant that serves `kind`. The commonest kinds have their own. */
template <typename Launch> static int with_variant(gp_dist_kind kind, Launch launch)
{
    if (kind == GP_DIST_NORMAL || kind == GP_DIST_MVNORMAL) {
        return launch(variant<GP_DIST_NORMAL, true>());
    }
    if (kind == GP_DIST_UNIFORM) {
        return launch(variant<GP_DIST_UNIFORM, true>());
    }
    if (kind == GP_DIST_POISSON) {
        return launch(variant<GP_DIST_POISSON, true>());
    }
    switch (GP_DIST_FAMILY(kind)) {
    case GP_FAMILY_BITS:
        return launch(variant<GP_DIST_BITS, true>());
    case GP_FAMILY_DIRECT:
        return launch(variant<GP_DIST_UNIFORM, false>());
    case GP_FAMILY_GAMMA:
        return launch(variant<GP_DIST_GAMMA, false>());
    case GP_FAMILY_TRIALS:
        return launch(variant<GP_DIST_PDF, false>());
    default:
        return launch(variant<GP_DIST_INT, false>());
    }
}

static int fill(const gp_gpu_properties *gpu, const gp_sampler_params *params, uint64_t first_item,
                uint64_t items, uint64_t *values)
{
    if (GP_DIST_FAMILY(params->stream.kind) == GP_FAMILY_VECTOR) {
        const gp_per_row_draws rows = {params->stream, {first_item, 0},     nullptr,
                                       items,          params->vector.size, params->vector};
        return fill_vectors(gpu, *params, rows, values);
    }
    /* Launching more blocks than can be resident balances the load between multiprocessors. */
    const uint64_t most = 64 * (uint64_t)gpu->multiprocessors;
    const uint64_t blocks = blocks_for(items) < most ? blocks_for(items) : most;
    return with_variant(params->stream.kind, [&](auto chosen) {
        fill_items<decltype(chosen)>
            <<<(unsigned)blocks, THREADS>>>(*params, first_item, items, values);
        return cudaGetLastError();
    });
}

static int count(const gp_gpu_properties *gpu, const gp_sampler_params *params, uint64_t first_item,
                 uint64_t items, bool are_integers, gp_binning binning, uint64_t *slots)
{
    return with_variant(params->stream.kind, [&](auto chosen) {
        return gp_launch(gpu, count_items<decltype(chosen)>, blocks_for(items), THREADS,
                         gp_block_counts_bytes(binning), *params, first_item, items, are_integers,
                         binning, slots);
    });
}

static int fill_per_row(const gp_gpu_properties *gpu, const gp_per_row_draws *rows,
                        uint64_t *values)
{
    if (GP_DIST_FAMILY(rows->stream.kind) == GP_FAMILY_VECTOR) {
        gp_sampler_params params = {};
        params.stream = rows->stream;
        params.vector = rows->vector;
        return fill_vectors(gpu, params, *rows, values);
    }
    return gp_launch(gpu, draw_per_row, blocks_for(rows->rows * rows->width), THREADS, 0, *rows,
                     values);
}

static int correlate(const gp_gpu_properties *gpu, const gp_mvnormal_params *mvnormal,
                     size_t vectors, const double *normals, double *values)
{
    const size_t total = vectors * mvnormal->size;
    return gp_launch(gpu, correlate_vectors, blocks_for(total), THREADS, 0, *mvnormal, total,
                     normals, values);
}

const gp_rand_launchers gp_rand_gpu = {fill, count, fill_per_row, correlate};
