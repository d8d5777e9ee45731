/* What gpfit does: fit a model to its observation, and print one view of the result. */
#pragma once

#include "lib/io/writer.h"
#include "lib/likelihood/likelihood.h"

#define GP_FIT_VIEW_NAMES "parameters|report|correlation|impacts|yields"

enum gp_fit_view {
    GP_FIT_PARAMETERS,
    GP_FIT_REPORT,
    GP_FIT_CORRELATION,
    GP_FIT_IMPACTS,
    GP_FIT_YIELDS,
    GP_FIT_SCAN
};

struct gp_fit_request {
    enum gp_fit_view view;
    double strength;   /* to hold; NaN to fit it */
    double confidence; /* of the report's interval; 0 for one standard deviation */
    double *scan;      /* ascending strengths */
    uint32_t scan_count;
    struct gp_output_options output;
};

/* Changes the model's parameter of interest: its bounds widen to the strengths that are asked for,
 * and a held strength fixes it. */
int gp_fit_run(struct gp_likelihood *model, const struct gp_fit_request *request);
