#include "lib/jobs/toys/analysis.h"

#include "kernels/toys/statistic.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/toys/alias_tables.h"

#include <inttypes.h>

enum { DEFAULT_MAX_WIDTH = 20 };

int gp_toy_analysis_read(struct gp_toy_analysis *analysis, const struct gp_table_sources *sources,
                         enum gp_observation observation)
{
    const struct gp_read_request input = gp_main_input(analysis->common);
    struct gp_toy_test_spec *spec = &analysis->spec;
    GP_TRY(gp_table_model_read(&analysis->full_model, sources, &input, observation));
    if (spec->min_width == 0) {
        const uint32_t half = (analysis->full_model.bins + 1) / 2;
        spec->min_width = 1;
        spec->max_width = half < DEFAULT_MAX_WIDTH ? half : DEFAULT_MAX_WIDTH;
    }
    analysis->engine.seed = analysis->common->seed;
    analysis->budget.shard = analysis->common->shard;
    const bool is_ratio = spec->statistic == GP_LLR || spec->statistic == GP_FITMU;
    analysis->model = is_ratio ? &analysis->pruned_model : &analysis->full_model;
    return is_ratio ? gp_table_model_prune(&analysis->pruned_model, &analysis->full_model) : GP_OK;
}

void gp_toy_analysis_close(struct gp_toy_analysis *analysis)
{
    gp_toy_engine_close(&analysis->engine);
    gp_table_model_free(&analysis->full_model);
    gp_table_model_free(&analysis->pruned_model);
}

int gp_toy_observe(const struct gp_table_model *model, const struct gp_toy_test_spec *spec,
                   struct gp_toy_observed *observed)
{
    struct gp_toy_simulation simulation;
    const int status = gp_toy_simulation_open(&simulation, model, spec);
    *observed = (struct gp_toy_observed){
        .value = status == GP_OK ? gp_toy_evaluate(&simulation, model->observed) : NAN};
    if (status == GP_OK && spec->statistic == GP_FITMU) {
        observed->mu_hat = gp_toy_fit(&simulation.job.test, model->observed, 1);
    } else if (status == GP_OK && spec->statistic == GP_BUMP) {
        const struct gp_toy_bump bump = gp_toy_find_bump(&simulation.job.test, model->observed, 1);
        observed->first_bin = bump.first + 1;
        observed->width = bump.width;
    }
    gp_toy_simulation_close(&simulation);
    return status;
}

int gp_toy_draw_plain(struct gp_toy_analysis *analysis, struct gp_toy_simulation *simulation,
                      struct gp_toy_sink sink)
{
    GP_TRY(gp_toy_simulation_open(simulation, analysis->model, &analysis->spec));
    GP_TRY(gp_toy_use_plain_sampling(simulation));
    return gp_toy_run(&analysis->engine, simulation, gp_toy_stream(GP_FOR_P),
                      gp_shard_span(analysis->budget.shard, analysis->budget.toys), sink);
}

bool gp_toy_is_impossible(const struct gp_table_model *model, const double *counts, double value)
{
    for (uint32_t bin = 0; value == INFINITY && bin < model->bins; bin++) {
        if (counts[bin] > 0 && model->background.counts[bin] == 0) {
            return true;
        }
    }
    return false;
}

int gp_toy_check_fittable(const struct gp_table_model *model)
{
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        if (model->observed[bin] > 0 &&
            model->background.counts[bin] + model->signal.counts[bin] == 0) {
            return GP_FAIL("bin %" PRIu32
                           " has a count but neither background nor signal, so no strength fits",
                           model->source_bins[bin] + 1);
        }
    }
    return GP_OK;
}

struct gp_partial gp_toy_start_partial(const struct gp_toy_analysis *analysis)
{
    const struct gp_toy_test_spec *spec = &analysis->spec;
    struct gp_partial partial =
        gp_partial_start("gptoys", GP_TOY_SAMPLER_VERSION, analysis->common);
    gp_partial_describe(&partial, "seed", "%" PRIu64, analysis->engine.seed);
    gp_partial_describe(&partial, "toys", "%" PRIu64, analysis->budget.toys);
    gp_partial_describe(&partial, "statistic", "%s", gp_toy_statistic_names[spec->statistic]);
    gp_partial_describe(&partial, "bins", "%" PRIu32, analysis->full_model.bins);
    gp_partial_describe(&partial, "inputs", "%" PRIu32, gp_table_model_digest(analysis->model));
    gp_partial_describe(&partial, "strength", "%s", gp_show(spec->true_mu).text);
    gp_partial_describe(&partial, "windows", "%" PRIu32 ":%" PRIu32, spec->min_width,
                        spec->max_width);
    return partial;
}
