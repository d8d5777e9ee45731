/* The head of a table of named symbols. The column reader knows data by its numbers, which such a
 * table may lack, so here a row is known by its header's shape and by the alphabet. */
#ifndef GP_HMM_INPUT_LAYOUT_H
#define GP_HMM_INPUT_LAYOUT_H

#include "lib/io/header.h"
#include "lib/jobs/hmm/input/steps.h"

struct gp_hmm_layout {
    char delimiter; /* 0 until the first data row is found */
    size_t min_columns;
    size_t max_columns; /* empty ones at the end apart */
    size_t symbol_column;
    size_t key_column; /* or GP_NO_KEY */
};

/* A line that shows the wished names. */
struct gp_hmm_header {
    struct gp_buffer text;
    uint64_t line;
    bool is_comment;
};

/* Set `reading` and `spec`; the rest starts as zeros. */
struct gp_hmm_head {
    struct gp_hmm_reading *reading;
    const struct gp_column_spec *spec;
    struct gp_hmm_layout layout;
    struct gp_hmm_header headers[GP_MAX_TITLES];
    size_t header_count;
    size_t title_count;
    struct gp_shape title; /* the last one's shape; its text is gone */
    uint64_t fault_line;   /* of a row that is at fault unless it proves to be a title; or 0 */
    char fault[GP_MESSAGE_SIZE];
};

/* Passes over whole lines until the layout is found, leaving `at` on the first data row. */
int gp_hmm_head_read(struct gp_hmm_head *head, const char **at, const char *end);

/* The text has ended with no data row. Fails unless that makes an empty table. */
int gp_hmm_head_end(struct gp_hmm_head *head);

void gp_hmm_head_free(struct gp_hmm_head *head);

#endif
