#include "lib/jobs/hmm/input/data.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"

enum { LARGE_ARRAY = 1 << 23 };

int gp_hmm_data_begin(struct gp_hmm_data *data, const char *file, const char *name, size_t length)
{
    char ordinal[GP_NUMBER_SIZE];
    GP_TRY(GP_RESERVE(data->sequences, data->sequence_capacity, data->count + 1));
    data->sequences[data->count++] = (struct gp_hmm_sequence){
        .first = data->length, .ordinal = ++data->begun, .name = data->names.length, .file = file};
    data->is_open = true;
    data->has_names |= name != NULL;
    if (!name) {
        name = ordinal;
        length = (size_t)(gp_format_count(ordinal, data->begun) - ordinal);
    }
    gp_buffer_append(&data->names, name, length);
    gp_buffer_append(&data->names, "", 1);
    return data->names.status;
}

int gp_hmm_data_reserve(struct gp_hmm_data *data, size_t more)
{
    size_t needed = (data->length + more) * data->width;
    if (needed <= data->capacity) {
        return GP_OK;
    }
    /* Pages cost nothing until touched, and a large array gets huge ones. */
    needed = needed > LARGE_ARRAY / 64 && needed < LARGE_ARRAY ? LARGE_ARRAY : needed;
    return data->has_symbols ? GP_RESERVE(data->symbols, data->capacity, needed)
                             : GP_RESERVE(data->values, data->capacity, needed);
}

int gp_hmm_data_widen(struct gp_hmm_data *data, uint8_t missing)
{
    GP_TRY(GP_ALLOCATE(data->values, data->capacity + 1));
    for (size_t step = 0; step < data->length; step++) {
        data->values[step] = data->symbols[step] == missing ? NAN : (double)data->symbols[step];
    }
    free(data->symbols);
    data->symbols = NULL;
    data->has_symbols = false;
    return GP_OK;
}

static void drop_texts(struct gp_hmm_texts *texts, size_t steps, size_t left)
{
    const size_t bytes = left > 0 ? texts->starts[steps] : texts->fields.length;
    for (size_t step = 0; step < left; step++) {
        texts->starts[step] = texts->starts[steps + step] - bytes;
    }
    gp_buffer_consume(&texts->fields, bytes);
}

void gp_hmm_data_drop(struct gp_hmm_data *data, bool open_steps_too)
{
    const size_t steps = open_steps_too ? data->length : gp_hmm_data_ended_steps(data);
    const size_t left = data->length - steps;
    if (steps > 0 && data->has_symbols) {
        memmove(data->symbols, data->symbols + steps, left);
    } else if (steps > 0) {
        memmove(data->values, data->values + steps * data->width,
                left * data->width * sizeof(double));
    }
    if (steps > 0 && data->texts.width > 0) {
        drop_texts(&data->texts, steps, left);
    }
    if (data->is_open) {
        struct gp_hmm_sequence open = data->sequences[data->count - 1];
        gp_buffer_consume(&data->names, open.name);
        open.passed += steps - open.first;
        open.first = 0;
        open.name = 0;
        data->sequences[0] = open;
    } else {
        data->names.length = 0;
    }
    data->count = data->is_open;
    data->length = left;
    data->dropped += steps;
}

void gp_hmm_data_free(struct gp_hmm_data *data)
{
    free(data->symbols);
    free(data->values);
    free(data->sequences);
    free(data->texts.starts);
    free(data->labels);
    gp_buffer_free(&data->names);
    gp_buffer_free(&data->texts.names);
    gp_buffer_free(&data->texts.fields);
}

size_t gp_hmm_data_find(const struct gp_hmm_data *data, size_t step)
{
    size_t found = 0;
    for (size_t past = data->count; past - found > 1;) {
        const size_t middle = found + (past - found) / 2;
        if (data->sequences[middle].first <= step) {
            found = middle;
        } else {
            past = middle;
        }
    }
    return found;
}

int gp_hmm_data_impossible(const struct gp_hmm_data *data, size_t sequence)
{
    const struct gp_hmm_sequence *impossible = &data->sequences[sequence];
    return GP_FAIL(
        "%s: sequence %s is impossible under the model; gphmmfwd --filter shows from which step",
        impossible->file, gp_quote_string(data->names.bytes + impossible->name).text);
}
