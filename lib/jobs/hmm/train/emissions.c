#include "lib/jobs/hmm/train/emissions.h"

#include "lib/base/memory.h"
#include "lib/base/simd.h"

/* Steps for one call of the kernel: fewer if they are wide, so as to stay in the cache. */
static size_t batch_size(const struct gp_hmm_emitter *emitter)
{
    return emitter->width + emitter->states > 1024 ? GP_HMM_ITEM_MULTIPLE : GP_HMM_MAX_ITEMS;
}

size_t gp_hmm_statistics_work(const struct gp_hmm_emitter *emitter)
{
    return batch_size(emitter) * ((size_t)emitter->width + (size_t)emitter->states);
}

/* From [count][width] to [width][padded]. */
static void transpose(double *columns, const double *rows, size_t width, size_t count,
                      size_t padded, double padding)
{
    for (size_t column = 0; column < width; column++) {
        for (size_t row = 0; row < padded; row++) {
            *columns++ = row < count ? rows[row * width + column] : padding;
        }
    }
}

void gp_hmm_add_statistics(const struct gp_hmm_emitter *emitter, struct gp_hmm_steps steps,
                           size_t count, const double *weights, double *sums, double *work)
{
    const size_t states = (size_t)emitter->states;
    const size_t width = (size_t)emitter->width;
    const size_t batch = batch_size(emitter);
    for (size_t step = 0; step < count && steps.symbols; step++) {
        const size_t symbol = steps.symbols[step];
        for (size_t state = 0; state < states && symbol < emitter->statistic_count; state++) {
            sums[symbol * states + state] += weights[step * states + state];
        }
    }
    for (size_t first = 0; first < count && !steps.symbols && emitter->statistic_count;
         first += batch) {
        const size_t size = count - first < batch ? count - first : batch;
        const size_t padded = size + -size % GP_HMM_ITEM_MULTIPLE;
        transpose(work, steps.values + first * width, width, size, padded, NAN);
        transpose(work + width * padded, weights + first * states, states, size, padded, 0);
        GP_SIMD_CHOOSE(gp_hmm_emission)
            ->accumulate(emitter, work, work + width * padded, padded, sums);
    }
}

/* One term of the likelihood, with its sums as [statistic][state]. */
struct term {
    const struct gp_hmm_model *model;
    const struct gp_hmm_block *counted;
    const struct gp_hmm_block *fitted;
    size_t index;
    const double *sums;
    size_t statistics;
    double *state_sums; /* scratch */
    size_t capacity;
};

static int fit_term(struct term *term, struct gp_hmm_update *update)
{
    const size_t states = term->model->states;
    GP_TRY(GP_RESERVE(term->state_sums, term->capacity, term->statistics + 1));
    update->sums = term->state_sums;
    for (size_t state = 0; state < states; state++) {
        const struct gp_hmm_distribution fitted =
            gp_hmm_distribution_of(term->fitted, term->index, state);
        struct gp_hmm_distribution law = gp_hmm_distribution_of(term->counted, term->index, state);
        memcpy(law.parameters, fitted.parameters, sizeof law.parameters);
        for (size_t statistic = 0; statistic < term->statistics; statistic++) {
            term->state_sums[statistic] = term->sums[statistic * states + state];
        }
        update->staying = term->model->transitions[state * (states + 1)];
        GP_TRY(term->counted->family->fit(&law, update));
    }
    return GP_OK;
}

static int fit_block(struct term *term, struct gp_hmm_update *update)
{
    const struct gp_hmm_block *block = term->counted;
    for (term->index = 0; term->index < gp_hmm_block_terms(block); term->index++) {
        const struct gp_hmm_distribution law = gp_hmm_distribution_of(block, term->index, 0);
        term->statistics = block->family->sizes(&law).statistics;
        GP_TRY(fit_term(term, update));
        term->sums += term->statistics * term->model->states;
        update->columns += gp_hmm_block_width(block) / gp_hmm_block_terms(block);
    }
    return GP_OK;
}

int gp_hmm_fit_emissions(struct gp_hmm_model *fitted, const struct gp_hmm_model *model,
                         const double *sums, const struct gp_hmm_rules *rules,
                         struct gp_hmm_findings *findings)
{
    struct gp_hmm_update update = {.columns = rules->columns,
                                   .min_variance = rules->min_variance,
                                   .pseudocount = rules->pseudocount};
    struct term term = {.model = model, .sums = sums};
    int status = GP_OK;
    for (size_t at = 0; at < model->block_count && status == GP_OK; at++) {
        term.counted = &model->blocks[at];
        term.fitted = &fitted->blocks[at];
        status = fit_block(&term, &update);
    }
    free(term.state_sums);
    *findings = (struct gp_hmm_findings){update.collapse, update.is_coarse};
    return status;
}

int gp_hmm_set_origins(struct gp_hmm_model *model, const struct gp_hmm_model *fitted)
{
    gp_hmm_clear_origins(model);
    for (size_t at = 0; at < model->block_count; at++) {
        struct gp_hmm_block *block = &model->blocks[at];
        const size_t count = model->states * gp_hmm_block_length(block, 0);
        if (block->family->has_variance) {
            GP_TRY(GP_ALLOCATE(block->origins, count));
            memcpy(block->origins, fitted->blocks[at].parameters[0], count * sizeof(double));
        }
    }
    return GP_OK;
}

void gp_hmm_clear_origins(struct gp_hmm_model *model)
{
    for (size_t at = 0; at < model->block_count; at++) {
        free(model->blocks[at].origins);
        model->blocks[at].origins = NULL;
    }
}

size_t gp_hmm_free_emissions(const struct gp_hmm_model *model)
{
    size_t count = 0;
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        for (size_t index = 0; index < gp_hmm_block_terms(block) * model->states; index++) {
            const struct gp_hmm_distribution law =
                gp_hmm_distribution_of(block, index / model->states, index % model->states);
            count += block->family->sizes(&law).free_parameters;
        }
    }
    return count;
}

double gp_hmm_state_mean(const struct gp_hmm_model *model, size_t state)
{
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_distribution law = gp_hmm_distribution_of(&model->blocks[at], 0, state);
        if (model->blocks[at].family->mean) {
            return model->blocks[at].family->mean(&law);
        }
    }
    return NAN;
}
