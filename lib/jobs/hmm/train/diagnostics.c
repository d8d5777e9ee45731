#include "lib/jobs/hmm/train/diagnostics.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"

/* Angles in radians may wind for many turns, but seldom fill just the range of degrees. */
static bool look_like_degrees(const struct gp_hmm_column *column)
{
    return column->lowest >= -180 && column->highest <= 360 &&
           column->highest - column->lowest > 90;
}

static void note_column(const struct gp_hmm_family *family, const struct gp_hmm_column *column,
                        size_t index)
{
    if (column->observed == 0) {
        gp_note("value %zu of every step is missing, so its parameters are not learnt", index + 1);
    } else if (family->id == GP_HMM_VONMISES && look_like_degrees(column)) {
        gp_note("the angles from %s to %s look like degrees, but vonmises takes radians",
                gp_show(column->lowest).text, gp_show(column->highest).text);
    }
}

/* Names the first labelled state that never has a value in the column `index`. */
static int note_empty_state(const struct gp_hmm_model *model, const struct gp_hmm_data *data,
                            size_t index)
{
    GP_SCOPED(gp_free_pointer) bool *is_seen = NULL;
    GP_TRY(GP_ALLOCATE(is_seen, model->states));
    size_t seen = 0;
    for (size_t step = 0; step < data->length && seen < model->states; step++) {
        const size_t state = data->labels[step];
        if (state < model->states && !isnan(data->values[step * data->width + index])) {
            seen += !is_seen[state];
            is_seen[state] = true;
        }
    }
    for (size_t state = 0; state < model->states; state++) {
        if (!is_seen[state]) {
            gp_note("value %zu is missing at every step of state %zu, so its parameters there are "
                    "not learnt",
                    index + 1, state + 1);
            break;
        }
    }
    return GP_OK;
}

int gp_hmm_note_data(const struct gp_hmm_model *model, const struct gp_hmm_data *data,
                     const struct gp_hmm_column *columns)
{
    for (size_t at = 0, index = 0; at < model->block_count && !data->has_symbols; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        for (const size_t end = index + gp_hmm_block_width(block); index < end; index++) {
            note_column(block->family, &columns[index], index);
            GP_TRY(data->labels && columns[index].observed > 0
                       ? note_empty_state(model, data, index)
                       : GP_OK);
        }
    }
    return GP_OK;
}
