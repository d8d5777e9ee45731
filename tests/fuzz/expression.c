/* Expressions: parsing, the gradient, and the code made from them. */
#include "lib/base/memory.h"
#include "lib/expression/parse.h"
#include "lib/expression/program.h"
#include "tests/fuzz/fuzz.h"

static int compile(struct gp_graph *graph, const char *text, struct gp_program *program,
                   struct gp_buffer *source)
{
    struct gp_name names[] = {{"x", 1, gp_graph_leaf(graph, GP_OP_VARIABLE, 0), false},
                              {"y", 1, gp_graph_leaf(graph, GP_OP_VARIABLE, 1), false}};
    struct gp_register_layout layout = {.variables = GP_COUNT_OF(names)};
    gp_term terms[1 + GP_COUNT_OF(names)];
    GP_TRY(gp_expression_parse(graph, text, names, GP_COUNT_OF(names), &terms[0]));
    GP_TRY(gp_graph_forces(graph, terms[0], GP_COUNT_OF(names), &terms[1]));
    GP_TRY(gp_program_compile(program, graph, terms, GP_COUNT_OF(terms), &layout));
    gp_program_write_cuda(program, "fuzzed", source);
    return source->status;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct gp_graph graph = {0};
    struct gp_program program = {0};
    struct gp_buffer source = {0};
    char *text = NULL;
    fuzz_require(gp_copy_text(&text, (const char *)bytes, size) == GP_OK);
    fuzz_succeeded(compile(&graph, text, &program, &source));
    gp_buffer_free(&source);
    gp_program_free(&program);
    gp_graph_free(&graph);
    free(text);
    return 0;
}
