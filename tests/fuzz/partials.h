/* What the targets for partials share. */
#pragma once

#include "lib/base/numbers/parse.h"
#include "lib/io/shard/partial.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* No changed input would get past its checksums. */
static inline void fuzz_mend_checksums(const char *text, size_t size, struct gp_buffer *mended)
{
    size_t start = 0;
    while (size > 0) {
        const char *line_end = memchr(text, '\n', size);
        const size_t length = line_end ? (size_t)(line_end + 1 - text) : size;
        if (length > 4 && memcmp(text, "end\t", 4) == 0) {
            gp_buffer_print(mended, "end\t%u\n",
                            gp_digest(0, mended->bytes + start, mended->length - start));
            start = mended->length;
        } else {
            gp_buffer_append(mended, text, length);
        }
        text += length;
        size -= length;
    }
}

/* Whether the count that ends such a line asks for so many rows that printing them would take the
 * fuzzer's time. One beyond every tool's limit must be refused at once, and so does not. */
static inline bool fuzz_asks_for_much(const char *text, const char *key)
{
    enum { FEW_ROWS = 1000, BEYOND_LIMITS = 1 << 25 };
    for (const char *line = text; (line = strstr(line, key)); line++) {
        const char *end = line + 1 + strcspn(line + 1, "\n");
        const char *number = end;
        while (number[-1] != '\t' && number[-1] != ':') {
            number--;
        }
        uint64_t count = 0;
        if (gp_parse_count(number, (size_t)(end - number), &count) && count > FEW_ROWS &&
            count < BEYOND_LIMITS) {
            return true;
        }
    }
    return false;
}

/* Has `merge` read the bytes, with their checksums mended. */
static inline void fuzz_merge(const uint8_t *bytes, size_t size,
                              int (*merge)(const struct gp_common_options *common))
{
    struct gp_buffer text = {0};
    gp_buffer_append(&text, "", 0);
    fuzz_mend_checksums((const char *)bytes, size, &text);
    if (!fuzz_asks_for_much(text.bytes, "\nhist\t") &&
        !fuzz_asks_for_much(text.bytes, "\nbins\t") &&
        !fuzz_asks_for_much(text.bytes, "\nsteps\t")) {
        const char *path = fuzz_file((const uint8_t *)text.bytes, text.length);
        fuzz_succeeded(merge(&(struct gp_common_options){.operands = {&path, 1, 1}}));
    }
    gp_buffer_free(&text);
}
