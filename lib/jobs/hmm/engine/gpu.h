/* An engine's part on the GPU: its copies of the tables and the window, and the calls of kernels.
 */
#ifndef GP_HMM_ENGINE_GPU_H
#define GP_HMM_ENGINE_GPU_H

#include "kernels/hmm/gpu.h"
#include "lib/jobs/hmm/engine/engine.h"

/* The tables must outlive it. Close it even if this fails; null may be closed too. */
int gp_hmm_gpu_open(struct gp_hmm_gpu **gpu, const struct gp_hmm_tables *tables);
void gp_hmm_gpu_close(struct gp_hmm_gpu *gpu);

/* Copies the tables anew. */
int gp_hmm_gpu_refresh(struct gp_hmm_gpu *gpu);

size_t gp_hmm_gpu_min_bytes(const struct gp_hmm_tables *tables);
size_t gp_hmm_gpu_spare_bytes(const struct gp_hmm_gpu *gpu); /* for a window */

/* How many chunks, or products, fill the GPU. */
size_t gp_hmm_gpu_width(const struct gp_hmm_gpu *gpu);
size_t gp_hmm_gpu_product_width(const struct gp_hmm_gpu *gpu);

int gp_hmm_gpu_load(struct gp_hmm_gpu *gpu, struct gp_hmm_steps steps, size_t length);

/* Both fill in the plan. The GPU keeps what `trellis` has room for, in a trellis of its own. */
int gp_hmm_gpu_advance(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                       struct gp_hmm_plan *plan, const struct gp_hmm_trellis *trellis);
int gp_hmm_gpu_multiply(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                        struct gp_hmm_plan *plan);

/* Copy steps of the GPU's trellis to the host's, and the chunks that were redone the other way. */
int gp_hmm_gpu_fetch_trellis(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                             const struct gp_hmm_trellis *trellis, size_t first, size_t count);
int gp_hmm_gpu_mend_trellis(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                            const struct gp_hmm_plan *plan, const struct gp_hmm_trellis *trellis);

/* Takes the host's `row_sums`, `is_first` and `columns`. Sets `parts`, and points `pairs`,
 * `moments` and `out_of_range` to copies on the host that last until the next call. */
int gp_hmm_gpu_count(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_counts *counts);

#endif
