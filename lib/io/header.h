/* The header finder: reads the head of a text file, and tells the first data row from the titles,
 * comments and header above it. A doubtful line is judged by a fixed number of the rows after it,
 * which are waited for, so the answer does not depend on how the bytes arrive. */
#pragma once

#include "lib/io/shape.h"
#include "lib/io/table.h"

enum { GP_MAX_TITLES = 100 };

struct gp_head_line {
    char *text; /* a copy, which `shape` points into */
    struct gp_shape shape;
    size_t offset;   /* in the table's pending text */
    uint64_t number; /* 0 if there is no such line */
};

/* Set `table`; the rest starts as zeros. */
struct gp_head {
    struct gp_table *table;
    struct gp_head_line titles[GP_MAX_TITLES]; /* the last may be the header */
    size_t title_count;
    /* The text of the comments that show the wanted names, or else of the last one. */
    struct gp_head_line comments[GP_MAX_TITLES];
    size_t comment_count;
    struct gp_head_line commented_row; /* the last comment that may be a data row */
    struct gp_head_line data;
    const struct gp_head_line *header; /* among the titles or the comments; null if none */
    struct gp_columns columns;
    bool header_misfits;   /* it has more or fewer fields than the first row of symbols */
    bool header_is_stated; /* by --has-header or by its label, and so needs no note */
    uint64_t names_line;   /* the first that shows the wanted names; 0 if none */
    size_t whole_lines;    /* the length of the pending text up to its last line end */
    bool ended;
    int peek_status; /* a failure to read ahead */
};

/* Finds `data`. Free the head even if this fails. */
int gp_head_read(struct gp_head *head);
void gp_head_free(struct gp_head *head);

/* Finds `header`, and from it the names of `columns`, whose count is the first row's so far. */
int gp_head_name_columns(struct gp_head *head);

/* Fails, saying that the first data row does not fit this header. */
int gp_head_refuse_header(const struct gp_head *head, const struct gp_head_line *line);

/* Null if there is none. */
const struct gp_head_line *gp_head_last_title(const struct gp_head *head);

/* A place among the rows after `data`. All zeros is their start. */
struct gp_peek {
    size_t count;
    size_t offset;
    struct gp_shape row; /* valid until the head reads on */
};

/* Waits for the next row that is not blank or a comment. False after `most` rows, at the end, or on
 * setting `peek_status`. */
bool gp_head_peek(struct gp_head *head, struct gp_peek *peek, size_t most);
