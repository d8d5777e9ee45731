#include "lib/jobs/hmm/train/points.h"

#include "lib/base/memory.h"

/* Symbols of a larger alphabet share their coordinates. */
enum { MAX_INDICATORS = 32 };

/* How a column's value becomes coordinates. Roots of counts and logarithms of gamma values have
 * about the same variance whatever their mean. */
enum transform { STANDARD_SCORE, ROOT, LOGARITHM, DIRECTION, INDICATORS };

static const enum transform transforms[GP_HMM_SUPPLIED] = {
    [GP_HMM_CATEGORICAL] = INDICATORS, [GP_HMM_POISSON] = ROOT,    [GP_HMM_BERNOULLI] = ROOT,
    [GP_HMM_NEGBINOMIAL] = ROOT,       [GP_HMM_GAMMA] = LOGARITHM, [GP_HMM_VONMISES] = DIRECTION};

static size_t coordinates_per_column(const struct gp_hmm_block *block, size_t run_length)
{
    const enum transform transform = transforms[block->family->id];
    if (transform == INDICATORS) {
        return block->size < MAX_INDICATORS ? block->size : MAX_INDICATORS;
    }
    return transform == DIRECTION || (transform == STANDARD_SCORE && run_length > 1) ? 2 : 1;
}

static void add_value(enum transform transform, const struct gp_hmm_column *column, double value,
                      double *sums, size_t count)
{
    double sine = 0;
    double cosine = 0;
    switch (transform) {
    case STANDARD_SCORE:
        value = (value - column->mean) / sqrt(column->variance);
        sums[0] += value;
        sums[count - 1] += count > 1 ? fabs(value) : 0;
        break;
    case ROOT:
        sums[0] += sqrt(value);
        break;
    case LOGARITHM:
        sums[0] += gp_log(value);
        break;
    case DIRECTION:
        gp_sincos_turns(fmod(value / (2 * GP_PI), 1), &sine, &cosine);
        sums[0] += sine;
        sums[1] += cosine;
        break;
    case INDICATORS:
        sums[(size_t)value % count]++;
        break;
    }
}

static void average_run(const struct gp_hmm_model *model, const struct gp_hmm_column *columns,
                        const struct gp_hmm_data *data, size_t first, size_t run_length,
                        double *point)
{
    const size_t end = first + run_length < data->length ? first + run_length : data->length;
    size_t column = 0;
    for (const struct gp_hmm_block *block = model->blocks;
         block < model->blocks + model->block_count; block++) {
        const size_t count = coordinates_per_column(block, run_length);
        for (size_t left = gp_hmm_block_width(block); left > 0; left--, column++, point += count) {
            double observed = 0;
            for (size_t step = first; step < end; step++) {
                const double value = gp_hmm_value(model, data, step, column);
                if (!isnan(value)) {
                    add_value(transforms[block->family->id], &columns[column], value, point, count);
                    observed++;
                }
            }
            for (size_t index = 0; index < count; index++) {
                point[index] = observed > 0 ? point[index] / observed : NAN;
            }
        }
    }
}

/* The mean of a coordinate's values, or of their squares. */
static double moment(const struct gp_hmm_points *points, size_t dimension, bool squares)
{
    double sum = 0;
    double observed = 0;
    for (size_t point = 0; point < points->count; point++) {
        const double value = points->coordinates[point * points->dimensions + dimension];
        sum += isnan(value) ? 0 : squares ? value * value : value;
        observed += !isnan(value);
    }
    return sum / fmax(observed, 1);
}

static void shift_and_scale(struct gp_hmm_points *points, size_t dimension, double origin,
                            double factor)
{
    for (size_t point = 0; point < points->count; point++) {
        double *value = &points->coordinates[point * points->dimensions + dimension];
        *value = (*value - origin) * factor;
    }
}

int gp_hmm_points_make(struct gp_hmm_points *points, const struct gp_hmm_model *model,
                       const struct gp_hmm_column *columns, const struct gp_hmm_data *data,
                       size_t run_length)
{
    *points = (struct gp_hmm_points){.count = (data->length + run_length - 1) / run_length};
    for (size_t at = 0; at < model->block_count; at++) {
        points->dimensions += gp_hmm_block_width(&model->blocks[at]) *
                              coordinates_per_column(&model->blocks[at], run_length);
    }
    GP_TRY(GP_ALLOCATE(points->coordinates, points->count * points->dimensions));
    for (size_t point = 0; point < points->count; point++) {
        average_run(model, columns, data, point * run_length, run_length,
                    points->coordinates + point * points->dimensions);
    }
    for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
        shift_and_scale(points, dimension, moment(points, dimension, false), 1);
        const double deviation = sqrt(moment(points, dimension, true));
        shift_and_scale(points, dimension, 0, deviation > 1e-9 ? 1 / deviation : 0);
    }
    return GP_OK;
}

void gp_hmm_points_favour_lasting(struct gp_hmm_points *points)
{
    for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
        double sum = 1;
        double pairs = 1;
        for (size_t point = 1; point < points->count; point++) {
            const double *value = &points->coordinates[point * points->dimensions + dimension];
            const double change = fabs(*value - *(value - points->dimensions));
            sum += isnan(change) ? 0 : change;
            pairs += !isnan(change);
        }
        shift_and_scale(points, dimension, 0, pairs / sum);
    }
}
