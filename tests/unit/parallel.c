/* The parallel loops visit everything once, and report the first failure. */
#include "lib/base/parallel.h"
#include "tests/unit/check.h"

enum { MAX_ITEMS = 1000 };

struct visits {
    size_t grain;
    size_t first_failing;
    int counts[MAX_ITEMS + 1];
};

static int visit(void *context, size_t first, size_t end, int worker)
{
    struct visits *visits = context;
    if (first % visits->grain != 0 || end - first > visits->grain || worker >= gp_threads()) {
        return GP_FAIL("worker %d was given %zu to %zu", worker, first, end);
    }
    for (size_t item = first; item < end; item++) {
        if (item >= visits->first_failing) {
            return GP_FAIL_USAGE("item %zu", item);
        }
        visits->counts[item]++;
    }
    return GP_OK;
}

static void check_visits(size_t count, size_t grain)
{
    struct visits visits = {.grain = grain, .first_failing = SIZE_MAX};
    CHECK_OK(gp_parallel_ranges(count, grain, visit, &visits));
    for (size_t item = 0; item <= MAX_ITEMS; item++) {
        CHECK(visits.counts[item] == (item < count));
    }
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    gp_set_threads(4);
    check_visits(0, 8);
    check_visits(7, 8);
    check_visits(64, 8);
    check_visits(MAX_ITEMS, 1);
    check_visits(MAX_ITEMS, 37);
    check_visits(MAX_ITEMS, SIZE_MAX);

    struct visits failing = {.grain = 8, .first_failing = 301};
    CHECK(gp_parallel_ranges(MAX_ITEMS, failing.grain, visit, &failing) == GP_USAGE);
    CHECK(strcmp(gp_message(), "item 301") == 0);
    return check_finish();
}
