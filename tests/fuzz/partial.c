/* Merging partials, and printing the toys' report or histogram from them. Each checksum is mended
 * first, or no changed input would get past it. */
#include "lib/toys/analysis.h"
#include "tests/fuzz/fuzz.h"

static void mend_checksums(const char *text, size_t size, struct gp_buffer *mended)
{
    size_t start = 0;
    while (size > 0) {
        const char *line_end = memchr(text, '\n', size);
        const size_t length = line_end ? (size_t)(line_end + 1 - text) : size;
        if (length > 4 && memcmp(text, "end\t", 4) == 0) {
            gp_buffer_print(mended, "end\t%u\n",
                            gp_partial_digest(0, mended->bytes + start, mended->length - start));
            start = mended->length;
        } else {
            gp_buffer_append(mended, text, length);
        }
        text += length;
        size -= length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct gp_buffer mended = {0};
    gp_buffer_append(&mended, "", 0);
    mend_checksums((const char *)bytes, size, &mended);
    const char *path = fuzz_file((const uint8_t *)mended.bytes, mended.length);
    fuzz_succeeded(gp_toy_print_merged(&(struct gp_command){.operands = {&path, 1, 1}}, false));
    gp_buffer_free(&mended);
    return 0;
}
