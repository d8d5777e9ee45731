/* Reads partials and adds them up, refusing any set that is not exactly one run's. */
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/lines.h"
#include "lib/io/shard/partial.h"

#include <inttypes.h>
#include <string.h>

struct location {
    const char *file;
    uint64_t line;
};

/* The partial being read. */
struct input_partial {
    struct location location; /* line 0 between partials */
    struct gp_buffer job;
    struct gp_output_options output;
    struct gp_shard shard;
    uint32_t digest;
    size_t sums_before; /* in the merged partial */
};

struct merger {
    struct gp_partial *merged;
    struct gp_partial expected; /* the tool and sampler lines */
    struct input_partial current;
    struct location first;
    uint32_t shard_count;
    struct location *shards; /* where each shard number was seen */
    size_t sums_when_sorted;
    const char *empty_file;
};

static int compare_sums(const void *left, const void *right)
{
    const uint64_t left_index = ((const struct gp_sum *)left)->index;
    const uint64_t right_index = ((const struct gp_sum *)right)->index;
    return (left_index > right_index) - (left_index < right_index);
}

static void combine_equal_indices(struct gp_partial *partial)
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

/* Parses the next tab-separated field of a line as a count. */
static bool parse_count_field(const char **text, uint64_t *count)
{
    const size_t length = strcspn(*text, "\t");
    const bool parsed = gp_parse_count(*text, length, count);
    *text += length + ((*text)[length] == '\t');
    return parsed;
}

static bool parse_output_line(const char *text, struct gp_output_options *output)
{
    const size_t length = strcspn(text, "\t");
    const char *rest = text + length + (text[length] == '\t');
    uint64_t header = 0;
    uint64_t digits = 0;
    const bool parsed = gp_format_parse(text, length, output) &&
                        parse_count_field(&rest, &header) && parse_count_field(&rest, &digits) &&
                        digits <= GP_MAX_DIGITS;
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

/* Compares the current partial's job description with `job`, or with only as many lines as `job`
 * has unless `is_whole_job`. The message quotes the first line that differs. */
static int check_job(const struct merger *merger, const struct gp_buffer *job, bool is_whole_job)
{
    const char *have = merger->current.job.length ? merger->current.job.bytes : "";
    const char *want = job->bytes;
    while (*want && strncmp(have, want, strcspn(want, "\n") + 1) == 0) {
        have += strcspn(have, "\n") + 1;
        want += strcspn(want, "\n") + 1;
    }
    if (!*want && (!is_whole_job || !*have)) {
        return GP_OK;
    }
    const struct gp_quoted had = gp_quote(have, strcspn(have, "\n"));
    const struct gp_quoted wanted = gp_quote(want, strcspn(want, "\n"));
    if (!is_whole_job) {
        return GP_FAIL("is of another tool or version of its sampler: it has %s, not %s", had.text,
                       wanted.text);
    }
    return GP_FAIL("is of another job: it has %s, and %s:%" PRIu64 " has %s", had.text,
                   merger->first.file, merger->first.line, wanted.text);
}

static int use_as_reference(struct merger *merger)
{
    const struct input_partial *current = &merger->current;
    merger->first = current->location;
    merger->shard_count = current->shard.count;
    merger->merged->output = current->output;
    gp_buffer_append(&merger->merged->job, current->job.bytes, current->job.length);
    GP_TRY(merger->merged->job.status);
    return GP_ALLOCATE(merger->shards, (size_t)current->shard.count + 1);
}

static int extend_job(struct gp_buffer *job, const struct gp_buffer *longer)
{
    if (job->length < longer->length && memcmp(job->bytes, longer->bytes, job->length) == 0) {
        gp_buffer_append(job, longer->bytes + job->length, longer->length - job->length);
    }
    return job->status;
}

/* A partial made from an empty input lacks the lines that describe its columns. It is given those
 * of the other side, so that it merges with any. */
static int complete_empty_job(struct merger *merger)
{
    struct input_partial *current = &merger->current;
    if (merger->merged->sum_count == current->sums_before) {
        GP_TRY(extend_job(&current->job, &merger->merged->job));
    }
    return current->sums_before == 0 ? extend_job(&merger->merged->job, &current->job) : GP_OK;
}

static int finish_partial(struct merger *merger)
{
    struct input_partial *current = &merger->current;
    GP_TRY(current->job.status);
    GP_TRY(check_job(merger, &merger->expected.job, false));
    if (!merger->shards) {
        GP_TRY(use_as_reference(merger));
    }
    if (current->shard.count == 0) {
        GP_TRY(complete_empty_job(merger));
    }
    GP_TRY(check_job(merger, &merger->merged->job, true));
    if (current->shard.count != merger->shard_count) {
        return GP_FAIL("is of another job: %s:%" PRIu64 " is one of %" PRIu32 " shards",
                       merger->first.file, merger->first.line, merger->shard_count);
    }
    struct location *seen = &merger->shards[current->shard.index];
    if (current->shard.count > 0 && seen->file) {
        return GP_FAIL("is repeated: it stands at %s:%" PRIu64 " too", seen->file, seen->line);
    }
    *seen = current->location;
    /* Shard 1 alone may have been asked for a header. */
    merger->merged->output = current->shard.index == 1 ? current->output : merger->merged->output;
    if (merger->merged->sum_count > 2 * merger->sums_when_sorted) {
        combine_equal_indices(merger->merged);
        merger->sums_when_sorted = merger->merged->sum_count;
    }
    current->location.line = 0;
    return merger->merged->status;
}

static int parse_line(struct merger *merger, const char *line)
{
    struct input_partial *current = &merger->current;
    const char *rest = NULL;
    uint64_t first = 0;
    uint64_t second = 0;
    bool is_valid = strchr(line, '\t') != NULL;
    if (strstr(line, GP_PARTIAL_MAGIC)) {
        return GP_FAIL("is cut short");
    }
    if (starts_with(line, "end\t", &rest)) {
        return parse_count_field(&rest, &first) && first == current->digest
                   ? finish_partial(merger)
                   : GP_FAIL("is cut short or damaged: its checksum is wrong");
    }
    if (starts_with(line, "sum\t", &rest)) {
        is_valid = parse_count_field(&rest, &first) && parse_count_field(&rest, &second);
        gp_partial_add(merger->merged, first, &second, 1);
    } else if (starts_with(line, "shard\t", &rest)) {
        is_valid = gp_shard_parse(rest, &current->shard) == GP_OK;
    } else if (starts_with(line, "output\t", &rest)) {
        is_valid = parse_output_line(rest, &current->output);
    } else {
        gp_buffer_print(&current->job, "%s\n", line);
    }
    return is_valid ? GP_OK : GP_FAIL("is cut short or damaged at %s", gp_quote_string(line).text);
}

static int start_partial(struct input_partial *current, const struct gp_lines *lines,
                         const char *line)
{
    const char *rest = NULL;
    uint64_t version = 0;
    if (!starts_with(line, GP_PARTIAL_MAGIC, &rest) || !parse_count_field(&rest, &version)) {
        return GP_FAIL("%s:%" PRIu64 ": %s does not start a partial", lines->name, lines->number,
                       gp_quote_string(line).text);
    }
    if (version != GP_PARTIAL_VERSION) {
        return GP_FAIL("%s:%" PRIu64 ": the partial has format %" PRIu64
                       ", and this gptools reads %d",
                       lines->name, lines->number, version, GP_PARTIAL_VERSION);
    }
    *current =
        (struct input_partial){.location = {lines->name, lines->number}, .job = current->job};
    current->job.length = 0;
    return GP_OK;
}

/* Puts the partial's file, line and shard before the message. */
static int refuse_partial(const struct input_partial *current)
{
    if (current->shard.count == 0) {
        return GP_FAIL("%s:%" PRIu64 ": the partial %s", current->location.file,
                       current->location.line, gp_message());
    }
    return GP_FAIL("%s:%" PRIu64 ": shard %" PRIu32 "/%" PRIu32 " %s", current->location.file,
                   current->location.line, current->shard.index, current->shard.count,
                   gp_message());
}

static int read_file(struct merger *merger, const char *path)
{
    struct input_partial *current = &merger->current;
    GP_SCOPED(gp_lines_close) struct gp_lines lines = {0};
    GP_TRY(gp_lines_open(&lines, path));
    for (;;) {
        char *line = NULL;
        GP_TRY(gp_lines_next(&lines, &line));
        if (!line) {
            break;
        }
        if (current->location.line == 0 && !*line) {
            continue;
        }
        if (current->location.line == 0) {
            GP_TRY(start_partial(current, &lines, line));
            current->sums_before = merger->merged->sum_count;
        } else if (parse_line(merger, line) != GP_OK) {
            return refuse_partial(current);
        }
        current->digest = gp_digest(gp_digest(current->digest, line, strlen(line)), "\n", 1);
    }
    if (current->location.line != 0) {
        gp_set_message("is cut short");
        return refuse_partial(current);
    }
    /* Where partials have no shard numbers, an empty file is the only sign of a killed run. */
    if (lines.number == 0 && !merger->empty_file) {
        merger->empty_file = lines.name;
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
        GP_TRY(read_file(merger, paths->count ? paths->items[index] : "-"));
    }
    combine_equal_indices(merger->merged);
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
    gp_buffer_free(&merger.current.job);
    free(merger.shards);
    return status;
}
