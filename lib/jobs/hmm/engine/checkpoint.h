/* Checkpointing, for algorithms that need whole sequences but have memory for one window. A first
 * pass saves the state vector at each cut between windows, and a second goes the other way. */
#pragma once

#include "lib/jobs/hmm/engine/engine.h"

typedef int gp_hmm_visitor(void *context);

/* Sweeps the complete sequences, and calls `visit` each time a window's trellises are ready. For
 * decoding the windows come last to first, and otherwise in order. */
int gp_hmm_each_window(struct gp_hmm_engine *engine, struct gp_hmm_data *data, bool shows_progress,
                       gp_hmm_visitor *visit, void *context);
