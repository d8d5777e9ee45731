/* The columns that go with the observations as text: those to be copied, or the states' labels. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/input/steps.h"

static int keep_fields(struct gp_hmm_reader *reader, const struct gp_batch *batch, size_t steps)
{
    const struct gp_read_request *request = &reader->options->request;
    struct gp_hmm_texts *texts = &reader->data->texts;
    const size_t first = request->key != NULL;
    if (texts->width == 0) {
        texts->width = batch->listed_key_count;
        for (size_t column = 0; column < texts->width; column++) {
            const char *name = batch->names[batch->width + first + column];
            gp_buffer_append(&texts->names, name, strlen(name) + 1);
        }
        GP_TRY(texts->names.status);
    }
    if (texts->width != batch->listed_key_count) {
        return GP_FAIL("%s: the list %s has %zu columns here, but had %zu in the first file",
                       batch->file, gp_quote_string(request->key_list).text,
                       batch->listed_key_count, texts->width);
    }
    GP_TRY(GP_RESERVE(texts->starts, texts->capacity, reader->data->length + batch->rows * steps));
    size_t *start = texts->starts + reader->data->length;
    for (size_t row = 0; row < batch->rows; row++) {
        const struct gp_text *fields = batch->keys + row * batch->key_width + first;
        for (size_t step = 0; step < steps; step++) {
            *start++ = texts->fields.length;
        }
        for (size_t column = 0; column < texts->width; column++) {
            gp_buffer_append(&texts->fields, fields[column].bytes, fields[column].length);
            GP_TRY(texts->fields.status);
            texts->fields.length++; /* the buffer's NUL ends the field */
        }
    }
    return GP_OK;
}

static int find_state(struct gp_hmm_reader *reader, struct gp_text label, size_t *state)
{
    struct gp_hmm_model *model = reader->model;
    if (gp_keys_find(&model->names, label.bytes, label.length, state)) {
        return GP_OK;
    }
    if (label.length == 0 || gp_hmm_is_missing(&reader->symbols.dialect, label)) {
        *state = GP_HMM_NO_STATE;
        return GP_OK;
    }
    if (label.length > GP_HMM_LONGEST_NAME || memchr(label.bytes, '\n', label.length)) {
        return GP_FAIL("%s cannot name a state, which takes one line of at most %d bytes of text",
                       gp_quote(label.bytes, label.length).text, GP_HMM_LONGEST_NAME);
    }
    if (model->states == GP_HMM_MAX_STATES) {
        return GP_FAIL("there are over %d different labels", GP_HMM_MAX_STATES);
    }
    model->states++;
    return gp_keys_add(&model->names, label.bytes, label.length, state);
}

static int add_labels(struct gp_hmm_reader *reader, const struct gp_batch *batch, size_t steps)
{
    struct gp_hmm_data *data = reader->data;
    const size_t column = reader->options->request.key != NULL;
    if (batch->listed_key_count != 1) {
        return GP_FAIL_USAGE("--labels takes one column, not %zu", batch->listed_key_count);
    }
    GP_TRY(GP_RESERVE(data->labels, data->label_capacity, data->length + batch->rows * steps));
    uint16_t *label = data->labels + data->length;
    for (size_t row = 0; row < batch->rows; row++) {
        size_t state = 0;
        if (find_state(reader, batch->keys[row * batch->key_width + column], &state) != GP_OK) {
            return GP_FAIL("%s: %s", gp_batch_place(batch, row, batch->width + column).text,
                           gp_message());
        }
        if (state == GP_HMM_NO_STATE && !reader->lacks_labels) {
            gp_note("%s: the label is missing; such steps are not counted",
                    gp_batch_place(batch, row, batch->width + column).text);
            reader->lacks_labels = true;
        }
        for (size_t step = 0; step < steps; step++) {
            *label++ = (uint16_t)state;
        }
    }
    return GP_OK;
}

int gp_hmm_add_texts(struct gp_hmm_reader *reader, const struct gp_batch *batch, size_t steps)
{
    return !reader->options->request.key_list ? GP_OK
           : reader->options->has_labels      ? add_labels(reader, batch, steps)
                                              : keep_fields(reader, batch, steps);
}
