/* Builds the squeeze table of a sampler of counts. A trial's count is monotonic in its
 * first random word, so the trials at the two ends of a cell bound all those within. */
#include "kernels/rand/discrete.h"

/* A relative margin, far above the rounding error of a mass or of a bound stored as a float. */
#define SAFETY 1e-5

static struct gp_squeeze_cell bound_counts(const struct gp_sampler_params *params,
                                           const uint64_t words[2])
{
    const enum gp_dist_kind kind = params->stream.kind;
    return (struct gp_squeeze_cell){
        (float)gp_full_trial(params, kind, params->first, (struct gp_block){words[0], 0}),
        (float)gp_full_trial(params, kind, params->first, (struct gp_block){words[1], 0})};
}

static double mass_at(const struct gp_sampler_params *params, double offset)
{
    const int64_t count = params->squeeze.whole + (int64_t)offset;
    if (params->stream.kind == GP_DIST_POISSON) {
        return count < 0 ? 0 : gp_exp(gp_poisson_log_mass((double)count, params->first));
    }
    if (params->stream.kind == GP_DIST_HYPERGEOMETRIC) {
        return count < 0 || count > params->urn.marked
                   ? 0
                   : gp_exp(gp_urn_log_mass(&params->urn, count));
    }
    return count < 0 || count > params->binomial.trials
               ? 0
               : gp_exp(gp_binomial_log_mass_at(&params->binomial, offset));
}

/* Bounds mass / hat over a cell. The mass has one peak, within 1 of offset 0, which a cell may
 * straddle. The hat's peak lies on the border of two cells. */
static struct gp_squeeze_cell bound_acceptance(const struct gp_sampler_params *params,
                                               const uint64_t words[2])
{
    const struct gp_poisson_hat *hat = &params->squeeze.hat;
    double offsets[2];
    double masses[2];
    double inverse_hats[2];
    for (int end = 0; end < 2; end++) {
        const double margin = 0.5 - fabs(gp_uniform(words[end]) - 0.5);
        offsets[end] = gp_squeeze_offset(&params->squeeze, words[end]);
        masses[end] = mass_at(params, offsets[end]);
        inverse_hats[end] = (hat->a / (margin * margin) + hat->b) / hat->height;
    }
    const bool may_hide_peak = offsets[0] < 1 && offsets[1] > -1 && offsets[1] > offsets[0] + 1;
    const double least = fmin(masses[0], masses[1]) * fmin(inverse_hats[0], inverse_hats[1]);
    const double greatest = fmax(masses[0], masses[1]) * fmax(inverse_hats[0], inverse_hats[1]);
    return (struct gp_squeeze_cell){(float)(least * (1 - SAFETY)),
                                    may_hide_peak ? 1 : (float)(greatest * (1 + SAFETY))};
}

static struct gp_squeeze_table squeeze_for(const struct gp_sampler_params *params)
{
    const struct gp_binomial_params *binomial = &params->binomial;
    if (params->stream.kind == GP_DIST_BINOMIAL) {
        return binomial->whole < GP_BINOMIAL_INVERSION_BELOW
                   ? (struct gp_squeeze_table){.inverts = true}
                   : (struct gp_squeeze_table){.hat = binomial->hat,
                                               .whole = binomial->whole,
                                               .shift = binomial->fraction + 0.5};
    }
    const struct gp_urn_params *urn = &params->urn;
    if (params->stream.kind == GP_DIST_HYPERGEOMETRIC) {
        return urn->whole < GP_URN_INVERSION_BELOW
                   ? (struct gp_squeeze_table){.inverts = true}
                   : (struct gp_squeeze_table){
                         .hat = urn->hat, .whole = urn->whole, .shift = urn->fraction + 0.5};
    }
    const double mean = params->first;
    return mean < GP_POISSON_INVERSION_BELOW
               ? (struct gp_squeeze_table){.inverts = true}
               : (struct gp_squeeze_table){.hat = gp_poisson_hat_for(mean),
                                           .whole = (int64_t)mean,
                                           .shift = (mean - floor(mean)) + 0.43};
}

void gp_squeeze_build(struct gp_sampler_params *params, struct gp_squeeze_cell *cells)
{
    const uint64_t width = UINT64_C(1) << (64 - GP_SQUEEZE_BITS);
    params->squeeze = squeeze_for(params);
    for (uint64_t cell = 1; cell + 1 < GP_SQUEEZE_CELLS; cell++) {
        const uint64_t words[2] = {cell * width, cell * width + (width - 1)};
        cells[cell] =
            params->squeeze.inverts ? bound_counts(params, words) : bound_acceptance(params, words);
    }
    /* The two cells in the far tails decide no trial. */
    cells[0] = (struct gp_squeeze_cell){0, 1};
    cells[GP_SQUEEZE_CELLS - 1] = cells[0];
    params->squeeze.cells = cells;
}
