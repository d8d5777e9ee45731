/* Toys against slow references: the tables, the kernels and every statistic. With the
 * argument "gpu" the toys are drawn on the GPU. */
#include "kernels/toys/counts.h"
#include "lib/jobs/toys/alias_tables.h"
#include "lib/jobs/toys/p_value.h"
#include "lib/stats/inference.h"
#include "tests/unit/poisson_reference.h"
#include "tests/unit/toys_reference.h"

static struct gp_toy_engine engine = {.seed = 5};

static void draw(const struct gp_toy_simulation *simulation, uint64_t first, size_t count,
                 double *values)
{
    CHECK_OK(gp_toy_run(&engine, simulation, 0, (struct gp_span){first, count},
                        (struct gp_toy_sink){.values = values}));
}

/* A simulation of one bin whose statistic is the count itself. */
static void open_single_bin(struct gp_toy_simulation *simulation, struct gp_table_model *model,
                            double *mean)
{
    static double none;
    *model = (struct gp_table_model){.bins = 1, .background.counts = mean, .signal.counts = &none};
    CHECK_OK(
        gp_toy_simulation_open(simulation, model, &(struct gp_toy_test_spec){.statistic = GP_LLR}));
    *(double *)simulation->job.test.centres = 0;
    *(double *)simulation->job.test.scales = 1;
    CHECK_OK(gp_toy_use_plain_sampling(simulation));
}

/* Counts the 32-bit words that draw each count. With the residual, that must be the true
 * probability, down to probabilities of 2^-64. */
static void check_table(const struct gp_toy_job *job)
{
    const struct gp_toy_bin *table = &job->tables.bins[0];
    const uint64_t slots = table->mask + 1;
    static double words[1 << 14];
    double residual_words = 0;
    memset(words, 0, sizeof words);
    for (uint32_t slot = 0; slot < slots; slot++) {
        const uint64_t entry = job->tables.entries[slot];
        const uint64_t kept = (entry + slots - 1 - slot) / slots;
        const uint64_t shares[2] = {kept, (UINT64_C(1) << 32) / slots - kept};
        for (int aliased = 0; aliased < 2; aliased++) {
            const double value = job->tables.values[aliased ? entry % slots : slot];
            *(isnan(value) ? &residual_words : &words[(int)(value - table->lowest)]) +=
                (double)shares[aliased];
        }
    }
    double remainders = 0;
    for (uint32_t index = 0; index < table->support; index++) {
        const double count = table->lowest + index;
        const double units = gp_toy_scaled_mass(job, 0, count, count);
        const double want = (double)(0x1p32L * poisson_mass(count, table->mean));
        remainders += units - gp_toy_table_mass(units);
        CHECK_RELATIVE(words[index] + (units - gp_toy_table_mass(units)), want, 1e-11);
    }
    CHECK_NEAR(residual_words, remainders, 1e-4);
    CHECK(poisson_mass(table->lowest + table->support, table->mean) < 0x1p-90);
    CHECK(table->lowest == 0 || poisson_mass(table->lowest - 1, table->mean) < 0x1p-90);
}

/* With every slot set to NaN, the kernels must draw from the residuals. */
static void check_residuals(const struct gp_toy_simulation *simulation)
{
    enum { TOYS = 20000 };
    static double values[TOYS];
    const struct gp_toy_job *job = &simulation->job;
    const struct gp_toy_bin *table = &job->tables.bins[0];
    double counts[512] = {0};
    double expected[512] = {0};
    double total = 0;
    for (uint32_t slot = 0; slot <= table->mask; slot++) {
        ((double *)job->tables.values)[slot] = NAN;
    }
    draw(simulation, 3, TOYS, values);
    for (size_t toy = 0; toy < TOYS && CHECK(values[toy] >= table->lowest &&
                                             values[toy] < table->lowest + table->support);
         toy++) {
        counts[(int)(values[toy] - table->lowest)]++;
    }
    for (uint32_t index = 0; index < table->support; index++) {
        const long double units = 0x1p32L * poisson_mass(table->lowest + index, table->mean);
        expected[index] = (double)(units - floorl(units));
        total += expected[index];
    }
    for (uint32_t index = 0; index < table->support; index++) {
        expected[index] *= TOYS / total;
    }
    CHECK(check_misfit(counts, expected, table->support) < 4);
}

static void check_sampler(double mean)
{
    enum { TOYS = 1000000 };
    static double values[TOYS];
    struct gp_table_model model;
    struct gp_toy_simulation simulation;
    open_single_bin(&simulation, &model, &mean);
    draw(&simulation, 0, TOYS, values);
    const double misfit = poisson_misfit(values, TOYS, mean);
    CHECK_THAT(misfit < 4, "mean %g: misfit %g", mean, misfit);
    if (simulation.job.tables.bins[0].mask) {
        check_table(&simulation.job);
    }
    if (mean > 1 && mean < 100) {
        check_residuals(&simulation);
    }
    gp_toy_simulation_close(&simulation);
}

/* Many tiles, tables of each size, bins with none, frequent residual draws, and toys past 2^32. The
 * largest means take a GPU several launches. */
static void check_sums(double largest_mean)
{
    enum { BINS = 700, TOYS = 777 };
    static double means[BINS];
    static double none[BINS];
    const uint64_t first = UINT64_C(999999999999001);
    double values[TOYS];
    for (int bin = 0; bin < BINS; bin++) {
        means[bin] = bin % 50 ? 1e-3 * pow(1e3 * largest_mean, check_uniform()) : 0;
    }
    const struct gp_table_model model = {
        .bins = BINS, .background.counts = means, .signal.counts = none};
    struct gp_toy_simulation simulation;
    CHECK_OK(gp_toy_simulation_open(&simulation, &model,
                                    &(struct gp_toy_test_spec){.statistic = GP_DEVIANCE}));
    CHECK_OK(gp_toy_use_plain_sampling(&simulation));
    for (uint32_t slot = 3; slot < simulation.job.tables.bins[BINS].offset; slot += 997) {
        ((double *)simulation.job.tables.values)[slot] = NAN;
    }
    draw(&simulation, first, TOYS, values);
    simulation.job.key = gp_random_key(engine.seed, GP_DOMAIN_TOYS, 0);
    for (int toy = 0; toy < TOYS; toy++) {
        CHECK_NEAR(values[toy],
                   gp_toy_add_terms(&simulation.job, first + (uint64_t)toy, 0, BINS, 0), 0);
    }
    gp_toy_simulation_close(&simulation);
}

static void check_statistics(void)
{
    for (int trial = 0; trial < 700; trial++) {
        double b[12];
        double s[12];
        double counts[12];
        const double size = pow(10, 3 * check_uniform() - 0.5);
        const struct gp_table_model model = {.bins = 2 + (uint32_t)(check_random() % 10),
                                             .background.counts = b,
                                             .signal.counts = s};
        for (uint32_t bin = 0; bin < model.bins; bin++) {
            b[bin] = size * check_uniform();
            s[bin] = bin % 3 == 2 ? 0 : size * check_uniform();
            counts[bin] = floor(2.5 * size * check_uniform());
        }
        const enum gp_toy_statistic statistic = (enum gp_toy_statistic)(trial % 7);
        const enum gp_toy_test_kind kind = (enum gp_toy_test_kind)(statistic == GP_FITMU ? trial % 3
                                                                   : statistic == GP_LLR ? trial % 2
                                                                                         : 0);
        const struct gp_toy_test_spec spec = {statistic, kind, .tested_mu = 0.7,
                                              .min_width = 1 + trial % 2, .max_width = 4};
        struct gp_toy_simulation simulation;
        CHECK_OK(gp_toy_simulation_open(&simulation, &model, &spec));
        const double want = reference_statistic(&model, &spec, counts);
        CHECK_NEAR(gp_toy_evaluate(&simulation, counts), want, 1e-9 * (1 + fabs(want)));
        gp_toy_simulation_close(&simulation);
    }
}

/* Pruning keeps the bins with signal or with no background, and leaves the original whole. */
static void check_pruning(void)
{
    double b[] = {1, 2, 0, 4};
    double s[] = {0, 5, 0, 0};
    double factors[] = {10, 11, 20, 21, 30, 31, 40, 41};
    const struct gp_table_model model = {
        .bins = 4, .background = {b, factors}, .signal.counts = s, .factor_columns = 2};
    const uint32_t digest = gp_table_model_digest(&model);
    struct gp_table_model expected = model;
    expected.bins = 2;
    expected.background = (struct gp_table_sample){b + 1, factors + 2};
    expected.signal.counts = s + 1;
    struct gp_table_model pruned;
    CHECK_OK(gp_table_model_prune(&pruned, &model));
    CHECK(pruned.bins == 2 && pruned.source_bins[0] == 1 && pruned.source_bins[1] == 2);
    CHECK(gp_table_model_digest(&pruned) == gp_table_model_digest(&expected));
    CHECK(gp_table_model_digest(&model) == digest);
    gp_table_model_free(&pruned);
}

static void check_poisson_tails(void)
{
    static const double means[] = {0.01, 3, 800, 9900, 10500, 3e5, 2e7};
    for (size_t index = 0; index < GP_COUNT_OF(means); index++) {
        for (int sigmas = 0; sigmas < 40; sigmas += 1 + sigmas / 2) {
            const double n = floor(means[index] + sigmas * sqrt(means[index] + 1)) + 1;
            CHECK_NEAR(gp_poisson_log_tail(n, means[index]), reference_log_tail(n, means[index]),
                       1e-9);
        }
    }
}

/* The bounds are scipy's beta quantiles. */
static void check_inference(void)
{
    static const double cases[][4] = {{0, 10, 0, 0.308497107819},
                                      {1, 10, 0.00252857854446, 0.445016117028},
                                      {5, 10, 0.187086028447, 0.812913971553},
                                      {10, 10, 0.691502892181, 1},
                                      {37, 1e+06, 2.60515441561e-05, 5.09992691526e-05},
                                      {3, 1e+15, 6.18672122896e-16, 8.76727306974e-15},
                                      {999990, 1e+06, 0.999981609721, 0.999995204601},
                                      {900000, 2e+06, 0.449310344361, 0.450689800424},
                                      {2e+06, 1e+09, 0.00199723190704, 0.00200277097638},
                                      {4e+14, 1e+15, 0.399999969636, 0.400000030384}};
    for (size_t index = 0; index < GP_COUNT_OF(cases); index++) {
        const double *one = cases[index];
        CHECK_RELATIVE(gp_binomial_lower_bound((uint64_t)one[0], (uint64_t)one[1], 0.025), one[2],
                       1e-9);
        CHECK_RELATIVE(gp_binomial_upper_bound((uint64_t)one[0], (uint64_t)one[1], 0.025), one[3],
                       1e-9);
    }
    for (int step = -50; step < 1000; step++) {
        const double z = step / 10.0;
        const long double tail = erfcl(z / sqrtl(2)) / 2;
        CHECK_NEAR(gp_significance((double)logl(tail)), z, 1e-11);
    }
    CHECK_RELATIVE(gp_normal_tail(-2), erfc(-sqrt(2)) / 2, 1e-13);
}

int main(int argument_count, char **arguments)
{
    static const double means[] = {1e-20, 1e-9, 1e-3, 0.3, 1,    5.2, 60,
                                   400,   4001, 9e4,  2e5, 1e10, 1e15};
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(means); index++) {
        check_sampler(means[index]);
    }
    check_sums(5e4);
    check_sums(1e7);
    check_sums(1e15);
    check_statistics();
    check_pruning();
    check_poisson_tails();
    check_inference();
    gp_toy_engine_close(&engine);
    return check_finish();
}
