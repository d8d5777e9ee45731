#include "lib/base/keys.h"
#include "tests/unit/check.h"

enum { KEYS = 200000 };

/* Key 0 is empty, and the others have many lengths. */
static void check_key(struct gp_keys *keys, size_t number)
{
    char text[64];
    const int length = snprintf(text, sizeof text, "%.*zu", (int)(number % 40), number);
    size_t ordinal = SIZE_MAX;
    CHECK_OK(gp_keys_add(keys, text, (size_t)length, &ordinal));
    CHECK(ordinal == number && strcmp(gp_keys_text(keys, ordinal), text) == 0);
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    struct gp_keys keys = {0};
    for (size_t number = 0; number < KEYS; number++) {
        check_key(&keys, number);
        check_key(&keys, check_random() % (number + 1));
    }
    CHECK(keys.count == KEYS);
    gp_keys_free(&keys);
    return check_finish();
}
