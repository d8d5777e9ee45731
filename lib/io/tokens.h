/* The melt's files as words, whatever their line breaks. Comments are skipped up to the line that
 * opens a restart's trailer; within that, the # of each line is. */
#ifndef GP_IO_TOKENS_H
#define GP_IO_TOKENS_H

#include "lib/io/lines.h"

#define GP_MELT_TRAILER "# gptools-melt"

/* A line of the trailer. Its second # makes it a comment to a reader that does not know it. */
#define GP_MELT_WIDENED "## float 64"

struct gp_tokens {
    struct gp_lines lines;
    const char *rest; /* of the line */
    bool at_trailer;  /* the words before it have run out */
    bool in_trailer;
    bool saw_widened; /* the line GP_MELT_WIDENED */
    const char *word; /* null at the end */
    size_t length;
};

/* Close them even if this fails. */
int gp_tokens_open(struct gp_tokens *words, const char *path);
void gp_tokens_close(struct gp_tokens *words);

int gp_tokens_next(struct gp_tokens *words);

/* Fails with the place of the last word before the message. */
int gp_tokens_fail(const struct gp_tokens *words, const char *format, ...) GP_PRINTF(2);

/* The next word must be such. `name` is for the message, and bounds are inclusive. */
int gp_tokens_read_real(struct gp_tokens *words, const char *name, double lowest, double highest,
                        double *value);
int gp_tokens_read_count(struct gp_tokens *words, const char *name, uint64_t lowest,
                         uint64_t highest, uint64_t *count);
int gp_tokens_read_int(struct gp_tokens *words, const char *name, int lowest, int highest,
                       int *value);
int gp_tokens_read_keyword(struct gp_tokens *words, const char *keyword);

/* Whether the last word is that one. */
bool gp_tokens_word_is(const struct gp_tokens *words, const char *text);

#endif
