/* A bucket's count is the sum with index 2^40 column + 2^39 + bucket, columns counting from 0. The
 * four extremes of a column are the maxima from index 4 column. */
#include "lib/jobs/quantile/partials.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/io/shard/partial.h"
#include "lib/jobs/quantile/answers.h"

#include <stdio.h>

#define TOOL "gpquantile"

enum { SAMPLER = 1, COLUMN_SHIFT = 40, EXTREMES = 4 };

static const int64_t BUCKET_ZERO = INT64_C(1) << (COLUMN_SHIFT - 1);

struct key {
    char text[32];
};

static struct key name_key(size_t column)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "column%zu", column + 1);
    return key;
}

static int compare_buckets(const void *left, const void *right)
{
    const double left_bucket = ((const struct gp_weighted *)left)->value;
    const double right_bucket = ((const struct gp_weighted *)right)->value;
    return (left_bucket > right_bucket) - (left_bucket < right_bucket);
}

static void add_sketch(struct gp_partial *partial, size_t column, struct gp_sketch *sketch)
{
    gp_sketch_close(sketch);
    if (sketch->used > 0) {
        qsort(sketch->slots, sketch->used, sizeof *sketch->slots, compare_buckets);
    }
    for (size_t place = 0; place < sketch->used; place++) {
        const uint64_t bucket = (uint64_t)(BUCKET_ZERO + (int64_t)sketch->slots[place].value);
        gp_partial_add(partial, (uint64_t)column << COLUMN_SHIFT | bucket,
                       &sketch->slots[place].weight, 1);
    }
    for (size_t negative = 0; negative < 2; negative++) {
        gp_partial_add(partial, GP_FIRST_MAXIMUM + EXTREMES * column + 2 * negative,
                       sketch->extremes[negative], 2);
    }
}

int gp_quantile_write_partial(const struct gp_quantile_job *job, struct gp_tally *tally,
                              const struct gp_command *command)
{
    struct gp_partial partial = gp_partial_start(TOOL, SAMPLER, &command->common);
    gp_partial_describe(&partial, "approx", "%s", gp_show(job->approximation).text);
    gp_partial_describe(&partial, "probs", "%s", job->probabilities);
    gp_partial_describe(&partial, "type", "%d", job->question.type);
    gp_partial_describe(&partial, "bins", "%zu",
                        job->question.probabilities ? 0 : job->question.count);
    gp_partial_describe(&partial, "bare", "%d", job->bare);
    if (tally->width > 0) {
        gp_partial_describe(&partial, "columns", "%zu", tally->width);
    }
    for (size_t column = 0; column < tally->width; column++) {
        gp_partial_describe(&partial, name_key(column).text, "%s", tally->names[column]);
        add_sketch(&partial, column, &tally->sketches[column]);
    }
    return gp_partial_write(&partial, (struct gp_shard){0});
}

struct merging {
    struct gp_quantile_job *job;
    struct gp_partial partial;
    char *probabilities;
    char **names;
    size_t width;
    struct gp_tally tally;
    struct gp_answers answers;
};

static int refuse_damage(void)
{
    return GP_FAIL("the partials hold what no sketch of " TOOL " does");
}

static int recall_question(struct merging *merging, const struct gp_command *command)
{
    struct gp_quantile_job *job = merging->job;
    uint64_t type = 0;
    uint64_t bins = 0;
    uint64_t bare = 0;
    GP_TRY(gp_partial_real(&merging->partial, "approx", &job->approximation));
    GP_TRY(gp_partial_text(&merging->partial, "probs", &merging->probabilities));
    GP_TRY(gp_partial_count(&merging->partial, "type", &type));
    GP_TRY(gp_partial_count(&merging->partial, "bins", &bins));
    GP_TRY(gp_partial_count(&merging->partial, "bare", &bare));
    if (!(job->approximation >= GP_FINEST_APPROXIMATION && job->approximation <= 1) || type < 1 ||
        type > 9 || bins > GP_MAX_EDGES) {
        return refuse_damage();
    }
    job->bare = job->bare || bare;
    job->question.type = gp_given(command, "type") ? job->question.type : (int)type;
    if (gp_given(command, "probs bins")) {
        return GP_OK;
    }
    if (bins > 0) {
        gp_question_free(&job->question);
        job->question.count = bins;
        return GP_OK;
    }
    job->probabilities = merging->probabilities;
    return gp_question_parse(&job->question, job->probabilities) ? refuse_damage() : GP_OK;
}

static int recall_names(struct merging *merging)
{
    uint64_t width = 0;
    GP_TRY(gp_partial_count(&merging->partial, "columns", &width));
    if (width < 1 || width > merging->partial.job.length) {
        return refuse_damage();
    }
    GP_TRY(GP_ALLOCATE(merging->names, width));
    for (; merging->width < width; merging->width++) {
        GP_TRY(gp_partial_text(&merging->partial, name_key(merging->width).text,
                               &merging->names[merging->width]));
    }
    return GP_OK;
}

static int recall_extreme(struct gp_tally *tally, uint64_t index, uint64_t bits)
{
    const uint64_t magnitude = index % 2 == GP_SMALLEST ? -bits : bits;
    if (index / EXTREMES >= tally->width || magnitude > gp_to_bits(INFINITY)) {
        return refuse_damage();
    }
    tally->sketches[index / EXTREMES].extremes[index / 2 % 2][index % 2] = bits;
    return GP_OK;
}

static int recall_sketches(struct gp_tally *tally, const struct gp_partial *partial)
{
    uint64_t last_column = 0;
    uint64_t total = 0;
    for (size_t index = 0; index < partial->sum_count; index++) {
        const struct gp_sum sum = partial->sums[index];
        if (sum.index >= GP_FIRST_MAXIMUM) {
            GP_TRY(recall_extreme(tally, sum.index - GP_FIRST_MAXIMUM, sum.value));
            continue;
        }
        const uint64_t column = sum.index >> COLUMN_SHIFT;
        const int64_t bucket = (int64_t)(sum.index - (column << COLUMN_SHIFT)) - BUCKET_ZERO;
        if (column >= tally->width || llabs(bucket) > gp_sketch_largest_bucket(tally->precision)) {
            return refuse_damage();
        }
        total = column == last_column ? total : 0;
        last_column = column;
        if (sum.value > GP_MAX_COUNTED - total) {
            return GP_FAIL("the partials count more than 1e18 values");
        }
        total += sum.value;
        GP_TRY(gp_sketch_add_to_bucket(&tally->sketches[column], bucket, sum.value));
    }
    return GP_OK;
}

static int merge(struct merging *merging, const struct gp_command *command)
{
    GP_TRY(gp_partial_merge(&merging->partial, TOOL, SAMPLER, &command->common));
    GP_TRY(recall_question(merging, command));
    if (merging->partial.sum_count > 0) {
        GP_TRY(recall_names(merging));
    }
    GP_TRY(gp_tally_start(&merging->tally, merging->job, merging->width,
                          (const char *const *)merging->names, 0));
    GP_TRY(recall_sketches(&merging->tally, &merging->partial));
    if (merging->job->partial) {
        struct gp_command again = *command;
        again.common.output = merging->partial.output;
        return gp_quantile_write_partial(merging->job, &merging->tally, &again);
    }
    if (merging->partial.sum_count == 0) {
        return GP_FAIL("there are no values in the partials");
    }
    GP_TRY(gp_answers_open(&merging->answers, &merging->tally, NULL, &merging->partial.output));
    return gp_answers_write(&merging->answers, 0);
}

int gp_quantile_merge(struct gp_quantile_job *job, const struct gp_command *command)
{
    struct merging merging = {.job = job};
    const int status = gp_answers_close(&merging.answers, merge(&merging, command));
    gp_tally_free(&merging.tally);
    for (size_t column = 0; column < merging.width; column++) {
        free(merging.names[column]);
    }
    free(merging.names);
    free(merging.probabilities);
    gp_partial_free(&merging.partial);
    return status;
}
