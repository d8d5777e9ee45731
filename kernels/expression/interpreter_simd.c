#include "kernels/expression/functions.h"
#include "kernels/expression/program.h"

#define CALL(name) gp_vector_##name

#define LOOP(name, arity, cost, formula)                                                           \
    case GP_OP_##name:                                                                             \
        _Pragma("GCC unroll 2") for (size_t vector = 0; vector < vectors; vector++)                \
        {                                                                                          \
            const gp_reals a = first[vector];                                                      \
            __attribute__((unused)) const gp_reals b = second[vector];                             \
            __attribute__((unused)) const gp_reals c = third[vector];                              \
            result[vector] = formula;                                                              \
        }                                                                                          \
        break;

static void run(const struct gp_program *program, double *registers, size_t count)
{
    gp_reals(*file)[GP_REGISTER_LANES / GP_LANES] = (void *)registers;
    const size_t vectors = (count + GP_LANES - 1) / GP_LANES;
    const struct gp_instruction *instructions = program->instructions;
    for (size_t index = 0, length = program->length; index < length; index++) {
        const struct gp_instruction *instruction = &instructions[index];
        const gp_reals *first = file[instruction->operands[0]];
        const gp_reals *second = file[instruction->operands[1]];
        const gp_reals *third = file[instruction->operands[2]];
        gp_reals *result = file[instruction->result];
        switch (instruction->operation) {
            GP_OPERATIONS(LOOP)
        default:
            break;
        }
    }
}

const struct gp_interpreter GP_SIMD_TABLE(gp_interpreter) = {run};
