#include "lib/jobs/hmm/train/baum_welch.h"

#include "kernels/common/exact_sum.h"
#include "lib/base/interrupt.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/hmm/train/parameters.h"

#include <inttypes.h>

int gp_hmm_trainer_open(struct gp_hmm_trainer *trainer, struct gp_hmm_model *model)
{
    trainer->model = model;
    GP_TRY(gp_hmm_model_clone(&trainer->previous, model));
    return gp_hmm_engine_open(&trainer->engine, model, GP_HMM_TRAINING);
}

void gp_hmm_trainer_close(struct gp_hmm_trainer *trainer)
{
    gp_hmm_counts_free(&trainer->counts);
    gp_hmm_engine_close(&trainer->engine);
    gp_hmm_model_free(&trainer->previous);
}

static int count_once(struct gp_hmm_trainer *trainer, struct gp_hmm_data *data)
{
    gp_hmm_counts_free(&trainer->counts);
    gp_progress_enter(&trainer->progress, trainer->progress_done,
                      trainer->progress_done + (double)data->length);
    const int status = gp_hmm_count(&trainer->counts, &trainer->engine, data);
    gp_progress_leave(&trainer->progress);
    return status;
}

static double sum_likelihoods(const struct gp_hmm_data *data)
{
    uint64_t sum[GP_EXACT_WORDS] = {0};
    for (size_t index = 0; index < data->count; index++) {
        if (data->sequences[index].outcome == -INFINITY) {
            return -INFINITY;
        }
        gp_exact_add(sum, data->sequences[index].outcome);
        if (index % GP_EXACT_MAX_TERMS == 0) {
            gp_exact_carry(sum);
        }
    }
    return gp_exact_value(sum);
}

static int e_step(struct gp_hmm_trainer *trainer, const struct gp_hmm_run *run,
                  struct gp_hmm_outcome *outcome)
{
    trainer->steps_done += (double)run->data->length;
    GP_TRY(gp_hmm_engine_refresh(&trainer->engine));
    GP_TRY(
        gp_hmm_engine_choose(&trainer->engine, fmax(trainer->steps_expected, trainer->steps_done)));
    const int status = count_once(trainer, run->data);
    if (status != GP_OK) {
        GP_TRY(gp_hmm_engine_fall_back(&trainer->engine, status));
        GP_TRY(count_once(trainer, run->data));
    }
    trainer->progress_done += (double)run->data->length;
    outcome->likelihood = sum_likelihoods(run->data);
    outcome->objective = outcome->likelihood + gp_hmm_log_prior(trainer->model, &run->rules);
    return GP_OK;
}

/* Only the first update can really lose, if the starting rows summed to more than 1 or a variance
 * was below the least. A later loss is rounding, and is undone. So is an update that is cut short.
 */
static int update(struct gp_hmm_trainer *trainer, const struct gp_hmm_run *run,
                  struct gp_hmm_outcome *outcome)
{
    struct gp_hmm_outcome next = {.iterations = outcome->iterations + 1};
    gp_hmm_model_copy(&trainer->previous, trainer->model);
    int status = gp_hmm_maximize(&trainer->counts, trainer->model, &run->rules, &next.collapse);
    if (status == GP_OK) {
        status = e_step(trainer, run, &next);
    }
    const double gain = next.objective - outcome->objective;
    const bool is_first = outcome->iterations == 0;
    next.has_converged = status == GP_OK && run->tolerance > 0 &&
                         (is_first ? fabs(gain) : gain) <= run->tolerance * fabs(next.likelihood);
    if (status != GP_OK ||
        (next.has_converged && gain < 0 && !(is_first && run->rules.min_variance > 0))) {
        gp_hmm_model_copy(trainer->model, &trainer->previous);
        outcome->has_converged = next.has_converged;
        outcome->collapse = next.collapse > outcome->collapse ? next.collapse : outcome->collapse;
    } else {
        *outcome = next;
    }
    return status;
}

static int iterate(struct gp_hmm_trainer *trainer, const struct gp_hmm_run *run,
                   struct gp_hmm_outcome *outcome)
{
    GP_TRY(e_step(trainer, run, outcome));
    for (uint64_t iteration = 0; outcome->iterations == iteration; iteration++) {
        if (run->is_logged) {
            gp_verbose("iteration %" PRIu64 ": loglik %s", iteration,
                       gp_show(outcome->likelihood).text);
        }
        if (iteration < run->iterations && !outcome->has_converged &&
            outcome->likelihood > -INFINITY) {
            GP_TRY(gp_interrupted() ? GP_INTERRUPTED : update(trainer, run, outcome));
        }
    }
    return GP_OK;
}

int gp_hmm_train(struct gp_hmm_trainer *trainer, const struct gp_hmm_run *run,
                 struct gp_hmm_outcome *outcome)
{
    const double progress_at_end =
        trainer->progress_done + ((double)run->iterations + 1) * (double)run->data->length;
    *outcome = (struct gp_hmm_outcome){.likelihood = NAN, .objective = NAN};
    const int status = iterate(trainer, run, outcome);
    trainer->progress_done = progress_at_end;
    return status == GP_INTERRUPTED ? GP_OK : status;
}
