/* Turns the density of `pdf` into a table of cells. Each cell has its mass by Simpson's rule, and
 * within it the density is a straight line. Cells are halved until each line is close enough.
 * Seeded output depends on all the arithmetic and the constants here. */
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/simd.h"
#include "lib/expression/parse.h"
#include "lib/expression/program.h"
#include "lib/jobs/rand/distribution.h"

#include <float.h>

enum {
    FIRST_CELLS = 1 << 12,
    /* The density is sampled at this many steps in a first cell, half as many in each of its
     * halves, and so on down to MIN_STEPS. */
    FIRST_STEPS = 64,
    MIN_STEPS = 4,
    MAX_CELLS = 1 << 21
};

/* The most that a cell's error may be, as a share of the whole mass. */
#define TOLERANCE 1e-10
/* The same for a cell between neighbouring doubles, which cannot be halved. */
#define LAST_TOLERANCE 1e-6

/* The mass and the error are in units of the whole range's width. */
struct cell {
    double low;
    double high;
    double mass;
    double error; /* the width times the density's greatest distance from the line */
    double left;  /* as in struct gp_pdf_table */
    int steps;
};

struct cell_list {
    struct cell *items;
    size_t count;
    size_t capacity;
    double mass;
};

struct builder {
    struct gp_graph graph;
    struct gp_program program;
    double *registers; /* the first is x */
    double width;
    struct cell_list cells;
    struct cell_list finer;
    uint32_t *stack; /* for the alias table */
};

static int compile(struct builder *builder, const char *expression)
{
    struct gp_name x = {
        .text = "x", .length = 1, .term = gp_graph_leaf(&builder->graph, GP_OP_VARIABLE, 0)};
    struct gp_register_layout layout = {.variables = 1};
    gp_term term = 0;
    if (gp_expression_parse(&builder->graph, expression, &x, 1, &term) != GP_OK) {
        return GP_FAIL_USAGE("pdf: %s", gp_message());
    }
    GP_TRY(gp_program_compile(&builder->program, &builder->graph, &term, 1, &layout));
    if (builder->program.reads_time) {
        return GP_FAIL_USAGE("pdf: the density's variable is x, not t");
    }
    GP_TRY(GP_ALLOCATE(builder->registers, gp_register_count(&layout) * GP_REGISTER_LANES));
    gp_program_set_constants(&builder->program, builder->registers);
    return GP_OK;
}

/* Points `densities` at the density at each of the cell's steps + 1 points. */
static int evaluate(const struct builder *builder, const struct cell *cell,
                    const double **densities)
{
    double *x = builder->registers;
    for (int point = 0; point < cell->steps; point++) {
        x[point] = fma((double)point / cell->steps, cell->high - cell->low, cell->low);
    }
    x[cell->steps] = cell->high;
    GP_SIMD_CHOOSE(gp_interpreter)->run(&builder->program, x, (size_t)cell->steps + 1);
    *densities = x + (size_t)builder->program.results[0] * GP_REGISTER_LANES;
    for (int point = 0; point <= cell->steps; point++) {
        const double density = (*densities)[point];
        if (!(density >= 0 && density < INFINITY)) {
            return GP_FAIL_USAGE("pdf: the density must be finite and at least 0, and at x = %s it "
                                 "is %s",
                                 gp_show(x[point]).text, gp_show(density).text);
        }
    }
    return GP_OK;
}

static void measure(struct cell *cell, const double *densities, double width)
{
    const double first = densities[0];
    const double last = densities[cell->steps];
    const double step = 1.0 / cell->steps;
    double mean = first * (step / 3) + last * (step / 3);
    double distance = 0;
    for (int point = 1; point < cell->steps; point++) {
        const double from_line = fabs(densities[point] - (first + point * step * (last - first)));
        mean += densities[point] * (step * (point % 2 ? 4.0 / 3 : 2.0 / 3));
        distance = from_line > distance ? from_line : distance;
    }
    cell->mass = mean * width;
    cell->error = distance * width;
    cell->left = first / 2 + last / 2 > 0 ? first / 2 / (first / 2 + last / 2) : 0.5;
}

static int append(struct cell_list *list, const struct cell *cell)
{
    if (list->count == MAX_CELLS) {
        return GP_FAIL_USAGE("pdf: the density varies too fast for a table of %d cells", MAX_CELLS);
    }
    GP_TRY(GP_RESERVE(list->items, list->capacity, list->count + 1));
    list->items[list->count++] = *cell;
    list->mass += cell->mass;
    return GP_OK;
}

static int add_cell(const struct builder *builder, struct cell_list *list, double low, double high,
                    int steps)
{
    struct cell cell = {.low = low, .high = high, .steps = steps < MIN_STEPS ? MIN_STEPS : steps};
    const double *densities = NULL;
    GP_TRY(evaluate(builder, &cell, &densities));
    measure(&cell, densities, (high - low) / builder->width);
    return append(list, &cell);
}

/* Adds the cell to the finer list, whole or as its two halves. */
static int refine_cell(struct builder *builder, const struct cell *cell)
{
    const double error = cell->error / builder->cells.mass;
    const double middle = cell->low + (cell->high - cell->low) / 2;
    /* A cell's share of the range must not underflow, or its mass would be lost. */
    const bool can_halve = cell->low < middle && middle < cell->high &&
                           (middle - cell->low) / builder->width >= DBL_MIN;
    if (error > TOLERANCE && can_halve) {
        GP_TRY(add_cell(builder, &builder->finer, cell->low, middle, cell->steps / 2));
        return add_cell(builder, &builder->finer, middle, cell->high, cell->steps / 2);
    }
    if (error > LAST_TOLERANCE) {
        return GP_FAIL_USAGE("pdf: near x = %s the density is too steep for doubles",
                             gp_show(cell->low).text);
    }
    return append(&builder->finer, cell);
}

/* The whole mass is known better after each pass, so every pass judges all the cells anew. */
static int refine(struct builder *builder)
{
    do {
        if (!(builder->cells.mass > 0 && builder->cells.mass < INFINITY)) {
            return GP_FAIL_USAGE("pdf: the density is %s",
                                 builder->cells.mass > 0
                                     ? "too large to add up"
                                     : "nowhere above 0, at any point tried from LO to HI");
        }
        builder->finer.count = 0;
        builder->finer.mass = 0;
        for (size_t index = 0; index < builder->cells.count; index++) {
            GP_TRY(refine_cell(builder, &builder->cells.items[index]));
        }
        const struct cell_list coarser = builder->cells;
        builder->cells = builder->finer;
        builder->finer = coarser;
    } while (builder->cells.count > builder->finer.count);
    return GP_OK;
}

/* Vose's construction. Slots short of their share fill up from one that has too much; the short
 * ones are stacked from the bottom of `stack`, and the others from its top. */
static void make_aliases(struct cell_list *cells, uint32_t *stack, uint64_t *aliases)
{
    const size_t count = cells->count;
    size_t short_count = 0;
    size_t first_full = count;
    uint32_t heaviest = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        double *share = &cells->items[slot].mass;
        *share = *share / cells->mass * (double)count;
        stack[*share < 1 ? short_count++ : --first_full] = slot;
        heaviest = *share > cells->items[heaviest].mass ? slot : heaviest;
        aliases[slot] = slot;
    }
    while (short_count > 0) {
        const uint32_t slot = stack[--short_count];
        const double share = cells->items[slot].mass;
        /* Rounding may leave no full slot for the last short ones. */
        const uint32_t donor = first_full < count ? stack[first_full] : heaviest;
        aliases[slot] = ((uint64_t)(share * 0x1p64) & ~(uint64_t)(count - 1)) | donor;
        if (first_full < count) {
            cells->items[donor].mass = (cells->items[donor].mass - 1) + share;
            if (cells->items[donor].mass < 1) {
                stack[short_count++] = stack[first_full++];
            }
        }
    }
}

/* Empty cells at HI make the count a power of two. */
static int make_table(struct builder *builder, double high, struct gp_pdf_table *table)
{
    struct cell_list *cells = &builder->cells;
    while (cells->count & (cells->count - 1)) {
        GP_TRY(append(cells, &(struct cell){.low = high, .high = high, .left = 0.5}));
    }
    double *nodes = NULL;
    uint64_t *aliases = NULL;
    table->cells = cells->count;
    GP_TRY(GP_ALLOCATE(nodes, 2 * cells->count + 1));
    table->nodes = nodes;
    for (size_t index = 0; index < cells->count; index++) {
        nodes[2 * index] = cells->items[index].low;
        nodes[2 * index + 1] = cells->items[index].left;
    }
    nodes[2 * cells->count] = high;
    GP_TRY(GP_ALLOCATE(aliases, cells->count));
    table->aliases = aliases;
    GP_TRY(GP_ALLOCATE(builder->stack, cells->count));
    make_aliases(cells, builder->stack, aliases);
    return GP_OK;
}

static int build(struct builder *builder, struct gp_distribution *distribution)
{
    const double low = distribution->parameters.items[1].real;
    const double high = distribution->parameters.items[2].real;
    if (gp_distribution_check(distribution, distribution->parameters, false) != GP_OK) {
        return GP_USAGE;
    }
    GP_TRY(compile(builder, distribution->text));
    builder->width = high - low;
    double start = low;
    for (int cell = 1; cell <= FIRST_CELLS; cell++) {
        const double end =
            cell < FIRST_CELLS ? fma((double)cell / FIRST_CELLS, builder->width, low) : high;
        GP_TRY(add_cell(builder, &builder->cells, start, end, FIRST_STEPS));
        start = end;
    }
    GP_TRY(refine(builder));
    return make_table(builder, high, &distribution->pdf);
}

int gp_pdf_build(struct gp_distribution *distribution, const struct gp_input_options *input)
{
    (void)input;
    struct builder builder = {0};
    const int status = build(&builder, distribution);
    gp_graph_free(&builder.graph);
    gp_program_free(&builder.program);
    free(builder.registers);
    free(builder.cells.items);
    free(builder.finer.items);
    free(builder.stack);
    return status;
}
