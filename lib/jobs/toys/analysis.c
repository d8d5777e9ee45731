#include "lib/jobs/toys/analysis.h"

#include "lib/base/interrupt.h"
#include "lib/base/log.h"
#include "lib/base/numbers/format.h"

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
    const bool is_ratio = spec->statistic == GP_LLR || spec->statistic == GP_FITMU;
    GP_TRY(is_ratio ? gp_table_model_prune(&analysis->pruned_model, &analysis->full_model) : GP_OK);
    gp_hybrid_note_constraints(&analysis->full_model);
    analysis->hybrid =
        gp_hybrid_source_of(is_ratio ? &analysis->pruned_model : &analysis->full_model);
    analysis->source = &analysis->hybrid.base;
    analysis->source->bins = analysis->full_model.bins;
    analysis->source->toys = analysis->budget.toys;
    return GP_OK;
}

int gp_toy_analysis_fit(struct gp_toy_analysis *analysis, struct gp_model_source *models,
                        size_t patch)
{
    gp_refit_source_close(&analysis->refit);
    gp_likelihood_free(&analysis->likelihood);
    analysis->source = &analysis->refit.base;
    GP_TRY(gp_model_source_build(models, patch, &analysis->likelihood));
    const struct gp_likelihood *model = &analysis->likelihood;
    if (model->parameters[model->poi].is_fixed && analysis->spec.statistic == GP_PROFILE &&
        patch == 0) {
        gp_note("fixing %s has no effect: the test fits the strength; --mu sets that of --cls",
                gp_quote_string(gp_keys_text(&model->parameter_names, model->poi)).text);
    }
    GP_TRY(gp_refit_source_open(&analysis->refit, &analysis->likelihood));
    analysis->source->toys = analysis->budget.toys;
    return GP_OK;
}

void gp_toy_analysis_close(struct gp_toy_analysis *analysis)
{
    gp_toy_engine_close(&analysis->engine);
    gp_refit_source_close(&analysis->refit);
    gp_likelihood_free(&analysis->likelihood);
    gp_table_model_free(&analysis->full_model);
    gp_table_model_free(&analysis->pruned_model);
}

int gp_toy_status(int status, uint64_t done, const char *unit)
{
    return gp_interrupt_status(status == GP_INTERRUPTED ? GP_OK : status, "after %" PRIu64 " %s%s",
                               done, unit, gp_plural(done));
}

void gp_toy_note_failed_fits(const struct gp_toy_analysis *analysis)
{
    const uint64_t failed = analysis->source->failed_fits;
    if (failed > 0) {
        gp_note("%" PRIu64 " fit%s did not converge, and gave the lowest value that was reached",
                failed, gp_plural(failed));
    }
}

struct gp_partial gp_toy_start_partial(const struct gp_toy_analysis *analysis)
{
    const struct gp_toy_test_spec *spec = &analysis->spec;
    struct gp_partial partial =
        gp_partial_start("gptoys", GP_TOY_SAMPLER_VERSION, analysis->common);
    gp_partial_describe(&partial, "seed", "%" PRIu64, analysis->engine.seed);
    gp_partial_describe(&partial, "toys", "%" PRIu64, analysis->budget.toys);
    gp_partial_describe(&partial, "statistic", "%s", gp_toy_statistic_names[spec->statistic]);
    gp_partial_describe(&partial, "bins", "%" PRIu32, analysis->source->bins);
    gp_partial_describe(&partial, "inputs", "%" PRIu32, analysis->source->digest);
    gp_partial_describe(&partial, "strength", "%s", gp_show(spec->true_mu).text);
    gp_partial_describe(&partial, "windows", "%" PRIu32 ":%" PRIu32, spec->min_width,
                        spec->max_width);
    if (analysis->wants_cls && analysis->cls_strength != 1) {
        gp_partial_describe(&partial, "cls_strength", "%s", gp_show(analysis->cls_strength).text);
    }
    return partial;
}
