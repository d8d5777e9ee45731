/* The symbolic part of solving the Newton system: the order of elimination, and where each entry is
 * kept. kernels/likelihood/solve.inc is the numeric part.
 *
 * Without the leaves, the graph has two sides, parameters and bins. One side is eliminated in
 * panels, and the other is the core. */
#include "lib/base/memory.h"
#include "lib/likelihood/plan.h"

enum { MAX_PANEL_ROWS = 64 };

struct vertex {
    uint32_t *node; /* where its number goes */
    uint32_t first_link;
    uint32_t degree;
    uint32_t keys[3]; /* for sorting */
    uint32_t index;
};

struct link {
    uint32_t neighbour; /* its index on the other side */
    struct gp_fit_edge *edge;
};

struct side {
    struct vertex *vertices;
    struct link *links;
    uint32_t count;
};

struct planner {
    struct gp_compiled_likelihood *compiled;
    struct gp_fit_parameter *parameters;
    struct gp_fit_bin *bins;
    struct gp_fit_edge *edges;
    struct side by_parameter;
    struct side by_bin;
    struct side *outer;
    struct side *core;
    uint32_t *core_rows; /* by a core vertex's index */
    uint32_t *columns;   /* by core row: 1 + its column in the panel being made, or 0 */
    uint32_t *members;   /* the core rows in that panel */
    struct gp_fit_row *rows;
};

static uint32_t whole_tiles(uint32_t count)
{
    return (count + GP_FIT_TILE - 1) / GP_FIT_TILE * GP_FIT_TILE;
}

/* Numbers the leaves, and makes vertices of the other parameters. */
static void list_parameters(struct planner *planner)
{
    struct gp_fit_plan *plan = &planner->compiled->plan;
    struct side *side = &planner->by_parameter;
    for (uint32_t index = 0; index < plan->parameter_count; index++) {
        struct gp_fit_parameter *parameter = &planner->parameters[index];
        const uint32_t degree = parameter[1].first_edge - parameter->first_edge;
        if (degree < 2) {
            parameter->node = plan->leaf_count++;
            continue;
        }
        side->vertices[side->count] =
            (struct vertex){&parameter->node, parameter->first_edge, degree, .index = side->count};
        side->count++;
        for (uint32_t at = parameter->first_edge; at < parameter[1].first_edge; at++) {
            side->links[at] = (struct link){planner->edges[at].bin, &planner->edges[at]};
            planner->by_bin.vertices[planner->edges[at].bin].degree++;
        }
    }
}

static void list_bins(struct planner *planner)
{
    struct side *side = &planner->by_bin;
    side->count = planner->compiled->plan.bin_count;
    for (uint32_t bin = 0, links = 0; bin < side->count; bin++) {
        const uint32_t degree = side->vertices[bin].degree;
        side->vertices[bin] = (struct vertex){&planner->bins[bin].node, links, .index = bin};
        links += degree;
    }
    for (uint32_t index = 0; index < planner->by_parameter.count; index++) {
        const struct vertex *parameter = &planner->by_parameter.vertices[index];
        for (uint32_t at = 0; at < parameter->degree; at++) {
            const struct link link = planner->by_parameter.links[parameter->first_link + at];
            struct vertex *bin = &side->vertices[link.neighbour];
            side->links[bin->first_link + bin->degree++] = (struct link){index, link.edge};
        }
    }
}

/* Twice the multiply-adds, if the core is dense. */
static double elimination_cost(const struct side *outer, const struct side *core)
{
    double cost = (double)core->count * core->count * core->count / 3;
    for (uint32_t index = 0; index < outer->count; index++) {
        cost += (double)outer->vertices[index].degree * outer->vertices[index].degree;
    }
    return cost;
}

static int compare_vertices(const void *left, const void *right)
{
    const struct vertex *one = left;
    const struct vertex *other = right;
    for (size_t key = 0; key < GP_COUNT_OF(one->keys); key++) {
        if (one->keys[key] != other->keys[key]) {
            return one->keys[key] < other->keys[key] ? -1 : 1;
        }
    }
    return one->index < other->index ? -1 : 1;
}

/* Sorts by last neighbour, and numbers the nodes. Vertices with the same neighbours come together,
 * and those that reach to the end come last, which keeps the core's rows short. */
static void number_side(struct side *side, uint32_t first_node)
{
    for (uint32_t index = 0; index < side->count; index++) {
        struct vertex *vertex = &side->vertices[index];
        if (vertex->degree > 0) {
            vertex->keys[0] = side->links[vertex->first_link + vertex->degree - 1].neighbour;
            vertex->keys[1] = UINT32_MAX - side->links[vertex->first_link].neighbour;
            vertex->keys[2] = vertex->degree;
        }
    }
    qsort(side->vertices, side->count, sizeof *side->vertices, compare_vertices);
    for (uint32_t index = 0; index < side->count; index++) {
        *side->vertices[index].node = first_node + index;
    }
}

/* About the loads and stores that eliminating a panel takes. */
static double panel_cost(uint32_t rows, uint32_t columns)
{
    const double tiles = (double)whole_tiles(columns) / GP_FIT_TILE;
    return tiles * (tiles + 1) / 2 * (7.0 * rows + 18) + 4.0 * rows * columns;
}

/* Adds the vertex to the panel if that is cheaper than a panel of its own. */
static bool extend_panel(struct planner *planner, struct gp_fit_panel *panel,
                         const struct vertex *vertex)
{
    const struct link *links = planner->outer->links + vertex->first_link;
    uint32_t columns = panel->columns;
    for (uint32_t at = 0; at < vertex->degree; at++) {
        const uint32_t row = planner->core_rows[links[at].neighbour];
        if (!planner->columns[row]) {
            planner->members[columns++] = row;
        }
    }
    const double apart = panel_cost(panel->rows, panel->columns) + panel_cost(1, vertex->degree);
    if (panel->rows == MAX_PANEL_ROWS || panel_cost(panel->rows + 1, columns) > apart) {
        return false;
    }
    while (panel->columns < columns) {
        planner->columns[planner->members[panel->columns++]] = 1;
    }
    panel->rows++;
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    return *(const uint32_t *)left < *(const uint32_t *)right ? -1 : 1;
}

/* Gives the panel's edges their slots, and widens the core's rows to hold its update. */
static void finish_panel(struct planner *planner, struct gp_fit_panel *panel,
                         const struct vertex *vertices)
{
    struct gp_compiled_likelihood *compiled = planner->compiled;
    uint32_t *members = planner->members;
    qsort(members, panel->columns, sizeof *members, compare_rows);
    for (uint32_t column = 0; column < panel->columns; column++) {
        struct gp_fit_row *tile = &planner->rows[members[column] / GP_FIT_TILE * GP_FIT_TILE];
        const uint32_t first = members[0] / GP_FIT_TILE * GP_FIT_TILE;
        tile->first = first < tile->first ? first : tile->first;
        planner->columns[members[column]] = column + 1;
    }
    panel->first_slot = (uint32_t)compiled->jacobian_size;
    panel->first_column =
        (uint32_t)(compiled->lists[GP_LIST_PANEL_COLUMNS].length / sizeof *members);
    for (uint32_t row = 0; row < panel->rows; row++) {
        for (uint32_t at = 0; at < vertices[row].degree; at++) {
            const struct link link = planner->outer->links[vertices[row].first_link + at];
            const uint32_t column = planner->columns[planner->core_rows[link.neighbour]] - 1;
            link.edge->slot = panel->first_slot + column * panel->rows + row;
        }
    }
    for (uint32_t column = 0; column < panel->columns; column++) {
        planner->columns[members[column]] = 0;
    }
    gp_buffer_append(&compiled->lists[GP_LIST_PANEL_COLUMNS], members,
                     panel->columns * sizeof *members);
    gp_buffer_append(&compiled->lists[GP_LIST_PANELS], panel, sizeof *panel);
    compiled->jacobian_size += (size_t)whole_tiles(panel->columns) * panel->rows;
    compiled->operations += panel_cost(panel->rows, panel->columns);
    compiled->plan.panel_count++;
}

static void make_panels(struct planner *planner)
{
    const struct side *outer = planner->outer;
    for (uint32_t first = 0; first < outer->count;) {
        struct gp_fit_panel panel = {.first_node = *outer->vertices[first].node};
        while (first + panel.rows < outer->count &&
               extend_panel(planner, &panel, &outer->vertices[first + panel.rows])) {
        }
        finish_panel(planner, &panel, &outer->vertices[first]);
        first += panel.rows;
    }
}

static void place_rows(struct planner *planner)
{
    struct gp_compiled_likelihood *compiled = planner->compiled;
    for (uint32_t row = 0; row < compiled->plan.core_size; row++) {
        const uint32_t top = row / GP_FIT_TILE * GP_FIT_TILE;
        const uint32_t first = planner->rows[top].first;
        const struct gp_fit_row place = {first, (uint32_t)compiled->core_entries - first};
        const double length = top + GP_FIT_TILE - first;
        gp_buffer_append(&compiled->lists[GP_LIST_ROWS], &place, sizeof place);
        compiled->core_entries += (size_t)length;
        compiled->operations += length * (length / 2 + 6);
    }
}

/* A leaf with no bin hangs on the first by a slot that stays 0. */
static void attach_leaves(struct planner *planner)
{
    const struct gp_fit_plan *plan = &planner->compiled->plan;
    for (uint32_t index = 0; index < plan->parameter_count; index++) {
        const struct gp_fit_parameter *parameter = &planner->parameters[index];
        uint32_t bin = 0;
        if (parameter[1].first_edge == parameter->first_edge + 1) {
            planner->edges[parameter->first_edge].slot = parameter->node;
            bin = planner->edges[parameter->first_edge].bin;
        }
        if (parameter->node < plan->leaf_count) {
            gp_buffer_append(&planner->compiled->lists[GP_LIST_LEAF_BINS], &planner->bins[bin].node,
                             sizeof(uint32_t));
        }
    }
}

static int plan_system(struct planner *planner)
{
    struct gp_fit_plan *plan = &planner->compiled->plan;
    const uint32_t edges = planner->parameters[plan->parameter_count].first_edge;
    GP_TRY(GP_ALLOCATE(planner->by_parameter.vertices, plan->parameter_count));
    GP_TRY(GP_ALLOCATE(planner->by_parameter.links, edges));
    GP_TRY(GP_ALLOCATE(planner->by_bin.vertices, plan->bin_count));
    GP_TRY(GP_ALLOCATE(planner->by_bin.links, edges));
    list_parameters(planner);
    list_bins(planner);
    const bool bins_first = elimination_cost(&planner->by_bin, &planner->by_parameter) <=
                            elimination_cost(&planner->by_parameter, &planner->by_bin);
    planner->outer = bins_first ? &planner->by_bin : &planner->by_parameter;
    planner->core = bins_first ? &planner->by_parameter : &planner->by_bin;
    plan->first_core_node = plan->leaf_count + planner->outer->count;
    plan->core_size = whole_tiles(planner->core->count);
    number_side(planner->outer, plan->leaf_count);
    number_side(planner->core, plan->first_core_node);
    GP_TRY(GP_ALLOCATE(planner->core_rows, plan->core_size));
    GP_TRY(GP_ALLOCATE(planner->columns, plan->core_size));
    GP_TRY(GP_ALLOCATE(planner->members, plan->core_size));
    GP_TRY(GP_ALLOCATE(planner->rows, plan->core_size));
    for (uint32_t row = 0; row < planner->core->count; row++) {
        planner->core_rows[planner->core->vertices[row].index] = row;
        planner->rows[row].first = row;
    }
    planner->compiled->jacobian_size = plan->leaf_count;
    attach_leaves(planner);
    make_panels(planner);
    place_rows(planner);
    return GP_OK;
}

int gp_plan_elimination(struct gp_compiled_likelihood *compiled)
{
    struct planner planner = {.compiled = compiled,
                              .parameters = (void *)compiled->lists[GP_LIST_PARAMETERS].bytes,
                              .bins = (void *)compiled->lists[GP_LIST_BINS].bytes,
                              .edges = (void *)compiled->lists[GP_LIST_EDGES].bytes};
    const int status = plan_system(&planner);
    free(planner.by_parameter.vertices);
    free(planner.by_parameter.links);
    free(planner.by_bin.vertices);
    free(planner.by_bin.links);
    free(planner.core_rows);
    free(planner.columns);
    free(planner.members);
    free(planner.rows);
    return status;
}
