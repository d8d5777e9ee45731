/* The M step of Baum-Welch. */
#include "lib/jobs/hmm/train/counts.h"

/* Counts this small have lost their digits to underflow. */
#define MIN_COUNT 1e-290

/* The first pass sums each row's counts, and the second divides by the sums. */
static void update_transitions(const struct gp_hmm_counts *counts, struct gp_hmm_model *model)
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
                const double count = *probability * total->pairs[index] + total->transitions[index];
                if (pass == 0) {
                    row_totals[from] += count;
                } else if (row_totals[from] > MIN_COUNT) {
                    *probability = count / row_totals[from];
                }
            }
        }
    }
}

static void update_row(double *row, size_t length, const double *counts, size_t stride)
{
    double sum = 0;
    for (size_t index = 0; index < length; index++) {
        sum += counts[index * stride];
    }
    for (size_t index = 0; index < length && sum > MIN_COUNT; index++) {
        row[index] = counts[index * stride] / sum;
    }
}

static bool update_moments(const struct gp_hmm_moments *all, struct gp_hmm_model *model,
                           const double *floors)
{
    bool is_floored = false;
    for (size_t index = 0; index < model->states * model->size; index++) {
        const struct gp_hmm_moments moments =
            all[index % model->size * model->states + index / model->size];
        if (!(moments.weight > MIN_COUNT)) {
            continue;
        }
        model->emissions[index] = model->variances ? moments.mean : fmax(moments.mean, 0);
        if (model->variances) {
            const double lowest = fmin(floors[index % model->size], model->variances[index]);
            model->variances[index] = fmax(moments.squares / moments.weight, lowest);
            is_floored |= moments.squares / moments.weight < lowest;
        }
    }
    return is_floored;
}

bool gp_hmm_maximize(const struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                     const double *floors)
{
    const struct gp_hmm_sums *total = &counts->sums[0];
    update_transitions(counts, model);
    update_row(model->initial, model->states, total->initial, 1);
    for (size_t state = 0; state < model->states && total->symbols; state++) {
        update_row(model->emissions + state * model->size, model->size, total->symbols + state,
                   model->states);
    }
    return total->moments && update_moments(total->moments, model, floors);
}
