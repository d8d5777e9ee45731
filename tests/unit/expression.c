/* Expressions: their functions against the system's in long double, the interpreter against the
 * folding of constants, and gradients against differences. */
#include "kernels/expression/functions.h"
#include "lib/base/memory.h"
#include "lib/base/simd.h"
#include "lib/expression/parse.h"
#include "lib/expression/program.h"
#include "tests/unit/check.h"

#include <float.h>

#define CHECK_CLOSE(got, want)                                                                     \
    CHECK_NEAR(got, (double)(want), 4 * fmax(DBL_TRUE_MIN, ldexp(DBL_EPSILON, ilogbl(want))))

static const double specials[] = {0,     -0.0,   1,       -1,       0.5,       -0.5, 2,      -3,
                                  64,    65,     -67,     1e-310,   1e300,     0.1,  -1e300, 1e17,
                                  -2.75, 0x1p53, DBL_MAX, INFINITY, -INFINITY, NAN};

static bool same(double first, double second)
{
    return gp_to_bits(first) == gp_to_bits(second) || (isnan(first) && isnan(second));
}

static double signed_value(int lowest_exponent, int exponents)
{
    return ldexp(2 * check_uniform() - 1, lowest_exponent + (int)(check_random() % exponents));
}

static void test_functions(void)
{
    for (int trial = 0; trial < 100000; trial++) {
        const double angle = trial % 4 ? signed_value(-20, 66) : GP_PI / 2 * (trial - 50001);
        const double other = signed_value(-5, 10);
        const double base = fabs(trial % 2 ? signed_value(-1070, 2090) : 1 + signed_value(-30, 30));
        const double exponent = 700 * signed_value(-5, 6) / log(base);
        CHECK_CLOSE(gp_shifted_sin(angle, 0), sinl(angle));
        CHECK_CLOSE(gp_shifted_sin(angle, 1), cosl(angle));
        CHECK_CLOSE(gp_tan(angle), tanl(angle));
        CHECK_CLOSE(gp_tanh(angle), tanhl(angle));
        CHECK_CLOSE(gp_atan2(other, angle), atan2l(other, angle));
        CHECK_CLOSE(gp_pow(base, exponent), powl(base, exponent));
        CHECK_CLOSE(gp_hypot(base, other), hypotl(base, other));
    }
    CHECK(gp_pow(10, 22) == 1e22 && gp_pow(2, 1023) == 0x1p1023 && gp_pow(-2, -1073) == -0x1p-1073);
    CHECK(isnan(gp_shifted_sin(INFINITY, 0)) && isnan(gp_tan(2e14)) && gp_tanh(-INFINITY) == -1);
    CHECK(isnan(gp_min(NAN, 1)) && isnan(gp_min(1, NAN)) && isnan(gp_max(NAN, 1)));
}

static bool agrees(double got, double want)
{
    return same(got, want) || (isfinite(want) && fabs(got - want) <= 1e-14 * fabs(want));
}

static void test_special_values(void)
{
    for (size_t index = 0; index < GP_COUNT_OF(specials) * GP_COUNT_OF(specials); index++) {
        const double a = specials[index / GP_COUNT_OF(specials)];
        const double b = specials[index % GP_COUNT_OF(specials)];
        CHECK_THAT(agrees(gp_atan2(a, b), atan2(a, b)), "atan2(%g, %g)", a, b);
        /* Unlike C's, a fractional power of -inf is NaN. */
        CHECK_THAT(agrees(gp_pow(a, b), a == -INFINITY && b != floor(b) ? NAN : pow(a, b)),
                   "pow(%g, %g) is %g", a, b, gp_pow(a, b));
    }
}

/* With x and y as constants, or as variables. */
static gp_term parse(struct gp_graph *graph, const char *text, enum gp_operation kind, double x,
                     double y)
{
    struct gp_name names[] = {{"x", 1, gp_graph_leaf(graph, kind, x), false},
                              {"y", 1, gp_graph_leaf(graph, kind, y), false}};
    gp_term term = 0;
    CHECK_OK(gp_expression_parse(graph, text, names, 2, &term));
    return term;
}

static double fold(const char *text, double x, double y)
{
    struct gp_graph graph = {0};
    double value = 0;
    CHECK(gp_graph_is_constant(&graph, parse(&graph, text, GP_OP_CONSTANT, x, y), &value));
    gp_graph_free(&graph);
    return value;
}

/* `results` are the value and the two forces. */
static void interpret(const char *text, double x, double y, double *results)
{
    struct gp_graph graph = {0};
    struct gp_register_layout layout = {.variables = 2};
    struct gp_program program;
    gp_term terms[3] = {parse(&graph, text, GP_OP_VARIABLE, 0, 1)};
    double *registers = NULL;
    const size_t lane = check_random() % GP_REGISTER_LANES;
    CHECK_OK(gp_graph_forces(&graph, terms[0], 2, terms + 1));
    CHECK_OK(gp_program_compile(&program, &graph, terms, 3, &layout));
    CHECK_OK(GP_ALLOCATE(registers, gp_register_count(&layout) * GP_REGISTER_LANES));
    gp_program_set_constants(&program, registers);
    registers[lane] = x;
    registers[GP_REGISTER_LANES + lane] = y;
    GP_SIMD_CHOOSE(gp_interpreter)->run(&program, registers, lane + 1);
    for (int index = 0; index < 3; index++) {
        results[index] = registers[(size_t)program.results[index] * GP_REGISTER_LANES + lane];
    }
    free(registers);
    gp_program_free(&program);
    gp_graph_free(&graph);
}

static const char *const expressions[] = {"x+y",
                                          "x-y",
                                          "x*y",
                                          "x/y",
                                          "x%y",
                                          "abs(x)^y",
                                          "x^2*y^-3",
                                          "x^13+y^0+y^1",
                                          "abs(x)^0.5",
                                          "2^x",
                                          "-x",
                                          "x*(x<y)+y*(x<=y)",
                                          "x*(x>y)+y*(x>=y)",
                                          "(x==y)+2*(x!=y)+4*!x",
                                          "(x&&y)+2*(x||y)",
                                          "x>0 ? sqrt(x) : y*x",
                                          "sin(x*y)",
                                          "cos(x-y)",
                                          "tan(x/4)",
                                          "exp(x)*y",
                                          "log(x*x+y*y)",
                                          "tanh(x+y)",
                                          "atan2(y,x)",
                                          "asin(x/3)*acos(y/3)",
                                          "atan(x*y)+erf(x-y)",
                                          "sinh(x)*cosh(y)",
                                          "log1p(x*x)+expm1(y)",
                                          "hypot(x,y)+softplus(3*x)",
                                          "floor(x)*y",
                                          "min(x,y,0.3)",
                                          "max(x*y,x)",
                                          "y",
                                          "3",
                                          "x/8-y/-0.5",
                                          "(x^2-1)^2+sin(x*y)+exp(y/4)*y^2",
                                          "-(-2*x)*(4*y)/(1+x*x)-(-y)"};

static void test_interpreter(const char *text)
{
    for (size_t index = 0; index < GP_COUNT_OF(specials) * GP_COUNT_OF(specials); index++) {
        const double x = specials[index / GP_COUNT_OF(specials)];
        const double y = specials[index % GP_COUNT_OF(specials)];
        double results[3];
        interpret(text, x, y, results);
        CHECK_THAT(same(results[0], fold(text, x, y)), "%s at %g, %g", text, x, y);
    }
}

static long double softplusl(long double x)
{
    return x > 50 ? x : log1pl(expl(x));
}

/* Through the parser, since some of these are formulas of others. */
static void test_unary_functions(void)
{
    static const struct {
        const char *text;
        long double (*exact)(long double);
    } functions[] = {{"asin(x)", asinl},   {"acos(x)", acosl},   {"atan(x)", atanl},
                     {"sinh(x)", sinhl},   {"cosh(x)", coshl},   {"erf(x)", erfl},
                     {"log1p(x)", log1pl}, {"expm1(x)", expm1l}, {"softplus(x)", softplusl}};
    for (size_t trial = 0; trial < 3000; trial++) {
        const double x = trial < GP_COUNT_OF(specials) ? specials[trial]
                         : trial % 3 == 0              ? signed_value(-40, 51)
                         : trial % 3 == 1              ? signed_value(-2, 6)
                                          : (trial % 2 ? 1 : -1) + signed_value(-50, 50);
        for (size_t index = 0; index < GP_COUNT_OF(functions); index++) {
            const long double want = functions[index].exact(x);
            const double got = fold(functions[index].text, x, 0);
            if (!same(got, (double)want)) {
                CHECK_CLOSE(got, want);
            }
        }
    }
}

static void test_gradient(const char *text)
{
    const double h = 1e-6;
    for (int trial = 0; trial < 30; trial++) {
        const double x = signed_value(1, 1);
        const double y = signed_value(1, 1);
        const double forces[] = {(fold(text, x - h, y) - fold(text, x + h, y)) / (2 * h),
                                 (fold(text, x, y - h) - fold(text, x, y + h)) / (2 * h)};
        double results[3];
        interpret(text, x, y, results);
        CHECK_THAT(same(results[0], fold(text, x, y)), "%s at %g, %g", text, x, y);
        for (int index = 0; index < 2; index++) {
            CHECK_THAT(fabs(results[1 + index] - forces[index]) <= 1e-5 * (1 + fabs(forces[index])),
                       "force %d of %s at %g, %g", index, text, x, y);
        }
    }
}

int main(int argument_count, char **arguments)
{
    static const char *const levels[] = {"baseline", "avx2", "avx512"};
    check_start(argument_count, arguments);
    test_functions();
    test_special_values();
    test_unary_functions();
    for (size_t index = 0; index < GP_COUNT_OF(expressions); index++) {
        for (size_t level = 0; level < GP_COUNT_OF(levels); level++) {
            CHECK_OK(gp_simd_configure(levels[level]));
            test_interpreter(expressions[index]);
            test_gradient(expressions[index]);
        }
    }
    return check_finish();
}
