/* The reader joined to the writer: copies the chosen columns, so that tests see what was read. */
#include "lib/base/memory.h"
#include "lib/cli/tool.h"

static struct {
    const char *key;
    struct gp_strings more_keys;
    struct gp_strings extras;
    bool numeric;
    bool places;
} settings;

static const struct gp_option options[] = {
    {'g', "key", "COL", "print this column first, as text", .parse = gp_option_string,
     .target = &settings.key},
    {'t', "text", "COL", "join this column to that of -g, after a |", .parse = gp_option_strings,
     .target = &settings.more_keys},
    {'x', "extra", "COL", "print this column last", .parse = gp_option_strings,
     .target = &settings.extras},
    {0, "numeric", NULL, "leave out columns of text", .parse = gp_option_flag,
     .target = &settings.numeric},
    {0, "places", NULL, "print each row's place first", .parse = gp_option_flag,
     .target = &settings.places},
};

struct copier {
    const struct gp_command *command;
    struct gp_writer writer;
    struct gp_column *columns;
    union gp_cell *cells;
    struct gp_buffer label;
};

static int open_writer(struct copier *copier, const struct gp_batch *batch)
{
    const size_t labels = settings.key || settings.places;
    GP_TRY(GP_ALLOCATE(copier->columns, batch->width + 1));
    GP_TRY(GP_ALLOCATE(copier->cells, batch->width + 1));
    copier->columns[0] = (struct gp_column){settings.key ? batch->key_name : "place", GP_TEXT};
    for (size_t column = 0; column < batch->width; column++) {
        copier->columns[labels + column] = (struct gp_column){batch->names[column], GP_REAL};
    }
    return gp_writer_open(&copier->writer, &copier->command->common.output, copier->columns,
                          labels + batch->width, GP_UNKNOWN_ROWS);
}

static int copy_labelled_row(struct copier *copier, const struct gp_batch *batch, size_t row)
{
    copier->label.length = 0;
    for (size_t index = 0; index < batch->key_width; index++) {
        const struct gp_text key = batch->keys[row * batch->key_width + index];
        gp_buffer_append(&copier->label, "|", index > 0);
        gp_buffer_append(&copier->label, key.bytes, key.length);
    }
    if (!settings.key) {
        gp_buffer_print(&copier->label, "%s%s", gp_batch_place(batch, row, GP_WHOLE_ROW).text,
                        batch->origins && batch->origins[row].after_blank ? "+" : "");
    }
    GP_TRY(copier->label.status);
    copier->cells[0].text = copier->label.bytes;
    for (size_t column = 0; column < batch->width; column++) {
        copier->cells[column + 1].real = batch->values[row * batch->width + column];
    }
    return gp_writer_row(&copier->writer, copier->cells);
}

static int copy_batch(void *context, const struct gp_batch *batch)
{
    struct copier *copier = context;
    if (!copier->columns) {
        GP_TRY(open_writer(copier, batch));
    }
    if (!settings.key && !settings.places) {
        return gp_writer_rows(&copier->writer, batch->values, batch->rows);
    }
    for (size_t row = 0; row < batch->rows; row++) {
        GP_TRY(copy_labelled_row(copier, batch, row));
    }
    return gp_writer_flush(&copier->writer);
}

static int run(const struct gp_command *command)
{
    struct copier copier = {.command = command};
    struct gp_read_request request = gp_main_input(&command->common);
    request.key = settings.key;
    request.more_keys = settings.more_keys.items;
    request.more_key_count = settings.more_keys.count;
    request.extras = settings.extras.items;
    request.extra_count = settings.extras.count;
    request.default_columns = settings.numeric ? GP_NUMERIC_COLUMNS : GP_ALL_COLUMNS;
    const int status = gp_read_batches(&request, copy_batch, &copier);
    free(copier.columns);
    free(copier.cells);
    gp_buffer_free(&copier.label);
    return gp_writer_close(&copier.writer, status);
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {"columns",
                                        "usage: columns [FILE]...\n",
                                        "",
                                        options,
                                        GP_COUNT_OF(options),
                                        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT |
                                            GP_OFFERS_DIGITS,
                                        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
