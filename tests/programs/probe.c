/* Chooses a device for a job of a given cost, so that tests can see the choice. */
#include "lib/cli/tool.h"
#include "lib/device/device.h"

#include <math.h>

static struct gp_cost cost;

static const struct gp_option options[] = {
    {0, "cpu-seconds", "S", "the job's cost", .parse = gp_option_real, .target = &cost.cpu_seconds,
     .highest = INFINITY},
};

static int run(const struct gp_command *command)
{
    bool use_gpu = false;
    (void)command;
    return gp_device_choose(&cost, &use_gpu);
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "probe", "usage: probe\n", "", options, GP_COUNT_OF(options), 0, run};
    return gp_tool_main(&tool, argument_count, arguments);
}
