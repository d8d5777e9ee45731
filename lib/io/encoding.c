#include "lib/io/encoding.h"

#include "lib/base/simd.h"
#include "lib/io/bulk.h"

#include <stdint.h>
#include <string.h>

static uint32_t unit_at(enum gp_encoding encoding, const char *bytes)
{
    const int big = encoding == GP_UTF16_BIG;
    return (uint32_t)(unsigned char)bytes[big] | (uint32_t)(unsigned char)bytes[!big] << 8;
}

static char *write_utf8(char *text, uint32_t character)
{
    static const unsigned char first_bytes[] = {0x00, 0xc0, 0xe0, 0xf0};
    const int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *text++ = (char)(first_bytes[more] | character >> (6 * more));
    for (int left = more - 1; left >= 0; left--) {
        *text++ = (char)(0x80 | ((character >> (6 * left)) & 0x3f));
    }
    return text;
}

void gp_decode_utf16(enum gp_encoding encoding, struct gp_buffer *input, struct gp_buffer *output)
{
    char *text = gp_buffer_room(output, 2 * input->length);
    if (!text) {
        return;
    }
    size_t used = 0;
    for (; used + 2 <= input->length; used += 2) {
        uint32_t character = unit_at(encoding, input->bytes + used);
        if ((character & 0xfc00) == 0xd800) {
            if (used + 4 > input->length) {
                break;
            }
            const uint32_t second = unit_at(encoding, input->bytes + used + 2);
            if ((second & 0xfc00) == 0xdc00) {
                character = 0x10000 + ((character & 0x3ff) << 10) + (second & 0x3ff);
                used += 2;
            }
        }
        text = write_utf8(text, (character >> 11) == (0xd800 >> 11) ? 0xfffd : character);
    }
    output->length = (size_t)(text - output->bytes);
    gp_buffer_consume(input, used);
}

size_t gp_unify_line_ends(char *text, size_t length, char *last_byte)
{
    const char *end = text + length;
    const char *from = text + (*last_byte == '\r' && *text == '\n');
    char *to = text;
    *last_byte = end[-1];
    if (to == from && !memchr(text, '\r', length)) {
        return length;
    }
    GP_SIMD_CHOOSE(gp_bulk_kernels)->drop_carriage_returns(&to, &from, end);
    while (from < end) {
        const char *carriage = memchr(from, '\r', (size_t)(end - from));
        const size_t run = (size_t)((carriage ? carriage : end) - from);
        if (to != from) {
            memmove(to, from, run);
        }
        to += run;
        from += run;
        if (carriage) {
            *to++ = '\n';
            from += 1 + (from + 1 < end && from[1] == '\n');
        }
    }
    return (size_t)(to - text);
}
