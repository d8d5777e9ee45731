#include "lib/jobs/hmm/train/counts.h"

/* Counts this small have lost their digits to underflow. */
#define MIN_COUNT 1e-290

/* The first pass sums each row's counts, and the second divides by the sums. */
static void update_transitions(const struct gp_hmm_counts *counts, struct gp_hmm_model *model)
{
    const struct gp_hmm_panels *panels = &counts->engine->tables.chains[GP_HMM_FORWARD].panels;
    const struct gp_hmm_share *total = &counts->shares[0];
    double *sums = memset(total->room, 0, model->states * sizeof *sums);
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
                    sums[from] += count;
                } else if (sums[from] > MIN_COUNT) {
                    *probability = count / sums[from];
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
    bool is_held = false;
    for (size_t index = 0; index < model->states * model->size; index++) {
        const struct gp_hmm_moments moments =
            all[index % model->size * model->states + index / model->size];
        if (!(moments.weight > MIN_COUNT)) {
            continue;
        }
        model->emissions[index] = model->variances ? moments.mean : fmax(moments.mean, 0);
        if (model->variances) {
            const double least = fmin(floors[index % model->size], model->variances[index]);
            model->variances[index] = fmax(moments.squares / moments.weight, least);
            is_held |= moments.squares / moments.weight < least;
        }
    }
    return is_held;
}

bool gp_hmm_maximize(const struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                     const double *floors)
{
    const struct gp_hmm_share *total = &counts->shares[0];
    update_transitions(counts, model);
    update_row(model->initial, model->states, total->initial, 1);
    for (size_t state = 0; state < model->states && total->symbols; state++) {
        update_row(model->emissions + state * model->size, model->size, total->symbols + state,
                   model->states);
    }
    return total->moments && update_moments(total->moments, model, floors);
}
