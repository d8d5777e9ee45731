/* The Gaussian family, and mixtures of Gaussians with diagonal covariance. */
#include "lib/jobs/hmm/families/gaussian.h"

enum { MEAN, VARIANCE, WEIGHT };

static void prepare_entry(const struct gp_hmm_distribution *law, size_t index, double *constants)
{
    const double variance = law->parameters[VARIANCE][index];
    *(struct gp_hmm_gaussian *)constants =
        (struct gp_hmm_gaussian){.mean = law->parameters[MEAN][index],
                                 .slope = -0.5 / variance,
                                 .log_peak = -0.5 * (gp_log(2 * GP_PI) + gp_log(variance)),
                                 .origin = law->origins[index]};
}

struct gp_hmm_moments gp_hmm_fit_moments(struct gp_hmm_update *update, size_t column, double origin,
                                         double old_variance, const double sums[3])
{
    const struct gp_hmm_column *all = &update->columns[column];
    const double shift = sums[1] / sums[0];
    const double variance = fmin(sums[2] / sums[0] - shift * shift, 1e300);
    const double floor = fmin(all->floor, old_variance);
    const struct gp_hmm_moments moments = {
        .mean = fmin(fmax(origin + shift, all->lowest), all->highest),
        .variance = fmax(variance, fmax(floor, update->min_variance)),
        .is_floored = variance < floor};
    update->is_coarse |=
        !(1e-4 * shift * shift <= fmax(moments.variance, all->floor)) || isinf(sums[2]);
    return moments;
}

static void fit_entry(const struct gp_hmm_distribution *law, size_t index, const double *sums,
                      double share, struct gp_hmm_update *update)
{
    const size_t column = index % law->size;
    double *variance = &law->parameters[VARIANCE][index];
    if (!(sums[0] > GP_HMM_MIN_COUNT)) {
        *variance = fmax(*variance, update->min_variance);
        return;
    }
    const struct gp_hmm_moments moments =
        gp_hmm_fit_moments(update, column, law->origins[index], *variance, sums);
    law->parameters[MEAN][index] = moments.mean;
    *variance = moments.variance;
    if (moments.is_floored && *variance > update->min_variance) {
        gp_hmm_record_collapse(update, column, moments.mean, sums[0], share);
    }
}

static struct gp_hmm_sizes gaussian_sizes(const struct gp_hmm_distribution *law)
{
    (void)law;
    return (struct gp_hmm_sizes){GP_HMM_GAUSSIAN_CONSTANTS, 3, 2};
}

static void prepare_gaussian(const struct gp_hmm_distribution *law, double *constants)
{
    prepare_entry(law, 0, constants);
}

static void guess_gaussian(const struct gp_hmm_distribution *law,
                           const struct gp_hmm_column *columns, size_t component, const double *row)
{
    for (size_t column = 0; column < law->size; column++) {
        const size_t index = component * law->size + column;
        law->parameters[MEAN][index] = isnan(row[column]) ? columns[column].mean : row[column];
        law->parameters[VARIANCE][index] = columns[column].variance;
    }
}

static int fit_gaussian(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    fit_entry(law, 0, update->sums, 1, update);
    return GP_OK;
}

static double draw_entry(const struct gp_hmm_distribution *law, size_t index, double normal)
{
    return fma(sqrt(law->parameters[VARIANCE][index]), normal, law->parameters[MEAN][index]);
}

static void draw_gaussian(const struct gp_hmm_distribution *law, const struct gp_hmm_stream *stream,
                          double *values)
{
    values[0] = draw_entry(law, 0, gp_hmm_draw_normal(stream, stream->column));
}

static const struct gp_hmm_range variances = {
    GP_HMM_MIN_VARIANCE, INFINITY, "is too small for a variance, which is at least 1e-300"};

const struct gp_hmm_family gp_hmm_gaussian_family = {
    .name = "gaussian",
    .id = GP_HMM_GAUSSIAN,
    .has_variance = true,
    .parameters = {{"mean:", .range = &gp_hmm_any_number}, {"var:", .range = &variances}},
    .values = &gp_hmm_real_values,
    .sizes = gaussian_sizes,
    .prepare = prepare_gaussian,
    .guess = guess_gaussian,
    .fit = fit_gaussian,
    .mean = gp_hmm_first_parameter,
    .draw = draw_gaussian,
};

static struct gp_hmm_sizes mixture_sizes(const struct gp_hmm_distribution *law)
{
    size_t used = 0;
    for (size_t component = 0; component < law->components; component++) {
        used += law->parameters[WEIGHT][component] > 0;
    }
    return (struct gp_hmm_sizes){law->components * (1 + GP_HMM_GAUSSIAN_CONSTANTS * law->size),
                                 law->components * (1 + 3 * law->size),
                                 used * (1 + 2 * law->size) - (used > 0)};
}

static void prepare_mixture(const struct gp_hmm_distribution *law, double *constants)
{
    for (size_t component = 0; component < law->components; component++) {
        *constants++ = gp_log(law->parameters[WEIGHT][component]);
        for (size_t column = 0; column < law->size; column++) {
            prepare_entry(law, component * law->size + column, constants);
            constants += GP_HMM_GAUSSIAN_CONSTANTS;
        }
    }
}

static void guess_mixture(const struct gp_hmm_distribution *law,
                          const struct gp_hmm_column *columns, size_t component, const double *row)
{
    guess_gaussian(law, columns, component, row);
    law->parameters[WEIGHT][component] = 1 / (double)law->components;
}

static int fit_mixture(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    const size_t stride = 1 + 3 * law->size;
    double *weights = law->parameters[WEIGHT];
    gp_hmm_fit_probabilities(weights, law->components, update->sums, stride, 0);
    for (size_t component = 0; component < law->components; component++) {
        for (size_t column = 0; column < law->size; column++) {
            fit_entry(law, component * law->size + column,
                      update->sums + component * stride + 1 + 3 * column, weights[component],
                      update);
        }
    }
    return GP_OK;
}

static double mixture_mean(const struct gp_hmm_distribution *law)
{
    double mean = 0;
    for (size_t component = 0; component < law->components; component++) {
        mean += law->parameters[WEIGHT][component] * law->parameters[MEAN][component * law->size];
    }
    return mean;
}

static void draw_mixture(const struct gp_hmm_distribution *law, const struct gp_hmm_stream *stream,
                         double *values)
{
    const size_t component = gp_hmm_draw_index(stream, law->parameters[WEIGHT], law->components);
    for (size_t column = 0; column < law->size; column++) {
        values[column] =
            draw_entry(law, component * law->size + column, gp_hmm_draw_normal(stream, column));
    }
}

const struct gp_hmm_family gp_hmm_mixture_family = {
    .name = "mixture",
    .id = GP_HMM_MIXTURE,
    .is_joint = true,
    .has_components = true,
    .has_variance = true,
    .parameters = {{"mean:", .range = &gp_hmm_any_number},
                   {"var:", .range = &variances},
                   {"weight:", .extent = GP_HMM_BY_COMPONENT}},
    .values = &gp_hmm_real_values,
    .sizes = mixture_sizes,
    .prepare = prepare_mixture,
    .guess = guess_mixture,
    .fit = fit_mixture,
    .mean = mixture_mean,
    .draw = draw_mixture,
};
