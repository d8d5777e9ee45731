/* Seeded output depends on the order of the arithmetic here, so that must never change. */
#include "lib/jobs/walkers/scheme.h"

#include "kernels/common/elementary.h"

struct builder {
    struct gp_equation *equation;
    const struct gp_walker_options *options;
    struct gp_graph *graph;
    struct gp_sde *sde;
    gp_term state[GP_MAX_STATE]; /* the variables before the step */
};

static gp_term constant(const struct builder *builder, double value)
{
    return gp_graph_constant(builder->graph, value);
}

static bool is_zero(const struct builder *builder, gp_term term)
{
    double value = 0;
    return gp_graph_is_constant(builder->graph, term, &value) && value == 0;
}

static gp_term scaled(const struct builder *builder, double factor, gp_term term)
{
    return factor == 1 ? term : GP_APPLY(builder->graph, MULTIPLY, constant(builder, factor), term);
}

/* sum + left * right, leaving out what is 0. */
static gp_term add_product(const struct builder *builder, gp_term sum, gp_term left, gp_term right)
{
    if (is_zero(builder, left) || is_zero(builder, right)) {
        return sum;
    }
    return is_zero(builder, sum) ? GP_APPLY(builder->graph, MULTIPLY, left, right)
                                 : GP_APPLY(builder->graph, FMA, left, right, sum);
}

static gp_term add_scaled(const struct builder *builder, gp_term sum, double factor, gp_term term)
{
    return factor == 1 && is_zero(builder, sum)
               ? term
               : add_product(builder, sum, constant(builder, factor), term);
}

/* To the graph, a step's inputs are parameters after those from columns. */
static gp_term input(const struct builder *builder, enum gp_step_input kind, size_t position)
{
    struct gp_sde *sde = builder->sde;
    sde->normals |= (uint64_t)(kind == GP_NORMAL) << position;
    sde->exponentials |= (uint64_t)(kind == GP_EXPONENTIAL) << position;
    sde->reads_last_normals |= kind == GP_LAST_NORMAL;
    const size_t number = sde->width - sde->variables + kind * sde->positions + position;
    return gp_graph_leaf(builder->graph, GP_OP_PARAMETER, (double)number);
}

/* sum + size R. With a size of 0, R is not drawn. */
static gp_term add_normal(const struct builder *builder, gp_term sum, double size, size_t position)
{
    return size == 0 ? sum : add_scaled(builder, sum, size, input(builder, GP_NORMAL, position));
}

static gp_term net_force(const struct builder *builder, size_t position)
{
    const gp_term force = builder->equation->forces[position];
    const gp_term bias = builder->equation->biases[position];
    return is_zero(builder, bias) ? force : GP_APPLY(builder->graph, SUBTRACT, force, bias);
}

static bool has_wall(const struct gp_bounds *bounds)
{
    return bounds->kind == GP_WALLS && (isfinite(bounds->low) || isfinite(bounds->high));
}

/* WRAP, MIRROR or MIRROR_SIGN, with a position's bounds. */
static gp_term apply_bounds(const struct builder *builder, enum gp_operation operation,
                            size_t position, gp_term x)
{
    const struct gp_bounds *bounds = &builder->equation->bounds[position];
    const gp_term low = constant(builder, bounds->low);
    const gp_term high = constant(builder, bounds->high);
    return gp_graph_apply(builder->graph, operation, (gp_term[3]){x, low, high});
}

static gp_term wrap(const struct builder *builder, size_t position, gp_term x)
{
    const bool is_periodic = builder->equation->bounds[position].kind == GP_PERIODIC;
    return is_periodic ? apply_bounds(builder, GP_OP_WRAP, position, x) : x;
}

/* The arithmetic of gp_langevin_step, and then the periods. */
static int step_leimkuhler_matthews(const struct builder *builder, gp_term *next)
{
    const struct gp_dynamics *dynamics = &builder->sde->dynamics;
    struct gp_graph *graph = builder->graph;
    for (size_t position = 0; position < builder->sde->positions; position++) {
        const gp_term force = net_force(builder, position);
        gp_term x = GP_APPLY(graph, FMA, constant(builder, dynamics->drift), force,
                             builder->state[position]);
        if (dynamics->sigma != 0) {
            const gp_term last = input(builder, GP_LAST_NORMAL, position);
            const gp_term both = GP_APPLY(graph, ADD, last, input(builder, GP_NORMAL, position));
            x = add_scaled(builder, x, 0.5 * dynamics->sigma, both);
        }
        next[position] = wrap(builder, position, x);
    }
    return GP_OK;
}

/* The standard deviation of one step's noise in a variable of an overdamped walker: sqrt(h) G. */
static gp_term overdamped_noise(const struct builder *builder, size_t variable)
{
    if (builder->options->diffusions.count == 0) {
        return constant(builder, builder->sde->dynamics.sigma);
    }
    return scaled(builder, sqrt(builder->options->time_step),
                  builder->equation->diffusions[variable]);
}

/* Euler's increments: h M (force - bias) + sqrt(h) G Z, with Z the correlated normals. */
static void make_increments(const struct builder *builder, gp_term *increments)
{
    for (size_t position = 0; position < builder->sde->positions; position++) {
        const gp_term size = overdamped_noise(builder, position);
        gp_term normal = constant(builder, 0);
        for (size_t other = 0; other <= position && !is_zero(builder, size); other++) {
            normal =
                add_normal(builder, normal, builder->equation->cholesky[position][other], other);
        }
        const gp_term drift =
            scaled(builder, builder->sde->dynamics.drift, net_force(builder, position));
        increments[position] = add_product(builder, drift, size, normal);
    }
}

/* Lepingle's reflection draws the extreme of the Brownian bridge from x to x + d, and pushes the
 * end back by as much as that passed the nearer wall. */
static gp_term reflect_bridge(const struct builder *builder, size_t position, gp_term d)
{
    const struct gp_bounds *bounds = &builder->equation->bounds[position];
    struct gp_graph *graph = builder->graph;
    const gp_term x = builder->state[position];
    const gp_term end = GP_APPLY(graph, ADD, x, d);
    const gp_term size = overdamped_noise(builder, position);
    gp_term square = GP_APPLY(graph, MULTIPLY, d, d);
    if (!is_zero(builder, size)) {
        const gp_term spread = scaled(builder, 2, GP_APPLY(graph, MULTIPLY, size, size));
        square = add_product(builder, square, spread, input(builder, GP_EXPONENTIAL, position));
    }
    const gp_term r = GP_APPLY(graph, SQRT, square);
    const gp_term up = GP_APPLY(graph, ADD, d, r);
    const gp_term from_low =
        GP_APPLY(graph, MAX, end, add_scaled(builder, constant(builder, bounds->low), 0.5, up));
    const gp_term down = GP_APPLY(graph, SUBTRACT, d, r);
    const gp_term from_high =
        GP_APPLY(graph, MIN, end, add_scaled(builder, constant(builder, bounds->high), 0.5, down));
    if (isinf(bounds->low) || isinf(bounds->high)) {
        return isinf(bounds->high) ? from_low : from_high;
    }
    const gp_term is_lower =
        GP_APPLY(graph, LESS, x, constant(builder, bounds->low / 2 + bounds->high / 2));
    return GP_APPLY(graph, SELECT, is_lower, from_low, from_high);
}

/* Adds the increments to the positions, within their bounds. */
static void move(const struct builder *builder, const gp_term *increments, gp_term *next)
{
    for (size_t position = 0; position < builder->sde->positions; position++) {
        const gp_term d = increments[position];
        if (has_wall(&builder->equation->bounds[position])) {
            next[position] =
                apply_bounds(builder, GP_OP_MIRROR, position, reflect_bridge(builder, position, d));
        } else {
            next[position] =
                wrap(builder, position, GP_APPLY(builder->graph, ADD, builder->state[position], d));
        }
    }
}

static int step_euler(const struct builder *builder, gp_term *next)
{
    gp_term increments[GP_MAX_VARIABLES];
    make_increments(builder, increments);
    move(builder, increments, next);
    return GP_OK;
}

static int step_heun(const struct builder *builder, gp_term *next)
{
    const size_t positions = builder->sde->positions;
    gp_term increments[GP_MAX_VARIABLES];
    gp_term at_end[GP_MAX_VARIABLES];
    make_increments(builder, increments);
    make_increments(builder, at_end);
    move(builder, increments, next);
    GP_TRY(gp_graph_substitute(builder->graph, at_end, positions, next,
                               input(builder, GP_NEXT_TIME, 0)));
    for (size_t position = 0; position < positions; position++) {
        increments[position] = scaled(
            builder, 0.5, GP_APPLY(builder->graph, ADD, increments[position], at_end[position]));
    }
    move(builder, increments, next);
    return GP_OK;
}

/* The time step over the velocity's relaxation time. */
static double damping(const struct gp_walker_options *options)
{
    return options->time_step / (options->mass * options->mobility);
}

/* The standard deviation of one step's noise in a velocity. */
static double kick_size(const struct gp_walker_options *options)
{
    return sqrt(-gp_expm1(-2 * damping(options)) * options->temperature / options->mass);
}

static gp_term inertial_noise(const struct builder *builder, size_t variable)
{
    return constant(builder, variable < builder->sde->positions ? 0 : kick_size(builder->options));
}

/* Free flight for half a step. A wall turns the velocity round. */
static void drift_half(const struct builder *builder, size_t position, gp_term *x, gp_term *v)
{
    *x = add_scaled(builder, *x, builder->options->time_step / 2, *v);
    if (has_wall(&builder->equation->bounds[position])) {
        *v = GP_APPLY(builder->graph, MULTIPLY, *v,
                      apply_bounds(builder, GP_OP_MIRROR_SIGN, position, *x));
        *x = apply_bounds(builder, GP_OP_MIRROR, position, *x);
    }
}

/* The forces at the end follow the variables, to be carried to the next step. */
static int step_baoab(const struct builder *builder, gp_term *next)
{
    const struct gp_walker_options *options = builder->options;
    const size_t positions = builder->sde->positions;
    const double half_kick = options->time_step / (2 * options->mass);
    gp_term *velocities = next + positions;
    gp_term *forces = next + 2 * positions;
    for (size_t position = 0; position < positions; position++) {
        gp_term x = builder->state[position];
        gp_term v = builder->state[positions + position];
        v = add_scaled(builder, v, half_kick, input(builder, GP_CARRIED_FORCE, position));
        drift_half(builder, position, &x, &v);
        v = scaled(builder, gp_exp(-damping(options)), v);
        v = add_normal(builder, v, kick_size(options), position);
        drift_half(builder, position, &x, &v);
        next[position] = wrap(builder, position, x);
        velocities[position] = v;
        forces[position] = net_force(builder, position);
    }
    GP_TRY(gp_graph_substitute(builder->graph, forces, positions, next,
                               input(builder, GP_NEXT_TIME, 0)));
    for (size_t position = 0; position < positions; position++) {
        velocities[position] =
            add_scaled(builder, velocities[position], half_kick, forces[position]);
    }
    return GP_OK;
}

enum scheme_name { LEIMKUHLER_MATTHEWS, EULER, HEUN, BAOAB };

static const struct scheme {
    int (*step)(const struct builder *builder, gp_term *next);
    gp_term (*noise)(const struct builder *builder, size_t variable);
    double overshoot; /* a free walk's mean, past a distant level, in units of that noise */
} schemes[] = {[LEIMKUHLER_MATTHEWS] = {step_leimkuhler_matthews, overdamped_noise, 0.8894},
               [EULER] = {step_euler, overdamped_noise, 0.5826},
               [HEUN] = {step_heun, overdamped_noise, 0.5826},
               [BAOAB] = {step_baoab, inertial_noise, 0.5826}};

/* Mirroring Leimkuhler and Matthews's step would leave the density at a wall wrong at any h. */
static enum scheme_name choose_scheme(const struct gp_equation *equation)
{
    const struct gp_walker_options *options = equation->options;
    if (options->mass > 0) {
        return BAOAB;
    }
    if (options->diffusions.count > 0) {
        return options->is_stratonovich ? HEUN : EULER;
    }
    for (size_t position = 0; position < equation->positions; position++) {
        if (has_wall(&equation->bounds[position])) {
            return HEUN;
        }
    }
    return LEIMKUHLER_MATTHEWS;
}

void gp_scheme_prepare(struct gp_equation *equation, struct gp_sde *sde)
{
    sde->positions = equation->positions;
    sde->variables = equation->layout.variables;
    sde->width = sde->variables + equation->layout.parameters;
    sde->is_fused =
        choose_scheme(equation) == LEIMKUHLER_MATTHEWS && equation->options->periods.count == 0;
    if (!sde->is_fused) {
        equation->layout.parameters += GP_NEXT_TIME * (uint32_t)sde->positions + 1;
    } else if (sde->dynamics.sigma != 0) {
        sde->normals = UINT64_MAX >> (64 - sde->positions);
    }
}

static struct builder builder_for(struct gp_equation *equation, struct gp_sde *sde)
{
    struct builder builder = {equation, equation->options, &equation->graph, sde, {0}};
    for (size_t variable = 0; variable < sde->variables; variable++) {
        builder.state[variable] = gp_graph_leaf(builder.graph, GP_OP_VARIABLE, (double)variable);
    }
    return builder;
}

int gp_scheme_step(struct gp_equation *equation, struct gp_sde *sde, struct gp_results *results)
{
    const struct builder builder = builder_for(equation, sde);
    const enum scheme_name name = choose_scheme(equation);
    if (sde->is_fused) {
        results->count = 2 * sde->positions;
        memcpy(results->terms, equation->forces, sde->positions * sizeof(gp_term));
        memcpy(results->terms + sde->positions, equation->biases, sde->positions * sizeof(gp_term));
        return GP_OK;
    }
    results->count = sde->variables + (name == BAOAB ? sde->positions : 0);
    return schemes[name].step(&builder, results->terms);
}

int gp_scheme_start(struct gp_equation *equation, struct gp_sde *sde, struct gp_results *results)
{
    const struct builder builder = builder_for(equation, sde);
    const struct gp_walker_options *options = equation->options;
    results->count = options->mass > 0 || options->periods.count > 0 ? sde->variables : 0;
    for (size_t position = 0; position < sde->positions; position++) {
        results->terms[position] = wrap(&builder, position, builder.state[position]);
    }
    for (size_t velocity = sde->positions; velocity < sde->variables; velocity++) {
        const gp_term given = builder.state[velocity];
        const gp_term is_given = GP_APPLY(builder.graph, EQUAL, given, given);
        const gp_term thermal =
            add_normal(&builder, constant(&builder, 0), sqrt(options->temperature / options->mass),
                       velocity - sde->positions);
        results->terms[velocity] = GP_APPLY(builder.graph, SELECT, is_given, given, thermal);
    }
    return GP_OK;
}

int gp_scheme_carry(struct gp_equation *equation, struct gp_sde *sde, struct gp_results *results)
{
    const struct builder builder = builder_for(equation, sde);
    results->count = choose_scheme(equation) == BAOAB ? sde->positions : 0;
    for (size_t position = 0; position < results->count; position++) {
        results->terms[position] = net_force(&builder, position);
    }
    return GP_OK;
}

/* The weight of one independent normal in a variable's noise. Velocities are never correlated. */
static double loading(const struct builder *builder, size_t variable, size_t normal)
{
    return builder->equation->cholesky[variable % builder->sde->positions][normal];
}

/* With K the covariance of one step's noise, gives K u in `spread` and returns u . K u. */
static gp_term apply_covariance(const struct builder *builder, const gp_term *u, gp_term *spread)
{
    const struct scheme *scheme = &schemes[choose_scheme(builder->equation)];
    const gp_term zero = constant(builder, 0);
    gp_term along[GP_MAX_VARIABLES] = {0}; /* the change along u for each independent normal */
    gp_term variance = zero;
    for (size_t normal = 0; normal < builder->sde->positions; normal++) {
        along[normal] = zero;
        for (size_t variable = 0; variable < builder->sde->variables; variable++) {
            const gp_term part =
                add_product(builder, zero, scheme->noise(builder, variable), u[variable]);
            along[normal] =
                add_scaled(builder, along[normal], loading(builder, variable, normal), part);
        }
        variance = add_product(builder, variance, along[normal], along[normal]);
    }
    for (size_t variable = 0; variable < builder->sde->variables; variable++) {
        gp_term sum = zero;
        for (size_t normal = 0; normal < builder->sde->positions; normal++) {
            sum = add_scaled(builder, sum, loading(builder, variable, normal), along[normal]);
        }
        spread[variable] = add_product(builder, zero, scheme->noise(builder, variable), sum);
    }
    return variance;
}

/* The surface's value at the state moved towards it by the mean overshoot, which makes up for the
 * crossings between steps. Where the noise has no part towards it, this is its value unmoved. */
static int shift_surface(const struct builder *builder, gp_term surface, gp_term *shifted)
{
    struct gp_graph *graph = builder->graph;
    const double overshoot = schemes[choose_scheme(builder->equation)].overshoot;
    gp_term downhill[GP_MAX_STATE];
    gp_term moved[GP_MAX_STATE];
    GP_TRY(gp_graph_forces(graph, surface, builder->sde->variables, downhill));
    const gp_term variance = apply_covariance(builder, downhill, moved);
    const gp_term deviation = GP_APPLY(graph, SQRT, variance);
    const gp_term scale = GP_APPLY(graph, DIVIDE, constant(builder, -overshoot), deviation);
    for (size_t variable = 0; variable < builder->sde->variables; variable++) {
        moved[variable] = add_product(builder, builder->state[variable], scale, moved[variable]);
    }
    *shifted = surface;
    GP_TRY(gp_graph_substitute(graph, shifted, 1, moved, gp_graph_leaf(graph, GP_OP_TIME, 0)));
    const gp_term is_positive = GP_APPLY(graph, GREATER, variance, constant(builder, 0));
    const gp_term is_finite = GP_APPLY(graph, LESS, variance, constant(builder, INFINITY));
    *shifted =
        GP_APPLY(graph, SELECT, GP_APPLY(graph, AND, is_positive, is_finite), *shifted, surface);
    return GP_OK;
}

/* 1 if the value is 0 or more, `otherwise` if it is less, and NaN if it is NaN. */
static gp_term has_reached_zero(const struct builder *builder, gp_term value, gp_term otherwise)
{
    struct gp_graph *graph = builder->graph;
    const gp_term zero = constant(builder, 0);
    const gp_term is_below = GP_APPLY(graph, LESS, value, zero);
    const gp_term rest = GP_APPLY(graph, SELECT, is_below, otherwise, constant(builder, NAN));
    const gp_term has_reached = GP_APPLY(graph, GREATER_EQUAL, value, zero);
    return GP_APPLY(graph, SELECT, has_reached, constant(builder, 1), rest);
}

int gp_scheme_crossing(struct gp_equation *equation, struct gp_sde *sde, gp_term surface,
                       struct gp_results *results)
{
    const struct builder builder = builder_for(equation, sde);
    const gp_term zero = constant(&builder, 0);
    gp_term shifted = 0;
    GP_TRY(shift_surface(&builder, surface, &shifted));
    results->count = 2;
    results->terms[0] =
        has_reached_zero(&builder, surface, has_reached_zero(&builder, shifted, zero));
    results->terms[1] = has_reached_zero(&builder, surface, zero);
    return GP_OK;
}
