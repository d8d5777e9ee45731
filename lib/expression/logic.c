/* Kleene's logic of three values, in which NaN means "unknown". A plain comparison takes NaN for
 * false, and && and || take it for true. */
#include "lib/base/memory.h"
#include "lib/expression/graph.h"

struct truth {
    bool may_be_nan;
    gp_term value; /* the term, as a condition of three values */
};

/* Whether the node can make NaN of moderate numbers. */
static bool is_partial(const struct gp_graph *graph, struct gp_node node)
{
    double second = 0;
    gp_graph_is_constant(graph, node.operands[1], &second);
    switch (node.operation) {
    case GP_OP_CONSTANT:
        return isnan(node.value);
    case GP_OP_DIVIDE:
    case GP_OP_REMAINDER:
        return !(fabs(second) > 0);
    case GP_OP_POWER:
        return second != floor(second);
    case GP_OP_LOG:
    case GP_OP_LOG1P:
    case GP_OP_SQRT:
    case GP_OP_ASIN:
    case GP_OP_ACOS:
        return true;
    default:
        return false;
    }
}

static gp_term if_known(struct gp_graph *graph, gp_term a, gp_term b, gp_term value)
{
    const gp_term a_is_known = GP_APPLY(graph, EQUAL, a, a);
    const gp_term both = GP_APPLY(graph, AND, a_is_known, GP_APPLY(graph, EQUAL, b, b));
    return GP_APPLY(graph, SELECT, both, value, gp_graph_constant(graph, NAN));
}

static gp_term is_true(struct gp_graph *graph, gp_term a)
{
    return GP_APPLY(graph, GREATER, GP_APPLY(graph, ABS, a), gp_graph_constant(graph, 0));
}

static gp_term three_valued(struct gp_graph *graph, gp_term term, const struct truth *truths)
{
    const struct gp_node node = graph->nodes[term];
    const gp_term a = truths[node.operands[0]].value;
    const gp_term b = truths[node.operands[1]].value;
    const gp_term c = truths[node.operands[2]].value;
    switch (node.operation) {
    case GP_OP_NOT:
        return if_known(graph, a, a, GP_APPLY(graph, NOT, a));
    case GP_OP_SELECT:
        return if_known(graph, a, a, GP_APPLY(graph, SELECT, a, b, c));
    case GP_OP_AND: {
        const gp_term may_hold = GP_APPLY(graph, AND, a, b);
        return GP_APPLY(graph, SELECT, may_hold, if_known(graph, a, b, may_hold), may_hold);
    }
    case GP_OP_OR: {
        const gp_term a_holds = is_true(graph, a);
        const gp_term holds = GP_APPLY(graph, OR, a_holds, is_true(graph, b));
        return GP_APPLY(graph, SELECT, holds, holds, if_known(graph, a, b, holds));
    }
    default:
        return gp_is_logical(node.operation)
                   ? if_known(graph, node.operands[0], node.operands[1], term)
                   : term;
    }
}

int gp_graph_three_valued(struct gp_graph *graph, gp_term *condition)
{
    struct truth *truths = NULL;
    GP_TRY(graph->status);
    GP_TRY(GP_ALLOCATE(truths, (size_t)*condition + 1));
    for (gp_term term = 0; term <= *condition; term++) {
        const struct gp_node node = graph->nodes[term];
        bool may_be_nan = is_partial(graph, node);
        for (int index = 0; index < gp_operations[node.operation].arity; index++) {
            may_be_nan |= truths[node.operands[index]].may_be_nan;
        }
        truths[term] = (struct truth){may_be_nan, term};
    }
    bool *used = NULL;
    const int status = gp_graph_mark_used(graph, condition, 1, &used);
    for (gp_term term = 0; status == GP_OK && term <= *condition; term++) {
        if (used[term] && truths[term].may_be_nan) {
            truths[term].value = three_valued(graph, term, truths);
        }
    }
    *condition = truths[*condition].value;
    free(used);
    free(truths);
    return status == GP_OK ? graph->status : status;
}
