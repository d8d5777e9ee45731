/* The propagators on the CPU, by the scheme of kernels/melt/chain.h. */
#pragma once

#include "lib/jobs/melt/cpu_layout.h"
#include "lib/jobs/melt/fields.h"

struct gp_melt_cpu_chain;

/* Close it even if this fails. */
int gp_melt_chain_open(struct gp_melt_cpu_chain **chain, const struct gp_melt_fields *fields);
void gp_melt_chain_close(struct gp_melt_cpu_chain *chain);

/* These serve the functions of backend.h that have the same names. */
int gp_melt_chain_update_bonds(struct gp_melt_cpu_chain *chain);
int gp_melt_chain_propagate(struct gp_melt_cpu_chain *chain);
int gp_melt_chain_differentiate(struct gp_melt_cpu_chain *chain, double (*sums)[3]);
