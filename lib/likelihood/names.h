/* Tables of the names in a model's files, with errors that a user can act on. */
#pragma once

#include "lib/base/keys.h"

/* Fails if the name is there already. `plural` says what the names are of. */
int gp_add_unique_name(struct gp_keys *names, const char *plural, const char *name);

/* Fails if the name is not there, and lists some that are. */
int gp_find_name(const struct gp_keys *names, const char *noun, const char *name, size_t *index);
