/* The SIMD formatter against the scalar one. $GPTOOLS_TEST_ROUNDS lengthens the test. */
#include "lib/base/numbers/format_batch.h"
#include "lib/base/simd.h"
#include "tests/unit/check.h"

enum { ANY_BITS, EVERYDAY, FEW_DIGITS, NEAR_A_TIE, NEAR_A_POWER, DYADIC, KINDS };

static double decimal(uint64_t digits, int exponent)
{
    char text[GP_NUMBER_SIZE];
    snprintf(text, sizeof text, "%llue%d", (unsigned long long)digits, exponent);
    return strtod(text, NULL);
}

static double pick(int kind, int digits)
{
    const uint64_t bound = (uint64_t)pow(10, digits ? digits : 1 + (int)(check_random() % 17));
    const int exponent = (int)(check_random() % 60) - 35;
    const uint64_t nudge = check_random() % 5 - 2;
    switch (kind) {
    case ANY_BITS:
        return gp_from_bits(check_random());
    case EVERYDAY:
        return (check_uniform() - 0.5) * pow(10, exponent / 3.0);
    case FEW_DIGITS:
        return decimal(check_random() % bound, exponent);
    case NEAR_A_TIE:
        return gp_from_bits(gp_to_bits(decimal(check_random() % bound * 10 + 5, exponent)) + nudge);
    case NEAR_A_POWER:
        return gp_from_bits(gp_to_bits(decimal(1, (int)(check_random() % 240) - 120)) + nudge);
    default:
        return -ldexp((double)(check_random() >> check_random() % 64), exponent);
    }
}

/* Returns how many values the SIMD code formatted itself. */
static size_t check_batch(int kind, int digits)
{
    double values[GP_FORMAT_BATCH_SIZE];
    struct gp_format_batch batch;
    size_t formatted = 0;
    for (size_t index = 0; index < GP_FORMAT_BATCH_SIZE; index++) {
        values[index] = pick(kind, digits);
    }
    GP_SIMD_CHOOSE(gp_format_cpu)->format(values, GP_FORMAT_BATCH_SIZE, digits, &batch);
    for (size_t index = 0; index < GP_FORMAT_BATCH_SIZE; index++) {
        char got[GP_NUMBER_SIZE];
        char wanted[GP_NUMBER_SIZE];
        if (batch.layouts[index]) {
            *gp_format_from_batch(got, &batch, index) = '\0';
            *gp_format_real(wanted, values[index], digits) = '\0';
            CHECK_THAT(strcmp(got, wanted) == 0, "%a in %d digits is %s, wanted %s", values[index],
                       digits, got, wanted);
            formatted++;
        }
    }
    return formatted;
}

int main(int argument_count, char **arguments)
{
    const char *text = getenv("GPTOOLS_TEST_ROUNDS");
    const long rounds = text ? strtol(text, NULL, 10) : 40;
    check_start(argument_count, arguments);
    CHECK_OK(gp_simd_configure(getenv("GPTOOLS_SIMD")));
    for (int digits = 0; digits <= GP_MAX_DIGITS; digits++) {
        for (int kind = 0; kind < KINDS; kind++) {
            const long batches = digits ? rounds : 10 * rounds;
            size_t formatted = 0;
            for (long batch = 0; batch < batches; batch++) {
                formatted += check_batch(kind, digits);
            }
            CHECK(kind != EVERYDAY || gp_simd_level() == GP_BASELINE ||
                  (double)formatted > 0.9 * GP_FORMAT_BATCH_SIZE * (double)batches);
        }
    }
    return check_finish();
}
