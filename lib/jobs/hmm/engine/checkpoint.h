/* Checkpointing, for the forward-backward algorithm, which needs whole sequences but has memory for
 * one window. A backward pass saves the state vector at each cut between windows. */
#pragma once

#include "lib/jobs/hmm/engine/engine.h"

typedef int gp_hmm_visitor(void *context);

/* Sweeps the complete sequences, and calls `visit` each time a window's posteriors are ready. */
int gp_hmm_each_window(struct gp_hmm_engine *engine, struct gp_hmm_data *data, bool shows_progress,
                       gp_hmm_visitor *visit, void *context);
