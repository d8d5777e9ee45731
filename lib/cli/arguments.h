/* The command line's syntax. Options and operands may mix, and "--" ends the options. Long names
 * cannot be shortened, so that a new option never breaks a script. */
#pragma once

#include "lib/cli/tool.h"

/* `arguments` ends in null, and does not hold the program's name. */
int gp_parse_arguments(const struct gp_tool *tool, char **arguments, struct gp_command *command);

/* Notes each option whose later value replaced an earlier one. Those that gather their values, with
 * gp_option_strings, may be repeated freely. */
void gp_note_repeated_options(const struct gp_tool *tool, const struct gp_command *command);
