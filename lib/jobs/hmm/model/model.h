/* A hidden Markov model, and its file: gptools-hmm(5). */
#pragma once

#include "lib/base/keys.h"
#include "lib/io/text_writer.h"
#include "lib/jobs/hmm/families/family.h"

enum {
    GP_HMM_MAX_STATES = 8192,
    GP_HMM_MAX_SYMBOLS = 1 << 20, /* and columns */
    GP_HMM_MAX_BLOCKS = 4096,
    GP_HMM_MAX_EMISSIONS = 1 << 27, /* numbers of one parameter, in all the states */
    GP_HMM_LONGEST_NAME = 255
};

/* Emissions of one family, which take the next columns of the input. */
struct gp_hmm_block {
    const struct gp_hmm_family *family;
    size_t size; /* D columns or M symbols; 0 until the data tell */
    size_t components;
    double *parameters[GP_HMM_MAX_PARAMETERS]; /* in the family's order, each state by state */
    struct gp_keys alphabet;                   /* empty if the symbols have no names */

    /* Set by training: see struct gp_hmm_distribution. Null origins are the means. */
    double *origins;
    double *levels;
    size_t *level_starts; /* each column's first level, then the total */
};

/* All zeros may be freed. */
struct gp_hmm_model {
    size_t states;
    double *transitions;         /* [from][to] */
    double *initial;             /* pi */
    struct gp_hmm_block *blocks; /* independent given the state; none if likelihoods are supplied */
    size_t block_count;
    size_t block_capacity;
    struct gp_keys names;  /* of the states, or empty */
    struct gp_keys groups; /* the states' labels, in order of first appearance; or empty */
    size_t *group_of;      /* each state's index in `groups`; null without groups */
};

/* Free the model even if these fail. */
int gp_hmm_model_read(struct gp_hmm_model *model, const char *path, bool normalize);
int gp_hmm_model_add_block(struct gp_hmm_model *model, const struct gp_hmm_family *family,
                           size_t size, size_t components);
/* Adds the blocks that --emission lists. A lone kind gets its size from the data, as do symbols.
 * A lone categorical is repeated for each of the `columns`, which are 0 if not known. */
int gp_hmm_model_add_kinds(struct gp_hmm_model *model, const char *list, size_t columns);
/* Makes one block of several that M= or D= could stand for. */
int gp_hmm_model_join_blocks(struct gp_hmm_model *model);
int gp_hmm_model_allocate(struct gp_hmm_model *model); /* for its states and blocks, as zeros */
int gp_hmm_model_clone(struct gp_hmm_model *clone, const struct gp_hmm_model *model); /* no names */
void gp_hmm_model_free(struct gp_hmm_model *model);

/* Copies the parameters between models of the same shape. */
void gp_hmm_model_copy(struct gp_hmm_model *to, const struct gp_hmm_model *from);

/* Writes the model's file, in full precision so that it reads back exactly. */
void gp_hmm_model_write(const struct gp_hmm_model *model, struct gp_text_writer *writer);

/* The values in one observation. */
size_t gp_hmm_model_width(const struct gp_hmm_model *model);

bool gp_hmm_model_has(const struct gp_hmm_model *model, enum gp_hmm_family_id id);
bool gp_hmm_model_has_variance(const struct gp_hmm_model *model);

/* The block of a model that emits one symbol and nothing else; otherwise null. */
static inline struct gp_hmm_block *gp_hmm_symbol_block(const struct gp_hmm_model *model)
{
    return model->block_count == 1 && model->blocks->family->id == GP_HMM_CATEGORICAL
               ? model->blocks
               : NULL;
}

static inline size_t gp_hmm_block_width(const struct gp_hmm_block *block)
{
    return block->family->id == GP_HMM_CATEGORICAL ? 1 : block->size;
}

static inline size_t gp_hmm_block_terms(const struct gp_hmm_block *block)
{
    return block->family->is_joint ? 1 : block->size;
}

/* How many numbers of that parameter each state has; 0 if the family has no such parameter. */
static inline size_t gp_hmm_block_length(const struct gp_hmm_block *block, size_t parameter)
{
    const struct gp_hmm_parameter *row = &block->family->parameters[parameter];
    return !row->keyword                        ? 0
           : row->extent == GP_HMM_BY_COMPONENT ? block->components
           : row->extent == GP_HMM_BY_PAIR      ? block->size * block->size
                                                : block->size * block->components;
}

/* Fails if the block is over a limit of size. */
int gp_hmm_block_check_size(const struct gp_hmm_block *block, size_t states);

/* A term of the block, counted from 0, in one state. */
static inline struct gp_hmm_distribution gp_hmm_distribution_of(const struct gp_hmm_block *block,
                                                                size_t term, size_t state)
{
    struct gp_hmm_distribution law = {.size = block->family->is_joint ? block->size : 1,
                                      .components = block->components};
    if (block->levels) {
        law.levels = block->levels + block->level_starts[term];
        law.level_count = block->level_starts[term + 1] - block->level_starts[term];
    }
    for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS && block->parameters[index]; index++) {
        law.parameters[index] =
            block->parameters[index] + state * gp_hmm_block_length(block, index) + term;
    }
    law.origins = block->origins ? block->origins + (law.parameters[0] - block->parameters[0])
                                 : law.parameters[0];
    return law;
}

/* Divides the row by its sum, unless that is 0. Returns the sum. */
double gp_hmm_normalize(double *row, size_t length);
