/* gpquantile: quantiles and equal-count bin edges. */
#include "lib/base/numbers/parse.h"
#include "lib/cli/tool.h"
#include "lib/jobs/quantile/job.h"
#include "lib/jobs/quantile/sketch.h"

static struct gp_quantile_options settings = {.probabilities = "0,0.25,0.5,0.75,1",
                                              .query.type = 7};
static uint64_t bins;
static enum { SKIP, ERROR } missing;

static int parse_probabilities(const struct gp_option *option, const char *text)
{
    settings.probabilities = text;
    return gp_query_parse(option->target, text);
}

static int parse_level(const struct gp_option *option, const char *text)
{
    return gp_query_parse_level(option->target, text);
}

/* 1 to 9, or numpy's name for one of them. */
static int parse_type(const struct gp_option *option, const char *text)
{
    int *type = option->target;
    static const char names[] =
        "inverted_cdf|averaged_inverted_cdf|closest_observation|interpolated_inverted_cdf|hazen|"
        "weibull|linear|median_unbiased|normal_unbiased";
    if (text[0] >= '1' && text[0] <= '9' && !text[1]) {
        *type = text[0] - '0';
        return GP_OK;
    }
    if (gp_parse_choice(names, text, type) != GP_OK) {
        return GP_FAIL_USAGE("%s is not 1 to 9, or one of %s", gp_quote_string(text).text, names);
    }
    ++*type;
    return GP_OK;
}

/* Bytes, or with K, M, G or T powers of 1024, as 2G and 2GiB, or of 1000, as 2GB. */
static int parse_size(const struct gp_option *option, const char *text)
{
    static const char prefixes[] = "kmgt";
    const size_t length = strcspn(text, "kmgtKMGTB");
    const char *prefix = text[length] ? strchr(prefixes, text[length] | 0x20) : NULL;
    const char *unit = text + length + (prefix != NULL);
    const bool is_decimal = gp_is_word(unit, strlen(unit), "B");
    double size = 0;
    if (gp_parse_real(text, length, '.', &size) == GP_PARSED_NUMBER && prefix) {
        size *= pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
    }
    if (!(size >= 1 && size < 0x1p63) ||
        (*unit && !is_decimal && !gp_is_word(unit, strlen(unit), "iB"))) {
        return GP_FAIL_USAGE("%s is not a size such as 500M or 2G", gp_quote_string(text).text);
    }
    *(uint64_t *)option->target = (uint64_t)size;
    return GP_OK;
}

static const struct gp_option options[] = {
    {'p', "probs", "LIST", "such as 0.5,99.9% (default: 0,0.25,0.5,0.75,1)",
     .parse = parse_probabilities, .target = &settings.query},
    {'t', "type", "TYPE", "definition 1 to 9, or numpy's name (default: 7)", .parse = parse_type,
     .target = &settings.query.type},
    {0, "with-count", NULL, "follow each value by how many it came from", .parse = gp_option_flag,
     .target = &settings.with_count},
    {0, "ci", "LEVEL", "follow each value by its confidence interval", .parse = parse_level,
     .target = &settings.query},
    {0, "bare", NULL, "print the values alone", .parse = gp_option_flag, .target = &settings.bare},
    {0, "bins", "B", "print the upper edges of B bins of equal counts", .parse = gp_option_count,
     .target = &bins, .lowest = 1, .highest = GP_MAX_EDGES},
    {0, "apply", "EDGES", "replace each value by the number of its bin", .parse = gp_option_string,
     .target = &settings.edges_path},
    {'w', "weights", "COL", "weigh each row by that column", .parse = gp_option_string,
     .target = &settings.weights},
    {0, "counts", "COL", "take each row that many times", .parse = gp_option_string,
     .target = &settings.weights},
    {'g', "group", "LIST", "answer for each set of keys in those columns",
     .parse = gp_option_string, .target = &settings.key},
    {0, "every", "N", "answer for each block of N rows", .parse = gp_option_count,
     .target = &settings.every, .lowest = 1, .highest = INFINITY},
    {0, "missing", "skip|error", "what to do with missing values (default: skip)",
     .parse = gp_option_choice, .target = &missing},
    {0, "memory", "SIZE", "stay exact within SIZE, such as 2G, using $TMPDIR", .parse = parse_size,
     .target = &settings.memory},
    {0, "approx", "EPS", "allow a relative error, and use constant memory", .parse = gp_option_real,
     .target = &settings.approximation, .lowest = GP_MIN_APPROXIMATION, .highest = 1},
    {0, "partial", NULL, "write the sketch of --approx, for --merge", .parse = gp_option_flag,
     .target = &settings.partial},
};

static int check_options(const struct gp_command *command)
{
    GP_TRY(gp_refuse_together(
        command, "merge",
        "apply weights counts group every missing memory approx " GP_INPUT_OPTIONS));
    GP_TRY(gp_refuse_together(
        command, "apply", "probs type bare bins weights counts group every memory approx partial"));
    GP_TRY(gp_refuse_together(command, "bins", "probs type"));
    GP_TRY(gp_refuse_together(command, "with-count", "bins apply"));
    GP_TRY(gp_refuse_together(command, "ci", "bins apply weights"));
    GP_TRY(gp_refuse_together(command, "weights", "counts approx"));
    GP_TRY(gp_refuse_together(command, "approx", "memory"));
    GP_TRY(gp_refuse_together(command, "partial", "group every"));
    if (gp_given(command, "weights") && gp_given(command, "type") && settings.query.type != 1) {
        return GP_FAIL_USAGE("--weights has only --type 1; --counts takes any");
    }
    GP_TRY(gp_writer_check_format(&command->common.output));
    if (settings.edges_path && strcmp(settings.edges_path, "-") == 0 &&
        gp_reads_stdin(command->common.operands)) {
        return GP_FAIL_USAGE("--apply: the edges and the rows cannot both come from stdin");
    }
    return gp_require_with(command, "partial", "approx merge");
}

static int run(const struct gp_command *command)
{
    GP_TRY(check_options(command));
    settings.refuses_missing = missing == ERROR;
    settings.query.by_weight = gp_given(command, "weights");
    settings.has_type = gp_given(command, "type");
    settings.has_probabilities_or_bins = gp_given(command, "probs bins");
    if (bins) {
        settings.query.count = bins;
    } else if (!settings.query.probabilities) {
        GP_TRY(gp_query_parse(&settings.query, settings.probabilities));
    }
    return command->merge ? gp_quantile_merge(&settings, &command->common)
                          : gp_quantile_run(&settings, &command->common);
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "gpquantile",
        "usage: gpquantile [OPTION]... [FILE]...\n"
        "Prints rows of a probability and the exact quantile of each numeric column.\n",
        "  gpquantile -p 0.5,0.9,99.9% -c latency -g host log.csv.gz\n"
        "  gpquantile --bins 256 -I f32:28 < features.bin > edges.tsv\n"
        "  tail -f times.log | gpquantile --every 1000 -p 0.99\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS | GP_OFFERS_MERGE,
        run};
    const int status = gp_tool_main(&tool, argument_count, arguments);
    gp_query_free(&settings.query);
    return status;
}
