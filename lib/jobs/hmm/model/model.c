#include "lib/jobs/hmm/model/model.h"

#include "lib/base/memory.h"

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
    gp_keys_free(&model->groups);
    free(model->group_of);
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

/* A name with a blank or punctuation of the file's own is quoted, and its quotes are doubled. */
static void write_names(struct gp_text_writer *writer, const char *heading,
                        const struct gp_keys *names, const size_t *order, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const char *name = gp_keys_text(names, order ? order[index] : index);
        const char *quote = strpbrk(name, " \t\"#:=") ? "\"" : "";
        gp_text_writer_print(writer, "%s %s", index == 0 ? heading : "", quote);
        for (; *name; name++) {
            gp_text_writer_print(writer, *name == '"' ? "\"%c" : "%c", *name);
        }
        gp_text_writer_print(writer, "%s%s", quote, index + 1 == count ? "\n" : "");
    }
}

static void write_matrix(struct gp_text_writer *writer, const char *heading, const double *values,
                         size_t rows, size_t columns)
{
    gp_text_writer_print(writer, "%s\n", heading);
    gp_text_writer_matrix(writer, values, rows, columns, 0);
}

void gp_hmm_model_write(const struct gp_hmm_model *model, struct gp_text_writer *writer)
{
    static const char *const headings[] = {"B:", "mean:", "rate:"};
    const size_t states = model->states;
    if (model->size > 0) {
        gp_text_writer_print(writer, "%c= %zu\n", model->emission == GP_HMM_CATEGORICAL ? 'M' : 'D',
                             model->size);
    }
    gp_text_writer_print(writer, "N= %zu\n", states);
    write_names(writer, "alphabet:", &model->alphabet, NULL, model->alphabet.count);
    write_names(writer, "states:", &model->names, NULL, model->names.count);
    write_names(writer, "groups:", &model->groups, model->group_of, model->group_of ? states : 0);
    write_matrix(writer, "A:", model->transitions, states, states);
    if (model->size > 0) {
        write_matrix(writer, headings[model->emission], model->emissions, states, model->size);
    }
    if (model->variances) {
        write_matrix(writer, "var:", model->variances, states, model->size);
    }
    write_matrix(writer, "pi:", model->initial, 1, states);
}
