/* Which of a file's columns a request wants. */
#ifndef GP_IO_SELECTION_H
#define GP_IO_SELECTION_H

#include "lib/io/reader.h"

#define GP_TO_LAST_COLUMN SIZE_MAX

/* A name, or the columns from `first` to `last`, counted from 0. */
struct gp_selector {
    struct gp_text name; /* null bytes for numbers */
    size_t first;
    size_t last;
};

/* A request's columns, parsed: those of -c, then the extras, then the key. */
struct gp_column_spec {
    const struct gp_read_request *request;
    struct gp_selector *selectors;
    size_t count;
    size_t main_count;
    bool by_name;
    size_t columns_needed; /* by the numbers among them */
};

int gp_column_spec_parse(struct gp_column_spec *spec, const struct gp_read_request *request);
void gp_column_spec_free(struct gp_column_spec *spec);

/* What is known of a file's columns. */
struct gp_columns {
    size_t count;
    char **names;           /* null without a header */
    const bool *holds_text; /* in the first data row; null if none does */
};

#define GP_NO_KEY SIZE_MAX

struct gp_selection {
    size_t *columns; /* the main ones, then the extras */
    char **names;
    size_t width;
    size_t main_width;
    size_t key;
    char *key_name;
    bool by_name;
    bool has_header;
};

/* The message of a failure lacks the file's name. */
int gp_select_columns(struct gp_selection *selection, const struct gp_column_spec *spec,
                      const struct gp_columns *columns);
void gp_selection_free(struct gp_selection *selection);

#endif
