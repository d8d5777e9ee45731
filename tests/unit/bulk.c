/* The vectors' conversion of text against the C library's, at every instruction set. */
#include "lib/io/bulk.h"
#include "lib/base/buffer.h"
#include "lib/base/simd.h"
#include "tests/unit/check.h"

enum { FIELDS = 1003, ROUNDS = 200 };

enum style { ANY_DIGITS, SHORT, PRINTED, NEAR_HALFWAY, DAMAGED, STYLES };

static void print_digits(struct gp_buffer *text, int most)
{
    const int digits = 1 + (int)(check_random() % (uint64_t)most);
    const int point = (int)(check_random() % (uint64_t)(digits + 3));
    gp_buffer_print(text, "%s", (const char *[]){"", "-", "+", ""}[check_random() % 4]);
    for (int digit = 0; digit <= digits; digit++) {
        gp_buffer_append(text, ".", digit == point);
        gp_buffer_append(text, &"0123456789"[check_random() % 10], digit < digits);
    }
    if (check_random() % 8 == 0) {
        gp_buffer_print(text, "%c%+03d", "eE"[check_random() % 2],
                        (int)(check_random() % 199) - 99);
    }
}

static void print_field(struct gp_buffer *text, enum style style)
{
    const size_t start = text->length;
    if (style == PRINTED) {
        gp_buffer_print(text, check_random() % 2 ? "%.17g" : "%.18e",
                        exp(60 * check_uniform() - 30));
    } else if (style == NEAR_HALFWAY) {
        const uint64_t halfway = (check_random() | UINT64_C(1) << 63) >> 11 << 11 | 1 << 10;
        gp_buffer_print(text, "%llu", (unsigned long long)(halfway + check_random() % 3 - 1));
    } else {
        print_digits(text, style == SHORT ? 1 + (int)(start / 400 % 14) : 34);
    }
    if (style == DAMAGED) {
        text->bytes[start + check_random() % (text->length - start)] =
            ".-+e/:,\xb1"[check_random() % 8];
    }
}

static void check_style(enum style style)
{
    struct gp_buffer text = {0};
    int32_t places[FIELDS + 1];
    double values[FIELDS + GP_BULK_SLACK];
    gp_buffer_print(&text, "%*s", GP_BULK_LEAD, "\n");
    for (size_t field = 0; field <= FIELDS; field++) {
        places[field] = (int32_t)text.length - 1;
        print_field(&text, style);
        gp_buffer_append(&text, "\n", 1);
    }
    gp_buffer_print(&text, "%*s", GP_BULK_SLACK, "");
    CHECK_OK(text.status);
    const struct gp_converted converted =
        GP_SIMD_CHOOSE(gp_bulk_kernels)
            ->convert((struct gp_spans){text.bytes, places, places + 1, FIELDS}, '.', values);
    size_t left = 0;
    for (size_t field = 0; field < FIELDS; field++) {
        const char *start = text.bytes + places[field] + 1;
        char *end = NULL;
        const double wanted = strtod(start, &end);
        left += isnan(values[field]) != 0;
        CHECK_THAT(isnan(values[field]) || (end == text.bytes + places[field + 1] &&
                                            gp_to_bits(values[field]) == gp_to_bits(wanted)),
                   "%.*s was read as %.17g", (int)strcspn(start, "\n"), start, values[field]);
    }
    CHECK(converted.any_rejected == (left > 0));
    CHECK(style != PRINTED || left < FIELDS / 50);
    gp_buffer_free(&text);
}

int main(int argument_count, char **arguments)
{
    static const char *const levels[] = {"baseline", "avx2", "avx512"};
    check_start(argument_count, arguments);
    for (size_t level = 0; level < GP_COUNT_OF(levels); level++) {
        CHECK_OK(gp_simd_configure(levels[level]));
        for (int round = 0; round < ROUNDS; round++) {
            check_style((enum style)(round % STYLES));
        }
    }
    return check_finish();
}
