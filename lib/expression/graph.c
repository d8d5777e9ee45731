#include "lib/expression/graph.h"

#include "kernels/expression/functions.h"
#include "lib/base/memory.h"

#define DESCRIBE(name, arity, cost, formula) {arity, cost, #formula},
const struct gp_operation_info gp_operations[GP_OP_TIME + 1] = {GP_OPERATIONS(DESCRIBE)};

static int intern(struct gp_graph *graph, const struct gp_node *node, size_t *index)
{
    GP_TRY(GP_RESERVE(graph->nodes, graph->capacity, graph->count + 1));
    GP_TRY(gp_keys_add(&graph->known, (const char *)node, sizeof *node, index));
    if (*index >= GP_MAX_NODES) {
        return GP_FAIL_USAGE("the expressions and their derivatives take more than %d operations",
                             GP_MAX_NODES);
    }
    if (*index == graph->count) {
        graph->nodes[graph->count++] = *node;
    }
    return GP_OK;
}

static gp_term add_node(struct gp_graph *graph, const struct gp_node *node)
{
    size_t index = 0;
    if (graph->status == GP_OK) {
        graph->status = intern(graph, node, &index);
    }
    return graph->status == GP_OK ? (gp_term)index : 0;
}

gp_term gp_graph_leaf(struct gp_graph *graph, enum gp_operation kind, double value)
{
    return add_node(graph, &(struct gp_node){.operation = kind, .value = value});
}

gp_term gp_graph_constant(struct gp_graph *graph, double value)
{
    return gp_graph_leaf(graph, GP_OP_CONSTANT, value);
}

bool gp_graph_is_constant(const struct gp_graph *graph, gp_term term, double *value)
{
    const bool is_constant = term < graph->count && graph->nodes[term].operation == GP_OP_CONSTANT;
    *value = is_constant ? graph->nodes[term].value : NAN;
    return is_constant;
}

bool gp_graph_is_power_of_two(const struct gp_graph *graph, gp_term term, double *value)
{
    int exponent = 0;
    return gp_graph_is_constant(graph, term, value) && fabs(frexp(*value, &exponent)) == 0.5 &&
           abs(exponent) < 32;
}

#define CALL(name) gp_##name
#define FOLD(name, arity, cost, formula)                                                           \
    case GP_OP_##name:                                                                             \
        return formula;

static double fold(enum gp_operation operation, double a, double b, double c)
{
    switch (operation) {
        GP_OPERATIONS(FOLD)
    default:
        return NAN;
    }
}

gp_term gp_graph_apply(struct gp_graph *graph, enum gp_operation operation,
                       const gp_term operands[3])
{
    struct gp_node node = {.operation = operation};
    double values[3] = {0};
    bool all_constant = true;
    for (int index = 0; index < gp_operations[operation].arity; index++) {
        node.operands[index] = operands[index];
        all_constant &= gp_graph_is_constant(graph, operands[index], &values[index]);
    }
    return all_constant ? gp_graph_constant(graph, fold(operation, values[0], values[1], values[2]))
                        : add_node(graph, &node);
}

int gp_graph_mark_used(const struct gp_graph *graph, const gp_term *terms, size_t count,
                       bool **used)
{
    GP_TRY(graph->status);
    GP_TRY(GP_ALLOCATE(*used, graph->count));
    for (size_t index = 0; index < count; index++) {
        (*used)[terms[index]] = true;
    }
    for (size_t term = graph->count; term-- > 0;) {
        const struct gp_node *node = &graph->nodes[term];
        for (int index = 0; index < gp_operations[node->operation].arity; index++) {
            (*used)[node->operands[index]] |= (*used)[term];
        }
    }
    return GP_OK;
}

static gp_term rebuild(struct gp_graph *graph, struct gp_node node)
{
    return gp_operations[node.operation].arity == 0
               ? add_node(graph, &node)
               : gp_graph_apply(graph, node.operation, node.operands);
}

/* Gives a node's replacement. Its operands have been replaced already. */
typedef gp_term rewrite_rule(struct gp_graph *graph, struct gp_node node, const void *context);

static int rewrite(struct gp_graph *graph, gp_term *terms, size_t count, rewrite_rule *rule,
                   const void *context)
{
    const size_t old_count = graph->count;
    bool *used = NULL;
    gp_term *replaced = NULL;
    GP_TRY(gp_graph_mark_used(graph, terms, count, &used));
    const int status = GP_ALLOCATE(replaced, old_count);
    for (gp_term term = 0; status == GP_OK && term < old_count; term++) {
        struct gp_node node = graph->nodes[term];
        for (int index = 0; index < gp_operations[node.operation].arity; index++) {
            node.operands[index] = replaced[node.operands[index]];
        }
        replaced[term] = used[term] ? rule(graph, node, context) : term;
    }
    for (size_t index = 0; status == GP_OK && index < count; index++) {
        terms[index] = replaced[terms[index]];
    }
    free(used);
    free(replaced);
    return status == GP_OK ? graph->status : status;
}

/* In the order of gp_integer_power. */
static gp_term multiply_out(struct gp_graph *graph, gp_term base, int exponent)
{
    const gp_term one = gp_graph_constant(graph, 1);
    gp_term product = one;
    for (int count = abs(exponent); count > 0; count /= 2) {
        if (count % 2) {
            product = product == one ? base : GP_APPLY(graph, MULTIPLY, product, base);
        }
        base = GP_APPLY(graph, MULTIPLY, base, base);
    }
    return exponent < 0 ? GP_APPLY(graph, DIVIDE, one, product) : product;
}

static gp_term expand_node(struct gp_graph *graph, struct gp_node node, const void *context)
{
    (void)context;
    double b = 0;
    if (node.operation == GP_OP_DIVIDE && gp_graph_is_power_of_two(graph, node.operands[1], &b)) {
        return GP_APPLY(graph, MULTIPLY, node.operands[0], gp_graph_constant(graph, 1 / b));
    }
    if (node.operation == GP_OP_POWER && gp_graph_is_constant(graph, node.operands[1], &b)) {
        if (b == floor(b) && fabs(b) <= GP_MAX_INTEGER_POWER) {
            return multiply_out(graph, node.operands[0], (int)b);
        }
        node.operation = b == 0.5 ? GP_OP_SQRT : GP_OP_POWER;
    }
    return rebuild(graph, node);
}

int gp_graph_reduce_strength(struct gp_graph *graph, gp_term *terms, size_t count)
{
    return rewrite(graph, terms, count, expand_node, NULL);
}

struct substitution {
    const gp_term *variables;
    gp_term time;
};

static gp_term substitute_node(struct gp_graph *graph, struct gp_node node, const void *context)
{
    const struct substitution *substitution = context;
    if (node.operation == GP_OP_VARIABLE) {
        return substitution->variables[(size_t)node.value];
    }
    return node.operation == GP_OP_TIME ? substitution->time : rebuild(graph, node);
}

int gp_graph_substitute(struct gp_graph *graph, gp_term *terms, size_t count,
                        const gp_term *variables, gp_term time)
{
    return rewrite(graph, terms, count, substitute_node, &(struct substitution){variables, time});
}

int gp_graph_last_variable(const struct gp_graph *graph, gp_term term, size_t limit, size_t *number)
{
    bool *used = NULL;
    GP_TRY(gp_graph_mark_used(graph, &term, 1, &used));
    *number = 0;
    for (gp_term index = 0; index <= term; index++) {
        const struct gp_node *node = &graph->nodes[index];
        if (used[index] && node->operation == GP_OP_VARIABLE && node->value < (double)limit &&
            node->value >= (double)*number) {
            *number = (size_t)node->value + 1;
        }
    }
    free(used);
    return GP_OK;
}

void gp_graph_free(struct gp_graph *graph)
{
    free(graph->nodes);
    gp_keys_free(&graph->known);
}
