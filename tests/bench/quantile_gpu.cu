/* usage: quantile_gpu SHAPE f64|f32 LOG2_COUNT PROBABILITIES
 * Prints the milliseconds that gpquantile's selection and CUB's sort take for values that are on
 * the GPU already, and fails unless they find the same ones. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "kernels/common/launch.cuh"
#include "kernels/quantile/quantile.h"

extern "C" {
#include "lib/base/log.h"
#include "lib/device/device.h"
#include "lib/jobs/quantile/backend.h"
#include "lib/jobs/quantile/query.h"
}

enum shape { NORMAL, SORTED, TIED, CONSTANT };

static void require(int status)
{
    if (status != GP_OK) {
        fprintf(stderr, "quantile_gpu: %s\n", gp_message());
        exit(1);
    }
}

static __global__ void fill(gp_items items, shape kind)
{
    for (uint64_t index = gp_thread_index(); index < items.count; index += gp_thread_count()) {
        uint64_t hash = (index + 1) * 0xbf58476d1ce4e5b9;
        hash = (hash ^ hash >> 29) * 0x94d049bb133111eb;
        hash = (hash ^ hash >> 31) * 0xbf58476d1ce4e5b9;
        const double normal = normcdfinv(((double)(hash >> 12) + 0.5) * 0x1p-52);
        const double value = kind == NORMAL   ? normal
                             : kind == SORTED ? (double)index
                             : kind == TIED   ? floor(10 * normal) + 0.5
                                              : 1;
        if (items.size == sizeof(float)) {
            ((float *)items.bytes)[index] = (float)value;
        } else {
            ((double *)items.bytes)[index] = value;
        }
    }
}

/* The median of several runs, each on fresh data. */
template <typename Work> static double milliseconds(gp_items items, shape kind, Work work)
{
    std::vector<double> times;
    for (int run = 0; run < 9; run++) {
        require(gp_gpu.launched(
            gp_launch(gp_device_properties(), fill, items.count, 256, 0, items, kind), "filling"));
        require(gp_gpu.wait());
        const double started = gp_now();
        work();
        require(gp_gpu.wait());
        times.push_back(1e3 * (gp_now() - started));
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

static void compare(gp_items sorted, const gp_rank_plan &plan)
{
    for (size_t index = 0; index < plan.rank_count; index++) {
        float single = 0;
        double value = 0;
        const bool is_single = sorted.size == sizeof single;
        require(gp_gpu.copy(is_single ? (void *)&single : &value,
                            sorted.bytes + (size_t)plan.ranks[index] * sorted.size, sorted.size));
        if (!(plan.values[index] == (is_single ? single : value))) {
            require(GP_FAIL("the selection and the sort differ"));
        }
    }
}

int main(int argument_count, char **arguments)
{
    const std::vector<std::string> shapes = {"normal", "sorted", "tied", "constant"};
    if (argument_count != 5 || std::count(shapes.begin(), shapes.end(), arguments[1]) == 0) {
        require(GP_FAIL("usage: normal|sorted|tied|constant f64|f32 LOG2_COUNT PROBABILITIES"));
    }
    const shape kind =
        shape(std::find(shapes.begin(), shapes.end(), arguments[1]) - shapes.begin());
    const size_t size = std::string(arguments[2]) == "f32" ? sizeof(float) : sizeof(double);
    const size_t count = size_t(1) << atoi(arguments[3]);
    const gp_cost cost = {0, 0, 0, 3 * count * size, 0};
    bool use_gpu = false;
    gp_gpu_workspace space = {};
    gp_quantile_query query = {};
    gp_rank_plan plan = {};
    query.type = 7;
    require(gp_device_configure("gpu"));
    require(gp_device_choose(&cost, &use_gpu));
    require(gp_gpu_workspace_reserve(&space, count * size));
    require(gp_query_parse(&query, arguments[4]));
    require(gp_rank_plan_make(&plan, &query, count));
    const gp_items items = {space.items, count, size};
    const gp_select_task task = {items, {plan.ranks, plan.values, plan.rank_count, 0, {}}};
    gp_items sorted = items;
    const double selecting =
        milliseconds(items, kind, [&] { require(gp_select_resident(&space, task)); });
    const double sorting = milliseconds(items, kind, [&] {
        sorted = items;
        require(gp_gpu.launched(gp_sort_gpu.sort(&sorted, &space.sort), "sorting"));
    });
    compare(sorted, plan);
    printf("%.4g %.4g\n", selecting, sorting);
    return 0;
}
