/* Viterbi's algorithm over whole sequences: the sweeps, and the traceback of their backpointers. */
#pragma once

#include "lib/jobs/hmm/engine/engine.h"

/* Writes the best state of each step of the complete sequences. A sequence's outcome becomes its
 * last state, or -1 if it is impossible; its path is then arbitrary. */
int gp_hmm_best_paths(struct gp_hmm_engine *engine, struct gp_hmm_data *data, uint16_t *path);
