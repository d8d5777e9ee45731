/* The matrix of a run of steps, for a model with few states. Row i of a stretch's matrix is the run
 * that starts from state i alone. Stretches are kept short enough for plain doubles, and joined
 * with exponents. */
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/sweep.h"

enum { MOST = GP_HMM_FEW_STATES, ROWS = 64, SHORTEST = 16, LONGEST = 4096 };

struct batch {
    const struct gp_hmm_sweep *sweep;
    double *work;
    struct gp_hmm_run runs[ROWS];
    struct gp_hmm_result results[ROWS];
    double vectors[(MOST + ROWS) * MOST]; /* the unit vectors, then each run's last */
    size_t count;
};

/* Writes a run's last vector. Returns its power. */
static double finish_row(struct batch *batch, size_t index, struct gp_wide *row)
{
    const struct gp_hmm_chain *chain = batch->sweep->chain;
    const struct gp_hmm_run run = batch->runs[index];
    const bool unsafe = batch->results[index].unsafe;
    const double *vector = batch->vectors + (size_t)(unsafe ? run.from : run.to) * chain->stride;
    struct gp_hmm_state state = {unsafe ? 0 : batch->results[index].power, row};
    for (int to = 0; to < chain->states; to++) {
        row[to] = gp_widen(vector[to], -GP_HMM_TOP);
    }
    if (unsafe) {
        GP_SIMD_CHOOSE(gp_hmm_careful)
            ->advance(chain, batch->sweep->steps, run, &state, &(struct gp_hmm_trail){0},
                      batch->work);
    }
    return state.power;
}

/* Multiplies the product by the matrix whose rows are the runs from `first`. */
static void join(struct batch *batch, size_t first, struct gp_wide *product, double *power)
{
    const int states = batch->sweep->chain->states;
    const int stride = batch->sweep->chain->stride;
    struct gp_wide matrix[MOST * MOST];
    double powers[MOST];
    double top = -INFINITY;
    for (int from = 0; from < states; from++) {
        powers[from] = finish_row(batch, first + from, matrix + from * stride);
        top = gp_larger(powers[from], top);
    }
    *power += top;
    for (int from = 0; from < stride; from++) {
        for (int to = 0; to < stride; to++) {
            struct gp_wide *entry = &matrix[from * stride + to];
            *entry = from < states && to < states
                         ? (struct gp_wide){entry->mantissa, entry->exponent + (powers[from] - top)}
                         : gp_widen(0, 0);
        }
    }
    for (int row = 0; row < states; row++) {
        gp_hmm_multiply_vector(product + row * stride, matrix, stride);
    }
}

/* Takes stretches off the front of `rest`. Returns whether all were safe. */
static bool run_batch(struct batch *batch, struct gp_hmm_run *rest, uint32_t stretch)
{
    const struct gp_hmm_chain *chain = batch->sweep->chain;
    bool safe = true;
    for (batch->count = 0; rest->length > 0 && batch->count + chain->states <= ROWS;) {
        const uint32_t length = rest->length < stretch ? rest->length : stretch;
        for (int from = 0; from < chain->states; from++, batch->count++) {
            batch->runs[batch->count] =
                (struct gp_hmm_run){rest->first, length, from, MOST + (int)batch->count};
        }
        rest->first += (uint32_t)chain->direction * length;
        rest->length -= length;
    }
    const struct gp_hmm_job job = {batch->sweep->steps, batch->runs,    batch->count,
                                   batch->vectors,      batch->results, {0}};
    gp_hmm_sweep_lanes(batch->sweep)->advance(chain, &job, batch->work);
    for (size_t index = 0; index < batch->count; index++) {
        safe &= !batch->results[index].unsafe;
    }
    return safe;
}

static int multiply_run(void *context, size_t index, int worker)
{
    const struct gp_hmm_sweep *sweep = context;
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t stride = (size_t)sweep->chain->stride;
    struct gp_wide *product = plan->products + index * stride * stride;
    struct batch batch = {.sweep = sweep, .work = gp_hmm_engine_work(sweep->engine, worker)};
    struct gp_hmm_run rest = plan->runs[index];
    double stretch = SHORTEST;
    for (size_t entry = 0; entry < stride * stride; entry++) {
        product[entry] = gp_widen(entry % (stride + 1) == 0, 0);
        batch.vectors[entry] = gp_narrow(product[entry], -GP_HMM_TOP);
    }
    plan->results[index].power = 0;
    while (rest.length > 0) {
        const bool safe = run_batch(&batch, &rest, (uint32_t)stretch / GP_HMM_BLOCK * GP_HMM_BLOCK);
        stretch = safe ? fmin(stretch * 1.03, LONGEST) : fmax(stretch / 2, SHORTEST);
        for (size_t first = 0; first < batch.count; first += (size_t)sweep->chain->states) {
            join(&batch, first, product, &plan->results[index].power);
        }
    }
    return GP_OK;
}

int gp_hmm_multiply_out(const struct gp_hmm_sweep *sweep)
{
    return gp_parallel_for(sweep->engine->plan.count, multiply_run, (void *)sweep);
}
