/* The syntax of expressions: awk's arithmetic, comparisons and logic, t, pi and some functions. */
#pragma once

#include "lib/expression/graph.h"

enum { GP_MAX_NESTING = 500 };

struct gp_name {
    const char *text; /* not terminated */
    size_t length;
    gp_term term;
    bool is_used; /* set by parsing */
};

/* A failure is GP_USAGE, and its message shows the text with a caret under the error. */
int gp_expression_parse(struct gp_graph *graph, const char *text, struct gp_name *names,
                        size_t name_count, gp_term *term);

/* Null if there is none. */
struct gp_name *gp_name_find(struct gp_name *names, size_t name_count, const char *text,
                             size_t length);

/* Fails unless the text is spelt as a name, and is not t, pi or a reserved function. */
int gp_name_check(const char *text, size_t length);
