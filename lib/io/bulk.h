/* SIMD kernels for text: finding the fields of many lines, and converting many numbers. Both know
 * only the plainest forms, and say where they met another. */
#pragma once

#include "kernels/common/portable.h"

/* The kernels read this far before the end of a field, and this far past the end of the text. They
 * write up to GP_BULK_SLACK elements past what they report. */
enum { GP_BULK_LEAD = 32, GP_BULK_SLACK = 64 };

/* Offsets count from the start of the text. */
struct gp_split {
    size_t lines;
    int32_t *line_ends;   /* the offset of each LF */
    int32_t *field_count; /* through each line */
    int32_t *befores;     /* the offset before each field; only for blanks */
    int32_t *ends;        /* the offset after each */
};

/* Each field lies strictly between its two offsets. */
struct gp_spans {
    const char *text;
    const int32_t *befores;
    const int32_t *ends;
    size_t count;
};

struct gp_converted {
    bool any_rejected; /* a field was not plain, and its value is NaN */
    bool any_point;    /* in a field that was not rejected */
};

struct gp_bulk_kernels {
    /* Splits whole lines, up to the first that may have a comment, a quote within a field, or a
     * line end within quotes. With LF for the delimiter it fills `line_ends` alone, and looks for
     * no such line. Each array has room for an element for each byte. */
    void (*split)(const char *text, size_t length, char delimiter, char comment,
                  struct gp_split *split);
    /* How far into whole lines each is sure to be one record. */
    size_t (*plain_length)(const char *text, size_t length, char delimiter);
    /* Copies text without the CR of each CRLF, until a lone CR or the end is near. It moves both
     * pointers on; `to` may be `from`, or before it. */
    void (*drop_carriage_returns)(char **to, const char **from, const char *end);
    /* Correctly rounded, for [sign]digits[POINTdigits][e sign dd] with up to 23 digits. */
    struct gp_converted (*convert)(struct gp_spans spans, char point, double *values);
};

GP_SIMD_DECLARE(struct gp_bulk_kernels, gp_bulk_kernels);
