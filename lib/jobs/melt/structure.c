#include "lib/jobs/melt/structure.h"

#include "lib/base/memory.h"

/* Neighbours in |k| that are further apart than this belong to different shells. */
#define SHELL_GAP 1e-5

struct mode {
    double k;
    size_t index;
};

static int compare_modes(const void *left, const void *right)
{
    const double difference = ((const struct mode *)left)->k - ((const struct mode *)right)->k;
    return (difference > 0) - (difference < 0);
}

/* `sorted` is scratch space for the canonical modes. */
static int find_shells(struct gp_melt_structure *structure, const struct gp_melt_model *model,
                       struct mode *sorted)
{
    const size_t points = (size_t)model->mesh.points;
    size_t count = 0;
    for (size_t mode = 0; mode < points; mode++) {
        if (gp_melt_canonical_mode(&model->mesh, mode) == mode) {
            sorted[count++] = (struct mode){gp_melt_wave_number(model, (int)mode), mode};
        }
    }
    qsort(sorted, count, sizeof *sorted, compare_modes);
    GP_TRY(GP_ALLOCATE(structure->shells, count));
    GP_TRY(GP_ALLOCATE(structure->shell_of_mode, points));
    for (size_t rank = 0; rank < count; rank++) {
        structure->count += rank == 0 || sorted[rank].k - sorted[rank - 1].k > SHELL_GAP;
        structure->shells[structure->count - 1].k = sorted[rank].k;
        structure->shell_of_mode[sorted[rank].index] = (uint32_t)(structure->count - 1);
    }
    for (size_t mode = 0; mode < points; mode++) {
        const uint32_t shell = structure->shell_of_mode[gp_melt_canonical_mode(&model->mesh, mode)];
        structure->shell_of_mode[mode] = shell;
        structure->shells[shell].modes++;
    }
    return GP_OK;
}

int gp_melt_structure_prepare(struct gp_melt_structure *structure,
                              const struct gp_melt_model *model)
{
    if (structure->shells) {
        return GP_OK;
    }
    const int *size = model->mesh.size;
    struct mode *sorted = NULL;
    GP_TRY(GP_ALLOCATE(sorted, (size_t)(size[0] / 2 + 1) * (size[1] / 2 + 1) * (size[2] / 2 + 1)));
    const int status = find_shells(structure, model, sorted);
    free(sorted);
    return status;
}

void gp_melt_structure_free(struct gp_melt_structure *structure)
{
    free(structure->shells);
    free(structure->shell_of_mode);
    *structure = (struct gp_melt_structure){0};
}

void gp_melt_structure_sample(struct gp_melt_structure *structure,
                              const struct gp_melt_model *model, const double *modes)
{
    for (int mode = 0; mode < model->mesh.points; mode++) {
        structure->shells[structure->shell_of_mode[mode]].sum += modes[mode] * modes[mode];
    }
    structure->samples++;
}

double gp_melt_structure_at(const struct gp_melt_structure *structure,
                            const struct gp_melt_model *model, size_t shell)
{
    const struct gp_melt_shell *data = &structure->shells[shell];
    const double mean = data->sum / ((double)data->modes * (double)structure->samples);
    const double scale = model->bare_chi * model->mesh.points;
    return model->chains * mean / (scale * scale) - 1 / (2 * model->bare_chi);
}
