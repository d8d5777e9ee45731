/* Allocation that checks for overflow and fails with a message. Release with free(). */
#pragma once

#include "lib/base/status.h"

#include <stdlib.h>

/* Sets `pointer` to `count` zeroed elements. */
#define GP_ALLOCATE(pointer, count)                                                                \
    (((pointer) = gp_allocate((count), sizeof *(pointer))) ? GP_OK : GP_FAILED)

/* Grows the array `pointer` of `capacity` elements to hold `needed`. New ones are not zeroed. */
#define GP_RESERVE(pointer, capacity, needed)                                                      \
    (((pointer) = gp_grow((pointer), &(capacity), (needed), sizeof *(pointer))) &&                 \
             (capacity) >= (needed)                                                                \
         ? GP_OK                                                                                   \
         : GP_FAILED)

/* For a pointer that is GP_SCOPED. */
void gp_free_pointer(void *address);

/* Null on failure, with the message set. */
void *gp_allocate(size_t count, size_t size);

/* On failure returns `array` with `capacity` unchanged, and the message set. */
void *gp_grow(void *array, size_t *capacity, size_t needed, size_t size);

/* A NUL-terminated copy of `length` bytes. */
int gp_copy_text(char **copy, const char *text, size_t length);
