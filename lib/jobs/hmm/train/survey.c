/* What training needs to know of the data as a whole. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/train/emissions.h"

/* A state that settles on one value would have no variance and an infinite likelihood. */
#define MIN_RELATIVE_VARIANCE 1e-24

/* Rows at a time, so that the passes over each column find them in the cache. */
enum { PIECE = 1024 };

/* Merges in the moments of `count` values, `stride` apart. Until the end, `variance` is a sum. */
static void add_piece(struct gp_hmm_column *column, const double *values, size_t stride,
                      size_t count)
{
    double observed = 0;
    double sum = 0;
    double lowest = column->lowest;
    double highest = column->highest;
    double squares = 0;
    for (size_t at = 0; at < count * stride; at += stride) {
        if (!isnan(values[at])) {
            observed++;
            sum += values[at];
            lowest = values[at] < lowest ? values[at] : lowest;
            highest = gp_larger(values[at], highest);
        }
    }
    if (observed == 0) {
        return;
    }
    const double mean = fmin(fmax(sum / observed, lowest), highest);
    for (size_t at = 0; at < count * stride; at += stride) {
        squares += isnan(values[at]) ? 0 : (values[at] - mean) * (values[at] - mean);
    }
    const double distance = mean - column->mean;
    const double share = observed / (column->observed + observed);
    column->variance += squares + column->observed * share * distance * distance;
    column->mean += share * distance;
    column->observed += observed;
    column->lowest = lowest;
    column->highest = highest;
}

static void summarize(const struct gp_hmm_data *data, struct gp_hmm_column *columns)
{
    for (size_t index = 0; index < data->width; index++) {
        columns[index] = (struct gp_hmm_column){.lowest = INFINITY, .highest = -INFINITY};
    }
    for (size_t first = 0; first < data->length && !data->has_symbols; first += PIECE) {
        for (size_t index = 0; index < data->width; index++) {
            add_piece(&columns[index], data->values + first * data->width + index, data->width,
                      data->length - first < PIECE ? data->length - first : PIECE);
        }
    }
    for (struct gp_hmm_column *column = columns; column < columns + data->width; column++) {
        const double variance = column->variance / column->observed;
        column->variance = variance > GP_HMM_MIN_VARIANCE ? fmin(variance, 1e300) : 1;
        /* A standard deviation also cannot be much under the spacing of doubles at the mean. */
        column->floor = fmax(
            fmax(MIN_RELATIVE_VARIANCE * column->variance, 1e-28 * column->mean * column->mean),
            GP_HMM_MIN_VARIANCE);
    }
}

static int compare_counts(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Sorts the counts and drops repeats. Returns how many are left. */
static size_t keep_distinct(double *counts, size_t length)
{
    size_t kept = 0;
    qsort(counts, length, sizeof *counts, compare_counts);
    for (size_t index = 0; index < length; index++) {
        if (kept == 0 || counts[index] != counts[kept - 1]) {
            counts[kept++] = counts[index];
        }
    }
    return kept;
}

/* A column's levels are all the small counts up to its highest, then the larger ones that occur. */
static int list_levels(struct gp_hmm_block *block, const struct gp_hmm_data *data,
                       const struct gp_hmm_column *columns, size_t first)
{
    size_t capacity = 0;
    GP_TRY(GP_ALLOCATE(block->level_starts, block->size + 1));
    for (size_t column = 0; column < block->size; column++) {
        const size_t start = block->level_starts[column];
        size_t end = start;
        GP_TRY(GP_RESERVE(block->levels, capacity, start + GP_HMM_SMALL_COUNTS));
        for (int count = 0; count < GP_HMM_SMALL_COUNTS && count <= columns[first + column].highest;
             count++) {
            block->levels[end++] = count;
        }
        for (size_t step = 0, sorted = end - start; step < data->length; step++) {
            const double count = data->values[step * data->width + first + column];
            if (count >= GP_HMM_SMALL_COUNTS &&
                !bsearch(&count, block->levels + start, sorted, sizeof count, compare_counts)) {
                GP_TRY(GP_RESERVE(block->levels, capacity, end + 1));
                block->levels[end++] = count;
            }
            if (end - start > 2 * sorted) {
                sorted = keep_distinct(block->levels + start, end - start);
                end = start + sorted;
            }
        }
        block->level_starts[column + 1] = start + keep_distinct(block->levels + start, end - start);
    }
    return GP_OK;
}

int gp_hmm_survey(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                  struct gp_hmm_column **columns)
{
    GP_TRY(GP_ALLOCATE(*columns, data->width));
    summarize(data, *columns);
    for (size_t at = 0, first = 0; at < model->block_count; at++) {
        struct gp_hmm_block *block = &model->blocks[at];
        GP_TRY(block->family->id == GP_HMM_NEGBINOMIAL ? list_levels(block, data, *columns, first)
                                                       : GP_OK);
        first += gp_hmm_block_width(block);
    }
    return GP_OK;
}
