/* The propagator from each end first runs to the middle of the chain, and is stored at each bead.
 * It then runs on through the beads that the other end stored, and accumulates the densities. */
#include "lib/jobs/melt/cpu_chain.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/melt/cpu_stress.h"

#include <sched.h>
#include <stdatomic.h>

/* Fewer points are not worth handing to another core. */
enum { MIN_TASK_POINTS = 4096 };

/* The tasks of one chain end, numbered bead by bead and taken in that order. */
struct task_queue {
    atomic_int taken;
    atomic_int finished;
    char *exchange;
    char cache_line_padding[64];
};

/* Fields are stacks of planes: at fixed x for even beads, and at fixed y for odd ones. */
struct gp_melt_cpu_chain {
    struct gp_melt_layout layout;
    int points;
    int tasks; /* for each bead of each end */
    size_t field_bytes;
    size_t exchange_pitch; /* in bytes, between values of the first axis */
    size_t scratch_bytes;
    char *weights; /* a field for each kind */
    char *sums;    /* a field for each end and kind */
    char *stored;  /* a field for each bead */
    char *scratch;
    double *slab_sums;
    struct task_queue queues[2];

    const struct gp_melt_sequence *sequence; /* of the species in hand */
    enum gp_melt_sweep sweep;
    struct gp_melt_cpu_stress *stress; /* if not null, it is accumulated in place of densities */
    const struct gp_melt_fields *fields;
};

static int count_tasks(const struct gp_melt_cpu_chain *chain)
{
    const int *size = chain->layout.size;
    const int limits[] = {size[0], size[1], chain->points / MIN_TASK_POINTS};
    int tasks = gp_threads() / 2;
    for (size_t index = 0; index < GP_COUNT_OF(limits); index++) {
        tasks = tasks < limits[index] ? tasks : limits[index];
    }
    return tasks > 1 ? tasks : 1;
}

int gp_melt_chain_open(struct gp_melt_cpu_chain **opened, const struct gp_melt_fields *fields)
{
    GP_TRY(GP_ALLOCATE(*opened, 1));
    struct gp_melt_cpu_chain *chain = *opened;
    const struct gp_melt_layout *layout = &chain->layout;
    GP_TRY(gp_melt_layout_make(&chain->layout, fields->model, fields->single));
    const int rows = layout->size[0] > layout->size[1] ? layout->size[0] : layout->size[1];
    chain->fields = fields;
    chain->points = (int)fields->points;
    chain->tasks = count_tasks(chain);
    chain->field_bytes = layout->row_bytes * layout->size[0] * layout->size[1];
    /* An odd pitch avoids cache set conflicts between the rows of a perpendicular plane. */
    chain->exchange_pitch = layout->row_bytes * (layout->size[1] | 1);
    /* The stress needs the most planes, and of doubles. */
    const int scratch_planes = GP_MELT_STRESS_PLANES * (fields->single ? 2 : 1);
    chain->scratch_bytes = layout->row_bytes * (scratch_planes * rows + GP_MELT_SPARE_ROWS);
    for (int end = 0; end < 2; end++) {
        GP_TRY(gp_melt_allocate_aligned(&chain->queues[end].exchange,
                                        chain->exchange_pitch * layout->size[0]));
    }
    GP_TRY(gp_melt_allocate_aligned(&chain->weights, GP_MELT_KINDS * chain->field_bytes));
    GP_TRY(gp_melt_allocate_aligned(&chain->sums, 2 * GP_MELT_KINDS * chain->field_bytes));
    GP_TRY(gp_melt_allocate_aligned(&chain->stored,
                                    fields->model->blend.longest * chain->field_bytes));
    GP_TRY(gp_melt_allocate_aligned(&chain->scratch, 2 * chain->tasks * chain->scratch_bytes));
    return GP_ALLOCATE(chain->slab_sums, (size_t)layout->size[0]);
}

void gp_melt_chain_close(struct gp_melt_cpu_chain *chain)
{
    if (chain) {
        gp_melt_layout_free(&chain->layout);
        free(chain->queues[0].exchange);
        free(chain->queues[1].exchange);
        free(chain->weights);
        free(chain->sums);
        free(chain->stored);
        free(chain->scratch);
        free(chain->slab_sums);
        free(chain);
    }
}

int gp_melt_chain_update_bonds(struct gp_melt_cpu_chain *chain)
{
    gp_melt_layout_free(&chain->layout);
    return gp_melt_layout_make(&chain->layout, chain->fields->model, chain->fields->single);
}

/* Where the row at (slab, row) of the first two axes is, in an array of a field for each kind. */
static size_t row_offset(const struct gp_melt_cpu_chain *chain, int kind, size_t slab, size_t row)
{
    const int *size = chain->layout.size;
    const size_t index = kind % 2 ? row * size[0] + slab : slab * size[1] + row;
    return kind * chain->field_bytes + index * chain->layout.row_bytes;
}

static void compute_weights(const struct gp_melt_cpu_chain *chain, size_t slab, size_t row,
                            int type)
{
    const struct gp_melt_layout *layout = &chain->layout;
    const size_t first = slab * layout->stride[0] + row * layout->stride[1];
    const struct gp_melt_fields *fields = chain->fields;
    const double plus_factor = -1.0 / fields->model->beads;
    const double minus_factor = type ? -plus_factor : plus_factor;
    const int count = layout->size[2];
    double values[GP_MELT_MAX_AXIS_POINTS + 8];
    for (int index = 0; index < count; index++) {
        const size_t point = first + (size_t)index * layout->stride[2];
        values[index] = plus_factor * fields->w_plus[point] + minus_factor * fields->w_minus[point];
    }
    memset(values + count, 0, 8 * sizeof *values);
    layout->kernels->exponentiate(values, count);
    char *weights = chain->weights + row_offset(chain, 2 * type, slab, row);
    for (int index = 0; index < count; index++) {
        gp_melt_store(layout->single, weights, (size_t)layout->positions[index], values[index]);
    }
    memcpy(chain->weights + row_offset(chain, 2 * type + 1, slab, row), weights, layout->row_bytes);
}

/* Clears the sums. All species share the weights that are computed for the first. */
static int prepare_slab(void *context, size_t slab, int worker)
{
    const struct gp_melt_cpu_chain *chain = context;
    const size_t bytes = 2 * GP_MELT_KINDS * chain->field_bytes / chain->layout.size[0];
    const bool is_first = chain->sequence == &chain->fields->model->blend.species[0].sequence;
    (void)worker;
    for (size_t row = 0; is_first && row < (size_t)chain->layout.size[1]; row++) {
        compute_weights(chain, slab, row, 0);
        compute_weights(chain, slab, row, 1);
    }
    memset(chain->sums + slab * bytes, 0, bytes);
    return GP_OK;
}

static void process_plane(const struct gp_melt_layout *layout, const struct gp_melt_plane *plane)
{
    (layout->single ? layout->kernels->process_floats : layout->kernels->process_doubles)(plane);
}

/* The plane's density sums are not wanted, so this end's propagator is stored there. */
static void accumulate_stress(const struct gp_melt_cpu_chain *chain, struct gp_melt_plane plane,
                              struct gp_melt_stress_plane place)
{
    place.weights = plane.weights;
    place.scratch = plane.scratch;
    place.propagators[place.end] = plane.sums;
    place.propagators[1 - place.end] = plane.stored;
    plane.sweep = GP_MELT_STORE;
    plane.stored = plane.sums;
    process_plane(&chain->layout, &plane);
    gp_melt_cpu_stress_add(chain->stress, &place);
}

/* One task's share of the planes of the bead that is `step` beads from its end. */
static void process_planes(const struct gp_melt_cpu_chain *chain, int end, int step, int task,
                           void *scratch)
{
    const struct gp_melt_layout *layout = &chain->layout;
    const int bead = end ? chain->sequence->beads - 1 - step : step;
    const int odd = bead % 2;
    const int kind = 2 * gp_melt_bead_type(chain->sequence, bead) + odd;
    const int planes = layout->size[odd];
    const size_t plane_bytes = chain->field_bytes / planes;
    const size_t pitches[2] = {chain->exchange_pitch, layout->row_bytes};
    struct gp_melt_plane plane = {.columns = &layout->columns[1 - odd],
                                  .rows = &layout->rows,
                                  .exchange_pitch =
                                      pitches[1 - odd] / layout->kernels->vector_bytes,
                                  .sweep = chain->sweep,
                                  .is_first = step == 0,
                                  .is_last = step == chain->sequence->beads - 1,
                                  .scratch = scratch};
    for (int index = planes * task / chain->tasks; index < planes * (task + 1) / chain->tasks;
         index++) {
        const size_t offset = index * plane_bytes;
        plane.exchange = chain->queues[end].exchange + index * pitches[odd];
        plane.weights = chain->weights + kind * chain->field_bytes + offset;
        plane.stored = chain->stored + bead * chain->field_bytes + offset;
        plane.sums = chain->sums + (end * GP_MELT_KINDS + kind) * chain->field_bytes + offset;
        if (chain->stress && chain->sweep == GP_MELT_ACCUMULATE) {
            accumulate_stress(
                chain, plane,
                (struct gp_melt_stress_plane){.end = end, .odd = odd, .index = index});
        } else {
            process_plane(layout, &plane);
        }
    }
}

/* Spins, since the awaited tasks are already running and take only microseconds. */
static void await_tasks(const struct task_queue *queue, int count)
{
    for (int tries = 0; queue->finished < count; tries++) {
        if (tries > 2000) {
            sched_yield();
        }
    }
}

static int propagate_half(void *context, size_t index, int worker)
{
    struct gp_melt_cpu_chain *chain = context;
    const int end = (int)(index % 2);
    struct task_queue *queue = &chain->queues[end];
    const int beads = chain->sequence->beads;
    const int middle = end ? beads - beads / 2 : beads / 2;
    const int first = chain->sweep == GP_MELT_STORE ? 0 : middle;
    const int count = chain->tasks * (chain->sweep == GP_MELT_STORE ? middle : beads - middle);
    (void)worker;
    for (int ticket = queue->taken++; ticket < count; ticket = queue->taken++) {
        await_tasks(queue, ticket - ticket % chain->tasks);
        process_planes(chain, end, first + ticket / chain->tasks, ticket % chain->tasks,
                       chain->scratch + index * chain->scratch_bytes);
        queue->finished++;
    }
    return GP_OK;
}

/* Leaves in `work` the species' phi- and phi+, not yet normalised. `single` must be a constant, to
 * specialise the loop. */
GP_INLINE double sum_row(const struct gp_melt_cpu_chain *chain, size_t slab, size_t row,
                         bool single)
{
    const struct gp_melt_layout *layout = &chain->layout;
    const size_t first = slab * layout->stride[0] + row * layout->stride[1];
    const char *other_end = chain->sums + GP_MELT_KINDS * chain->field_bytes;
    size_t offsets[GP_MELT_KINDS];
    double total = 0;
    for (int kind = 0; kind < GP_MELT_KINDS; kind++) {
        offsets[kind] = row_offset(chain, kind, slab, row);
    }
    for (int index = 0; index < layout->size[2]; index++) {
        const size_t position = (size_t)layout->positions[index];
        const size_t point = first + (size_t)index * layout->stride[2];
        double sums[GP_MELT_KINDS];
        GP_UNROLL
        for (int kind = 0; kind < GP_MELT_KINDS; kind++) {
            sums[kind] = gp_melt_load(single, chain->sums + offsets[kind], position) +
                         gp_melt_load(single, other_end + offsets[kind], position);
        }
        const double a =
            (sums[0] + sums[1]) * gp_melt_load(single, chain->weights + offsets[0], position);
        const double b =
            (sums[2] + sums[3]) * gp_melt_load(single, chain->weights + offsets[2], position);
        chain->fields->work[point] = a - b;
        chain->fields->work[chain->points + point] = a + b;
        total += a + b;
    }
    return total;
}

static int sum_slab(void *context, size_t slab, int worker)
{
    const struct gp_melt_cpu_chain *chain = context;
    double total = 0;
    (void)worker;
    for (size_t row = 0; row < (size_t)chain->layout.size[1]; row++) {
        total += chain->layout.single ? sum_row(chain, slab, row, true)
                                      : sum_row(chain, slab, row, false);
    }
    chain->slab_sums[slab] = total;
    return GP_OK;
}

/* On a small mesh, waking the threads costs more than it saves. */
static int parallel_if_large(struct gp_melt_cpu_chain *chain, size_t count, gp_task *task,
                             int min_points)
{
    if (chain->points >= min_points) {
        return gp_parallel_for(count, task, chain);
    }
    for (size_t index = 0; index < count; index++) {
        GP_TRY(task(chain, index, 0));
    }
    return GP_OK;
}

static int propagate_both_ends(struct gp_melt_cpu_chain *chain, enum gp_melt_sweep sweep)
{
    chain->sweep = sweep;
    for (int end = 0; end < 2; end++) {
        chain->queues[end].taken = 0;
        chain->queues[end].finished = 0;
    }
    return parallel_if_large(chain, 2 * (size_t)chain->tasks, propagate_half,
                             32 * MIN_TASK_POINTS / chain->sequence->beads);
}

/* Adds the densities in `work`, times `scale`, to those of the species before. */
static void add_densities(const struct gp_melt_fields *fields, double scale, bool is_first)
{
    const double *minus = fields->work;
    const double *plus = fields->work + fields->points;
    for (size_t point = 0; point < fields->points; point++) {
        fields->phi_minus[point] = minus[point] * scale + (is_first ? 0 : fields->phi_minus[point]);
        fields->residual[point] = plus[point] * scale + (is_first ? -1 : fields->residual[point]);
    }
}

static int sweep_species(struct gp_melt_cpu_chain *chain, int index)
{
    chain->sequence = &chain->fields->model->blend.species[index].sequence;
    GP_TRY(
        parallel_if_large(chain, (size_t)chain->layout.size[0], prepare_slab, 4 * MIN_TASK_POINTS));
    GP_TRY(propagate_both_ends(chain, GP_MELT_STORE));
    return propagate_both_ends(chain, GP_MELT_ACCUMULATE);
}

static int propagate_species(struct gp_melt_cpu_chain *chain, int index)
{
    const size_t slabs = (size_t)chain->layout.size[0];
    const struct gp_melt_fields *fields = chain->fields;
    const struct gp_melt_species *species = &fields->model->blend.species[index];
    GP_TRY(sweep_species(chain, index));
    GP_TRY(parallel_if_large(chain, slabs, sum_slab, 4 * MIN_TASK_POINTS));
    double total = 0;
    for (size_t slab = 0; slab < slabs; slab++) {
        total += chain->slab_sums[slab];
    }
    add_densities(fields, species->fraction * (chain->points / total), index == 0);
    fields->scaled_q[index] = total / chain->points;
    return GP_OK;
}

int gp_melt_chain_propagate(struct gp_melt_cpu_chain *chain)
{
    for (int index = 0; index < chain->fields->model->blend.count; index++) {
        GP_TRY(propagate_species(chain, index));
    }
    return GP_OK;
}

int gp_melt_chain_differentiate(struct gp_melt_cpu_chain *chain, double (*sums)[3])
{
    const struct gp_melt_model *model = chain->fields->model;
    int status = gp_melt_cpu_stress_open(&chain->stress, &chain->layout, model);
    for (int index = 0; index < model->blend.count && status == GP_OK; index++) {
        status = sweep_species(chain, index);
        gp_melt_cpu_stress_take(chain->stress, sums[index]);
    }
    gp_melt_cpu_stress_close(chain->stress);
    chain->stress = NULL;
    return status;
}
