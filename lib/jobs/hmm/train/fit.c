#include "lib/jobs/hmm/train/fit.h"

#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/hmm/train/baum_welch.h"
#include "lib/jobs/hmm/train/diagnostics.h"
#include "lib/jobs/hmm/train/guess.h"
#include "lib/jobs/hmm/train/parameters.h"
#include "lib/jobs/hmm/train/subsample.h"

#include <inttypes.h>

enum {
    MIN_TRIAL_ITERATIONS = 15,
    MAX_TRIAL_ITERATIONS = 100,
    SPARE_STARTS = 3,  /* beyond those asked for, while every fit has a spurious state */
    LIKELY_PASSES = 30 /* over the data, for the choice of device */
};

/* In multiplications. */
#define TRIAL_WORK 4e7

/* Keeps moves that a trial has no use for from sinking to where they need the slow extended range.
 */
#define TRIAL_PSEUDOCOUNT 1e-6

/* The share of a guess that stays in what its trial makes of it, so that nothing is stuck at 0. */
#define GUESS_SHARE 1e-6

/* The best of the models that were offered so far. */
struct champion {
    struct gp_hmm_model model;
    struct gp_hmm_outcome outcome;
    bool exists;
};

struct job {
    const struct gp_hmm_training *training;
    struct gp_hmm_model *model;
    struct gp_hmm_sink sink;
    struct gp_hmm_data subsample;
    struct gp_hmm_trainer trainer;
    struct gp_hmm_run full;
    struct gp_hmm_run trial;
    struct gp_hmm_model guess;
    struct champion best_guess;
    struct champion best_fit;
    struct gp_hmm_outcome outcome;
    size_t parameters;
    bool is_seeded;
};

/* A spurious state owes its likelihood to the floor under its variance, so any fit without one
 * wins. */
static int offer(struct champion *champion, const struct gp_hmm_model *model,
                 const struct gp_hmm_outcome *outcome)
{
    const bool is_spurious = outcome->collapse == GP_HMM_SPURIOUS_STATE;
    const bool is_better = is_spurious == (champion->outcome.collapse == GP_HMM_SPURIOUS_STATE)
                               ? outcome->objective > champion->outcome.objective
                               : !is_spurious && !isnan(outcome->objective);
    if (champion->exists && !is_better) {
        return GP_OK;
    }
    GP_TRY(champion->model.states ? GP_OK : gp_hmm_model_clone(&champion->model, model));
    gp_hmm_model_copy(&champion->model, model);
    champion->outcome = *outcome;
    champion->exists = true;
    return GP_OK;
}

static int train(struct job *job, const struct gp_hmm_run *run, struct gp_hmm_outcome *outcome)
{
    GP_TRY(job->trainer.model ? GP_OK : gp_hmm_trainer_open(&job->trainer, job->model));
    job->trainer.engine.training_length = job->full.data->length;
    return gp_hmm_train(&job->trainer, run, outcome);
}

/* Gives each kind of guess a few updates, and leaves the model that does best. */
static int try_guesses(struct job *job, uint64_t key)
{
    job->best_guess.exists = false;
    for (size_t kind = 0; kind < GP_HMM_GUESS_KINDS && (kind == 0 || !gp_interrupted()); kind++) {
        struct gp_hmm_outcome outcome;
        GP_TRY(gp_hmm_guess(job->model, job->trial.data, &job->trial.rules, kind, key));
        gp_hmm_model_copy(&job->guess, job->model);
        GP_TRY(train(job, &job->trial, &outcome));
        gp_verbose("guess %zu: loglik %s", kind + 1, gp_show(outcome.likelihood).text);
        gp_hmm_blend(job->model, &job->guess, GUESS_SHARE);
        GP_TRY(offer(&job->best_guess, job->model, &outcome));
    }
    gp_hmm_model_copy(job->model, &job->best_guess.model);
    return GP_OK;
}

/* The best maximum may be slow to show, so every second start takes one guess without a trial. */
static int make_start(struct job *job, uint64_t index)
{
    const uint64_t key = gp_random_key(job->training->seed, GP_DOMAIN_HMM_FIT, index);
    struct gp_hmm_outcome outcome;
    gp_verbose("start %" PRIu64, index + 1);
    GP_TRY(index % 2 == 0 && job->model->states > 1
               ? try_guesses(job, key)
               : gp_hmm_guess(job->model, job->trial.data, &job->trial.rules,
                              key % GP_HMM_GUESS_KINDS, key));
    GP_TRY(train(job, &job->full, &outcome));
    return offer(&job->best_fit, job->model, &outcome);
}

/* Updates may creep along a plateau for long, so trials are longer where they cost little. */
static uint64_t trial_iterations(const struct job *job)
{
    const double states = (double)job->model->states;
    const double work =
        (double)job->trial.data->length * states * (states + 8 * (double)job->trial.data->width);
    const double affordable =
        fmin(fmax(TRIAL_WORK / work, MIN_TRIAL_ITERATIONS), MAX_TRIAL_ITERATIONS);
    return (uint64_t)fmin(affordable, (double)job->full.iterations);
}

/* Trials leave pi uniform: from one sequence it soon goes to 0 or 1, which would tie the first step
 * to a state that has not yet found its place. */
static int plan_trials(struct job *job)
{
    const uint64_t trials = (job->training->restarts + 1) / 2 * GP_HMM_GUESS_KINDS;
    GP_TRY(gp_hmm_subsample(&job->subsample, job->full.data, job->model));
    job->trial = job->full;
    job->trial.data = job->subsample.length ? &job->subsample : job->full.data;
    job->trial.iterations = trial_iterations(job);
    job->trial.rules.fixes_initial = true;
    job->trial.rules.pseudocount = fmax(job->full.rules.pseudocount, TRIAL_PSEUDOCOUNT);
    job->trial.is_logged = false;
    job->trainer.progress.total *= (double)job->training->restarts;
    job->trainer.progress.total +=
        (double)trials * (double)((job->trial.iterations + 1) * job->trial.data->length);
    job->trainer.steps_expected = fmin(
        job->trainer.progress.total, job->trainer.steps_expected * (double)job->training->restarts);
    return gp_hmm_model_clone(&job->guess, job->model);
}

static int fit_from_guesses(struct job *job)
{
    uint64_t starts = 0;
    bool wants_more = true;
    GP_TRY(plan_trials(job));
    while (wants_more) {
        GP_TRY(make_start(job, starts++));
        const bool is_spurious = job->best_fit.outcome.collapse == GP_HMM_SPURIOUS_STATE;
        wants_more =
            !gp_interrupted() && (starts < job->training->restarts ||
                                  (is_spurious && starts - job->training->restarts < SPARE_STARTS));
    }
    gp_hmm_model_copy(job->model, &job->best_fit.model);
    job->outcome = job->best_fit.outcome;
    job->is_seeded = true;
    return gp_hmm_sort_states(job->model, &job->guess);
}

static int fit_from_labels(struct job *job)
{
    enum gp_hmm_collapse collapse = GP_HMM_NO_COLLAPSE;
    /* Only mixtures need a random start. Without one, not even the rounding follows the seed. */
    job->is_seeded = gp_hmm_model_has(job->model, GP_HMM_MIXTURE);
    const uint64_t key =
        gp_random_key(job->is_seeded ? job->training->seed : 0, GP_DOMAIN_HMM_FIT, 0);
    GP_TRY(gp_hmm_count_labels(job->model, job->full.data, &job->full.rules, key, &collapse));
    GP_TRY(train(job, &job->full, &job->outcome));
    job->outcome.collapse = collapse;
    return GP_OK;
}

static int fit_from_model(struct job *job)
{
    const struct gp_hmm_data *data = job->full.data;
    GP_TRY(train(job, &job->full, &job->outcome));
    for (size_t index = 0; index < data->count && job->outcome.likelihood == -INFINITY; index++) {
        GP_TRY(data->sequences[index].outcome == -INFINITY ? gp_hmm_data_impossible(data, index)
                                                           : GP_OK);
    }
    return GP_OK;
}

static size_t count_observed(const struct gp_hmm_model *model, const struct gp_hmm_data *data,
                             const struct gp_hmm_column *columns)
{
    size_t count = 0;
    for (size_t column = 0; column < data->width; column++) {
        if (columns[column].observed == (double)data->length) {
            return data->length;
        }
    }
    for (size_t step = 0; step < data->length; step++) {
        count += gp_hmm_step_is_observed(model, data, step);
    }
    return count;
}

static void note_doubts(const struct job *job)
{
    const struct gp_hmm_outcome *outcome = &job->outcome;
    if (outcome->collapse != GP_HMM_NO_COLLAPSE) {
        gp_note("a state has settled on one value, so its variance was held above 0, on which "
                "loglik, aic and bic depend; %s",
                outcome->collapse == GP_HMM_SPURIOUS_STATE ? "try fewer states, or --min-var"
                                                           : "see --min-var");
    }
    if (!outcome->has_converged && job->full.tolerance > 0 && job->full.iterations > 0 &&
        !gp_interrupted()) {
        gp_note("not converged after %" PRIu64 " iteration%s; see -n and --tol",
                outcome->iterations, gp_plural(outcome->iterations));
    }
}

/* The comments come last, where UMDHMM's own programs never look. */
static int write_result(const struct job *job, size_t observed)
{
    const double deviance = -2 * job->outcome.likelihood;
    const double parameters = (double)job->parameters;
    struct gp_text_writer writer;
    gp_text_writer_stdout(&writer);
    gp_hmm_model_write(job->model, &writer);
    gp_text_writer_print(&writer, "# loglik %s\n# iterations %" PRIu64 "\n",
                         gp_show(job->outcome.likelihood).text, job->outcome.iterations);
    if (job->is_seeded) {
        gp_text_writer_print(&writer, "# seed %" PRIu64 "\n", job->training->seed);
    }
    gp_text_writer_print(&writer, "# parameters %zu\n# aic %s\n# bic %s\n", job->parameters,
                         gp_show(deviance + 2 * parameters).text,
                         gp_show(deviance + parameters * gp_log(fmax((double)observed, 1))).text);
    return gp_text_writer_close(&writer);
}

static int run(struct job *job, const struct gp_hmm_source *source)
{
    const struct gp_hmm_training *training = job->training;
    struct gp_hmm_model *model = job->model;
    struct gp_hmm_data *data = &job->sink.data;
    const bool has_start = training->restarts == 0 && !source->has_labels;
    GP_TRY(gp_hmm_read(source, model, &job->sink));
    job->full = (struct gp_hmm_run){.data = data,
                                    .rules = training->rules,
                                    .iterations = source->has_labels ? 0 : training->iterations,
                                    .tolerance = training->tolerance,
                                    .is_logged = true};
    GP_TRY(gp_hmm_survey(model, data, &job->full.rules.columns));
    const size_t observed = count_observed(model, data, job->full.rules.columns);
    if (has_start ? data->length == 0 && training->iterations > 0 : observed == 0) {
        return GP_FAIL("there are no observations to train on");
    }
    if (model->states == 0) {
        return GP_FAIL("no step has a label");
    }
    GP_TRY(observed ? gp_hmm_note_data(model, data, job->full.rules.columns) : GP_OK);

    if (!has_start) {
        /* With no start model, no parameter is held at 0 or 1. */
        GP_TRY(gp_hmm_model_allocate(model));
        gp_hmm_fill(model, 0.5);
    }
    job->parameters = gp_hmm_count_free(model, &job->full.rules);
    const double passes = (double)job->full.iterations + 1;
    job->trainer.progress = gp_progress_start("steps", passes * (double)data->length);
    job->trainer.steps_expected = fmin(passes, LIKELY_PASSES) * (double)data->length;
    gp_interrupt_catch();
    GP_TRY(has_start            ? fit_from_model(job)
           : source->has_labels ? fit_from_labels(job)
                                : fit_from_guesses(job));
    gp_hmm_engine_report(&job->trainer.engine, job->trainer.steps_done);
    gp_progress_clear();
    note_doubts(job);
    return gp_interrupt_status(write_result(job, observed),
                               "after %" PRIu64 " update%s; the model is the best so far",
                               job->outcome.iterations, gp_plural(job->outcome.iterations));
}

int gp_hmm_fit(struct gp_hmm_model *model, const struct gp_hmm_source *source,
               const struct gp_hmm_training *training)
{
    struct job job = {.training = training, .model = model};
    const int status = run(&job, source);
    gp_hmm_trainer_close(&job.trainer);
    gp_hmm_data_free(&job.sink.data);
    gp_hmm_data_free(&job.subsample);
    gp_hmm_model_free(&job.guess);
    gp_hmm_model_free(&job.best_guess.model);
    gp_hmm_model_free(&job.best_fit.model);
    free(job.full.rules.columns);
    return status;
}
