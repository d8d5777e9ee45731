/* A parallel loop over a pool of sleeping threads. */
#pragma once

#include <stddef.h>

enum { GP_MAX_THREADS = 1024 };

/* 0 asks for the CPUs that this process may use. A limit on memory may allow fewer. */
void gp_set_threads(int count);
int gp_threads(void);

/* `worker` is below gp_threads() and differs between the tasks of a loop that run at once. */
typedef int gp_task(void *context, size_t index, int worker);

/* Runs tasks 0 to count - 1 in any order. After a failure no more are begun, and that of the lowest
 * index is returned. A loop that starts while another runs stays on its caller's thread. */
int gp_parallel_for(size_t count, gp_task *task, void *context);

/* The same over `count` items, in ranges of `grain` consecutive items; the last may be shorter. A
 * grain of 0 counts as 1. */
typedef int gp_range_task(void *context, size_t first, size_t end, int worker);
int gp_parallel_ranges(size_t count, size_t grain, gp_range_task *task, void *context);
