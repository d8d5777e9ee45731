#include "lib/jobs/hmm/train/subsample.h"

#include "lib/base/memory.h"

/* The part is a share of the data, within these bounds on its steps. */
enum {
    SHARE = 16,
    MIN_STEPS = 1 << 16,
    MAX_STEPS = 1 << 20,
    MIN_STEPS_PER_STATE = 128,
    STRETCHES = 128
};

static int copy_stretch(struct gp_hmm_data *part, const struct gp_hmm_data *data, size_t first,
                        size_t length)
{
    for (size_t index = gp_hmm_data_find(data, first); length > 0; index++) {
        const size_t left = gp_hmm_data_end(data, index) - first;
        const size_t count = left < length ? left : length;
        GP_TRY(gp_hmm_data_begin(part, data->sequences[index].file, NULL, 0));
        GP_TRY(gp_hmm_data_reserve(part, count));
        if (data->has_symbols) {
            memcpy(part->symbols + part->length, data->symbols + first, count);
        } else {
            memcpy(part->values + part->length * data->width, data->values + first * data->width,
                   count * data->width * sizeof(double));
        }
        part->length += count;
        first += count;
        length -= count;
    }
    part->is_open = false;
    return GP_OK;
}

/* Adds the steps at which each column is lowest and highest. So a rare level is less easily missed,
 * and no rate is guessed to be 0 where the whole has counts. */
static int copy_extremes(struct gp_hmm_data *part, const struct gp_hmm_data *data)
{
    GP_SCOPED(gp_free_pointer) size_t *extremes = NULL;
    GP_TRY(GP_ALLOCATE(extremes, 2 * data->width));
    for (size_t step = 0; step < data->length; step++) {
        for (size_t column = 0; column < data->width; column++) {
            const double *values = data->values + column;
            const double value = values[step * data->width];
            size_t *lowest = &extremes[2 * column];
            size_t *highest = lowest + 1;
            *lowest = isnan(value) || value >= values[*lowest * data->width] ? *lowest : step;
            *highest = isnan(value) || value <= values[*highest * data->width] ? *highest : step;
        }
    }
    for (size_t index = 0; index < 2 * data->width; index++) {
        GP_TRY(copy_stretch(part, data, extremes[index], 1));
    }
    return GP_OK;
}

int gp_hmm_subsample(struct gp_hmm_data *part, const struct gp_hmm_data *data,
                     const struct gp_hmm_model *model)
{
    const double fewest = fmax(MIN_STEPS, (double)model->states * MIN_STEPS_PER_STATE);
    const size_t steps = (size_t)fmax(fmin((double)data->length / SHARE, MAX_STEPS), fewest);
    if (data->length <= 2 * steps) {
        return GP_OK;
    }
    part->has_symbols = data->has_symbols;
    part->width = data->width;
    for (size_t index = 0; index < STRETCHES; index++) {
        GP_TRY(copy_stretch(part, data, data->length / STRETCHES * index, steps / STRETCHES));
    }
    return data->has_symbols ? GP_OK : copy_extremes(part, data);
}
