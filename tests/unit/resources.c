/* usage: resources MEMBERSHIP ROOT CPUS BYTES
 * The limits that are read from a mock of /proc/self/cgroup and /sys/fs/cgroup. */
#include "lib/base/resources.h"
#include "tests/unit/check.h"

int main(int argument_count, char **arguments)
{
    if (CHECK(argument_count == 5)) {
        const struct gp_cgroup_limits limits = gp_read_cgroup_limits(arguments[1], arguments[2]);
        CHECK_NEAR(limits.cpus, strtod(arguments[3], NULL), 0);
        CHECK_NEAR(limits.bytes, strtod(arguments[4], NULL), 0);
    }
    return check_finish();
}
