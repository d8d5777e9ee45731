/* Emissions fitted to steps whose states are given. One update is exact for most families. Mixtures
 * and incomplete mvnormal rows hide more than the state, so the update is repeated until it rests.
 */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/model/emitter.h"
#include "lib/jobs/hmm/train/emissions.h"

enum { BATCH = 128 };

#define TOLERANCE 1e-10

struct fitter {
    struct gp_hmm_model *model;
    const struct gp_hmm_labelled *steps;
    const struct gp_hmm_rules *rules;
    struct gp_hmm_model fitted;
    struct gp_hmm_emitter emitter;
    size_t *starts; /* of each state's steps in `order`, then the end */
    size_t *order;
    double *weights;
    double *sums;
    double *work;
};

static int sort_steps(struct fitter *fitter)
{
    const struct gp_hmm_labelled *steps = fitter->steps;
    const size_t states = fitter->model->states;
    GP_TRY(GP_ALLOCATE(fitter->starts, states + 2));
    GP_TRY(GP_ALLOCATE(fitter->order, steps->data->length));
    for (size_t step = 0; step < steps->data->length; step++) {
        if (steps->states[step] < states) {
            fitter->starts[steps->states[step] + 2]++;
        }
    }
    for (size_t state = 0; state < states; state++) {
        fitter->starts[state + 2] += fitter->starts[state + 1];
    }
    for (size_t step = 0; step < steps->data->length; step++) {
        if (steps->states[step] < states) {
            fitter->order[fitter->starts[steps->states[step] + 1]++] = step;
        }
    }
    return GP_OK;
}

/* The squared distance from a row to the nearest of a distribution's first components. */
static double nearest(const struct gp_hmm_distribution *law, const struct gp_hmm_column *columns,
                      size_t components, const double *row)
{
    double least = INFINITY;
    for (size_t component = 0; component < components; component++) {
        double sum = 0;
        for (size_t column = 0; column < law->size; column++) {
            const double gap = row[column] - law->parameters[0][component * law->size + column];
            sum += isnan(gap) ? 0 : gap / columns[column].variance * gap;
        }
        least = fmin(least, sum);
    }
    return least;
}

/* As in k-means++, each component starts at one of some random steps of the state, which is picked
 * in proportion to its squared distance from the earlier ones. */
static void guess(const struct fitter *fitter, const struct gp_hmm_family *family,
                  const struct gp_hmm_distribution *law, size_t state, size_t column)
{
    const struct gp_hmm_data *data = fitter->steps->data;
    const struct gp_hmm_column *columns = fitter->rules->columns + column;
    const size_t count = fitter->starts[state + 1] - fitter->starts[state];
    for (size_t component = 0; component < law->components; component++) {
        const double *chosen = data->has_symbols ? NULL : data->values + column;
        double total = 0;
        for (size_t draw = 0; draw < (component ? 64 : 1) && chosen && count; draw++) {
            const struct gp_block bits =
                gp_philox(fitter->steps->key, state << 32 | column, component << 8 | draw);
            const size_t step = fitter->order[fitter->starts[state] + bits.low % count];
            const double *row = data->values + step * data->width + column;
            const double distance = component ? nearest(law, columns, component, row) : 0;
            total += distance;
            chosen = gp_uniform(bits.high) * total <= distance ? row : chosen;
        }
        family->guess(law, columns, component, chosen);
    }
}

static void guess_all(const struct fitter *fitter)
{
    const struct gp_hmm_model *model = fitter->model;
    for (size_t at = 0, first = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        for (size_t term = 0; term < gp_hmm_block_terms(block); term++) {
            for (size_t state = 0; state < model->states; state++) {
                const struct gp_hmm_distribution law = gp_hmm_distribution_of(block, term, state);
                guess(fitter, block->family, &law, state, first + term);
            }
        }
        first += gp_hmm_block_width(block);
    }
}

static int sum_statistics(struct fitter *fitter)
{
    const struct gp_hmm_labelled *steps = fitter->steps;
    const size_t states = fitter->model->states;
    gp_hmm_emitter_free(&fitter->emitter);
    GP_TRY(gp_hmm_emitter_make(&fitter->emitter, fitter->model));
    GP_TRY(fitter->work ? GP_OK
                        : GP_ALLOCATE(fitter->work, gp_hmm_statistics_work(&fitter->emitter)));
    free(fitter->sums);
    GP_TRY(GP_ALLOCATE(fitter->sums, fitter->emitter.statistic_count * states));
    for (size_t first = 0; first < steps->data->length; first += BATCH) {
        const size_t count =
            steps->data->length - first < BATCH ? steps->data->length - first : BATCH;
        for (size_t step = 0; step < count; step++) {
            const size_t given = steps->states[first + step];
            for (size_t state = 0; state < states; state++) {
                fitter->weights[step * states + state] = state == given   ? 1
                                                         : given < states ? steps->blur
                                                                          : 0;
            }
        }
        gp_hmm_add_statistics(&fitter->emitter, gp_hmm_data_steps(steps->data, first), count,
                              fitter->weights, fitter->sums, fitter->work);
    }
    return GP_OK;
}

/* Whether the blocks that one update does not settle have come to rest. */
static bool is_at_rest(const struct gp_hmm_model *fitted, const struct gp_hmm_model *model)
{
    bool rests = true;
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        const size_t count = block->family->is_joint && block->family->has_variance
                                 ? model->states * gp_hmm_block_length(block, 1)
                                 : 0;
        for (size_t index = 0; index < count; index++) {
            const double variance = block->parameters[1][index];
            rests &= fabs(fitted->blocks[at].parameters[1][index] - variance) <=
                     TOLERANCE * fabs(variance);
        }
    }
    return rests;
}

static int fit(struct fitter *fitter, enum gp_hmm_collapse *collapse)
{
    struct gp_hmm_model *model = fitter->model;
    bool is_done = false;
    GP_TRY(sort_steps(fitter));
    guess_all(fitter);
    GP_TRY(GP_ALLOCATE(fitter->weights, BATCH * model->states));
    GP_TRY(gp_hmm_model_clone(&fitter->fitted, model));
    for (int round = 0; round < fitter->steps->rounds && !is_done; round++) {
        struct gp_hmm_findings findings;
        GP_TRY(sum_statistics(fitter));
        GP_TRY(
            gp_hmm_fit_emissions(&fitter->fitted, model, fitter->sums, fitter->rules, &findings));
        is_done = !findings.is_coarse && is_at_rest(&fitter->fitted, model);
        gp_hmm_model_copy(model, &fitter->fitted);
        *collapse = findings.collapse;
    }
    return GP_OK;
}

int gp_hmm_fit_labelled(struct gp_hmm_model *model, const struct gp_hmm_labelled *steps,
                        const struct gp_hmm_rules *rules, enum gp_hmm_collapse *collapse)
{
    struct fitter fitter = {.model = model, .steps = steps, .rules = rules};
    const int status = fit(&fitter, collapse);
    gp_hmm_model_free(&fitter.fitted);
    gp_hmm_emitter_free(&fitter.emitter);
    free(fitter.starts);
    free(fitter.order);
    free(fitter.weights);
    free(fitter.sums);
    free(fitter.work);
    return status;
}
