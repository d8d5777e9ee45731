/* The head of a text file: finds the first data row among titles, comments and a header. */
#ifndef GP_IO_HEADER_H
#define GP_IO_HEADER_H

#include "lib/io/shape.h"
#include "lib/io/table.h"

enum { GP_MAX_TITLES = 100 };

/* A line of the head, by its place in the table's pending text, which may move as it grows. */
struct gp_head_line {
    size_t offset;
    size_t length;
    uint64_t number;
    char delimiter;
};

struct gp_head {
    struct gp_table *table;
    const struct gp_column_spec *spec;
    struct gp_head_line titles[GP_MAX_TITLES]; /* the last may be a header */
    size_t title_count;
    struct gp_head_line comment; /* the text after the # of the last one; number 0 if none */
    struct gp_head_line data;    /* likewise */
    uint64_t names_line;         /* the first that shows the wished names; 0 if none */
    size_t whole_lines;          /* the length of the pending text up to its last line end */
};

/* Reads no further than the first data row, and what has already arrived. */
int gp_head_read(struct gp_head *head);

/* Null if there is none. */
const struct gp_head_line *gp_head_last_title(const struct gp_head *head);

struct gp_shape gp_head_survey(const struct gp_head *head, const struct gp_head_line *line);

/* Surveys up to `most` of the records that have already arrived after `line`. */
size_t gp_head_look_ahead(const struct gp_head *head, const struct gp_head_line *line,
                          struct gp_shape *shapes, size_t most);

#endif
