#include "lib/jobs/hmm/engine/tiles.h"

#include "lib/base/interrupt.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/backend.h"

enum {
    BATCH = 4 * GP_HMM_MAX_TILES,
    STEPS_PER_TASK = 2 * GP_HMM_MAX_TILES * GP_HMM_TILE_SPACING,
    SPACING = GP_HMM_TILE_SPACING
};

bool gp_hmm_goes_by_tiles(const struct gp_hmm_engine *engine)
{
    return engine->tiling.work && engine->backend == &gp_hmm_cpu_backend;
}

/* The sequence's first checkpoint from `step` on, or else its end. */
static size_t next_checkpoint(const struct gp_hmm_data *data, size_t sequence, size_t step)
{
    const size_t multiple = (step + SPACING - 1) / SPACING * SPACING;
    return gp_hmm_is_checkpoint(data, sequence, multiple) ? multiple
                                                          : gp_hmm_data_end(data, sequence);
}

size_t gp_hmm_tile_border(const struct gp_hmm_data *data, size_t step)
{
    if (step >= gp_hmm_data_ended_steps(data)) {
        return gp_hmm_data_ended_steps(data);
    }
    const size_t sequence = gp_hmm_data_find(data, step);
    return step == data->sequences[sequence].first ? step : next_checkpoint(data, sequence, step);
}

/* One thread's run of tiles. Their steps count from `origin`. */
struct run {
    struct gp_hmm_engine *engine;
    size_t origin;
    int worker;
    struct gp_hmm_tile_job job;
    gp_hmm_tile_taker *take;
    void *context;
    struct gp_hmm_tile tiles[BATCH]; /* longest first, so that those in one job are alike */
    size_t count;
};

static double *tile_work(const struct run *run)
{
    const struct gp_hmm_tiling *tiling = &run->engine->tiling;
    return gp_hmm_aligned(tiling->work) + run->worker * tiling->work_size;
}

static void decode_row(const double *row, int states, struct gp_extended *entries)
{
    for (int state = 0; state < states; state++) {
        entries[state] = gp_hmm_decode(row[state]);
    }
}

static struct gp_extended sum_entries(const struct gp_extended *entries, int states)
{
    struct gp_extended sum = {0, -INFINITY};
    for (int state = 0; state < states; state++) {
        gp_extended_add_product(&sum, entries[state], (struct gp_extended){1, 0});
    }
    return gp_extended_normalize(sum);
}

static void redo_tile(const struct run *run, struct gp_hmm_tile *tile)
{
    const struct gp_hmm_extended_kernels *kernels = GP_SIMD_CHOOSE(gp_hmm_extended);
    const struct gp_hmm_chain *chains = run->engine->tables.chains;
    const struct gp_hmm_steps steps =
        gp_hmm_data_steps(run->engine->data, run->origin + tile->first);
    const int states = chains->states;
    const uint32_t last = (uint32_t)tile->length - 1;
    const struct gp_hmm_trellis forward = {.rows = tile_work(run)};
    const struct gp_hmm_trellis backward = {.rows = forward.rows + tile->length * states};
    double *work = gp_hmm_engine_work(run->engine, run->worker);
    struct gp_extended entries[GP_HMM_SMALL_N];
    struct gp_hmm_vector vector = {0, entries};

    decode_row(tile->forward, states, entries);
    kernels->advance(&chains[GP_HMM_FORWARD], steps, (struct gp_hmm_chunk){.length = last}, &vector,
                     &forward, work);
    tile->total = sum_entries(entries, states);
    tile->total.exponent += vector.power;
    const double likelihood = kernels->advance(&chains[GP_HMM_FORWARD], steps,
                                               (struct gp_hmm_chunk){.first = last, .length = 1},
                                               &vector, &forward, work);
    tile->total = tile->overlaps ? tile->total : gp_extended_exp(likelihood);

    decode_row(tile->backward, states, entries);
    kernels->advance(&chains[GP_HMM_BACKWARD], steps,
                     (struct gp_hmm_chunk){.first = last, .length = last + 1}, &vector, &backward,
                     work);
    run->take(run->context, tile,
              &(struct gp_hmm_trellis_slice){steps, tile->length, forward.rows, backward.rows},
              run->worker);
    run->engine->extended_steps += 2 * tile->length;
}

/* Keeps the likelihood of the tile's steps, given the earlier ones. */
static void keep_likelihood(const struct run *run, const struct gp_hmm_tile *tile)
{
    const struct gp_hmm_engine *engine = run->engine;
    struct gp_extended start = {1, GP_HMM_TOP};
    if (!tile->starts_sequence) {
        struct gp_extended entries[GP_HMM_SMALL_N];
        decode_row(tile->forward, (int)engine->model->states, entries);
        start = sum_entries(entries, (int)engine->model->states);
    }
    const struct gp_extended likelihood = start.mantissa > 0
                                              ? gp_extend(tile->total.mantissa / start.mantissa,
                                                          tile->total.exponent - start.exponent)
                                              : start;
    if (tile->overlaps) {
        engine->tiling.likelihoods[(run->origin + tile->first + tile->length - 1) / SPACING] =
            likelihood;
    } else {
        engine->data->sequences[tile->sequence].outcome = gp_extended_log(likelihood, 0);
    }
}

static void run_batch(struct run *run)
{
    const struct gp_hmm_tile_kernels *kernels = GP_SIMD_CHOOSE(gp_hmm_tile);
    const size_t lanes = (size_t)kernels->lanes;
    for (size_t first = 0; first < run->count; first += lanes) {
        run->job.tiles = run->tiles + first;
        run->job.count = run->count - first < lanes ? run->count - first : lanes;
        kernels->smooth(&run->engine->tables.chains[GP_HMM_FORWARD], &run->job, tile_work(run));
    }
    for (struct gp_hmm_tile *tile = run->tiles; tile < run->tiles + run->count; tile++) {
        if (tile->underflow) {
            redo_tile(run, tile);
        }
        if (run->engine->purpose == GP_HMM_TRAINING) {
            keep_likelihood(run, tile);
        }
    }
    run->count = 0;
}

static void add_tile(struct run *run, size_t sequence, size_t first, size_t end)
{
    const struct gp_hmm_engine *engine = run->engine;
    const bool starts = first == engine->data->sequences[sequence].first;
    const bool overlaps = end < gp_hmm_data_end(engine->data, sequence);
    const size_t length = end - first + overlaps;
    size_t place = run->count++;
    for (; place > 0 && run->tiles[place - 1].length < length; place--) {
        run->tiles[place] = run->tiles[place - 1];
    }
    run->tiles[place] =
        (struct gp_hmm_tile){.first = first - run->origin,
                             .length = length,
                             .sequence = sequence,
                             .starts_sequence = starts,
                             .overlaps = overlaps,
                             .forward = starts ? engine->tiling.initial[GP_HMM_FORWARD]
                                               : gp_hmm_checkpoint(engine, GP_HMM_FORWARD, first),
                             .backward = overlaps ? gp_hmm_checkpoint(engine, GP_HMM_BACKWARD, end)
                                                  : engine->tiling.initial[GP_HMM_BACKWARD]};
    if (run->count == BATCH) {
        run_batch(run);
    }
}

int gp_hmm_run_tiles(struct gp_hmm_engine *engine, size_t first, size_t end, int worker,
                     struct gp_hmm_tile_job outputs, gp_hmm_tile_taker *take, void *context)
{
    const struct gp_hmm_data *data = engine->data;
    struct run run = {engine, first, worker, outputs, take, context, .count = 0};
    run.job.steps = gp_hmm_data_steps(data, first);
    run.job.step_count = data->length - first;
    for (size_t sequence = gp_hmm_data_find(data, first); first < end;) {
        while (first == gp_hmm_data_end(data, sequence)) {
            sequence++;
        }
        const size_t next = next_checkpoint(data, sequence, first + 1);
        add_tile(&run, sequence, first, next);
        first = next;
        if (gp_interrupted()) {
            return GP_INTERRUPTED;
        }
    }
    run_batch(&run);
    return GP_OK;
}

void gp_hmm_join_tiles(const struct gp_hmm_engine *engine)
{
    const struct gp_hmm_data *data = engine->data;
    for (size_t sequence = 0; sequence < gp_hmm_data_ended(data); sequence++) {
        struct gp_extended product = {1, 0};
        size_t step = next_checkpoint(data, sequence, data->sequences[sequence].first + 1);
        const bool is_long = step < gp_hmm_data_end(data, sequence);
        for (; is_long && gp_hmm_is_checkpoint(data, sequence, step); step += SPACING) {
            product = gp_extended_product(product, engine->tiling.likelihoods[step / SPACING]);
        }
        data->sequences[sequence].outcome += is_long ? gp_extended_log(product, 0) : 0;
    }
}

struct smoothing {
    const struct gp_hmm_engine *engine;
    double *smoothed; /* from the first step of the tiles in hand */
};

static void smooth_slice(void *context, const struct gp_hmm_tile *tile,
                         const struct gp_hmm_trellis_slice *slice, int worker)
{
    const struct smoothing *smoothing = context;
    const struct gp_hmm_engine *engine = smoothing->engine;
    struct gp_hmm_trellis_slice own = *slice;
    own.count -= tile->overlaps;
    GP_SIMD_CHOOSE(gp_hmm_posterior)
        ->posteriors(&engine->tables.chains[GP_HMM_FORWARD], &own,
                     smoothing->smoothed + tile->first * engine->model->states, NULL, NULL,
                     gp_hmm_engine_work(engine, worker));
}

static int smooth_range(void *context, size_t first, size_t end, int worker)
{
    struct gp_hmm_engine *engine = context;
    first = gp_hmm_tile_border(engine->data, engine->first + first);
    end = gp_hmm_tile_border(engine->data, engine->first + end);
    struct smoothing smoothing = {engine, engine->tiling.smoothed +
                                              (first - engine->first) * engine->model->states};
    return gp_hmm_run_tiles(engine, first, end, worker,
                            (struct gp_hmm_tile_job){.smoothed = smoothing.smoothed}, smooth_slice,
                            &smoothing);
}

int gp_hmm_smooth_tiles(struct gp_hmm_engine *engine, size_t first, size_t end)
{
    struct gp_hmm_tiling *tiling = &engine->tiling;
    const double started = gp_now();
    GP_TRY(gp_hmm_engine_load(engine, engine->data, first, end - first));
    GP_TRY(GP_RESERVE(tiling->smoothed, tiling->smoothed_capacity,
                      engine->length * engine->model->states));
    GP_TRY(gp_parallel_ranges(engine->length, STEPS_PER_TASK, smooth_range, engine));
    engine->seconds += gp_now() - started;
    return GP_OK;
}
