/* Stands in for every .cu file in a build without CUDA. No GPU ever opens, so the tables of
 * launchers stay empty. */
#include "kernels/histogram/histogram.h"
#include "kernels/hmm/gpu.h"
#include "kernels/melt/chain.h"
#include "kernels/quantile/quantile.h"
#include "kernels/rand/rand.h"
#include "kernels/toys/job.h"
#include "kernels/toys/refit.h"
#include "kernels/walkers/moments.h"

const struct gp_histogram_launchers gp_histogram_gpu = {0};
const struct gp_hmm_launchers gp_hmm_thread_gpu = {0};
const struct gp_hmm_transfer_launchers gp_hmm_transfer_gpu = {0};
const struct gp_hmm_launchers gp_hmm_block_gpu = {0};
const struct gp_hmm_launchers gp_hmm_split_gpu = {0};
const struct gp_hmm_launchers gp_hmm_gemm_gpu = {0};
const struct gp_hmm_launchers gp_hmm_viterbi_gpu = {0};
const struct gp_hmm_emission_launchers gp_hmm_emission_gpu = {0};
const struct gp_hmm_step_launchers gp_hmm_step_gpu = {0};
const struct gp_melt_chain_launchers gp_melt_chain_gpu = {0};
const struct gp_melt_field_launchers gp_melt_fields_gpu = {0};
const struct gp_moment_launchers gp_moments_gpu = {0};
const struct gp_rand_launchers gp_rand_gpu = {0};
const struct gp_quantile_launchers gp_quantile_gpu = {0};
const struct gp_sort_launchers gp_sort_gpu = {0};
const struct gp_toy_launchers gp_toy_gpu = {0};
const struct gp_refit_launchers gp_refit_gpu = {0};
