/* The GPU kernels and launchers of fields.h. */
#include "kernels/melt/axis_gemm.cuh"
#include "kernels/melt/pointwise.h"
#include "kernels/melt/reduce.cuh"
#include "kernels/melt/small_transform.cuh"

#include <algorithm>

/* Made on first use, and kept for the life of the process. */
static cudaEvent_t dots_done;

static __global__ void map_points(const __grid_constant__ gp_melt_map map)
{
    const int point = gp_thread_index();
    if (point < map.mesh.points) {
        gp_melt_apply(&map, point);
    }
}

static __global__ void combine_points(const __grid_constant__ gp_melt_terms terms, double *out,
                                      int points, double *sums)
{
    double sum = 0;
    for (int point = gp_thread_index(); point < points; point += gp_thread_count()) {
        const double value = gp_melt_combination(&terms, point);
        out[point] = value;
        sum += value;
    }
    gp_melt_store_block_sum(sum, sums + blockIdx.x);
}

/* On the same grid as combine_points. */
static __global__ void center(double *field, int points, const double *sums)
{
    const double mean = gp_melt_sum_partials(sums, gridDim.x) / points;
    for (int point = gp_thread_index(); point < points; point += gp_thread_count()) {
        field[point] -= mean;
    }
}

static __global__ void sum_products(const double *left, const __grid_constant__ gp_melt_terms terms,
                                    int points, double *partials)
{
    const double *right = terms.fields[blockIdx.y];
    const int stride = gp_thread_count();
    double sum = 0;
#pragma unroll 8
    for (int point = gp_thread_index(); point < points; point += stride) {
        sum = fma(left[point], right[point], sum);
    }
    gp_melt_store_block_sum(sum, partials + blockIdx.y * gridDim.x + blockIdx.x);
}

static int map(const gp_melt_map *map)
{
    map_points<<<gp_melt_blocks(map->mesh.points), GP_MELT_THREADS>>>(*map);
    return cudaGetLastError();
}

static int combine(const gp_melt_terms *terms, double *out, int points, double *sums)
{
    const unsigned blocks = std::min<unsigned>(gp_melt_blocks(points), GP_MELT_MAX_PARTIALS);
    combine_points<<<blocks, GP_MELT_THREADS>>>(*terms, out, points, sums);
    center<<<blocks, GP_MELT_THREADS>>>(out, points, sums);
    return cudaGetLastError();
}

static int dots(const double *left, const gp_melt_terms *terms, int points, int partial_count,
                double *partials)
{
    if (!dots_done) {
        GP_CUDA_TRY(cudaEventCreateWithFlags(&dots_done, cudaEventDisableTiming));
    }
    sum_products<<<dim3(partial_count, terms->count), GP_MELT_THREADS>>>(left, *terms, points,
                                                                         partials);
    GP_CUDA_TRY(cudaGetLastError());
    return cudaEventRecord(dots_done);
}

static int transform(gp_melt_mesh mesh, double *const matrices[3], const gp_melt_transform *job,
                     double *scratch)
{
    if (*std::max_element(mesh.size, mesh.size + 3) <= GP_SMALL_SIDE) {
        return gp_melt_transform_small(mesh, matrices, *job, scratch);
    }
    return gp_melt_along_axes(mesh, matrices, job->count, job->in, job->factor, job->out, scratch);
}

static int await_dots(void)
{
    return cudaEventSynchronize(dots_done);
}

const gp_melt_field_launchers gp_melt_fields_gpu = {map, combine, dots, transform, await_dots};
