/* Compiles the walkers' kernel as gplangevin would, with no GPU, and prints the machine code. */
#include "lib/cli/tool.h"
#include "lib/io/files.h"
#include "lib/jobs/walkers/backend.h"

#include <math.h>

static const struct gp_common_options common = {.seed = 1};
static struct gp_walker_options walkers = {
    .common = &common, .time_step = 0.01, .temperature = 1, .mobility = 1, .sigma = -1, .steps = 1};
static uint64_t capability = 90;
static bool is_careful;
static bool as_ptx;

static const struct gp_option options[] = {
    {'U', "potential", "EXPR", "", .parse = gp_option_string, .target = &walkers.potential},
    {0, "vars", "LIST", "", .parse = gp_option_string, .target = &walkers.variables},
    {'P', "param", "NAME=VALUE", "", .parse = gp_option_strings, .target = &walkers.parameters},
    {0, "sigma", "S", "", .parse = gp_option_real, .target = &walkers.sigma, .highest = INFINITY},
    {0, "mean", "EXPR", "", .parse = gp_option_strings, .target = &walkers.means},
    {0, "until", "EXPR", "", .parse = gp_option_string, .target = &walkers.until},
    {0, "cross", "EXPR", "", .parse = gp_option_string, .target = &walkers.cross},
    {'G', "diffusion", "EXPR", "", .parse = gp_option_strings, .target = &walkers.diffusions},
    {0, "mass", "MASS", "", .parse = gp_option_real, .target = &walkers.mass, .highest = INFINITY},
    {0, "wall", "VAR=LO:HI", "", .parse = gp_option_strings, .target = &walkers.walls},
    {0, "periodic", "VAR=LO:HI", "", .parse = gp_option_strings, .target = &walkers.periods},
    {0, "careful", NULL, "", .parse = gp_option_flag, .target = &is_careful},
    {0, "capability", "N", "", .parse = gp_option_count, .target = &capability, .highest = 1000},
    {0, "ptx", NULL, "", .parse = gp_option_flag, .target = &as_ptx},
};

static int compile(struct gp_walker_model *model, struct gp_buffer *text, struct gp_buffer *code)
{
    struct gp_kernel_source source;
    GP_TRY(gp_walker_model_make(model, &walkers));
    GP_TRY(gp_gpu_walkers_source(model, is_careful, text, &source));
    GP_TRY(gp_compile(&source, (int)capability, as_ptx, code));
    return gp_write_stdout(code->bytes, code->length - as_ptx);
}

static int run(const struct gp_command *command)
{
    struct gp_walker_model model;
    struct gp_buffer text = {0};
    struct gp_buffer code = {0};
    GP_TRY(gp_given(command, "potential") ? GP_OK : GP_FAIL_USAGE("give -U"));
    const int status = compile(&model, &text, &code);
    gp_walker_model_free(&model);
    gp_buffer_free(&text);
    gp_buffer_free(&code);
    return status;
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "walk_kernel", "usage: walk_kernel -U EXPR\n", "", options, GP_COUNT_OF(options), 0, run};
    return gp_tool_main(&tool, argument_count, arguments);
}
