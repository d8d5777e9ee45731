/* All that a field file holds, as gptools-melt(5) describes it. */
#pragma once

#include "lib/jobs/melt/bias.h"
#include "lib/jobs/melt/structure.h"

enum gp_melt_phase { GP_MELT_EQUILIBRATION, GP_MELT_STATISTICS, GP_MELT_PHASES };

enum { GP_MELT_LOAD_FIELDS = 1, GP_MELT_LOAD_LAMELLAE = 2 };

struct gp_melt_state {
    struct gp_melt_model model;
    uint64_t steps[GP_MELT_PHASES];
    uint64_t sample_interval;
    uint64_t save_interval;
    int load_type;
    double *fields; /* w-, then w+ */

    /* From a restart's trailer. */
    bool is_restart;
    bool lists_chains; /* in place of the header's diblock */
    uint64_t seed;
    uint64_t done[GP_MELT_PHASES];
    uint64_t left[GP_MELT_PHASES];
    uint64_t evaluations;
    bool is_widened; /* --float auto has changed to doubles */
    struct gp_melt_structure structure;
    struct gp_melt_bias bias;
};

/* Free it even if this fails. */
int gp_melt_state_load(struct gp_melt_state *state, const char *path);
void gp_melt_state_free(struct gp_melt_state *state);

/* `digits` is for the fields alone. */
void gp_melt_state_write(const struct gp_melt_state *state, struct gp_text_writer *writer,
                         int digits);

static inline uint64_t gp_melt_steps_done(const struct gp_melt_state *state)
{
    return state->done[GP_MELT_EQUILIBRATION] + state->done[GP_MELT_STATISTICS];
}
