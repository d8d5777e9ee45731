#include "lib/expression/program.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <inttypes.h>

/* A register is used again once its value has had its last reader, to keep them in the cache. */
struct maker {
    struct gp_program *program;
    const struct gp_graph *graph;
    bool *used;
    uint32_t *readers; /* for each term, those still to come */
    uint32_t *homes;   /* for each term, its register */
    uint32_t *vacant;
    size_t vacant_count;
};

size_t gp_register_count(const struct gp_register_plan *plan)
{
    return (size_t)plan->variables + plan->parameters + 1 + plan->own_registers;
}

static void place_leaf(struct maker *maker, gp_term term, uint32_t variables)
{
    struct gp_program *program = maker->program;
    const struct gp_node *node = &maker->graph->nodes[term];
    if (node->operation == GP_OP_CONSTANT) {
        program->constants[program->constant_count++] = node->value;
        maker->homes[term] = program->register_count++;
    } else if (node->operation == GP_OP_TIME) {
        program->reads_time = true;
        maker->homes[term] = program->time_register;
    } else {
        maker->homes[term] =
            (uint32_t)node->value + (node->operation == GP_OP_PARAMETER ? variables : 0);
    }
}

static void add_instruction(struct maker *maker, gp_term term)
{
    struct gp_program *program = maker->program;
    const struct gp_node *node = &maker->graph->nodes[term];
    struct gp_instruction *instruction = &program->instructions[program->length++];
    instruction->operation = node->operation;
    for (int index = 0; index < gp_operations[node->operation].arity; index++) {
        const gp_term operand = node->operands[index];
        const uint32_t home = maker->homes[operand];
        instruction->operands[index] = home;
        if (--maker->readers[operand] == 0 &&
            home >= program->first_constant + program->constant_count) {
            maker->vacant[maker->vacant_count++] = home;
        }
    }
    instruction->result =
        maker->vacant_count ? maker->vacant[--maker->vacant_count] : program->register_count++;
    maker->homes[term] = instruction->result;
    program->cost += gp_operations[node->operation].cost;
}

static int allocate(struct maker *maker, size_t results)
{
    const size_t terms = maker->graph->count;
    GP_TRY(GP_ALLOCATE(maker->readers, terms));
    GP_TRY(GP_ALLOCATE(maker->homes, terms));
    GP_TRY(GP_ALLOCATE(maker->vacant, terms));
    GP_TRY(GP_ALLOCATE(maker->program->instructions, terms));
    GP_TRY(GP_ALLOCATE(maker->program->constants, terms));
    return GP_ALLOCATE(maker->program->results, results);
}

static int fill(struct maker *maker, const gp_term *terms, size_t count, uint32_t variables)
{
    const struct gp_graph *graph = maker->graph;
    GP_TRY(gp_graph_mark(graph, terms, count, &maker->used));
    GP_TRY(allocate(maker, count));
    for (size_t index = 0; index < count; index++) {
        maker->readers[terms[index]]++;
    }
    for (gp_term term = 0; term < graph->count; term++) {
        const int arity = gp_operations[graph->nodes[term].operation].arity;
        for (int index = 0; maker->used[term] && index < arity; index++) {
            maker->readers[graph->nodes[term].operands[index]]++;
        }
        if (maker->used[term] && arity == 0) {
            place_leaf(maker, term, variables);
        }
    }
    for (gp_term term = 0; term < graph->count; term++) {
        if (maker->used[term] && gp_operations[graph->nodes[term].operation].arity > 0) {
            add_instruction(maker, term);
        }
    }
    for (size_t index = 0; index < count; index++) {
        maker->program->results[index] = maker->homes[terms[index]];
    }
    return GP_OK;
}

/* Copies a bare variable, so that a caller may change the variables while it reads the results. */
static void detach_results(struct gp_graph *graph, gp_term *terms, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (graph->nodes[terms[index]].operation == GP_OP_VARIABLE) {
            terms[index] = GP_APPLY(graph, MULTIPLY, terms[index], gp_graph_constant(graph, 1));
        }
    }
}

int gp_program_make(struct gp_program *program, struct gp_graph *graph, gp_term *terms,
                    size_t count, struct gp_register_plan *plan)
{
    const uint32_t first_free = (uint32_t)gp_register_count(plan);
    *program = (struct gp_program){.result_count = count,
                                   .time_register = plan->variables + plan->parameters,
                                   .first_constant = first_free,
                                   .register_count = first_free};
    GP_TRY(gp_graph_cheapen(graph, terms, count));
    detach_results(graph, terms, count);
    struct maker maker = {.program = program, .graph = graph};
    const int status = fill(&maker, terms, count, plan->variables);
    plan->own_registers += program->register_count - first_free;
    free(maker.used);
    free(maker.readers);
    free(maker.homes);
    free(maker.vacant);
    return status;
}

void gp_program_set_constants(const struct gp_program *program, double *registers)
{
    double *lanes = registers + (size_t)program->first_constant * GP_REGISTER_LANES;
    for (size_t index = 0; index < program->constant_count * GP_REGISTER_LANES; index++) {
        lanes[index] = program->constants[index / GP_REGISTER_LANES];
    }
}

static void write_register(const struct gp_program *program, uint32_t number,
                           struct gp_buffer *source)
{
    if (number < program->time_register) {
        gp_buffer_print(source, "inputs[%" PRIu32 "]", number);
    } else if (number == program->time_register) {
        gp_buffer_print(source, "time");
    } else if (number < program->first_constant + program->constant_count) {
        gp_buffer_print(source, "__longlong_as_double(0x%016" PRIx64 "ull)",
                        gp_to_bits(program->constants[number - program->first_constant]));
    } else {
        gp_buffer_print(source, "r%" PRIu32, number);
    }
}

/* A long program calls its costly functions, since a copy of each would be slow to compile. */
static bool is_called(const struct gp_program *program, enum gp_operation operation)
{
    enum { LONG_PROGRAM = 2000, COSTLY = 20 };
    return program->cost > LONG_PROGRAM && gp_operations[operation].cost >= COSTLY;
}

static void write_operations(const struct gp_program *program, const char *name,
                             struct gp_buffer *source)
{
    static const char *const operands[] = {"", "double a", "double a, double b",
                                           "double a, double b, double c"};
    bool written[GP_OP_CONSTANT] = {false};
    for (size_t index = 0; index < program->length; index++) {
        const enum gp_operation operation = program->instructions[index].operation;
        if (!written[operation]) {
            gp_buffer_print(source, "%s double %s_%d(%s) { return %s; }\n",
                            is_called(program, operation) ? "GP_RARE" : "GP_INLINE", name,
                            operation, operands[gp_operations[operation].arity],
                            gp_operations[operation].formula);
        }
        written[operation] = true;
    }
}

void gp_program_write_cuda(const struct gp_program *program, const char *name,
                           struct gp_buffer *source)
{
    gp_buffer_print(source, "#include \"kernels/expression/functions.h\"\n"
                            "#define CALL(name) gp_##name\n");
    write_operations(program, name, source);
    gp_buffer_print(
        source, "GP_INLINE void %s(const double *inputs, double time, double *results)\n{\n", name);
    for (size_t number = program->first_constant + program->constant_count;
         number < program->register_count; number++) {
        gp_buffer_print(source, "    double r%zu;\n", number);
    }
    for (size_t index = 0; index < program->length; index++) {
        const struct gp_instruction *instruction = &program->instructions[index];
        gp_buffer_print(source, "    r%" PRIu32 " = %s_%d", instruction->result, name,
                        instruction->operation);
        for (int place = 0; place < gp_operations[instruction->operation].arity; place++) {
            gp_buffer_print(source, place ? ", " : "(");
            write_register(program, instruction->operands[place], source);
        }
        gp_buffer_print(source, ");\n");
    }
    for (size_t index = 0; index < program->result_count; index++) {
        gp_buffer_print(source, "    results[%zu] = ", index);
        write_register(program, program->results[index], source);
        gp_buffer_print(source, ";\n");
    }
    gp_buffer_print(source, "}\n");
}

uint32_t gp_program_digest(const struct gp_program *program, uint32_t digest)
{
    digest =
        gp_digest(digest, program->instructions, program->length * sizeof *program->instructions);
    for (size_t index = 0; index < program->constant_count; index++) {
        const double value = isnan(program->constants[index]) ? NAN : program->constants[index];
        digest = gp_digest(digest, &value, sizeof value);
    }
    return gp_digest(digest, program->results, program->result_count * sizeof *program->results);
}

void gp_program_free(struct gp_program *program)
{
    free(program->instructions);
    free(program->constants);
    free(program->results);
    *program = (struct gp_program){0};
}
