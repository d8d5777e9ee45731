#include "lib/io/npy.h"

#include "lib/base/numbers/parse.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_HEADER = 1 << 16 };

/* What follows 'key': in the header's Python dictionary, or an empty string. */
static const char *find_value(const char *dictionary, const char *key)
{
    const char *found = strstr(dictionary, key);
    if (!found) {
        return "";
    }
    found += strlen(key);
    found += strspn(found, "'\" ");
    return *found == ':' ? found + 1 + strspn(found + 1, " ") : "";
}

static int parse_type(const char *text, struct gp_npy_header *header)
{
    static const char *const known[] = {"f8", "f4", "f2", "i8", "i4", "i2",
                                        "i1", "u8", "u4", "u2", "u1", "b1"};
    const bool well_formed = strnlen(text, 5) == 5 && strchr("'\"", text[0]) &&
                             strchr("<>|=", text[1]) && text[4] == text[0];
    for (size_t index = 0; well_formed && index < GP_COUNT_OF(known); index++) {
        if (memcmp(text + 2, known[index], 2) == 0) {
            header->type = (struct gp_type){(char)(text[2] == 'b' ? 'u' : text[2]), text[3] - '0'};
            header->big_endian = text[1] == '>';
            return GP_OK;
        }
    }
    return GP_FAIL("the .npy type %s is not float64, float32, float16, an integer or bool",
                   gp_quote(text, strcspn(text, ",")).text);
}

static int parse_shape(const char *text, struct gp_npy_header *header)
{
    uint64_t sizes[2] = {1, 1};
    if (*text++ != '(') {
        return GP_FAIL("the .npy header has no shape");
    }
    for (size_t dimension = 0;; dimension++) {
        text += strspn(text, " ,L");
        if (*text == ')') {
            break;
        }
        const size_t digits = strspn(text, "0123456789");
        if (dimension == 2) {
            return GP_FAIL("the .npy array has more than two dimensions");
        }
        if (!gp_parse_count(text, digits, &sizes[dimension])) {
            return GP_FAIL("the .npy header's shape is damaged");
        }
        text += digits;
    }
    header->rows = sizes[0];
    header->columns = sizes[1];
    return GP_OK;
}

static int read_exactly(struct gp_source *source, struct gp_buffer *bytes, size_t length)
{
    GP_TRY(gp_source_fill(source, bytes, length));
    return bytes->length < length
               ? GP_FAIL("%s: the .npy header is cut short", gp_source_name(source))
               : GP_OK;
}

static int parse_dictionary(const char *dictionary, struct gp_npy_header *header)
{
    const char *order = find_value(dictionary, "fortran_order");
    header->fortran_order = strncmp(order, "True", 4) == 0;
    if (!header->fortran_order && strncmp(order, "False", 5) != 0) {
        return GP_FAIL("the .npy header has no fortran_order");
    }
    GP_TRY(parse_type(find_value(dictionary, "descr"), header));
    return parse_shape(find_value(dictionary, "shape"), header);
}

int gp_npy_read_header(struct gp_source *source, struct gp_npy_header *header)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer bytes = {0};
    const char *name = gp_source_name(source);
    const size_t length_offset = GP_NPY_MAGIC_SIZE + 2;
    GP_TRY(read_exactly(source, &bytes, length_offset));
    const int version = (unsigned char)bytes.bytes[GP_NPY_MAGIC_SIZE];
    if (version < 1 || version > 3) {
        return GP_FAIL("%s: .npy version %d is not known", name, version);
    }
    const size_t start = length_offset + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    GP_TRY(read_exactly(source, &bytes, start));
    memcpy(&length, bytes.bytes + length_offset, start - length_offset);
    if (length > LONGEST_HEADER) {
        return GP_FAIL("%s: the .npy header is longer than %d bytes", name, LONGEST_HEADER);
    }
    GP_TRY(read_exactly(source, &bytes, start + length));
    if (parse_dictionary(bytes.bytes + start, header) != GP_OK) {
        return GP_FAIL("%s: %s", name, gp_message());
    }
    return GP_OK;
}

void gp_npy_write_header(const struct gp_npy_header *header, char text[GP_NPY_WRITTEN_SIZE])
{
    enum { START = GP_NPY_MAGIC_SIZE + 4 };
    char columns[24] = "";
    if (header->columns != 1) {
        snprintf(columns, sizeof columns, " %" PRIu64, header->columns);
    }
    const int length =
        snprintf(text, GP_NPY_WRITTEN_SIZE,
                 GP_NPY_MAGIC
                 "%c%c%c%c{'descr': '<%c%d', 'fortran_order': False, 'shape': (%" PRIu64 ",%s), }",
                 1, 0, GP_NPY_WRITTEN_SIZE - START, 0, header->type.kind, header->type.size,
                 header->rows, columns);
    memset(text + length, ' ', (size_t)(GP_NPY_WRITTEN_SIZE - length));
    text[GP_NPY_WRITTEN_SIZE - 1] = '\n';
}
