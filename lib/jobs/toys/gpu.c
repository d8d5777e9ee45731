/* Toys on the GPU: copies the job there, and launches it in steps. */
#include "lib/base/memory.h"
#include "lib/jobs/toys/backend.h"

enum {
    ALIGNMENT = 256,
    DRAW_BLOCK = 128,
    DRAW_THREADS_EACH = 768,
    SUM_TOYS_EACH = 8192,
    MAX_VALUES = 1 << 24
};

#define MAX_SCRATCH_BYTES 4e9

struct session {
    const struct gp_toy_run *run;
    const struct gp_gpu_properties *gpu;
    struct gp_toy_job job;
    struct gp_toy_tiles tiles;
    uint64_t capacity; /* of `values` and `weights`; 0 when toys are only counted */
    uint32_t threads;
    struct gp_toy_tail_counts *tail_counts;
    double *values;
    double *weights;
    double *scratch;
};

static size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int reserve(struct gp_toy_arena *arena, size_t bytes)
{
    if (bytes <= arena->bytes) {
        return GP_OK;
    }
    gp_gpu.release(arena->memory);
    *arena = (struct gp_toy_arena){0};
    size_t free_bytes = 0;
    GP_TRY(gp_device_free_bytes(&free_bytes));
    if (bytes > free_bytes) {
        return GP_FAIL_GPU("the GPU has %.3g MB free, and the toys need %.3g MB",
                           (double)free_bytes / 1e6, (double)bytes / 1e6);
    }
    GP_TRY(gp_gpu.allocate(&arena->memory, bytes));
    arena->bytes = bytes;
    return GP_OK;
}

static void cut_tiles(struct session *session, uint32_t *starts)
{
    const struct gp_toy_bin *bins = session->job.tables.bins;
    const size_t room = session->gpu->shared_bytes / GP_TOY_SLOT_BYTES;
    struct gp_toy_tiles *tiles = &session->tiles;
    for (uint32_t first = 0; first < session->job.test.bins;) {
        uint32_t end = first + 1;
        while (end < session->job.test.bins && bins[end + 1].offset - bins[first].offset <= room) {
            end++;
        }
        const uint32_t slots = bins[end].offset - bins[first].offset;
        tiles->max_slots = slots > tiles->max_slots ? slots : tiles->max_slots;
        starts[++tiles->count] = end;
        first = end;
    }
}

static int upload_arrays(struct session *session, const uint32_t *tile_starts)
{
    const struct gp_toy_simulation *simulation = session->run->simulation;
    struct gp_toy_arena *arena = &session->run->engine->inputs;
    const size_t tile_bytes = (session->tiles.count + 1) * sizeof *tile_starts;
    size_t bytes = aligned(tile_bytes);
    for (size_t index = 0; index < simulation->array_count; index++) {
        bytes += aligned(simulation->arrays[index].bytes);
    }
    GP_TRY(reserve(arena, bytes));
    GP_TRY(gp_gpu.copy(arena->memory, tile_starts, tile_bytes));
    session->tiles.starts = (const uint32_t *)arena->memory;
    char *next = arena->memory + aligned(tile_bytes);
    for (size_t index = 0; index < simulation->array_count; index++) {
        const struct gp_toy_array *array = &simulation->arrays[index];
        GP_TRY(gp_gpu.copy(next, array->memory, array->bytes));
        memcpy((char *)&session->job + array->pointer_offset, &next, sizeof next);
        next += aligned(array->bytes);
    }
    return GP_OK;
}

static int upload_job(struct session *session)
{
    uint32_t *tile_starts = NULL;
    GP_TRY(GP_ALLOCATE(tile_starts, (size_t)session->job.test.bins + 1));
    if (session->job.tables.hold_terms) {
        cut_tiles(session, tile_starts);
    }
    const int status = upload_arrays(session, tile_starts);
    free(tile_starts);
    return status;
}

/* As many as fill the GPU, if their scratch fits in half of what is free. */
static int choose_threads(struct session *session)
{
    const double held = (double)session->run->engine->work.bytes;
    const double bytes_each = (double)(GP_TOY_SCRATCH(&session->job) * sizeof(double));
    double threads = fmin((double)session->run->toys.count + DRAW_BLOCK - 1,
                          DRAW_THREADS_EACH * session->gpu->multiprocessors);
    if (threads * bytes_each > held) {
        size_t free_bytes = 0;
        GP_TRY(gp_device_free_bytes(&free_bytes));
        threads =
            fmin(threads, fmin(MAX_SCRATCH_BYTES, 0.5 * (held + (double)free_bytes)) / bytes_each);
    }
    session->threads = 32 * (uint32_t)fmax(1, threads / 32);
    return GP_OK;
}

static int reserve_work(struct session *session)
{
    const struct gp_toy_run *run = session->run;
    const bool sums = session->job.tables.hold_terms;
    if (!sums || !run->sink.tail_counts || session->job.weighted) {
        session->capacity = run->toys.count < MAX_VALUES ? run->toys.count : MAX_VALUES;
    }
    if (!sums) {
        GP_TRY(choose_threads(session));
    }
    const size_t head = aligned(sizeof *session->tail_counts);
    const size_t values = aligned(session->capacity * sizeof(double));
    const size_t weights = session->job.proposal.count ? values : 0;
    GP_TRY(reserve(&run->engine->work,
                   head + values + weights +
                       session->threads * GP_TOY_SCRATCH(&session->job) * sizeof(double)));
    char *memory = run->engine->work.memory;
    session->tail_counts = (struct gp_toy_tail_counts *)memory;
    session->values = values ? (double *)(memory + head) : NULL;
    session->weights = (double *)(memory + head + values);
    session->scratch = (double *)(memory + head + values + weights);
    return GP_OK;
}

static int collect_tail_counts(const struct session *session, uint64_t count)
{
    struct gp_toy_tail_counts part;
    if (session->values) {
        GP_TRY(
            gp_gpu.launched(gp_toy_gpu.count_extreme(session->gpu, &session->job, session->values,
                                                     session->weights, count, session->tail_counts),
                            "counting toys"));
    }
    GP_TRY(gp_gpu.copy(&part, session->tail_counts, sizeof part));
    gp_toy_add_tail_counts(session->run->sink.tail_counts, &part);
    return GP_OK;
}

static int run_step(void *context, uint64_t first, uint64_t count)
{
    const struct session *session = context;
    const struct gp_toy_run *run = session->run;
    GP_TRY(gp_gpu.zero(session->tail_counts, sizeof *session->tail_counts));
    GP_TRY(gp_gpu.launched(session->job.tables.hold_terms
                               ? gp_toy_gpu.sum(session->gpu, &session->job, session->tiles, first,
                                                count, session->values, session->tail_counts)
                               : gp_toy_gpu.draw(session->gpu, &session->job, first, count,
                                                 session->scratch, session->threads,
                                                 session->values, session->weights),
                           "drawing toys"));
    if (run->sink.tail_counts) {
        return collect_tail_counts(session, count);
    }
    if (run->sink.histogram) {
        GP_TRY(gp_histogram_add_on_gpu(run->sink.histogram, session->values, count));
        return gp_gpu.wait();
    }
    GP_TRY(gp_gpu.copy(gp_toy_destination(run, first), session->values, count * sizeof(double)));
    return gp_toy_deliver(run, count);
}

int gp_toy_run_on_gpu(const struct gp_toy_run *run, bool *started)
{
    struct session session = {.run = run, .gpu = gp_device_properties(), .job = run->job};
    GP_TRY(upload_job(&session));
    GP_TRY(reserve_work(&session));
    if (run->sink.histogram && !run->sink.histogram->gpu_slots) {
        GP_TRY(gp_histogram_to_gpu(run->sink.histogram));
    }
    *started = true;
    const uint64_t wave =
        session.threads ? session.threads : SUM_TOYS_EACH * (uint64_t)session.gpu->multiprocessors;
    return gp_toy_run_steps(
        run, (struct gp_paced_job){.min_step = wave,
                                   .max_step = session.capacity ? session.capacity : UINT64_MAX,
                                   .step = run_step,
                                   .context = &session});
}
