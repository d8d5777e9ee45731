/* Rewrites terms to carry each exponential as a factor and a natural exponent, until a quotient or
 * a logarithm has cancelled it. So exp(x) / (1 + exp(x)) is 1 at x = 1000, and not inf / inf. */
#include "lib/base/memory.h"
#include "lib/expression/graph.h"

/* The exponent of a value that holds no exponential. */
#define NONE UINT32_MAX

/* Stands for an exponent of -inf, so that a difference of two is not NaN. */
#define LOWEST_EXPONENT (-1e300)

/* factor * exp(exponent) */
struct extended {
    gp_term factor;
    gp_term exponent;
};

static struct extended plain(gp_term term)
{
    return (struct extended){term, NONE};
}

static gp_term exponent_of(struct gp_graph *graph, struct extended value)
{
    return value.exponent == NONE ? gp_graph_constant(graph, 0) : value.exponent;
}

/* The ordinary value. A factor of 0 gives 0 at any exponent. */
static gp_term collapse(struct gp_graph *graph, struct extended value)
{
    if (value.exponent == NONE) {
        return value.factor;
    }
    const gp_term product =
        GP_APPLY(graph, MULTIPLY, value.factor, GP_APPLY(graph, EXP, value.exponent));
    return GP_APPLY(graph, SELECT, value.factor, product, value.factor);
}

static struct extended exponential(struct gp_graph *graph, gp_term exponent)
{
    const gp_term bounded =
        GP_APPLY(graph, MAX, exponent, gp_graph_constant(graph, LOWEST_EXPONENT));
    return (struct extended){gp_graph_constant(graph, 1), bounded};
}

/* sinh or cosh: e^|x| (1 -+ e^(-2 |x|)) / 2, with its sign. */
static struct extended hyperbolic(struct gp_graph *graph, enum gp_operation operation, gp_term x)
{
    const gp_term size = GP_APPLY(graph, ABS, x);
    const gp_term decay =
        GP_APPLY(graph, EXP, GP_APPLY(graph, MULTIPLY, size, gp_graph_constant(graph, -2)));
    const gp_term half = gp_graph_constant(graph, 0.5);
    const gp_term even = GP_APPLY(graph, FMA, decay, half, half);
    const gp_term odd = GP_APPLY(graph, MULTIPLY, even, GP_APPLY(graph, TANH, x));
    return (struct extended){operation == GP_OP_COSH ? even : odd, size};
}

/* A sum or a difference takes the larger exponent, of those operands that are not 0. */
static struct extended add(struct gp_graph *graph, enum gp_operation operation, struct extended a,
                           struct extended b)
{
    const gp_term lowest = gp_graph_constant(graph, LOWEST_EXPONENT);
    const gp_term of_a = GP_APPLY(graph, SELECT, a.factor, exponent_of(graph, a), lowest);
    const gp_term of_b = GP_APPLY(graph, SELECT, b.factor, exponent_of(graph, b), lowest);
    const gp_term larger = GP_APPLY(graph, MAX, of_a, of_b);
    const gp_term scale_a = GP_APPLY(graph, EXP, GP_APPLY(graph, SUBTRACT, of_a, larger));
    const gp_term scale_b = GP_APPLY(graph, EXP, GP_APPLY(graph, SUBTRACT, of_b, larger));
    gp_term parts[3] = {GP_APPLY(graph, MULTIPLY, a.factor, scale_a)};
    parts[1] = GP_APPLY(graph, MULTIPLY, b.factor, scale_b);
    return (struct extended){gp_graph_apply(graph, operation, parts), larger};
}

static struct extended multiply(struct gp_graph *graph, enum gp_operation operation,
                                struct extended a, struct extended b)
{
    const gp_term factor = gp_graph_apply(graph, operation, (gp_term[3]){a.factor, b.factor});
    const gp_term exponents[3] = {exponent_of(graph, a), exponent_of(graph, b)};
    const enum gp_operation joined = operation == GP_OP_MULTIPLY ? GP_OP_ADD : GP_OP_SUBTRACT;
    return (struct extended){factor, gp_graph_apply(graph, joined, exponents)};
}

static struct extended power(struct gp_graph *graph, struct extended base, gp_term degree)
{
    const gp_term factor = GP_APPLY(graph, POWER, base.factor, degree);
    return (struct extended){factor, GP_APPLY(graph, MULTIPLY, exponent_of(graph, base), degree)};
}

static struct extended logarithm(struct gp_graph *graph, struct extended value)
{
    const gp_term of_factor = GP_APPLY(graph, LOG, value.factor);
    return plain(GP_APPLY(graph, ADD, of_factor, exponent_of(graph, value)));
}

static struct extended choose(struct gp_graph *graph, const struct extended *operands)
{
    const gp_term condition = operands[0].factor;
    const gp_term factor =
        GP_APPLY(graph, SELECT, condition, operands[1].factor, operands[2].factor);
    return (struct extended){factor,
                             GP_APPLY(graph, SELECT, condition, exponent_of(graph, operands[1]),
                                      exponent_of(graph, operands[2]))};
}

static struct extended apply_collapsed(struct gp_graph *graph, enum gp_operation operation,
                                       const struct extended *operands)
{
    gp_term terms[3];
    for (size_t index = 0; index < GP_COUNT_OF(terms); index++) {
        terms[index] = collapse(graph, operands[index]);
    }
    return plain(gp_graph_apply(graph, operation, terms));
}

/* For an operation of which some operand has an exponent. */
static struct extended carry_exponent(struct gp_graph *graph, enum gp_operation operation,
                                      const struct extended *operands)
{
    const struct extended a = operands[0];
    switch (operation) {
    case GP_OP_NEGATE:
    case GP_OP_ABS:
        return (struct extended){gp_graph_apply(graph, operation, (gp_term[3]){a.factor}),
                                 a.exponent};
    case GP_OP_ADD:
    case GP_OP_SUBTRACT:
        return add(graph, operation, a, operands[1]);
    case GP_OP_MULTIPLY:
    case GP_OP_DIVIDE:
        return multiply(graph, operation, a, operands[1]);
    case GP_OP_POWER:
        return power(graph, a, collapse(graph, operands[1]));
    case GP_OP_SQRT:
        return power(graph, a, gp_graph_constant(graph, 0.5));
    case GP_OP_LOG:
        return logarithm(graph, a);
    case GP_OP_LOG1P:
        return logarithm(graph, add(graph, GP_OP_ADD, plain(gp_graph_constant(graph, 1)), a));
    case GP_OP_SELECT:
        return choose(graph, operands);
    default:
        return apply_collapsed(graph, operation, operands);
    }
}

static struct extended extend(struct gp_graph *graph, gp_term term, const struct extended *values)
{
    const struct gp_node node = graph->nodes[term];
    struct extended operands[3] = {plain(0), plain(0), plain(0)};
    bool has_exponent = false;
    double base = 0;
    for (int index = 0; index < gp_operations[node.operation].arity; index++) {
        operands[index] = values[node.operands[index]];
        has_exponent |= operands[index].exponent != NONE;
    }
    if (node.operation == GP_OP_EXP || node.operation == GP_OP_EXPM1) {
        const struct extended value = exponential(graph, collapse(graph, operands[0]));
        const struct extended one = plain(gp_graph_constant(graph, 1));
        return node.operation == GP_OP_EXP ? value : add(graph, GP_OP_SUBTRACT, value, one);
    }
    if (node.operation == GP_OP_SINH || node.operation == GP_OP_COSH) {
        return hyperbolic(graph, node.operation, collapse(graph, operands[0]));
    }
    if (node.operation == GP_OP_POWER && gp_graph_is_constant(graph, node.operands[0], &base) &&
        base > 0) {
        const gp_term rate = GP_APPLY(graph, LOG, node.operands[0]);
        return exponential(graph, GP_APPLY(graph, MULTIPLY, rate, collapse(graph, operands[1])));
    }
    return has_exponent ? carry_exponent(graph, node.operation, operands)
                        : apply_collapsed(graph, node.operation, operands);
}

int gp_graph_extend_range(struct gp_graph *graph, gp_term *terms, size_t count)
{
    const size_t old_count = graph->count;
    bool *used = NULL;
    struct extended *values = NULL;
    GP_TRY(gp_graph_mark_used(graph, terms, count, &used));
    const int status = GP_ALLOCATE(values, old_count);
    for (gp_term term = 0; status == GP_OK && term < old_count; term++) {
        const bool stays = !used[term] || gp_operations[graph->nodes[term].operation].arity == 0;
        values[term] = stays ? plain(term) : extend(graph, term, values);
    }
    for (size_t index = 0; status == GP_OK && index < count; index++) {
        terms[index] = collapse(graph, values[terms[index]]);
    }
    free(used);
    free(values);
    return status == GP_OK ? graph->status : status;
}
