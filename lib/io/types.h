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

#define GP_RAW_TYPE_NAMES "f64, f32, i64, i32, u32, u8"

/* One of GP_RAW_TYPE_NAMES. */
bool gp_type_parse(const char *name, size_t length, struct gp_type *type);
