/* Upper limits: the signal strength at which CLs crosses 1 - cl. */
#include "lib/jobs/toys/limit.h"

#include "kernels/common/elementary.h"

enum { MAX_TRIALS = 60, TRIALS_EXPECTED = 4 };

/* One evaluation of gap = ln CLs - ln(1 - cl), whose root is the limit. */
struct trial {
    double strength;
    double gap;
    double error;
};

struct search {
    struct trial trials[MAX_TRIALS + 1]; /* the first is strength 0 */
    int count;
    struct trial low;
    struct trial high; /* strength 0 until CLs has been seen below the level */
};

/* -d gap / d strength, by a secant to the nearest trial whose gap differs by more than noise. */
static double slope_at(const struct search *search, struct trial last)
{
    struct trial nearest = search->trials[0];
    for (int index = 1; index < search->count; index++) {
        const struct trial other = search->trials[index];
        const bool differs = (other.gap - last.gap) * (last.strength - other.strength) > 0 &&
                             fabs(other.gap - last.gap) > 0.1 + 5 * (other.error + last.error);
        if (differs &&
            fabs(other.strength - last.strength) < fabs(nearest.strength - last.strength)) {
            nearest = other;
        }
    }
    return (nearest.gap - last.gap) / (last.strength - nearest.strength);
}

/* Extrapolates, as ln CLs goes like the strength to a power of 1 to 2, until the root is bracketed.
 * Then regula falsi, with every third step a bisection in case CLs jumps. */
static double next_strength(const struct search *search, struct trial last)
{
    const double level = search->trials[0].gap;
    const double width = search->high.strength - search->low.strength;
    if (search->high.strength == 0 || search->low.strength == 0) {
        const double ratio = gp_exp(0.8 * gp_log(level / fmax(level - last.gap, 1e-3)));
        return last.strength *
               (last.gap > 0 ? fmin(fmax(ratio, 1.003), 4) : fmax(fmin(ratio, 0.997), 0.1));
    }
    const double share = search->count % 3 == 0 && search->count > 3
                             ? 0.5
                             : search->low.gap / (search->low.gap - search->high.gap);
    return search->low.strength + width * fmin(fmax(share, 0.05), 0.95);
}

static int find_limit(struct gp_cls_scanner *scanner, struct gp_progress *progress, int curve,
                      double strength, struct gp_toy_limit *limit)
{
    const double largest = scanner->analysis->source->max_strength;
    const bool by_formula = scanner->budget.method == GP_TOY_BY_FORMULA;
    struct search search = {.trials = {{0, -gp_log1p(-scanner->analysis->confidence), 0}},
                            .count = 1};
    search.low = search.trials[0];
    *limit = (struct gp_toy_limit){INFINITY, 0};
    while (search.count <= MAX_TRIALS && strength <= largest) {
        struct gp_toy_p_value cls;
        gp_progress_enter(progress, curve + (search.count - 1.0) / (search.count + 1),
                          curve + search.count / (search.count + 2.0));
        const int status = gp_cls_evaluate(scanner, curve, strength, &cls);
        gp_progress_leave(progress);
        GP_TRY(status);
        const bool is_bound = cls.kind == GP_TOY_UPPER_LIMIT;
        const struct trial trial = {strength, cls.log_p + search.trials[0].gap,
                                    is_bound ? 1 : cls.relative_error};
        if (is_bound && trial.gap > 0) {
            return GP_FAIL("too few toys were extreme to find a limit; raise -n%s",
                           scanner->budget.method == GP_TOY_AUTO ? "" : ", or use --method auto");
        }
        const double slope = slope_at(&search, trial);
        search.trials[search.count++] = trial;
        *(trial.gap > 0 ? &search.low : &search.high) = trial;
        if (fabs(trial.gap) <= fmin(2 * trial.error, 0.1 * search.trials[0].gap) + 1e-6) {
            *limit = (struct gp_toy_limit){strength + trial.gap / slope, trial.error / slope};
            return GP_OK;
        }
        const double width = search.high.strength - search.low.strength;
        if (search.high.strength > 0) {
            const double error = width / 2 + (slope > 0 ? trial.error / slope : 0);
            *limit = (struct gp_toy_limit){search.low.strength + width / 2, by_formula ? 0 : error};
            if (width < (by_formula ? 1e-6 : 2e-3) * search.high.strength) {
                return GP_OK;
            }
        }
        strength = next_strength(&search, trial);
    }
    return GP_OK;
}

/* Each search starts from its curve's entry in `guesses`, if there are any. */
static int find_limits(struct gp_toy_analysis *analysis, struct gp_toy_budget budget,
                       const struct gp_toy_limit *guesses, struct gp_toy_limit *limits, int curves)
{
    struct gp_toy_source *source = analysis->source;
    struct gp_progress progress = gp_progress_start("limits", curves);
    struct gp_cls_scanner scanner;
    int status = gp_cls_scanner_open(&scanner, analysis, budget, curves * TRIALS_EXPECTED);
    double guess =
        2.5 * source->type->strength_scale(source, source->type->strength_scale(source, 0));
    for (int curve = 0; status == GP_OK && curve < curves; curve++) {
        const double start = guesses ? guesses[curve].strength : curve == 1 ? guess / 2 : guess;
        struct gp_toy_limit limit;
        status = find_limit(&scanner, &progress, curve, start, &limit);
        limits[curve] = status == GP_OK ? limit : limits[curve];
        guess = curve > 0 && isfinite(limit.strength) ? 1.35 * limit.strength : guess;
    }
    gp_cls_scanner_close(&scanner);
    return status;
}

int gp_toy_find_limits(struct gp_toy_analysis *analysis, struct gp_toy_limit *limits, int curves)
{
    if (!analysis->source->type->asymptotic_log_p || analysis->budget.method == GP_TOY_BY_FORMULA) {
        return find_limits(analysis, analysis->budget, NULL, limits, curves);
    }
    struct gp_toy_limit asymptotic[GP_TOY_CLS_CURVES] = {0};
    GP_TRY(find_limits(analysis, (struct gp_toy_budget){.method = GP_TOY_BY_FORMULA}, NULL,
                       asymptotic, curves));
    return find_limits(analysis, analysis->budget, asymptotic, limits, curves);
}
