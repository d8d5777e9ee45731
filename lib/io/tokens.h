/* The tokenizer of free-form files, such as models and restarts. Blanks part the words, a word that
 * starts with # starts a comment, and a word in double quotes may hold anything, with its own
 * quotes doubled. Failures name the file and the line. */
#pragma once

#include "lib/io/lines.h"

struct gp_tokens {
    struct gp_lines lines;
    char *rest;       /* the unread part of the line; null at the end of the file */
    const char *word; /* the last one read, not terminated; null if there was none */
    size_t length;
    /* Optional, for formats that keep data in comments. It sees each new line, and may move `rest`
     * or set `paused`, which ends the words until it is cleared. */
    void (*on_line)(struct gp_tokens *tokens);
    bool paused;
};

/* Close them even if this fails. */
int gp_tokens_open(struct gp_tokens *tokens, const char *path);
void gp_tokens_close(struct gp_tokens *tokens);

/* Moves `rest` to the start of the next word, on this line or a later one. */
int gp_tokens_seek(struct gp_tokens *tokens);

/* Reads the next word, from any line or from the current line alone. A format of one statement a
 * line takes the first word by the one, and the others by the other. */
int gp_tokens_next(struct gp_tokens *tokens);
int gp_tokens_next_in_line(struct gp_tokens *tokens);

/* Fails with the file and the current line before the message. */
int gp_tokens_fail(const struct gp_tokens *tokens, const char *format, ...) GP_PRINTF(2);

/* Each reads the next word, which must be of that kind. `name` is for the message, and the bounds
 * are inclusive. */
int gp_tokens_read_real(struct gp_tokens *tokens, const char *name, double lowest, double highest,
                        double *value);
int gp_tokens_read_count(struct gp_tokens *tokens, const char *name, uint64_t lowest,
                         uint64_t highest, uint64_t *count);
int gp_tokens_read_int(struct gp_tokens *tokens, const char *name, int lowest, int highest,
                       int *value);
int gp_tokens_read_keyword(struct gp_tokens *tokens, const char *keyword);

/* Whether the last word is `text`, in any case. */
bool gp_tokens_word_is(const struct gp_tokens *tokens, const char *text);
