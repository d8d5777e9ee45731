/* Work that needs whole sequences, in memory for a window at a time. A first pass notes the vector
 * at each cut between windows, so that a second can go the other way. */
#ifndef GP_HMM_ENGINE_CHECKPOINT_H
#define GP_HMM_ENGINE_CHECKPOINT_H

#include "lib/jobs/hmm/engine/engine.h"

typedef int gp_hmm_visitor(void *context);

/* Covers the sequences that have ended, and calls `visit` when the engine has a window's trellises.
 * For decoding the windows come last to first, and otherwise in order. */
int gp_hmm_each_window(struct gp_hmm_engine *engine, struct gp_hmm_data *data, bool shows_progress,
                       gp_hmm_visitor *visit, void *context);

#endif
