#include "lib/jobs/melt/saddle.h"

#include "lib/base/log.h"

enum { DEPTH = GP_MELT_MAX_TERMS, MAX_EVALUATIONS = 2000 };

/* An error that stalls below this is put down to rounding. */
#define ROUNDING_ERROR 1e-5

/* The Anderson history: a ring buffer of iterates, in which age 0 is the one being tried. */
struct history {
    struct gp_melt_fields *fields;
    double plain_gain; /* 0 for preconditioned proposals */
    int depth;
    int newest;
    int count;                     /* with the newest */
    double products[DEPTH][DEPTH]; /* the residuals' Gram matrix, by slot */
};

static int slot_of(const struct history *history, int age)
{
    return (history->newest + DEPTH - age) % DEPTH;
}

static struct gp_melt_terms list_by_age(const struct history *history, const double *slots)
{
    struct gp_melt_terms terms = {.count = history->count};
    for (int age = 0; age < history->count; age++) {
        terms.fields[age] = slots + slot_of(history, age) * history->fields->points;
    }
    return terms;
}

static int propose(const struct history *history)
{
    const struct gp_melt_fields *fields = history->fields;
    double *proposal = fields->proposals + history->newest * fields->points;
    if (history->plain_gain > 0) {
        const struct gp_melt_terms terms = {
            2, {fields->w_plus, fields->residual}, {1, history->plain_gain}};
        return fields->backend->combine(fields, &terms, proposal);
    }
    return gp_melt_propose(fields, fields->residual, proposal);
}

static double log_q_of_blend(const struct gp_melt_fields *fields)
{
    const struct gp_melt_model *model = fields->model;
    double sum = 0;
    for (int index = 0; index < model->blend.count; index++) {
        sum +=
            gp_melt_species_weight(model, index) * log(gp_melt_partition_function(fields, index));
    }
    return sum;
}

/* With `overlap`, the device computes the proposal while the host waits for the error. */
static int evaluate(struct history *history, bool overlap, double *error)
{
    struct gp_melt_fields *fields = history->fields;
    const struct gp_melt_terms earlier = list_by_age(history, fields->residuals);
    double means[DEPTH];
    fields->residual = fields->residuals + history->newest * fields->points;
    fields->evaluations++;
    GP_TRY(fields->backend->propagate(fields));
    GP_TRY(fields->backend->dots(fields, fields->residual, &earlier));
    GP_TRY(overlap ? propose(history) : GP_OK);
    GP_TRY(gp_melt_collect(fields, history->count, means));
    for (int age = 0; age < history->count; age++) {
        history->products[history->newest][slot_of(history, age)] = means[age];
        history->products[slot_of(history, age)][history->newest] = means[age];
    }
    fields->log_q = log_q_of_blend(fields);
    *error = isfinite(fields->log_q) ? sqrt(means[0]) : NAN;
    return GP_OK;
}

/* The mean of (d(left) - d(0)) (d(right) - d(0)), where d is the residual at an age. */
static double product_of_changes(const struct history *history, int left, int right)
{
    const double *of_left = history->products[slot_of(history, left)];
    const double *of_newest = history->products[history->newest];
    const int slot = slot_of(history, right);
    return (of_left[slot] - of_left[history->newest]) -
           (of_newest[slot] - of_newest[history->newest]);
}

/* The weights, of sum 1, that minimise the residual: a Cholesky solve, newest iterate first. One
 * that is linearly dependent on the newer ones gets an infinite pivot, and so no weight. */
static void choose_weights(const struct history *history, double *weights)
{
    const double *of_newest = history->products[history->newest];
    double lower[DEPTH][DEPTH];
    for (int row = 1; row < history->count; row++) {
        const double square = product_of_changes(history, row, row);
        double pivot = square;
        weights[row] = of_newest[history->newest] - of_newest[slot_of(history, row)];
        for (int column = 1; column < row; column++) {
            double entry = product_of_changes(history, row, column);
            for (int inner = 1; inner < column; inner++) {
                entry -= lower[row][inner] * lower[column][inner];
            }
            lower[row][column] = entry / lower[column][column];
            pivot -= lower[row][column] * lower[row][column];
            weights[row] -= lower[row][column] * weights[column];
        }
        lower[row][row] = pivot > 0 && pivot > 1e-10 * square ? sqrt(pivot) : INFINITY;
        weights[row] /= lower[row][row];
    }
    weights[0] = 1;
    for (int row = history->count - 1; row > 0; row--) {
        for (int later = row + 1; later < history->count; later++) {
            weights[row] -= lower[later][row] * weights[later];
        }
        weights[row] /= lower[row][row];
        weights[0] -= weights[row];
    }
}

static int mix(struct history *history)
{
    struct gp_melt_fields *fields = history->fields;
    struct gp_melt_terms terms = list_by_age(history, fields->proposals);
    double *next = fields->accepted_w_plus;
    choose_weights(history, terms.weights);
    fields->accepted_w_plus = fields->w_plus;
    fields->w_plus = next;
    history->newest = (history->newest + 1) % DEPTH;
    history->count += history->count < history->depth;
    return fields->backend->combine(fields, &terms, next);
}

/* Goes most of the way back to the last accepted w+, and drops the history before it. */
static int backtrack(struct history *history)
{
    const struct gp_melt_fields *fields = history->fields;
    const struct gp_melt_terms terms = {2, {fields->accepted_w_plus, fields->w_plus}, {0.7, 0.3}};
    history->count = 2;
    return fields->backend->combine(fields, &terms, fields->w_plus);
}

static int report_failure(const struct gp_melt_fields *fields, double min_error, double tolerance)
{
    const char *advice =
        min_error > ROUNDING_ERROR ? "a smaller Ndt or a finer mesh" : "a larger --tol";
    const char *precision = fields->single ? "--float 64, or " : "";
    if (isinf(min_error)) {
        return GP_FAIL("the fields have diverged, or are too strong for this mesh; try %s%s",
                       precision, advice);
    }
    return GP_FAIL("w+ did not converge: after %d evaluations the error is %.3g, above the "
                   "tolerance of %g; try %s%s",
                   fields->evaluations, min_error, tolerance, precision, advice);
}

/* Preconditioned mixing, until the error meets the tolerance or stops falling. ln Q is lowest at
 * the saddle point, so a move that raises it has overshot. */
static int mix_preconditioned(struct gp_melt_fields *fields, double tolerance, double *min_error)
{
    enum { MAX_STALLED = 15 };
    const double rounding = fields->model->beads * (fields->single ? 2e-7 : 1e-13);
    struct history history = {.fields = fields, .depth = DEPTH, .count = 1};
    double log_q = INFINITY;
    for (int stalled = 0; stalled < MAX_STALLED && fields->evaluations < MAX_EVALUATIONS;
         stalled++) {
        const bool overlap = fields->backend->is_asynchronous && *min_error > 4 * tolerance;
        double error = 0;
        GP_TRY(evaluate(&history, overlap, &error));
        if (error <= tolerance) {
            *min_error = error;
            break;
        }
        if (error < 3 * *min_error && fields->log_q < log_q + rounding) {
            stalled = error < *min_error ? 0 : stalled;
            *min_error = fmin(error, *min_error);
            log_q = fields->log_q;
            GP_TRY(overlap ? GP_OK : propose(&history));
            GP_TRY(mix(&history));
        } else if (history.count > 1) {
            GP_TRY(backtrack(&history));
        } else {
            break;
        }
    }
    return GP_OK;
}

/* The fallback. Where domains are far wider than a chain, the propagators span so many orders that
 * a ripple in w+ upsets them, and ln Q is no guide. Plain mixing barely excites short waves. */
static int mix_plain(struct gp_melt_fields *fields, double tolerance, double *min_error)
{
    enum { MAX_STALLED = 200, PLAIN_DEPTH = 11 };
    const struct gp_melt_terms start = {1, {fields->previous_w_plus}, {1}};
    struct history history = {.fields = fields, .depth = PLAIN_DEPTH, .count = 1};
    double best_error = INFINITY;
    GP_TRY(fields->backend->combine(fields, &start, fields->w_plus));
    for (int stalled = 0; stalled < MAX_STALLED && fields->evaluations < MAX_EVALUATIONS;
         stalled++) {
        double error = 0;
        history.plain_gain = 0.1 + 0.9 * history.plain_gain;
        GP_TRY(evaluate(&history, true, &error));
        stalled = error < best_error ? 0 : stalled;
        best_error = fmin(error, best_error);
        if (error <= tolerance || isinf(best_error)) {
            break;
        }
        GP_TRY(isfinite(error) ? mix(&history) : backtrack(&history));
    }
    *min_error = fmin(best_error, *min_error);
    return GP_OK;
}

int gp_melt_solve(struct gp_melt_fields *fields, double tolerance)
{
    double error = INFINITY;
    fields->evaluations = 0;
    GP_TRY(mix_preconditioned(fields, tolerance, &error));
    if (error <= tolerance) {
        return GP_OK;
    }
    if (fields->single && fields->may_widen) {
        gp_note("w+ is hard to solve for, so the propagators have 64 bits from here on");
        fields->single = false;
        GP_TRY(fields->backend->open_propagators(fields));
        error = INFINITY;
    }
    if (error > ROUNDING_ERROR) {
        GP_TRY(mix_plain(fields, tolerance, &error));
    }
    return error <= tolerance ? GP_OK : report_failure(fields, error, tolerance);
}
