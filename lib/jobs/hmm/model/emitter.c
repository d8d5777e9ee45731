#include "lib/jobs/hmm/model/emitter.h"

#include "lib/base/memory.h"

enum { MAX_CONSTANTS = 1 << 30 };

/* Makes a block's terms, and counts the constants and statistics that they add. */
static void place_block(struct gp_hmm_emitter *emitter, struct gp_hmm_term *terms,
                        const struct gp_hmm_block *block, int first_column)
{
    for (size_t index = 0; index < gp_hmm_block_terms(block); index++) {
        const struct gp_hmm_distribution law = gp_hmm_distribution_of(block, index, 0);
        const struct gp_hmm_sizes sizes = block->family->sizes(&law);
        const size_t levels = emitter->constant_count;
        emitter->constant_count += law.level_count;
        terms[emitter->term_count++] = (struct gp_hmm_term){
            .family = block->family->id,
            .column = first_column + (int)index,
            .columns = (int)(gp_hmm_block_width(block) / gp_hmm_block_terms(block)),
            .components = (int)block->components,
            .constants = emitter->constant_count,
            .constant_count = sizes.constants,
            .statistics = emitter->statistic_count,
            .statistic_count = sizes.statistics,
            .levels = levels};
        emitter->constant_count += sizes.constants * emitter->states;
        emitter->statistic_count += sizes.statistics;
    }
    const size_t scratch = block->family->id == GP_HMM_MVNORMAL
                               ? GP_HMM_CONDITIONING_SIZE(block->size)
                           : block->family->has_components ? block->components
                                                           : 0;
    emitter->scratch_size = scratch > emitter->scratch_size ? scratch : emitter->scratch_size;
}

static int prepare_term(const struct gp_hmm_term *term, const struct gp_hmm_block *block,
                        size_t index, size_t states, double *constants)
{
    const bool by_symbol = term->family == GP_HMM_CATEGORICAL;
    double *row = NULL;
    GP_TRY(by_symbol ? GP_ALLOCATE(row, term->constant_count) : GP_OK);
    for (size_t state = 0; state < states; state++) {
        const struct gp_hmm_distribution law = gp_hmm_distribution_of(block, index, state);
        block->family->prepare(&law, by_symbol ? row : constants + state * term->constant_count);
        for (size_t symbol = 0; by_symbol && symbol < term->constant_count; symbol++) {
            constants[symbol * states + state] = row[symbol];
        }
    }
    free(row);
    return GP_OK;
}

static int fill_constants(const struct gp_hmm_model *model, const struct gp_hmm_term *term,
                          double *constants)
{
    const bool needs_factorials = gp_hmm_model_has(model, GP_HMM_POISSON);
    for (int count = 2; count < GP_HMM_SMALL_COUNTS && needs_factorials; count++) {
        constants[count] = (count + 0.5) * gp_log(count) - count + 0.5 * gp_log(2 * GP_PI) +
                           gp_stirling_error(count);
    }
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        for (size_t index = 0; index < gp_hmm_block_terms(block); index++, term++) {
            const struct gp_hmm_distribution law = gp_hmm_distribution_of(block, index, 0);
            if (law.levels) {
                memcpy(constants + term->levels, law.levels, law.level_count * sizeof(double));
            }
            GP_TRY(prepare_term(term, block, index, model->states, constants + term->constants));
        }
    }
    return GP_OK;
}

int gp_hmm_emitter_make(struct gp_hmm_emitter *emitter, const struct gp_hmm_model *model)
{
    const size_t width = gp_hmm_model_width(model);
    struct gp_hmm_term *terms = NULL;
    double *constants = NULL;
    *emitter = (struct gp_hmm_emitter){
        .states = (int)model->states, .width = (int)width, .constant_count = GP_HMM_SMALL_COUNTS};
    GP_TRY(GP_ALLOCATE(terms, width));
    emitter->terms = terms;
    for (size_t at = 0, column = 0; at < model->block_count; at++) {
        place_block(emitter, terms, &model->blocks[at], (int)column);
        column += gp_hmm_block_width(&model->blocks[at]);
    }
    if (model->block_count == 0) {
        terms[emitter->term_count++] =
            (struct gp_hmm_term){.family = GP_HMM_SUPPLIED, .columns = (int)width};
    }
    if (emitter->constant_count > MAX_CONSTANTS) {
        return GP_FAIL("the emissions need tables of %zu numbers; the limit is %d",
                       emitter->constant_count, MAX_CONSTANTS);
    }
    GP_TRY(GP_ALLOCATE(constants, emitter->constant_count));
    emitter->constants = constants;
    return fill_constants(model, terms, constants);
}

void gp_hmm_emitter_free(struct gp_hmm_emitter *emitter)
{
    free((void *)emitter->terms);
    free((void *)emitter->constants);
    *emitter = (struct gp_hmm_emitter){0};
}
