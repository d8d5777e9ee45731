/* A running melt simulation, private to this folder: setup.c prepares it, melt.c steps it, and
 * output.c writes it. */
#pragma once

#include "lib/jobs/melt/fields.h"
#include "lib/jobs/melt/melt.h"
#include "lib/jobs/melt/state.h"

struct gp_melt_simulation {
    const struct gp_melt_options *options;
    struct gp_melt_state state; /* after setup, its fields are only a host buffer */
    struct gp_melt_fields fields;
    double psi; /* of the present w-, with metadynamics */
    struct gp_writer trace;
    double next_flush;
};

/* Reads the inputs, checks the options against them, and puts the fields on a device. */
int gp_melt_set_up(struct gp_melt_simulation *simulation);

int gp_melt_open_trace(struct gp_melt_simulation *simulation);
int gp_melt_trace_step(struct gp_melt_simulation *simulation);

/* The files of --save: the first pair, or those of a phase's present step. */
int gp_melt_save_start(struct gp_melt_simulation *simulation);
int gp_melt_save(struct gp_melt_simulation *simulation, enum gp_melt_phase phase);

/* Writes the final output that --print chose. */
int gp_melt_print(struct gp_melt_simulation *simulation);
