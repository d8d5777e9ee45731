/* The body of newton.h. */
#include "kernels/likelihood/derivatives.inc"
#include "kernels/likelihood/solve.inc"

/* What a fit asks of its next iteration. */
struct NAME(fit_request) {
    REAL origin;  /* an enum gp_fit_origin */
    REAL step;    /* the share of the origin's Newton step to take */
    REAL damping; /* Levenberg's, in units of each nuisance's prior curvature */
    REAL barrier; /* the count that an empty bin is given */
    REAL low;     /* the bounds of the parameter of interest */
    REAL high;
};

/* What the iteration found at the trial point. */
struct NAME(fit_outcome) {
    REAL nll;         /* infinite or NaN outside the model's domain */
    REAL first_bound; /* the step at which a parameter met a bound on the way here, or infinity */
    REAL decrement;   /* Newton's: -gradient . step, twice the NLL that the step should gain */
    REAL shrinkage;   /* of a Poisson mean under the step: the largest, as a share of the allowed */
    REAL growth;      /* the largest relative one */
    REAL poi;
    REAL poi_step;
    REAL poi_slope; /* of the profile, if the parameter of interest is held */
};

GP_INLINE void NAME(update_multipliers)(const struct gp_fit_plan *plan, REAL *work, REAL origin)
{
    GP_TEAM_FOR (bin, plan->bin_count) {
        REAL *multiplier = work + AT(plan->at.multipliers + bin);
        const REAL predicted = work[AT(plan->at.solution + plan->bins[bin].node)];
        const REAL kept = NAME(select)(origin == (double)GP_FROM_START, K(0), *multiplier);
        *multiplier = NAME(select)(origin == (double)GP_FROM_TRIAL, predicted, kept);
    }
}

GP_INLINE REAL *NAME(extremes_of)(const struct gp_fit_plan *plan, REAL *work, uint32_t member)
{
    return work + AT(plan->at.extremes + member * GP_FIT_EXTREMES);
}

/* Sets the trial point, within the bounds. */
GP_INLINE void NAME(move_to_trial)(const struct gp_fit_plan *plan, const double *start, REAL *work,
                                   const struct NAME(fit_request) * request)
{
    const MASK restarts = request->origin == (double)GP_FROM_START;
    const MASK accepts = request->origin == (double)GP_FROM_TRIAL;
    REAL *points = work + AT(plan->at.point);
    REAL *directions = work + AT(plan->at.direction);
    REAL *trials = work + AT(plan->at.trial);
    REAL first_bound = K(INFINITY);
    GP_TEAM_FOR (index, plan->parameter_count) {
        const struct gp_fit_parameter *parameter = &plan->parameters[index];
        const REAL low = index == plan->poi ? request->low : K(parameter->low);
        const REAL high = index == plan->poi ? request->high : K(parameter->high);
        const REAL point = NAME(select)(
            restarts, K(start[index]), NAME(select)(accepts, trials[AT(index)], points[AT(index)]));
        const REAL direction = NAME(select)(accepts, work[AT(plan->at.solution + parameter->node)],
                                            directions[AT(index)]);
        const REAL wanted =
            NAME(select)(request->step > 0.0, NAME(fma)(request->step, direction, point), point);
        const REAL trial = NAME(fit_min)(NAME(fit_max)(wanted, low), high);
        const MASK meets_bound = (trial != wanted) & (trial != point);
        if (NAME(which)(meets_bound)) {
            const REAL reach = NAME(fit_min)((trial - point) / direction, first_bound);
            first_bound = NAME(select)(meets_bound, reach, first_bound);
        }
        points[AT(index)] = point;
        directions[AT(index)] = direction;
        trials[AT(index)] = trial;
        work[AT(plan->at.smooth + index)] = NAME(smooth_abs)(trial);
    }
    NAME(extremes_of)(plan, work, GP_TEAM_RANK)[AT(GP_FIT_FIRST_BOUND)] = first_bound;
}

/* The solver needs a positive diagonal. A normal constraint keeps a quarter of its own curvature;
 * any other parameter gets a trace of what the bins give it, too little to slow the fit. */
GP_INLINE REAL NAME(curvature_floor)(const struct gp_fit_plan *plan, const REAL *work,
                                     const struct gp_fit_parameter *parameter)
{
    if (parameter->constraint == GP_FIT_NORMAL) {
        return K(0.25 * parameter->weight);
    }
    REAL squares = K(0);
    REAL expected = K(1);
    for (uint32_t at = parameter->first_edge; at < parameter[1].first_edge; at++) {
        const REAL entry = work[AT(plan->at.jacobian + plan->edges[at].slot)];
        squares = NAME(fma)(entry, entry, squares);
        expected += work[AT(plan->at.expected + plan->edges[at].bin)];
    }
    return 1e-8 * squares / expected + 1e-40;
}

/* Fills in the parameters' part of the NLL and of the Newton system. A parameter
 * that presses on a bound is kept there by a huge pivot. */
GP_INLINE void NAME(evaluate_parameters)(const struct gp_fit_plan *plan, REAL *work,
                                         const struct NAME(fit_request) * request)
{
    GP_TEAM_FOR (index, plan->parameter_count) {
        const struct gp_fit_parameter *parameter = &plan->parameters[index];
        const REAL low = index == plan->poi ? request->low : K(parameter->low);
        const REAL high = index == plan->poi ? request->high : K(parameter->high);
        const REAL x = work[AT(plan->at.trial + index)];
        const REAL auxiliary = work[AT(plan->at.data + plan->bin_count + index)];
        struct NAME(fit_expansion) sum = NAME(constraint_term)(parameter, x, auxiliary);
        const REAL own_slope = sum.first;
        NAME(differentiate_bins)(plan, work, parameter, x, &sum);
        REAL pivot = NAME(fit_max)(sum.second, NAME(curvature_floor)(plan, work, parameter));
        if (parameter->constraint == GP_FIT_POISSON) {
            /* With no auxiliary count the term is a straight line, so the step ends at the bound.
             */
            const REAL to_bound = NAME(fit_max)(sum.first / (x - low), pivot);
            pivot = NAME(select)(auxiliary < GP_FIT_EMPTY_BELOW, to_bound, pivot);
        }
        if (index != plan->poi) {
            /* With no prior, the scale is the value itself, or 1 near 0. */
            pivot += parameter->constraint == GP_FIT_NORMAL ? request->damping * parameter->weight
                                                            : request->damping / (1.0 + x * x);
        }
        const MASK held = ((x <= low) & (sum.first >= 0.0)) | ((x >= high) & (sum.first <= 0.0));
        work[AT(plan->at.nlls + plan->bin_count + index)] = sum.value;
        work[AT(plan->at.gradient + index)] = sum.first;
        work[AT(plan->at.pivots + parameter->node)] = NAME(select)(held, K(1e60), pivot);
        work[AT(plan->at.solution + parameter->node)] = NAME(select)(held, K(0), -own_slope);
    }
}

/* A step may take 3/4 of a Poisson mean away, or 99% if there is no count. */
GP_INLINE void NAME(note_change)(REAL *shrinkage, REAL *growth, REAL relative, REAL count)
{
    const REAL share = relative * NAME(select)(count < 0.5, K(-1 / 0.99), K(-1 / 0.75));
    *shrinkage = NAME(fit_max)(share, *shrinkage);
    *growth = NAME(fit_max)(relative, *growth);
}

GP_INLINE void NAME(measure_step)(const struct gp_fit_plan *plan, REAL *work)
{
    const REAL *data = work + AT(plan->at.data);
    REAL *solution = work + AT(plan->at.solution);
    REAL shrinkage = K(0);
    REAL growth = K(0);
    GP_TEAM_FOR (bin, plan->bin_count) {
        const REAL change = solution[AT(plan->bins[bin].node)] - work[AT(plan->at.residuals + bin)];
        const REAL relative = change * work[AT(plan->at.leverages + bin)];
        NAME(note_change)(&shrinkage, &growth, relative, data[AT(bin)]);
    }
    GP_TEAM_FOR (index, plan->parameter_count) {
        const struct gp_fit_parameter *parameter = &plan->parameters[index];
        /* What a huge pivot leaves of a step must not lift a parameter off a bound of 0. */
        REAL step = solution[AT(parameter->node)];
        step = NAME(select)(NAME(abs)(step) < 1e-30, K(0), step);
        solution[AT(parameter->node)] = step;
        if (parameter->constraint == GP_FIT_POISSON) {
            const REAL count = data[AT(plan->bin_count + index)];
            const REAL relative = NAME(select)(count < GP_FIT_EMPTY_BELOW, K(0),
                                               step / work[AT(plan->at.trial + index)]);
            NAME(note_change)(&shrinkage, &growth, relative, count);
        }
    }
    NAME(extremes_of)(plan, work, GP_TEAM_RANK)[AT(GP_FIT_SHRINKAGE)] = shrinkage;
    NAME(extremes_of)(plan, work, GP_TEAM_RANK)[AT(GP_FIT_GROWTH)] = growth;
}

/* The derivative by the parameter of interest once the others have taken their step. */
GP_INLINE REAL NAME(profile_slope)(const struct gp_fit_plan *plan, const REAL *work)
{
    const struct gp_fit_parameter *poi = &plan->parameters[plan->poi];
    const REAL auxiliary = work[AT(plan->at.data + plan->bin_count + plan->poi)];
    REAL slope = NAME(constraint_term)(poi, work[AT(plan->at.trial + plan->poi)], auxiliary).first;
    GP_LOAD_AHEAD
    for (uint32_t at = poi->first_edge; at < poi[1].first_edge; at++) {
        const struct gp_fit_edge *edge = &plan->edges[at];
        slope = NAME(fma)(work[AT(plan->at.jacobian + edge->slot)],
                          work[AT(plan->at.solution + plan->bins[edge->bin].node)], slope);
    }
    return slope;
}

GP_INLINE REAL NAME(fit_sum)(const REAL *terms, uint32_t count)
{
    REAL sum = K(0);
    GP_LOAD_AHEAD
    for (uint32_t index = 0; index < count; index++) {
        sum += terms[AT(index)];
    }
    return sum;
}

GP_INLINE REAL NAME(newton_decrement)(const struct gp_fit_plan *plan, const REAL *work)
{
    REAL decrement = K(0);
    GP_LOAD_AHEAD
    for (uint32_t index = 0; index < plan->parameter_count; index++) {
        decrement = NAME(fma)(-work[AT(plan->at.solution + plan->parameters[index].node)],
                              work[AT(plan->at.gradient + index)], decrement);
    }
    return decrement;
}

/* The least first bound, or the greatest shrinkage or growth, that any member found. */
GP_INLINE REAL NAME(team_extreme)(const struct gp_fit_plan *plan, REAL *work, uint32_t which)
{
    const bool is_least = which == GP_FIT_FIRST_BOUND;
    REAL extreme = is_least ? K(INFINITY) : K(0);
    GP_LOAD_AHEAD
    for (uint32_t member = 0; member < GP_TEAM_SIZE; member++) {
        const REAL own = NAME(extremes_of)(plan, work, member)[AT(which)];
        extreme = is_least ? NAME(fit_min)(own, extreme) : NAME(fit_max)(own, extreme);
    }
    return extreme;
}

GP_INLINE REAL NAME(find_total)(const struct gp_fit_plan *plan, REAL *work, uint32_t total)
{
    switch (total) {
    case GP_FIT_BINS_NLL:
        return NAME(fit_sum)(work + AT(plan->at.nlls), plan->bin_count);
    case GP_FIT_CONSTRAINTS_NLL:
        return NAME(fit_sum)(work + AT(plan->at.nlls + plan->bin_count), plan->parameter_count);
    case GP_FIT_DECREMENT:
        return NAME(newton_decrement)(plan, work);
    case GP_FIT_POI_SLOPE:
        return NAME(profile_slope)(plan, work);
    default:
        return NAME(team_extreme)(plan, work, total);
    }
}

/* Moves to a trial point, and finds the NLL and the Newton step there. The whole team calls it. */
GP_INLINE void NAME(fit_iterate)(const struct gp_fit_plan *plan, const double *start, REAL *work,
                                 const struct NAME(fit_request) * request)
{
    NAME(update_multipliers)(plan, work, request->origin);
    NAME(move_to_trial)(plan, start, work, request);
    GP_TEAM_WAIT();
    NAME(scale_samples)(plan, work);
    GP_TEAM_WAIT();
    NAME(evaluate_bins)(plan, work, request->barrier);
    GP_TEAM_WAIT();
    NAME(evaluate_parameters)(plan, work, request);
    GP_TEAM_WAIT();
    NAME(solve_newton_system)(plan, work);
    NAME(measure_step)(plan, work);
    GP_TEAM_WAIT();
    /* Each total is one member's, so that its terms have a fixed order. */
    GP_TEAM_FOR (total, GP_FIT_TOTALS) {
        work[AT(plan->at.totals + total)] = NAME(find_total)(plan, work, total);
    }
    GP_TEAM_WAIT();
}

/* What the last iteration found. */
GP_INLINE struct NAME(fit_outcome) NAME(fit_sum_up)(const struct gp_fit_plan *plan, REAL *work)
{
    const REAL *totals = work + AT(plan->at.totals);
    struct NAME(fit_outcome) outcome;
    outcome.nll = totals[AT(GP_FIT_BINS_NLL)] + totals[AT(GP_FIT_CONSTRAINTS_NLL)];
    outcome.first_bound = totals[AT(GP_FIT_FIRST_BOUND)];
    outcome.decrement = totals[AT(GP_FIT_DECREMENT)];
    outcome.shrinkage = totals[AT(GP_FIT_SHRINKAGE)];
    outcome.growth = totals[AT(GP_FIT_GROWTH)];
    outcome.poi = work[AT(plan->at.trial + plan->poi)];
    outcome.poi_step = work[AT(plan->at.solution + plan->parameters[plan->poi].node)];
    outcome.poi_slope = totals[AT(GP_FIT_POI_SLOPE)];
    return outcome;
}
