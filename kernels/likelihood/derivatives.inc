/* Part of newton.h: the expected counts at the trial point, the negative log-likelihood (NLL), and
 * its exact derivatives. The NLL is measured from the saturated model. */

GP_INLINE REAL NAME(fit_min)(REAL left, REAL right)
{
    return NAME(select)(left < right, left, right);
}

GP_INLINE REAL NAME(fit_max)(REAL left, REAL right)
{
    return NAME(select)(left > right, left, right);
}

/* g(x), histosys's smooth |x|: x^2 (15 - 10 x^2 + 3 x^4) / 8 within 1. */
GP_INLINE REAL NAME(smooth_abs)(REAL x)
{
    const REAL square = x * x;
    const REAL inside = NAME(fma)(square, NAME(fma)(square, K(0.375), K(-1.25)), K(1.875));
    return NAME(select)(square < 1.0, square * inside, NAME(abs)(x));
}

GP_INLINE void NAME(smooth_abs_derivatives)(REAL x, REAL *first, REAL *second)
{
    const REAL y = NAME(fit_min)(NAME(fit_max)(x, K(-1)), K(1));
    const REAL square = y * y;
    *first = y * NAME(fma)(square, NAME(fma)(square, K(2.25), K(-5)), K(3.75));
    *second = NAME(fma)(square, NAME(fma)(square, K(11.25), K(-15)), K(3.75));
}

/* A product's derivative by one of its factors is the product over that factor, so none may be 0.
 */
GP_INLINE REAL NAME(nonzero)(REAL x)
{
    return NAME(select)(x == 0.0, K(GP_FIT_NEARLY_ZERO), x);
}

/* A factor f as multiplier * exp(exponent), so that a sample needs only one exponential. */
struct NAME(factor_value) {
    REAL multiplier;
    REAL exponent;
    REAL slope;     /* f'/f */
    REAL curvature; /* f''/f */
};

GP_INLINE struct NAME(factor_value) NAME(normsys)(const struct gp_fit_factor *factor, REAL x)
{
    /* Horner's rule for the polynomial, its derivative, and half its second derivative. */
    const double *coefficients = factor->polynomial;
    REAL half_second = K(coefficients[5]);
    REAL value = NAME(fma)(half_second, x, K(coefficients[4]));
    REAL first = NAME(fma)(half_second, x, value);
    value = NAME(fma)(value, x, K(coefficients[3]));
    GP_UNROLL
    for (int power = 3; power >= 0; power--) {
        half_second = NAME(fma)(half_second, x, first);
        first = NAME(fma)(first, x, value);
        value = NAME(fma)(value, x, K(power > 0 ? coefficients[power - 1] : 1));
    }
    const MASK inside = NAME(abs)(x) < 1.0;
    const REAL outer = NAME(select)(x > 0.0, K(factor->slope_above), K(factor->slope_below));
    const REAL inverse = 1.0 / value;
    struct NAME(factor_value) result;
    result.multiplier = NAME(select)(inside, value, K(1));
    result.exponent = NAME(select)(inside, K(0), outer * x);
    result.slope = NAME(select)(inside, first * inverse, outer);
    result.curvature = NAME(select)(inside, 2.0 * half_second * inverse, outer * outer);
    return result;
}

/* ln f = mean x + spread g(2 x) / 4, from the mean and the difference of the two outer slopes. */
GP_INLINE struct NAME(factor_value) NAME(lognormal)(const struct gp_fit_factor *factor, REAL x)
{
    const double mean = 0.5 * (factor->slope_above + factor->slope_below);
    const double spread = factor->slope_above - factor->slope_below;
    REAL first;
    REAL second;
    NAME(smooth_abs_derivatives)(2.0 * x, &first, &second);
    struct NAME(factor_value) result;
    result.multiplier = K(1);
    result.exponent = NAME(fma)(K(0.25 * spread), NAME(smooth_abs)(2.0 * x), mean * x);
    result.slope = NAME(fma)(K(0.5 * spread), first, K(mean));
    result.curvature = NAME(fma)(result.slope, result.slope, spread * second);
    return result;
}

GP_INLINE void NAME(scale_samples)(const struct gp_fit_plan *plan, REAL *work)
{
    const REAL *trial = work + AT(plan->at.trial);
    REAL *slopes = work + AT(plan->at.slopes);
    REAL *curvatures = work + AT(plan->at.curvatures);
    GP_TEAM_FOR (sample, plan->sample_count) {
        const uint32_t end = plan->first_factors[sample + 1];
        REAL product = K(1);
        REAL exponent = K(0);
        for (uint32_t index = plan->first_factors[sample]; index < end; index++) {
            const struct gp_fit_factor *factor = &plan->factors[index];
            const REAL x = trial[AT(factor->parameter)];
            if (factor->kind == GP_FIT_LINEAR) {
                product *= NAME(nonzero)(x);
                continue;
            }
            const struct NAME(factor_value) value = factor->kind == GP_FIT_NORMSYS
                                                        ? NAME(normsys)(factor, x)
                                                        : NAME(lognormal)(factor, x);
            product *= value.multiplier;
            exponent += value.exponent;
            slopes[AT(index)] = value.slope;
            curvatures[AT(index)] = value.curvature;
        }
        if (NAME(which)(exponent != 0.0)) {
            product *= NAME(exp)(exponent);
        }
        work[AT(plan->at.sample_scales + sample)] = product;
    }
}

GP_INLINE REAL NAME(cell_value)(const struct gp_fit_plan *plan, REAL *work, uint32_t index)
{
    const struct gp_fit_cell *cell = &plan->cells[index];
    const REAL *trial = work + AT(plan->at.trial);
    const REAL *smooth = work + AT(plan->at.smooth);
    REAL scale = work[AT(plan->at.sample_scales + cell->sample)];
    GP_ROLLED
    for (uint32_t at = cell->first_bin_factor; at < cell[1].first_bin_factor; at++) {
        scale *= NAME(nonzero)(trial[AT(plan->bin_factors[at])]);
    }
    REAL odd = K(cell->nominal);
    REAL even = K(0);
    for (uint32_t at = cell->first_shift; at < cell[1].first_shift; at++) {
        const struct gp_fit_shift shift = plan->cell_shifts[at];
        odd = NAME(fma)(K(shift.odd), trial[AT(shift.index)], odd);
        even = NAME(fma)(K(shift.even), smooth[AT(shift.index)], even);
    }
    const REAL value = scale * (odd + even);
    work[AT(plan->at.cell_scales + index)] = scale;
    work[AT(plan->at.cell_values + index)] = value;
    return value;
}

/* mean - count - count ln(ratio), for ratio = mean / count. The division's rounding is put back,
 * or a count of 1e11 would leave noise of 1e-5. */
GP_INLINE REAL NAME(poisson_nll)(REAL count, REAL mean, REAL ratio)
{
    const REAL lost = NAME(fma)(-ratio, count, mean);
    const REAL correction = NAME(select)(NAME(abs)(ratio - 1.0) < 0.01, lost, K(0));
    const REAL nll = NAME(fma)(-count, NAME(log_scaled)(ratio, K(0)), mean - count) - correction;
    return NAME(select)(mean > GP_FIT_MIN_MEAN, nll, K(INFINITY));
}

/* The bins' part of the NLL. An empty bin is given `barrier` for its count, which is a logarithmic
 * barrier against a negative mean, and a slightly larger mean, so that 0 itself is allowed. */
GP_INLINE void NAME(evaluate_bins)(const struct gp_fit_plan *plan, REAL *work, REAL barrier)
{
    GP_TEAM_FOR (bin, plan->bin_count) {
        const uint32_t end = plan->bins[bin + 1].first_cell;
        REAL expected = K(0);
        for (uint32_t cell = plan->bins[bin].first_cell; cell < end; cell++) {
            expected += NAME(cell_value)(plan, work, cell);
        }
        const REAL given = work[AT(plan->at.data + bin)];
        const REAL count = NAME(fit_max)(given, barrier);
        const REAL mean =
            expected + NAME(select)(given < GP_FIT_EMPTY_BELOW, K(GP_FIT_MIN_BARRIER), K(0));
        const REAL ratio = mean / count;
        const uint32_t node = plan->bins[bin].node;
        work[AT(plan->at.nlls + bin)] = NAME(poisson_nll)(count, mean, ratio);
        work[AT(plan->at.expected + bin)] = expected;
        work[AT(plan->at.residuals + bin)] = (mean - count) / mean;
        work[AT(plan->at.leverages + bin)] = ratio;
        work[AT(plan->at.pivots + node)] = -mean * ratio;
        work[AT(plan->at.solution + node)] = (count - mean) * ratio;
    }
}

/* A sum of NLL terms, with its first and second derivative by one parameter. */
struct NAME(fit_expansion) {
    REAL value;
    REAL first;
    REAL second;
};

GP_INLINE struct NAME(fit_expansion)
    NAME(constraint_term)(const struct gp_fit_parameter *parameter, REAL x, REAL auxiliary)
{
    struct NAME(fit_expansion) term = {K(0), K(0), K(0)};
    if (parameter->constraint == GP_FIT_NORMAL) {
        term.second = K(parameter->weight);
        term.first = (x - auxiliary) * term.second;
        term.value = 0.5 * (x - auxiliary) * term.first;
    } else if (parameter->constraint == GP_FIT_POISSON) {
        const MASK empty = auxiliary < GP_FIT_EMPTY_BELOW;
        const REAL mean = parameter->weight * x;
        const REAL inverse = 1.0 / x;
        term.value =
            NAME(select)(empty, mean, NAME(poisson_nll)(auxiliary, mean, mean / auxiliary));
        term.first = NAME(select)(empty, K(parameter->weight), (mean - auxiliary) * inverse);
        term.second = NAME(select)(empty, K(0), auxiliary * inverse * inverse);
    }
    return term;
}

/* Stores a parameter's column of the Jacobian, and adds the bins' part to its derivatives. The part
 * of the second that comes from the Jacobian's square is left to the solver. The rest is weighted
 * by the multipliers, as in sequential quadratic programming: they equal the residuals at the
 * minimum, and are a far better guess at them on the way there. */
GP_INLINE void NAME(differentiate_bins)(const struct gp_fit_plan *plan, REAL *work,
                                        const struct gp_fit_parameter *parameter, REAL x,
                                        struct NAME(fit_expansion) * sum)
{
    const REAL *scales = work + AT(plan->at.cell_scales);
    const REAL *values = work + AT(plan->at.cell_values);
    const REAL *residuals = work + AT(plan->at.residuals);
    const REAL *multipliers = work + AT(plan->at.multipliers);
    const REAL *curvatures = work + AT(plan->at.curvatures);
    const REAL *slopes = work + AT(plan->at.slopes);
    REAL *jacobian = work + AT(plan->at.jacobian);
    const struct gp_fit_shift *shifts = plan->edge_shifts;
    const struct gp_fit_term *terms = plan->terms;
    REAL smooth_first;
    REAL smooth_second;
    NAME(smooth_abs_derivatives)(x, &smooth_first, &smooth_second);
    const REAL linear_slope = 1.0 / NAME(nonzero)(x);
    const struct gp_fit_edge *end = plan->edges + parameter[1].first_edge;
    for (const struct gp_fit_edge *edge = plan->edges + parameter->first_edge; edge < end; edge++) {
        /* These are loaded first, so that on a GPU their cache misses overlap the others'. */
        const REAL residual = residuals[AT(edge->bin)];
        const REAL multiplier = multipliers[AT(edge->bin)];
        REAL first = K(0);
        REAL even = K(0);
        GP_ROLLED
        for (uint32_t at = edge->first_shift; at < edge[1].first_shift; at++) {
            const REAL scale = scales[AT(shifts[at].index)];
            first = NAME(fma)(K(shifts[at].odd), scale, first);
            even = NAME(fma)(K(shifts[at].even), scale, even);
        }
        first = NAME(fma)(even, smooth_first, first);
        REAL second = even * smooth_second;
        GP_ROLLED
        for (uint32_t at = edge->first_term; at < edge[1].first_term; at++) {
            const struct gp_fit_term term = terms[at];
            const REAL value = values[AT(term.cell)];
            first = NAME(fma)(value, term.factor ? slopes[AT(term.factor)] : linear_slope, first);
            second = NAME(fma)(value, curvatures[AT(term.factor)], second);
        }
        sum->first = NAME(fma)(residual, first, sum->first);
        sum->second = NAME(fma)(multiplier, second, sum->second);
        jacobian[AT(edge->slot)] = first;
    }
}
