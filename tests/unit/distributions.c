/* gprand's samplers against their distribution functions, and the vector code against the scalar.
 * $GPTOOLS_TEST_DRAWS sets the size of each sample. */
#include "kernels/rand/draw.h"
#include "lib/base/memory.h"
#include "lib/jobs/rand/sampler.h"
#include "tests/unit/check.h"
#include "tests/unit/distributions_reference.h"

enum { CHUNK = 4096, CELLS = 64, MAX_COMPONENTS = 9 };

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
                                            "negbinomial 200 0.9",
                                            "hypergeometric 6 4 8",
                                            "hypergeometric 39 41 40",
                                            "hypergeometric 40 40 40",
                                            "hypergeometric 300 200 410",
                                            "hypergeometric 1e15 1e3 5e14",
                                            "hypergeometric 30 1e15 1e14",
                                            "hypergeometric 2e8 1e15 2e8",
                                            "hypergeometric 1e15 1e15 7e14",
                                            "triangular -1 0 3",
                                            "triangular 2 2 4",
                                            "triangular -1e300 1e300 1e300",
                                            "truncnormal 10 2 9 15",
                                            "truncnormal 0 1 -1 1.4",
                                            "truncnormal 0 1 -inf inf",
                                            "truncnormal 0 1 0 inf",
                                            "truncnormal 0 1 0.5 1.2",
                                            "truncnormal 0 1 3 3.4",
                                            "truncnormal 0 1 40 50",
                                            "truncnormal 5 0.5 -1.02 -1",
                                            "truncnormal 1e100 1 -inf 0",
                                            "truncnormal 0 1e200 -1e-100 1e-99",
                                            "f 3 7.5",
                                            "f 2 2",
                                            "f 2 9",
                                            "f 1 1",
                                            "f 0.01 0.02",
                                            "f 5 1e300",
                                            "f 1e4 2e4",
                                            "vonmises 3 1.5",
                                            "vonmises 0 0",
                                            "vonmises -1 1e-300",
                                            "vonmises 0 40",
                                            "vonmises 0 1e6",
                                            "vonmises 0 1e300",
                                            "pdf x^2*exp(-x) 0 1e6",
                                            "pdf x<0.3?2:x>0.7 0 1",
                                            "pdf 1+4e4*exp(-((x-37.3)/0.001)^2/2) 0 100",
                                            "pdf 1e-290/sqrt(x) 1e-300 1",
                                            "pdf 1/(1+x^2) -1e15 1e15",
                                            "pdf sin(x)^2 0 1000",
                                            "sphere 2",
                                            "sphere 3",
                                            "sphere 9",
                                            "dirichlet 0.5,2,4.5",
                                            "dirichlet 1,1,1",
                                            "dirichlet 1,1.001,30,300",
                                            "dirichlet 0.001,0.003,0.002",
                                            "multinomial 10 0.2,0.5,0.3",
                                            "multinomial 40 1,1,1",
                                            "multinomial 1000 0.7,0.01,0.29",
                                            "multinomial 1e15 1e-15,1,3e-14",
                                            "multinomial 1e15 0.3,0.3,0.4"};

static struct gp_sampler open_sampler(const char *name, struct gp_distribution *distribution)
{
    static char text[128];
    const char *words[1 + GP_MAX_PARAMETERS];
    size_t count = 0;
    snprintf(text, sizeof text, "%s", name);
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        words[count++] = word;
    }
    CHECK_OK(gp_distribution_parse(distribution, words, count, &(struct gp_input_options){0}));
    return gp_sampler_start(distribution, gp_stream_for(distribution->kind, 7, 0), 0, 1);
}

static void draw(const struct gp_sampler *sampler, size_t component, uint64_t first,
                 long double *values)
{
    static union gp_cell cells[CHUNK * MAX_COMPONENTS];
    const size_t size = sampler->distribution->size;
    gp_sampler_fill(sampler, first * size, CHUNK * size, cells);
    for (size_t index = 0; index < CHUNK; index++) {
        const union gp_cell cell = cells[index * size + component];
        values[index] =
            sampler->distribution->cell_kind == GP_INTEGER ? (long double)cell.integer : cell.real;
    }
}

static int compare(const void *left, const void *right)
{
    const long double difference = *(const long double *)left - *(const long double *)right;
    return (difference > 0) - (difference < 0);
}

/* The upper ends of the chi-squared test's cells are quantiles of a separate sample. They stay away
 * from where values round to 0, 1 or infinity. */
static void choose_ends(const struct gp_sampler *sampler, size_t component, long double *ends)
{
    const enum gp_dist_kind kind = sampler->distribution->kind;
    long double values[CHUNK];
    draw(sampler, component, UINT64_C(1) << 50, values);
    qsort(values, CHUNK, sizeof *values, compare);
    for (size_t cell = 0; cell < CELLS; cell++) {
        long double end = values[cell * (CHUNK - 1) / (CELLS - 1)];
        if (sampler->distribution->cell_kind == GP_REAL && fabsl(end) < 1e-300) {
            end = 1e-300;
        }
        end = kind == GP_DIST_BETA || kind == GP_DIST_DIRICHLET ? fminl(end, 1 - 1e-10) : end;
        ends[cell] = fmaxl(-1.7e308, fminl(end, 1.7e308));
    }
}

static void check_fit(const char *name, const struct gp_sampler *sampler, size_t component,
                      uint64_t draws)
{
    long double ends[CELLS];
    long double values[CHUNK];
    double counts[CELLS + 1] = {0};
    double expected[CELLS + 1];
    size_t nans = 0;
    choose_ends(sampler, component, ends);
    for (uint64_t first = 0; first < draws; first += CHUNK) {
        draw(sampler, component, first, values);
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
            cell < CELLS ? distribution_cdf(sampler->distribution, component, ends[cell]) : 1;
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
    const size_t size = sampler->distribution->size;
    const uint64_t first = (UINT64_C(1) << 34) - 1001;
    struct gp_sampler_params plain = sampler->params;
    plain.squeeze.cells = NULL;
    size_t different = 0;
    gp_sampler_fill(sampler, first * size, COUNT / size * size, values);
    for (size_t index = 0; index < COUNT / size; index++) {
        uint64_t wanted[MAX_COMPONENTS];
        if (sampler->distribution->vector.size) {
            gp_whole_vector_draw(&plain, first + index, wanted);
        } else {
            wanted[0] = gp_value_draw(&plain, 0, first + index);
        }
        different += memcmp(&values[index * size], wanted, size * sizeof *wanted) != 0;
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

/* The distribution function of the table itself, from its aliases, at each cell's middle and end.
 */
static void check_pdf_table(const char *name, const struct gp_distribution *distribution)
{
    const struct gp_pdf_table *table = &distribution->pdf;
    const uint64_t mask = table->cells - 1;
    long double *masses = NULL;
    CHECK_OK(GP_ALLOCATE(masses, table->cells));
    for (uint64_t slot = 0; slot < table->cells; slot++) {
        const long double own = (table->aliases[slot] & ~mask) * 0x1p-64L;
        masses[slot] += own / table->cells;
        masses[table->aliases[slot] & mask] += (1 - own) / table->cells;
    }
    long double below = 0;
    size_t wrong = 0;
    for (uint64_t cell = 0; cell < table->cells; cell++) {
        const double *node = &table->nodes[2 * cell];
        const long double middle = below + masses[cell] * (0.25 + node[1] / 2);
        below += masses[cell];
        wrong += !(fabsl(middle - distribution_cdf(distribution, 0,
                                                   (node[0] + (long double)node[2]) / 2)) < 1e-9);
        wrong += !(fabsl(below - distribution_cdf(distribution, 0, node[2])) < 1e-9);
    }
    CHECK_THAT(wrong == 0, "%s: the table is off by 1e-9 at %zu points", name, wrong);
    free(masses);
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
        for (size_t component = 0; component < distribution.size; component++) {
            check_fit(distributions[index], &sampler, component, draws);
        }
        if (distribution.kind == GP_DIST_PDF) {
            check_pdf_table(distributions[index], &distribution);
        }
        check_vectors(distributions[index], &sampler);
        gp_sampler_close(&sampler);
        gp_distribution_free(&distribution);
    }
    check_last_digits("hypergeometric 1e15 1e15 1e15");
    check_last_digits("int 0 6917529027641081855");
    check_last_digits("binomial 9e18 0.4");
    check_last_digits("geometric 1e-17");
    check_last_digits("poisson 1e15");
    check_extremes();
    return check_finish();
}
