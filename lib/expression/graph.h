/* Expressions as one directed acyclic graph. A term is a node's index, which is above those of its
 * operands. Common subexpressions are shared and constants are folded; nothing else is rearranged,
 * so an expression rounds as it was typed. */
#pragma once

#include "kernels/expression/program.h"
#include "lib/base/keys.h"

enum { GP_MAX_NODES = 200000 };

typedef uint32_t gp_term;

struct gp_node {
    enum gp_operation operation;
    gp_term operands[3]; /* 0 where there is none */
    double value;        /* a constant; or which variable or parameter, from 0 */
};

/* All zeros is an empty graph. A failure stays in `status`, and every later term is 0, so a series
 * of calls needs one check at its end. */
struct gp_graph {
    struct gp_node *nodes;
    size_t count;
    size_t capacity;
    struct gp_keys known;
    int status;
};

struct gp_operation_info {
    int arity; /* 0 for a leaf */
    int cost;
    const char *formula;
};

extern const struct gp_operation_info gp_operations[GP_OP_TIME + 1];

/* A comparison, !, && or ||. */
static inline bool gp_is_logical(enum gp_operation operation)
{
    return operation >= GP_OP_LESS && operation <= GP_OP_OR;
}

gp_term gp_graph_leaf(struct gp_graph *graph, enum gp_operation kind, double value);
gp_term gp_graph_constant(struct gp_graph *graph, double value);
gp_term gp_graph_apply(struct gp_graph *graph, enum gp_operation operation,
                       const gp_term operands[3]);

#define GP_APPLY(graph, name, ...) gp_graph_apply(graph, GP_OP_##name, (gp_term[3]){__VA_ARGS__})

/* `value` is NaN if the term is no constant. */
bool gp_graph_is_constant(const struct gp_graph *graph, gp_term term, double *value);

/* Whether the term is a constant power of two, of either sign and within a factor 2^32 of 1. */
bool gp_graph_is_power_of_two(const struct gp_graph *graph, gp_term term, double *value);

/* Sets `used`, which is allocated here, for each node that the terms depend on. */
int gp_graph_mark_used(const struct gp_graph *graph, const gp_term *terms, size_t count,
                       bool **used);

/* Replaces the terms by ones with the same bits, in which x^3 is multiplied out, x^0.5 is a
 * square root and x/4 a product. */
int gp_graph_reduce_strength(struct gp_graph *graph, gp_term *terms, size_t count);

/* Replaces the terms by their values at other variables, of which all must be given, and time. */
int gp_graph_substitute(struct gp_graph *graph, gp_term *terms, size_t count,
                        const gp_term *variables, gp_term time);

/* Of the first `limit` variables, the last that the term depends on, counted from 1; 0 if none. */
int gp_graph_last_variable(const struct gp_graph *graph, gp_term term, size_t limit,
                           size_t *number);

/* Replaces the terms by slower ones in which an exponential cannot overflow or underflow on its way
 * to a moderate result. A term with no exponential stays as it is. */
int gp_graph_extend_range(struct gp_graph *graph, gp_term *terms, size_t count);

/* Replaces a condition by one that is NaN where its truth rests on a comparison with NaN, or on NaN
 * itself. So "log(x) != 0" is NaN for x below 0, but "x > 0 && log(x) != 0" is 0. */
int gp_graph_three_valued(struct gp_graph *graph, gp_term *condition);

/* Minus the derivative of `potential` by each of the first `count` variables. */
int gp_graph_forces(struct gp_graph *graph, gp_term potential, size_t count, gp_term *forces);

/* The same forces, rounded otherwise, but finite in more places: they have the extended range, and
 * a radius and an angle have slope 0 at the origin. */
int gp_graph_careful_forces(struct gp_graph *graph, gp_term potential, size_t count,
                            gp_term *forces);

void gp_graph_free(struct gp_graph *graph);
