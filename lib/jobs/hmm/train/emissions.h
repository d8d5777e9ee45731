/* Training of the emissions, whatever their families. */
#pragma once

#include "lib/jobs/hmm/input/data.h"
#include "lib/jobs/hmm/model/model.h"

/* What an update may change, and within what bounds. */
struct gp_hmm_rules {
    bool fixes_initial;
    bool fixes_transitions;
    bool fixes_emissions;
    double pseudocount; /* for each entry of pi, A and B that is not 0 */
    double min_variance;
    struct gp_hmm_column *columns; /* from gp_hmm_survey */
};

struct gp_hmm_findings {
    enum gp_hmm_collapse collapse;
    bool is_coarse; /* some variance is inexact: sum again about the fitted means */
};

/* Allocates a summary of each column, to be freed even if this fails, and lists in the model's
 * negbinomial blocks the counts that occur. Training needs both, before its engine is opened. */
int gp_hmm_survey(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                  struct gp_hmm_column **columns);

/* Adds the statistics of some steps, with weights as [step][state], to sums as [statistic][state].
 * `work` has gp_hmm_statistics_work doubles. */
void gp_hmm_add_statistics(const struct gp_hmm_emitter *emitter, struct gp_hmm_steps steps,
                           size_t count, const double *weights, double *sums, double *work);
size_t gp_hmm_statistics_work(const struct gp_hmm_emitter *emitter);

/* The exact M step, from sums that were taken under `model`. `fitted` is that or a copy of it. */
int gp_hmm_fit_emissions(struct gp_hmm_model *fitted, const struct gp_hmm_model *model,
                         const double *sums, const struct gp_hmm_rules *rules,
                         struct gp_hmm_findings *findings);

/* Makes the model's sums be taken about the means of `fitted`, or about its own again. */
int gp_hmm_set_origins(struct gp_hmm_model *model, const struct gp_hmm_model *fitted);
void gp_hmm_clear_origins(struct gp_hmm_model *model);

/* A step's value in a column, with symbols counted from 0; NaN if it is missing. */
static inline double gp_hmm_value(const struct gp_hmm_model *model, const struct gp_hmm_data *data,
                                  size_t step, size_t column)
{
    if (!data->has_symbols) {
        return data->values[step * data->width + column];
    }
    return data->symbols[step] < model->blocks->size ? (double)data->symbols[step] : NAN;
}

/* Steps whose states are known, or guessed. */
struct gp_hmm_labelled {
    const struct gp_hmm_data *data;
    const uint16_t *states; /* of each step; one that is not below N leaves the step out */
    double blur;            /* the weight of a step in each state but its own, where it has 1 */
    int rounds;             /* the most; mixtures and incomplete mvnormal rows need many */
    uint64_t key;           /* picks the steps at which a mixture's components start */
};

/* Sets all the emissions of an allocated model, whose A is set, to those that fit the steps best.
 */
int gp_hmm_fit_labelled(struct gp_hmm_model *model, const struct gp_hmm_labelled *steps,
                        const struct gp_hmm_rules *rules, enum gp_hmm_collapse *collapse);

/* The emissions' parameters that training from this model can move. */
size_t gp_hmm_free_emissions(const struct gp_hmm_model *model);

/* A state's mean in the first column that holds numbers; NaN if there is none. */
double gp_hmm_state_mean(const struct gp_hmm_model *model, size_t state);
