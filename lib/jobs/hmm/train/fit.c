#include "lib/jobs/hmm/train/fit.h"

#include "kernels/common/exact_sum.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/hmm/train/counts.h"

#include <inttypes.h>

struct outcome {
    double likelihood;
    uint64_t iterations;
    bool has_converged;
    enum gp_hmm_collapse collapse;
};

struct trainer {
    const struct gp_hmm_training *training;
    struct gp_hmm_model *model;
    struct gp_hmm_model previous;
    struct gp_hmm_model best;
    struct gp_hmm_sink sink;
    struct gp_hmm_engine engine;
    struct gp_hmm_counts counts;
    struct gp_hmm_rules rules;
    struct gp_progress progress;
    double passes;
};

static int count_once(struct trainer *trainer)
{
    gp_hmm_counts_free(&trainer->counts);
    return gp_hmm_count(&trainer->counts, &trainer->engine, &trainer->sink.data);
}

static int sum_likelihoods(const struct gp_hmm_data *data, double *likelihood)
{
    uint64_t sum[GP_EXACT_WORDS] = {0};
    for (size_t index = 0; index < data->count; index++) {
        if (data->sequences[index].outcome == -INFINITY) {
            return gp_hmm_data_impossible(data, index);
        }
        gp_exact_add(sum, data->sequences[index].outcome);
        if (index % GP_EXACT_MAX_TERMS == 0) {
            gp_exact_carry(sum);
        }
    }
    *likelihood = gp_exact_value(sum);
    return GP_OK;
}

static int e_step(struct trainer *trainer, double *likelihood)
{
    const struct gp_hmm_data *data = &trainer->sink.data;
    const double likely_passes = fmax(fmin(trainer->progress.total, 30), ++trainer->passes);
    GP_TRY(gp_hmm_engine_refresh(&trainer->engine));
    GP_TRY(gp_hmm_engine_choose(&trainer->engine, likely_passes * (double)data->length));
    const int status = count_once(trainer);
    if (status != GP_OK) {
        GP_TRY(gp_hmm_engine_fall_back(&trainer->engine, status));
        GP_TRY(count_once(trainer));
    }
    GP_TRY(sum_likelihoods(data, likelihood));
    gp_progress_update(&trainer->progress, trainer->passes);
    return GP_OK;
}

/* Only the first update can really lower the likelihood, if the starting rows summed to more than
 * 1. A later fall is rounding, and the model before it is kept. */
static int train(struct trainer *trainer, struct outcome *outcome)
{
    const struct gp_hmm_training *training = trainer->training;
    *outcome = (struct outcome){0};
    GP_TRY(e_step(trainer, &outcome->likelihood));
    gp_verbose("iteration 0: loglik %s", gp_show(outcome->likelihood).text);
    while (outcome->iterations < training->iterations && !outcome->has_converged) {
        double likelihood = 0;
        gp_hmm_model_copy(&trainer->previous, trainer->model);
        GP_TRY(
            gp_hmm_maximize(&trainer->counts, trainer->model, &trainer->rules, &outcome->collapse));
        GP_TRY(e_step(trainer, &likelihood));
        const double gain = likelihood - outcome->likelihood;
        outcome->has_converged =
            training->tolerance > 0 &&
            (outcome->iterations ? gain : fabs(gain)) <= training->tolerance * fabs(likelihood);
        if (outcome->has_converged && gain < 0) {
            gp_hmm_model_copy(trainer->model, &trainer->previous);
            break;
        }
        outcome->likelihood = likelihood;
        gp_verbose("iteration %" PRIu64 ": loglik %s", ++outcome->iterations,
                   gp_show(likelihood).text);
    }
    return GP_OK;
}

static int start_at_random(struct trainer *trainer, uint64_t restart)
{
    return gp_hmm_start_at_random(
        trainer->model, &trainer->sink.data, &trainer->rules,
        gp_random_key(trainer->training->seed, GP_DOMAIN_HMM_FIT, restart));
}

/* A fit with a spurious state owes its likelihood to a floor, so any other fit beats it. */
static int restart(struct trainer *trainer, struct outcome *best)
{
    for (uint64_t index = 1; index < trainer->training->restarts; index++) {
        struct outcome outcome;
        gp_hmm_model_copy(&trainer->best, trainer->model);
        gp_verbose("start %" PRIu64, index + 1);
        GP_TRY(start_at_random(trainer, index));
        GP_TRY(train(trainer, &outcome));
        const bool best_is_spurious = best->collapse == GP_HMM_SPURIOUS_STATE;
        if ((outcome.collapse == GP_HMM_SPURIOUS_STATE) == best_is_spurious
                ? outcome.likelihood > best->likelihood
                : best_is_spurious) {
            *best = outcome;
        } else {
            gp_hmm_model_copy(trainer->model, &trainer->best);
        }
    }
    return GP_OK;
}

/* The comments come last, where UMDHMM's own programs never look. */
static int write_result(const struct trainer *trainer, const struct outcome *outcome)
{
    const struct gp_hmm_training *training = trainer->training;
    struct gp_text_writer writer;
    if (outcome->collapse != GP_HMM_NO_COLLAPSE) {
        gp_note(
            "a state has settled on one value, so its variance was held above 0; try fewer states");
    }
    if (!outcome->has_converged && training->tolerance > 0 && training->iterations > 0) {
        gp_note("not converged after %" PRIu64 " iteration%s; see -n and --tol",
                outcome->iterations, gp_plural(outcome->iterations));
    }
    gp_text_writer_stdout(&writer);
    gp_hmm_model_write(trainer->model, &writer);
    gp_text_writer_print(&writer, "# loglik %s\n# iterations %" PRIu64 "\n",
                         gp_show(outcome->likelihood).text, outcome->iterations);
    if (training->restarts > 0) {
        gp_text_writer_print(&writer, "# seed %" PRIu64 "\n", training->seed);
    }
    return gp_text_writer_close(&writer);
}

static int run(struct trainer *trainer, const struct gp_hmm_source *source)
{
    const struct gp_hmm_training *training = trainer->training;
    struct gp_hmm_model *model = trainer->model;
    struct outcome outcome;
    GP_TRY(gp_hmm_read(source, model, &trainer->sink));
    if ((trainer->sink.data.length == 0 && training->iterations > 0) ||
        (training->restarts > 0 && model->blocks->size == 0)) {
        return GP_FAIL("there are no observations to train on");
    }
    GP_TRY(gp_hmm_survey(model, &trainer->sink.data, &trainer->rules.columns));
    if (training->restarts > 0) {
        GP_TRY(gp_hmm_model_allocate(model));
        GP_TRY(start_at_random(trainer, 0));
    }
    GP_TRY(gp_hmm_model_clone(&trainer->previous, model));
    GP_TRY(training->restarts > 1 ? gp_hmm_model_clone(&trainer->best, model) : GP_OK);
    GP_TRY(gp_hmm_engine_open(&trainer->engine, model, GP_HMM_TRAINING));
    trainer->progress = gp_progress_start("iterations", ((double)training->iterations + 1) *
                                                            fmax((double)training->restarts, 1));
    GP_TRY(train(trainer, &outcome));
    GP_TRY(restart(trainer, &outcome));
    gp_hmm_engine_report(&trainer->engine, trainer->passes * (double)trainer->sink.data.length);
    gp_progress_clear();
    return write_result(trainer, &outcome);
}

int gp_hmm_fit(struct gp_hmm_model *model, const struct gp_hmm_source *source,
               const struct gp_hmm_training *training)
{
    struct trainer trainer = {
        .training = training, .model = model, .rules = {.min_variance = training->min_variance}};
    const int status = run(&trainer, source);
    gp_hmm_counts_free(&trainer.counts);
    gp_hmm_engine_close(&trainer.engine);
    gp_hmm_data_free(&trainer.sink.data);
    gp_hmm_model_free(&trainer.previous);
    gp_hmm_model_free(&trainer.best);
    free(trainer.rules.columns);
    return status;
}
