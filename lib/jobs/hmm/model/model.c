#include "lib/jobs/hmm/model/model.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/io/files.h"

int gp_hmm_model_allocate(struct gp_hmm_model *model)
{
    const size_t emissions = model->states * model->size;
    if (emissions > GP_HMM_MAX_EMISSIONS) {
        return GP_FAIL("%zu states with %zu emission numbers each are over the limit of %d in all",
                       model->states, model->size, GP_HMM_MAX_EMISSIONS);
    }
    GP_TRY(GP_ALLOCATE(model->transitions, model->states * model->states));
    GP_TRY(GP_ALLOCATE(model->emissions, emissions + 1));
    if (model->emission == GP_HMM_GAUSSIAN) {
        GP_TRY(GP_ALLOCATE(model->variances, emissions));
    }
    return GP_ALLOCATE(model->initial, model->states);
}

void gp_hmm_model_free(struct gp_hmm_model *model)
{
    free(model->transitions);
    free(model->emissions);
    free(model->variances);
    free(model->initial);
    gp_keys_free(&model->alphabet);
    gp_keys_free(&model->names);
    *model = (struct gp_hmm_model){0};
}

void gp_hmm_model_copy(struct gp_hmm_model *to, const struct gp_hmm_model *from)
{
    const size_t row_bytes = from->states * sizeof(double);
    memcpy(to->transitions, from->transitions, row_bytes * from->states);
    memcpy(to->initial, from->initial, row_bytes);
    if (from->size > 0) {
        memcpy(to->emissions, from->emissions, row_bytes * from->size);
    }
    if (from->variances) {
        memcpy(to->variances, from->variances, row_bytes * from->size);
    }
}

double gp_hmm_normalize(double *row, size_t length)
{
    double sum = 0;
    for (size_t index = 0; index < length; index++) {
        sum += row[index];
    }
    for (size_t index = 0; index < length && sum > 0; index++) {
        row[index] /= sum;
    }
    return sum;
}

static void write_name(struct gp_buffer *text, const char *name)
{
    const bool quoted = name[strcspn(name, " \t\"#:=")] != '\0';
    gp_buffer_append(text, " \"", 1 + quoted);
    for (; *name; name++) {
        gp_buffer_append(text, "\"", *name == '"');
        gp_buffer_append(text, name, 1);
    }
    gp_buffer_append(text, "\"", quoted);
}

static void write_names(struct gp_buffer *text, const char *heading, const struct gp_keys *names)
{
    for (size_t index = 0; index < names->count; index++) {
        gp_buffer_print(text, "%s", index == 0 ? heading : "");
        write_name(text, gp_keys_text(names, index));
    }
    gp_buffer_append(text, "\n", names->count > 0);
}

static int write_rows(struct gp_buffer *text, const char *heading, const double *values,
                      size_t rows, size_t columns)
{
    gp_buffer_print(text, "%s\n", heading);
    for (size_t index = 0; index < rows * columns; index++) {
        char *room = gp_buffer_room(text, GP_NUMBER_SIZE + 1);
        GP_TRY(text->status);
        char *end = gp_format_real(room, values[index], 0);
        *end++ = (index + 1) % columns ? ' ' : '\n';
        text->length += (size_t)(end - room);
        if (text->length >= 1 << 16 || index + 1 == rows * columns) {
            GP_TRY(gp_write_stdout(text->bytes, text->length));
            text->length = 0;
        }
    }
    return GP_OK;
}

static int write_sections(const struct gp_hmm_model *model, struct gp_buffer *text)
{
    static const char *const headings[] = {"B:", "mean:", "rate:"};
    if (model->size > 0) {
        gp_buffer_print(text, "%c= %zu\n", model->emission == GP_HMM_CATEGORICAL ? 'M' : 'D',
                        model->size);
    }
    gp_buffer_print(text, "N= %zu\n", model->states);
    write_names(text, "alphabet:", &model->alphabet);
    write_names(text, "states:", &model->names);
    GP_TRY(write_rows(text, "A:", model->transitions, model->states, model->states));
    if (model->size > 0) {
        GP_TRY(write_rows(text, headings[model->emission], model->emissions, model->states,
                          model->size));
    }
    if (model->variances) {
        GP_TRY(write_rows(text, "var:", model->variances, model->states, model->size));
    }
    return write_rows(text, "pi:", model->initial, 1, model->states);
}

int gp_hmm_model_write(const struct gp_hmm_model *model)
{
    struct gp_buffer text = {0};
    const int status = write_sections(model, &text);
    gp_buffer_free(&text);
    return status;
}
