/* gpfit: the maximum-likelihood fit of a binned model, with its errors, impacts and profile. */
#include "lib/base/log.h"
#include "lib/cli/model_options.h"
#include "lib/device/device.h"
#include "lib/io/report.h"
#include "lib/jobs/fit/job.h"
#include "lib/stats/histogram/histogram.h"

#include <stdlib.h>

static struct gp_fit_request request = {.strength = NAN};

static int parse_scan(const struct gp_option *option, const char *text)
{
    (void)option;
    free(request.scan);
    request.scan = NULL;
    request.view = GP_FIT_SCAN;
    return gp_parse_grid(text, 0, GP_EVEN_EDGES, &request.scan, &request.scan_count);
}

/* clang-format off */
static const struct gp_option options[] = {
    {0, "print", GP_FIT_VIEW_NAMES, "what to print (default: parameters)",
        .parse = gp_option_choice, .target = &request.view},
    {0, "scan", "LO:HI:POINTS", "print the profile likelihood at these strengths",
        .parse = parse_scan},
    {0, "mu", "X", "hold the signal strength there",
        .parse = gp_option_real, .target = &request.strength, .lowest = -INFINITY, .highest = INFINITY},
    {0, "cl", "C", "the level of the report's interval (default: 0.683)",
        .parse = gp_option_real, .target = &request.confidence, .lowest = 0.01, .highest = 1 - 1e-12},
    GP_MODEL_OPTIONS,
};
/* clang-format on */

static int check_options(const struct gp_command *command)
{
    GP_TRY(gp_refuse_together(command, "scan", "print mu cl"));
    GP_TRY(gp_refuse_together(command, "cl", "mu"));
    if (gp_given(command, "cl") && request.view != GP_FIT_REPORT) {
        return GP_FAIL_USAGE("--cl needs --print report");
    }
    if (gp_given(command, "mu") && request.view == GP_FIT_IMPACTS) {
        return GP_FAIL_USAGE("--mu holds the strength, so nothing has an impact on it");
    }
    return request.view == GP_FIT_REPORT ? gp_report_check(&request.output)
                                         : gp_writer_check_format(&request.output);
}

/* A GPU that was asked for must be there, as for every tool. */
static int check_device(void)
{
    bool was_gpu_asked_for = false;
    GP_TRY(gp_device_choose(&(struct gp_cost){0}, &was_gpu_asked_for));
    if (was_gpu_asked_for) {
        gp_note("the fits run on the CPU, whatever the device");
    }
    return GP_OK;
}

static int fit_model(struct gp_model_source *source, struct gp_likelihood *model)
{
    const struct gp_patch_list *patches = gp_model_source_patches(source);
    if (patches->count > 0) {
        return GP_FAIL_USAGE("%s is a patch set: pick a patch, such as %s, with --patch-name",
                             gp_model_options.patch, gp_quote_string(patches->names[0]).text);
    }
    GP_TRY(gp_model_source_build(source, 0, model));
    return gp_fit_run(model, &request);
}

static int run(const struct gp_command *command)
{
    request.output = command->common.output;
    GP_TRY(check_options(command));
    GP_TRY(check_device());
    struct gp_model_source *source = NULL;
    struct gp_likelihood model = {0};
    int status = gp_model_options_open(command, &source);
    if (status == GP_OK) {
        status = fit_model(source, &model);
    }
    gp_likelihood_free(&model);
    gp_model_source_close(source);
    return status;
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "gpfit",
        "usage: gpfit -m MODEL [OPTION]... [FILE]\n"
        "       gpfit -b COUNTS -s COUNTS [OPTION]... [FILE]...\n"
        "Fits a binned likelihood, and prints rows: name value error pull constraint.\n",
        "  gpfit -m workspace.json --print impacts\n"
        "  gpfit -m datacard.txt --scan 0:3:31\n"
        "  gpfit -c obs -b @bkg -s @sig --bkg-err @err --print report table.csv\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
