#include "lib/cli/options.h"

#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/status.h"

#include <math.h>
#include <string.h>

int gp_option_flag(const struct gp_option *option, const char *text)
{
    (void)text;
    *(bool *)option->target = true;
    return GP_OK;
}

int gp_option_string(const struct gp_option *option, const char *text)
{
    *(const char **)option->target = text;
    return GP_OK;
}

int gp_option_strings(const struct gp_option *option, const char *text)
{
    return gp_strings_add(option->target, text);
}

static int refuse_range(const struct gp_option *option, const char *text, const char *kind)
{
    gp_set_message("%s is not a %s", gp_quote_string(text).text, kind);
    if (isfinite(option->highest)) {
        return GP_FAIL_USAGE("%s from %s to %s", gp_message(), gp_show(option->lowest).text,
                             gp_show(option->highest).text);
    }
    if (isfinite(option->lowest)) {
        return GP_FAIL_USAGE("%s of at least %s", gp_message(), gp_show(option->lowest).text);
    }
    return GP_USAGE;
}

int gp_option_count(const struct gp_option *option, const char *text)
{
    uint64_t *count = option->target;
    if (!gp_parse_count(text, strlen(text), count) || *count < (uint64_t)option->lowest ||
        (option->highest < 0x1p64 && *count > (uint64_t)option->highest)) {
        return refuse_range(option, text,
                            isfinite(option->highest) ? "whole number" : "64-bit whole number");
    }
    return GP_OK;
}

int gp_option_real(const struct gp_option *option, const char *text)
{
    double *value = option->target;
    if (!gp_parse_finite(text, value) || *value < option->lowest || *value > option->highest) {
        return refuse_range(option, text, "number");
    }
    return GP_OK;
}

int gp_option_choice(const struct gp_option *option, const char *text)
{
    return gp_parse_choice(option->argument, text, option->target);
}
