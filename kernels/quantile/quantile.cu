/* The CUDA kernels of selection: the sample histogram, the bracket filter and a gather. */
#include "kernels/common/launch.cuh"
#include "kernels/quantile/quantile.h"

enum { WARP = 32, SAMPLE_THREADS = 1024, SEARCHES = 4, FILTER_THREADS = 256, FILTER_LOADS = 4 };

static const unsigned ALL_LANES = 0xffffffff;

static __device__ uint32_t warp_sum(uint32_t amount)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        amount += __shfl_xor_sync(ALL_LANES, amount, distance);
    }
    return amount;
}

/* Every block draws the same sample, and each warp ranks one value of it by counting. That sorts
 * the splitters in one short launch, where a radix sort would take a dozen. */
template <typename Value>
static __global__ void __launch_bounds__(SAMPLE_THREADS)
    draw_splitters(const Value *values, uint64_t stride, gp_sample_histogram *histogram,
                   gp_filter_counts *filter_counts)
{
    __shared__ Value sample[GP_SPLITTERS];
    for (int index = threadIdx.x; index < GP_SPLITTERS; index += SAMPLE_THREADS) {
        sample[index] = values[gp_sample_index(index, stride)];
    }
    if (blockIdx.x == 0) {
        for (int bucket = threadIdx.x; bucket < GP_SAMPLE_BUCKETS; bucket += SAMPLE_THREADS) {
            histogram->counts[bucket] = 0;
        }
    }
    if (gp_thread_index() == 0) {
        *filter_counts = {};
    }
    __syncthreads();
    for (int mine = gp_thread_index() / WARP; mine < GP_SPLITTERS;
         mine += gp_thread_count() / WARP) {
        const Value value = sample[mine];
        uint32_t below = 0;
        uint32_t tied = 0;
        uint32_t tied_before = 0;
        for (int other = threadIdx.x % WARP; other < GP_SPLITTERS; other += WARP) {
            below += sample[other] < value;
            tied += sample[other] == value;
            tied_before += sample[other] == value && other < mine;
        }
        below = warp_sum(below);
        tied = warp_sum(tied);
        tied_before = warp_sum(tied_before);
        if (threadIdx.x % WARP == 0) {
            histogram->splitters[below + tied_before] =
                tied > 1 && tied_before == 0 ? gp_next_down(value, sizeof value) : value;
        }
    }
}

/* The splitters are stored as a search tree in breadth-first order. In sorted order, the first
 * steps of every search would conflict in one bank of shared memory. */
template <typename Value>
static __global__ void __launch_bounds__(SAMPLE_THREADS)
    count_sample(const Value *values, uint64_t sampled, uint64_t stride,
                 gp_sample_histogram *histogram)
{
    __shared__ Value tree[GP_SAMPLE_BUCKETS];
    __shared__ uint32_t counts[GP_SAMPLE_BUCKETS];
    for (int place = threadIdx.x + 1; place <= GP_SAMPLE_BUCKETS; place += SAMPLE_THREADS) {
        counts[place - 1] = 0;
        if (place < GP_SAMPLE_BUCKETS) {
            tree[(GP_SAMPLE_BUCKETS + place) >> __ffs(place)] =
                (Value)histogram->splitters[place - 1];
        }
    }
    __syncthreads();
    const uint64_t threads = gp_thread_count();
    for (uint64_t first = gp_thread_index(); first < sampled; first += SEARCHES * threads) {
        Value drawn[SEARCHES];
        GP_UNROLL
        for (int search = 0; search < SEARCHES; search++) {
            const uint64_t index = first + search * threads;
            drawn[search] = index < sampled ? values[gp_sample_index(index, stride)] : 0;
        }
        GP_UNROLL
        for (int search = 0; search < SEARCHES; search++) {
            uint32_t node = 1;
            GP_UNROLL
            for (int level = 0; level < GP_SAMPLE_LEVELS; level++) {
                node = 2 * node + (drawn[search] > tree[node]);
            }
            if (first + search * threads < sampled) {
                atomicAdd(&counts[node - GP_SAMPLE_BUCKETS], 1u);
            }
        }
    }
    __syncthreads();
    for (int bucket = threadIdx.x; bucket < GP_SAMPLE_BUCKETS; bucket += SAMPLE_THREADS) {
        if (counts[bucket]) {
            atomicAdd(&histogram->counts[bucket], counts[bucket]);
        }
    }
}

template <typename Value>
static int sample_histogram_of(const gp_gpu_properties *gpu, gp_items items, uint64_t stride,
                               gp_sample_histogram *histogram, gp_filter_counts *counts)
{
    const Value *values = (const Value *)items.bytes;
    const uint64_t sampled = items.count / stride;
    GP_CUDA_TRY(gp_launch(gpu, draw_splitters<Value>, GP_SAMPLE_BUCKETS * WARP / SAMPLE_THREADS,
                          SAMPLE_THREADS, 0, values, items.count / GP_SPLITTERS, histogram,
                          counts));
    return gp_launch(gpu, count_sample<Value>, sampled / (2 * SEARCHES * SAMPLE_THREADS),
                     SAMPLE_THREADS, 0, values, sampled, stride, histogram);
}

static int sample_histogram(const gp_gpu_properties *gpu, gp_items items, uint64_t stride,
                            gp_sample_histogram *histogram, gp_filter_counts *counts)
{
    return items.size == sizeof(float)
               ? sample_histogram_of<float>(gpu, items, stride, histogram, counts)
               : sample_histogram_of<double>(gpu, items, stride, histogram, counts);
}

/* A filter with a fixed number of splitters. Unused ones are +inf, which no value is above. */
template <typename Value, int SPLITTERS> struct padded_filter {
    Value splitters[SPLITTERS];
    uint32_t kept_intervals;
};

template <typename Value> struct alignas(16) packet {
    static const int SIZE = 16 / sizeof(Value);
    Value values[SIZE];
};

/* One lane's state while its warp filters. Kept values collect in shared memory, so that they are
 * written coalesced and with few atomics. The whole warp must call each function. */
template <typename Value, int SPLITTERS> struct filter_lane {
    static const int FLUSH_THRESHOLD = 96;
    static const int CAPACITY = FLUSH_THRESHOLD + WARP * packet<Value>::SIZE;
    Value *gathered;
    uint32_t gathered_count;
    uint32_t above[SPLITTERS];

    __device__ void take(const padded_filter<Value, SPLITTERS> &filter, Value value,
                         bool is_present)
    {
        uint32_t intervals = filter.kept_intervals;
        GP_UNROLL
        for (int splitter = 0; splitter < SPLITTERS; splitter++) {
            if (value > filter.splitters[splitter]) {
                above[splitter]++;
                intervals >>= 1;
            }
        }
        const bool is_kept = is_present && (intervals & 1);
        const unsigned kept_lanes = __ballot_sync(ALL_LANES, is_kept);
        if (is_kept) {
            gathered[gathered_count + __popc(kept_lanes & ((1u << threadIdx.x % WARP) - 1))] =
                value;
        }
        gathered_count += __popc(kept_lanes);
    }

    __device__ void flush(gp_filter_counts *counts, Value *kept)
    {
        unsigned long long first = 0;
        if (threadIdx.x % WARP == 0 && gathered_count > 0) {
            first = atomicAdd((unsigned long long *)&counts->kept, gathered_count);
        }
        first = __shfl_sync(ALL_LANES, first, 0);
        __syncwarp();
        _Pragma("unroll 1") for (uint32_t index = threadIdx.x % WARP; index < gathered_count;
                                 index += WARP)
        {
            kept[first + index] = gathered[index];
        }
        __syncwarp();
        gathered_count = 0;
    }
};

template <typename Value, int SPLITTERS>
static __global__ void __launch_bounds__(FILTER_THREADS)
    filter_values(const Value *values, uint64_t count, padded_filter<Value, SPLITTERS> filter,
                  gp_filter_counts *counts, Value *kept)
{
    using lane_state = filter_lane<Value, SPLITTERS>;
    const int TILE = FILTER_LOADS * WARP * packet<Value>::SIZE;
    __shared__ Value gathered[FILTER_THREADS / WARP][lane_state::CAPACITY];
    __shared__ unsigned long long block_above[SPLITTERS];
    if (threadIdx.x < SPLITTERS) {
        block_above[threadIdx.x] = 0;
    }
    __syncthreads();
    const int lane = threadIdx.x % WARP;
    lane_state mine = {gathered[threadIdx.x / WARP], 0, {}};
    uint64_t first = gp_thread_index() / WARP * TILE;
    for (; first + TILE <= count; first += gp_thread_count() / WARP * TILE) {
        packet<Value> packets[FILTER_LOADS];
        GP_UNROLL
        for (int load = 0; load < FILTER_LOADS; load++) {
            packets[load] = ((const packet<Value> *)(values + first))[load * WARP + lane];
        }
        GP_UNROLL
        for (int load = 0; load < FILTER_LOADS; load++) {
            GP_UNROLL
            for (int index = 0; index < packet<Value>::SIZE; index++) {
                mine.take(filter, packets[load].values[index], true);
            }
            if (mine.gathered_count >= lane_state::FLUSH_THRESHOLD) {
                mine.flush(counts, kept);
            }
        }
    }
    /* One warp gets the last, partial tile. */
    for (; first < count; first += WARP) {
        const bool is_present = first + lane < count;
        mine.take(filter, is_present ? values[first + lane] : -INFINITY, is_present);
        mine.flush(counts, kept);
    }
    mine.flush(counts, kept);
    GP_UNROLL
    for (int splitter = 0; splitter < SPLITTERS; splitter++) {
        gp_warp_add((uint64_t *)&block_above[splitter], mine.above[splitter]);
    }
    __syncthreads();
    if (threadIdx.x < SPLITTERS) {
        gp_atomic_add(&counts->above[threadIdx.x], block_above[threadIdx.x]);
    }
}

/* Launches the smallest kernel that has enough splitters. */
template <typename Value, int SPLITTERS>
static int filter_with(const gp_gpu_properties *gpu, gp_items items,
                       const gp_bracket_filter &filter, gp_filter_counts *counts, char *kept)
{
    if constexpr (SPLITTERS < GP_MAX_FILTER_SPLITTERS) {
        if (filter.splitter_count > SPLITTERS) {
            return filter_with<Value, 2 * SPLITTERS>(gpu, items, filter, counts, kept);
        }
    }
    padded_filter<Value, SPLITTERS> padded = {{}, filter.kept_intervals};
    for (int splitter = 0; splitter < SPLITTERS; splitter++) {
        padded.splitters[splitter] =
            splitter < filter.splitter_count ? (Value)filter.splitters[splitter] : INFINITY;
    }
    return gp_launch(gpu, filter_values<Value, SPLITTERS>, items.count / (16 * FILTER_THREADS),
                     FILTER_THREADS, 0, (const Value *)items.bytes, (uint64_t)items.count, padded,
                     counts, (Value *)kept);
}

static int apply_filter(const gp_gpu_properties *gpu, gp_items items, gp_bracket_filter filter,
                        gp_filter_counts *counts, char *kept)
{
    const int MIN_SPLITTERS = GP_MAX_FILTER_SPLITTERS / 4;
    return items.size == sizeof(float)
               ? filter_with<float, MIN_SPLITTERS>(gpu, items, filter, counts, kept)
               : filter_with<double, MIN_SPLITTERS>(gpu, items, filter, counts, kept);
}

static __global__ void gather_values(gp_items items, uint64_t *indices, size_t count)
{
    for (size_t index = gp_thread_index(); index < count; index += gp_thread_count()) {
        indices[index] = gp_to_bits(gp_item_value(items, indices[index]));
    }
}

static int gather(const gp_gpu_properties *gpu, gp_items items, uint64_t *indices, size_t count)
{
    return gp_launch(gpu, gather_values, count / FILTER_THREADS, FILTER_THREADS, 0, items, indices,
                     count);
}

const gp_quantile_launchers gp_quantile_gpu = {sample_histogram, apply_filter, gather};
