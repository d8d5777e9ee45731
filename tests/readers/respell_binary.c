/* Writes a clean table of small whole numbers as raw rows or as .npy, in any type and order. */
#include "tests/readers/readers.h"

#include <stdlib.h>
#include <string.h>

static void append_value(struct gp_buffer *file, double value, struct gp_type type, bool big_endian)
{
    uint64_t stored = (uint64_t)value;
    if (type.kind == 'f') {
        const float single = (float)value;
        memcpy(&stored, type.size == 8 ? (const void *)&value : &single, (size_t)type.size);
    }
    for (int byte = 0; byte < type.size; byte++) {
        gp_buffer_append(file, (const char *)&stored + (big_endian ? type.size - 1 - byte : byte),
                         1);
    }
}

struct layout {
    struct gp_type type;
    bool big_endian;
    bool column_major;
};

static void append_npy_header(struct gp_buffer *file, const struct sample *sample,
                              struct layout layout, struct choices *choices)
{
    struct gp_buffer header = {0};
    gp_buffer_print(&header, "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': (%zu,",
                    layout.big_endian ? '>' : '<', layout.type.kind, layout.type.size,
                    layout.column_major ? "True" : "False", sample->rows);
    if (sample->width > 1 || one_in(choices, 2)) {
        gp_buffer_print(&header, " %zu", sample->width);
    }
    gp_buffer_print(&header, "), }%*s\n", (int)choose(choices, 64), "");
    const char version = (char)(1 + choose(choices, 3));
    gp_buffer_print(file, "\x93NUMPY%c%c", version, 0);
    gp_buffer_append(file, &header.length, version == 1 ? 2 : 4);
    gp_buffer_append(file, header.bytes, header.length);
    gp_buffer_free(&header);
}

void respell_binary(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    static const struct gp_type types[] = {{'f', 8}, {'f', 4}, {'i', 8},
                                           {'i', 4}, {'u', 4}, {'u', 1}};
    struct layout layout = {.type = CHOOSE_FROM(choices, types)};
    sample->options = (struct gp_input_options){0};
    if (one_in(choices, 2)) {
        layout.big_endian = one_in(choices, 3);
        layout.column_major = one_in(choices, 3);
        append_npy_header(file, sample, layout, choices);
    } else {
        sample->options.raw = layout.type;
        sample->options.raw_columns = sample->width;
    }
    const size_t count = sample->rows * sample->width;
    double *values = calloc(count, sizeof *values);
    char *next = sample->data.bytes;
    for (size_t index = 0; index < count; index++) {
        const size_t transposed = index % sample->width * sample->rows + index / sample->width;
        values[layout.column_major ? transposed : index] = strtod(next, &next);
    }
    for (size_t index = 0; index < count; index++) {
        append_value(file, values[index], layout.type, layout.big_endian);
    }
    free(values);
}
