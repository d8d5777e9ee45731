/* Toys with a fixed total against the multinomial distribution, and the kernels against the scalar
 * code. With the argument "gpu" the toys are drawn on the GPU. */
#include "kernels/toys/toy.h"
#include "lib/jobs/toys/alias_tables.h"
#include "lib/jobs/toys/engine.h"
#include "tests/unit/check.h"

enum { BINS = 7, TOYS = 20000, CELLS = 400, MANY_BINS = 300 };

static struct gp_toy_engine engine = {.seed = 3};
static double counts[TOYS][BINS];

/* The events in bins [first, end) are binomial. At large totals a cell is many counts wide, and its
 * mass is the normal one. */
static void check_binomial(double total, double share, int first, int end)
{
    const double deviation = sqrt(total * share * (1 - share));
    const double width = ceil(deviation / 25);
    const double lowest = fmax(0, floor(total * share - width * CELLS / 2));
    double seen[CELLS] = {0};
    double expected[CELLS] = {0};
    for (int cell = 0; cell < CELLS && lowest + cell * width <= total; cell++) {
        const double n = lowest + cell * width;
        const double z = (n - 0.5 - total * share) / deviation / sqrt(2);
        expected[cell] =
            TOYS * (width > 1 ? (erfc(z) - erfc(z + width / deviation / sqrt(2))) / 2
                              : exp(lgamma(total + 1) - lgamma(n + 1) - lgamma(total - n + 1) +
                                    n * log(share) + (total - n) * log1p(-share)));
    }
    for (int toy = 0; toy < TOYS; toy++) {
        const double sum = gp_toy_total_of(counts[toy] + first, (uint32_t)(end - first));
        seen[(int)fmin(fmax((sum - lowest) / width, 0), CELLS - 1)]++;
    }
    const double misfit = check_misfit(seen, expected, CELLS);
    CHECK_THAT(misfit < 4, "%g events, bins %d to %d: misfit %g", total, first, end, misfit);
}

/* Draws the toys with the kernels, and again one by one. Their first counts go in `counts`. */
static void draw(struct gp_toy_simulation *simulation, int toys)
{
    static double values[TOYS];
    struct gp_toy_job job = simulation->job;
    CHECK_OK(gp_toy_run(&engine, simulation, 0, (struct gp_span){0, (uint64_t)toys},
                        (struct gp_toy_sink){.values = values}));
    job.key = gp_random_key(engine.seed, GP_DOMAIN_TOYS, 0);
    job.nuisance_key = gp_random_key(engine.seed, GP_DOMAIN_TOY_NUISANCES, 0);
    int wrong = 0;
    for (int toy = 0; toy < toys; toy++) {
        double scratch[2 * MANY_BINS + 1];
        const double value =
            gp_toy_simulate(&job, GP_TOY_MULTINOMIAL, (uint64_t)toy, scratch, 1, NULL);
        wrong += value != values[toy] || gp_toy_total_of(scratch, job.test.bins) != job.total;
        memcpy(counts[toy], scratch, sizeof counts[toy]);
    }
    CHECK_THAT(wrong == 0, "%g events: %d toys differ, or have another total", job.total, wrong);
}

/* A nuisance on all the bins alike changes nothing but the way of drawing. */
static void open_shape(struct gp_toy_simulation *simulation, const double *shares, uint32_t bins,
                       double total, double log_kappa)
{
    static double observed[MANY_BINS];
    static double none[MANY_BINS];
    static struct gp_table_model model;
    observed[0] = total;
    model =
        (struct gp_table_model){bins, .observed = observed, .background.counts = (double *)shares,
                                .signal.counts = none, .log_kappa = log_kappa};
    CHECK_OK(
        gp_toy_simulation_open(simulation, &model, &(struct gp_toy_test_spec){.statistic = GP_AD}));
    CHECK_OK(gp_toy_use_plain_sampling(simulation));
}

static void check_total(double total, double log_kappa)
{
    static const double shares[BINS] = {0, 0.3, 0.04, 0, 0.45, 0.21, 0};
    struct gp_toy_simulation simulation;
    open_shape(&simulation, shares, BINS, total, log_kappa);
    draw(&simulation, TOYS);
    check_binomial(total, 0.3, 0, 2);
    check_binomial(total, 0.04, 2, 3);
    check_binomial(total, 0.49, 2, 5);
    check_binomial(total, 0.21, 5, 7);
    double in_empty_bins = 0;
    for (int toy = 0; toy < TOYS; toy++) {
        in_empty_bins += counts[toy][0] + counts[toy][3] + counts[toy][6];
    }
    CHECK(in_empty_bins == 0);
    gp_toy_simulation_close(&simulation);
}

/* With every slot past the last bin, events must come from what the table's rounding left out. */
static void check_residuals(void)
{
    static const double shares[BINS] = {0.25 + 0.125 * 0x1p-32, 0.75 - 0.625 * 0x1p-32,
                                        0.5 * 0x1p-32};
    struct gp_toy_simulation simulation;
    open_shape(&simulation, shares, BINS, 4, 0);
    for (uint32_t slot = 0; slot <= simulation.job.events.mask; slot++) {
        ((uint32_t *)simulation.job.events.bins)[slot] = BINS;
    }
    draw(&simulation, TOYS);
    check_binomial(4, 0.125, 0, 1);
    check_binomial(4, 0.5, 2, 3);
    gp_toy_simulation_close(&simulation);
}

/* Too many bins for a GPU's shared memory. */
static void check_many_bins(double total, double log_kappa)
{
    double shares[MANY_BINS];
    struct gp_toy_simulation simulation;
    for (int bin = 0; bin < MANY_BINS; bin++) {
        shares[bin] = pow(check_uniform(), 8);
    }
    open_shape(&simulation, shares, MANY_BINS, total, log_kappa);
    draw(&simulation, 200);
    gp_toy_simulation_close(&simulation);
}

int main(int argument_count, char **arguments)
{
    static const double totals[] = {3, 40, 47, 300, 2e5, 1e14};
    check_start(argument_count, arguments);
    for (int is_varied = 0; is_varied < 2; is_varied++) {
        for (size_t index = 0; index < GP_COUNT_OF(totals); index++) {
            check_total(totals[index], 0.5 * is_varied);
        }
        check_many_bins(0, 0.5 * is_varied);
        check_many_bins(5000, 0.5 * is_varied);
    }
    check_residuals();
    gp_toy_engine_close(&engine);
    return check_finish();
}
