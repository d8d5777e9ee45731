#include "lib/jobs/toys/cls.h"

#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/stats/inference.h"
#include "lib/stats/select.h"

enum { MAX_QUANTILE_TOYS = 1 << 24, MAX_REPORT_BAND_TOYS = 1000000 };

#define VANISHING_BACKGROUND 1e-300

const char *const gp_toy_expected_names[GP_TOY_CLS_CURVES - 1] = {
    "expected_-2", "expected_-1", "expected_0", "expected_+1", "expected_+2"};

static struct gp_toy_test_spec exclusion_test(const struct gp_toy_analysis *analysis,
                                              double tested_mu, double true_mu)
{
    return (struct gp_toy_test_spec){analysis->spec.statistic, GP_TOY_EXCLUSION, tested_mu,
                                     .true_mu = true_mu};
}

int gp_toy_count_cls_tail(struct gp_toy_analysis *analysis, const struct gp_toy_budget *budget,
                          double strength, enum gp_toy_purpose purpose, struct gp_toy_tail *tail)
{
    struct gp_toy_source *source = analysis->source;
    struct gp_toy_test_spec spec =
        exclusion_test(analysis, strength, purpose == GP_FOR_CLSB ? strength : 0);
    struct gp_toy_observed observed;
    GP_TRY(source->type->observe(source, &spec, &observed));
    /* Any event in a bin with no background makes q infinite, so one event would tie with a
     * thousand. A vanishing background ranks such outcomes by their number of events. */
    if (isinf(observed.value)) {
        spec.min_background = VANISHING_BACKGROUND;
        GP_TRY(source->type->observe(source, &spec, &observed));
    }
    *tail = (struct gp_toy_tail){.impossible = true};
    return observed.is_impossible && purpose == GP_FOR_CLSB
               ? GP_OK
               : gp_toy_count_tail(&analysis->engine, source, &spec, observed.value, budget,
                                   purpose, tail);
}

int gp_cls_scanner_open(struct gp_cls_scanner *scanner, struct gp_toy_analysis *analysis,
                        struct gp_toy_budget budget, double evaluations)
{
    const uint64_t toys = budget.method == GP_TOY_BY_FORMULA ? 0 : budget.toys;
    *scanner =
        (struct gp_cls_scanner){.analysis = analysis,
                                .budget = budget,
                                .value_count = toys < MAX_QUANTILE_TOYS ? toys : MAX_QUANTILE_TOYS};
    scanner->budget.shard = (struct gp_shard){0};
    /* Auto picks importance sampling only where it is far more efficient, so fewer toys do. */
    scanner->budget.weighted_toys = budget.method == GP_TOY_AUTO && toys > 80000 ? toys / 8 : 0;
    analysis->engine.planned_toys =
        analysis->engine.toys +
        evaluations * (double)(scanner->value_count + (budget.precision ? 0 : toys));
    GP_TRY(analysis->source->type->check_fittable(analysis->source));
    return GP_ALLOCATE(scanner->values, scanner->value_count);
}

void gp_cls_scanner_close(struct gp_cls_scanner *scanner)
{
    gp_toy_ensemble_close(scanner->background);
    free(scanner->values);
}

static int draw_background(struct gp_cls_scanner *scanner, double strength)
{
    struct gp_toy_analysis *analysis = scanner->analysis;
    struct gp_toy_source *source = analysis->source;
    const struct gp_toy_test_spec spec = exclusion_test(analysis, strength, 0);
    struct gp_toy_tail_counts failed = {0};
    if (scanner->background && scanner->background->spec.tested_mu == strength) {
        return GP_OK;
    }
    gp_toy_ensemble_close(scanner->background);
    scanner->background = NULL;
    GP_TRY(source->type->open(source, &spec, NAN, GP_SAMPLE_PLAIN, &scanner->background));
    GP_TRY(source->type->run(&analysis->engine, scanner->background, gp_toy_stream(GP_FOR_CLB),
                             (struct gp_span){0, scanner->value_count},
                             (struct gp_toy_sink){.values = scanner->values, .failed = &failed}));
    source->failed_fits += failed.extreme;
    return GP_OK;
}

/* CLs if the observation were the background-only quantile at Phi(sigmas). The statistic falls as
 * the signal rises, so ranks count from the top. */
static int expected_cls(struct gp_cls_scanner *scanner, int sigmas, double strength,
                        struct gp_toy_p_value *cls)
{
    struct gp_toy_analysis *analysis = scanner->analysis;
    struct gp_toy_source *source = analysis->source;
    const uint64_t count = scanner->value_count;
    const gp_rank rank = count - (uint64_t)ceil(gp_normal_tail(-sigmas) * (double)count);
    double value = 0;
    GP_TRY(draw_background(scanner, strength));
    GP_TRY(gp_select_in_parallel((struct gp_select_task){
        {(char *)scanner->values, count, sizeof(double)}, {&rank, &value, .count = 1}}));
    const double threshold = source->type->tie_threshold(scanner->background, value);
    uint64_t extreme = 0;
    for (uint64_t toy = 0; toy < count; toy++) {
        extreme += scanner->values[toy] >= threshold;
    }
    const struct gp_toy_test_spec signal = exclusion_test(analysis, strength, strength);
    struct gp_toy_tail with_signal;
    GP_TRY(gp_toy_count_tail(&analysis->engine, source, &signal, value, &scanner->budget,
                             GP_FOR_CLSB, &with_signal));
    source->failed_fits += with_signal.failed.extreme;
    *cls = gp_toy_cls(gp_toy_tail_p(&with_signal), gp_toy_binomial_p(extreme, count));
    return GP_OK;
}

int gp_cls_evaluate(struct gp_cls_scanner *scanner, int curve, double strength,
                    struct gp_toy_p_value *cls)
{
    struct gp_toy_source *source = scanner->analysis->source;
    const struct gp_toy_test_spec spec = exclusion_test(scanner->analysis, strength, strength);
    struct gp_toy_observed observed = {0};
    GP_TRY(strength > 0 ? source->type->observe(source, &spec, &observed) : GP_OK);
    /* A strength that makes an expected count negative is excluded outright. */
    if (strength == 0 || observed.is_impossible) {
        *cls =
            (struct gp_toy_p_value){GP_TOY_EXACT, strength == 0, strength == 0 ? 0 : -INFINITY, 0};
        return GP_OK;
    }
    if (curve > 0 && scanner->budget.method == GP_TOY_BY_FORMULA) {
        *cls = gp_toy_asymptotic_p(source->type->asymptotic_log_cls(source, strength, curve - 3));
        return gp_toy_check_signal(&scanner->analysis->engine);
    }
    if (curve > 0) {
        return expected_cls(scanner, curve - 3, strength, cls);
    }
    struct gp_toy_tail tails[2];
    for (int index = 0; index < 2; index++) {
        GP_TRY(gp_toy_count_cls_tail(scanner->analysis, &scanner->budget, strength,
                                     index ? GP_FOR_CLB : GP_FOR_CLSB, &tails[index]));
    }
    source->failed_fits += tails[0].failed.extreme + tails[1].failed.extreme;
    *cls = gp_toy_cls(gp_toy_tail_p(&tails[0]), gp_toy_tail_p(&tails[1]));
    return GP_OK;
}

static void note_upper_limits(uint64_t count)
{
    if (count > 0) {
        gp_note(
            "too few toys were extreme for %llu value%s of CLs, so an upper limit is printed there",
            (unsigned long long)count, gp_plural(count));
    }
}

void gp_toy_order_band(double *band)
{
    for (int next = 1; next < GP_TOY_CLS_CURVES - 1; next++) {
        for (int place = next; place > 0 && band[place] < band[place - 1]; place--) {
            const double lower = band[place];
            band[place] = band[place - 1];
            band[place - 1] = lower;
        }
    }
}

/* Sets `values` for the curves from `first` on, as step `done` of the progress, and counts those
 * that are upper limits. */
static int evaluate_curves(struct gp_cls_scanner *scanner, int first, double strength,
                           struct gp_progress *progress, double done, double *values)
{
    const double share = 1.0 / (GP_TOY_CLS_CURVES - first);
    struct gp_toy_p_value cls[GP_TOY_CLS_CURVES] = {0};
    for (int curve = first; curve < GP_TOY_CLS_CURVES; curve++) {
        gp_progress_enter(progress, done + (curve - first) * share,
                          done + (curve + 1 - first) * share);
        const int status = gp_cls_evaluate(scanner, curve, strength, &cls[curve]);
        gp_progress_leave(progress);
        GP_TRY(status);
    }
    for (int curve = GP_TOY_CLS_CURVES - 1; curve >= first; curve--) {
        const bool is_bound = cls[curve].kind == GP_TOY_UPPER_LIMIT;
        /* A weak bound must not be sorted into the place of an estimate. */
        values[curve] = is_bound && curve > 0 && curve + 1 < GP_TOY_CLS_CURVES
                            ? fmin(cls[curve].p, values[curve + 1])
                            : cls[curve].p;
        scanner->bounds += is_bound;
    }
    gp_toy_order_band(values + 1);
    return GP_OK;
}

int gp_toy_expected_band(struct gp_toy_analysis *analysis, double strength, double *band)
{
    struct gp_toy_budget budget = analysis->budget;
    struct gp_progress progress = gp_progress_start("band", 1);
    struct gp_cls_scanner scanner;
    double values[GP_TOY_CLS_CURVES];
    budget.toys = budget.toys < MAX_REPORT_BAND_TOYS ? budget.toys : MAX_REPORT_BAND_TOYS;
    int status = gp_cls_scanner_open(&scanner, analysis, budget, 1);
    if (status == GP_OK) {
        status = evaluate_curves(&scanner, 1, strength, &progress, 0, values);
    }
    if (status == GP_OK) {
        memcpy(band, values + 1, (GP_TOY_CLS_CURVES - 1) * sizeof *band);
    }
    gp_cls_scanner_close(&scanner);
    note_upper_limits(scanner.bounds);
    return status;
}

static int scan_rows(struct gp_cls_scanner *scanner, struct gp_writer *writer,
                     const double *strengths, uint64_t count)
{
    struct gp_progress progress = gp_progress_start("points", (double)count);
    int status = GP_OK;
    gp_interrupt_catch();
    for (uint64_t point = 0; status == GP_OK && point < count; point++) {
        double row[1 + GP_TOY_CLS_CURVES] = {strengths[point]};
        status = evaluate_curves(scanner, 0, strengths[point], &progress, (double)point, row + 1);
        GP_TRY(status == GP_OK ? gp_writer_rows(writer, row, 1) : GP_OK);
    }
    note_upper_limits(scanner->bounds);
    gp_toy_note_failed_fits(scanner->analysis);
    return gp_toy_status(status, writer->rows, "point");
}

int gp_toy_print_scan(struct gp_toy_analysis *analysis, const double *strengths, uint32_t count)
{
    struct gp_column columns[1 + GP_TOY_CLS_CURVES] = {{"mu", GP_REAL}, {"cls", GP_PROBABILITY}};
    for (int curve = 1; curve < GP_TOY_CLS_CURVES; curve++) {
        columns[1 + curve] = (struct gp_column){gp_toy_expected_names[curve - 1], GP_PROBABILITY};
    }
    if (strengths[0] < 0 || strengths[count - 1] > analysis->source->max_strength) {
        return GP_FAIL_USAGE(
            "--scan: a strength cannot be negative, or take a bin's signal past 1e15");
    }
    const struct gp_span points = gp_shard_span(analysis->budget.shard, count);
    struct gp_writer writer = {0};
    struct gp_cls_scanner scanner;
    int status =
        gp_cls_scanner_open(&scanner, analysis, analysis->budget, 4 * (double)points.count);
    if (status == GP_OK) {
        status = gp_shard_open_writer(analysis->budget.shard, &writer, &analysis->common->output,
                                      columns, GP_COUNT_OF(columns), count);
    }
    if (status == GP_OK) {
        status = scan_rows(&scanner, &writer, strengths + points.first, points.count);
    }
    gp_cls_scanner_close(&scanner);
    return gp_writer_close(&writer, status);
}
