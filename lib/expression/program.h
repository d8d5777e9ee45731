/* Compiles a graph's terms to a program, for the CPU's interpreter or as CUDA source. */
#pragma once

#include "lib/expression/graph.h"

/* The register numbering of programs that share one set of registers. */
struct gp_register_layout {
    uint32_t variables;
    uint32_t parameters;
    uint32_t private_registers; /* constants and temporaries of the programs so far */
};

/* Counts the variables, the parameters, the time and the private registers. */
size_t gp_register_count(const struct gp_register_layout *layout);

/* The program has a result for each term. Free it even if this fails. */
int gp_program_compile(struct gp_program *program, struct gp_graph *graph, gp_term *terms,
                       size_t count, struct gp_register_layout *layout);

/* Compiles a term for each result, to take its place wherever that result is not finite. */
int gp_program_add_fallback(struct gp_program *program, struct gp_graph *graph, gp_term *terms,
                            struct gp_register_layout *layout);

/* Call it once, before the interpreter runs the program on these registers. */
void gp_program_set_constants(const struct gp_program *program, double *registers);

/* Appends CUDA for `void NAME(const double *inputs, double time, double *results)`. It holds
 * nothing but numbers and the formulas of kernels/expression/program.h: no text of the user's. */
void gp_program_write_cuda(const struct gp_program *program, const char *name,
                           struct gp_buffer *source);

/* The same, but with the fallback, if there is one. That takes longer to compile. */
void gp_program_write_careful_cuda(const struct gp_program *program, const char *name,
                                   struct gp_buffer *source);

/* Equal for programs that do the same arithmetic, however they were spaced or named. */
uint32_t gp_program_digest(const struct gp_program *program);

void gp_program_free(struct gp_program *program);
