/* gpquantile: quantiles and equal-count bin edges. */
#include "lib/base/numbers/parse.h"
#include "lib/jobs/quantile/job.h"
#include "lib/jobs/quantile/sketch.h"

static struct gp_quantile_options settings = {.probabilities = "0,0.25,0.5,0.75,1",
                                              .query.type = 7};
static uint64_t bins;
static const char *edges;
static enum { SKIP, ERROR } missing;

static int parse_probabilities(const struct gp_option *option, const char *text)
{
    settings.probabilities = text;
    return gp_query_parse(option->target, text);
}

static int parse_type(const struct gp_option *option, const char *text)
{
    return gp_query_parse_type(text, option->target);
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
    {0, "bare", NULL, "print the values alone", .parse = gp_option_flag, .target = &settings.bare},
    {0, "bins", "B", "print the upper edges of B bins of equal counts", .parse = gp_option_count,
     .target = &bins, .lowest = 1, .highest = GP_MAX_EDGES},
    {0, "apply", "EDGES", "replace each value by the number of its bin", .parse = gp_option_string,
     .target = &edges},
    {'w', "weights", "COL", "weigh each row by that column", .parse = gp_option_string,
     .target = &settings.weights},
    {0, "counts", "COL", "take each row that many times", .parse = gp_option_string,
     .target = &settings.weights},
    {'g', "group", "COL", "answer for each key in that column", .parse = gp_option_string,
     .target = &settings.key},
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
    GP_TRY(gp_refuse_together(command, "merge",
                              "apply weights counts group every missing memory approx "
                              "columns in delimiter decimal-comma skip-lines no-header"));
    GP_TRY(gp_refuse_together(
        command, "apply", "probs type bare bins weights counts group every memory approx partial"));
    GP_TRY(gp_refuse_together(command, "bins", "probs type"));
    GP_TRY(gp_refuse_together(command, "weights", "counts approx"));
    GP_TRY(gp_refuse_together(command, "approx", "memory"));
    GP_TRY(gp_refuse_together(command, "partial", "group every"));
    if (gp_given(command, "weights") && gp_given(command, "type") && settings.query.type != 1) {
        return GP_FAIL_USAGE("--weights has only --type 1; --counts takes any");
    }
    GP_TRY(gp_writer_check_format(&command->common.output));
    return gp_require_with(command, "partial", "approx merge");
}

static int run(const struct gp_command *command)
{
    GP_TRY(check_options(command));
    settings.refuses_missing = missing == ERROR;
    settings.query.by_weight = gp_given(command, "weights");
    if (bins) {
        settings.query.count = bins;
    } else if (!settings.query.probabilities) {
        GP_TRY(gp_query_parse(&settings.query, settings.probabilities));
    }
    if (edges) {
        return gp_quantile_apply(&settings, edges, command);
    }
    return command->merge ? gp_quantile_merge(&settings, command)
                          : gp_quantile_run(&settings, command);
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
