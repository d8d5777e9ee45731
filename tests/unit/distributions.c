/* gprand's samplers against their distribution functions, and the vector code against the scalar.
 * $GPTOOLS_TEST_DRAWS sets the size of each sample. */
#include "kernels/rand/draw.h"
#include "lib/jobs/rand/sampler.h"
#include "tests/unit/check.h"
#include "tests/unit/distributions_reference.h"

enum { CHUNK = 4096, CELLS = 64 };

static const char *const distributions[] = {"bits",
                                            "uniform 0 1",
                                            "uniform -3 -1",
                                            "uniform -1.7e308 1.7e308",
                                            "uniform 1e16 1.0000000000000008e16",
                                            "uniform -1.0000000000000008e16 -1e16",
                                            "normal -1 2",
                                            "lognormal 1 0.5",
                                            "exponential 3",
                                            "cauchy 1 2",
                                            "laplace -1 2",
                                            "logistic 1 2",
                                            "weibull 1.5 2",
                                            "weibull 0.02 1",
                                            "pareto 3 2",
                                            "pareto 0.01 1e-200",
                                            "gamma 0.001 1",
                                            "gamma 0.0005 1e300",
                                            "gamma 0.5 2",
                                            "gamma 0.999 1",
                                            "gamma 1 1",
                                            "gamma 7.5 3",
                                            "gamma 1e5 1",
                                            "gamma 1e22 1",
                                            "chisq 1",
                                            "chisq 30",
                                            "beta 2 3",
                                            "beta 0.5 0.5",
                                            "beta 0.001 0.002",
                                            "beta 0.01 40",
                                            "beta 300 0.7",
                                            "t 0.02",
                                            "t 1",
                                            "t 2",
                                            "t 30",
                                            "t 1e300",
                                            "int -2 3",
                                            "int -9223372036854775808 9223372036854775807",
                                            "int -9223372036854775808 4611686018427387903",
                                            "bernoulli 0.3",
                                            "binomial 3 0.5",
                                            "binomial 19 0.51",
                                            "binomial 20 0.5",
                                            "binomial 500 0.7",
                                            "binomial 1000 0.0101",
                                            "binomial 1e17 1e-17",
                                            "binomial 1e17 1e-15",
                                            "binomial 1e17 0.3",
                                            "binomial 9223372036854775807 0.5",
                                            "poisson 0.3",
                                            "poisson 9.9",
                                            "poisson 10",
                                            "poisson 37",
                                            "poisson 4000",
                                            "poisson 1e10",
                                            "poisson 1e15",
                                            "geometric 0.2",
                                            "geometric 1.4e-8",
                                            "geometric 1e-17",
                                            "negbinomial 3 0.4",
                                            "negbinomial 0.05 0.01",
                                            "negbinomial 200 0.9"};

static struct gp_sampler open_sampler(const char *name, struct gp_distribution *distribution)
{
    static char text[128];
    const char *words[3];
    size_t count = 0;
    snprintf(text, sizeof text, "%s", name);
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        words[count++] = word;
    }
    CHECK_OK(gp_distribution_parse(distribution, words, count, &(struct gp_input_options){0}));
    return gp_sampler_start(distribution, gp_stream_for(distribution->kind, 7, 0), 0, 1);
}

static void draw(const struct gp_sampler *sampler, uint64_t first, long double *values)
{
    union gp_cell cells[CHUNK];
    gp_sampler_fill(sampler, first, CHUNK, cells);
    for (size_t index = 0; index < CHUNK; index++) {
        values[index] = sampler->distribution->cell_kind == GP_INTEGER
                            ? (long double)cells[index].integer
                            : cells[index].real;
    }
}

static int compare(const void *left, const void *right)
{
    const long double difference = *(const long double *)left - *(const long double *)right;
    return (difference > 0) - (difference < 0);
}

/* The upper ends of the chi-squared test's cells are quantiles of a separate sample. They stay away
 * from where values round to 0, 1 or infinity. */
static void choose_ends(const struct gp_sampler *sampler, long double *ends)
{
    long double values[CHUNK];
    draw(sampler, UINT64_C(1) << 50, values);
    qsort(values, CHUNK, sizeof *values, compare);
    for (size_t cell = 0; cell < CELLS; cell++) {
        long double end = values[cell * (CHUNK - 1) / (CELLS - 1)];
        if (sampler->distribution->cell_kind == GP_REAL && fabsl(end) < 1e-300) {
            end = 1e-300;
        }
        end = sampler->distribution->kind == GP_DIST_BETA ? fminl(end, 1 - 1e-10) : end;
        ends[cell] = fmaxl(-1.7e308, fminl(end, 1.7e308));
    }
}

static void check_fit(const char *name, const struct gp_sampler *sampler, uint64_t draws)
{
    long double ends[CELLS];
    long double values[CHUNK];
    double counts[CELLS + 1] = {0};
    double expected[CELLS + 1];
    size_t nans = 0;
    choose_ends(sampler, ends);
    for (uint64_t first = 0; first < draws; first += CHUNK) {
        draw(sampler, first, values);
        for (size_t index = 0; index < CHUNK; index++) {
            size_t cell = 0;
            for (size_t step = CELLS / 2; step > 0; step /= 2) {
                cell += step * (values[index] > ends[cell + step - 1]);
            }
            counts[cell + (values[index] > ends[cell])]++;
            nans += isnan(values[index]) != 0;
        }
    }
    long double below = 0;
    for (size_t cell = 0; cell <= CELLS; cell++) {
        const long double next =
            cell < CELLS ? distribution_cdf(sampler->distribution, ends[cell]) : 1;
        expected[cell] = (double)((next - below) * draws);
        below = next;
    }
    const double misfit = check_misfit(counts, expected, CELLS + 1);
    CHECK_THAT(misfit < 4 && nans == 0, "%s: misfit %g, %zu NaN", name, misfit, nans);
}

/* SIMD against scalar code, starting inside an item and crossing a carry in the Philox counter. */
static void check_vectors(const char *name, const struct gp_sampler *sampler)
{
    enum { COUNT = 20003 };
    static uint64_t values[COUNT];
    const uint64_t first = (UINT64_C(1) << 34) - 1001;
    struct gp_sampler_params plain = sampler->params;
    plain.squeeze.cells = NULL;
    size_t different = 0;
    gp_sampler_fill(sampler, first, COUNT, values);
    for (size_t index = 0; index < COUNT; index++) {
        different += values[index] != gp_value_draw(&plain, 0, first + index);
    }
    CHECK_THAT(different == 0, "%s: %zu values differ from the scalar code's", name, different);
}

/* Tries each cell at its ends and inside, with v just past its bounds, where a wrong bound
 * shows. */
static void check_squeeze_table(const char *name, const struct gp_sampler_params *params)
{
    const int shift = 64 - GP_SQUEEZE_BITS;
    size_t wrong = 0;
    size_t settled = 0;
    for (uint64_t trial = 0; params->squeeze.cells && trial < 16 * GP_SQUEEZE_CELLS; trial++) {
        const uint64_t cell = trial / 16;
        const uint64_t within = trial % 8 == 0 ? 0 : trial % 8 == 1 ? UINT64_MAX : check_random();
        const struct gp_squeeze_cell bounds = params->squeeze.cells[cell];
        const double v = trial & 8 ? bounds.least * (1 - 1e-9) : bounds.greatest * (1 + 1e-9);
        const struct gp_block block = {cell << shift | within >> GP_SQUEEZE_BITS,
                                       (uint64_t)(fmax(0, fmin(v, 0.999999)) * 0x1p64)};
        int64_t count = 0;
        if (gp_squeeze_trial(&params->squeeze, block, &count)) {
            wrong += count != gp_full_trial(params, params->stream.kind, params->first, block);
            settled++;
        }
    }
    CHECK_THAT(wrong == 0 && (!params->squeeze.cells || settled > 14 * GP_SQUEEZE_CELLS),
               "%s: %zu of %zu squeezed trials are wrong", name, wrong, settled);
}

/* Uneven last digits show that a sampler has too few random bits, or has modulo bias. */
static void check_last_digits(const char *name)
{
    struct gp_distribution distribution;
    struct gp_sampler sampler = open_sampler(name, &distribution);
    uint64_t values[CHUNK];
    double counts[12] = {0};
    double expected[12] = {0};
    gp_sampler_fill(&sampler, 0, CHUNK, values);
    for (size_t index = 0; index < CHUNK; index++) {
        counts[values[index] % 12]++;
        expected[index % 12]++;
    }
    CHECK_THAT(check_misfit(counts, expected, 12) < 4, "%s: the last digits are uneven", name);
    gp_sampler_close(&sampler);
}

static void draw_pair(const char *name, bool for_floats, uint64_t bits, double *pair)
{
    struct gp_distribution distribution;
    struct gp_sampler sampler = open_sampler(name, &distribution);
    sampler.params.stream.for_floats = for_floats;
    gp_params_prepare(&sampler.params, sampler.params.stream, distribution.parameters);
    gp_pair_draw(&sampler.params, distribution.kind, (struct gp_block){bits, ~bits}, pair,
                 pair + 1);
}

/* The values drawn from random words of all ones and all zeros. */
static void check_extremes(void)
{
    double pair[2];
    draw_pair("uniform 0 1", false, UINT64_MAX, pair);
    CHECK(pair[0] == 1 - 0x1p-53 && pair[1] == 0);
    draw_pair("uniform 0 1", true, UINT64_MAX, pair);
    CHECK(pair[0] == 1 - 0x1p-24 && pair[1] == 0);
    draw_pair("uniform 1 2", false, UINT64_MAX, pair);
    CHECK(pair[0] == 2 - 0x1p-52 && pair[1] == 1);
    draw_pair("uniform -0.1 0.7", true, UINT64_MAX, pair);
    CHECK(pair[0] < 0.7F && pair[0] == (float)pair[0] && pair[1] >= -0.1 && pair[1] < -0.0999);
    draw_pair("uniform -5e-324 0", false, UINT64_MAX, pair);
    CHECK(pair[0] == -5e-324 && pair[1] == -5e-324);
    draw_pair("normal 0 1", false, 0, pair);
    CHECK_NEAR(hypot(pair[0], pair[1]), sqrt(128 * log(2)), 1e-13);
    draw_pair("cauchy 0 1", false, 0, pair);
    CHECK_RELATIVE(pair[0], 0x1p65 / GP_PI, 1e-15);
    CHECK_NEAR(pair[1], 0, 0);
    draw_pair("logistic 0 1", false, 1, pair);
    CHECK_NEAR(pair[0], -65 * log(2), 1e-13);
    draw_pair("weibull 2 1", false, 0, pair);
    CHECK_NEAR(pair[0], sqrt(64 * log(2)), 1e-13);
    CHECK_NEAR(pair[1], 0, 0);
}

static long double binomial_mass(long double n, long double p, long double k)
{
    return expl(lgammal(n + 1) - lgammal(k + 1) - lgammal(n - k + 1) + k * logl(p) +
                (n - k) * log1pl(-p));
}

/* Rejection is exact if, for every u, the mass lies under the hat and over the squeeze. The worst u
 * of each count is at one of its ends. */
static void check_binomial_hat(int64_t trials, double probability)
{
    struct gp_binomial_params params = {0};
    gp_binomial_prepare(&params, trials, probability);
    const struct gp_poisson_hat hat = params.hat;
    const double mean = (double)trials * probability;
    const int64_t reach = (int64_t)(10 * sqrt(mean));
    for (int64_t offset = -reach; offset <= reach; offset += 1 + reach / 200) {
        const int64_t count = params.whole + offset;
        if (count < 0 || count > trials) {
            continue;
        }
        const double mass = exp(gp_binomial_log_mass_at(&params, (double)offset));
        const double z = ((double)offset - params.fraction) / sqrt(mean * (1 - probability));
        if (trials < 10000000) {
            CHECK_RELATIVE(mass, (double)binomial_mass(trials, probability, count), 1e-9);
        } else if (mean > 1e16) {
            CHECK_RELATIVE(mass, exp(-z * z / 2) / sqrt(2 * GP_PI * mean * (1 - probability)),
                           1e-5);
        }
        for (int end = 0; end < 2; end++) {
            const double distance = fabs((double)(offset + end) - params.fraction - 0.5);
            const double sum = 2 * hat.a + hat.b / 2 + distance;
            const double margin = 0.5 - distance / (sum + sqrt(sum * sum - 2 * hat.b * distance));
            const double share = mass * (hat.a / (margin * margin) + hat.b) / hat.height;
            CHECK_THAT(share <= 1 && (margin < 0.07 || share >= hat.squeeze),
                       "binomial %g %g, count %g: %g of the hat, squeeze %g", (double)trials,
                       probability, (double)count, share, hat.squeeze);
        }
    }
}

static void check_binomial(void)
{
    struct gp_binomial_params params = {0};
    gp_binomial_prepare(&params, INT64_MAX, 0.375);
    CHECK(params.whole == 3 * (INT64_C(1) << 60) - 1 && params.fraction == 0.625);
    for (int step = 0; step < 2000; step++) {
        const double probability = step % 4 == 0 ? 0.5 : 0.5 * pow(check_uniform(), step % 4);
        const double mean = 10.001 * pow(1.002, step);
        if (mean / probability < 1e18) {
            check_binomial_hat((int64_t)ceil(mean / probability), probability);
        }
    }
    check_binomial_hat(4000000000, 0.1);
    check_binomial_hat(100000000000000000, 2e-16);
    check_binomial_hat(INT64_MAX, 0.3);
}

int main(int argument_count, char **arguments)
{
    const char *size = getenv("GPTOOLS_TEST_DRAWS");
    const uint64_t draws = (uint64_t)(size ? strtod(size, NULL) : 2e5) / CHUNK * CHUNK;
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(distributions); index++) {
        struct gp_distribution distribution;
        struct gp_sampler sampler = open_sampler(distributions[index], &distribution);
        CHECK_OK(gp_sampler_choose(&sampler, 0));
        check_squeeze_table(distributions[index], &sampler.params);
        check_fit(distributions[index], &sampler, draws);
        check_vectors(distributions[index], &sampler);
        gp_sampler_close(&sampler);
    }
    check_last_digits("int 0 6917529027641081855");
    check_last_digits("binomial 9e18 0.4");
    check_last_digits("geometric 1e-17");
    check_last_digits("poisson 1e15");
    check_extremes();
    check_binomial();
    return check_finish();
}
