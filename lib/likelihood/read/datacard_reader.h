/* What the parts of the datacard reader share: datacard.c reads the lines down to `rate`, and
 * datacard_nuisances.c those below it. What a card calls a bin is a channel of one bin. */
#pragma once

#include "lib/base/text.h"
#include "lib/likelihood/read/datacard.h"

/* One process in one bin. */
struct gp_datacard_column {
    uint32_t bin;
    uint32_t process;
    size_t next_in_bin; /* a column's index plus 1, or 0 after the bin's last */
    bool is_signal;
    bool has_gamma; /* a gmN line has replaced the rate */
    double rate;
    struct gp_modifier *factors;
    size_t factor_count;
    size_t factor_capacity;
};

/* imax, jmax or kmax. */
struct gp_datacard_count {
    uint64_t line; /* 0 if the count is absent or * */
    uint64_t value;
};

struct gp_datacard_reader {
    struct gp_lines *file;
    struct gp_likelihood *model;
    struct gp_strings words; /* of the current line */

    struct gp_datacard_count declared[3];
    struct gp_keys bin_line; /* the distinct names in the last `bin` line */
    size_t observed_count;
    struct gp_keys process_names;
    bool has_process_numbers;
    bool has_rates;

    struct gp_datacard_column *columns;
    size_t column_count;
    size_t *first_in_bin;  /* for each bin, as `next_in_bin` */
    size_t factor_count;   /* of all the columns */
    size_t nuisance_count; /* as kmax counts them */
    struct gp_keys rate_parameter_names;
};

/* Reads a line below `rate`. As for all the lines, the caller adds the location to a failure. */
int gp_datacard_read_nuisance(struct gp_datacard_reader *reader);

/* `noun` says what the number is, for the message. */
int gp_datacard_parse_number(const char *word, const char *noun, double *number);
