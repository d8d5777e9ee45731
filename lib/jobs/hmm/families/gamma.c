/* The gamma family, and the negative binomial: a Poisson count whose mean is a gamma variate. */
#include "kernels/common/gamma.h"
#include "kernels/common/poisson.h"
#include "lib/jobs/hmm/families/family.h"

enum { SHAPE, SCALE };
enum { MEAN, SIZE };

/* Equal values have no best shape. Beyond this one, the statistics hold only rounding. */
#define MAX_FITTED_SHAPE 1e10

/* Counts less spread than Poisson's have no best size. At this many times the mean, the variance is
 * Poisson's to 8 digits. */
#define MAX_SIZE_OVER_MEAN 1e8

/* ln Gamma(x + 1), less Stirling's formula for it. */
static double stirling_error(double x)
{
    return x < 16 ? lgamma(x + 1) - (x + 0.5) * log(x) + x - 0.5 * GP_HMM_LOG_TWO_PI
                  : gp_stirling_error(x);
}

/* ln x - digamma(x), by the recurrence up to 16 and then the asymptotic series. */
static double digamma_gap(double x)
{
    double raised = x;
    double sum = 0;
    while (raised < 16) {
        sum += 1 / raised++;
    }
    const double square = 1 / (raised * raised);
    const double tail = 1.0 / 252 - square * (1.0 / 240 - square * (1.0 / 132));
    const double series = 0.5 / raised + square * (1.0 / 12 - square * (1.0 / 120 - square * tail));
    return series + (raised > x ? sum + log(x / raised) : 0);
}

/* A column has four places: three for its gamma variate, and one for a count. */
static uint64_t place_of(const struct gp_hmm_stream *stream)
{
    return stream->place + 1 + 4 * stream->column;
}

static double gamma_variate(const struct gp_hmm_stream *stream, double shape, double scale)
{
    const struct gp_gamma_params params = gp_gamma_params_for(shape);
    struct gp_gamma_variate variates[2];
    gp_gamma_draw(&params, stream->key, stream->item, place_of(stream), 1, variates);
    return gp_gamma_scaled(&params, variates[0], scale);
}

static struct gp_hmm_sizes gamma_sizes(const struct gp_hmm_distribution *law)
{
    (void)law;
    return (struct gp_hmm_sizes){sizeof(struct gp_hmm_gamma) / sizeof(double), 3, 2};
}

static double gamma_mean(const struct gp_hmm_distribution *law)
{
    return law->parameters[SHAPE][0] * law->parameters[SCALE][0];
}

static void prepare_gamma(const struct gp_hmm_distribution *law, double *constants)
{
    const double shape = law->parameters[SHAPE][0];
    *(struct gp_hmm_gamma *)constants = (struct gp_hmm_gamma){
        .shape = shape,
        .inverse_scale = 1 / law->parameters[SCALE][0],
        .log_mean = gp_log(gamma_mean(law)),
        .offset = 0.5 * (log(shape) - GP_HMM_LOG_TWO_PI) - stirling_error(shape)};
}

static void guess_ones(const struct gp_hmm_distribution *law, const struct gp_hmm_column *columns,
                       size_t component, const double *row)
{
    (void)columns;
    (void)component;
    (void)row;
    law->parameters[0][0] = 1;
    law->parameters[1][0] = 1;
}

static double shape_score(const void *gap, double shape)
{
    return digamma_gap(shape) - *(const double *)gap;
}

/* The best shape solves ln(shape) - digamma(shape) = ln(mean of x) - mean of ln x. */
static int fit_gamma(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    const struct gp_hmm_range *range = &gp_hmm_positive_parameter;
    const double *sums = update->sums;
    if (!(sums[0] > GP_HMM_MIN_COUNT && sums[1] > GP_HMM_MIN_COUNT)) {
        return GP_OK;
    }
    const double mean = sums[1] / sums[0];
    const double gap = log(mean) - sums[2] / sums[0];
    const double most = fmax(MAX_FITTED_SHAPE, law->parameters[SHAPE][0]);
    const double shape =
        gap < 0.5 / MAX_FITTED_SHAPE
            ? most
            : gp_hmm_find_root(shape_score, &gap, 0.6 / gap, range->lowest, MAX_FITTED_SHAPE);
    law->parameters[SHAPE][0] = shape;
    law->parameters[SCALE][0] = fmin(fmax(mean / shape, range->lowest), range->highest);
    if (shape >= MAX_FITTED_SHAPE) {
        gp_hmm_record_collapse(update, 0, mean, sums[0], 1);
    }
    return GP_OK;
}

/* A draw that underflows is raised to the least double, so that it can be read back. */
static void draw_gamma(const struct gp_hmm_distribution *law, const struct gp_hmm_stream *stream,
                       double *values)
{
    values[0] = fmax(gamma_variate(stream, law->parameters[SHAPE][0], law->parameters[SCALE][0]),
                     0x1p-1074);
}

static const struct gp_hmm_range positive_values = {
    0x1p-1074, 1e150, "is not a gamma value, which is above 0 and at most 1e150"};

const struct gp_hmm_family gp_hmm_gamma_family = {
    .name = "gamma",
    .id = GP_HMM_GAMMA,
    .parameters = {{"shape:", .range = &gp_hmm_positive_parameter},
                   {"scale:", .range = &gp_hmm_positive_parameter}},
    .values = &positive_values,
    .sizes = gamma_sizes,
    .prepare = prepare_gamma,
    .guess = guess_ones,
    .fit = fit_gamma,
    .mean = gamma_mean,
    .draw = draw_gamma,
};

static struct gp_hmm_sizes negbinomial_sizes(const struct gp_hmm_distribution *law)
{
    return (struct gp_hmm_sizes){sizeof(struct gp_hmm_negbinomial) / sizeof(double),
                                 law->level_count, law->parameters[MEAN][0] > 0 ? 2 : 0};
}

/* P(n + 1) / P(n) = mean / (n + 1) * (n + size) / (mean + size) */
static void prepare_negbinomial(const struct gp_hmm_distribution *law, double *constants)
{
    struct gp_hmm_negbinomial *prepared = (struct gp_hmm_negbinomial *)constants;
    const double mean = prepared->mean = law->parameters[MEAN][0];
    const double size = prepared->size = law->parameters[SIZE][0];
    const double log_mean = log(mean);
    long double mass = -size * log1p(mean / size);
    prepared->offset = 0.5 * (log(size) - GP_HMM_LOG_TWO_PI) - stirling_error(size);
    for (int count = 0; count < GP_HMM_SMALL_COUNTS; count++) {
        prepared->log_masses[count] = (double)mass;
        mass += log_mean + log((count + size) / ((count + 1) * (mean + size)));
    }
}

struct histogram {
    const struct gp_hmm_distribution *law;
    const double *weights;
    double mean;
};

/* The log-likelihood's derivative by the size, times size^2: the mean of digamma(n + size) -
 * digamma(size) - ln(1 + mean / size), rearranged so that it does not cancel at a large size. */
static double size_score(const void *context, double size)
{
    const struct histogram *histogram = context;
    const double gap = digamma_gap(size);
    double score = 0;
    for (size_t level = 0; level < histogram->law->level_count; level++) {
        if (histogram->weights[level] > 0) {
            const double count = histogram->law->levels[level];
            const double excess = (count - histogram->mean) / (histogram->mean + size);
            const double logarithm =
                excess > -0.5 ? log1p(excess) : log((count + size) / (histogram->mean + size));
            score += histogram->weights[level] *
                     ((logarithm - excess) + (gap - digamma_gap(count + size)));
        }
    }
    return score * size * size;
}

static int fit_negbinomial(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    double weight = 0;
    double total = 0;
    for (size_t level = 0; level < law->level_count; level++) {
        weight += update->sums[level];
        total += update->sums[level] * law->levels[level];
    }
    if (!(weight > GP_HMM_MIN_COUNT)) {
        return GP_OK;
    }
    const struct histogram histogram = {law, update->sums,
                                        fmin(total / weight, GP_POISSON_MAX_MEAN)};
    double *size = law->parameters[SIZE];
    law->parameters[MEAN][0] = histogram.mean;
    if (histogram.mean > 0) {
        *size = gp_hmm_find_root(size_score, &histogram, *size, 1e-10,
                                 MAX_SIZE_OVER_MEAN * fmax(histogram.mean, 1));
    }
    return GP_OK;
}

static void draw_negbinomial(const struct gp_hmm_distribution *law,
                             const struct gp_hmm_stream *stream, double *values)
{
    const double size = law->parameters[SIZE][0];
    const double mean = gamma_variate(stream, size, law->parameters[MEAN][0] / size);
    values[0] = gp_poisson_draw(stream->key, stream->item, place_of(stream) + 3,
                                fmin(mean, GP_POISSON_MAX_MEAN));
}

static const struct gp_hmm_range means = {0, GP_POISSON_MAX_MEAN,
                                          "is not a mean count from 0 to 1e15"};

const struct gp_hmm_family gp_hmm_negbinomial_family = {
    .name = "negbinomial",
    .id = GP_HMM_NEGBINOMIAL,
    .parameters = {{"mean:", .range = &means}, {"size:", .range = &gp_hmm_positive_parameter}},
    .values = &gp_hmm_count_values,
    .is_discrete = true,
    .sizes = negbinomial_sizes,
    .prepare = prepare_negbinomial,
    .guess = guess_ones,
    .fit = fit_negbinomial,
    .mean = gp_hmm_first_parameter,
    .draw = draw_negbinomial,
};
