#include "lib/likelihood/read/table.h"

#include "kernels/common/elementary.h"
#include "lib/likelihood/read/covariance.h"
#include "lib/likelihood/read/parameters.h"

#include <unistd.h>

/* Where each kind of parameter starts in the likelihood. The strength is the first of all. */
struct layout {
    uint32_t kappa;
    uint32_t systematics;
    uint32_t bin_errors;
};

static int add_parameters(struct gp_likelihood *model, const struct gp_table_model *table,
                          bool has_signal, struct layout *layout)
{
    const struct gp_model_parameter strength = {
        .start = has_signal, .high = INFINITY, .is_fixed = !has_signal};
    const struct gp_model_parameter normal = gp_standard_normal_parameter(INFINITY);
    GP_TRY(gp_likelihood_add_parameter(model, "mu", strength));
    layout->kappa = (uint32_t)model->parameter_names.count;
    GP_TRY(table->log_kappa != 0 ? gp_likelihood_add_parameter(model, "kappa", normal) : GP_OK);
    layout->systematics = (uint32_t)model->parameter_names.count;
    for (uint32_t column = 0; column < table->factor_columns; column++) {
        GP_TRY(gp_add_indexed_parameter(model, "syst", column, normal));
    }
    layout->bin_errors = (uint32_t)model->parameter_names.count;
    for (uint32_t bin = 0; table->background_errors && bin < table->bins; bin++) {
        const struct gp_model_parameter factor =
            gp_shapesys_parameter(table->background.counts[bin], table->background_errors[bin]);
        GP_TRY(gp_add_indexed_parameter(model, "bkg_err", bin, factor));
    }
    return GP_OK;
}

static int add_lognormal(struct gp_likelihood *model, uint32_t parameter, double log_factor)
{
    const struct gp_modifier factor = {GP_LOGNORMAL, parameter, .down = gp_exp(-log_factor),
                                       .up = gp_exp(log_factor)};
    return log_factor == 0 ? GP_OK : gp_likelihood_add_factor(model, factor);
}

static int add_background_factors(struct gp_likelihood *model, const struct gp_table_model *table,
                                  const struct layout *layout, uint32_t first_bin)
{
    const struct gp_modifier errors = {.kind = GP_BIN_FACTOR,
                                       .parameter = layout->bin_errors + first_bin};
    GP_TRY(add_lognormal(model, layout->kappa, table->log_kappa));
    return table->background_errors ? gp_likelihood_add_factor(model, errors) : GP_OK;
}

/* The signal or the background is one sample, or one for each bin if it has factors by bin. */
static int add_samples(struct gp_likelihood *model, const struct gp_table_model *table,
                       const struct layout *layout, const struct gp_table_sample *sample)
{
    const struct gp_modifier strength = {.kind = GP_FACTOR, .parameter = 0};
    const uint32_t bins = sample->log_factors ? 1 : table->bins;
    const uint32_t columns = sample->log_factors ? table->factor_columns : 0;
    for (uint32_t bin = 0; bin < table->bins; bin += bins) {
        GP_TRY(gp_likelihood_add_sample(model, bin, bins, sample->counts + bin));
        GP_TRY(sample == &table->signal ? gp_likelihood_add_factor(model, strength)
                                        : add_background_factors(model, table, layout, bin));
        for (uint32_t column = 0; column < columns; column++) {
            GP_TRY(add_lognormal(model, layout->systematics + column,
                                 sample->log_factors[(size_t)bin * columns + column]));
        }
    }
    return GP_OK;
}

/* The simplified likelihood: a shift of each bin's background, all of them jointly normal. */
static int add_correlated_shifts(struct gp_likelihood *model, const char *path)
{
    static const double one = 1;
    GP_TRY(gp_covariance_read(path, model->bins, &model->covariance));
    model->joint_count = model->bins;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double variance = model->covariance[(size_t)bin * model->bins + bin];
        const struct gp_model_parameter shift = {
            .low = -INFINITY,
            .high = INFINITY,
            .constraint = {GP_JOINT_CONSTRAINT, .sigma = sqrt(variance)}};
        const struct gp_modifier factor = {.kind = GP_FACTOR,
                                           .parameter = (uint32_t)model->parameter_names.count};
        GP_TRY(gp_add_indexed_parameter(model, "bkg_cov", bin, shift));
        GP_TRY(gp_likelihood_add_sample(model, bin, 1, &one));
        GP_TRY(gp_likelihood_add_factor(model, factor));
    }
    return GP_OK;
}

static int build_model(struct gp_likelihood *model, struct gp_table_model *table,
                       const struct gp_model_options *options)
{
    struct layout layout;
    model->observed = table->observed;
    table->observed = NULL;
    GP_TRY(gp_likelihood_add_channel(model, "-", table->bins));
    GP_TRY(add_parameters(model, table, options->columns.signal != NULL, &layout));
    GP_TRY(add_samples(model, table, &layout, &table->signal));
    GP_TRY(add_samples(model, table, &layout, &table->background));
    return options->background_covariance
               ? add_correlated_shifts(model, options->background_covariance)
               : GP_OK;
}

static enum gp_observation observation_need(const struct gp_model_options *options,
                                            const struct gp_read_request *input)
{
    if (!options->is_asimov && !options->observation_is_optional) {
        return GP_OBSERVATION_REQUIRED;
    }
    /* --asimov waits for no observation on stdin, and nothing optional waits for a terminal. */
    const bool has_input = input->path_count > 0 || (!options->is_asimov && !isatty(STDIN_FILENO));
    return has_input ? GP_OBSERVATION_OPTIONAL : GP_OBSERVATION_NONE;
}

int gp_table_likelihood_read(const struct gp_model_options *options,
                             const struct gp_read_request *input, struct gp_likelihood *model)
{
    struct gp_table_sources sources = options->columns;
    struct gp_table_model table;
    sources.background_errors = options->background_errors;
    sources.is_profiled = true;
    int status = gp_table_model_read(&table, &sources, input, observation_need(options, input));
    if (status == GP_OK) {
        status = build_model(model, &table, options);
    }
    gp_table_model_free(&table);
    return status;
}
