/* Conversions between text and doubles, against the C library's. */
#include "lib/base/numbers/decimal.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"
#include "tests/unit/check.h"

#include <float.h>

static double any_double(void)
{
    const uint64_t bits = check_random();
    double value;
    memcpy(&value, &bits, sizeof value);
    switch (check_random() % 4) {
    case 0:
        return isfinite(value) ? value : 1;
    case 1:
        return (double)(bits % 2000001) / pow(10, (double)(check_random() % 12)) - 1;
    case 2:
        return ldexp((double)(bits % 64), (int)(check_random() % 200) - 100);
    default:
        return (check_uniform() - 0.5) * pow(10, (double)(check_random() % 40) - 20);
    }
}

static void check_reading(const char *text)
{
    const double want = strtod(text, NULL);
    char padded[1024] = "";
    snprintf(padded, sizeof padded - GP_SCAN_PADDING, "%s\n", text);
    double got = NAN;
    bool saw_point = false;
    const char *end = gp_scan_number(padded, '.', &got, &saw_point);
    CHECK_THAT(!end || (got == want && signbit(got) == signbit(want) && *end == '\n'),
               "scanned %s as %a", text, got);
    CHECK_THAT(gp_parse_finite(text, &got) ? got == want : isinf(want), "parsed %s as %a", text,
               got);
}

static int significant_digits(const char *text)
{
    struct gp_decimal decimal;
    return gp_decimal_parse(text, strlen(text), '.', &decimal) ? decimal.count : -1;
}

static void check_writing(double value)
{
    char got[GP_NUMBER_SIZE];
    char want[512];
    const int digits = 1 + (int)(check_random() % 17);
    *gp_format_real(got, value, digits) = '\0';
    snprintf(want, sizeof want, "%.*g", digits, value);
    CHECK_THAT(strcmp(got, want) == 0, "wrote %s for %s", got, want);
    check_reading(want);

    const struct gp_shown shortest = gp_show(value);
    const int count = significant_digits(shortest.text);
    CHECK_THAT(strtod(shortest.text, NULL) == value, "%s does not read back as %a", shortest.text,
               value);
    snprintf(want, sizeof want, "%.*g", count > 1 ? count - 1 : 1, value);
    CHECK_THAT(count <= 1 || strtod(want, NULL) != value, "%s is shorter than %s", want,
               shortest.text);
    check_reading(shortest.text);
}

static void check_known_texts(void)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {{100000, "100000"},
                 {0.1 + 0.2, "0.30000000000000004"},
                 {1e-4, "0.0001"},
                 {1e-5, "1e-05"},
                 {1e15, "1000000000000000"},
                 {1e16, "1e+16"},
                 {-0.0, "-0"},
                 {1e23, "1e+23"},
                 {5e-324, "5e-324"},
                 {DBL_MAX, "1.7976931348623157e+308"},
                 {-INFINITY, "-inf"},
                 {NAN, "nan"},
                 {123.456, "123.456"}};
    for (size_t index = 0; index < GP_COUNT_OF(cases); index++) {
        CHECK_THAT(strcmp(gp_show(cases[index].value).text, cases[index].text) == 0, "%s",
                   cases[index].text);
    }
    char text[GP_NUMBER_SIZE];
    *gp_format_integer(text, INT64_MIN) = '\0';
    CHECK(strcmp(text, "-9223372036854775808") == 0);
    *gp_format_count(text, UINT64_MAX) = '\0';
    CHECK(strcmp(text, "18446744073709551615") == 0);
}

static void check_counts(void)
{
    static const char *const refused[] = {"",     "1.5", "-1",   "1e-1", "18446744073709551616",
                                          "2e19", "1e",  "0x10", "1 "};
    uint64_t count = 0;
    for (size_t index = 0; index < GP_COUNT_OF(refused); index++) {
        CHECK_THAT(!gp_parse_count(refused[index], strlen(refused[index]), &count), "%s",
                   refused[index]);
    }
    CHECK(gp_parse_count("2.5e3", 5, &count) && count == 2500);
    CHECK(gp_parse_count("18446744073709551615", 20, &count) && count == UINT64_MAX);
}

/* Each point of low:high:1000 is a short decimal, which strtod rounds rightly. */
static void check_range(int low, int high, int exponent)
{
    enum { STEPS = 1000 };
    char text[64];
    struct gp_decimal ends[2];
    double points[STEPS + 1];
    for (int end = 0; end < 2; end++) {
        snprintf(text, sizeof text, "%de%d", end ? high : low, exponent);
        CHECK(gp_decimal_parse(text, strlen(text), '.', &ends[end]));
    }
    gp_decimal_divide_range(&ends[0], &ends[1], STEPS, points);
    for (int step = 0; step <= STEPS; step++) {
        snprintf(text, sizeof text, "%de%d", low * STEPS + (high - low) * step, exponent - 3);
        CHECK_NEAR(points[step], strtod(text, NULL), 0);
    }
}

int main(int argument_count, char **arguments)
{
    static const char *const hard[] = {"9007199254740993",
                                       "9007199254740992.999999999999999999999",
                                       "1e23",
                                       "2.2250738585072011e-308",
                                       "2.4703282292062327e-324",
                                       "2.4703282292062328e-324",
                                       "1.7976931348623159e308",
                                       "0.000000000000000000000123456789012345678",
                                       "1e-999",
                                       "18446744073709551616",
                                       "0e999",
                                       ".5",
                                       "5.",
                                       "-0.0"};
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(hard); index++) {
        check_reading(hard[index]);
    }
    for (int trial = 0; trial < 200000; trial++) {
        check_writing(any_double());
    }
    for (int exponent = -323; exponent <= 308; exponent++) {
        check_writing(pow(10, exponent));
        check_writing(nextafter(pow(10, exponent), 0));
    }
    check_known_texts();
    check_counts();
    for (int exponent = -310; exponent < 305; exponent += abs(exponent) < 25 ? 1 : 15) {
        check_range(-31, 77, exponent);
    }
    return check_finish();
}
