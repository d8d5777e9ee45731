/* Finding a process's shard in the variables that Slurm and mpirun set. */
#pragma once

#include "lib/io/shard/shard.h"

/* For "env" and "env/N". Where the variables may mislead, sets `doubt` to a note for the user, and
 * else to null. */
int gp_shard_from_launcher(const char *text, struct gp_shard *shard, const char **doubt);
