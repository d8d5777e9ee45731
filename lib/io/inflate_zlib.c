#include "lib/base/memory.h"
#include "lib/io/inflate.h"

#include <zlib.h>

const char gp_inflater_name[] = "zlib";

struct gp_inflater {
    z_stream stream;
};

int gp_inflater_start(struct gp_inflater **inflater)
{
    enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };
    if (!*inflater) {
        GP_TRY(GP_ALLOCATE(*inflater, 1));
        if (inflateInit2(&(*inflater)->stream, GZIP_WINDOW_BITS) != Z_OK) {
            return GP_FAIL("zlib could not start");
        }
    }
    /* zlib checks a trailer only after a header, so it is shown the plainest one. */
    char header[10] = "\x1f\x8b\x08";
    char no_output = 0;
    inflateReset(&(*inflater)->stream);
    gp_inflate(*inflater, &(struct gp_inflate_span){header, sizeof header, &no_output, 0});
    return GP_OK;
}

enum gp_inflated gp_inflate(struct gp_inflater *inflater, struct gp_inflate_span *span)
{
    z_stream *stream = &inflater->stream;
    stream->next_in = (Bytef *)span->input;
    stream->avail_in = span->input_left;
    stream->next_out = (Bytef *)span->output;
    stream->avail_out = span->output_left;
    const int result = inflate(stream, Z_NO_FLUSH);
    *span = (struct gp_inflate_span){(char *)stream->next_in, stream->avail_in,
                                     (char *)stream->next_out, stream->avail_out};
    if (result == Z_STREAM_END) {
        return GP_MEMBER_ENDED;
    }
    return result == Z_OK || result == Z_BUF_ERROR ? GP_MEMBER_GOES_ON : GP_MEMBER_DAMAGED;
}

void gp_inflater_free(struct gp_inflater *inflater)
{
    if (inflater) {
        inflateEnd(&inflater->stream);
    }
    free(inflater);
}
