/* Pieces of random data that several formats use. */
#include "tests/readers/readers.h"

#include <math.h>

static void generate_digits(struct gp_buffer *text, struct choices *choices, size_t max_digits)
{
    for (size_t left = 1 + choose(choices, max_digits); left > 0; left--) {
        gp_buffer_append(text, &"1234567890"[choose(choices, 10)], 1);
    }
}

/* Within 1e12 of 0, which every reader takes. */
void generate_number(struct gp_buffer *text, struct choices *choices, const char *after)
{
    static const char *const signs[] = {"", "", "", "", "-", "-", "+"};
    static const size_t max_decimals[] = {0, 0, 2, 6, 17, 24};
    const size_t decimals = CHOOSE_FROM(choices, max_decimals);
    gp_buffer_print(text, "%s", CHOOSE_FROM(choices, signs));
    if (decimals == 0 || !one_in(choices, 10)) {
        generate_digits(text, choices, 4);
    }
    if (decimals > 0) {
        gp_buffer_print(text, ".");
        generate_digits(text, choices, decimals);
    }
    if (one_in(choices, 8)) {
        const char letter = "eE"[choose(choices, 2)];
        gp_buffer_print(text, "%c%+03d", letter, 7 - (int)choose(choices, 60));
    }
    gp_buffer_print(text, "%s", after);
}

void generate_key(struct gp_buffer *text, size_t ordinal, const char *after)
{
    static const char *const stems[] = {"host",          "Apt #",    "New York ", "C#",
                                        "Z\xc3\xbcrich", "Smith, J", "a \"b\" ",  "x;y",
                                        "O'Neil",        "2024-03-", "#tag",      "a # b"};
    gp_buffer_print(text, "%s%zu%s", stems[ordinal % GP_COUNT_OF(stems)], ordinal, after);
}

void generate_header(struct sample *sample, struct choices *choices)
{
    static const char *const stems[] = {"x", "mass", "rate per s ", "item #"};
    const bool has_header = one_in(choices, 2);
    for (size_t column = 1; has_header && column <= sample->width; column++) {
        if (column == sample->key_column) {
            gp_buffer_print(&sample->header, "id");
        } else {
            gp_buffer_print(&sample->header, "%s%c", CHOOSE_FROM(choices, stems),
                            (int)('a' + column));
        }
        gp_buffer_print(&sample->header, column < sample->width ? "\t" : "\n");
    }
}

void print_value(struct gp_buffer *text, double value, const char *after)
{
    if (isnan(value)) {
        gp_buffer_print(text, "NA%s", after);
    } else {
        gp_buffer_print(text, "%.17g%s", value, after);
    }
}
