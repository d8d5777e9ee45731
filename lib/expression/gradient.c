/* Forward-mode automatic differentiation. Reverse mode would give shorter programs, but it would
 * multiply 0 by the NaN in the branch of "x > 0 ? sqrt(x) : 0" that was not taken. */
#include "lib/base/memory.h"
#include "lib/expression/graph.h"

/* A derivative that is identically 0. */
#define NONE UINT32_MAX

/* A term times a power of two, of either sign. Such factors are exact, so they may be gathered in
 * one place, which shortens the force. */
struct scaled {
    double scale;
    gp_term term; /* NONE for 1 */
};

static struct scaled split_scale(const struct gp_graph *graph, gp_term term)
{
    const struct gp_node *node = &graph->nodes[term];
    double scale = 1;
    if (gp_graph_is_power_of_two(graph, term, &scale)) {
        return (struct scaled){scale, NONE};
    }
    if (node->operation == GP_OP_MULTIPLY &&
        gp_graph_is_power_of_two(graph, node->operands[0], &scale)) {
        return (struct scaled){scale, node->operands[1]};
    }
    return node->operation == GP_OP_NEGATE ? (struct scaled){-1, node->operands[0]}
                                           : (struct scaled){1, term};
}

static gp_term apply_scale(struct gp_graph *graph, double scale, gp_term term)
{
    if (term == NONE) {
        return gp_graph_constant(graph, scale);
    }
    if (fabs(scale) == 1) {
        return scale > 0 ? term : GP_APPLY(graph, NEGATE, term);
    }
    return GP_APPLY(graph, MULTIPLY, gp_graph_constant(graph, scale), term);
}

static gp_term times(struct gp_graph *graph, gp_term left, gp_term right)
{
    if (left == NONE || right == NONE) {
        return NONE;
    }
    const struct scaled first = split_scale(graph, left);
    const struct scaled second = split_scale(graph, right);
    const gp_term product = first.term == NONE ? second.term
                            : second.term == NONE
                                ? first.term
                                : GP_APPLY(graph, MULTIPLY, first.term, second.term);
    return apply_scale(graph, first.scale * second.scale, product);
}

static gp_term negative(struct gp_graph *graph, gp_term term)
{
    return times(graph, gp_graph_constant(graph, -1), term);
}

static gp_term plus(struct gp_graph *graph, gp_term left, gp_term right)
{
    if (left == NONE || right == NONE) {
        return left == NONE ? right : left;
    }
    const struct scaled second = split_scale(graph, right);
    if (second.scale == -1 && second.term != NONE) {
        return GP_APPLY(graph, SUBTRACT, left, second.term);
    }
    return left == right ? times(graph, gp_graph_constant(graph, 2), left)
                         : GP_APPLY(graph, ADD, left, right);
}

static gp_term select_term(struct gp_graph *graph, gp_term condition, gp_term yes, gp_term no)
{
    const gp_term zero = gp_graph_constant(graph, 0);
    return GP_APPLY(graph, SELECT, condition, yes == NONE ? zero : yes, no == NONE ? zero : no);
}

/* d(a^b)/da. Where b is 0 it is 0, even at a = 0. */
static gp_term power_derivative(struct gp_graph *graph, gp_term a, gp_term b)
{
    const gp_term lower = GP_APPLY(graph, SUBTRACT, b, gp_graph_constant(graph, 1));
    const gp_term derivative = times(graph, b, GP_APPLY(graph, POWER, a, lower));
    double exponent = 0;
    if (gp_graph_is_constant(graph, b, &exponent)) {
        return exponent == 0 ? NONE : exponent == 1 ? b : derivative;
    }
    return select_term(graph, b, derivative, NONE);
}

static gp_term arcsine_derivative(struct gp_graph *graph, gp_term a)
{
    const gp_term one = gp_graph_constant(graph, 1);
    const gp_term below = GP_APPLY(graph, SUBTRACT, one, a);
    const gp_term product = GP_APPLY(graph, MULTIPLY, below, GP_APPLY(graph, ADD, one, a));
    return GP_APPLY(graph, DIVIDE, one, GP_APPLY(graph, SQRT, product));
}

/* The derivative of a function of one operand, whose value is `self`. */
static gp_term unary_derivative(struct gp_graph *graph, enum gp_operation operation, gp_term self,
                                gp_term a)
{
    const gp_term one = gp_graph_constant(graph, 1);
    const gp_term zero = gp_graph_constant(graph, 0);
    switch (operation) {
    case GP_OP_NEGATE:
        return negative(graph, one);
    case GP_OP_SIN:
        return GP_APPLY(graph, COS, a);
    case GP_OP_COS:
        return GP_APPLY(graph, NEGATE, GP_APPLY(graph, SIN, a));
    case GP_OP_TAN:
        return GP_APPLY(graph, ADD, one, GP_APPLY(graph, MULTIPLY, self, self));
    case GP_OP_EXP:
        return self;
    case GP_OP_LOG:
        return GP_APPLY(graph, DIVIDE, one, a);
    case GP_OP_SQRT:
        return GP_APPLY(graph, DIVIDE, gp_graph_constant(graph, 0.5), self);
    case GP_OP_TANH:
        return GP_APPLY(graph, SUBTRACT, one, GP_APPLY(graph, MULTIPLY, self, self));
    case GP_OP_ASIN:
        return arcsine_derivative(graph, a);
    case GP_OP_ACOS:
        return negative(graph, arcsine_derivative(graph, a));
    case GP_OP_ATAN:
        return GP_APPLY(graph, DIVIDE, one, GP_APPLY(graph, ADD, one, times(graph, a, a)));
    case GP_OP_SINH:
        return GP_APPLY(graph, COSH, a);
    case GP_OP_COSH:
        return GP_APPLY(graph, SINH, a);
    case GP_OP_ERF:
        return times(graph, gp_graph_constant(graph, M_2_SQRTPI),
                     GP_APPLY(graph, EXP, negative(graph, times(graph, a, a))));
    case GP_OP_LOG1P:
        return GP_APPLY(graph, DIVIDE, one, GP_APPLY(graph, ADD, one, a));
    case GP_OP_EXPM1:
        return GP_APPLY(graph, EXP, a);
    case GP_OP_SOFTPLUS:
        return negative(graph, GP_APPLY(graph, EXPM1, negative(graph, self)));
    case GP_OP_ABS: {
        const gp_term above = GP_APPLY(graph, GREATER, a, zero);
        return GP_APPLY(graph, SUBTRACT, above, GP_APPLY(graph, LESS, a, zero));
    }
    default:
        return NONE;
    }
}

/* The derivative of a node with respect to its operand a, or b. */
static gp_term partial_derivative(struct gp_graph *graph, gp_term self, bool wrt_b)
{
    const struct gp_node node = graph->nodes[self];
    const gp_term a = node.operands[0];
    const gp_term b = node.operands[1];
    const gp_term one = gp_graph_constant(graph, 1);
    switch (node.operation) {
    case GP_OP_ADD:
        return one;
    case GP_OP_SUBTRACT:
        return wrt_b ? negative(graph, one) : one;
    case GP_OP_MULTIPLY:
        return wrt_b ? a : b;
    case GP_OP_DIVIDE:
        return wrt_b ? negative(graph, GP_APPLY(graph, DIVIDE, self, b))
                     : GP_APPLY(graph, DIVIDE, one, b);
    case GP_OP_REMAINDER:
        return wrt_b ? GP_APPLY(graph, DIVIDE, GP_APPLY(graph, SUBTRACT, self, a), b) : one;
    case GP_OP_POWER:
        return wrt_b ? select_term(graph, self, times(graph, self, GP_APPLY(graph, LOG, a)), NONE)
                     : power_derivative(graph, a, b);
    case GP_OP_ATAN2: {
        const gp_term square = GP_APPLY(graph, MULTIPLY, a, a);
        const gp_term norm = GP_APPLY(graph, ADD, square, GP_APPLY(graph, MULTIPLY, b, b));
        return GP_APPLY(graph, DIVIDE, wrt_b ? negative(graph, a) : b, norm);
    }
    case GP_OP_HYPOT:
        return select_term(graph, self, GP_APPLY(graph, DIVIDE, wrt_b ? b : a, self), NONE);
    default:
        return unary_derivative(graph, node.operation, self, a);
    }
}

/* Whether the node's slope may be infinite where its value is 0. */
static bool is_root(const struct gp_graph *graph, struct gp_node node)
{
    double exponent = 0;
    if (node.operation != GP_OP_POWER) {
        return node.operation == GP_OP_SQRT;
    }
    return !gp_graph_is_constant(graph, node.operands[1], &exponent) ||
           (exponent > 0 && exponent < 1);
}

static gp_term differentiate(struct gp_graph *graph, gp_term self, const gp_term *derivatives,
                             bool is_careful)
{
    const struct gp_node node = graph->nodes[self];
    gp_term inner[3] = {NONE, NONE, NONE};
    for (int index = 0; index < gp_operations[node.operation].arity; index++) {
        inner[index] = derivatives[node.operands[index]];
    }
    if (node.operation == GP_OP_SELECT) {
        return inner[1] == inner[2] ? inner[1]
                                    : select_term(graph, node.operands[0], inner[1], inner[2]);
    }
    if (node.operation == GP_OP_MIN || node.operation == GP_OP_MAX) {
        const gp_term takes_a = GP_APPLY(graph, EQUAL, self, node.operands[0]);
        return inner[0] == inner[1] ? inner[0] : select_term(graph, takes_a, inner[0], inner[1]);
    }
    gp_term sum = NONE;
    for (int index = 0; index < 2; index++) {
        if (inner[index] != NONE) {
            sum = plus(graph, sum,
                       times(graph, partial_derivative(graph, self, index), inner[index]));
        }
    }
    if (is_careful && sum != NONE && node.operation == GP_OP_ATAN2) {
        const gp_term is_off_origin = GP_APPLY(graph, OR, node.operands[0], node.operands[1]);
        return select_term(graph, is_off_origin, sum, NONE);
    }
    if (is_careful && inner[0] != NONE && is_root(graph, node)) {
        return select_term(graph, self, sum, select_term(graph, inner[0], sum, NONE));
    }
    return sum;
}

static int find_forces(struct gp_graph *graph, gp_term potential, size_t count, gp_term *forces,
                       bool is_careful)
{
    bool *used = NULL;
    gp_term *derivatives = NULL;
    GP_TRY(gp_graph_mark_used(graph, &potential, 1, &used));
    const int status = GP_ALLOCATE(derivatives, (size_t)potential + 1);
    for (size_t variable = 0; status == GP_OK && variable < count; variable++) {
        const gp_term source = gp_graph_leaf(graph, GP_OP_VARIABLE, (double)variable);
        for (gp_term term = 0; term <= potential; term++) {
            derivatives[term] = term == source ? gp_graph_constant(graph, 1)
                                : used[term]   ? differentiate(graph, term, derivatives, is_careful)
                                               : NONE;
        }
        const gp_term force = negative(graph, derivatives[potential]);
        forces[variable] = force == NONE ? gp_graph_constant(graph, 0) : force;
    }
    free(used);
    free(derivatives);
    return status == GP_OK ? graph->status : status;
}

int gp_graph_forces(struct gp_graph *graph, gp_term potential, size_t count, gp_term *forces)
{
    return find_forces(graph, potential, count, forces, false);
}

int gp_graph_careful_forces(struct gp_graph *graph, gp_term potential, size_t count,
                            gp_term *forces)
{
    GP_TRY(find_forces(graph, potential, count, forces, true));
    return gp_graph_extend_range(graph, forces, count);
}
