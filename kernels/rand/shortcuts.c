/* A trial's count never falls as its first word rises, so the ends of a cell bound all within. */
#include "kernels/rand/shortcuts.h"

#include "kernels/rand/counts.h"

/* Far more than the rounding of a mass, or of a bound to a float. */
#define SAFETY 1e-5

static struct gp_shortcut bound_counts(const struct gp_law *law, const uint64_t words[2])
{
    const enum gp_law_kind kind = law->stream.kind;
    return (struct gp_shortcut){
        (float)gp_full_trial(law, kind, law->first, (struct gp_block){words[0], 0}),
        (float)gp_full_trial(law, kind, law->first, (struct gp_block){words[1], 0})};
}

static double mass_at(const struct gp_law *law, double offset)
{
    const int64_t count = law->shortcuts.whole + (int64_t)offset;
    if (law->stream.kind == GP_LAW_POISSON) {
        return count < 0 ? 0 : gp_exp(gp_poisson_log_mass((double)count, law->first));
    }
    return count < 0 || count > law->binomial.trials
               ? 0
               : gp_exp(gp_binomial_log_mass_at(&law->binomial, offset));
}

/* The masses have one peak, within 1 of offset 0, and the hat has its own between two cells. */
static struct gp_shortcut bound_shares(const struct gp_law *law, const uint64_t words[2])
{
    const struct gp_poisson_hat *hat = &law->shortcuts.hat;
    double offsets[2];
    double masses[2];
    double stretches[2];
    for (int end = 0; end < 2; end++) {
        const double margin = 0.5 - fabs(gp_uniform(words[end]) - 0.5);
        offsets[end] = gp_shortcut_offset(&law->shortcuts, words[end]);
        masses[end] = mass_at(law, offsets[end]);
        stretches[end] = (hat->a / (margin * margin) + hat->b) / hat->height;
    }
    const bool may_hide_peak = offsets[0] < 1 && offsets[1] > -1 && offsets[1] > offsets[0] + 1;
    const double least = fmin(masses[0], masses[1]) * fmin(stretches[0], stretches[1]);
    const double greatest = fmax(masses[0], masses[1]) * fmax(stretches[0], stretches[1]);
    return (struct gp_shortcut){(float)(least * (1 - SAFETY)),
                                may_hide_peak ? 1 : (float)(greatest * (1 + SAFETY))};
}

static struct gp_shortcuts shape_of(const struct gp_law *law)
{
    const struct gp_binomial_law *binomial = &law->binomial;
    if (law->stream.kind == GP_LAW_BINOMIAL) {
        return binomial->whole < GP_BINOMIAL_INVERSION_BELOW
                   ? (struct gp_shortcuts){.inverts = true}
                   : (struct gp_shortcuts){.hat = binomial->hat,
                                           .whole = binomial->whole,
                                           .shift = binomial->fraction + 0.5};
    }
    const double mean = law->first;
    return mean < GP_POISSON_INVERSION_BELOW
               ? (struct gp_shortcuts){.inverts = true}
               : (struct gp_shortcuts){.hat = gp_poisson_hat_for(mean),
                                       .whole = (int64_t)mean,
                                       .shift = (mean - floor(mean)) + 0.43};
}

void gp_law_add_shortcuts(struct gp_law *law, struct gp_shortcut *cells)
{
    const uint64_t width = UINT64_C(1) << (64 - GP_SHORTCUT_BITS);
    law->shortcuts = shape_of(law);
    for (uint64_t cell = 1; cell + 1 < GP_SHORTCUTS; cell++) {
        const uint64_t words[2] = {cell * width, cell * width + (width - 1)};
        cells[cell] = law->shortcuts.inverts ? bound_counts(law, words) : bound_shares(law, words);
    }
    /* The far tails settle nothing. */
    cells[0] = (struct gp_shortcut){0, 1};
    cells[GP_SHORTCUTS - 1] = cells[0];
    law->shortcuts.cells = cells;
}
