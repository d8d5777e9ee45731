/* The CUDA kernels for toys: sums over alias tables, whole toys, and counting the extreme ones. */
#include "kernels/common/launch.cuh"
#include "kernels/toys/toy.h"

enum {
    SUM_THREADS = 512,
    GROUPS = 4, /* Philox blocks per thread and bin, each serving four toys */
    TOYS = 4 * GROUPS,
    DRAW_THREADS = 128,
    COUNT_THREADS = 128
};

/* The alias tables of a range of bins, in shared memory. */
struct tile {
    double *values;
    uint32_t *entries;
    uint32_t first_bin;
    uint32_t end_bin;
    uint32_t first_slot;
};

static __device__ void load_tile(const gp_toy_tables &tables, const gp_toy_tiles &tiles,
                                 uint32_t index, tile &loaded)
{
    loaded.first_bin = tiles.starts[index];
    loaded.end_bin = tiles.starts[index + 1];
    loaded.first_slot = tables.bins[loaded.first_bin].offset;
    const uint32_t slots = tables.bins[loaded.end_bin].offset - loaded.first_slot;
    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) {
        loaded.values[slot] = tables.values[loaded.first_slot + slot];
        loaded.entries[slot] = tables.entries[loaded.first_slot + slot];
    }
    __syncthreads();
}

/* Hides a shared-memory pointer's origin from the compiler, which would otherwise add the table's
 * offset again at every lookup. */
template <typename Element> static __device__ const Element *opaque_shared(const Element *pointer)
{
    uint32_t address = (uint32_t)__cvta_generic_to_shared(pointer);
    asm("" : "+r"(address));
    return (const Element *)__cvta_shared_to_generic(address);
}

static __device__ __forceinline__ void copy_sums(double (&to)[TOYS], const double (&from)[TOYS])
{
    GP_UNROLL
    for (int toy = 0; toy < TOYS; toy++) {
        to[toy] = from[toy];
    }
}

/* Recomputes the sums that came out NaN. Not inlined, so the hot loop's sums stay in registers. */
static __device__ __noinline__ void redo_residual_toys(const gp_toy_job *job, uint64_t first_toy,
                                                       uint32_t first_bin, uint32_t end_bin,
                                                       const double *before, double *sums)
{
#pragma unroll 1
    for (int toy = 0; toy < TOYS; toy++) {
        if (isnan(sums[toy])) {
            sums[toy] = gp_toy_add_terms(job, first_toy + toy, first_bin, end_bin,
                                         first_bin ? before[toy] : job->test.offset);
        }
    }
}

/* A bin with no table slows the loop, so jobs with none get a kernel without that case. */
template <bool SOME_DIRECT>
static __device__ __forceinline__ void add_tile(const gp_toy_job &job, const tile &loaded,
                                                uint64_t group, double (&sums)[TOYS])
{
    double before[TOYS];
    if (loaded.first_bin > 0) {
        copy_sums(before, sums);
    }
    for (uint32_t bin = loaded.first_bin; bin < loaded.end_bin; bin++) {
        const uint2 table = __ldg((const uint2 *)&job.tables.bins[bin]);
        const uint32_t *entries = opaque_shared(loaded.entries + (table.x - loaded.first_slot));
        const double *values = opaque_shared(loaded.values + (table.x - loaded.first_slot));
        const uint32_t mask = table.y;
        if (SOME_DIRECT && mask == 0) {
            GP_UNROLL
            for (int toy = 0; toy < TOYS; toy++) {
                sums[toy] += gp_toy_draw_direct(&job, 4 * group + toy, bin);
            }
            continue;
        }
        GP_UNROLL
        for (int part = 0; part < GROUPS; part++) {
            const gp_block block =
                gp_philox(job.key, group | part, gp_toy_counter(GP_DRAW_ALIAS, bin));
            GP_UNROLL
            for (int word = 0; word < 4; word++) {
                sums[4 * part + word] +=
                    values[gp_toy_alias_slot(entries, mask, gp_block_word(block, word))];
            }
        }
    }
    bool has_residual = false;
    GP_UNROLL
    for (int toy = 0; toy < TOYS; toy++) {
        has_residual |= isnan(sums[toy]);
    }
    if (has_residual) {
        double after[TOYS];
        copy_sums(after, sums);
        redo_residual_toys(&job, 4 * group, loaded.first_bin, loaded.end_bin, before, after);
        copy_sums(sums, after);
    }
}

/* A thread's toys start at a multiple of TOYS, so some may lie outside [first, first + count). */
template <bool SOME_DIRECT>
static __global__ void __launch_bounds__(SUM_THREADS, 1)
    sum_toys(const __grid_constant__ gp_toy_job job, gp_toy_tiles tiles, uint64_t first,
             uint64_t count, double *values, gp_toy_tail_counts *tail_counts)
{
    extern __shared__ double shared[];
    tile loaded = {shared, (uint32_t *)(shared + tiles.max_slots), 0, 0, 0};
    const uint64_t end = (first + count + TOYS - 1) / TOYS;
    const bool goes_on = tiles.starts[0] > 0;
    uint64_t extreme = 0;
    if (tiles.count == 1) {
        load_tile(job.tables, tiles, 0, loaded);
    }
    for (uint64_t base = first / TOYS + (uint64_t)blockIdx.x * SUM_THREADS; base < end;
         base += gp_thread_count()) {
        const uint64_t bundle = base + threadIdx.x;
        double sums[TOYS];
        GP_UNROLL
        for (int toy = 0; toy < TOYS; toy++) {
            const uint64_t index = bundle * TOYS + toy - first;
            sums[toy] = goes_on && index < count ? values[index] : job.test.offset;
        }
        for (uint32_t index = 0; index < tiles.count; index++) {
            if (tiles.count > 1) {
                load_tile(job.tables, tiles, index, loaded);
            }
            if (bundle < end) {
                add_tile<SOME_DIRECT>(job, loaded, bundle * GROUPS, sums);
            }
        }
        GP_UNROLL
        for (int toy = 0; toy < TOYS; toy++) {
            const uint64_t index = bundle * TOYS + toy - first;
            extreme += index < count && sums[toy] >= job.threshold;
            if (values && index < count) {
                values[index] = sums[toy];
            }
        }
    }
    if (!values) {
        gp_warp_add(&tail_counts->extreme, extreme);
    }
}

template <gp_toy_path PATH, bool SHARED_SCRATCH>
static __global__ void __launch_bounds__(DRAW_THREADS, SHARED_SCRATCH ? 5 : 6)
    draw_toys(const __grid_constant__ gp_toy_job job, uint64_t first, uint64_t count,
              double *scratch, double *values, double *weights)
{
    extern __shared__ double shared[];
    /* A warp's 32 toys are interleaved in its scratch, so that accesses coalesce. */
    const uint64_t warp = (SHARED_SCRATCH ? threadIdx.x : gp_thread_index()) / 32;
    double *own =
        (SHARED_SCRATCH ? shared : scratch) + warp * 32 * GP_TOY_SCRATCH(&job) + threadIdx.x % 32;
    for (uint64_t toy = gp_thread_index(); toy < count; toy += gp_thread_count()) {
        values[toy] = gp_toy_simulate(&job, PATH, first + toy, own, 32, &weights[toy]);
    }
}

static __global__ void count_extreme_toys(const __grid_constant__ gp_toy_job job,
                                          const double *values, const double *weights,
                                          uint64_t count, gp_toy_tail_counts *total)
{
    gp_toy_tail_counts own = {};
    for (uint64_t toy = gp_thread_index(); toy < count; toy += gp_thread_count()) {
        own.extreme += values[toy] >= job.threshold;
        if (job.weighted && values[toy] >= job.threshold) {
            gp_toy_add_weight(&job, values[toy], &weights[toy], &own);
        }
    }
    gp_warp_add(&total->extreme, own.extreme);
    for (int word = 0; job.weighted && word < GP_EXACT_WORDS; word++) {
        gp_warp_add(&total->weights[word], own.weights[word]);
        gp_warp_add(&total->squares[word], own.squares[word]);
    }
}

static int sum(const gp_gpu_properties *gpu, const gp_toy_job *job, gp_toy_tiles tiles,
               uint64_t first, uint64_t count, double *values, gp_toy_tail_counts *tail_counts)
{
    return gp_launch(gpu, job->tables.some_direct ? sum_toys<true> : sum_toys<false>,
                     count / (TOYS * SUM_THREADS) + 1, SUM_THREADS,
                     (size_t)tiles.max_slots * GP_TOY_SLOT_BYTES, *job, tiles, first, count, values,
                     tail_counts);
}

static int draw(const gp_gpu_properties *gpu, const gp_toy_job *job, uint64_t first, uint64_t count,
                double *scratch, uint32_t threads, double *values, double *weights)
{
    const uint32_t block = threads < DRAW_THREADS ? threads : (uint32_t)DRAW_THREADS;
    const size_t bytes = block * GP_TOY_SCRATCH(job) * sizeof(double);
    const gp_toy_path path = GP_TOY_PATH(job);
    /* Events fall in other bins in each thread of a warp, which only shared memory does quickly. */
    const bool is_shared = path == GP_TOY_MULTINOMIAL && 2 * bytes < gpu->shared_bytes;
    const auto kernel = is_shared                    ? draw_toys<GP_TOY_MULTINOMIAL, true>
                        : path == GP_TOY_MULTINOMIAL ? draw_toys<GP_TOY_MULTINOMIAL, false>
                        : path == GP_TOY_POISSON     ? draw_toys<GP_TOY_POISSON, false>
                                                     : draw_toys<GP_TOY_WEIGHTED, false>;
    return gp_launch(gpu, kernel, threads / block, (int)block, is_shared ? bytes : 0, *job, first,
                     count, scratch, values, weights);
}

static int count_extreme(const gp_gpu_properties *gpu, const gp_toy_job *job, const double *values,
                         const double *weights, uint64_t count, gp_toy_tail_counts *total)
{
    const uint64_t wanted = count / (64 * COUNT_THREADS);
    const uint64_t max_blocks = 4 * (uint64_t)gpu->multiprocessors;
    return gp_launch(gpu, count_extreme_toys, wanted < max_blocks ? wanted : max_blocks,
                     COUNT_THREADS, 0, *job, values, weights, count, total);
}

const gp_toy_launchers gp_toy_gpu = {sum, draw, count_extreme};
