/* gphist: the histogram of one or two columns. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/cli/tool.h"
#include "lib/jobs/hist/column.h"

#include <inttypes.h>

#define TOOL "gphist"

enum { SAMPLER_VERSION = 1 };

static struct {
    struct gp_hist_options bins;
    char *bins_text; /* a copy of -b, which the axes point into */
    bool log;
    bool cumulative;
    enum { SKIP, ERROR } missing;
    bool tails;
    bool plot;
    bool partial;
} settings = {.bins = {.axes[0].count = 20, .axis_count = 1}};

static int parse_axis(struct gp_hist_axis *axis, const char *text)
{
    uint64_t count = 0;
    axis->range = strchr(text, ':') ? text : NULL;
    if (!axis->range) {
        GP_TRY(gp_option_count(
            &(struct gp_option){.target = &count, .lowest = 1, .highest = GP_MAX_BINS}, text));
    }
    axis->count = (uint32_t)count;
    return GP_OK;
}

static int parse_bins(const struct gp_option *option, const char *text)
{
    struct gp_hist_options *bins = option->target;
    free(settings.bins_text);
    GP_TRY(gp_copy_text(&settings.bins_text, text, strlen(text)));
    char *y = settings.bins_text;
    const char *x = strsep(&y, ",");
    if (y && strchr(y, ',')) {
        return GP_FAIL_USAGE("%s is not [LO:HI:]BINS, or two of those; --edges takes a list",
                             gp_quote_string(text).text);
    }
    bins->axis_count = y ? 2 : 1;
    GP_TRY(parse_axis(&bins->axes[0], x));
    return y ? parse_axis(&bins->axes[1], y) : GP_OK;
}

static const struct gp_option options[] = {
    {'b', "bins", "[LO:HI:]BINS", "default: 20 that span the data; X,Y for 2-D",
     .parse = parse_bins, .target = &settings.bins},
    {0, "edges", "LIST|FILE", "uneven bins, such as 0,1,5,inf", .parse = gp_option_string,
     .target = &settings.bins.edges},
    {0, "log", NULL, "edges in equal ratios", .parse = gp_option_flag, .target = &settings.log},
    {'w', "weights", "COL", "add up this column instead of counting", .parse = gp_option_string,
     .target = &settings.bins.weights},
    {'g', "group", "LIST", "a histogram for each set of keys in those columns",
     .parse = gp_option_string, .target = &settings.bins.keys},
    {0, "errors", NULL, "add the root of the sum of squared weights", .parse = gp_option_flag,
     .target = &settings.bins.with_errors},
    {0, "cumulative", NULL, "add the share of all that lies below hi", .parse = gp_option_flag,
     .target = &settings.cumulative},
    {0, "missing", "skip|error", "what to do with missing values (default: skip)",
     .parse = gp_option_choice, .target = &settings.missing},
    {0, "tails", NULL, "add rows for the values outside the bins", .parse = gp_option_flag,
     .target = &settings.tails},
    {0, "plot", NULL, "draw bars for the terminal", .parse = gp_option_flag,
     .target = &settings.plot},
    {0, "partial", NULL, "write a partial, for --merge", .parse = gp_option_flag,
     .target = &settings.partial},
};

static int check_options(const struct gp_command *command)
{
    const struct gp_hist_options *bins = &settings.bins;
    GP_TRY(gp_refuse_together(command, "merge",
                              "bins edges log weights group missing " GP_INPUT_OPTIONS));
    GP_TRY(gp_refuse_together(command, "plot", "partial out errors cumulative"));
    GP_TRY(gp_refuse_together(command, "edges", "bins log"));
    GP_TRY(gp_refuse_together(command, "partial", "group"));
    if (settings.partial && gp_hist_spans_data(bins) && !command->merge) {
        return GP_FAIL_USAGE(
            "--partial needs -b LO:HI:BINS or --edges, so that all parts have the same bins");
    }
    if (bins->axis_count == 2 && gp_given(command, "plot cumulative")) {
        return GP_FAIL_USAGE("--plot and --cumulative cannot go with two dimensions");
    }
    if (bins->keys && command->common.output.format > GP_CSV) {
        return GP_FAIL_USAGE("the keys of --group are text, which needs -O tsv or csv");
    }
    if (bins->edges && strcmp(bins->edges, "-") == 0 && gp_reads_stdin(command->common.operands)) {
        return GP_FAIL_USAGE("--edges: the edges and the rows cannot both come from stdin");
    }
    return gp_histogram_check_output(&command->common.output);
}

/* Partials may have asked for these columns already. */
static int add_columns(struct gp_histogram *histogram)
{
    histogram->with_errors |= settings.bins.with_errors;
    histogram->with_cumulative |= settings.cumulative;
    if (histogram->with_errors && histogram->has_weights && !histogram->has_squares) {
        return GP_FAIL("--errors of weights needs partials that were made with it");
    }
    if (histogram->with_cumulative && histogram->y) {
        return GP_FAIL_USAGE("--cumulative cannot go with two dimensions");
    }
    return GP_OK;
}

static int print(struct gp_histogram *histogram, const struct gp_command *command)
{
    GP_TRY(add_columns(histogram));
    const uint64_t missing = gp_histogram_missing(histogram);
    if (missing > 0) {
        gp_note("skipped %" PRIu64 " missing value%s", missing, gp_plural(missing));
    }
    if (settings.partial) {
        struct gp_partial partial = gp_partial_start(TOOL, SAMPLER_VERSION, &command->common);
        return gp_histogram_write_partial(histogram, settings.tails, &partial,
                                          command->common.shard);
    }
    return settings.plot ? gp_histogram_plot(histogram, &command->common.output, settings.tails)
                         : gp_histogram_write(histogram, &command->common.output, settings.tails);
}

/* Takes the output options from the partials, unless they were given with --merge. */
static int merge(struct gp_histogram *histogram, struct gp_command *command)
{
    struct gp_partial merged;
    int status = gp_partial_merge(&merged, TOOL, SAMPLER_VERSION, &command->common);
    if (status == GP_OK) {
        status = gp_histogram_from_partial(histogram, &merged, &settings.tails);
    }
    command->common.output = merged.output;
    gp_partial_free(&merged);
    return status;
}

static int run(const struct gp_command *given)
{
    GP_TRY(check_options(given));
    settings.bins.spacing = settings.log ? GP_GEOMETRIC_EDGES : GP_EVEN_EDGES;
    settings.bins.refuses_missing = settings.missing == ERROR;
    struct gp_command command = *given;
    struct gp_histogram histogram = {0};
    int status = command.merge ? merge(&histogram, &command)
                               : gp_histogram_of_columns(&histogram, &settings.bins,
                                                         gp_main_input(&command.common));
    if (status == GP_OK) {
        status = print(&histogram, &command);
    }
    gp_histogram_free(&histogram);
    return status;
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        TOOL,
        "usage: gphist [OPTION]... [FILE]...\n"
        "Prints the histogram of one column, as rows: lo hi count density.\n"
        "For two, with -b X,Y, the rows are: xlo xhi ylo yhi count density.\n",
        "  gprand normal -n 1e6 | gphist --plot\n"
        "  gphist -c latency -b 0.001:10:40 --log log.csv.gz\n"
        "  gphist -c x,y -b -3:3:60,0:1:20 points.csv\n"
        "  gphist -b 100:160:30 -H < masses.txt | gptoys -b bkg.txt\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS | GP_OFFERS_MERGE,
        run};
    const int status = gp_tool_main(&tool, argument_count, arguments);
    free(settings.bins_text);
    return status;
}
