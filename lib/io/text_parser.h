/* The parsing of one chunk of text. The general path, a record at a time, defines what is right;
 * the fast path takes a block of plain lines at once, and hands it any that it is unsure of. */
#pragma once

#include "lib/io/table.h"

struct gp_parser {
    const struct gp_table *table;
    struct gp_chunk *chunk;
    const char *at;
    const char *end;
    bool after_blank;
};

/* Both pass at least one record. A failure is in the line after the chunk's `lines`. The general
 * path needs room in the chunk for one more row. */
int gp_parse_record(struct gp_parser *parser);
int gp_parse_block(struct gp_parser *parser);
