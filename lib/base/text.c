#include "lib/base/text.h"

#include "lib/base/memory.h"

#include <string.h>
#include <zlib.h>

int gp_strings_add(struct gp_strings *strings, const char *text)
{
    GP_TRY(GP_RESERVE(strings->items, strings->capacity, strings->count + 1));
    strings->items[strings->count++] = text;
    return GP_OK;
}

int gp_parse_choice(const char *choices, const char *text, int *index)
{
    *index = 0;
    for (const char *choice = choices;; ++*index) {
        const size_t length = strcspn(choice, "|");
        if (length == strlen(text) && memcmp(choice, text, length) == 0) {
            return GP_OK;
        }
        if (!choice[length]) {
            return GP_FAIL_USAGE("%s is not one of %s", gp_quote_string(text).text, choices);
        }
        choice += length + 1;
    }
}

uint32_t gp_digest(uint32_t digest, const void *bytes, size_t length)
{
    return length ? (uint32_t)crc32_z(digest, bytes, length) : digest;
}
