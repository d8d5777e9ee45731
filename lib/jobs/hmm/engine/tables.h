/* A model's transitions and emissions, laid out for the kernels. */
#pragma once

#include "kernels/hmm/hmm.h"
#include "lib/jobs/hmm/model/model.h"

enum gp_hmm_direction { GP_HMM_FORWARD, GP_HMM_BACKWARD, GP_HMM_DIRECTIONS };

enum gp_hmm_purpose {
    GP_HMM_SCORING,
    GP_HMM_FILTERING,
    GP_HMM_DECODING,
    GP_HMM_SMOOTHING,
    GP_HMM_TRAINING
};

/* The tables point into the model. All zeros may be freed. */
struct gp_hmm_tables {
    struct gp_hmm_chain chains[GP_HMM_DIRECTIONS];
    int directions; /* 1, or 2 if the backward chain is built too */
    void *owned[16];
    size_t owned_count;
};

/* Free the tables even if this fails. */
int gp_hmm_tables_make(struct gp_hmm_tables *tables, const struct gp_hmm_model *model,
                       enum gp_hmm_purpose purpose);
void gp_hmm_tables_free(struct gp_hmm_tables *tables);

/* Fills a zeroed table from a forward chain. Returns whether the kernels can use it. */
bool gp_hmm_kmer_table_make(struct gp_hmm_kmer_table *kmers, const struct gp_hmm_chain *chain);

static inline size_t gp_hmm_panel_count(const struct gp_hmm_chain *chain)
{
    return ((size_t)chain->stride + GP_HMM_PANEL - 1) / GP_HMM_PANEL;
}

static inline size_t gp_hmm_entry_count(const struct gp_hmm_chain *chain)
{
    return chain->panels.starts[gp_hmm_panel_count(chain)];
}

/* The multiplications in one step. */
static inline double gp_hmm_step_work(const struct gp_hmm_chain *chain)
{
    return (double)gp_hmm_entry_count(chain) * GP_HMM_PANEL;
}
