#include "lib/jobs/toys/hybrid.h"

#include "kernels/toys/statistic.h"
#include "lib/base/memory.h"
#include "lib/jobs/toys/alias_tables.h"
#include "lib/jobs/toys/importance.h"

#include <inttypes.h>

struct hybrid_ensemble {
    struct gp_toy_ensemble base;
    struct gp_toy_simulation simulation;
};

static const struct gp_table_model *model_of(const struct gp_toy_source *source)
{
    return ((const struct gp_hybrid_source *)source)->model;
}

static const struct gp_toy_simulation *simulation_of(const struct gp_toy_ensemble *ensemble)
{
    return &((const struct hybrid_ensemble *)ensemble)->simulation;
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

static int observe(struct gp_toy_source *source, const struct gp_toy_test_spec *spec,
                   struct gp_toy_observed *observed)
{
    const struct gp_table_model *model = model_of(source);
    struct gp_toy_simulation simulation;
    const int status = gp_toy_simulation_open(&simulation, model, spec);
    *observed = (struct gp_toy_observed){
        .value = status == GP_OK ? gp_toy_evaluate(&simulation, model->observed) : NAN};
    observed->is_impossible = spec->kind == GP_TOY_DISCOVERY &&
                              gp_toy_is_impossible(model, model->observed, observed->value);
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

static int open_ensemble(struct gp_toy_source *source, const struct gp_toy_test_spec *spec,
                         double value, enum gp_toy_sampling sampling,
                         struct gp_toy_ensemble **opened)
{
    struct hybrid_ensemble *ensemble = NULL;
    GP_TRY(GP_ALLOCATE(ensemble, 1));
    struct gp_toy_simulation *simulation = &ensemble->simulation;
    ensemble->base = (struct gp_toy_ensemble){source, .spec = *spec};
    *opened = &ensemble->base;
    GP_TRY(gp_toy_simulation_open(simulation, model_of(source), spec));
    simulation->toys = source->toys;
    GP_TRY(isnan(value) ? GP_OK : gp_toy_set_threshold(simulation, value));
    GP_TRY(sampling == GP_SAMPLE_PLAIN
               ? gp_toy_use_plain_sampling(simulation)
               : gp_toy_use_importance_sampling(simulation, &ensemble->base.log_bound));
    ensemble->base.weighted = simulation->job.weighted;
    ensemble->base.log_unit = simulation->job.log_unit;
    return GP_OK;
}

static void close_ensemble(struct gp_toy_ensemble *ensemble)
{
    gp_toy_simulation_close(&((struct hybrid_ensemble *)ensemble)->simulation);
    free(ensemble);
}

static int run(struct gp_toy_engine *engine, const struct gp_toy_ensemble *ensemble,
               uint64_t stream, struct gp_span toys, struct gp_toy_sink sink)
{
    return gp_toy_run(engine, simulation_of(ensemble), stream, toys, sink);
}

static double tie_threshold(const struct gp_toy_ensemble *ensemble, double value)
{
    return gp_toy_tie_threshold(simulation_of(ensemble), value);
}

static int check_fittable(const struct gp_toy_source *source)
{
    const struct gp_table_model *model = model_of(source);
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

/* From the Fisher information, but never less than one event's worth. */
static double strength_scale(struct gp_toy_source *source, double strength)
{
    const struct gp_table_model *model = model_of(source);
    double signal = 0;
    double information = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double s = model->signal.counts[bin];
        signal += s;
        information += s > 0 ? s / (model->background.counts[bin] / s + strength) : 0;
    }
    return fmax(1 / sqrt(information), 1 / signal);
}

struct gp_hybrid_source gp_hybrid_source_of(const struct gp_table_model *model)
{
    static const struct gp_toy_source_type type = {.observe = observe,
                                                   .open = open_ensemble,
                                                   .close = close_ensemble,
                                                   .run = run,
                                                   .tie_threshold = tie_threshold,
                                                   .check_fittable = check_fittable,
                                                   .strength_scale = strength_scale};
    double largest = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        largest = fmax(largest, model->signal.counts[bin]);
    }
    return (struct gp_hybrid_source){{.type = &type,
                                      .bins = model->bins,
                                      .max_strength = fmin(GP_POISSON_MAX_MEAN / largest, 1e300),
                                      .digest = gp_table_model_digest(model),
                                      .toy_draws = model->bins * (1 + model->factor_columns / 8.0),
                                      .toys = UINT64_MAX},
                                     model};
}

/* The background's Fisher information on a nuisance, less the part that a free signal strength
 * would take. The column past the last is --kappa. */
static double information_on(const struct gp_table_model *model, uint32_t column)
{
    double own = 0;
    double shared = 0;
    double on_signal = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double b = model->background.counts[bin];
        const double s = model->signal.counts[bin];
        const double slope =
            column == model->factor_columns
                ? model->log_kappa
                : model->background.log_factors[(size_t)bin * model->factor_columns + column];
        own += b * slope * slope;
        shared += s * slope;
        on_signal += s > 0 ? s * s / b : 0;
    }
    return own - (on_signal > 0 ? shared * shared / on_signal : 0);
}

void gp_hybrid_note_constraints(const struct gp_table_model *model)
{
    double most = information_on(model, model->factor_columns);
    for (uint32_t column = 0; model->background.log_factors && column < model->factor_columns;
         column++) {
        most = fmax(most, information_on(model, column));
    }
    if (1 + most >= 4) {
        gp_note("the data would narrow a nuisance to %.2g of its width, which these hybrid toys "
                "ignore; --profile refits it",
                1 / sqrt(1 + most));
    }
}
