/* Adapts a mixture proposal to pilot runs of its own toys. A toy of outsize weight marks a part of
 * the tail that is drawn too seldom, so it gets a component of its own (incremental mixture
 * importance sampling), and the shares move towards the components that bring the weight. */
#pragma once

#include "lib/jobs/toys/mixture.h"

/* `has_all_regions` if every extreme toy lies in some component's region, so that only the
 * nuisances can be missed. If the weights stay too uneven for their spread to be trusted, the job
 * is no longer `weighted`. The pilots are the same for every seed, device and shard, and are kept
 * in proportion to the `toys` that will follow. */
int gp_toy_adapt(struct gp_toy_mixture *mixture, bool has_all_regions, double toys);
