/* The shape of one record under some delimiter: how many fields it has, and of what kinds. Shapes
 * are the evidence for a file's delimiter and header. */
#pragma once

#include "lib/io/fields.h"
#include "lib/io/selection.h"

struct gp_shape {
    const struct gp_column_spec *spec;
    struct gp_dialect dialect;
    const char *start;
    const char *end; /* of the record */
    size_t lines;
    bool unclosed;        /* a quote is still open at the end of the text */
    bool may_be_unclosed; /* of a guess: under this delimiter or another */
    size_t fields;
    size_t filled;                 /* the fields up to the last that is not empty */
    size_t kinds[GP_FIELD_KINDS];  /* in a table of symbols, the known ones count as numbers */
    size_t chosen[GP_FIELD_KINDS]; /* the same, in the columns to be read as values */
    bool has_names;                /* columns are chosen by name, and each name is a field */
};

static inline size_t gp_count_text(const size_t kinds[GP_FIELD_KINDS])
{
    return kinds[GP_FIELD_WORD] + kinds[GP_FIELD_MALFORMED];
}

/* Among words, None may be one more. */
static inline bool gp_has_values(const size_t kinds[GP_FIELD_KINDS])
{
    return kinds[GP_FIELD_NUMBER] + kinds[GP_FIELD_MISSING] > 0 ||
           (kinds[GP_FIELD_MISSING_OR_WORD] > 0 && kinds[GP_FIELD_WORD] == 0);
}

static inline struct gp_cursor gp_shape_fields(const struct gp_shape *shape)
{
    return gp_record_start(shape->start, shape->end, &shape->dialect);
}

/* The shape of the record at `start`, in text that goes on to `end`. */
struct gp_shape gp_shape_of(const char *start, const char *end, struct gp_dialect dialect,
                            const struct gp_column_spec *spec);

/* The same, under the delimiter that suits the record best. `header` may be null. */
struct gp_shape gp_shape_guess(const char *start, const char *end, const struct gp_shape *header,
                               const struct gp_column_spec *spec);

/* The same record under another delimiter. */
struct gp_shape gp_reshape(const struct gp_shape *shape, char delimiter);

/* The same record under `delimiter`, or else the first other one, that shows any names wanted and
 * gives `columns` fields. 0 is any number. */
struct gp_shape gp_shape_as_header(const struct gp_shape *shape, char delimiter, size_t columns);

/* A comment line as a row, if it may be one whose first field starts with the comment character,
 * such as "#ff0000,100". Any other has no fields. */
struct gp_shape gp_shape_of_comment(const char *start, const char *end, struct gp_dialect dialect,
                                    const struct gp_column_spec *spec);

/* Fails if the first line of the text starts a JSON document, whose commas would part columns. */
int gp_refuse_json(const char *line);
