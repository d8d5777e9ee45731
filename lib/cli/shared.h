/* The options that the tools share, and the parser of the command line. */
#pragma once

#include "lib/cli/tool.h"

/* What they set. A process parses one command line, so there is one of these. */
struct gp_shared_settings {
    struct gp_command command;
    const char *device;
    const char *shard_doubt; /* why --shard env may be wrong; null if it is sure */
    uint64_t threads;
    bool verbose;
    bool quiet;
    bool help;
    bool version;
};

extern struct gp_shared_settings gp_shared;

/* The tool's own options, then the shared ones that it offers; null past the last. */
const struct gp_option *gp_tool_option(const struct gp_tool *tool, size_t index);

/* `arguments` ends in null, and does not hold the program's name. */
int gp_parse_arguments(const struct gp_tool *tool, char **arguments, struct gp_command *command);

/* Notes each option whose later value replaced an earlier one. Those that gather their values, with
 * gp_option_strings, may be repeated freely. */
void gp_note_repeated_options(const struct gp_tool *tool, const struct gp_command *command);
