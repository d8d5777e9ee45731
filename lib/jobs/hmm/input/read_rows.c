/* Observations as rows of numbers, text or binary, by way of the column reader. */
#include "lib/base/numbers/format.h"
#include "lib/jobs/hmm/input/steps.h"

static int check_width(struct gp_hmm_reading *reading, const struct gp_batch *batch)
{
    struct gp_hmm_data *data = reading->data;
    const bool row_is_sequence = reading->options->split == GP_HMM_SPLIT_LINE;
    if (data->width == 0) {
        data->width = row_is_sequence ? 1 : batch->width;
    }
    if (batch->width > 0 &&
        (row_is_sequence ? batch->width % data->width == 0 : batch->width == data->width)) {
        return GP_OK;
    }
    return GP_FAIL(
        "%s: the model takes %zu number%s a step, but the row has %zu; see -c, -g and --split line",
        gp_batch_place(batch, 0, GP_WHOLE_ROW).text, data->width, gp_plural(data->width),
        batch->width);
}

/* On failure, `column` is that of the value at fault. */
static int add_symbols(struct gp_hmm_reading *reading, const double *values, size_t count,
                       size_t *column)
{
    struct gp_hmm_data *data = reading->data;
    const double most = data->has_symbols ? (double)reading->model->size : 0;
    for (size_t index = 0; index < count; index++) {
        const double value = values[index];
        if (value >= 1 && value <= most && value == (int)value) {
            data->symbols[data->length++] = (uint8_t)((int)value - 1);
            continue;
        }
        int symbol = 0;
        *column = index;
        GP_TRY(gp_hmm_symbol_of_number(&reading->symbols, value, &symbol));
        const struct gp_shown shown =
            symbol == GP_HMM_UNKNOWN ? gp_show(value) : (struct gp_shown){""};
        GP_TRY(gp_hmm_reading_symbol(reading, symbol, shown.text, strlen(shown.text)));
    }
    return GP_OK;
}

static int add_values(struct gp_hmm_reading *reading, const double *values, size_t count,
                      size_t *column)
{
    struct gp_hmm_data *data = reading->data;
    for (size_t first = 0; first < count; first += data->width) {
        if (gp_hmm_reading_check(reading, values + first, column) != GP_OK) {
            *column += first;
            return GP_FAILED;
        }
        memcpy(data->values + data->length++ * data->width, values + first,
               data->width * sizeof *values);
    }
    return GP_OK;
}

static int add_batch(struct gp_hmm_reading *reading, const struct gp_batch *batch)
{
    const bool has_symbols = reading->model->emission == GP_HMM_CATEGORICAL;
    const bool splits = batch->keys || reading->options->split != GP_HMM_SPLIT_NONE;
    const size_t rows = splits ? 1 : batch->rows;
    GP_TRY(check_width(reading, batch));
    GP_TRY(gp_hmm_data_reserve(reading->data, batch->rows * batch->width / reading->data->width));
    for (size_t row = 0; row < batch->rows; row += rows) {
        size_t at = 0;
        if (gp_hmm_reading_row(reading, batch->keys ? &batch->keys[row] : NULL,
                               batch->origins && batch->origins[row].after_blank) != GP_OK) {
            return GP_FAIL("%s: %s", gp_batch_place(batch, row, GP_WHOLE_ROW).text, gp_message());
        }
        if ((has_symbols ? add_symbols : add_values)(reading, batch->values + row * batch->width,
                                                     rows * batch->width, &at) != GP_OK) {
            return GP_FAIL("%s: %s",
                           gp_batch_place(batch, row + at / batch->width, at % batch->width).text,
                           gp_message());
        }
    }
    reading->data->is_open &= reading->options->split != GP_HMM_SPLIT_LINE;
    return GP_OK;
}

static int add_batches(struct gp_hmm_reading *reading, struct gp_reader *reader)
{
    const struct gp_hmm_data *data = reading->data;
    const double steps_before = (double)(data->dropped + data->length);
    const struct gp_batch *batch = NULL;
    GP_TRY(gp_reader_next(reader, &batch));
    while (batch) {
        GP_TRY(add_batch(reading, batch));
        reading->sink->steps_hint = batch->rows_hint ? steps_before + (double)batch->rows_hint *
                                                                          (double)batch->width /
                                                                          (double)data->width
                                                     : 0;
        GP_TRY(gp_hmm_reading_offer(
            reading,
            reading->is_stream && !gp_reader_has_more(reader, GP_HMM_PAUSE_MILLISECONDS / 1e3)));
        GP_TRY(gp_reader_next(reader, &batch));
    }
    return GP_OK;
}

int gp_hmm_read_rows(struct gp_hmm_reading *reading, const char *path)
{
    struct gp_read_request request = reading->options->request;
    struct gp_reader *reader = NULL;
    request.paths = &path;
    request.path_count = 1;
    request.source = &reading->source;
    request.default_columns = GP_ALL_COLUMNS;
    int status = gp_reader_open(&reader, &request);
    if (status == GP_OK) {
        status = add_batches(reading, reader);
    }
    gp_reader_close(reader);
    return status;
}
