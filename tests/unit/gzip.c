/* gzip and BGZF give back their bytes, by plain reads and in pieces. Cut anywhere but between
 * members they fail, and with a bit changed they fail or still give those bytes. */
#include "lib/base/log.h"
#include "lib/base/parallel.h"
#include "lib/io/source.h"
#include "tests/readers/pack.h"
#include "tests/unit/check.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

static int read_in_pieces(struct gp_source *source, struct gp_buffer *bytes)
{
    GP_SCOPED(gp_piece_free) struct gp_piece piece = {0};
    while (!piece.is_last) {
        GP_TRY(gp_source_claim(source, &piece, gp_piece_bytes));
        GP_TRY(gp_source_load(source, &piece));
        gp_buffer_append(bytes, piece.bytes.bytes, piece.bytes.length);
    }
    return GP_OK;
}

/* The reference: zlib's own reader of files. -1 for a failure. */
static int unpack_slowly(const char *path, char *bytes, size_t room)
{
    gzFile file = gzopen(path, "r");
    const int length = gzread(file, bytes, (unsigned)room);
    return gzclose(file) == Z_OK ? length : -1;
}

enum outcome { FAILS, IS_START, IS_WHOLE, IS_WRONG };

static enum outcome unpack(const struct gp_buffer *packed, size_t length,
                           const struct gp_buffer *data, bool in_pieces, bool *is_valid)
{
    const int descriptor = memfd_create("packed", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    CHECK(write(descriptor, packed->bytes, length) == (ssize_t)length);
    GP_SCOPED(gp_buffer_free) struct gp_buffer bytes = {0};
    *is_valid =
        unpack_slowly(path, gp_buffer_room(&bytes, data->length + 1), data->length + 1) >= 0;
    struct gp_source *source = NULL;
    CHECK_OK(gp_source_open(&source, path, false));
    const int status = in_pieces ? read_in_pieces(source, &bytes)
                                 : gp_source_fill(source, &bytes, 2 * data->length + 1000);
    gp_source_close(source);
    close(descriptor);
    if (status != GP_OK) {
        return strstr(gp_message(), "the gzip stream is") ? FAILS : IS_WRONG;
    }
    if (bytes.length > data->length || memcmp(bytes.bytes, data->bytes, bytes.length) != 0) {
        return IS_WRONG;
    }
    return bytes.length == data->length ? IS_WHOLE : IS_START;
}

static void check_faults(struct gp_buffer *packed, const struct gp_buffer *data, bool in_pieces,
                         struct choices *choices)
{
    enum { MAGIC = 3, FAULTS = 24 };
    bool is_valid = false;
    for (int fault = 0; fault < FAULTS; fault++) {
        const size_t at = MAGIC + choose(choices, packed->length - MAGIC);
        const enum outcome cut = unpack(packed, at, data, in_pieces, &is_valid);
        /* zlib overlooks a lone byte after a member. */
        CHECK_THAT(cut == FAILS ? !is_valid || packed->bytes[at - 1] == '\x1f'
                                : is_valid && cut != IS_WRONG,
                   "a cut at %zu gives %d", at, cut);
        const char bit = (char)(1 << choose(choices, 8));
        packed->bytes[at] = (char)(packed->bytes[at] ^ bit);
        const enum outcome changed = unpack(packed, packed->length, data, in_pieces, &is_valid);
        CHECK_THAT(changed == FAILS || changed == IS_WHOLE, "a change at %zu gives %d", at,
                   changed);
        packed->bytes[at] = (char)(packed->bytes[at] ^ bit);
    }
}

static void check_case(struct choices *choices, size_t length)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer data = {0};
    GP_SCOPED(gp_buffer_free) struct gp_buffer packed = {0};
    while (data.length < length) {
        gp_buffer_print(&data, "%zu,%s\n", choose(choices, 1000),
                        one_in(choices, 2) ? "yes" : "no");
    }
    for (size_t done = 0, part = 0; done < data.length; done += part) {
        part = one_in(choices, 2) ? data.length - done : choose(choices, data.length - done + 1);
        if (one_in(choices, 2)) {
            pack_bgzf(&packed, data.bytes + done, part, length < 100000 ? 1 + length / 8 : 65280,
                      choices);
        } else {
            pack_member(&packed, data.bytes + done, part, choices);
        }
    }
    gp_piece_bytes = 1 + length / (1 + choose(choices, 40));
    gp_set_threads(one_in(choices, 4) ? 3 : 1);
    for (int in_pieces = 0; in_pieces < 2; in_pieces++) {
        bool is_valid = false;
        CHECK(unpack(&packed, packed.length, &data, in_pieces, &is_valid) == IS_WHOLE && is_valid);
        if (length < 100000) {
            check_faults(&packed, &data, in_pieces, choices);
        }
    }
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    gp_log_configure("gzip", true, false);
    for (int round = 0; round < 48; round++) {
        struct choices choices = {.state = check_random()};
        check_case(&choices, round < 4 ? 1000000 : 1 + choose(&choices, round % 2 ? 40 : 3000));
    }
    return check_finish();
}
