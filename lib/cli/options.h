/* An option, as a row of the table that feeds both the parser and --help. */
#pragma once

#include "lib/base/text.h"

struct gp_option {
    char letter; /* 0 for none */
    const char *name;
    const char *argument; /* as --help shows it; null for a flag */
    const char *help;     /* short enough for one line */
    /* A failure's message is the cause alone: the parser puts the option before it. */
    int (*parse)(const struct gp_option *option, const char *text);
    void *target;
    double lowest;
    double highest;
};

/* The parsers, and the type of each one's target. Bounds are inclusive. */
int gp_option_flag(const struct gp_option *option, const char *text);    /* bool */
int gp_option_string(const struct gp_option *option, const char *text);  /* const char * */
int gp_option_strings(const struct gp_option *option, const char *text); /* struct gp_strings */
int gp_option_count(const struct gp_option *option, const char *text);   /* uint64_t */
int gp_option_real(const struct gp_option *option, const char *text);    /* double, finite */
/* int or enum: the index of `text` among the words of `argument`, "one|two|three" */
int gp_option_choice(const struct gp_option *option, const char *text);
