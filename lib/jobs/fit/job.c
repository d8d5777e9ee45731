#include "lib/jobs/fit/job.h"

#include "kernels/common/elementary.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/jobs/fit/results.h"
#include "lib/stats/inference.h"

static double within_bounds(const struct gp_model_parameter *parameter, double value)
{
    return isnan(value) ? NAN : fmax(parameter->low, fmin(parameter->high, value));
}

/* Appends two points, which hold a parameter at `distance` below and above its best value. */
static void add_points_around(struct gp_fit_results *results, uint32_t parameter, double distance)
{
    for (int side = -1; side <= 1; side += 2) {
        const double value = results->best.values[parameter] + side * distance;
        results->points[results->point_count++] = (struct gp_profile_point){
            parameter, .value = within_bounds(&results->model->parameters[parameter], value)};
    }
}

static int find_scan(struct gp_fit_results *results)
{
    const struct gp_fit_request *request = results->request;
    for (uint32_t index = 0; index < request->scan_count; index++) {
        results->points[results->point_count++] =
            (struct gp_profile_point){results->model->poi, .value = request->scan[index]};
    }
    return gp_profile_evaluate(&results->best, results->points, results->point_count);
}

static int find_impacts(struct gp_fit_results *results)
{
    const struct gp_likelihood *model = results->model;
    for (uint32_t index = 0; index < model->parameter_names.count; index++) {
        if (index != model->poi && !model->parameters[index].is_fixed) {
            add_points_around(results, index, gp_covariance_error(&results->covariance, index));
        }
    }
    return gp_profile_evaluate(&results->best, results->points, results->point_count);
}

static int find_interval(struct gp_fit_results *results)
{
    const uint32_t poi = results->model->poi;
    if (results->model->parameters[poi].is_fixed) {
        results->interval[0] = results->best.values[poi];
        results->interval[1] = results->best.values[poi];
        return GP_OK;
    }
    const double confidence = results->request->confidence;
    const double sigmas = confidence > 0 ? gp_significance(gp_log((1 - confidence) / 2)) : 1;
    const double error = gp_covariance_error(&results->covariance, poi);
    const double step = sigmas * (error > 0 ? error : 1);
    GP_TRY(gp_profile_interval_end(&results->best, sigmas, -step, &results->interval[0]));
    return gp_profile_interval_end(&results->best, sigmas, step, &results->interval[1]);
}

static bool is_interpolated(const struct gp_likelihood *model, uint32_t parameter)
{
    for (size_t index = 0; index < model->modifier_count; index++) {
        const struct gp_modifier *modifier = &model->modifiers[index];
        if (modifier->parameter == parameter && modifier->kind != GP_FACTOR &&
            modifier->kind != GP_BIN_FACTOR) {
            return true;
        }
    }
    return false;
}

/* A nuisance whose variations are lopsided can have a minimum on each side of 0, with a saddle
 * point between them. So the fit is begun again from both sides of any parameter on a saddle, and
 * in a model small enough for that to be quick, of every nuisance that interpolates. */
static int look_for_lower_minima(struct gp_fit_results *results)
{
    enum { MAX_PARAMETERS = 300, MAX_TERMS = 20000 };
    const struct gp_likelihood *model = results->model;
    const bool is_small =
        model->parameter_names.count <= MAX_PARAMETERS && model->term_count <= MAX_TERMS;
    for (uint32_t index = 0; index < model->parameter_names.count; index++) {
        if (gp_covariance_kind(&results->covariance, index) == GP_ERROR_NOT_CONVEX) {
            add_points_around(results, index, 0.1);
        } else if (is_small && !model->parameters[index].is_fixed &&
                   is_interpolated(model, index)) {
            add_points_around(results, index, 1 + fabs(results->best.values[index]));
        }
    }
    const size_t count = results->point_count;
    for (size_t index = 0; index < count; index++) {
        results->points[index].is_released = true;
    }
    results->point_count = 0;
    return gp_profile_evaluate(&results->best, results->points, count);
}

/* Finds what the request needs around the best fit as it stands. */
static int explore(struct gp_fit_results *results)
{
    results->point_count = 0;
    gp_covariance_free(&results->covariance);
    GP_TRY(gp_covariance_compute(&results->covariance, results->model, results->best.values));
    GP_TRY(look_for_lower_minima(results));
    switch (results->request->view) {
    case GP_FIT_SCAN:
        return find_scan(results);
    case GP_FIT_IMPACTS:
        return find_impacts(results);
    case GP_FIT_REPORT:
        return find_interval(results);
    default:
        return GP_OK;
    }
}

static int explore_lowest_minimum(struct gp_fit_results *results)
{
    enum { MAX_MOVES = 20 };
    const double first = results->best.result.deviance;
    for (int moves = 0; moves <= MAX_MOVES; moves++) {
        bool has_moved = false;
        GP_TRY(explore(results));
        GP_TRY(gp_best_fit_improve(&results->best, &has_moved));
        if (has_moved) {
            continue;
        }
        if (moves > 0) {
            gp_note("the fit from the starts ended in a local minimum; this one is lower by %.3g",
                    first - results->best.result.deviance);
        }
        return GP_OK;
    }
    return GP_FAIL("the fit does not settle: it found %d ever lower minima", MAX_MOVES);
}

static void note_profile(const struct gp_fit_results *results)
{
    const struct gp_model_parameter *poi = &results->model->parameters[results->model->poi];
    const size_t unconverged = results->best.unconverged;
    if (unconverged > 0) {
        gp_note("%zu fit%s with a parameter held did not converge; the lowest point met was used",
                unconverged, gp_plural(unconverged));
    }
    if (results->request->view == GP_FIT_REPORT && !poi->is_fixed) {
        if (results->interval[0] == poi->low) {
            gp_note("the interval stops at the strength's lower bound, %g", poi->low);
        }
        if (results->interval[1] == poi->high) {
            gp_note("the interval stops at the strength's upper bound, %g", poi->high);
        }
    }
}

/* So that no strength that is asked for can fit better than the best fit. */
static void widen_bounds(struct gp_model_parameter *poi, double lowest, double highest)
{
    if (lowest < poi->low || highest > poi->high) {
        gp_note("the strength's bounds [%g,%g] are widened to [%g,%g]", poi->low, poi->high,
                fmin(poi->low, lowest), fmax(poi->high, highest));
        poi->low = fmin(poi->low, lowest);
        poi->high = fmax(poi->high, highest);
    }
}

/* A strength that the model fixes is held as --mu holds it. Gives NaN if it is free. */
static int prepare_strength(struct gp_likelihood *model, const struct gp_fit_request *request,
                            double *strength)
{
    struct gp_model_parameter *poi = &model->parameters[model->poi];
    *strength = poi->is_fixed && isnan(request->strength) ? poi->start : request->strength;
    if (poi->is_fixed && (request->view == GP_FIT_SCAN || request->view == GP_FIT_IMPACTS)) {
        const char *name = gp_keys_text(&model->parameter_names, model->poi);
        return GP_FAIL("a scan and impacts need the parameter of interest free, but %s is fixed",
                       gp_quote_string(name).text);
    }
    if (request->view == GP_FIT_SCAN) {
        widen_bounds(poi, request->scan[0], request->scan[request->scan_count - 1]);
    } else {
        widen_bounds(poi, *strength, *strength);
    }
    return GP_OK;
}

static int fit_and_print(struct gp_fit_results *results, struct gp_likelihood *model,
                         double strength)
{
    const struct gp_fit_request *request = results->request;
    const double started = gp_now();
    GP_TRY(GP_ALLOCATE(results->points,
                       request->scan_count + 2 * results->model->parameter_names.count));
    GP_TRY(gp_best_fit_find(&results->best, model, strength));
    gp_verbose("best fit: %.3g s", gp_now() - started);
    GP_TRY(explore_lowest_minimum(results));
    gp_verbose("with errors and profiles: %.3g s", gp_now() - started);
    note_profile(results);
    if (request->view != GP_FIT_SCAN) {
        GP_TRY(gp_fit_note_errors(&results->covariance));
    }
    GP_TRY(gp_fit_print(results));
    return results->best.result.converged
               ? GP_OK
               : GP_FAIL("the fit did not converge; what is printed is for the lowest point met");
}

int gp_fit_run(struct gp_likelihood *model, const struct gp_fit_request *request)
{
    double strength = NAN;
    GP_TRY(prepare_strength(model, request, &strength));
    struct gp_fit_results results = {.model = model, .request = request};
    const int status = fit_and_print(&results, model, strength);
    gp_covariance_free(&results.covariance);
    gp_best_fit_free(&results.best);
    free(results.points);
    return status;
}
