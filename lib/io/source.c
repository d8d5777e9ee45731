/* Three layers, each with a buffer of bytes taken from the one below: the file, gzip, and text. */
#include "lib/io/source.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/io/encoding.h"
#include "lib/io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { COMPRESSED_BYTES = 1 << 16, REFILL_BYTES = 1 << 18, LARGEST_READ = 1 << 30 };

struct gp_source {
    const char *name;
    int descriptor;
    bool regular;
    bool file_ended; /* a terminal would give more after its end */
    atomic_bool interrupted;

    bool gzip;
    bool inside_member;
    bool inflate_has_more;
    bool awaits_bgzf_end; /* the last member was a BGZF block, and not the empty one that ends a
                             file */
    z_stream stream;
    gz_header member;
    Bytef member_extra[2]; /* BGZF names its extra field BC */
    struct gp_buffer compressed;

    struct gp_buffer peeked;

    bool text;
    enum gp_encoding encoding;
    struct gp_buffer undecoded;
    char last_byte; /* before line ends were changed */
};

static bool file_is_ready(const struct gp_source *source, int milliseconds)
{
    struct pollfd watched = {source->descriptor, POLLIN, 0};
    return source->regular || source->file_ended || poll(&watched, 1, milliseconds) > 0;
}

static int read_file(struct gp_source *source, char *bytes, size_t wanted, size_t *got)
{
    *got = 0;
    while (!source->file_ended && *got == 0) {
        if (source->interrupted) {
            return GP_FAIL("%s: reading was stopped", source->name);
        }
        if (!file_is_ready(source, 50)) {
            continue;
        }
        const ssize_t count = read(source->descriptor, bytes, wanted);
        if (count < 0 && errno != EINTR && errno != EAGAIN) {
            return GP_FAIL("%s: %s", source->name, strerror(errno));
        }
        *got = count > 0 ? (size_t)count : 0;
        source->file_ended = count == 0;
    }
    return GP_OK;
}

static int refill_compressed(struct gp_source *source)
{
    size_t got = 0;
    GP_TRY(read_file(source, source->compressed.bytes, COMPRESSED_BYTES, &got));
    source->stream.next_in = (Bytef *)source->compressed.bytes;
    source->stream.avail_in = (uInt)got;
    if (got == 0 && source->inside_member) {
        return GP_FAIL("%s: the gzip stream is cut short", source->name);
    }
    if (got == 0 && source->awaits_bgzf_end) {
        gp_note("%s: the block that ends a BGZF file is missing, so it may be cut short",
                source->name);
        source->awaits_bgzf_end = false;
    }
    return GP_OK;
}

static int inflate_some(struct gp_source *source)
{
    z_stream *stream = &source->stream;
    if (!source->inside_member && *stream->next_in == 0) {
        /* Tapes and some archivers pad with zeros. */
        stream->next_in++;
        stream->avail_in--;
        return GP_OK;
    }
    if (!source->inside_member) {
        source->member =
            (gz_header){.extra = source->member_extra, .extra_max = sizeof source->member_extra};
        inflateGetHeader(stream, &source->member);
    }
    const int result = inflate(stream, Z_NO_FLUSH);
    source->inside_member = result != Z_STREAM_END;
    source->inflate_has_more = source->inside_member && stream->avail_out == 0;
    if (result == Z_STREAM_END) {
        source->awaits_bgzf_end = stream->total_out > 0 && source->member.extra_len >= 2 &&
                                  memcmp(source->member_extra, "BC", 2) == 0;
        inflateReset(stream);
    } else if (result != Z_OK && result != Z_BUF_ERROR) {
        return GP_FAIL("%s: the gzip stream is damaged: %s", source->name,
                       stream->msg ? stream->msg : zError(result));
    }
    return GP_OK;
}

static int read_gzip(struct gp_source *source, char *bytes, size_t wanted, size_t *got)
{
    z_stream *stream = &source->stream;
    stream->next_out = (Bytef *)bytes;
    stream->avail_out = (uInt)wanted;
    while (stream->avail_out == wanted) {
        if (stream->avail_in == 0 && !source->inflate_has_more) {
            GP_TRY(refill_compressed(source));
            if (stream->avail_in == 0) {
                break;
            }
        }
        GP_TRY(inflate_some(source));
    }
    *got = wanted - stream->avail_out;
    return GP_OK;
}

static int append_fresh(struct gp_source *source, struct gp_buffer *buffer, size_t wanted)
{
    char *room = gp_buffer_room(buffer, wanted);
    size_t got = 0;
    GP_TRY(buffer->status);
    GP_TRY((source->gzip ? read_gzip : read_file)(source, room, wanted, &got));
    buffer->length += got;
    return GP_OK;
}

static int append_bytes(struct gp_source *source, struct gp_buffer *buffer, size_t wanted)
{
    if (source->peeked.length == 0) {
        return append_fresh(source, buffer, wanted);
    }
    const size_t count = wanted < source->peeked.length ? wanted : source->peeked.length;
    gp_buffer_append(buffer, source->peeked.bytes, count);
    gp_buffer_consume(&source->peeked, count);
    return buffer->status;
}

static int append_utf16(struct gp_source *source, struct gp_buffer *buffer, size_t wanted)
{
    const size_t start = buffer->length;
    while (buffer->length == start) {
        const size_t held = source->undecoded.length;
        GP_TRY(append_bytes(source, &source->undecoded, wanted));
        if (source->undecoded.length == held) {
            return held ? GP_FAIL("%s: the UTF-16 text ends in mid-character", source->name)
                        : GP_OK;
        }
        gp_decode_utf16(source->encoding, &source->undecoded, buffer);
        GP_TRY(buffer->status);
    }
    return GP_OK;
}

static int append_text(struct gp_source *source, struct gp_buffer *buffer, size_t wanted)
{
    const size_t start = buffer->length;
    while (buffer->length == start) {
        GP_TRY((source->encoding == GP_UTF8 ? append_bytes : append_utf16)(source, buffer, wanted));
        if (buffer->length == start) {
            gp_buffer_append(buffer, "\n", source->last_byte != '\n' && source->last_byte != '\r');
            source->last_byte = '\n';
            return buffer->status;
        }
        buffer->length = start + gp_unify_line_ends(buffer->bytes + start, buffer->length - start,
                                                    &source->last_byte);
    }
    return GP_OK;
}

int gp_source_read(struct gp_source *source, struct gp_buffer *buffer, size_t wanted, size_t *got)
{
    const size_t start = buffer->length;
    wanted = wanted < LARGEST_READ ? wanted : LARGEST_READ;
    size_t before = 0;
    *got = 0;
    do {
        before = *got;
        GP_TRY((source->text ? append_text : append_bytes)(source, buffer, wanted - *got));
        *got = buffer->length - start;
    } while (*got > before && *got < wanted && gp_source_is_ready(source, 0));
    return gp_source_pad(buffer);
}

int gp_source_pad(struct gp_buffer *buffer)
{
    char *padding = gp_buffer_room(buffer, GP_SOURCE_PADDING);
    if (padding) {
        memset(padding, 0, GP_SOURCE_PADDING);
    }
    return buffer->status;
}

int gp_source_refill(struct gp_source *source, struct gp_buffer *buffer, size_t parsed, size_t *got)
{
    gp_buffer_consume(buffer, parsed);
    return gp_source_read(source, buffer, REFILL_BYTES + buffer->length, got);
}

int gp_source_fill(struct gp_source *source, struct gp_buffer *buffer, size_t length)
{
    /* In steps, so that a false length in a header cannot claim memory that no data fills. */
    const size_t step = (size_t)16 << 20;
    size_t got = 1;
    while (got > 0 && buffer->length < length) {
        const size_t missing = length - buffer->length;
        GP_TRY(gp_source_read(source, buffer, missing < step ? missing : step, &got));
    }
    return GP_OK;
}

int gp_source_starts_with(struct gp_source *source, const char *magic, size_t length, bool *does)
{
    struct gp_buffer *peeked = &source->peeked;
    for (size_t matched = 0; matched < length; matched++) {
        if (peeked->length == matched) {
            GP_TRY(append_fresh(source, peeked, 256));
        }
        if (peeked->length == matched || peeked->bytes[matched] != magic[matched]) {
            *does = false;
            return GP_OK;
        }
    }
    *does = true;
    return GP_OK;
}

static int detect_gzip(struct gp_source *source)
{
    bool found = false;
    GP_TRY(gp_source_starts_with(source, "\x1f\x8b\x08", 3, &found));
    if (!found) {
        return GP_OK;
    }
    source->compressed = source->peeked;
    source->peeked = (struct gp_buffer){0};
    gp_buffer_room(&source->compressed, COMPRESSED_BYTES);
    GP_TRY(source->compressed.status);
    source->stream.next_in = (Bytef *)source->compressed.bytes;
    source->stream.avail_in = (uInt)source->compressed.length;
    source->gzip = inflateInit2(&source->stream, 16 + MAX_WBITS) == Z_OK;
    return source->gzip ? GP_OK : GP_FAIL("%s: zlib could not start", source->name);
}

int gp_source_open(struct gp_source **opened, const char *path, bool verbatim)
{
    GP_TRY(GP_ALLOCATE(*opened, 1));
    struct gp_source *source = *opened;
    const bool is_stdin = strcmp(path, "-") == 0;
    source->name = is_stdin ? "stdin" : path;
    source->descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (source->descriptor < 0 || fstat(source->descriptor, &file) != 0) {
        return GP_FAIL("%s: %s", source->name, strerror(errno));
    }
    source->regular = S_ISREG(file.st_mode);
    gp_enlarge_pipe(source->descriptor);
    return verbatim ? GP_OK : detect_gzip(source);
}

/* Their NUL bytes would otherwise bring the advice to read them as raw values. */
static int refuse_packed_formats(struct gp_source *source)
{
    static const struct {
        const char *magic;
        const char *cause;
    } formats[] = {{"BZh91AY&SY", "packed with bzip2; pipe it through bzcat"},
                   {"\xfd\x37zXZ", "packed with xz; pipe it through xzcat"},
                   {"\x28\xb5\x2f\xfd", "packed with zstd; pipe it through zstdcat"},
                   {"PK\x03\x04", "a zip archive, as .xlsx and .npz are; give text or .npy"},
                   {"PAR1\x15", "Parquet; give text or .npy"},
                   {"\x89HDF", "HDF5; give text or .npy"}};
    for (size_t index = 0; index < GP_COUNT_OF(formats); index++) {
        const char *magic = formats[index].magic;
        bool found = false;
        GP_TRY(gp_source_starts_with(source, magic, strlen(magic), &found));
        if (found) {
            return GP_FAIL("%s: this is %s", source->name, formats[index].cause);
        }
    }
    return GP_OK;
}

int gp_source_expect_text(struct gp_source *source)
{
    static const char *const marks[] = {
        [GP_UTF8] = "\xef\xbb\xbf", [GP_UTF16_LITTLE] = "\xff\xfe", [GP_UTF16_BIG] = "\xfe\xff"};
    GP_TRY(refuse_packed_formats(source));
    source->text = true;
    source->last_byte = '\n';
    bool found = false;
    for (size_t encoding = 0; encoding < GP_COUNT_OF(marks) && !found; encoding++) {
        GP_TRY(gp_source_starts_with(source, marks[encoding], strlen(marks[encoding]), &found));
        if (found) {
            source->encoding = (enum gp_encoding)encoding;
            gp_buffer_consume(&source->peeked, strlen(marks[encoding]));
        }
    }
    return GP_OK;
}

bool gp_source_is_ready(const struct gp_source *source, int milliseconds)
{
    return source->peeked.length > 0 || source->stream.avail_in > 0 || source->inflate_has_more ||
           file_is_ready(source, milliseconds);
}

bool gp_source_is_file(const struct gp_source *source)
{
    return source->regular;
}

size_t gp_source_size_hint(const struct gp_source *source)
{
    struct stat file;
    if (!source->regular || source->gzip || fstat(source->descriptor, &file) != 0) {
        return 0;
    }
    const off_t position = lseek(source->descriptor, 0, SEEK_CUR);
    return position <= file.st_size ? (size_t)(file.st_size - position) + source->peeked.length : 0;
}

const char *gp_source_name(const struct gp_source *source)
{
    return source->name;
}

void gp_source_interrupt(struct gp_source *source)
{
    source->interrupted = true;
}

void gp_source_close(struct gp_source *source)
{
    if (!source) {
        return;
    }
    if (source->gzip) {
        inflateEnd(&source->stream);
    }
    if (source->descriptor > STDIN_FILENO) {
        close(source->descriptor);
    }
    gp_buffer_free(&source->compressed);
    gp_buffer_free(&source->peeked);
    gp_buffer_free(&source->undecoded);
    free(source);
}
