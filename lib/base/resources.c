#include "lib/base/resources.h"

#include "lib/base/status.h"

#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Fixed, since the default follows `ulimit -s`, which clusters often set to gigabytes. */
enum { STACK_BYTES = 4 << 20 };

/* The file's first or second word, if that is a positive number. "max" and -1 mean no limit. */
static double read_limit(const char *folder, const char *name, int word)
{
    char path[PATH_MAX + 32];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file) {
        return INFINITY;
    }
    const char *text = fgets(line, sizeof line, file) && word ? strchr(line, ' ') : line;
    fclose(file);
    const long long limit = text ? strtoll(text, NULL, 10) : 0;
    return limit > 0 ? (double)limit : INFINITY;
}

/* A quota without a period gives 0 or NaN, which is no limit. */
static void limit_cpus(struct gp_cgroup_limits *limits, double quota, double period)
{
    if (quota / period > 0) {
        limits->cpus = fmin(limits->cpus, quota / period);
    }
}

static void read_group(struct gp_cgroup_limits *limits, const char *folder)
{
    limit_cpus(limits, read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1));
    limit_cpus(limits, read_limit(folder, "cpu.cfs_quota_us", 0),
               read_limit(folder, "cpu.cfs_period_us", 0));
    limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.max", 0));
    limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.limit_in_bytes", 0));
}

/* Reads the group at `path`, and each above it. A container may have an ancestor of its group
 * mounted as the root, so leading names are dropped from the path until it is found. */
static void read_ancestry(struct gp_cgroup_limits *limits, const char *root, const char *hierarchy,
                          const char *path)
{
    char folder[PATH_MAX];
    const int mount_length = snprintf(folder, PATH_MAX / 2, "%s/%s", root, hierarchy);
    if (mount_length >= PATH_MAX / 2) {
        return;
    }
    char *group = folder + mount_length;
    for (;; path += 1 + strcspn(path + 1, "/")) {
        snprintf(group, PATH_MAX / 2, "%s", path);
        if (!*path || access(folder, F_OK) == 0) {
            break;
        }
    }
    for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
        *end = 0;
        read_group(limits, folder);
    }
}

/* Each line is ID:CONTROLLERS:PATH. Version 1 mounts a hierarchy under its controllers' names, and
 * version 2, whose list is empty, at the root. */
struct gp_cgroup_limits gp_read_cgroup_limits(const char *membership, const char *root)
{
    struct gp_cgroup_limits limits = {INFINITY, INFINITY};
    char line[PATH_MAX];
    FILE *file = fopen(membership, "r");
    while (file && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (path &&
            (!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory"))) {
            read_ancestry(&limits, root, controllers, path);
        }
    }
    if (file) {
        fclose(file);
    }
    return limits;
}

static struct gp_cgroup_limits own_limits(void)
{
    return gp_read_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

/* As for nproc(1), a list counts by its first number, and anything but a number is ignored. */
static double openmp_threads(void)
{
    const char *text = getenv("OMP_NUM_THREADS");
    char *end = NULL;
    const long count = text ? strtol(text, &end, 10) : 0;
    return count > 0 && strchr(",", end[strspn(end, " \t")]) ? (double)count : INFINITY;
}

int gp_usable_cpus(void)
{
    cpu_set_t allowed;
    const long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin((double)count, fmin(ceil(own_limits().cpus), openmp_threads())));
}

/* The lower of `ulimit -v` and `ulimit -d`. */
static double address_space(void)
{
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
    double bytes = INFINITY;
    for (size_t index = 0; index < GP_COUNT_OF(resources); index++) {
        struct rlimit limit;
        if (getrlimit(resources[index], &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
            bytes = fmin(bytes, (double)limit.rlim_cur);
        }
    }
    return bytes;
}

double gp_usable_memory(void)
{
    const double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return fmin(present > 0 ? present : INFINITY, fmin(own_limits().bytes, address_space()));
}

int gp_affordable_threads(int wanted)
{
    return (int)fmax(1, fmin(wanted, address_space() / (16.0 * STACK_BYTES)));
}

bool gp_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
#ifdef M_ARENA_MAX
    /* glibc would reserve 64 MB of addresses for each thread's heap. */
    if (isfinite(address_space())) {
        mallopt(M_ARENA_MAX, 1);
    }
#endif
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const bool has_started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}
