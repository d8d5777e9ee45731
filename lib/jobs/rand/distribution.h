/* The distributions as a command line names them: their parameters, ranges and tables. */
#pragma once

#include "kernels/rand/params.h"
#include "lib/io/reader.h"
#include "lib/io/writer.h"

struct gp_distribution_entry;

/* All zeros may be freed. */
struct gp_distribution {
    const struct gp_distribution_entry *entry;
    const char *name;
    enum gp_dist_kind kind;
    enum gp_column_kind cell_kind;
    double nanoseconds; /* the cost of a value on one core */
    size_t size;        /* values in a draw: more than 1 if it is a vector */

    struct gp_parameters parameters;
    const char *columns[GP_MAX_PARAMETERS]; /* COL, for each parameter that is @COL */
    bool has_column_parameters;             /* some parameter is @COL */
    const char *const *files;               /* the operands after the parameters */
    size_t file_count;
    const char *text; /* the parameter that is an expression or a list */

    struct gp_discrete_table discrete;
    size_t discrete_rows;
    struct gp_buffer labels; /* a value of kind GP_TEXT points into it */
    struct gp_mvnormal_params mvnormal;
    struct gp_pdf_table pdf;
    struct gp_vector_params vector; /* its size is 0 outside GP_FAMILY_VECTOR */
};

/* Parses [DISTRIBUTION [PARAMETER]...] [FILE]..., and builds the distribution's table, if any. */
int gp_distribution_parse(struct gp_distribution *distribution, const char *const *words,
                          size_t count, const struct gp_input_options *input);

/* Checks the parameters against each other, as LO against HI. A failure is GP_FAILED. */
int gp_distribution_check(const struct gp_distribution *distribution,
                          struct gp_parameters parameters, bool for_floats);

/* Takes and checks the parameters of one input row. The batch holds the @COL columns, in order. */
int gp_distribution_at_row(const struct gp_distribution *distribution, const struct gp_batch *batch,
                           size_t row, bool for_floats, struct gp_parameters *parameters);

/* Appends the name and parameters in canonical form, or the name and a checksum of the table. */
void gp_distribution_describe(const struct gp_distribution *distribution, struct gp_buffer *text);

void gp_distribution_free(struct gp_distribution *distribution);

/* These make a distribution's table from its parameters, */
int gp_pdf_build(struct gp_distribution *distribution, const struct gp_input_options *input);
int gp_sphere_build(struct gp_distribution *distribution, const struct gp_input_options *input);
int gp_dirichlet_build(struct gp_distribution *distribution, const struct gp_input_options *input);
int gp_multinomial_build(struct gp_distribution *distribution,
                         const struct gp_input_options *input);

/* and these from the one file in `files`. */
int gp_discrete_read(struct gp_distribution *distribution, const struct gp_input_options *input);
int gp_mvnormal_read(struct gp_distribution *distribution, const struct gp_input_options *input);

/* That file's name, for a message. */
static inline const char *gp_distribution_file(const struct gp_distribution *distribution)
{
    return strcmp(distribution->files[0], "-") == 0 ? "stdin" : distribution->files[0];
}

enum { GP_MAX_DISCRETE_ROWS = 100000000 };

/* The number of entries in the guide table. */
static inline size_t gp_discrete_guide_length(const struct gp_discrete_table *table)
{
    return (size_t)(table->total >> table->shift) + 2;
}
