/* CUB's radix sort. It has a file of its own because it is slow to compile. */
#include "kernels/quantile/quantile.h"

#include <cub/device/device_radix_sort.cuh>

template <typename Value> static int sort_values(gp_items *items, gp_sort_buffers *space)
{
    cub::DoubleBuffer<Value> buffers((Value *)items->bytes, (Value *)space->spare);
    const int status = cub::DeviceRadixSort::SortKeys(space->scratch, space->scratch_bytes, buffers,
                                                      (uint64_t)items->count);
    items->bytes = (char *)buffers.Current();
    return status;
}

static int sort(gp_items *items, gp_sort_buffers *space)
{
    return items->size == sizeof(float) ? sort_values<float>(items, space)
                                        : sort_values<double>(items, space);
}

const gp_sort_launchers gp_sort_gpu = {sort};
