#include "kernels/expression/functions.h"
#include "kernels/expression/program.h"

#define CALL(name) gp_vector_##name

typedef gp_reals lanes[GP_REGISTER_LANES / GP_LANES];
typedef void loop(const struct gp_instruction *instruction, lanes *registers, size_t vectors);

/* A function for each operation, so that none pays for loading the others' constants. */
/* clang-format off */
#define DEFINE_LOOP(name, arity, cost, formula)                                                    \
    static void loop_##name(const struct gp_instruction *instruction, lanes *registers,            \
                            size_t vectors)                                                        \
    {                                                                                              \
        const gp_reals *first = registers[instruction->operands[0]];                               \
        const gp_reals *second = registers[instruction->operands[1]];                              \
        const gp_reals *third = registers[instruction->operands[2]];                               \
        gp_reals *result = registers[instruction->result];                                         \
        for (size_t vector = 0; vector < vectors; vector++) {                                      \
            const gp_reals a = first[vector];                                                      \
            __attribute__((unused)) const gp_reals b = second[vector];                             \
            __attribute__((unused)) const gp_reals c = third[vector];                              \
            result[vector] = formula;                                                              \
        }                                                                                          \
    }
/* clang-format on */

GP_OPERATIONS(DEFINE_LOOP)

#define NAME_LOOP(name, arity, cost, formula) loop_##name,
static loop *const loops[] = {GP_OPERATIONS(NAME_LOOP)};

static void execute(const struct gp_program *program, lanes *registers, size_t vectors)
{
    const struct gp_instruction *instruction = program->instructions;
    for (size_t left = program->length; left > 0; left--, instruction++) {
        loops[instruction->operation](instruction, registers, vectors);
    }
}

static bool results_are_finite(const struct gp_program *program, lanes *registers, size_t vectors)
{
    gp_bits non_finite = {0};
    for (size_t index = 0; index < program->result_count; index++) {
        const gp_reals *result = registers[program->results[index]];
        for (size_t vector = 0; vector < vectors; vector++) {
            non_finite |= (gp_bits)(result[vector] * 0.0); /* NaN unless it is finite */
        }
    }
    return !gp_vector_which((gp_reals)non_finite != 0.0);
}

static void repair(const struct gp_program *program, lanes *registers, size_t vectors)
{
    execute(program->fallback, registers, vectors);
    for (size_t index = 0; index < program->result_count; index++) {
        const gp_reals *other = registers[program->fallback->results[index]];
        gp_reals *result = registers[program->results[index]];
        for (size_t vector = 0; vector < vectors; vector++) {
            result[vector] =
                gp_vector_select(result[vector] * 0.0 == 0.0, result[vector], other[vector]);
        }
    }
}

static void run(const struct gp_program *program, double *registers, size_t count)
{
    const size_t vectors = (count + GP_LANES - 1) / GP_LANES;
    execute(program, (lanes *)registers, vectors);
    if (program->fallback && !results_are_finite(program, (lanes *)registers, vectors)) {
        repair(program, (lanes *)registers, vectors);
    }
}

const struct gp_interpreter GP_SIMD_TABLE(gp_interpreter) = {run};
