/* Which of a file's columns a request wants. */
#pragma once

#include "lib/base/keys.h"
#include "lib/io/dialect.h"

#define GP_TO_LAST_COLUMN SIZE_MAX

/* A name, or the columns from `first` to `last`, counted from 0. */
struct gp_selector {
    struct gp_text name; /* null bytes for numbers */
    size_t first;
    size_t last;
    size_t ordinal; /* of the name, in the spec's `names` */
};

/* A request's columns, parsed: those of -c, then the extras, then the keys. */
struct gp_column_spec {
    const struct gp_read_request *request;
    struct gp_dialect dialect; /* as far as the options give it */
    struct gp_selector *selectors;
    size_t count;
    size_t main_count;
    size_t first_listed; /* the selectors of `key_list` */
    size_t end_listed;
    size_t list_ordinal; /* of that whole list, in `names` */
    bool by_name;
    size_t columns_needed; /* the fewest that a row must have, by the numbers among them */
    struct gp_keys names;  /* those among the selectors, in lower case */
    /* Whether the numbers make a column one of values; the last, at `columns_needed`, is for all
     * later ones too. */
    bool *is_value;
};

/* Free it even if this fails. */
int gp_column_spec_parse(struct gp_column_spec *spec, const struct gp_read_request *request);
void gp_column_spec_free(struct gp_column_spec *spec);

/* How many main columns the request names: 0 if only a file could tell. */
int gp_count_chosen_columns(const struct gp_read_request *request, size_t *count);

/* The text in lower case, in `room`. It is empty if memory has run out. */
struct gp_text gp_lower_case(struct gp_text text, struct gp_buffer *room);

/* What is known of a file's columns. */
struct gp_columns {
    size_t count;
    char **names;     /* null without a header */
    bool *holds_text; /* at the top of the data; null in binary input */
};

struct gp_selection {
    size_t *columns; /* the main ones, then the extras, then those read as text */
    char **names;
    size_t width; /* those read as numbers */
    size_t main_width;
    size_t text_width;
    size_t word_count; /* the last of those: main columns that hold words */
    bool by_name;
    bool has_header;
};

static inline size_t gp_selected(const struct gp_selection *selection)
{
    return selection->width + selection->text_width;
}

/* The message of a failure lacks the file's name. */
int gp_select_columns(struct gp_selection *selection, const struct gp_column_spec *spec,
                      const struct gp_columns *columns);
void gp_selection_free(struct gp_selection *selection);
