#include "lib/jobs/toys/summary.h"

#include "kernels/common/elementary.h"
#include "lib/base/numbers/format.h"
#include "lib/io/report.h"
#include "lib/stats/inference.h"

#include <inttypes.h>
#include <stdlib.h>

#define MIN_P 1e-307

enum { COUNT_WORDS = sizeof(struct gp_toy_tail_counts) / sizeof(uint64_t) };

static void note_caveats(const struct gp_toy_tail *tail, const char *key)
{
    const bool is_bound = gp_toy_tail_p(tail).kind == GP_TOY_UPPER_LIMIT;
    if (tail->weighted && is_bound) {
        gp_note("%s: too few toys carry the weight for an estimate to be trusted, so this is an "
                "upper limit; more toys may help",
                key);
    } else if (tail->importance_failed && tail->counts.extreme < 100) {
        gp_note(
            "%s: importance sampling cannot be trusted on this problem, so these are plain toys%s",
            key, is_bound ? ", and this is an upper limit" : "");
    } else if (is_bound && strcmp(key, "p") != 0) {
        gp_note("%s: no toy was as extreme, so this and cls are upper limits", key);
    }
}

static void confidence_interval(const struct gp_toy_tail *tail, struct gp_toy_p_value p_value,
                                double ends[2])
{
    if (!tail->weighted && !tail->impossible) {
        ends[0] = gp_binomial_lower_bound(tail->counts.extreme, tail->toys, 0.025);
        ends[1] = gp_binomial_upper_bound(tail->counts.extreme, tail->toys, 0.025);
        return;
    }
    const double half_width = 1.959963984540054 * p_value.relative_error;
    ends[0] = p_value.kind == GP_TOY_ESTIMATE ? gp_exp(p_value.log_p - half_width) : 0;
    ends[1] = tail->impossible ? 0 : fmax(MIN_P, gp_exp(fmin(0, p_value.log_p + half_width)));
}

static void report_p(struct gp_report *report, const struct gp_toy_tail *tail)
{
    const struct gp_toy_p_value p_value = gp_toy_tail_p(tail);
    const bool underflows = !tail->impossible && p_value.p < MIN_P;
    double ends[2];
    confidence_interval(tail, p_value, ends);
    gp_report_text(report, "method", tail->weighted ? "importance" : "plain");
    gp_report_count(report, "toys", tail->toys);
    gp_report_count(report, "extreme", tail->counts.extreme);
    gp_report_probability(report, "p", underflows ? MIN_P : p_value.p);
    gp_report_text(report, "p_is",
                   gp_toy_p_kind_names[underflows ? GP_TOY_UPPER_LIMIT : p_value.kind]);
    gp_report_probability(report, "p_err", p_value.p * p_value.relative_error);
    gp_report_probability(report, "p_low", ends[0]);
    gp_report_probability(report, "p_high", ends[1]);
    gp_report_real(report, "z", gp_significance(p_value.log_p));
    note_caveats(tail, "p");
}

static void report_cls(struct gp_report *report, const struct gp_toy_tail *tails)
{
    static const char *const keys[][2] = {
        {"clsb", "clsb_err"}, {"clb", "clb_err"}, {"cls", "cls_err"}};
    struct gp_toy_p_value p_values[3] = {gp_toy_tail_p(&tails[GP_FOR_CLSB]),
                                         gp_toy_tail_p(&tails[GP_FOR_CLB])};
    p_values[2] = gp_toy_cls(p_values[0], p_values[1]);
    for (int is_error = 0; is_error < 2; is_error++) {
        for (int index = 0; index < 3; index++) {
            gp_report_probability(report, keys[index][is_error],
                                  p_values[index].p *
                                      (is_error ? p_values[index].relative_error : 1));
        }
    }
    note_caveats(&tails[GP_FOR_CLSB], "clsb");
    note_caveats(&tails[GP_FOR_CLB], "clb");
}

static void report_limits(struct gp_report *report, const struct gp_toy_limit *limits)
{
    gp_report_real(report, "limit", limits[0].strength);
    gp_report_real(report, "limit_err", limits[0].error);
    for (int curve = 1; curve < GP_TOY_CLS_CURVES; curve++) {
        gp_report_real(report, gp_toy_expected_names[curve - 1], limits[curve].strength);
    }
}

int gp_toy_summary_print(const struct gp_toy_summary *summary,
                         const struct gp_output_options *output)
{
    GP_TRY(gp_report_check(output));
    struct gp_report report = gp_report_start(output);
    gp_report_text(&report, "statistic", gp_toy_statistic_names[summary->statistic]);
    gp_report_count(&report, "bins", summary->bins);
    gp_report_real(&report, "q_obs", summary->observed.value);
    report_p(&report, &summary->tails[GP_FOR_P]);
    gp_report_seed(&report, "seed", summary->seed);
    if (summary->statistic == GP_FITMU) {
        gp_report_real(&report, "mu_hat", summary->observed.mu_hat);
    }
    if (summary->statistic == GP_BUMP) {
        gp_report_count(&report, "first_bin", summary->observed.first_bin);
        gp_report_count(&report, "width", summary->observed.width);
        gp_report_probability(&report, "p_local", gp_exp(-summary->observed.value));
    }
    if (summary->tail_count > 1) {
        report_cls(&report, summary->tails);
    }
    if (summary->has_limits) {
        report_limits(&report, summary->limits);
    }
    if (summary->has_interval) {
        gp_report_real(&report, "mu_low", summary->interval[0]);
        gp_report_real(&report, "mu_high", summary->interval[1]);
    }
    if ((summary->has_limits && isinf(summary->limits[0].strength)) ||
        (summary->has_interval && isinf(summary->interval[1]))) {
        gp_note("there is no finite upper limit: no strength of this signal can be told from the "
                "background");
    }
    return gp_report_end(&report);
}

/* Each tail's keys in a partial. */
static const char *const flags_keys[] = {"flags_1", "flags_2", "flags_3"};
static const char *const unit_keys[] = {"log_unit_1", "log_unit_2", "log_unit_3"};
static const char *const bound_keys[] = {"log_bound_1", "log_bound_2", "log_bound_3"};

void gp_toy_summary_store(const struct gp_toy_summary *summary, struct gp_partial *partial)
{
    gp_partial_describe(partial, "q_obs", "%s", gp_show(summary->observed.value).text);
    gp_partial_describe(partial, "mu_hat", "%s", gp_show(summary->observed.mu_hat).text);
    gp_partial_describe(partial, "first_bin", "%" PRIu64, summary->observed.first_bin);
    gp_partial_describe(partial, "width", "%" PRIu64, summary->observed.width);
    gp_partial_describe(partial, "tail_count", "%" PRIu64, summary->tail_count);
    for (uint64_t index = 0; index < summary->tail_count && index < GP_TOY_MAX_TAILS; index++) {
        const struct gp_toy_tail *tail = &summary->tails[index];
        uint64_t words[COUNT_WORDS];
        memcpy(words, &tail->counts, sizeof words);
        gp_partial_describe(partial, flags_keys[index], "%d",
                            tail->impossible + 2 * tail->weighted + 4 * tail->bounded +
                                8 * tail->importance_failed);
        gp_partial_describe(partial, unit_keys[index], "%s", gp_show(tail->log_unit).text);
        gp_partial_describe(partial, bound_keys[index], "%s", gp_show(tail->log_bound).text);
        gp_partial_add(partial, index * COUNT_WORDS, words, COUNT_WORDS);
    }
}

static int load_tail(struct gp_toy_tail *tail, const struct gp_partial *partial, uint64_t index)
{
    uint64_t flags = 0;
    GP_TRY(gp_partial_count(partial, "toys", &tail->toys));
    GP_TRY(gp_partial_count(partial, flags_keys[index], &flags));
    GP_TRY(gp_partial_real(partial, unit_keys[index], &tail->log_unit));
    GP_TRY(gp_partial_real(partial, bound_keys[index], &tail->log_bound));
    if (tail->toys == 0 || tail->counts.extreme > tail->toys || !(tail->log_bound <= 0) ||
        !isfinite(tail->log_unit)) {
        return GP_FAIL("the partials' numbers do not fit together");
    }
    tail->impossible = flags & 1;
    tail->weighted = flags & 2;
    tail->bounded = flags & 4;
    tail->importance_failed = flags & 8;
    tail->toys = tail->impossible ? 0 : tail->toys;
    return GP_OK;
}

static int load_statistic(struct gp_toy_summary *summary, const struct gp_partial *partial)
{
    char *name = NULL;
    int index = 0;
    GP_TRY(gp_partial_text(partial, "statistic", &name));
    const int status = gp_parse_choice(GP_TOY_STATISTIC_NAMES, name, &index);
    free(name);
    summary->statistic = (enum gp_toy_statistic)index;
    return status == GP_OK ? GP_OK : GP_FAIL("the partials' statistic %s", gp_message());
}

int gp_toy_summary_load(struct gp_toy_summary *summary, const struct gp_partial *partial)
{
    uint64_t words[GP_TOY_MAX_TAILS * COUNT_WORDS];
    *summary = (struct gp_toy_summary){0};
    GP_TRY(load_statistic(summary, partial));
    GP_TRY(gp_partial_count(partial, "bins", &summary->bins));
    GP_TRY(gp_partial_count(partial, "seed", &summary->seed));
    GP_TRY(gp_partial_real(partial, "q_obs", &summary->observed.value));
    GP_TRY(gp_partial_real(partial, "mu_hat", &summary->observed.mu_hat));
    GP_TRY(gp_partial_count(partial, "first_bin", &summary->observed.first_bin));
    GP_TRY(gp_partial_count(partial, "width", &summary->observed.width));
    GP_TRY(gp_partial_count(partial, "tail_count", &summary->tail_count));
    const uint64_t count = summary->tail_count;
    if (count != 1 && count != GP_TOY_MAX_TAILS) {
        return GP_FAIL("the partials describe no report that this gptoys knows");
    }
    GP_TRY(gp_partial_sums(partial, words, count * COUNT_WORDS));
    for (uint64_t index = 0; index < count; index++) {
        memcpy(&summary->tails[index].counts, words + index * COUNT_WORDS,
               sizeof(struct gp_toy_tail_counts));
        GP_TRY(load_tail(&summary->tails[index], partial, index));
    }
    return GP_OK;
}
