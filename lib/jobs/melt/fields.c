#include "lib/jobs/melt/fields.h"

#include "kernels/common/philox.h"
#include "kernels/melt/pointwise.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"

static struct gp_cost estimate_cost(const struct gp_melt_fields *fields, double evaluations)
{
    const struct gp_melt_model *model = fields->model;
    const int *size = model->mesh.size;
    const double bonds = evaluations * model->blend.total_beads;
    const double work = bonds * (double)fields->points * (size[0] + size[1] + size[2] + 32) *
                        (fields->single ? 1 : 2);
    return (struct gp_cost){.cpu_seconds = 2.5e-11 * work,
                            .serial_share = 0.2, /* 16 threads take a quarter of the time */
                            .gpu_seconds = 6e-5 * evaluations + 1.2e-6 * bonds + 8e-14 * work,
                            .double_share = fields->single ? 0.03 : 0.4,
                            .gpu_bytes =
                                (size_t)gp_melt_bytes(fields, 2 * model->blend.longest + 6)};
}

/* The counts add up to GP_MELT_FIELD_COUNT. */
static void assign_fields(struct gp_melt_fields *fields)
{
    const struct {
        double **first;
        size_t count;
    } arrays[] = {{&fields->w_minus, 1},
                  {&fields->w_plus, 1},
                  {&fields->accepted_w_plus, 1},
                  {&fields->previous_w_plus, 1},
                  {&fields->phi_minus, 1},
                  {&fields->work, 2},
                  {&fields->responses, 3},
                  {&fields->preconditioner, 2},
                  {&fields->cutoff, 1},
                  {&fields->weighted_modes, 1},
                  {&fields->residuals, GP_MELT_MAX_TERMS},
                  {&fields->proposals, GP_MELT_MAX_TERMS}};
    double *next = fields->memory;
    for (size_t array = 0; array < GP_COUNT_OF(arrays); array++) {
        *arrays[array].first = next;
        next += arrays[array].count * fields->points;
    }
}

/* The preconditioner's second term. In a uniform melt, 1/GT cancels a residual. Among domains, a w+
 * that follows their pattern barely acts, since each chain has a block in each, and those modes
 * would converge last. So the slow envelope of the pattern in the residual gets this extra gain.
 * Chains of unlike composition do feel such a w+, which takes the gain away.
 * The constants suit lamellae, cylinders and disorder alike, and affect only the speed. */
static double envelope_gain(const struct gp_melt_model *model, double k)
{
    const double length = model->blend.mean_beads / model->beads;
    return 10 * exp(-k * k * length / (2.5 * 2.5)) /
           (length + 120 * model->blend.dispersion / model->beads);
}

/* `responses`, and `preconditioner`, which follows it in memory. */
enum { RESPONSE_TABLES = 5 };

struct response_job {
    const struct gp_melt_model *model;
    double *tables;
};

/* Fills the modes whose canonical ones lie in a range of rows along z. */
static int tabulate_rows(void *context, size_t first, size_t end, int worker)
{
    const struct response_job *job = context;
    const struct gp_melt_model *model = job->model;
    const int *size = model->mesh.size;
    const size_t points = (size_t)model->mesh.points;
    (void)worker;
    for (size_t row = first; row < end; row++) {
        const int x = (int)row / (size[1] / 2 + 1);
        const int y = (int)row % (size[1] / 2 + 1);
        for (int z = 0; 2 * z <= size[2]; z++) {
            const int mode = (x * size[1] + y) * size[2] + z;
            const double k = gp_melt_wave_number(model, mode);
            const struct gp_melt_correlations g = gp_melt_correlate(model, k);
            const double values[RESPONSE_TABLES] = {g.aa, g.ab, g.bb,
                                                    mode ? 1 / (g.total * (double)points) : 0,
                                                    envelope_gain(model, k) / (double)points};
            for (int axes = 0; axes < 8; axes++) {
                double *mirror = job->tables + gp_melt_mirror(&model->mesh, mode, axes);
                for (size_t table = 0; table < RESPONSE_TABLES; table++) {
                    mirror[table * points] = values[table];
                }
            }
        }
    }
    return GP_OK;
}

static int tabulate_responses(const struct gp_melt_fields *fields)
{
    enum { ROWS_PER_TASK = 32 };
    const int *size = fields->model->mesh.size;
    const size_t rows = (size_t)(size[0] / 2 + 1) * (size[1] / 2 + 1);
    const size_t count = RESPONSE_TABLES * fields->points;
    struct response_job job = {.model = fields->model};
    GP_TRY(GP_ALLOCATE(job.tables, count));
    int status = gp_parallel_ranges(rows, ROWS_PER_TASK, tabulate_rows, &job);
    status = status ? status : fields->backend->copy(fields->responses, job.tables, count);
    free(job.tables);
    return status;
}

int gp_melt_fields_open(struct gp_melt_fields *fields, const struct gp_melt_model *model,
                        bool single, double evaluations)
{
    *fields = (struct gp_melt_fields){
        .model = model, .single = single, .points = (size_t)model->mesh.points};
    const struct gp_cost cost = estimate_cost(fields, evaluations);
    GP_TRY(gp_backend_open(&fields->backend, fields, &cost, &gp_melt_cpu_backend.base,
                           &gp_melt_gpu_backend.base));
    /* A first launch, on fields of zeros, while the CPU can still take over. */
    double unused = 0;
    GP_TRY_FIRST_LAUNCH(&fields->backend, fields, &gp_melt_cpu_backend.base,
                        gp_melt_mean_product(fields, fields->memory, fields->memory, &unused));
    assign_fields(fields);
    return tabulate_responses(fields);
}

int gp_melt_fields_resize(const struct gp_melt_fields *fields)
{
    GP_TRY(fields->backend->update_bonds(fields));
    return tabulate_responses(fields);
}

void gp_melt_fields_close(struct gp_melt_fields *fields)
{
    gp_backend_close(&fields->backend, fields);
}

int gp_melt_collect(const struct gp_melt_fields *fields, int count, double *means)
{
    GP_TRY(fields->backend->wait());
    for (int term = 0; term < count; term++) {
        double sum = 0;
        for (int partial = 0; partial < fields->partial_count; partial++) {
            sum += fields->partials[term * fields->partial_count + partial];
        }
        means[term] = sum / (double)fields->points;
    }
    return GP_OK;
}

int gp_melt_mean_product(const struct gp_melt_fields *fields, const double *left,
                         const double *right, double *mean)
{
    const struct gp_melt_terms terms = {.count = 1, .fields = {right}};
    GP_TRY(fields->backend->dots(fields, left, &terms));
    return gp_melt_collect(fields, 1, mean);
}

static int transform(const struct gp_melt_fields *fields, const double *in, double *out, int count)
{
    const struct gp_melt_transform job = {.in = in, .out = out, .count = count};
    return fields->backend->transform(fields, &job);
}

static int apply(const struct gp_melt_fields *fields, struct gp_melt_map map)
{
    map.mesh = fields->model->mesh;
    map.phi_minus = fields->phi_minus;
    map.fraction = fields->model->blend.a_fraction;
    return fields->backend->map(fields, &map);
}

/* On entry `work` holds a residual, and its product with the domain pattern. */
static int precondition(const struct gp_melt_fields *fields, double *out)
{
    double *work = fields->work;
    const struct gp_melt_transform back = {work, work, 2, fields->preconditioner};
    GP_TRY(transform(fields, work, work, 2));
    GP_TRY(fields->backend->transform(fields, &back));
    return apply(fields, (struct gp_melt_map){.operation = GP_MELT_MODULATE,
                                              .in = work,
                                              .table = fields->w_plus,
                                              .out = out});
}

int gp_melt_propose(const struct gp_melt_fields *fields, const double *residual, double *out)
{
    GP_TRY(apply(fields, (struct gp_melt_map){.operation = GP_MELT_DEMODULATE,
                                              .in = residual,
                                              .out = fields->work}));
    return precondition(fields, out);
}

/* Predicts the new w+ by linear response, from what GP_MELT_STEP left in `work`. */
static int predict(struct gp_melt_fields *fields)
{
    double *work = fields->work;
    const struct gp_melt_terms guess = {1, {fields->proposals}, {1}};
    GP_TRY(transform(fields, work, work, 2));
    GP_TRY(apply(fields, (struct gp_melt_map){.operation = GP_MELT_LINEAR_RESPONSE,
                                              .out = work,
                                              .table = fields->responses}));
    GP_TRY(transform(fields, work, work, 2));
    GP_TRY(apply(fields, (struct gp_melt_map){.operation = GP_MELT_SUM_RESPONSES, .out = work}));
    GP_TRY(precondition(fields, fields->proposals));
    double *spare = fields->previous_w_plus;
    fields->previous_w_plus = fields->w_plus;
    fields->w_plus = spare;
    return fields->backend->combine(fields, &guess, fields->w_plus);
}

int gp_melt_advance(struct gp_melt_fields *fields, uint64_t seed, uint64_t step, double noise,
                    double bias_scale)
{
    const struct gp_melt_model *model = fields->model;
    double *work = fields->work;
    if (bias_scale != 0) {
        GP_TRY(gp_melt_bias_gradient(fields));
    }
    GP_TRY(apply(fields, (struct gp_melt_map){.operation = GP_MELT_STEP,
                                              .in = bias_scale != 0 ? work + fields->points : NULL,
                                              .out = work,
                                              .w_minus = fields->w_minus,
                                              .chi = model->bare_chi,
                                              .time_step = model->time_step,
                                              .sigma = noise * model->sigma,
                                              .bias_scale = bias_scale,
                                              .key = gp_random_key(seed, GP_DOMAIN_MELT_NOISE, 0),
                                              .step = step}));
    return predict(fields);
}

int gp_melt_fetch_modes(const struct gp_melt_fields *fields, double *modes)
{
    GP_TRY(transform(fields, fields->w_minus, fields->work, 1));
    return fields->backend->copy(modes, fields->work, fields->points);
}

int gp_melt_set_cutoff(const struct gp_melt_fields *fields, double wave_number)
{
    double *weights = NULL;
    GP_TRY(GP_ALLOCATE(weights, fields->points));
    for (size_t mode = 0; mode < fields->points; mode++) {
        const double k = gp_melt_wave_number(fields->model, (int)mode);
        weights[mode] = 1 / (1 + exp(12 * (k / wave_number - 1)));
    }
    const int status = fields->backend->copy(fields->cutoff, weights, fields->points);
    free(weights);
    return status;
}

int gp_melt_order_parameter(const struct gp_melt_fields *fields, double exponent, double *psi)
{
    double *modes = fields->work + fields->points;
    double mean = 0;
    GP_TRY(transform(fields, fields->w_minus, fields->work, 1));
    GP_TRY(apply(fields, (struct gp_melt_map){
                             .operation = GP_MELT_COUPLE_AXES, .in = fields->work, .out = modes}));
    GP_TRY(apply(fields, (struct gp_melt_map){.operation = GP_MELT_WEIGHT_MODES,
                                              .in = modes,
                                              .out = fields->weighted_modes,
                                              .table = fields->cutoff,
                                              .exponent = exponent}));
    GP_TRY(gp_melt_mean_product(fields, modes, fields->weighted_modes, &mean));
    *psi = pow(mean / (double)fields->points, 1 / exponent);
    return GP_OK;
}

int gp_melt_bias_gradient(const struct gp_melt_fields *fields)
{
    GP_TRY(apply(fields, (struct gp_melt_map){.operation = GP_MELT_COUPLE_AXES,
                                              .in = fields->weighted_modes,
                                              .out = fields->work}));
    return transform(fields, fields->work, fields->work + fields->points, 1);
}
