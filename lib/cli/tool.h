/* The main function of every tool: parse the command line, run, and turn a failure into a message
 * and a status. */
#pragma once

#include "lib/cli/options.h"
#include "lib/io/common_options.h"

/* The groups of shared options. Every tool has -D, -j, -v, -q, -h and -V. */
enum {
    GP_OFFERS_INPUT = 1,   /* -I, and the options that describe text */
    GP_OFFERS_COLUMNS = 2, /* -c */
    GP_OFFERS_OUTPUT = 4,  /* -O, -H */
    GP_OFFERS_DIGITS = 8,
    GP_OFFERS_SEED = 16,
    GP_OFFERS_SHARD = 32,
    GP_OFFERS_MERGE = 64
};

/* The long names of the options that describe text, and of all that describe the main input. */
#define GP_TEXT_OPTIONS "delimiter decimal-comma thousands comment ragged skip-lines has-header"
#define GP_INPUT_OPTIONS GP_TEXT_OPTIONS " no-header na in columns"

struct gp_command {
    struct gp_common_options common;
    bool merge;
    struct gp_strings given; /* the options' long names */
};

struct gp_tool {
    const char *name;
    const char *usage;    /* lines above the options */
    const char *examples; /* lines below them */
    const struct gp_option *options;
    size_t option_count;
    unsigned offers;
    int (*run)(const struct gp_command *command);
};

/* Returns the exit status. */
int gp_tool_main(const struct gp_tool *tool, int argument_count, char **arguments);

/* Whether one of the files is stdin, as it is when there are none. */
bool gp_reads_stdin(struct gp_strings paths);

/* These take long names, in lists separated by spaces. */
bool gp_given(const struct gp_command *command, const char *names); /* any of them */
int gp_refuse_together(const struct gp_command *command, const char *name, const char *others);
int gp_require_with(const struct gp_command *command, const char *name, const char *one_of);

/* If `applies`, notes "--NAME has no effect REASON" for each of the names that was given. Call it
 * after the checks that refuse. The writers themselves note a needless -H or --digits. */
void gp_note_no_effect(const struct gp_command *command, bool applies, const char *names,
                       const char *reason);
