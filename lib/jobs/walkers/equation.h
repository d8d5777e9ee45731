/* The walkers' equation of motion as the options give it: its names, and terms of one graph. */
#pragma once

#include "lib/expression/parse.h"
#include "lib/expression/program.h"
#include "lib/jobs/walkers/walkers.h"

enum gp_boundary { GP_UNBOUNDED, GP_WALLS, GP_PERIODIC };

struct gp_bounds {
    enum gp_boundary kind;
    double low;
    double high;
};

/* The graph's variables are the positions, and then with a mass their velocities. */
struct gp_equation {
    const struct gp_walker_options *options;
    struct gp_graph graph;
    struct gp_register_layout layout;
    size_t positions;

    struct gp_name *names; /* the parameters, the variables, then those of --let */
    size_t name_count;
    /* The variables' names, then those of the parameters that come from columns. */
    char *column_names[GP_MAX_STATE + GP_MAX_COLUMN_PARAMETERS];
    const char *parameter_columns[GP_MAX_COLUMN_PARAMETERS];

    gp_term potential;
    gp_term forces[GP_MAX_VARIABLES];
    gp_term biases[GP_MAX_VARIABLES];
    gp_term diffusions[GP_MAX_VARIABLES];
    double cholesky[GP_MAX_VARIABLES][GP_MAX_VARIABLES]; /* the correlations' lower factor */
    struct gp_bounds bounds[GP_MAX_VARIABLES];
    double start[GP_MAX_STATE]; /* NaN for a thermal velocity */
};

/* Free it even if this fails. */
int gp_equation_make(struct gp_equation *equation, const struct gp_walker_options *options);
void gp_equation_free(struct gp_equation *equation);

/* Its first part, in names.c: defines the parameters, the variables and the names of --let. */
int gp_equation_define_names(struct gp_equation *equation);

/* A failure's message names the option. */
int gp_equation_parse(struct gp_equation *equation, const char *option, const char *text,
                      gp_term *term);
int gp_equation_parse_each(struct gp_equation *equation, const char *option,
                           const struct gp_strings *texts, gp_term *terms);

/* Fails unless the expression is a finite constant. */
int gp_equation_parse_constant(struct gp_equation *equation, const char *text, double *value);

/* Returns the status, and if that is a failure puts the option before its message. */
int gp_prefix_option(const char *option, int status);

/* The next item of a list, trimmed. After the last, `list` is null. */
struct gp_text gp_next_item(const char **list, const char *separator);

static inline bool gp_is_beyond_wall(const struct gp_bounds *bounds, double position)
{
    return bounds->kind == GP_WALLS && (position < bounds->low || position > bounds->high);
}
