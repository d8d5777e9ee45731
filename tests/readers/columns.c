/* The column reader: text with and without a key, and binary rows. */
#include "tests/readers/readers.h"

static void generate_rows(struct sample *sample, struct choices *choices)
{
    const bool has_missing = one_in(choices, 3);
    generate_header(sample, choices);
    for (size_t row = 0; row < sample->rows; row++) {
        for (size_t column = 1; column <= sample->width; column++) {
            const char *after = column < sample->width ? "\t" : "\n";
            if (column == sample->key_column) {
                generate_key(&sample->data, choose(choices, 24), after);
            } else if (has_missing && one_in(choices, 5)) {
                gp_buffer_print(&sample->data, "NA%s", after);
            } else {
                generate_number(&sample->data, choices, after);
            }
        }
    }
}

static void generate_table(struct sample *sample, struct choices *choices)
{
    sample->width = 1 + choose(choices, 4);
    generate_rows(sample, choices);
}

static void generate_keyed_table(struct sample *sample, struct choices *choices)
{
    sample->width = 2 + choose(choices, 3);
    sample->key_column = 1 + choose(choices, sample->width);
    sample->variant = choose(choices, 2);
    generate_rows(sample, choices);
}

/* Every raw type holds these values. */
static void generate_bytes(struct sample *sample, struct choices *choices)
{
    sample->width = 1 + choose(choices, 4);
    for (size_t index = 1; index <= sample->rows * sample->width; index++) {
        gp_buffer_print(&sample->data, "%zu%c", choose(choices, 128),
                        index % sample->width ? '\t' : '\n');
    }
}

struct printer {
    size_t key_column;
    struct gp_buffer *text;
};

static int print_batch(void *context, const struct gp_batch *batch)
{
    const struct printer *printer = context;
    const size_t width = batch->width + (printer->key_column > 0);
    const double *value = batch->values;
    for (size_t row = 0; row < batch->rows; row++) {
        for (size_t column = 1; column <= width; column++) {
            const char *after = column < width ? "\t" : "\n";
            if (column == (printer->key_column < width ? printer->key_column : width) &&
                printer->key_column > 0) {
                const struct gp_text key = batch->keys[row];
                gp_buffer_print(printer->text, "%.*s%s", (int)key.length, key.bytes, after);
            } else {
                print_value(printer->text, *value++, after);
            }
        }
    }
    return GP_OK;
}

static int read_columns(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    const char key_number[] = {(char)('0' + sample->key_column), '\0'};
    struct gp_read_request request = {.options = sample->options, .paths = &path, .path_count = 1};
    if (sample->key_column > 0) {
        request.key = sample->header.length > 0 && sample->variant ? "id" : key_number;
    }
    return gp_read_batches(&request, print_batch, &(struct printer){sample->key_column, values});
}

const struct reader table_reader = {"table", generate_table, respell_table, .read = read_columns};
const struct reader keyed_table_reader = {"keyed-table", generate_keyed_table, respell_table,
                                          .read = read_columns};
const struct reader binary_reader = {"binary", generate_bytes, respell_binary,
                                     .read = read_columns};
