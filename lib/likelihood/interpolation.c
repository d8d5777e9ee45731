#include "lib/likelihood/interpolation.h"

#include "kernels/common/elementary.h"

static struct gp_effect exp_of(struct gp_effect exponent)
{
    const double value = gp_exp(exponent.value);
    return (struct gp_effect){value, value * exponent.slope,
                              value * (exponent.slope * exponent.slope + exponent.curvature)};
}

/* up^x above 1 and down^-x below -1. Between them, the polynomial of degree 6 through (0, 1) that
 * has their value and first two derivatives at both ends. */
static struct gp_effect normsys_factor(double down, double up, double x)
{
    const double log_down = gp_log(down);
    const double log_up = gp_log(up);
    if (fabs(x) >= 1) {
        const double slope = x > 0 ? log_up : -log_down;
        return exp_of((struct gp_effect){x * slope, slope, 0});
    }
    /* The value, slope and curvature at x = 1 of the function's odd part, and of its even part. */
    const double odd[3] = {(up - down) / 2, (up * log_up - down * log_down) / 2,
                           (up * log_up * log_up - down * log_down * log_down) / 2};
    const double even[3] = {(up + down) / 2 - 1, (up * log_up + down * log_down) / 2,
                            (up * log_up * log_up + down * log_down * log_down) / 2};
    const double coefficients[7] = {1,
                                    (15 * odd[0] - 7 * odd[1] + odd[2]) / 8,
                                    (24 * even[0] - 9 * even[1] + even[2]) / 8,
                                    (-5 * odd[0] + 5 * odd[1] - odd[2]) / 4,
                                    (-12 * even[0] + 7 * even[1] - even[2]) / 4,
                                    (3 * odd[0] - 3 * odd[1] + odd[2]) / 8,
                                    (8 * even[0] - 5 * even[1] + even[2]) / 8};
    struct gp_effect factor = {0};
    for (int power = 6; power >= 0; power--) {
        factor.curvature = factor.curvature * x + 2 * factor.slope;
        factor.slope = factor.slope * x + factor.value;
        factor.value = factor.value * x + coefficients[power];
    }
    return factor;
}

/* |x| beyond `reach` of 0, and within it a polynomial that joins on with two continuous
 * derivatives. */
static struct gp_effect smooth_abs(double x, double reach)
{
    const double y = fmax(-1, fmin(1, x / reach));
    const double square = y * y;
    return (struct gp_effect){x * y * (15 - 10 * square + 3 * square * square) / 8,
                              y * (15 - 20 * square + 9 * square * square) / 4,
                              (15 - 60 * square + 45 * square * square) / (4 * reach)};
}

/* Goes through 0 with the slope `below` far to the left, and `above` far to the right. */
static struct gp_effect joined_lines(double below, double above, double x, double reach)
{
    const struct gp_effect bend = smooth_abs(x, reach);
    const double mean = (above + below) / 2;
    const double half_difference = (above - below) / 2;
    return (struct gp_effect){mean * x + half_difference * bend.value,
                              mean + half_difference * bend.slope,
                              half_difference * bend.curvature};
}

struct gp_effect gp_modifier_factor(const struct gp_modifier *modifier, double x)
{
    switch (modifier->kind) {
    case GP_NORMSYS:
        return normsys_factor(modifier->down, modifier->up, x);
    case GP_LOGNORMAL:
        return exp_of(joined_lines(-gp_log(modifier->down), gp_log(modifier->up), x, 0.5));
    default:
        return (struct gp_effect){x, 1, 0};
    }
}

struct gp_effect gp_modifier_shift(const struct gp_likelihood *model,
                                   const struct gp_sample *sample,
                                   const struct gp_modifier *modifier, uint32_t bin, double x)
{
    const double nominal = model->counts[sample->nominal + bin];
    const double down = model->counts[modifier->counts + bin];
    const double up = model->counts[modifier->counts + sample->bins + bin];
    return joined_lines(nominal - down, up - nominal, x, 1);
}
