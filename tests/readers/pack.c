#include "tests/readers/pack.h"

#include <stdlib.h>
#include <zlib.h>

static void deflate_member(struct gp_buffer *packed, const char *bytes, size_t length,
                           gz_header *header, int level)
{
    enum { GZIP_WITH_SMALL_WINDOW = 16 + 10, MEMORY_LEVEL = 2 };
    z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = (uInt)length};
    deflateInit2(&stream, level, Z_DEFLATED, GZIP_WITH_SMALL_WINDOW, MEMORY_LEVEL, 0);
    deflateSetHeader(&stream, header);
    stream.avail_out = (uInt)deflateBound(&stream, length) + 32;
    stream.next_out = (Bytef *)gp_buffer_room(packed, stream.avail_out);
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END) {
        abort();
    }
    packed->length += stream.total_out;
    deflateEnd(&stream);
}

void pack_member(struct gp_buffer *packed, const char *bytes, size_t length,
                 struct choices *choices)
{
    Bytef extra[] = "RA\2\0xy";
    Bytef name[] = "data.csv";
    gz_header header = {.extra_len = sizeof extra - 1};
    header.extra = one_in(choices, 4) ? extra : NULL;
    header.name = one_in(choices, 2) ? name : NULL;
    header.comment = one_in(choices, 4) ? name : NULL;
    header.hcrc = one_in(choices, 4);
    deflate_member(packed, bytes, length, &header, !one_in(choices, 5));
}

void pack_bgzf(struct gp_buffer *packed, const char *bytes, size_t length, size_t largest,
               struct choices *choices)
{
    enum { SIZE_OFFSET = 16 };
    Bytef extra[] = "BC\2\0..";
    for (size_t done = 0, size = 1; size > 0 || done < length; done += size) {
        const size_t start = packed->length;
        size = one_in(choices, 10) ? 0 : 1 + choose(choices, largest);
        size = size < length - done ? size : length - done;
        deflate_member(packed, bytes + done, size,
                       &(gz_header){.extra = extra, .extra_len = sizeof extra - 1}, 1);
        const size_t stated = packed->length - start - 1;
        packed->bytes[start + SIZE_OFFSET] = (char)stated;
        packed->bytes[start + SIZE_OFFSET + 1] = (char)(stated >> 8);
    }
}
