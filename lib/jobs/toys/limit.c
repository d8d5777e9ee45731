/* CLs as a function of the signal strength, and where it crosses 1 - cl. */
#include "lib/jobs/toys/limit.h"

#include "kernels/common/poisson.h"
#include "lib/base/memory.h"
#include "lib/jobs/toys/alias_tables.h"
#include "lib/stats/inference.h"
#include "lib/stats/select.h"

enum { MAX_BAND_TOYS = 1 << 24, MAX_TRIALS = 60, TRIALS_EXPECTED = 4 };

#define VANISHING_BACKGROUND 1e-300

const char *const gp_toy_expected_names[GP_TOY_CLS_CURVES - 1] = {
    "expected_-2", "expected_-1", "expected_0", "expected_+1", "expected_+2"};

double gp_toy_strength_scale(const struct gp_table_model *model, double strength)
{
    double signal = 0;
    double information = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double s = model->signal.counts[bin];
        signal += s;
        information += s > 0 ? s / (model->background.counts[bin] / s + strength) : 0;
    }
    return fmax(1 / sqrt(information), 1 / signal);
}

double gp_toy_max_strength(const struct gp_table_model *model)
{
    double largest = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        largest = fmax(largest, model->signal.counts[bin]);
    }
    return fmin(GP_POISSON_MAX_MEAN / largest, 1e300);
}

static struct gp_toy_test_spec exclusion_test(const struct gp_toy_analysis *analysis,
                                              double tested_mu, double true_mu)
{
    return (struct gp_toy_test_spec){analysis->spec.statistic, GP_TOY_EXCLUSION, tested_mu,
                                     .true_mu = true_mu};
}

int gp_toy_count_cls(struct gp_toy_analysis *analysis, const struct gp_toy_budget *budget,
                     double strength, struct gp_toy_tail tails[2])
{
    struct gp_toy_test_spec spec = exclusion_test(analysis, strength, strength);
    struct gp_toy_observed observed;
    GP_TRY(gp_toy_observe(analysis->model, &spec, &observed));
    /* Any event in a bin with no background makes q infinite, so one event would tie with a
     * thousand. A vanishing background ranks such outcomes by their number of events. */
    if (isinf(observed.value)) {
        spec.min_background = VANISHING_BACKGROUND;
        GP_TRY(gp_toy_observe(analysis->model, &spec, &observed));
    }
    GP_TRY(gp_toy_count_tail(&analysis->engine, analysis->model, &spec, observed.value, budget,
                             GP_FOR_CLSB, &tails[0]));
    spec.true_mu = 0;
    return gp_toy_count_tail(&analysis->engine, analysis->model, &spec, observed.value, budget,
                             GP_FOR_CLB, &tails[1]);
}

struct scanner {
    struct gp_toy_analysis *analysis;
    struct gp_toy_budget budget;
    /* The background-only toys of the last strength, shared by the five expected curves. */
    struct gp_toy_simulation background;
    double *values;
    uint64_t value_count;
    struct gp_progress progress;
};

static int open_scanner(struct scanner *scanner, struct gp_toy_analysis *analysis,
                        double evaluations, const char *unit, double total)
{
    const uint64_t toys = analysis->budget.toys;
    *scanner = (struct scanner){.analysis = analysis,
                                .budget = analysis->budget,
                                .value_count = toys < MAX_BAND_TOYS ? toys : MAX_BAND_TOYS,
                                .progress = gp_progress_start(unit, total)};
    scanner->budget.shard = (struct gp_shard){0};
    /* Auto picks importance sampling only where it is far more efficient, so fewer toys do. */
    scanner->budget.weighted_toys =
        analysis->budget.method == GP_TOY_AUTO && toys > 80000 ? toys / 8 : 0;
    analysis->engine.planned_toys =
        analysis->engine.toys +
        evaluations * (double)(scanner->value_count + (analysis->budget.precision ? 0 : toys));
    analysis->engine.hide_progress = true;
    GP_TRY(gp_toy_check_fittable(analysis->model));
    return GP_ALLOCATE(scanner->values, scanner->value_count);
}

static void close_scanner(struct scanner *scanner)
{
    gp_toy_simulation_close(&scanner->background);
    free(scanner->values);
}

static int draw_background(struct scanner *scanner, double strength)
{
    struct gp_toy_analysis *analysis = scanner->analysis;
    const struct gp_toy_test_spec spec = exclusion_test(analysis, strength, 0);
    if (scanner->background.spec.tested_mu == strength) {
        return GP_OK;
    }
    gp_toy_simulation_close(&scanner->background);
    GP_TRY(gp_toy_simulation_open(&scanner->background, analysis->model, &spec));
    GP_TRY(gp_toy_use_plain_sampling(&scanner->background));
    return gp_toy_run(&analysis->engine, &scanner->background, gp_toy_stream(GP_FOR_CLB),
                      (struct gp_span){0, scanner->value_count},
                      (struct gp_toy_sink){.values = scanner->values});
}

/* CLs if the observation were the background-only quantile at Phi(sigmas). The statistic falls as
 * the signal rises, so ranks count from the top. */
static int expected_cls(struct scanner *scanner, int sigmas, double strength,
                        struct gp_toy_p_value *cls)
{
    struct gp_toy_analysis *analysis = scanner->analysis;
    const uint64_t count = scanner->value_count;
    const gp_rank rank = count - (uint64_t)ceil(gp_normal_tail(-sigmas) * (double)count);
    double value = 0;
    GP_TRY(draw_background(scanner, strength));
    GP_TRY(gp_select_in_parallel((struct gp_select_task){
        {(char *)scanner->values, count, sizeof(double)}, {&rank, &value, .count = 1}}));
    const double threshold = gp_toy_tie_threshold(&scanner->background, value);
    uint64_t extreme = 0;
    for (uint64_t toy = 0; toy < count; toy++) {
        extreme += scanner->values[toy] >= threshold;
    }
    const struct gp_toy_test_spec signal = exclusion_test(analysis, strength, strength);
    struct gp_toy_tail with_signal;
    GP_TRY(gp_toy_count_tail(&analysis->engine, analysis->model, &signal, value, &scanner->budget,
                             GP_FOR_CLSB, &with_signal));
    *cls = gp_toy_cls(gp_toy_tail_p(&with_signal), gp_toy_binomial_p(extreme, count));
    return GP_OK;
}

static int find_cls(struct scanner *scanner, int curve, double strength, struct gp_toy_p_value *cls)
{
    if (strength == 0) {
        *cls = (struct gp_toy_p_value){GP_TOY_EXACT, 1, 0, 0};
        return GP_OK;
    }
    if (curve > 0) {
        return expected_cls(scanner, curve - 3, strength, cls);
    }
    struct gp_toy_tail tails[2];
    GP_TRY(gp_toy_count_cls(scanner->analysis, &scanner->budget, strength, tails));
    *cls = gp_toy_cls(gp_toy_tail_p(&tails[0]), gp_toy_tail_p(&tails[1]));
    return GP_OK;
}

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

static int find_limit(struct scanner *scanner, int curve, double strength,
                      struct gp_toy_limit *limit)
{
    const double largest = gp_toy_max_strength(scanner->analysis->model);
    struct search search = {.trials = {{0, -gp_log1p(-scanner->analysis->confidence), 0}},
                            .count = 1};
    search.low = search.trials[0];
    *limit = (struct gp_toy_limit){INFINITY, 0};
    while (search.count <= MAX_TRIALS && strength <= largest) {
        struct gp_toy_p_value cls;
        GP_TRY(find_cls(scanner, curve, strength, &cls));
        gp_progress_update(&scanner->progress, curve + (double)search.count / (search.count + 2));
        const bool is_estimate = cls.kind == GP_TOY_ESTIMATE;
        const struct trial trial = {strength, cls.log_p + search.trials[0].gap,
                                    is_estimate ? cls.relative_error : 1};
        if (!is_estimate && trial.gap > 0) {
            return GP_FAIL(
                "too few toys were extreme to find a limit; raise -n, or use --method auto");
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
            *limit = (struct gp_toy_limit){search.low.strength + width / 2,
                                           width / 2 + (slope > 0 ? trial.error / slope : 0)};
            if (width < 2e-3 * search.high.strength) {
                return GP_OK;
            }
        }
        strength = next_strength(&search, trial);
    }
    return GP_OK;
}

int gp_toy_find_limits(struct gp_toy_analysis *analysis,
                       struct gp_toy_limit limits[GP_TOY_CLS_CURVES])
{
    struct scanner scanner;
    int status = open_scanner(&scanner, analysis, GP_TOY_CLS_CURVES * TRIALS_EXPECTED, "limits",
                              GP_TOY_CLS_CURVES);
    const struct gp_table_model *model = analysis->model;
    double guess = 2.5 * gp_toy_strength_scale(model, gp_toy_strength_scale(model, 0));
    for (int curve = 0; status == GP_OK && curve < GP_TOY_CLS_CURVES; curve++) {
        status = find_limit(&scanner, curve, curve == 1 ? guess / 2 : guess, &limits[curve]);
        guess =
            curve > 0 && isfinite(limits[curve].strength) ? 1.35 * limits[curve].strength : guess;
    }
    close_scanner(&scanner);
    return status;
}

static int scan_rows(struct scanner *scanner, struct gp_writer *writer, const double *strengths,
                     uint64_t count)
{
    uint64_t bounds = 0;
    for (uint64_t point = 0; point < count; point++) {
        union gp_cell row[1 + GP_TOY_CLS_CURVES] = {{strengths[point]}};
        for (int curve = 0; curve < GP_TOY_CLS_CURVES; curve++) {
            struct gp_toy_p_value cls;
            GP_TRY(find_cls(scanner, curve, strengths[point], &cls));
            row[1 + curve].real = cls.p;
            bounds += cls.kind == GP_TOY_UPPER_LIMIT;
        }
        GP_TRY(gp_writer_rows(writer, row, 1));
        gp_progress_update(&scanner->progress, (double)point + 1);
    }
    if (bounds > 0) {
        gp_note("too few toys were extreme for %llu value%s, so an upper limit is printed there",
                (unsigned long long)bounds, gp_plural(bounds));
    }
    return GP_OK;
}

int gp_toy_print_scan(struct gp_toy_analysis *analysis, const double *strengths, uint32_t count)
{
    struct gp_column columns[1 + GP_TOY_CLS_CURVES] = {{"mu", GP_REAL}, {"cls", GP_PROBABILITY}};
    for (int curve = 1; curve < GP_TOY_CLS_CURVES; curve++) {
        columns[1 + curve] = (struct gp_column){gp_toy_expected_names[curve - 1], GP_PROBABILITY};
    }
    if (strengths[0] < 0 || strengths[count - 1] > gp_toy_max_strength(analysis->model)) {
        return GP_FAIL_USAGE(
            "--scan: a strength cannot be negative, or take a bin's signal past 1e15");
    }
    const struct gp_span points = gp_shard_span(analysis->budget.shard, count);
    struct gp_writer writer = {0};
    struct scanner scanner;
    int status =
        open_scanner(&scanner, analysis, 4 * (double)points.count, "points", (double)points.count);
    if (status == GP_OK) {
        status = gp_shard_open_writer(analysis->budget.shard, &writer, &analysis->common->output,
                                      columns, GP_COUNT_OF(columns), count);
    }
    if (status == GP_OK) {
        status = scan_rows(&scanner, &writer, strengths + points.first, points.count);
    }
    close_scanner(&scanner);
    return gp_writer_close(&writer, status);
}
