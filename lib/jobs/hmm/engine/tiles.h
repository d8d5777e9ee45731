/* The forward-backward algorithm for a small N on the CPU, without trellises. A long sequence has a
 * checkpoint, with its forward and backward rows, at each multiple of GP_HMM_TILE_SPACING in the
 * data. The tiles between checkpoints, and the short sequences, are then independent. */
#pragma once

#include "kernels/hmm/tile.h"
#include "lib/jobs/hmm/engine/engine.h"

enum { GP_HMM_TILE_SPACING = GP_HMM_LONGEST_TILE - 1, GP_HMM_FIRST_LEAD = 32 };

/* Whether the engine, on its present device, goes by tiles. */
bool gp_hmm_goes_by_tiles(const struct gp_hmm_engine *engine);

/* Finds the checkpoints of the complete sequences, and for smoothing also their outcomes. */
int gp_hmm_find_checkpoints(struct gp_hmm_engine *engine, struct gp_hmm_data *data);

/* The first step, from `step` on, at which a tile starts or the complete sequences end. */
size_t gp_hmm_tile_border(const struct gp_hmm_data *data, size_t step);

/* Receives a tile that needed extended range, as its trellis rows. */
typedef void gp_hmm_tile_taker(void *context, const struct gp_hmm_tile *tile,
                               const struct gp_hmm_trellis_slice *slice, int worker);

/* Runs the tiles from the border `first` to the border `end`. `outputs` has the kernel's outputs,
 * with `smoothed` starting at `first`. */
int gp_hmm_run_tiles(struct gp_hmm_engine *engine, size_t first, size_t end, int worker,
                     struct gp_hmm_tile_job outputs, gp_hmm_tile_taker *take, void *context);

/* Sets each sequence's outcome, once all the tiles have run for training. */
void gp_hmm_join_tiles(const struct gp_hmm_engine *engine);

/* Loads a window between two borders, and computes its posteriors. */
int gp_hmm_smooth_tiles(struct gp_hmm_engine *engine, size_t first, size_t end);

/* Whether the sequence has a checkpoint at this multiple of the spacing. */
static inline bool gp_hmm_is_checkpoint(const struct gp_hmm_data *data, size_t sequence,
                                        size_t step)
{
    const size_t first = data->sequences[sequence].first;
    const size_t end = gp_hmm_data_end(data, sequence);
    return end - first > GP_HMM_LONGEST_TILE && step > first && step + 1 < end;
}

static inline double *gp_hmm_checkpoint(const struct gp_hmm_engine *engine,
                                        enum gp_hmm_direction direction, size_t step)
{
    return engine->tiling.rows[direction] + step / GP_HMM_TILE_SPACING * engine->model->states;
}
