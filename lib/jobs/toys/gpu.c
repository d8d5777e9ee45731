/* The GPU backend for toys: uploads a run's job, and launches its kernels step by step. */
#include "lib/base/memory.h"
#include "lib/jobs/toys/backend.h"

enum { DRAW_BLOCK = 128, DRAW_THREADS_PER_SM = 768, SUM_TOYS_PER_SM = 8192, MAX_VALUES = 1 << 24 };

/* A bin with no table costs as much as this many with one. A launch of the sum kernel takes only so
 * many bins, which is about 20 ms on an H100 and under a second where doubles are slow. */
enum { DIRECT_BIN_COST = 60, MAX_LAUNCH_COST = 20000 };

#define MAX_SCRATCH_BYTES 4e9

struct gpu_state {
    struct gp_toy_job job; /* the run's, with pointers into GPU memory */
    struct gp_toy_tiles tiles;
    uint32_t *tile_starts; /* on the host */
    uint64_t capacity;     /* values stored in a step; 0 if the sum kernel counts the tail itself */
    uint32_t threads;      /* of the draw kernel; 0 if the sum kernel is used */
};

static uint32_t cost_of_bins(const struct gp_toy_job *job, uint32_t first, uint32_t end)
{
    uint32_t cost = 0;
    for (uint32_t bin = first; bin < end; bin++) {
        cost += job->tables.bins[bin].mask ? 1 : DIRECT_BIN_COST;
    }
    return cost;
}

/* Groups consecutive bins into tiles whose alias tables fit in shared memory. */
static void make_tiles(const struct gp_toy_job *job, struct gp_toy_tiles *tiles, uint32_t *starts)
{
    const struct gp_toy_bin *bins = job->tables.bins;
    const size_t limit = gp_device_properties()->shared_bytes / GP_TOY_SLOT_BYTES;
    for (uint32_t first = 0; first < job->test.bins;) {
        uint32_t end = first + 1;
        for (uint32_t cost = 0; end < job->test.bins && cost < MAX_LAUNCH_COST &&
                                bins[end + 1].offset - bins[first].offset <= limit;
             end++) {
            cost += cost_of_bins(job, end, end + 1);
        }
        const uint32_t slots = bins[end].offset - bins[first].offset;
        tiles->max_slots = slots > tiles->max_slots ? slots : tiles->max_slots;
        starts[++tiles->count] = end;
        first = end;
    }
}

static int upload_tiles(const struct gp_toy_run *run, struct gpu_state *state)
{
    struct gp_toy_gpu_buffers *buffers = &run->engine->gpu;
    GP_TRY(GP_ALLOCATE(state->tile_starts, (size_t)run->job.test.bins + 1));
    make_tiles(&run->job, &state->tiles, state->tile_starts);
    GP_TRY(gp_pool_upload(&buffers->pool, &buffers->tile_starts, state->tile_starts,
                          (state->tiles.count + 1) * sizeof *state->tile_starts));
    state->tiles.starts = buffers->tile_starts;
    return GP_OK;
}

static int upload_job(const struct gp_toy_run *run, struct gpu_state *state)
{
    struct gp_toy_gpu_buffers *buffers = &run->engine->gpu;
    state->job = run->job;
    for (size_t index = 0; index < run->simulation->array_count; index++) {
        const struct gp_toy_array *array = &run->simulation->arrays[index];
        GP_TRY(
            gp_pool_upload(&buffers->pool, &buffers->arrays[index], array->memory, array->bytes));
        memcpy((char *)&state->job + array->pointer_offset, &buffers->arrays[index],
               sizeof(void *));
    }
    return run->job.tables.hold_terms ? upload_tiles(run, state) : GP_OK;
}

/* The draw kernel gets enough threads to fill the GPU, or as many as have scratch in half of the
 * memory that the other buffers leave. Free memory is asked for only if the pool is too small. */
static int fit_in_memory(const struct gp_toy_run *run, struct gpu_state *state, double other_bytes)
{
    const double scratch_bytes = (double)(GP_TOY_SCRATCH(&run->job) * sizeof(double));
    const double full = DRAW_THREADS_PER_SM * gp_device_properties()->multiprocessors;
    double threads =
        run->job.tables.hold_terms ? 0 : fmin((double)run->pace.count + DRAW_BLOCK - 1, full);
    double available = 0;
    for (size_t slot = 0; slot < GP_POOL_MAX_BUFFERS; slot++) {
        available += (double)run->engine->gpu.pool.bytes[slot];
    }
    if (other_bytes + threads * scratch_bytes > available) {
        size_t free_bytes = 0;
        GP_TRY(gp_device_free_bytes(&free_bytes));
        available += (double)free_bytes;
        threads =
            fmin(threads, fmin(MAX_SCRATCH_BYTES, (available - other_bytes) / 2) / scratch_bytes);
    }
    state->threads = run->job.tables.hold_terms ? 0 : 32 * (uint32_t)fmax(1, threads / 32);
    const double needed = other_bytes + state->threads * scratch_bytes;
    return needed <= available ? GP_OK
                               : GP_FAIL_GPU("the GPU has %.3g MB free, and the toys need %.3g MB",
                                             available / 1e6, needed / 1e6);
}

static int reserve_buffers(const struct gp_toy_run *run, struct gpu_state *state)
{
    struct gp_toy_gpu_buffers *buffers = &run->engine->gpu;
    if (!run->job.tables.hold_terms || !run->sink.tail_counts || run->job.weighted ||
        cost_of_bins(&run->job, 0, run->job.test.bins) >= MAX_LAUNCH_COST) {
        state->capacity = run->pace.count < MAX_VALUES ? run->pace.count : MAX_VALUES;
    }
    const size_t counts = sizeof *buffers->tail_counts;
    const size_t values = state->capacity * sizeof(double);
    const size_t weights = run->job.proposal.count ? values : 0;
    GP_TRY(fit_in_memory(run, state,
                         (double)(run->simulation->array_bytes + counts + values + weights)));
    GP_TRY(gp_pool_reserve(&buffers->pool, &buffers->tail_counts, counts));
    GP_TRY(gp_pool_reserve(&buffers->pool, &buffers->values, values));
    GP_TRY(gp_pool_reserve(&buffers->pool, &buffers->weights, weights));
    return gp_pool_reserve(&buffers->pool, &buffers->scratch,
                           state->threads * GP_TOY_SCRATCH(&run->job) * sizeof(double));
}

/* Everything is allocated here, before any toy is drawn, while the CPU can still take over. */
static int open_gpu(void *job)
{
    struct gp_toy_run *run = job;
    struct gpu_state *state = NULL;
    GP_TRY(GP_ALLOCATE(state, 1));
    run->state = state;
    GP_TRY(reserve_buffers(run, state));
    GP_TRY(upload_job(run, state));
    const uint64_t sum_toys = SUM_TOYS_PER_SM * (uint64_t)gp_device_properties()->multiprocessors;
    run->pace.min_step = state->threads ? state->threads : sum_toys;
    run->pace.max_step = state->capacity ? state->capacity : UINT64_MAX;
    return run->sink.histogram ? gp_histogram_to_gpu(run->sink.histogram) : GP_OK;
}

static void close_gpu(void *job)
{
    struct gp_toy_run *run = job;
    const struct gpu_state *state = run->state;
    free(state ? state->tile_starts : NULL);
    free(run->state);
    run->state = NULL;
}

static int collect_tail_counts(const struct gp_toy_run *run, uint64_t count)
{
    const struct gpu_state *state = run->state;
    const struct gp_toy_gpu_buffers *buffers = &run->engine->gpu;
    struct gp_toy_tail_counts part;
    if (state->capacity) {
        const int launch =
            gp_toy_gpu.count_extreme(gp_device_properties(), &state->job, buffers->values,
                                     buffers->weights, count, buffers->tail_counts);
        GP_TRY(gp_gpu.launched(launch, "counting toys"));
    }
    GP_TRY(gp_gpu.copy(&part, buffers->tail_counts, sizeof part));
    gp_toy_add_tail_counts(run->sink.tail_counts, &part);
    return GP_OK;
}

/* Many bins take several launches, each of which goes on from the sums of the last. */
static int launch_sums(const struct gp_toy_run *run, struct gp_span toys)
{
    const struct gpu_state *state = run->state;
    const struct gp_toy_gpu_buffers *buffers = &run->engine->gpu;
    int launch = 0;
    for (uint32_t next = 0; launch == 0 && next < state->tiles.count;) {
        struct gp_toy_tiles tiles = {state->tiles.starts + next, 0, state->tiles.max_slots};
        for (uint32_t cost = 0; cost < MAX_LAUNCH_COST && next < state->tiles.count; next++) {
            cost += cost_of_bins(&run->job, state->tile_starts[next], state->tile_starts[next + 1]);
            tiles.count++;
        }
        launch = gp_toy_gpu.sum(gp_device_properties(), &state->job, tiles, toys.first, toys.count,
                                state->capacity ? buffers->values : NULL, buffers->tail_counts);
    }
    return launch;
}

static int draw(const struct gp_toy_run *run, struct gp_span toys, double *values)
{
    const struct gp_gpu_properties *gpu = gp_device_properties();
    const struct gpu_state *state = run->state;
    const struct gp_toy_gpu_buffers *buffers = &run->engine->gpu;
    GP_TRY(gp_gpu.zero(buffers->tail_counts, sizeof *buffers->tail_counts));
    const int launch =
        run->job.tables.hold_terms
            ? launch_sums(run, toys)
            : gp_toy_gpu.draw(gpu, &state->job, toys.first, toys.count, buffers->scratch,
                              state->threads, buffers->values, buffers->weights);
    GP_TRY(gp_gpu.launched(launch, "drawing toys"));
    if (run->sink.tail_counts) {
        return collect_tail_counts(run, toys.count);
    }
    if (run->sink.histogram) {
        GP_TRY(gp_histogram_add_on_gpu(run->sink.histogram, buffers->values, toys.count));
        return gp_gpu.wait();
    }
    return gp_gpu.copy(values, buffers->values, toys.count * sizeof *values);
}

const struct gp_toy_backend gp_toy_gpu_backend = {{open_gpu, close_gpu}, draw};
