/* Expressions as straight-line programs over numbered registers. */
#pragma once

#include "kernels/common/portable.h"

/* The one definition of each operation, for folding constants, for vectors and for the GPU: its
 * name, its operands, its rough cost in multiplications, and its formula in a, b and c. Whoever
 * expands the formulas defines CALL(sqrt) as gp_sqrt or gp_vector_sqrt. Partials hold digests of
 * the operations' numbers, so a new one goes at the end. */
/* clang-format off */
#define GP_OPERATIONS(X)                                                                           \
    X(NEGATE,        1,   1, -a)                                                                   \
    X(ADD,           2,   1, a + b)                                                                \
    X(SUBTRACT,      2,   1, a - b)                                                                \
    X(MULTIPLY,      2,   1, (a * b))                                                              \
    X(DIVIDE,        2,  10, a / b)                                                                \
    X(REMAINDER,     2,  20, CALL(fmod)(a, b))                                                     \
    X(POWER,         2, 130, CALL(pow)(a, b))                                                      \
    X(LESS,          2,   1, CALL(truth)(a < b))                                                   \
    X(LESS_EQUAL,    2,   1, CALL(truth)(a <= b))                                                  \
    X(GREATER,       2,   1, CALL(truth)(a > b))                                                   \
    X(GREATER_EQUAL, 2,   1, CALL(truth)(a >= b))                                                  \
    X(EQUAL,         2,   1, CALL(truth)(a == b))                                                  \
    X(NOT_EQUAL,     2,   1, CALL(truth)(a != b))                                                  \
    X(NOT,           1,   1, CALL(truth)(a == 0.0))                                                \
    X(AND,           2,   2, CALL(truth)((a != 0.0) & (b != 0.0)))                                 \
    X(OR,            2,   2, CALL(truth)((a != 0.0) | (b != 0.0)))                                 \
    X(SELECT,        3,   2, CALL(select)(a != 0.0, b, c))                                         \
    X(SIN,           1,  25, CALL(shifted_sin)(a, 0))                                              \
    X(COS,           1,  25, CALL(shifted_sin)(a, 1))                                              \
    X(TAN,           1,  35, CALL(tan)(a))                                                         \
    X(EXP,           1,  25, CALL(exp)(a))                                                         \
    X(LOG,           1,  30, CALL(log)(a))                                                         \
    X(SQRT,          1,  12, CALL(sqrt)(a))                                                        \
    X(TANH,          1,  40, CALL(tanh)(a))                                                        \
    X(ATAN2,         2,  45, CALL(atan2)(a, b))                                                    \
    X(ABS,           1,   1, CALL(abs)(a))                                                         \
    X(FLOOR,         1,   1, CALL(floor)(a))                                                       \
    X(MIN,           2,   3, CALL(min)(a, b))                                                      \
    X(MAX,           2,   3, CALL(max)(a, b))                                                      \
    X(ASIN,          1,  60, CALL(atan2)(a, CALL(other_leg)(a)))                                   \
    X(ACOS,          1,  60, CALL(atan2)(CALL(other_leg)(a), a))                                   \
    X(ATAN,          1,  45, CALL(atan2)(a, CALL(splat)(1)))                                       \
    X(SINH,          1,  45, CALL(sinh)(a))                                                        \
    X(COSH,          1,  40, CALL(cosh)(a))                                                        \
    X(ERF,           1,  70, CALL(erf)(a))                                                         \
    X(LOG1P,         1,  45, CALL(log1p)(a))                                                       \
    X(EXPM1,         1,  30, CALL(expm1)(a))                                                       \
    X(HYPOT,         2,  20, CALL(hypot)(a, b))                                                    \
    X(SOFTPLUS,      1,  75, CALL(softplus)(a))                                                    \
    X(FMA,           3,   1, CALL(fma)(a, b, c))                                                   \
    X(WRAP,          3,   4, CALL(wrap)(a, b, c))                                                  \
    X(MIRROR,        3,   8, CALL(mirror)(a, b, c))                                                \
    X(MIRROR_SIGN,   3,   4, CALL(mirror_sign)(a, b, c))

enum gp_operation {
#define GP_ENUMERATE(name, arity, cost, formula) GP_OP_##name,
    GP_OPERATIONS(GP_ENUMERATE)
#undef GP_ENUMERATE
    GP_OP_CONSTANT,
    GP_OP_VARIABLE,
    GP_OP_PARAMETER,
    GP_OP_TIME
};
/* clang-format on */

struct gp_instruction {
    enum gp_operation operation;
    uint32_t result;
    uint32_t operands[3]; /* 0 where there is none */
};

/* The registers hold the variables, the parameters and the time, then from `first_constant` the
 * constants, then temporaries. Several programs can share them. All zeros is an empty program. */
struct gp_program {
    struct gp_instruction *instructions;
    size_t length;
    double *constants;
    size_t constant_count;
    uint32_t *results; /* registers */
    size_t result_count;
    uint32_t time_register;
    uint32_t first_constant;
    uint32_t register_count;
    bool reads_time;
    double cost;
    /* Null, or a slower program whose results replace those of this one that are not finite. */
    struct gp_program *fallback;
};

/* A register holds a value for each of this many lanes. */
enum { GP_REGISTER_LANES = 128 };

struct gp_interpreter {
    /* Works on the first `count` lanes, rounded up to whole vectors. */
    void (*run)(const struct gp_program *program, double *registers, size_t count);
};

GP_SIMD_DECLARE(struct gp_interpreter, gp_interpreter);
