/* Refits toys on the CPU, one to a lane. Fits take different numbers of iterations, so a lane that
 * finishes takes the next toy at once. */
#include "kernels/toys/refit_toy.h"

/* A vector of toys that are drawn and wait for a lane. */
struct queue {
    gp_reals *data;
    uint64_t first;
    uint64_t next;
    uint64_t end;
};

static __attribute__((noinline)) bool
draw_more(const struct gp_refit_job *job, const struct gp_refit_batch *batch, struct queue *queue)
{
    const uint64_t first = __atomic_fetch_add(batch->taken, GP_LANES, __ATOMIC_RELAXED);
    if (first >= batch->count) {
        return false;
    }
    queue->first = first;
    queue->next = first;
    queue->end = first + GP_LANES < batch->count ? first + GP_LANES : batch->count;
    const gp_reals weights = gp_vector_refit_draw(job, batch->first + first, queue->data, 1);
    for (uint64_t toy = first; job->components > 1 && toy < queue->end; toy++) {
        batch->weights[toy] = weights[toy - first];
    }
    return true;
}

static bool refill_lane(const struct gp_refit_job *job, const struct gp_refit_batch *batch,
                        struct queue *queue, double *lane_data, struct gp_refit_toy *toy)
{
    if (queue->next == queue->end && !draw_more(job, batch, queue)) {
        return false;
    }
    const double *drawn = (const double *)queue->data + (queue->next - queue->first);
    const size_t size = job->plan.bin_count + job->plan.parameter_count;
    for (size_t item = 0; item < size; item++) {
        lane_data[item * GP_LANES] = drawn[item * GP_LANES];
    }
    gp_refit_begin(job, toy, queue->next++);
    return true;
}

static __attribute__((noinline)) struct gp_vector_fit_outcome
iterate(const struct gp_refit_job *job, const struct gp_refit_toy *toys, gp_reals *work)
{
    /* A copy, since the compiler must assume that any store to the workspace changes the job. */
    const struct gp_fit_plan plan = job->plan;
    struct gp_vector_fit_request request = {0};
    for (int lane = 0; lane < GP_LANES; lane++) {
        request.origin[lane] = toys[lane].fit.request.origin;
        request.step[lane] = toys[lane].fit.request.step;
        request.damping[lane] = toys[lane].fit.request.damping;
        request.barrier[lane] = toys[lane].fit.request.barrier;
        request.low[lane] = toys[lane].fit.request.low;
        request.high[lane] = toys[lane].fit.request.high;
    }
    gp_vector_fit_iterate(&plan, job->start, work, &request);
    return gp_vector_fit_sum_up(&plan, work);
}

static struct gp_fit_outcome lane_outcome(const struct gp_vector_fit_outcome *all, int lane)
{
    return (struct gp_fit_outcome){.nll = all->nll[lane],
                                   .first_bound = all->first_bound[lane],
                                   .decrement = all->decrement[lane],
                                   .shrinkage = all->shrinkage[lane],
                                   .growth = all->growth[lane],
                                   .poi = all->poi[lane],
                                   .poi_step = all->poi_step[lane],
                                   .poi_slope = all->poi_slope[lane]};
}

static void fit(const struct gp_refit_job *job, const struct gp_refit_batch *batch, double *memory)
{
    gp_reals *work = (gp_reals *)memory;
    double *data = (double *)(work + job->plan.at.data);
    struct queue queue = {.data = work + job->plan.at.size};
    struct gp_refit_toy toys[GP_LANES];
    bool is_busy[GP_LANES] = {false};
    for (;;) {
        bool any_busy = false;
        for (int lane = 0; lane < GP_LANES; lane++) {
            if (!is_busy[lane]) {
                /* With no toy left, the lane idles at the start. */
                gp_refit_begin(job, &toys[lane], 0);
                is_busy[lane] = refill_lane(job, batch, &queue, data + lane, &toys[lane]);
            }
            any_busy |= is_busy[lane];
        }
        if (!any_busy) {
            return;
        }
        const struct gp_vector_fit_outcome outcomes = iterate(job, toys, work);
        for (int lane = 0; lane < GP_LANES; lane++) {
            const struct gp_fit_outcome outcome = lane_outcome(&outcomes, lane);
            is_busy[lane] = is_busy[lane] && gp_refit_advance(job, batch, &toys[lane], &outcome);
        }
    }
}

const struct gp_refit_kernels GP_SIMD_TABLE(gp_refit_kernels) = {GP_LANES, fit};
