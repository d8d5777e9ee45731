/* The types of binary values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "gptools needs a little-endian processor"
#endif

/* As numpy has it: kind 'f', 'i' or 'u', and a size in bytes. Size 0 stands for text. */
struct gp_type {
    char kind;
    int size;
};
