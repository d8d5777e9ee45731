/* Combine's text datacards, for counting experiments. */
#pragma once

#include "lib/io/lines.h"
#include "lib/likelihood/likelihood.h"

/* Fills an empty model, with an observation if the card has one. `poi` is null for r. Free the
 * model even if this fails. */
int gp_datacard_read(struct gp_lines *file, const char *poi, bool signal_is_optional,
                     struct gp_likelihood *model);
