/* What this process may use of the machine. A batch system or a container allows less than is
 * there, through the affinity mask, control groups (cgroups), resource limits and OMP_NUM_THREADS.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

int gp_usable_cpus(void);

/* In bytes. */
double gp_usable_memory(void);

/* At most `wanted`, and so few that their stacks take a small share of a limited address space. */
int gp_affordable_threads(int wanted);

/* False if the thread cannot be made. The caller then carries on with fewer. */
bool gp_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

struct gp_cgroup_limits {
    double cpus;
    double bytes;
};

/* The tightest limits on the groups that `membership` lists, as /proc/self/cgroup does, and on
 * those above them, for version 1 or 2 mounted under `root`. Infinite where there is none. */
struct gp_cgroup_limits gp_read_cgroup_limits(const char *membership, const char *root);
