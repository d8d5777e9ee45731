/* A report's results in a shard's partial, and back. */
#include "lib/base/numbers/format.h"
#include "lib/jobs/toys/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum { COUNT_WORDS = sizeof(struct gp_toy_tail_counts) / sizeof(uint64_t) };

/* The sums are each tail's counts, then its failed fits, then the toys that a signal left undrawn.
 */
enum {
    FIRST_FAILED_WORD = GP_TOY_MAX_TAILS * COUNT_WORDS,
    FIRST_MISSING_WORD = 2 * FIRST_FAILED_WORD,
    WORDS = FIRST_MISSING_WORD + GP_TOY_MAX_TAILS
};

static const char *const tail_names[] = {"p", "clsb", "clb"};

/* Each tail's keys in a partial. */
static const char *const flags_keys[] = {"flags_1", "flags_2", "flags_3"};
static const char *const unit_keys[] = {"log_unit_1", "log_unit_2", "log_unit_3"};
static const char *const bound_keys[] = {"log_bound_1", "log_bound_2", "log_bound_3"};

static void store_refit(const struct gp_toy_summary *summary, struct gp_partial *partial)
{
    gp_partial_describe(partial, "parameters", "%" PRIu64, summary->parameters);
    gp_partial_describe(partial, "failed_fits", "%" PRIu64, summary->other_failed_fits);
    gp_partial_describe(partial, "z_asymptotic", "%s", gp_show(summary->z_asymptotic).text);
    for (size_t index = 0; index < GP_COUNT_OF(summary->expected_cls); index++) {
        gp_partial_describe(partial, gp_toy_expected_names[index], "%s",
                            gp_show(summary->expected_cls[index]).text);
    }
    for (uint64_t index = 0; index < summary->tail_count; index++) {
        uint64_t words[COUNT_WORDS];
        memcpy(words, &summary->tails[index].failed, sizeof words);
        gp_partial_add(partial, FIRST_FAILED_WORD + index * COUNT_WORDS, words, COUNT_WORDS);
    }
}

static int load_refit(struct gp_toy_summary *summary, const struct gp_partial *partial,
                      const uint64_t *words)
{
    GP_TRY(gp_partial_count(partial, "parameters", &summary->parameters));
    GP_TRY(gp_partial_count(partial, "failed_fits", &summary->other_failed_fits));
    GP_TRY(gp_partial_real(partial, "z_asymptotic", &summary->z_asymptotic));
    for (size_t index = 0; index < GP_COUNT_OF(summary->expected_cls); index++) {
        GP_TRY(
            gp_partial_real(partial, gp_toy_expected_names[index], &summary->expected_cls[index]));
    }
    for (uint64_t index = 0; index < summary->tail_count; index++) {
        memcpy(&summary->tails[index].failed, words + FIRST_FAILED_WORD + index * COUNT_WORDS,
               sizeof(struct gp_toy_tail_counts));
    }
    return GP_OK;
}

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
        gp_partial_add(partial, FIRST_MISSING_WORD + index, &tail->missing, 1);
    }
    if (gp_toy_is_refitted(summary->statistic)) {
        store_refit(summary, partial);
    }
}

static int load_tail(struct gp_toy_tail *tail, const struct gp_partial *partial, uint64_t index)
{
    uint64_t flags = 0;
    GP_TRY(gp_partial_count(partial, "toys", &tail->toys));
    GP_TRY(gp_partial_count(partial, flags_keys[index], &flags));
    GP_TRY(gp_partial_real(partial, unit_keys[index], &tail->log_unit));
    GP_TRY(gp_partial_real(partial, bound_keys[index], &tail->log_bound));
    if (tail->missing >= tail->toys || tail->counts.extreme > tail->toys - tail->missing ||
        !(tail->log_bound <= 0) || !isfinite(tail->log_unit)) {
        return GP_FAIL("the partials' numbers do not fit together");
    }
    tail->impossible = flags & 1;
    tail->weighted = flags & 2;
    tail->bounded = flags & 4;
    tail->importance_failed = flags & 8;
    tail->toys = tail->impossible ? 0 : tail->toys - tail->missing;
    if (tail->missing > 0) {
        gp_note("%s: %" PRIu64 " toys are missing, from shards that a signal stopped",
                tail_names[index], tail->missing);
    }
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
    uint64_t words[WORDS];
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
    GP_TRY(gp_partial_sums(partial, words, WORDS));
    for (uint64_t index = 0; index < count; index++) {
        memcpy(&summary->tails[index].counts, words + index * COUNT_WORDS,
               sizeof(struct gp_toy_tail_counts));
        summary->tails[index].missing = words[FIRST_MISSING_WORD + index];
        GP_TRY(load_tail(&summary->tails[index], partial, index));
    }
    return gp_toy_is_refitted(summary->statistic) ? load_refit(summary, partial, words) : GP_OK;
}
