/* Turns text as Windows and old Macs save it into UTF-8 with LF. */
#pragma once

#include "lib/base/buffer.h"

enum gp_encoding { GP_UTF8, GP_UTF16_LITTLE, GP_UTF16_BIG };

/* Moves every whole character of `input` to `output`. A lone surrogate becomes U+FFFD. */
void gp_decode_utf16(enum gp_encoding encoding, struct gp_buffer *input, struct gp_buffer *output);

/* Changes CRLF and CR to LF in place and returns the new length, which was not 0. `last_byte`
 * carries a CRLF that two calls share. */
size_t gp_unify_line_ends(char *text, size_t length, char *last_byte);
