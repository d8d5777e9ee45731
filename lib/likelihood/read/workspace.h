/* pyhf workspaces: HistFactory models in JSON. */
#pragma once

#include "lib/likelihood/likelihood.h"
#include "lib/likelihood/read/json.h"

struct gp_workspace_request {
    const char *measurement; /* null for the first */
    const char *poi;         /* null for the measurement's */
    bool wants_observation;
    bool signal_is_optional;
};

/* Fills an empty model. Free it even if this fails. */
int gp_workspace_read(const struct gp_json *workspace, const struct gp_workspace_request *request,
                      struct gp_likelihood *model);
