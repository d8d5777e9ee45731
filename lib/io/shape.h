/* What one record of text looks like, before a file's layout is known. */
#ifndef GP_IO_SHAPE_H
#define GP_IO_SHAPE_H

#include "lib/io/fields.h"
#include "lib/io/selection.h"

enum gp_field_kind {
    GP_FIELD_NUMBER,
    GP_FIELD_EMPTY,
    GP_FIELD_MISSING,
    GP_FIELD_DAMAGED, /* text that starts as a number does, such as 1.2.3 */
    GP_FIELD_WORD,
    GP_FIELD_KINDS
};

/* A number may have either decimal mark. */
enum gp_field_kind gp_field_kind(const struct gp_field *field);

/* Whether a number with a comma could as well be a whole one in thousands, as 1,500 could. */
bool gp_could_be_thousands(const char *text, size_t length);

struct gp_shape {
    const char *start;
    const char *end; /* of the record */
    char delimiter;
    size_t lines;
    bool unclosed;
    size_t fields;
    size_t filled; /* up to the last one that is not empty */
    size_t kinds[GP_FIELD_KINDS];
    size_t chosen[GP_FIELD_KINDS]; /* among those that the spec read as numbers */
    bool has_names;                /* every name that the spec hold is a field */
};

static inline size_t gp_shape_text_count(const struct gp_shape *shape)
{
    return shape->kinds[GP_FIELD_WORD] + shape->kinds[GP_FIELD_DAMAGED];
}

struct gp_shape gp_shape_of(const char *start, const char *text_end, char delimiter,
                            const struct gp_column_spec *spec);

/* The same, under the delimiter that suits the record best. `header` is the record before it, if
 * there was one. */
struct gp_shape gp_shape_guess(const char *start, const char *text_end,
                               const struct gp_shape *header, const struct gp_column_spec *spec);

/* The same, under the first delimiter that shows the wished names, or else `columns` fields. */
struct gp_shape gp_shape_as_header(const char *start, const char *text_end, char delimiter,
                                   size_t columns, const struct gp_column_spec *spec);

/* Names the columns from `first` on after the header's fields. Free the names even if this fails.
 */
int gp_shape_copy_names(const struct gp_shape *header, size_t first, struct gp_columns *columns);
void gp_shape_free_names(struct gp_columns *columns);

#endif
