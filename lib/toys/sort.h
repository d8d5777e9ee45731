/* Sorting the values of toys. */
#ifndef GP_TOYS_SORT_H
#define GP_TOYS_SORT_H

#include <stddef.h>

/* Rising. There is no NaN. It takes as much memory again. */
int gp_sort_doubles(double *values, size_t count);

#endif
