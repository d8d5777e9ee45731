#include "lib/jobs/toys/summary.h"

#include "kernels/common/elementary.h"
#include "lib/io/report.h"
#include "lib/stats/inference.h"

#include <inttypes.h>

#define MIN_P 1e-307

enum { FEW_EXTREME = 10 };

static void add(struct gp_toy_entries *entries, const char *key, enum gp_column_kind kind,
                union gp_cell value)
{
    entries->keys[entries->count] = (struct gp_column){key, kind};
    entries->values[entries->count++] = value;
}

static void add_real(struct gp_toy_entries *entries, const char *key, double value)
{
    add(entries, key, GP_REAL, (union gp_cell){.real = value});
}

static void add_probability(struct gp_toy_entries *entries, const char *key, double value)
{
    add(entries, key, GP_PROBABILITY, (union gp_cell){.real = value});
}

static void add_count(struct gp_toy_entries *entries, const char *key, uint64_t count)
{
    add(entries, key, GP_INTEGER, (union gp_cell){.integer = (int64_t)count});
}

static void add_text(struct gp_toy_entries *entries, const char *key, const char *text)
{
    add(entries, key, GP_TEXT, (union gp_cell){.text = text});
}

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
    if (!is_bound && !tail->weighted && tail->toys > 0 && tail->counts.extreme < FEW_EXTREME &&
        2 * tail->counts.extreme < tail->toys) {
        gp_note("%s: it rests on %" PRIu64
                " extreme toy%s, so its error is rough; the 95%% interval "
                "is %.2g to %.2g",
                key, tail->counts.extreme, gp_plural(tail->counts.extreme),
                gp_binomial_lower_bound(tail->counts.extreme, tail->toys, 0.025),
                gp_binomial_upper_bound(tail->counts.extreme, tail->toys, 0.025));
    }
    if (tail->failed.extreme > 0) {
        gp_note(
            "%s: the fits of %" PRIu64 " toy%s did not converge, which could move it by up to %.2g",
            key, tail->failed.extreme, gp_plural(tail->failed.extreme), gp_toy_failed_share(tail));
    }
}

static void confidence_interval(const struct gp_toy_tail *tail, struct gp_toy_p_value p_value,
                                double ends[2])
{
    if (!tail->weighted && !tail->impossible && !tail->asymptotic) {
        ends[0] = gp_binomial_lower_bound(tail->counts.extreme, tail->toys, 0.025);
        ends[1] = gp_binomial_upper_bound(tail->counts.extreme, tail->toys, 0.025);
        return;
    }
    const double half_width = 1.959963984540054 * p_value.relative_error;
    ends[0] = p_value.kind != GP_TOY_UPPER_LIMIT ? gp_exp(p_value.log_p - half_width) : 0;
    ends[1] = tail->impossible ? 0 : fmax(MIN_P, gp_exp(fmin(0, p_value.log_p + half_width)));
}

static void add_p(struct gp_toy_entries *entries, const struct gp_toy_tail *tail)
{
    const struct gp_toy_p_value p_value = gp_toy_tail_p(tail);
    const bool underflows = !tail->impossible && p_value.p < MIN_P;
    double ends[2];
    confidence_interval(tail, p_value, ends);
    add_text(entries, "method",
             tail->asymptotic ? "asymptotic"
             : tail->weighted ? "importance"
                              : "plain");
    add_count(entries, "toys", tail->toys);
    add_count(entries, "extreme", tail->counts.extreme);
    entries->p = entries->count;
    add_probability(entries, "p", underflows ? MIN_P : p_value.p);
    add_text(entries, "p_is", gp_toy_p_kind_names[underflows ? GP_TOY_UPPER_LIMIT : p_value.kind]);
    add_probability(entries, "p_err", p_value.p * p_value.relative_error);
    add_probability(entries, "p_low", ends[0]);
    add_probability(entries, "p_high", ends[1]);
    entries->z = entries->count;
    add_real(entries, "z", gp_significance(p_value.log_p));
    note_caveats(tail, "p");
}

static void add_cls(struct gp_toy_entries *entries, const struct gp_toy_tail *tails)
{
    static const char *const keys[][2] = {
        {"clsb", "clsb_err"}, {"clb", "clb_err"}, {"cls", "cls_err"}};
    struct gp_toy_p_value p_values[3] = {gp_toy_tail_p(&tails[GP_FOR_CLSB]),
                                         gp_toy_tail_p(&tails[GP_FOR_CLB])};
    p_values[2] = gp_toy_cls(p_values[0], p_values[1]);
    for (int is_error = 0; is_error < 2; is_error++) {
        for (int index = 0; index < 3; index++) {
            add_probability(entries, keys[index][is_error],
                            p_values[index].p * (is_error ? p_values[index].relative_error : 1));
        }
    }
    note_caveats(&tails[GP_FOR_CLSB], "clsb");
    note_caveats(&tails[GP_FOR_CLB], "clb");
}

static void add_limits(struct gp_toy_entries *entries, const struct gp_toy_limit *limits)
{
    add_real(entries, "limit", limits[0].strength);
    add_real(entries, "limit_err", limits[0].error);
    double band[GP_TOY_CLS_CURVES - 1];
    for (size_t index = 0; index < GP_COUNT_OF(band); index++) {
        band[index] = limits[index + 1].strength;
    }
    gp_toy_order_band(band);
    for (size_t index = 0; index < GP_COUNT_OF(band); index++) {
        add_real(entries, gp_toy_expected_names[index], band[index]);
    }
}

static void add_fit(struct gp_toy_entries *entries, const struct gp_toy_summary *summary)
{
    uint64_t failed = summary->other_failed_fits;
    if (failed > 0) {
        gp_note("%" PRIu64 " fit%s behind the observation, a band, a limit or an interval did not "
                "converge, and gave the lowest value that was reached",
                failed, gp_plural(failed));
    }
    for (uint64_t index = 0; index < summary->tail_count; index++) {
        failed += summary->tails[index].failed.extreme;
    }
    add_real(entries, "mu_hat", summary->observed.mu_hat);
    add_count(entries, "parameters", summary->parameters);
    add_count(entries, "failed_fits", failed);
    add_real(entries, "z_asymptotic", summary->z_asymptotic);
}

static void add_expected_cls(struct gp_toy_entries *entries, const double *band)
{
    static const char *const keys[] = {"cls_expected_-2", "cls_expected_-1", "cls_expected_0",
                                       "cls_expected_+1", "cls_expected_+2"};
    for (size_t index = 0; index < GP_COUNT_OF(keys); index++) {
        add_probability(entries, keys[index], band[index]);
    }
}

void gp_toy_summary_list(const struct gp_toy_summary *summary, struct gp_toy_entries *entries)
{
    entries->count = 0;
    add_text(entries, "statistic", gp_toy_statistic_names[summary->statistic]);
    add_count(entries, "bins", summary->bins);
    add_real(entries, "q_obs", summary->observed.value);
    add_p(entries, &summary->tails[GP_FOR_P]);
    entries->seed = entries->count;
    add_count(entries, "seed", summary->seed);
    if (gp_toy_is_refitted(summary->statistic)) {
        add_fit(entries, summary);
    }
    if (summary->statistic == GP_FITMU) {
        add_real(entries, "mu_hat", summary->observed.mu_hat);
    }
    if (summary->statistic == GP_BUMP) {
        add_count(entries, "first_bin", summary->observed.first_bin);
        add_count(entries, "width", summary->observed.width);
        add_probability(entries, "p_local", gp_exp(-summary->observed.value));
    }
    if (summary->tail_count > 1) {
        add_cls(entries, summary->tails);
    }
    if (summary->tail_count > 1 && summary->statistic == GP_PROFILE) {
        add_expected_cls(entries, summary->expected_cls);
    }
    if (summary->has_limits) {
        add_limits(entries, summary->limits);
    }
    if (summary->has_interval) {
        add_real(entries, "mu_low", summary->interval[0]);
        add_real(entries, "mu_high", summary->interval[1]);
    }
    if ((summary->has_limits && isinf(summary->limits[0].strength)) ||
        (summary->has_interval && isinf(summary->interval[1]))) {
        gp_note("there is no finite upper limit: no strength of this signal can be told from the "
                "background");
    }
}

int gp_toy_summary_print(const struct gp_toy_summary *summary,
                         const struct gp_output_options *output)
{
    GP_TRY(gp_report_check(output));
    struct gp_toy_entries entries;
    struct gp_report report = gp_report_start(output);
    gp_toy_summary_list(summary, &entries);
    for (size_t index = 0; index < entries.count; index++) {
        const struct gp_column key = entries.keys[index];
        const union gp_cell value = entries.values[index];
        if (key.kind == GP_TEXT) {
            gp_report_text(&report, key.name, value.text);
        } else if (key.kind == GP_INTEGER) {
            (index == entries.seed ? gp_report_seed : gp_report_count)(&report, key.name,
                                                                       (uint64_t)value.integer);
        } else {
            (key.kind == GP_REAL ? gp_report_real : gp_report_probability)(&report, key.name,
                                                                           value.real);
        }
    }
    return gp_report_end(&report);
}
