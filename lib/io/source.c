/* Three layers, each with a buffer of bytes taken from the one below: the file, gzip, and text. */
#include "lib/io/source.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/pipeline.h"
#include "lib/io/encoding.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_READ = 1 << 30, MOST_CHECKED = 1 << 30, PIECES_BEFORE_READING_AHEAD = 8 };

size_t gp_piece_bytes = 1 << 18;

struct gp_source {
    struct gp_input_file file;

    struct gp_gzip gzip; /* its `file` is null for plain input */
    size_t inflated;     /* by plain reads */
    /* Once those have gone on for long, other threads inflate ahead of them. */
    struct gp_pipeline *ahead;
    struct gp_piece *ahead_piece;

    struct gp_buffer peeked;

    bool text;
    enum gp_encoding encoding;
    struct gp_buffer undecoded;
    char last_byte; /* before line ends were changed */
};

static int claim_ahead(void *context, void *slot, bool *ended)
{
    struct gp_source *source = context;
    struct gp_piece *piece = slot;
    piece->start = piece->bytes.length = 0;
    GP_TRY(gp_gzip_read(&source->gzip, gp_piece_bytes, &piece->bytes, &piece->blocks));
    *ended = source->gzip.has_ended;
    return GP_OK;
}

static int inflate_ahead(void *context, void *slot)
{
    struct gp_piece *piece = slot;
    return gp_bgzf_inflate(&piece->blocks, gp_source_name(context), &piece->bytes);
}

static void release_ahead(void *piece)
{
    gp_piece_free(piece);
}

static void interrupt_ahead(void *source)
{
    gp_source_interrupt(source);
}

static int start_reading_ahead(struct gp_source *source)
{
    const struct gp_stages stages = {.context = source,
                                     .slot_size = sizeof(struct gp_piece),
                                     .fill = claim_ahead,
                                     .work = inflate_ahead,
                                     .release = release_ahead,
                                     .interrupt = interrupt_ahead};
    GP_TRY(gp_pipeline_open(&source->ahead, &stages));
    return gp_pipeline_next(source->ahead, (void **)&source->ahead_piece);
}

static int append_read_ahead(struct gp_source *source, struct gp_buffer *buffer, size_t wanted)
{
    while (source->ahead_piece && source->ahead_piece->start == source->ahead_piece->bytes.length) {
        GP_TRY(gp_pipeline_next(source->ahead, (void **)&source->ahead_piece));
    }
    struct gp_piece *piece = source->ahead_piece;
    if (piece) {
        const size_t held = piece->bytes.length - piece->start;
        const size_t count = wanted < held ? wanted : held;
        gp_buffer_append(buffer, piece->bytes.bytes + piece->start, count);
        piece->start += count;
    }
    return buffer->status;
}

static int append_fresh(struct gp_source *source, struct gp_buffer *buffer, size_t wanted)
{
    const size_t start = buffer->length;
    if (source->inflated > PIECES_BEFORE_READING_AHEAD * gp_piece_bytes && !source->ahead &&
        gp_threads() > 1) {
        GP_TRY(start_reading_ahead(source));
    }
    if (source->ahead) {
        return append_read_ahead(source, buffer, wanted);
    }
    if (source->gzip.file) {
        GP_TRY(gp_gzip_read(&source->gzip, wanted, buffer, NULL));
        source->inflated += buffer->length - start;
        return GP_OK;
    }
    size_t got = 0;
    char *room = gp_buffer_room(buffer, wanted);
    GP_TRY(room ? gp_input_read(&source->file, room, wanted, &got) : buffer->status);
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
            return held ? GP_FAIL("%s: the UTF-16 text ends in mid-character", source->file.name)
                        : GP_OK;
        }
        gp_decode_utf16(source->encoding, &source->undecoded, buffer);
        GP_TRY(buffer->status);
    }
    return GP_OK;
}

static void end_last_line(struct gp_source *source, struct gp_buffer *buffer)
{
    gp_buffer_append(buffer, "\n", source->last_byte != '\n' && source->last_byte != '\r');
    source->last_byte = '\n';
}

static int append_text(struct gp_source *source, struct gp_buffer *buffer, size_t wanted)
{
    const size_t start = buffer->length;
    while (buffer->length == start) {
        GP_TRY((source->encoding == GP_UTF8 ? append_bytes : append_utf16)(source, buffer, wanted));
        if (buffer->length == start) {
            end_last_line(source, buffer);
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
    return gp_source_read(source, buffer, gp_piece_bytes + buffer->length, got);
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

int gp_source_claim(struct gp_source *source, struct gp_piece *piece, size_t wanted)
{
    struct gp_input_file *file = &source->file;
    struct gp_buffer *bytes = &piece->bytes;
    bytes->length = piece->length = 0;
    gp_buffer_room(bytes, piece->start + wanted + GP_SOURCE_PADDING);
    GP_TRY(bytes->status);
    bytes->length = piece->start;
    const bool is_direct =
        source->peeked.length == 0 && source->encoding == GP_UTF8 && !source->ahead;
    if (is_direct && source->gzip.file) {
        GP_TRY(gp_gzip_read(&source->gzip, wanted, bytes, &piece->blocks));
    } else if (is_direct && file->bytes_left >= wanted) {
        const off_t end = lseek(file->descriptor, (off_t)wanted, SEEK_CUR);
        if (end < 0) {
            return GP_FAIL("%s: %s", file->name, strerror(errno));
        }
        piece->offset = (uint64_t)end - wanted;
        piece->length = wanted;
        file->bytes_left -= wanted;
    } else {
        GP_TRY((source->encoding == GP_UTF8 ? append_bytes : append_utf16)(source, bytes, wanted));
    }
    const size_t got = bytes->length - piece->start + piece->length;
    piece->is_short = got < wanted && !file->is_regular;
    piece->is_last = got == 0 && piece->blocks.bytes.length == 0;
    return GP_OK;
}

int gp_source_load(const struct gp_source *source, struct gp_piece *piece)
{
    const struct gp_input_file *file = &source->file;
    struct gp_buffer *bytes = &piece->bytes;
    GP_TRY(gp_read_at(file->descriptor, file->name, piece->offset, bytes->bytes + bytes->length,
                      piece->length));
    bytes->length += piece->length;
    GP_TRY(gp_bgzf_inflate(&piece->blocks, file->name, bytes));
    if (source->text && bytes->length > piece->start) {
        char *text = bytes->bytes + piece->start;
        piece->starts_with_lf = *text == '\n';
        piece->last_byte = '\0';
        bytes->length = piece->start +
                        gp_unify_line_ends(text, bytes->length - piece->start, &piece->last_byte);
    }
    return gp_source_pad(bytes);
}

int gp_source_join(struct gp_source *source, struct gp_piece *piece)
{
    if (source->text && piece->is_last) {
        end_last_line(source, &piece->bytes);
        return gp_source_pad(&piece->bytes);
    }
    if (source->text && piece->bytes.length > piece->start) {
        piece->start += source->last_byte == '\r' && piece->starts_with_lf;
        source->last_byte = piece->last_byte;
    }
    return GP_OK;
}

void gp_piece_free(struct gp_piece *piece)
{
    gp_buffer_free(&piece->bytes);
    gp_bgzf_free(&piece->blocks);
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

int gp_source_open(struct gp_source **opened, const char *path, bool verbatim)
{
    GP_TRY(GP_ALLOCATE(*opened, 1));
    struct gp_source *source = *opened;
    bool is_gzip = false;
    GP_TRY(gp_input_open(&source->file, path));
    GP_TRY(verbatim ? GP_OK : gp_source_starts_with(source, "\x1f\x8b\x08", 3, &is_gzip));
    if (is_gzip) {
        gp_verbose("%s: gzip, inflated by %s", source->file.name, gp_inflater_name);
        source->gzip = (struct gp_gzip){.file = &source->file, .input = source->peeked};
        source->peeked = (struct gp_buffer){0};
    }
    return GP_OK;
}

int gp_source_check_gzip(const struct gp_source *source)
{
    if (!source->gzip.file || !source->file.is_regular || source->file.descriptor == STDIN_FILENO) {
        return GP_OK;
    }
    GP_SCOPED(gp_buffer_free) struct gp_buffer bytes = {0};
    struct gp_source *again = NULL;
    size_t got = 1;
    int status = gp_source_open(&again, source->file.name, false);
    for (size_t total = 0; status == GP_OK && got > 0 && total < MOST_CHECKED; total += got) {
        bytes.length = 0;
        status = gp_source_read(again, &bytes, gp_piece_bytes, &got);
    }
    gp_source_close(again);
    return status;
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
            return GP_FAIL("%s: this is %s", source->file.name, formats[index].cause);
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
    if (source->file.is_regular || source->peeked.length > 0) {
        return true;
    }
    if (source->ahead) {
        const struct gp_piece *piece = source->ahead_piece;
        return !piece || piece->start < piece->bytes.length ||
               gp_pipeline_peek(source->ahead, milliseconds / 1e3);
    }
    return source->gzip.file ? gp_gzip_is_ready(&source->gzip, milliseconds)
                             : gp_input_is_ready(&source->file, milliseconds);
}

bool gp_source_is_file(const struct gp_source *source)
{
    return source->file.is_regular;
}

bool gp_source_is_serial(const struct gp_source *source)
{
    return !source->ahead && source->gzip.file && !source->gzip.is_bgzf;
}

size_t gp_source_size_hint(const struct gp_source *source)
{
    return source->file.is_regular && !source->gzip.file
               ? source->file.bytes_left + source->peeked.length
               : 0;
}

const char *gp_source_name(const struct gp_source *source)
{
    return source->file.name;
}

void gp_source_interrupt(struct gp_source *source)
{
    __atomic_store_n(&source->file.is_interrupted, true, __ATOMIC_RELAXED);
}

void gp_source_close(struct gp_source *source)
{
    if (!source) {
        return;
    }
    gp_pipeline_close(source->ahead);
    gp_gzip_close(&source->gzip);
    if (source->file.descriptor > STDIN_FILENO) {
        close(source->file.descriptor);
    }
    gp_buffer_free(&source->peeked);
    gp_buffer_free(&source->undecoded);
    free(source);
}
