#include "lib/jobs/melt/cpu_layout.h"

#include "lib/base/memory.h"
#include "lib/base/simd.h"

#include <sys/mman.h>

int gp_melt_allocate_aligned(void *pointer_address, size_t bytes)
{
    enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };
    void *memory = NULL;
    if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, bytes) != 0) {
        return GP_FAIL("out of memory (%.3g MB more were needed)", (double)bytes / 1e6);
    }
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) {
        madvise(memory, bytes, MADV_HUGEPAGE);
    }
#endif
    memset(memory, 0, bytes);
    memcpy(pointer_address, &memory, sizeof memory);
    return GP_OK;
}

static int divide_up(int count, int unit)
{
    return (count + unit - 1) / unit;
}

static int best_row_axis(const struct gp_melt_mesh *mesh, int lanes)
{
    int best = 2;
    for (int axis = 1; axis >= 0; axis--) {
        if (divide_up(mesh->size[axis], lanes) * mesh->size[best] <
            divide_up(mesh->size[best], lanes) * mesh->size[axis]) {
            best = axis;
        }
    }
    return best;
}

static int pack_columns(struct gp_melt_layout *layout, int axis, const double *bond)
{
    struct gp_melt_columns *columns = &layout->columns[axis];
    const int size = layout->size[axis];
    const int half = (size + 1) / 2;
    const int tile = layout->kernels->tile;
    columns->size = size;
    GP_TRY(gp_melt_allocate_aligned(&columns->entries,
                                    sizeof(double) * 2 * tile * half * divide_up(half, tile)));
    for (int row = 0; row < half; row++) {
        for (int inner = 0; inner < half; inner++) {
            const double near = bond[abs(row - inner)];
            const double mirrored = bond[size - 1 - inner - row];
            /* The middle row of an odd size is folded onto itself, and so counted twice. */
            const double share = 2 * inner + 1 == size ? 0.25 : 0.5;
            const size_t index = (size_t)(row / tile * half + inner) * 2 * tile + row % tile;
            gp_melt_store(layout->single, columns->entries, index, share * (near + mirrored));
            gp_melt_store(layout->single, columns->entries, index + tile,
                          share * (near - mirrored));
        }
    }
    return GP_OK;
}

static int pack_rows(struct gp_melt_layout *layout, int lanes, const double *bond)
{
    struct gp_melt_rows *rows = &layout->rows;
    const int size = layout->size[2];
    rows->vectors = divide_up(size, lanes);
    rows->split = size % 2 == 0 && rows->vectors % 2 == 0;
    rows->depth = rows->split ? size / 2 : size;
    const int width = rows->vectors * lanes;
    layout->row_bytes = (size_t)rows->vectors * layout->kernels->vector_bytes;
    GP_TRY(gp_melt_allocate_aligned(&rows->entries, rows->depth * layout->row_bytes));
    for (int point = 0; point < size; point++) {
        layout->positions[point] = point % rows->depth + point / rows->depth * (width / 2);
        for (int inner = 0; inner < rows->depth; inner++) {
            const int distance = abs(point % rows->depth - inner);
            const double near = bond[distance];
            const double far = bond[(distance + rows->depth) % size];
            gp_melt_store(layout->single, rows->entries,
                          (size_t)inner * width + layout->positions[point],
                          (point < rows->depth ? near + far : near - far) / 2);
        }
    }
    return GP_OK;
}

int gp_melt_layout_make(struct gp_melt_layout *layout, const struct gp_melt_model *model,
                        bool single)
{
    const int *size = model->mesh.size;
    const int strides[3] = {size[1] * size[2], size[2], 1};
    layout->kernels = GP_SIMD_CHOOSE(gp_melt_chain);
    layout->single = single;
    const int lanes = layout->kernels->vector_bytes / (single ? 4 : 8);
    const int row_axis = best_row_axis(&model->mesh, lanes);
    for (int axis = 0; axis < 3; axis++) {
        const int original = (row_axis + 1 + axis) % 3;
        double bond[GP_MELT_MAX_AXIS_POINTS];
        layout->axes[axis] = original;
        layout->size[axis] = size[original];
        layout->stride[axis] = strides[original];
        gp_melt_bond(model, original, bond);
        GP_TRY(axis < 2 ? pack_columns(layout, axis, bond) : pack_rows(layout, lanes, bond));
    }
    return GP_OK;
}

void gp_melt_layout_free(struct gp_melt_layout *layout)
{
    free(layout->columns[0].entries);
    free(layout->columns[1].entries);
    free(layout->rows.entries);
    *layout = (struct gp_melt_layout){0};
}
