/* gphist: the histogram of a column. */
#include "lib/base/log.h"
#include "lib/cli/tool.h"
#include "lib/jobs/hist/column.h"

#include <inttypes.h>

#define TOOL "gphist"

enum { SAMPLER_VERSION = 1 };

static struct {
    struct gp_hist_options bins;
    bool log;
    enum { SKIP, ERROR } missing;
    bool tails;
    bool plot;
    bool partial;
} settings = {.bins.count = 20};

static int parse_bins(const struct gp_option *option, const char *text)
{
    struct gp_hist_options *bins = option->target;
    uint64_t count = 0;
    bins->range = strchr(text, ':') ? text : NULL;
    if (!bins->range) {
        GP_TRY(gp_option_count(
            &(struct gp_option){.target = &count, .lowest = 1, .highest = GP_MAX_BINS}, text));
    }
    bins->count = (uint32_t)count;
    return GP_OK;
}

static const struct gp_option options[] = {
    {'b', "bins", "[LO:HI:]BINS", "default: 20 bins that span the data", .parse = parse_bins,
     .target = &settings.bins},
    {0, "log", NULL, "edges in equal ratios", .parse = gp_option_flag, .target = &settings.log},
    {'w', "weights", "COL", "add up this column instead of counting", .parse = gp_option_string,
     .target = &settings.bins.weights},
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
    GP_TRY(gp_refuse_together(command, "merge", "bins log weights missing " GP_INPUT_OPTIONS));
    GP_TRY(gp_refuse_together(command, "plot", "partial out"));
    if (settings.partial && !settings.bins.range && !command->merge) {
        return GP_FAIL_USAGE("--partial needs -b LO:HI:BINS, so that all parts have the same bins");
    }
    return gp_histogram_check_output(&command->common.output);
}

static int print(const struct gp_histogram *histogram, const struct gp_command *command)
{
    const uint64_t missing = histogram->slots[histogram->slot_count - 1];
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
                               : gp_histogram_of_column(&histogram, &settings.bins,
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
        "Prints the histogram of one column, as rows: lo hi count density.\n",
        "  gprand normal -n 1e6 | gphist --plot\n"
        "  gphist -c latency -b 0.001:10:40 --log log.csv.gz\n"
        "  gphist -b 100:160:30 -H < masses.txt | gptoys -b bkg.txt\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS | GP_OFFERS_MERGE,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
