/* The file of --patch: one JSON Patch, or a pyhf patch set, which has one for each signal point. */
#pragma once

#include "lib/likelihood/load.h"
#include "lib/likelihood/read/json.h"

/* All zeros may be freed. */
struct gp_patch_set {
    struct gp_json root;
    struct gp_keys names; /* none for a plain JSON Patch */
    size_t picked;
    struct gp_patch_list list; /* empty unless there is a choice left to make */
    json_t *texts;             /* a list that owns the strings made for `list` */
};

/* `name` picks one patch of a set, or is null. */
int gp_patch_set_read(struct gp_patch_set *set, const char *path, const char *name);

/* Applies that patch of the list, or with an empty list the only one. Appends to `description`
 * words that identify it. Release `patched` even if this fails. */
int gp_patch_set_apply(const struct gp_patch_set *set, size_t patch, json_t *workspace,
                       json_t **patched, struct gp_buffer *description);

void gp_patch_set_free(struct gp_patch_set *set);
