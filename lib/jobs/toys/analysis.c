#include "lib/jobs/toys/analysis.h"

#include "lib/base/numbers/format.h"

#include <inttypes.h>

enum { DEFAULT_WIDEST = 20 };

int gp_toy_analysis_read(struct gp_toy_analysis *analysis, const struct gp_toy_sources *sources,
                         enum gp_toy_observation observation)
{
    const struct gp_read_request input = gp_main_input(&analysis->command->common);
    struct gp_toy_model *model = &analysis->model;
    struct gp_toy_question *question = &analysis->question;
    GP_TRY(gp_toy_model_read(model, sources, &input, observation));
    if (question->narrowest == 0) {
        question->narrowest = 1;
        question->widest =
            (model->bins + 1) / 2 < DEFAULT_WIDEST ? (model->bins + 1) / 2 : DEFAULT_WIDEST;
    }
    analysis->engine.seed = analysis->command->common.seed;
    analysis->effort.shard = analysis->command->common.shard;
    const bool is_ratio = question->statistic == GP_LLR || question->statistic == GP_FITMU;
    return is_ratio ? gp_toy_model_keep_signal_bins(model) : GP_OK;
}

void gp_toy_analysis_close(struct gp_toy_analysis *analysis)
{
    gp_toy_engine_close(&analysis->engine);
    gp_toy_model_free(&analysis->model);
}

int gp_toy_observe(const struct gp_toy_model *model, const struct gp_toy_question *question,
                   double *value)
{
    struct gp_toy_simulation simulation;
    const int status = gp_toy_open(&simulation, model, question);
    *value = status == GP_OK ? gp_toy_evaluate(&simulation, model->observed) : NAN;
    gp_toy_close(&simulation);
    return status;
}

bool gp_toy_is_impossible(const struct gp_toy_model *model, const double *counts, double value)
{
    for (uint32_t bin = 0; value == INFINITY && bin < model->bins; bin++) {
        if (counts[bin] > 0 && model->background.counts[bin] == 0) {
            return true;
        }
    }
    return false;
}

int gp_toy_check_explicable(const struct gp_toy_model *model)
{
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        if (model->observed[bin] > 0 &&
            model->background.counts[bin] + model->signal.counts[bin] == 0) {
            return GP_FAIL("bin %" PRIu32
                           " has a count but neither background nor signal, so no strength fits",
                           model->given_places[bin] + 1);
        }
    }
    return GP_OK;
}

struct gp_partial gp_toy_start_partial(const struct gp_toy_analysis *analysis)
{
    const struct gp_toy_question *question = &analysis->question;
    struct gp_partial partial =
        gp_partial_start("gptoys", GP_TOY_SAMPLER_VERSION, &analysis->command->common);
    gp_partial_describe(&partial, "seed", "%" PRIu64, analysis->engine.seed);
    gp_partial_describe(&partial, "toys", "%" PRIu64, analysis->effort.toys);
    gp_partial_describe(&partial, "statistic", "%s", gp_toy_statistic_names[question->statistic]);
    gp_partial_describe(&partial, "bins", "%" PRIu32, analysis->model.given_bins);
    gp_partial_describe(&partial, "inputs", "%" PRIu32, gp_toy_model_digest(&analysis->model));
    gp_partial_describe(&partial, "strength", "%s", gp_show(question->truth).text);
    gp_partial_describe(&partial, "windows", "%" PRIu32 ":%" PRIu32, question->narrowest,
                        question->widest);
    return partial;
}
