/* A hidden Markov model, and its file: gptools-hmm(5). */
#pragma once

#include "kernels/hmm/emission.h"
#include "lib/base/keys.h"
#include "lib/io/text_writer.h"

enum {
    GP_HMM_MAX_STATES = 8192,
    GP_HMM_MAX_SYMBOLS = 1 << 20,
    GP_HMM_MAX_EMISSIONS = 1 << 27, /* states times `size` */
    GP_HMM_LONGEST_NAME = 255
};

#define GP_HMM_MIN_VARIANCE 1e-300

/* All zeros may be freed. */
struct gp_hmm_model {
    enum gp_hmm_emission emission;
    size_t states;
    size_t size;             /* M symbols or D dimensions; 0 if likelihoods are supplied */
    double *transitions;     /* [from][to] */
    double *emissions;       /* [state][size]: B, means or rates */
    double *variances;       /* likewise */
    double *initial;         /* pi */
    struct gp_keys alphabet; /* empty if the symbols have no names */
    struct gp_keys names;    /* of the states, or empty */
    struct gp_keys groups;   /* the states' labels, in order of first appearance; or empty */
    size_t *group_of;        /* each state's index in `groups`; null without groups */
};

/* Free the model even if these fail. */
int gp_hmm_model_read(struct gp_hmm_model *model, const char *path, bool normalize);
int gp_hmm_model_allocate(struct gp_hmm_model *model); /* from `emission`, `states` and `size` */
void gp_hmm_model_free(struct gp_hmm_model *model);

/* Copies the parameters between models of the same shape. */
void gp_hmm_model_copy(struct gp_hmm_model *to, const struct gp_hmm_model *from);

/* Writes the model's file, in full precision so that it reads back exactly. */
void gp_hmm_model_write(const struct gp_hmm_model *model, struct gp_text_writer *writer);

/* Divides the row by its sum, unless that is 0. Returns the sum. */
double gp_hmm_normalize(double *row, size_t length);
