/* The propagators on the CPU, by the scheme of kernels/melt/chain.h. */
#ifndef GP_MELT_CPU_CHAIN_H
#define GP_MELT_CPU_CHAIN_H

#include "lib/jobs/melt/cpu_layout.h"
#include "lib/jobs/melt/fields.h"

struct gp_melt_cpu_chain;

/* Close it even if this fails. */
int gp_melt_chain_open(struct gp_melt_cpu_chain **chain, const struct gp_melt_fields *fields);
void gp_melt_chain_close(struct gp_melt_cpu_chain *chain);

int gp_melt_chain_propagate(struct gp_melt_cpu_chain *chain);

#endif
