/* Computes the report of gptoys, and prints it or a shard's partial. Also merges partials. */
#include "lib/io/report.h"
#include "lib/base/interrupt.h"
#include "lib/device/device.h"
#include "lib/jobs/toys/summary.h"
#include "lib/stats/inference.h"

/* What each tail of CLs gets once a signal has come, so that the report has all its p-values. */
#define GRACE_SECONDS 0.5

static void note_missed_precision(const struct gp_toy_budget *budget,
                                  const struct gp_toy_tail *tail)
{
    const struct gp_toy_p_value p_value = gp_toy_tail_p(tail);
    if (budget->precision &&
        (p_value.kind == GP_TOY_UPPER_LIMIT || p_value.relative_error > budget->precision)) {
        gp_note("the toys of -n ran out before the error reached --precision");
    }
}

static int find_p(struct gp_toy_analysis *analysis, struct gp_toy_summary *summary)
{
    struct gp_toy_source *source = analysis->source;
    struct gp_toy_tail *tail = &summary->tails[GP_FOR_P];
    GP_TRY(source->type->observe(source, &analysis->spec, &summary->observed));
    tail->impossible = summary->observed.is_impossible;
    if (tail->impossible || analysis->budget.method == GP_TOY_BY_FORMULA) {
        bool unused = false;
        tail->asymptotic = analysis->budget.method == GP_TOY_BY_FORMULA;
        /* No toy is needed, but a GPU that was asked for must still be there. */
        GP_TRY(gp_device_choose(&(struct gp_cost){0}, &unused));
    }
    if (source->type->asymptotic_log_p) {
        summary->z_asymptotic = gp_significance(
            source->type->asymptotic_log_p(source, &analysis->spec, summary->observed.value));
    }
    if (!tail->impossible) {
        GP_TRY(gp_toy_count_tail(&analysis->engine, source, &analysis->spec,
                                 summary->observed.value, &analysis->budget, GP_FOR_P, tail));
    }
    note_missed_precision(&analysis->budget, tail);
    return GP_OK;
}

static int find_cls(struct gp_toy_analysis *analysis, struct gp_toy_summary *summary)
{
    const double strength = analysis->cls_strength;
    if (strength > analysis->source->max_strength) {
        return GP_FAIL("at this strength a bin's signal is above 1e15");
    }
    GP_TRY(analysis->source->type->check_fittable(analysis->source));
    for (enum gp_toy_purpose purpose = GP_FOR_CLSB; purpose <= GP_FOR_CLB; purpose++) {
        analysis->engine.grace_until = gp_now() + GRACE_SECONDS;
        const int status = gp_toy_count_cls_tail(analysis, &analysis->budget, strength, purpose,
                                                 &summary->tails[purpose]);
        GP_TRY(status == GP_INTERRUPTED ? GP_OK : status);
    }
    return summary->statistic == GP_PROFILE
               ? gp_toy_expected_band(analysis, strength, summary->expected_cls)
               : GP_OK;
}

struct gp_toy_summary gp_toy_blank_summary(const struct gp_toy_analysis *analysis)
{
    struct gp_toy_summary summary = {.statistic = analysis->spec.statistic,
                                     .seed = analysis->engine.seed,
                                     .tail_count = analysis->wants_cls ? GP_TOY_MAX_TAILS : 1,
                                     .expected_cls = {NAN, NAN, NAN, NAN, NAN},
                                     .has_limits = analysis->wants_limit,
                                     .has_interval = analysis->wants_interval,
                                     .interval = {NAN, NAN}};
    for (int curve = 0; curve < GP_TOY_CLS_CURVES; curve++) {
        summary.limits[curve] = (struct gp_toy_limit){NAN, NAN};
    }
    return summary;
}

static int find_results(struct gp_toy_analysis *analysis, struct gp_toy_summary *summary)
{
    const int status = find_p(analysis, summary);
    GP_TRY(status == GP_INTERRUPTED ? GP_OK : status);
    GP_TRY(analysis->wants_cls ? find_cls(analysis, summary) : GP_OK);
    analysis->engine.grace_until = 0;
    GP_TRY(gp_toy_check_signal(&analysis->engine));
    GP_TRY(summary->has_limits ? gp_toy_find_limits(analysis, summary->limits, GP_TOY_CLS_CURVES)
                               : GP_OK);
    return summary->has_interval ? gp_toy_find_interval(analysis, summary->interval) : GP_OK;
}

int gp_toy_summarise(struct gp_toy_analysis *analysis, struct gp_toy_summary *summary)
{
    *summary = gp_toy_blank_summary(analysis);
    summary->bins = analysis->source->bins;
    summary->parameters = analysis->source->parameters;
    const double toys =
        analysis->budget.precision
            ? 0
            : (double)gp_shard_span(analysis->budget.shard, analysis->budget.toys).count;
    analysis->engine.planned_toys = fmax(
        analysis->engine.planned_toys, analysis->engine.toys + toys * (double)summary->tail_count);
    const int status = find_results(analysis, summary);
    summary->other_failed_fits = analysis->source->failed_fits;
    return status;
}

/* A shard that was stopped still fits the others if it lacks only some of its own toys. */
static bool fits_other_shards(const struct gp_toy_summary *summary)
{
    bool fits = !(summary->statistic == GP_PROFILE && summary->tail_count > 1 &&
                  isnan(summary->expected_cls[0]));
    for (uint64_t index = 0; index < summary->tail_count; index++) {
        fits &= !summary->tails[index].is_pilot;
    }
    return fits;
}

int gp_toy_print_report(struct gp_toy_analysis *analysis)
{
    struct gp_toy_summary summary;
    GP_TRY(gp_report_check(&analysis->common->output));
    gp_interrupt_catch();
    int status = gp_toy_summarise(analysis, &summary);
    GP_TRY(status == GP_INTERRUPTED ? GP_OK : status);
    if (analysis->budget.shard.count == 0) {
        status = gp_toy_summary_print(&summary, &analysis->common->output);
    } else if (status == GP_INTERRUPTED && !fits_other_shards(&summary)) {
        return gp_interrupt_status(GP_OK, "too early for a partial");
    } else {
        struct gp_partial partial = gp_toy_start_partial(analysis);
        gp_toy_summary_store(&summary, &partial);
        status = gp_partial_write(&partial, analysis->budget.shard);
    }
    return gp_toy_status(status, summary.tails[GP_FOR_P].toys, "toy");
}

static int print_merged(struct gp_partial *merged, const struct gp_common_options *common,
                        bool tails)
{
    struct gp_toy_summary summary;
    GP_TRY(gp_partial_merge(merged, "gptoys", GP_TOY_SAMPLER_VERSION, common));
    if (gp_histogram_is_in(merged)) {
        return gp_histogram_write_merged(merged, tails);
    }
    if (tails) {
        gp_note("--tails has no effect on a report");
    }
    GP_TRY(gp_toy_summary_load(&summary, merged));
    return gp_toy_summary_print(&summary, &merged->output);
}

int gp_toy_print_merged(const struct gp_common_options *common, bool tails)
{
    struct gp_partial merged;
    const int status = print_merged(&merged, common, tails);
    gp_partial_free(&merged);
    return status;
}
