/* The M step of Baum-Welch. */
#include "lib/jobs/hmm/train/counts.h"

enum { MAX_RECOUNTS = 3 };

/* The first pass sums each row's counts, and the second divides by the sums. */
static void update_transitions(const struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                               double pseudocount)
{
    const struct gp_hmm_panels *panels = &counts->engine->tables.chains[GP_HMM_FORWARD].panels;
    const struct gp_hmm_sums *total = &counts->sums[0];
    double *row_totals = memset(total->scratch, 0, model->states * sizeof *row_totals);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t to = 0; to < model->states; to++) {
            const size_t end = panels->starts[to / GP_HMM_PANEL + 1];
            for (size_t entry = panels->starts[to / GP_HMM_PANEL];
                 entry < end && panels->rows[entry] < model->states; entry++) {
                const size_t from = panels->rows[entry];
                const size_t index = entry * GP_HMM_PANEL + to % GP_HMM_PANEL;
                double *probability = &model->transitions[from * model->states + to];
                const double count = *probability * total->pairs[index] +
                                     total->transitions[index] +
                                     (*probability > 0 ? pseudocount : 0);
                if (pass == 0) {
                    row_totals[from] += count;
                } else if (row_totals[from] > GP_HMM_MIN_COUNT) {
                    *probability = count / row_totals[from];
                }
            }
        }
    }
}

static int count_again(struct gp_hmm_counts *counts)
{
    struct gp_hmm_engine *engine = counts->engine;
    gp_hmm_counts_free(counts);
    GP_TRY(gp_hmm_engine_refresh(engine));
    return gp_hmm_count(counts, engine, engine->data);
}

/* Fits into `fitted`, since the E step may have to be repeated with the model as it is. */
static int update_emissions(struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                            struct gp_hmm_model *fitted, const struct gp_hmm_rules *rules,
                            enum gp_hmm_collapse *collapse)
{
    GP_TRY(gp_hmm_model_clone(fitted, model));
    for (int recounts = 0;; recounts++) {
        struct gp_hmm_findings findings;
        GP_TRY(gp_hmm_fit_emissions(fitted, model, counts->sums[0].emissions, rules, &findings));
        if (!findings.is_coarse || recounts == MAX_RECOUNTS) {
            *collapse = findings.collapse;
            gp_hmm_model_copy(model, fitted);
            return GP_OK;
        }
        GP_TRY(gp_hmm_set_origins(model, fitted));
        GP_TRY(count_again(counts));
        gp_hmm_model_copy(fitted, model);
    }
}

int gp_hmm_maximize(struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                    const struct gp_hmm_rules *rules, enum gp_hmm_collapse *collapse)
{
    *collapse = GP_HMM_NO_COLLAPSE;
    if (!rules->fixes_emissions) {
        struct gp_hmm_model fitted = {0};
        const int status = update_emissions(counts, model, &fitted, rules, collapse);
        gp_hmm_model_free(&fitted);
        gp_hmm_clear_origins(model);
        GP_TRY(status);
    }
    if (!rules->fixes_transitions) {
        update_transitions(counts, model, rules->pseudocount);
    }
    if (!rules->fixes_initial) {
        gp_hmm_fit_probabilities(model->initial, model->states, counts->sums[0].initial, 1,
                                 rules->pseudocount);
    }
    return GP_OK;
}
