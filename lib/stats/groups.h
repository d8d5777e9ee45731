/* The groups of -g: each set of keys gets a number, from 0 in order of first appearance. */
#pragma once

#include "lib/base/keys.h"
#include "lib/io/reader.h"
#include "lib/io/writer.h"

enum { GP_GROUP_BLOCK_ROWS = 512 };

/* All zeros is empty. */
struct gp_groups {
    size_t width; /* the keys of a group */
    char **names;
    struct gp_keys keys; /* a group's keys, with a NUL between them */
    char *joined;        /* the same for a block of rows */
    size_t joined_capacity;
};

/* Takes the number of keys and their names from the first batch. */
int gp_groups_start(struct gp_groups *groups, const struct gp_batch *batch);

/* Finds or adds the groups of up to GP_GROUP_BLOCK_ROWS rows. */
int gp_groups_find(struct gp_groups *groups, const struct gp_batch *batch, size_t first,
                   size_t rows, size_t *numbers);

/* These fill in `width` output columns or cells, and return the place after them. */
struct gp_column *gp_groups_columns(const struct gp_groups *groups, struct gp_column *columns);
union gp_cell *gp_groups_cells(const struct gp_groups *groups, size_t group, union gp_cell *cells);

void gp_groups_free(struct gp_groups *groups);
