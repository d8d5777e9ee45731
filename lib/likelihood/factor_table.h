/* The tables of --bkg-syst and --sig-syst: a row for each bin, and a column of factors for each
 * nuisance. */
#pragma once

#include "lib/base/keys.h"
#include "lib/io/reader.h"

struct gp_factor_table {
    double *log_factors; /* row by row */
    size_t rows;
    size_t columns;
    struct gp_keys names; /* one for each column, or none if any is missing or repeated */
    struct gp_place end;
};

/* Leaves out leading columns that only number or label the rows. The table starts as zeros; free
 * its factors and names even on failure. */
int gp_factor_table_read(struct gp_factor_table *table, const char *path);

/* Puts the signal's columns in the order of the background's, if both have the same names. */
int gp_factor_table_pair(const struct gp_factor_table *background, struct gp_factor_table *signal);
