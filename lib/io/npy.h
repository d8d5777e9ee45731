/* The header of numpy's .npy format, versions 1 to 3. */
#pragma once

#include "lib/io/source.h"
#include "lib/io/types.h"

#include <stdint.h>

#define GP_NPY_MAGIC "\x93NUMPY"

enum { GP_NPY_MAGIC_SIZE = 6, GP_NPY_WRITTEN_SIZE = 128 };

struct gp_npy_header {
    struct gp_type type;
    bool big_endian;
    bool fortran_order;
    uint64_t rows;
    uint64_t columns;
};

/* Leaves the source at the first value. */
int gp_npy_read_header(struct gp_source *source, struct gp_npy_header *header);

/* One column makes an array of one dimension. */
void gp_npy_write_header(const struct gp_npy_header *header, char text[GP_NPY_WRITTEN_SIZE]);
