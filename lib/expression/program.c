#include "lib/expression/program.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* A register is reused after the last use of its value, so that the registers stay in the cache. */
struct compiler {
    struct gp_program *program;
    const struct gp_graph *graph;
    bool *used;
    uint32_t *use_counts; /* for each term, its uses still to come */
    uint32_t *registers;  /* for each term, its register */
    uint32_t *free_list;
    size_t free_count;
};

size_t gp_register_count(const struct gp_register_layout *layout)
{
    return (size_t)layout->variables + layout->parameters + 1 + layout->private_registers;
}

static void assign_leaf(struct compiler *compiler, gp_term term, uint32_t variables)
{
    struct gp_program *program = compiler->program;
    const struct gp_node *node = &compiler->graph->nodes[term];
    if (node->operation == GP_OP_CONSTANT) {
        program->constants[program->constant_count++] = node->value;
        compiler->registers[term] = program->register_count++;
    } else if (node->operation == GP_OP_TIME) {
        program->reads_time = true;
        compiler->registers[term] = program->time_register;
    } else {
        compiler->registers[term] =
            (uint32_t)node->value + (node->operation == GP_OP_PARAMETER ? variables : 0);
    }
}

static void add_instruction(struct compiler *compiler, gp_term term)
{
    struct gp_program *program = compiler->program;
    const struct gp_node *node = &compiler->graph->nodes[term];
    struct gp_instruction *instruction = &program->instructions[program->length++];
    instruction->operation = node->operation;
    for (int index = 0; index < gp_operations[node->operation].arity; index++) {
        const gp_term operand = node->operands[index];
        const uint32_t number = compiler->registers[operand];
        instruction->operands[index] = number;
        if (--compiler->use_counts[operand] == 0 &&
            number >= program->first_constant + program->constant_count) {
            compiler->free_list[compiler->free_count++] = number;
        }
    }
    instruction->result = compiler->free_count ? compiler->free_list[--compiler->free_count]
                                               : program->register_count++;
    compiler->registers[term] = instruction->result;
    program->cost += gp_operations[node->operation].cost;
}

static int allocate(struct compiler *compiler, size_t results)
{
    const size_t terms = compiler->graph->count;
    GP_TRY(GP_ALLOCATE(compiler->use_counts, terms));
    GP_TRY(GP_ALLOCATE(compiler->registers, terms));
    GP_TRY(GP_ALLOCATE(compiler->free_list, terms));
    GP_TRY(GP_ALLOCATE(compiler->program->instructions, terms));
    GP_TRY(GP_ALLOCATE(compiler->program->constants, terms));
    return GP_ALLOCATE(compiler->program->results, results);
}

static int generate(struct compiler *compiler, const gp_term *terms, size_t count,
                    uint32_t variables)
{
    const struct gp_graph *graph = compiler->graph;
    GP_TRY(gp_graph_mark_used(graph, terms, count, &compiler->used));
    GP_TRY(allocate(compiler, count));
    for (size_t index = 0; index < count; index++) {
        compiler->use_counts[terms[index]]++;
    }
    for (gp_term term = 0; term < graph->count; term++) {
        const int arity = gp_operations[graph->nodes[term].operation].arity;
        for (int index = 0; compiler->used[term] && index < arity; index++) {
            compiler->use_counts[graph->nodes[term].operands[index]]++;
        }
        if (compiler->used[term] && arity == 0) {
            assign_leaf(compiler, term, variables);
        }
    }
    for (gp_term term = 0; term < graph->count; term++) {
        if (compiler->used[term] && gp_operations[graph->nodes[term].operation].arity > 0) {
            add_instruction(compiler, term);
        }
    }
    for (size_t index = 0; index < count; index++) {
        compiler->program->results[index] = compiler->registers[terms[index]];
    }
    return GP_OK;
}

/* Copies a bare variable, so that a caller may change the variables while it reads the results. */
static void copy_bare_variables(struct gp_graph *graph, gp_term *terms, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (graph->nodes[terms[index]].operation == GP_OP_VARIABLE) {
            terms[index] = GP_APPLY(graph, MULTIPLY, terms[index], gp_graph_constant(graph, 1));
        }
    }
}

int gp_program_compile(struct gp_program *program, struct gp_graph *graph, gp_term *terms,
                       size_t count, struct gp_register_layout *layout)
{
    const uint32_t first_free = (uint32_t)gp_register_count(layout);
    *program = (struct gp_program){.result_count = count,
                                   .time_register = layout->variables + layout->parameters,
                                   .first_constant = first_free,
                                   .register_count = first_free};
    GP_TRY(gp_graph_reduce_strength(graph, terms, count));
    copy_bare_variables(graph, terms, count);
    struct compiler compiler = {.program = program, .graph = graph};
    const int status = generate(&compiler, terms, count, layout->variables);
    layout->private_registers += program->register_count - first_free;
    free(compiler.used);
    free(compiler.use_counts);
    free(compiler.registers);
    free(compiler.free_list);
    return status;
}

int gp_program_add_fallback(struct gp_program *program, struct gp_graph *graph, gp_term *terms,
                            struct gp_register_layout *layout)
{
    GP_TRY(GP_ALLOCATE(program->fallback, 1));
    GP_TRY(gp_program_compile(program->fallback, graph, terms, program->result_count, layout));
    program->reads_time |= program->fallback->reads_time;
    return GP_OK;
}

void gp_program_set_constants(const struct gp_program *program, double *registers)
{
    for (; program; program = program->fallback) {
        double *lanes = registers + (size_t)program->first_constant * GP_REGISTER_LANES;
        for (size_t index = 0; index < program->constant_count * GP_REGISTER_LANES; index++) {
            lanes[index] = program->constants[index / GP_REGISTER_LANES];
        }
    }
}

#define PARAMETERS "(const double *inputs, double time, double *results)"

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

/* Unless `is_inline`, costly functions are called, which is quicker to compile. */
static void write_operations(const struct gp_program *program, const char *name, bool is_inline,
                             struct gp_buffer *source)
{
    enum { COSTLY = 20 };
    static const char *const operands[] = {"", "double a", "double a, double b",
                                           "double a, double b, double c"};
    bool written[GP_OP_CONSTANT] = {false};
    for (size_t index = 0; index < program->length; index++) {
        const enum gp_operation operation = program->instructions[index].operation;
        if (!written[operation]) {
            gp_buffer_print(source, "%s double %s_%d(%s) { return %s; }\n",
                            is_inline || gp_operations[operation].cost < COSTLY ? "GP_INLINE"
                                                                                : "GP_RARE",
                            name, operation, operands[gp_operations[operation].arity],
                            gp_operations[operation].formula);
        }
        written[operation] = true;
    }
}

static void write_function(const struct gp_program *program, const char *name, bool is_rare,
                           struct gp_buffer *source)
{
    enum { LONG_PROGRAM = 2000 };
    write_operations(program, name, !is_rare && program->cost <= LONG_PROGRAM, source);
    gp_buffer_print(source, "%s void %s" PARAMETERS "\n{\n", is_rare ? "GP_RARE" : "GP_INLINE",
                    name);
    for (size_t number = program->first_constant + program->constant_count;
         number < program->register_count; number++) {
        gp_buffer_print(source, "    double r%zu;\n", number);
    }
    for (size_t index = 0; index < program->length; index++) {
        const struct gp_instruction *instruction = &program->instructions[index];
        gp_buffer_print(source, "    r%" PRIu32 " = %s_%d", instruction->result, name,
                        instruction->operation);
        for (int operand = 0; operand < gp_operations[instruction->operation].arity; operand++) {
            gp_buffer_print(source, operand ? ", " : "(");
            write_register(program, instruction->operands[operand], source);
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

void gp_program_write_cuda(const struct gp_program *program, const char *name,
                           struct gp_buffer *source)
{
    gp_buffer_print(source, "#include \"kernels/expression/functions.h\"\n"
                            "#define CALL(name) gp_##name\n");
    write_function(program, name, false, source);
}

void gp_program_write_careful_cuda(const struct gp_program *program, const char *name,
                                   struct gp_buffer *source)
{
    if (!program->fallback) {
        gp_program_write_cuda(program, name, source);
        return;
    }
    char plain[64];
    char fallback[64];
    snprintf(plain, sizeof plain, "%s_plain", name);
    snprintf(fallback, sizeof fallback, "%s_fallback", name);
    gp_program_write_cuda(program, plain, source);
    write_function(program->fallback, fallback, true, source);
    gp_buffer_print(source,
                    "#include \"kernels/expression/repair.cuh\"\n"
                    "GP_INLINE void %s" PARAMETERS "\n{\n"
                    "    %s(inputs, time, results);\n"
                    "    gp_repair<%" PRIu32 ", %zu, %s>(inputs, time, results);\n}\n",
                    name, plain, program->time_register, program->result_count, fallback);
}

uint32_t gp_program_digest(const struct gp_program *program)
{
    uint32_t digest =
        gp_digest(0, program->instructions, program->length * sizeof *program->instructions);
    for (size_t index = 0; index < program->constant_count; index++) {
        const double value = isnan(program->constants[index]) ? NAN : program->constants[index];
        digest = gp_digest(digest, &value, sizeof value);
    }
    return gp_digest(digest, program->results, program->result_count * sizeof *program->results);
}

static void free_arrays(const struct gp_program *program)
{
    free(program->instructions);
    free(program->constants);
    free(program->results);
}

void gp_program_free(struct gp_program *program)
{
    free_arrays(program);
    if (program->fallback) {
        free_arrays(program->fallback);
        free(program->fallback);
    }
}
