#include "kernels/common/launch.cuh"
#include "kernels/quantile/quantile.h"

enum { WARP = 32, CENSUS_THREADS = 1024, SEARCHES = 4, SIFT_THREADS = 256, SIFT_LOADS = 4 };

static const unsigned ALL_LANES = 0xffffffff;

static __device__ uint32_t warp_sum(uint32_t amount)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        amount += __shfl_xor_sync(ALL_LANES, amount, distance);
    }
    return amount;
}

/* Every block draws the same sample, and each warp finds the place of one value in it by counting:
 * that is one short launch, where a sort would be a dozen. */
template <typename Value>
static __global__ void __launch_bounds__(CENSUS_THREADS)
    draw_cuts(const Value *values, uint64_t stride, gp_census *census,
              gp_sieve_counts *sieve_counts)
{
    __shared__ Value sample[GP_CENSUS_CUTS];
    for (int index = threadIdx.x; index < GP_CENSUS_CUTS; index += CENSUS_THREADS) {
        sample[index] = values[gp_sample_place(index, stride)];
    }
    if (blockIdx.x == 0) {
        for (int bucket = threadIdx.x; bucket < GP_CENSUS_BUCKETS; bucket += CENSUS_THREADS) {
            census->counts[bucket] = 0;
        }
    }
    if (gp_thread_index() == 0) {
        *sieve_counts = {};
    }
    __syncthreads();
    for (int mine = gp_thread_index() / WARP; mine < GP_CENSUS_CUTS;
         mine += gp_thread_count() / WARP) {
        const Value value = sample[mine];
        uint32_t below = 0;
        uint32_t tied = 0;
        uint32_t tied_before = 0;
        for (int other = threadIdx.x % WARP; other < GP_CENSUS_CUTS; other += WARP) {
            below += sample[other] < value;
            tied += sample[other] == value;
            tied_before += sample[other] == value && other < mine;
        }
        below = warp_sum(below);
        tied = warp_sum(tied);
        tied_before = warp_sum(tied_before);
        if (threadIdx.x % WARP == 0) {
            census->cuts[below + tied_before] =
                tied > 1 && tied_before == 0 ? gp_just_below(value, sizeof value) : value;
        }
    }
}

/* The cuts are searched as a tree stored level by level: in their own order, all of the first
 * steps would meet in one bank of shared memory. */
template <typename Value>
static __global__ void __launch_bounds__(CENSUS_THREADS)
    count_sample(const Value *values, uint64_t sampled, uint64_t stride, gp_census *census)
{
    __shared__ Value tree[GP_CENSUS_BUCKETS];
    __shared__ uint32_t counts[GP_CENSUS_BUCKETS];
    for (int place = threadIdx.x + 1; place <= GP_CENSUS_BUCKETS; place += CENSUS_THREADS) {
        counts[place - 1] = 0;
        if (place < GP_CENSUS_BUCKETS) {
            tree[(GP_CENSUS_BUCKETS + place) >> __ffs(place)] = (Value)census->cuts[place - 1];
        }
    }
    __syncthreads();
    const uint64_t threads = gp_thread_count();
    for (uint64_t first = gp_thread_index(); first < sampled; first += SEARCHES * threads) {
        Value drawn[SEARCHES];
        GP_UNROLL
        for (int search = 0; search < SEARCHES; search++) {
            const uint64_t index = first + search * threads;
            drawn[search] = index < sampled ? values[gp_sample_place(index, stride)] : 0;
        }
        GP_UNROLL
        for (int search = 0; search < SEARCHES; search++) {
            uint32_t node = 1;
            GP_UNROLL
            for (int level = 0; level < GP_CENSUS_LEVELS; level++) {
                node = 2 * node + (drawn[search] > tree[node]);
            }
            if (first + search * threads < sampled) {
                atomicAdd(&counts[node - GP_CENSUS_BUCKETS], 1u);
            }
        }
    }
    __syncthreads();
    for (int bucket = threadIdx.x; bucket < GP_CENSUS_BUCKETS; bucket += CENSUS_THREADS) {
        if (counts[bucket]) {
            atomicAdd(&census->counts[bucket], counts[bucket]);
        }
    }
}

template <typename Value>
static int take_census_of(const gp_gpu_properties *gpu, const Value *values, uint64_t count,
                          uint64_t stride, gp_census *census, gp_sieve_counts *counts)
{
    const uint64_t sampled = count / stride;
    GP_CUDA_TRY(gp_launch(gpu, draw_cuts<Value>, GP_CENSUS_BUCKETS * WARP / CENSUS_THREADS,
                          CENSUS_THREADS, 0, values, count / GP_CENSUS_CUTS, census, counts));
    return gp_launch(gpu, count_sample<Value>, sampled / (2 * SEARCHES * CENSUS_THREADS),
                     CENSUS_THREADS, 0, values, sampled, stride, census);
}

static int take_census(const gp_gpu_properties *gpu, gp_items items, uint64_t stride,
                       gp_census *census, gp_sieve_counts *counts)
{
    return items.size == sizeof(float)
               ? take_census_of(gpu, (float *)items.bytes, items.count, stride, census, counts)
               : take_census_of(gpu, (double *)items.bytes, items.count, stride, census, counts);
}

/* Cuts that a sieve lacks are +inf, which nothing is above. */
template <typename Value, int CUTS> struct padded_sieve {
    Value cuts[CUTS];
    uint32_t kept_zones;
};

template <typename Value> struct alignas(16) packet {
    static const int SIZE = 16 / sizeof(Value);
    Value values[SIZE];
};

/* One lane's part of a warp's sifting. What is kept gathers in shared memory, so that it leaves in
 * whole lines and with few atomics. The whole warp must call each function. */
template <typename Value, int CUTS> struct sifter {
    static const int ENOUGH = 96;
    static const int ROOM = ENOUGH + WARP * packet<Value>::SIZE;
    Value *gathered;
    uint32_t gathered_count;
    uint32_t above[CUTS];

    __device__ void take(const padded_sieve<Value, CUTS> &sieve, Value value, bool is_present)
    {
        uint32_t zones = sieve.kept_zones;
        GP_UNROLL
        for (int cut = 0; cut < CUTS; cut++) {
            if (value > sieve.cuts[cut]) {
                above[cut]++;
                zones >>= 1;
            }
        }
        const bool is_kept = is_present && (zones & 1);
        const unsigned keepers = __ballot_sync(ALL_LANES, is_kept);
        if (is_kept) {
            gathered[gathered_count + __popc(keepers & ((1u << threadIdx.x % WARP) - 1))] = value;
        }
        gathered_count += __popc(keepers);
    }

    __device__ void flush(gp_sieve_counts *counts, Value *kept)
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

template <typename Value, int CUTS>
static __global__ void __launch_bounds__(SIFT_THREADS)
    sift_values(const Value *values, uint64_t count, padded_sieve<Value, CUTS> sieve,
                gp_sieve_counts *counts, Value *kept)
{
    using warp_sifter = sifter<Value, CUTS>;
    const int TILE = SIFT_LOADS * WARP * packet<Value>::SIZE;
    __shared__ Value gathered[SIFT_THREADS / WARP][warp_sifter::ROOM];
    __shared__ unsigned long long block_above[CUTS];
    if (threadIdx.x < CUTS) {
        block_above[threadIdx.x] = 0;
    }
    __syncthreads();
    const int lane = threadIdx.x % WARP;
    warp_sifter mine = {gathered[threadIdx.x / WARP], 0, {}};
    uint64_t first = gp_thread_index() / WARP * TILE;
    for (; first + TILE <= count; first += gp_thread_count() / WARP * TILE) {
        packet<Value> packets[SIFT_LOADS];
        GP_UNROLL
        for (int load = 0; load < SIFT_LOADS; load++) {
            packets[load] = ((const packet<Value> *)(values + first))[load * WARP + lane];
        }
        GP_UNROLL
        for (int load = 0; load < SIFT_LOADS; load++) {
            GP_UNROLL
            for (int index = 0; index < packet<Value>::SIZE; index++) {
                mine.take(sieve, packets[load].values[index], true);
            }
            if (mine.gathered_count >= warp_sifter::ENOUGH) {
                mine.flush(counts, kept);
            }
        }
    }
    /* One warp is left at the tile that is not whole. */
    for (; first < count; first += WARP) {
        const bool is_present = first + lane < count;
        mine.take(sieve, is_present ? values[first + lane] : -INFINITY, is_present);
        mine.flush(counts, kept);
    }
    mine.flush(counts, kept);
    GP_UNROLL
    for (int cut = 0; cut < CUTS; cut++) {
        gp_warp_add((uint64_t *)&block_above[cut], mine.above[cut]);
    }
    __syncthreads();
    if (threadIdx.x < CUTS) {
        gp_atomic_add(&counts->above[threadIdx.x], block_above[threadIdx.x]);
    }
}

/* Takes the smallest kernel that has enough cuts. */
template <typename Value, int CUTS>
static int sift_with(const gp_gpu_properties *gpu, gp_items items, const gp_sieve &sieve,
                     gp_sieve_counts *counts, char *kept)
{
    if constexpr (CUTS < GP_MAX_SIEVE_CUTS) {
        if (sieve.cut_count > CUTS) {
            return sift_with<Value, 2 * CUTS>(gpu, items, sieve, counts, kept);
        }
    }
    padded_sieve<Value, CUTS> padded = {{}, sieve.kept_zones};
    for (int cut = 0; cut < CUTS; cut++) {
        padded.cuts[cut] = cut < sieve.cut_count ? (Value)sieve.cuts[cut] : INFINITY;
    }
    return gp_launch(gpu, sift_values<Value, CUTS>, items.count / (16 * SIFT_THREADS), SIFT_THREADS,
                     0, (const Value *)items.bytes, (uint64_t)items.count, padded, counts,
                     (Value *)kept);
}

static int sift(const gp_gpu_properties *gpu, gp_items items, gp_sieve sieve,
                gp_sieve_counts *counts, char *kept)
{
    const int FEWEST_CUTS = GP_MAX_SIEVE_CUTS / 4;
    return items.size == sizeof(float)
               ? sift_with<float, FEWEST_CUTS>(gpu, items, sieve, counts, kept)
               : sift_with<double, FEWEST_CUTS>(gpu, items, sieve, counts, kept);
}

static __global__ void pick_values(gp_items items, uint64_t *places, size_t count)
{
    for (size_t index = gp_thread_index(); index < count; index += gp_thread_count()) {
        places[index] = gp_to_bits(gp_item_value(items, places[index]));
    }
}

static int pick(const gp_gpu_properties *gpu, gp_items items, uint64_t *places, size_t count)
{
    return gp_launch(gpu, pick_values, count / SIFT_THREADS, SIFT_THREADS, 0, items, places, count);
}

const gp_quantile_launchers gp_quantile_gpu = {take_census, sift, pick};
