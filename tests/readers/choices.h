/* The random decisions of a test case. They come from a fuzzer's bytes while those last, and then
 * from a generator seeded with them, so any bytes make a whole case. */
#pragma once

#include "lib/base/status.h"

#include <stdbool.h>
#include <stdint.h>

struct choices {
    const uint8_t *bytes;
    size_t size;
    uint64_t state;
};

/* A number below `count`. Null choices always give 0, which stands for the plainest alternative. */
static inline size_t choose(struct choices *choices, size_t count)
{
    if (!choices) {
        return 0;
    }
    choices->state = choices->state * 0xd1342543de82ef95 + 1;
    if (choices->size == 0 || count > 256) {
        return (size_t)(choices->state >> 32) % count;
    }
    choices->size--;
    choices->state += *choices->bytes;
    return *choices->bytes++ % count;
}

static inline bool one_in(struct choices *choices, size_t count)
{
    return choose(choices, count) == count - 1;
}

#define CHOOSE_FROM(choices, array) ((array)[choose(choices, GP_COUNT_OF(array))])
