/* The matrix of a chunk of steps, for a model with small N. Row i of a stretch's matrix is the
 * chunk that starts from state i alone. Stretches are kept short enough for plain doubles, and
 * joined with exponents. */
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/sweep.h"

enum { MAX_N = GP_HMM_SMALL_N, ROWS = 64, MIN_PART = 16, MAX_PART = 4096 };

struct batch {
    const struct gp_hmm_sweep *sweep;
    double *work;
    struct gp_hmm_chunk chunks[ROWS];
    struct gp_hmm_result results[ROWS];
    double vectors[(MAX_N + ROWS) * MAX_N]; /* the unit vectors, then each chunk's last */
    size_t count;
};

/* Writes a chunk's last vector. Returns its power. */
static double finish_row(struct batch *batch, size_t index, struct gp_extended *row)
{
    const struct gp_hmm_chain *chain = batch->sweep->chain;
    const struct gp_hmm_chunk chunk = batch->chunks[index];
    const bool underflow = batch->results[index].underflow;
    const double *vector =
        batch->vectors + (size_t)(underflow ? chunk.from : chunk.to) * chain->stride;
    struct gp_hmm_vector extended = {underflow ? 0 : batch->results[index].power, row};
    for (int to = 0; to < chain->states; to++) {
        row[to] = gp_extend(vector[to], -GP_HMM_TOP);
    }
    if (underflow) {
        GP_SIMD_CHOOSE(gp_hmm_extended)
            ->advance(chain, batch->sweep->steps, chunk, &extended, &(struct gp_hmm_trellis){0},
                      batch->work);
    }
    return extended.power;
}

/* Multiplies the product by the matrix whose rows are the chunks from `first`. */
static void append_part(struct batch *batch, size_t first, struct gp_extended *product,
                        double *power)
{
    const int states = batch->sweep->chain->states;
    const int stride = batch->sweep->chain->stride;
    struct gp_extended matrix[MAX_N * MAX_N];
    double powers[MAX_N];
    double top = -INFINITY;
    for (int from = 0; from < states; from++) {
        powers[from] = finish_row(batch, first + from, matrix + from * stride);
        top = gp_larger(powers[from], top);
    }
    *power += top;
    for (int from = 0; from < stride; from++) {
        for (int to = 0; to < stride; to++) {
            struct gp_extended *entry = &matrix[from * stride + to];
            *entry =
                from < states && to < states
                    ? (struct gp_extended){entry->mantissa, entry->exponent + (powers[from] - top)}
                    : gp_extend(0, 0);
        }
    }
    for (int row = 0; row < states; row++) {
        gp_hmm_multiply_vector(product + row * stride, matrix, stride);
    }
}

/* Takes stretches off the front of `rest`. Returns whether all were safe. */
static bool run_batch(struct batch *batch, struct gp_hmm_chunk *rest, uint32_t part)
{
    const struct gp_hmm_chain *chain = batch->sweep->chain;
    bool safe = true;
    for (batch->count = 0; rest->length > 0 && batch->count + chain->states <= ROWS;) {
        const uint32_t length = rest->length < part ? rest->length : part;
        for (int from = 0; from < chain->states; from++, batch->count++) {
            batch->chunks[batch->count] =
                (struct gp_hmm_chunk){rest->first, length, from, MAX_N + (int)batch->count};
        }
        rest->first += (uint32_t)chain->increment * length;
        rest->length -= length;
    }
    const struct gp_hmm_job job = {batch->sweep->steps, batch->chunks,  batch->count,
                                   batch->vectors,      batch->results, {0}};
    gp_hmm_fast_kernel(batch->sweep)->advance(chain, &job, batch->work);
    for (size_t index = 0; index < batch->count; index++) {
        safe &= !batch->results[index].underflow;
    }
    return safe;
}

static int multiply_chunk(void *context, size_t index, int worker)
{
    const struct gp_hmm_sweep *sweep = context;
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t stride = (size_t)sweep->chain->stride;
    struct gp_extended *product = plan->matrices + index * stride * stride;
    struct batch batch = {.sweep = sweep, .work = gp_hmm_engine_work(sweep->engine, worker)};
    struct gp_hmm_chunk rest = plan->chunks[index];
    double part = MIN_PART;
    for (size_t entry = 0; entry < stride * stride; entry++) {
        product[entry] = gp_extend(entry % (stride + 1) == 0, 0);
        batch.vectors[entry] = gp_to_double(product[entry], -GP_HMM_TOP);
    }
    plan->results[index].power = 0;
    while (rest.length > 0) {
        const bool safe = run_batch(&batch, &rest, (uint32_t)part / GP_HMM_BLOCK * GP_HMM_BLOCK);
        part = safe ? fmin(part * 1.03, MAX_PART) : fmax(part / 2, MIN_PART);
        for (size_t first = 0; first < batch.count; first += (size_t)sweep->chain->states) {
            append_part(&batch, first, product, &plan->results[index].power);
        }
    }
    return GP_OK;
}

int gp_hmm_transfer_matrices(const struct gp_hmm_sweep *sweep)
{
    return gp_parallel_for(sweep->engine->plan.count, multiply_chunk, (void *)sweep);
}
