/* Small helpers for text: a list of strings, a choice among words, and a checksum. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The strings are borrowed. All zeros is an empty list. */
struct gp_strings {
    const char **items;
    size_t count;
    size_t capacity;
};

int gp_strings_add(struct gp_strings *strings, const char *text);

/* The index of `text` among the words of `choices`, "one|two|three". Fails with GP_USAGE. */
int gp_parse_choice(const char *choices, const char *text, int *index);

/* A running CRC-32. Start from 0. */
uint32_t gp_digest(uint32_t digest, const void *bytes, size_t length);
