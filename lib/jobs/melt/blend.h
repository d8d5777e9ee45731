/* A melt's species of linear chains, and their text, such as A20B50A20@0.8. */
#pragma once

#include "kernels/melt/sequence.h"
#include "lib/io/text_writer.h"

enum { GP_MELT_MAX_SPECIES = 100 };

struct gp_melt_species {
    struct gp_melt_sequence sequence;
    double given_fraction; /* 0 if it was left out, until gp_melt_blend_finish */
    double fraction;       /* of the volume, scaled so that the sum is 1 */
};

/* All zeros is empty. */
struct gp_melt_blend {
    int count;
    struct gp_melt_species species[GP_MELT_MAX_SPECIES];

    /* From gp_melt_blend_finish. */
    double a_fraction;
    double mean_beads; /* of a chain, averaged over the volume */
    double dispersion; /* the same mean of its beads times (its share of A - a_fraction)^2 */
    int longest;       /* chain, in beads */
    int total_beads;   /* of one chain of each species */
};

/* Adds the species of a text SPEC or SPEC@FRACTION. This and the next fail with GP_USAGE. */
int gp_melt_blend_add(struct gp_melt_blend *blend, const char *text, size_t length);

/* Shares the rest of the volume among the species that have no fraction, and checks the whole. */
int gp_melt_blend_finish(struct gp_melt_blend *blend);

/* Makes it the finished blend of one diblock. */
void gp_melt_blend_of_diblock(struct gp_melt_blend *blend, int beads, int a_beads);

bool gp_melt_blends_are_equal(const struct gp_melt_blend *first,
                              const struct gp_melt_blend *second);

/* The bead after the last of the block that holds this one. */
int gp_melt_block_end(const struct gp_melt_sequence *sequence, int bead);

/* A line for each species: the prefix, then SPEC@FRACTION. */
void gp_melt_blend_write(const struct gp_melt_blend *blend, struct gp_text_writer *writer,
                         const char *prefix);
