/* An engine's part on the GPU: its copies of the tables and the window, and the calls of kernels.
 */
#ifndef GP_HMM_ENGINE_GPU_H
#define GP_HMM_ENGINE_GPU_H

#include "kernels/hmm/gpu.h"
#include "lib/jobs/hmm/engine/engine.h"

/* The tables must outlive it. Close it even if this fails; null may be closed too. */
int gp_hmm_card_open(struct gp_hmm_card **card, const struct gp_hmm_tables *tables);
void gp_hmm_card_close(struct gp_hmm_card *card);

/* Copies the tables anew. */
int gp_hmm_card_refresh(struct gp_hmm_card *card);

size_t gp_hmm_card_least_bytes(const struct gp_hmm_tables *tables);
size_t gp_hmm_card_spare_bytes(const struct gp_hmm_card *card); /* for a window */

/* How many runs, or products, fill the card. */
size_t gp_hmm_card_width(const struct gp_hmm_card *card);
size_t gp_hmm_card_product_width(const struct gp_hmm_card *card);

int gp_hmm_card_load(struct gp_hmm_card *card, struct gp_hmm_steps steps, size_t length);

/* Both fill in the plan. The card keeps what `trail` has room for, in a trail of its own. */
int gp_hmm_card_advance(struct gp_hmm_card *card, enum gp_hmm_way way, struct gp_hmm_plan *plan,
                        const struct gp_hmm_trail *trail);
int gp_hmm_card_multiply(struct gp_hmm_card *card, enum gp_hmm_way way, struct gp_hmm_plan *plan);

/* Copy steps of the card's trail to the host's, and the runs that were redone the other way. */
int gp_hmm_card_fetch_trail(struct gp_hmm_card *card, enum gp_hmm_way way,
                            const struct gp_hmm_trail *trail, size_t first, size_t count);
int gp_hmm_card_mend_trail(struct gp_hmm_card *card, enum gp_hmm_way way,
                           const struct gp_hmm_plan *plan, const struct gp_hmm_trail *trail);

/* Takes the host's `row_sums`, `opens` and `columns`. Sets `chunks`, and points `pairs`, `moments`
 * and `too_wide` to copies on the host that last until the next call. */
int gp_hmm_card_tally(struct gp_hmm_card *card, struct gp_hmm_tally *tally);

#endif
