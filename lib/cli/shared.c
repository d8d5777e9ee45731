#include "lib/cli/shared.h"

#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/parallel.h"
#include "lib/cli/launcher.h"

#include <math.h>
#include <string.h>

struct gp_shared_settings gp_shared = {.command.common.shard = {.index = 1}};

static int parse_character(const struct gp_option *option, const char *text, const char *allowed,
                           const char *wanted)
{
    if (strlen(text) != 1 || !strchr(allowed, *text)) {
        return GP_FAIL_USAGE("%s is not %s", gp_quote_string(text).text, wanted);
    }
    *(char *)option->target = *text;
    return GP_OK;
}

static int parse_delimiter(const struct gp_option *option, const char *text)
{
    const bool is_tab = strcmp(text, "\\t") == 0 || strcmp(text, "tab") == 0;
    return parse_character(option, is_tab ? "\t" : text, "\t !$%&'*,/:;<=>?@\\^_`|~",
                           "one character that can part numbers");
}

static int parse_comment(const struct gp_option *option, const char *text)
{
    return parse_character(
        option, strcmp(text, "none") == 0 ? (char[]){GP_NO_COMMENTS, '\0'} : text,
        "\r!#$%&'*/:;<=>?@\\^_`|~", "none, or one character that can start a comment");
}

static int parse_thousands(const struct gp_option *option, const char *text)
{
    const bool is_blank = strcmp(text, "\u00a0") == 0 || strcmp(text, "\u202f") == 0;
    return parse_character(option, is_blank ? " " : text, ",.' ",
                           "a comma, a point, an apostrophe or a blank");
}

static int parse_input_format(const struct gp_option *option, const char *text)
{
    struct gp_input_options *input = option->target;
    const size_t length = strcspn(text, ":");
    uint64_t columns = 1;
    struct gp_output_options format = {0};
    if (strcmp(text, "text") != 0 && !(gp_format_parse(text, length, &format) && format.raw.size)) {
        return GP_FAIL_USAGE("%s is not text or one of " GP_RAW_TYPE_NAMES,
                             gp_quote_string(text).text);
    }
    if (text[length] && (!gp_parse_count(text + length + 1, strlen(text + length + 1), &columns) ||
                         columns < 1 || columns > GP_MAX_COLUMNS)) {
        return GP_FAIL_USAGE("%s: a row has from 1 to %d columns", gp_quote_string(text).text,
                             GP_MAX_COLUMNS);
    }
    input->raw = format.raw;
    input->raw_columns = (size_t)columns;
    return GP_OK;
}

static int parse_output_format(const struct gp_option *option, const char *text)
{
    if (!gp_format_parse(text, strlen(text), option->target)) {
        return GP_FAIL_USAGE("%s is not one of tsv, csv, json, npy, " GP_RAW_TYPE_NAMES,
                             gp_quote_string(text).text);
    }
    return GP_OK;
}

static int parse_digits(const struct gp_option *option, const char *text)
{
    uint64_t digits = 0;
    GP_TRY(gp_option_count(
        &(struct gp_option){.target = &digits, .lowest = 1, .highest = GP_MAX_DIGITS}, text));
    *(int *)option->target = (int)digits;
    return GP_OK;
}

static int parse_shard(const struct gp_option *option, const char *text)
{
    gp_shared.shard_doubt = NULL;
    return strcmp(text, "env") == 0 || strncmp(text, "env/", 4) == 0
               ? gp_shard_from_launcher(text, option->target, &gp_shared.shard_doubt)
               : gp_shard_parse(text, option->target);
}

/* clang-format off */
static const struct {
    unsigned group; /* 0 for every tool */
    struct gp_option option;
} shared_options[] = {
    {GP_OFFERS_COLUMNS, {'c', "columns", "LIST", "input columns: numbers from 1, ranges or names",
        .parse = gp_option_string, .target = &gp_shared.command.common.input.columns}},
    {GP_OFFERS_INPUT, {'d', "delimiter", "C", "what parts the columns; ' ' is runs of blanks",
        .parse = parse_delimiter, .target = &gp_shared.command.common.input.delimiter}},
    {GP_OFFERS_INPUT, {0, "decimal-comma", NULL, "1,5 is one and a half",
        .parse = gp_option_flag, .target = &gp_shared.command.common.input.decimal_comma}},
    {GP_OFFERS_INPUT, {0, "thousands", "C", "C groups digits by threes: , . ' or a blank",
        .parse = parse_thousands, .target = &gp_shared.command.common.input.thousands}},
    {GP_OFFERS_INPUT, {0, "na", "LIST", "more marks of a missing value",
        .parse = gp_option_string, .target = &gp_shared.command.common.input.missing_marks}},
    {GP_OFFERS_INPUT, {0, "comment", "C|none", "what starts a comment (default: #)",
        .parse = parse_comment, .target = &gp_shared.command.common.input.comment}},
    {GP_OFFERS_INPUT, {0, "ragged", NULL, "what a short row lacks is missing",
        .parse = gp_option_flag, .target = &gp_shared.command.common.input.ragged}},
    {GP_OFFERS_INPUT, {0, "skip-lines", "N", "pass over the first N lines of each file",
        .parse = gp_option_count, .target = &gp_shared.command.common.input.skip_lines, .highest = INFINITY}},
    {GP_OFFERS_INPUT, {0, "has-header", NULL, "the first row is the header",
        .parse = gp_option_flag, .target = &gp_shared.command.common.input.has_header}},
    {GP_OFFERS_INPUT, {0, "no-header", NULL, "the first row is data",
        .parse = gp_option_flag, .target = &gp_shared.command.common.input.no_header}},
    {GP_OFFERS_INPUT, {'I', "in", "FORMAT", "text, or raw f64 f32 i64 i32 u32 u8 with :COLUMNS",
        .parse = parse_input_format, .target = &gp_shared.command.common.input}},
    {GP_OFFERS_OUTPUT, {'O', "out", "FORMAT", "tsv, csv, npy, a raw type, or json for a report",
        .parse = parse_output_format, .target = &gp_shared.command.common.output}},
    {GP_OFFERS_OUTPUT, {'H', "header", NULL, "start with the column names",
        .parse = gp_option_flag, .target = &gp_shared.command.common.output.header}},
    {GP_OFFERS_DIGITS, {0, "digits", "N", "significant digits (default: as many as are exact)",
        .parse = parse_digits, .target = &gp_shared.command.common.output.digits}},
    {GP_OFFERS_SEED, {'S', "seed", "N", "64-bit seed (default: a fresh one)",
        .parse = gp_option_count, .target = &gp_shared.command.common.seed, .highest = INFINITY}},
    {GP_OFFERS_SHARD, {0, "shard", "I/N|env[/N]", "do part I of N of the work",
        .parse = parse_shard, .target = &gp_shared.command.common.shard}},
    {GP_OFFERS_MERGE, {0, "merge", NULL, "read partials and print the whole result",
        .parse = gp_option_flag, .target = &gp_shared.command.merge}},
    {0, {'D', "device", "auto|cpu|gpu[:N]", "default: $GPTOOLS_DEVICE, else auto",
        .parse = gp_option_string, .target = &gp_shared.device}},
    {0, {'j', "threads", "N", "default: the CPUs this process may use",
        .parse = gp_option_count, .target = &gp_shared.threads, .lowest = 1, .highest = GP_MAX_THREADS}},
    {0, {'v', "verbose", NULL, "tell the device, the seed and the timings",
        .parse = gp_option_flag, .target = &gp_shared.verbose}},
    {0, {'q', "quiet", NULL, "no notes and no progress",
        .parse = gp_option_flag, .target = &gp_shared.quiet}},
    {0, {'h', "help", NULL, "show this help",
        .parse = gp_option_flag, .target = &gp_shared.help}},
    {0, {'V', "version", NULL, "show the version and the back ends",
        .parse = gp_option_flag, .target = &gp_shared.version}},
};
/* clang-format on */

const struct gp_option *gp_tool_option(const struct gp_tool *tool, size_t index)
{
    if (index < tool->option_count) {
        return &tool->options[index];
    }
    index -= tool->option_count;
    for (size_t shared = 0; shared < GP_COUNT_OF(shared_options); shared++) {
        const unsigned group = shared_options[shared].group;
        if ((group & tool->offers) == group && index-- == 0) {
            return &shared_options[shared].option;
        }
    }
    return NULL;
}
