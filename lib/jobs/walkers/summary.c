#include "lib/jobs/walkers/summary.h"

#include "kernels/walkers/moments.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/expression/program.h"

#include <inttypes.h>
#include <stdio.h>

#define TOOL "gplangevin"

/* The version of the partials. Those of means hold the moments, then the unstopped count. */
enum { SAMPLER = 1 };

static void add_product(uint64_t *sum, double left, double right)
{
    const double product = left * right;
    gp_exact_add(sum, product);
    gp_exact_add(sum, fma(left, right, -product));
}

/* With m the rounded mean and d = sum - n m, the squared deviations add up to squares - n m^2 - 2 m
 * d - d^2 / n. That is computed exactly, so a large mean costs no digits. */
static double standard_error(const uint64_t *moments, double mean, double count)
{
    uint64_t sum[GP_EXACT_WORDS];
    uint64_t squares[GP_EXACT_WORDS];
    memcpy(sum, moments, sizeof sum);
    memcpy(squares, moments + GP_EXACT_WORDS, sizeof squares);
    add_product(sum, -count, mean);
    const double residual = gp_exact_value(sum);
    const double total = count * mean;
    add_product(squares, -mean, total);
    add_product(squares, -mean, fma(count, mean, -total));
    add_product(squares, -2 * mean, residual);
    add_product(squares, -residual / count, residual);
    const double deviations = gp_exact_value(squares);
    return count < 2 || isnan(deviations) ? NAN : sqrt(fmax(deviations, 0) / (count - 1) / count);
}

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    struct gp_summary *summary = context;
    const uint64_t *moments = summary->moments + first * summary->means * GP_MOMENT_WORDS;
    for (uint64_t row = first; row < first + rows; row++) {
        (cells++)->real = gp_time_at(&summary->dynamics, gp_sample_step(&summary->schedule, row));
        for (size_t index = 0; index < summary->means; index++, moments += GP_MOMENT_WORDS) {
            const double mean = gp_exact_quotient(moments, summary->walkers);
            if (isnan(mean)) {
                summary->is_nan[index] = true;
            }
            (cells++)->real = mean;
            (cells++)->real = standard_error(moments, mean, (double)summary->walkers);
        }
    }
    return GP_OK;
}

static int open_writer(struct gp_writer *writer, const struct gp_output_options *output,
                       size_t means, uint64_t rows)
{
    char names[2 * GP_MAX_MEANS][32];
    struct gp_column columns[1 + 2 * GP_MAX_MEANS] = {{"t", GP_REAL}};
    for (size_t index = 0; index < 2 * means; index++) {
        snprintf(names[index], sizeof *names, "%s%.0zu", index % 2 ? "stderr" : "mean",
                 means > 1 ? index / 2 + 1 : 0);
        columns[1 + index] = (struct gp_column){names[index], GP_REAL};
    }
    return gp_writer_open(writer, output, columns, 1 + 2 * means, rows);
}

static void note_unstopped(const struct gp_summary *summary)
{
    if (summary->unstopped > 0) {
        gp_note("%" PRIu64 " of the %" PRIu64 " walkers never stopped, and count as they were at "
                "the end; more --steps would let them",
                summary->unstopped, summary->walkers);
    }
}

static void note_uncounted(const struct gp_summary *summary)
{
    const uint64_t nans = summary->histogram.slots[summary->histogram.slot_count - 1];
    if (nans > 0) {
        gp_note("--hist-of is NaN for %" PRIu64 " of the %" PRIu64 " walkers, which are left out",
                nans, summary->walkers);
    }
}

static int write_means(struct gp_summary *summary, const struct gp_output_options *output)
{
    if (summary->walkers == 0) {
        return GP_FAIL("there are no walkers to take a mean over");
    }
    note_unstopped(summary);
    struct gp_writer writer = {0};
    int status = open_writer(&writer, output, summary->means, summary->schedule.count);
    if (status == GP_OK) {
        status = gp_writer_generate(&writer, summary->schedule.count, make_rows, summary);
    }
    for (size_t index = 0; index < summary->means; index++) {
        if (summary->is_nan[index]) {
            gp_note("mean %zu is nan: for some walker its expression is not a number, or it is "
                    "infinite with both signs",
                    index + 1);
        }
    }
    return gp_writer_close(&writer, status);
}

static size_t count_words(const struct gp_summary *summary)
{
    return summary->schedule.count * summary->means * GP_MOMENT_WORDS;
}

int gp_summary_start(struct gp_summary *summary, const struct gp_walker_model *model)
{
    const struct gp_walker_options *options = model->options;
    GP_TRY(gp_writer_check_format(&options->common->output));
    if (model->output == GP_MEANS) {
        summary->dynamics = model->sde.dynamics;
        summary->schedule = model->schedule;
        summary->means = options->means.count;
        if (gp_has_stop_condition(model)) {
            GP_TRY(GP_ALLOCATE(summary->stopped_moments,
                               count_words(summary) + summary->means * GP_MOMENT_WORDS));
        }
        return GP_ALLOCATE(summary->moments, count_words(summary));
    }
    return gp_histogram_parse_option(&summary->histogram, "--hist", options->histogram,
                                     GP_EVEN_EDGES);
}

/* Carries every sum, and moves the stopped walkers' moments to all the samples that they count in.
 * It only reads the stopped moments that are 0, which as a rule have no memory behind them. */
static void settle_moments(struct gp_summary *summary)
{
    static const uint64_t zeros[GP_EXACT_WORDS];
    const size_t sample_words = summary->means * GP_MOMENT_WORDS;
    for (size_t first = 0; first < sample_words; first += GP_EXACT_WORDS) {
        uint64_t stopped[GP_EXACT_WORDS] = {0};
        for (size_t word = first; word < count_words(summary); word += sample_words) {
            uint64_t *more = summary->stopped_moments ? summary->stopped_moments + word : NULL;
            if (more && memcmp(more, zeros, sizeof zeros) != 0) {
                gp_exact_merge(stopped, more);
                memset(more, 0, sizeof zeros);
            }
            gp_exact_merge(summary->moments + word, stopped);
        }
    }
}

void gp_summary_count(struct gp_summary *summary, uint64_t walkers, uint64_t unstopped)
{
    /* A walker adds a few terms to a sum, and a batch is far smaller than this. */
    enum { CARRY_PERIOD = GP_EXACT_MAX_TERMS / 16 };
    if ((summary->walkers + walkers) / CARRY_PERIOD != summary->walkers / CARRY_PERIOD) {
        settle_moments(summary);
    }
    summary->walkers += walkers;
    summary->unstopped += unstopped;
}

static struct gp_partial describe(const struct gp_walker_model *model)
{
    const struct gp_walker_options *options = model->options;
    const struct gp_sde *sde = &model->sde;
    struct gp_partial partial = gp_partial_start(TOOL, SAMPLER, options->common);
    gp_partial_describe(&partial, "seed", "%" PRIu64, options->common->seed);
    gp_partial_describe(&partial, "walkers", "%" PRIu64, options->walkers);
    gp_partial_describe(&partial, "from-step", "%" PRIu64, options->from_step);
    gp_partial_describe(&partial, "steps", "%" PRIu64, options->steps);
    gp_partial_describe(&partial, "every", "%" PRIu64, options->every);
    gp_partial_describe(&partial, "dt", "%s", gp_show(options->time_step).text);
    gp_partial_describe(&partial, "mobility", "%s", gp_show(options->mobility).text);
    gp_partial_describe(&partial, "sigma", "%s", gp_show(sde->dynamics.sigma).text);
    gp_partial_describe(&partial, "start", "%08" PRIx32,
                        gp_digest(0, model->equation.start, sde->variables * sizeof(double)));
    gp_partial_describe(&partial, "force", "%08" PRIx32, gp_program_digest(&sde->step));
    gp_partial_describe(&partial, "until", "%08" PRIx32, gp_program_digest(&sde->condition));
    gp_partial_describe(&partial, "observe", "%08" PRIx32, gp_program_digest(&sde->observe));
    gp_partial_describe(&partial, "means", "%zu", options->means.count);
    if (options->stream) {
        gp_partial_describe(&partial, "stream", "%" PRIu64, options->stream);
    }
    return partial;
}

static int write_partial(const struct gp_summary *summary, const struct gp_walker_model *model)
{
    const struct gp_walker_options *options = model->options;
    struct gp_partial partial = describe(model);
    if (model->output == GP_HISTOGRAM) {
        return gp_histogram_write_partial(&summary->histogram, options->tails, &partial,
                                          options->common->shard);
    }
    const size_t words = count_words(summary);
    gp_partial_add(&partial, 0, summary->moments, words);
    gp_partial_add(&partial, words, &summary->unstopped, 1);
    return gp_partial_write(&partial, options->common->shard);
}

int gp_summary_write(struct gp_summary *summary, const struct gp_walker_model *model)
{
    const struct gp_walker_options *options = model->options;
    settle_moments(summary);
    if (model->output == GP_HISTOGRAM) {
        GP_TRY(gp_histogram_collect(&summary->histogram));
    }
    if (options->histogram_of) {
        note_unstopped(summary);
        note_uncounted(summary);
    }
    if (options->common->shard.count > 0) {
        return write_partial(summary, model);
    }
    if (model->output == GP_HISTOGRAM) {
        return gp_histogram_write(&summary->histogram, &options->common->output, options->tails);
    }
    return write_means(summary, &options->common->output);
}

void gp_summary_free(struct gp_summary *summary)
{
    free(summary->moments);
    free(summary->stopped_moments);
    gp_histogram_free(&summary->histogram);
}

static int write_merged_means(struct gp_summary *summary, const struct gp_partial *merged)
{
    uint64_t from_step = 0;
    uint64_t steps = 0;
    uint64_t every = 0;
    double time_step = 0;
    GP_TRY(gp_partial_count(merged, "walkers", &summary->walkers));
    GP_TRY(gp_partial_count(merged, "means", &summary->means));
    GP_TRY(gp_partial_count(merged, "from-step", &from_step));
    GP_TRY(gp_partial_count(merged, "steps", &steps));
    GP_TRY(gp_partial_count(merged, "every", &every));
    GP_TRY(gp_partial_real(merged, "dt", &time_step));
    gp_set_time_step(&summary->dynamics, time_step);
    summary->schedule = gp_schedule_of(from_step, steps, every);
    if (summary->means < 1 || summary->means > GP_MAX_MEANS || (double)steps > GP_MAX_STEP ||
        summary->schedule.count > GP_MAX_MEAN_CELLS / summary->means) {
        return GP_FAIL("the partials describe a table of means that no run can make");
    }
    const size_t words = count_words(summary);
    GP_TRY(GP_ALLOCATE(summary->moments, words + 1));
    GP_TRY(gp_partial_sums(merged, summary->moments, words + 1));
    summary->unstopped = summary->moments[words];
    return write_means(summary, &merged->output);
}

int gp_walkers_merge(const struct gp_common_options *common, bool tails)
{
    struct gp_partial merged;
    struct gp_summary summary = {0};
    int status = gp_partial_merge(&merged, TOOL, SAMPLER, common);
    if (status == GP_OK && tails && !gp_histogram_is_in(&merged)) {
        gp_note("--tails has no effect on means");
    }
    if (status == GP_OK) {
        status = gp_histogram_is_in(&merged) ? gp_histogram_write_merged(&merged, tails)
                                             : write_merged_means(&summary, &merged);
    }
    gp_summary_free(&summary);
    gp_partial_free(&merged);
    return status;
}
