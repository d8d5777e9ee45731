/* Reads partials and adds them up, refusing any set that is not exactly one run's. */
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/lines.h"
#include "lib/io/shard/format.h"
#include "lib/io/shard/partial.h"

#include <inttypes.h>
#include <string.h>

struct origin {
    const char *file;
    uint64_t line;
};

/* The partial being read. */
struct piece {
    struct origin origin; /* line 0 between partials */
    struct gp_buffer job;
    struct gp_output_options output;
    struct gp_shard shard;
    uint32_t digest;
    size_t sums_before; /* in the merged partial */
};

struct merger {
    struct gp_partial *merged;
    struct gp_partial expected; /* the tool and sampler lines */
    struct piece piece;
    struct origin first;
    uint32_t shard_count;
    struct origin *shards;
    size_t sums_when_sorted;
    const char *empty_file;
};

static int compare_sums(const void *left, const void *right)
{
    const uint64_t left_index = ((const struct gp_sum *)left)->index;
    const uint64_t right_index = ((const struct gp_sum *)right)->index;
    return (left_index > right_index) - (left_index < right_index);
}

static void add_up_sums(struct gp_partial *partial)
{
    if (partial->sum_count > 0) {
        qsort(partial->sums, partial->sum_count, sizeof *partial->sums, compare_sums);
    }
    size_t kept = 0;
    for (size_t next = 0; next < partial->sum_count;) {
        struct gp_sum sum = {partial->sums[next].index, 0};
        while (next < partial->sum_count && partial->sums[next].index == sum.index) {
            const uint64_t value = partial->sums[next++].value;
            const uint64_t larger = value > sum.value ? value : sum.value;
            sum.value = sum.index >= GP_FIRST_MAXIMUM ? larger : sum.value + value;
        }
        partial->sums[kept] = sum;
        kept += sum.value != 0;
    }
    partial->sum_count = kept;
}

/* Takes the next tab-separated field of a line as a count. */
static bool take_count(const char **text, uint64_t *count)
{
    const size_t length = strcspn(*text, "\t");
    const bool parsed = gp_parse_count(*text, length, count);
    *text += length + ((*text)[length] == '\t');
    return parsed;
}

static bool take_output(const char *text, struct gp_output_options *output)
{
    const size_t length = strcspn(text, "\t");
    const char *rest = text + length + (text[length] == '\t');
    uint64_t header = 0;
    uint64_t digits = 0;
    const bool parsed = gp_format_parse(text, length, output) && take_count(&rest, &header) &&
                        take_count(&rest, &digits) && digits <= GP_MAX_DIGITS;
    output->header = header != 0;
    output->digits = (int)digits;
    return parsed;
}

static bool starts_with(const char *line, const char *word, const char **rest)
{
    const bool does = strncmp(line, word, strlen(word)) == 0;
    *rest = does ? line + strlen(word) : line;
    return does;
}

/* Names the first line of the piece's job that `job` lacks. */
static int check_job(const struct merger *merger, const struct gp_buffer *job, bool whole)
{
    const char *have = merger->piece.job.length ? merger->piece.job.bytes : "";
    const char *want = job->bytes;
    while (*want && strncmp(have, want, strcspn(want, "\n") + 1) == 0) {
        have += strcspn(have, "\n") + 1;
        want += strcspn(want, "\n") + 1;
    }
    if (!*want && (!whole || !*have)) {
        return GP_OK;
    }
    const struct gp_quoted had = gp_quote(have, strcspn(have, "\n"));
    const struct gp_quoted wanted = gp_quote(want, strcspn(want, "\n"));
    if (!whole) {
        return GP_FAIL("is of another tool or version of its sampler: it has %s, not %s", had.text,
                       wanted.text);
    }
    return GP_FAIL("is of another job: it has %s, and %s:%" PRIu64 " has %s", had.text,
                   merger->first.file, merger->first.line, wanted.text);
}

static int adopt_first(struct merger *merger)
{
    const struct piece *piece = &merger->piece;
    merger->first = piece->origin;
    merger->shard_count = piece->shard.count;
    merger->merged->output = piece->output;
    gp_buffer_append(&merger->merged->job, piece->job.bytes, piece->job.length);
    GP_TRY(merger->merged->job.status);
    return GP_ALLOCATE(merger->shards, (size_t)piece->shard.count + 1);
}

static int complete_job(struct gp_buffer *job, const struct gp_buffer *fuller)
{
    if (job->length < fuller->length && memcmp(job->bytes, fuller->bytes, job->length) == 0) {
        gp_buffer_append(job, fuller->bytes + job->length, fuller->length - job->length);
    }
    return job->status;
}

/* An empty input tells nothing of its columns, and so agrees with any. */
static int complete_empty_job(struct merger *merger)
{
    struct piece *piece = &merger->piece;
    if (merger->merged->sum_count == piece->sums_before) {
        GP_TRY(complete_job(&piece->job, &merger->merged->job));
    }
    return piece->sums_before == 0 ? complete_job(&merger->merged->job, &piece->job) : GP_OK;
}

static int finish_piece(struct merger *merger)
{
    struct piece *piece = &merger->piece;
    GP_TRY(piece->job.status);
    GP_TRY(check_job(merger, &merger->expected.job, false));
    if (!merger->shards) {
        GP_TRY(adopt_first(merger));
    }
    if (piece->shard.count == 0) {
        GP_TRY(complete_empty_job(merger));
    }
    GP_TRY(check_job(merger, &merger->merged->job, true));
    if (piece->shard.count != merger->shard_count) {
        return GP_FAIL("is of another job: %s:%" PRIu64 " is one of %" PRIu32 " shards",
                       merger->first.file, merger->first.line, merger->shard_count);
    }
    struct origin *seen = &merger->shards[piece->shard.index];
    if (piece->shard.count > 0 && seen->file) {
        return GP_FAIL("is repeated: it stands at %s:%" PRIu64 " too", seen->file, seen->line);
    }
    *seen = piece->origin;
    /* Shard 1 alone may have been asked for a header. */
    merger->merged->output = piece->shard.index == 1 ? piece->output : merger->merged->output;
    if (merger->merged->sum_count > 2 * merger->sums_when_sorted) {
        add_up_sums(merger->merged);
        merger->sums_when_sorted = merger->merged->sum_count;
    }
    piece->origin.line = 0;
    return merger->merged->status;
}

static int take_entry(struct merger *merger, const char *line)
{
    struct piece *piece = &merger->piece;
    const char *rest = NULL;
    uint64_t first = 0;
    uint64_t second = 0;
    bool sound = strchr(line, '\t') != NULL;
    if (strstr(line, GP_PARTIAL_MAGIC)) {
        return GP_FAIL("is cut short");
    }
    if (starts_with(line, "end\t", &rest)) {
        return take_count(&rest, &first) && first == piece->digest
                   ? finish_piece(merger)
                   : GP_FAIL("is cut short or damaged: its checksum is wrong");
    }
    if (starts_with(line, "sum\t", &rest)) {
        sound = take_count(&rest, &first) && take_count(&rest, &second);
        gp_partial_add(merger->merged, first, &second, 1);
    } else if (starts_with(line, "shard\t", &rest)) {
        sound = strchr(rest, '/') && gp_shard_parse(rest, &piece->shard) == GP_OK;
    } else if (starts_with(line, "output\t", &rest)) {
        sound = take_output(rest, &piece->output);
    } else {
        gp_buffer_print(&piece->job, "%s\n", line);
    }
    return sound ? GP_OK : GP_FAIL("is cut short or damaged at %s", gp_quote_string(line).text);
}

static int start_piece(struct piece *piece, const struct gp_lines *lines, const char *line)
{
    const char *rest = NULL;
    uint64_t version = 0;
    if (!starts_with(line, GP_PARTIAL_MAGIC, &rest) || !take_count(&rest, &version)) {
        return GP_FAIL("%s:%" PRIu64 ": %s does not start a partial", lines->name, lines->number,
                       gp_quote_string(line).text);
    }
    if (version != GP_PARTIAL_VERSION) {
        return GP_FAIL("%s:%" PRIu64 ": the partial has format %" PRIu64
                       ", and this gptools reads %d",
                       lines->name, lines->number, version, GP_PARTIAL_VERSION);
    }
    *piece = (struct piece){.origin = {lines->name, lines->number}, .job = piece->job};
    piece->job.length = 0;
    return GP_OK;
}

/* Puts the piece's name before the message. */
static int refuse_piece(const struct piece *piece)
{
    if (piece->shard.count == 0) {
        return GP_FAIL("%s:%" PRIu64 ": the partial %s", piece->origin.file, piece->origin.line,
                       gp_message());
    }
    return GP_FAIL("%s:%" PRIu64 ": shard %" PRIu32 "/%" PRIu32 " %s", piece->origin.file,
                   piece->origin.line, piece->shard.index, piece->shard.count, gp_message());
}

static int read_file(struct merger *merger, struct gp_lines *lines, const char *path)
{
    struct piece *piece = &merger->piece;
    GP_TRY(gp_lines_open(lines, path));
    for (;;) {
        char *line = NULL;
        GP_TRY(gp_lines_next(lines, &line));
        if (!line) {
            break;
        }
        if (piece->origin.line == 0 && !*line) {
            continue;
        }
        if (piece->origin.line == 0) {
            GP_TRY(start_piece(piece, lines, line));
            piece->sums_before = merger->merged->sum_count;
        } else if (take_entry(merger, line) != GP_OK) {
            return refuse_piece(piece);
        }
        piece->digest = gp_digest(gp_digest(piece->digest, line, strlen(line)), "\n", 1);
    }
    if (piece->origin.line != 0) {
        gp_set_message("is cut short");
        return refuse_piece(piece);
    }
    /* With no indices, this is the only sign of a run that was killed. */
    if (lines->number == 0 && !merger->empty_file) {
        merger->empty_file = lines->name;
    }
    return GP_OK;
}

static int check_complete(const struct merger *merger)
{
    enum { LISTED = 20 };
    uint32_t missing = 0;
    gp_set_message("%s", "");
    for (uint32_t index = 1; index <= merger->shard_count; index++) {
        if (!merger->shards[index].file && ++missing <= LISTED) {
            gp_set_message("%s%s%" PRIu32 "/%" PRIu32, gp_message(), missing > 1 ? ", " : "", index,
                           merger->shard_count);
        }
    }
    if (missing == 1) {
        return GP_FAIL("shard %s is missing", gp_message());
    }
    if (missing > 1) {
        return GP_FAIL("%" PRIu32 " shards are missing: %s%s", missing, gp_message(),
                       missing > LISTED ? ", ..." : "");
    }
    if (merger->empty_file && merger->shard_count == 0) {
        return GP_FAIL("%s: there is no partial in it", merger->empty_file);
    }
    return merger->shards ? GP_OK : GP_FAIL("there are no partials to merge");
}

static int merge_files(struct merger *merger, const struct gp_strings *paths)
{
    GP_TRY(merger->expected.job.status);
    for (size_t index = 0; index < paths->count || index == 0; index++) {
        struct gp_lines lines;
        const int status = read_file(merger, &lines, paths->count ? paths->items[index] : "-");
        gp_lines_close(&lines);
        GP_TRY(status);
    }
    add_up_sums(merger->merged);
    return check_complete(merger);
}

int gp_partial_merge(struct gp_partial *merged, const char *tool, int sampler,
                     const struct gp_common_options *common)
{
    *merged = (struct gp_partial){0};
    struct merger merger = {.merged = merged, .expected = gp_partial_start(tool, sampler, common)};
    const int status = merge_files(&merger, &common->operands);
    if (common->has_output_format) {
        merged->output.format = common->output.format;
        merged->output.raw = common->output.raw;
    }
    merged->output.header |= common->output.header;
    merged->output.digits = common->output.digits ? common->output.digits : merged->output.digits;
    gp_partial_free(&merger.expected);
    gp_buffer_free(&merger.piece.job);
    free(merger.shards);
    return status;
}
