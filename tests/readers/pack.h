/* Writes gzip for the tests. */
#pragma once

#include "lib/base/buffer.h"
#include "tests/readers/choices.h"

/* Appends one member, with any of the header's optional fields. */
void pack_member(struct gp_buffer *packed, const char *bytes, size_t length,
                 struct choices *choices);

/* Appends BGZF, in blocks of up to `largest` bytes and some empty ones. */
void pack_bgzf(struct gp_buffer *packed, const char *bytes, size_t length, size_t largest,
               struct choices *choices);
