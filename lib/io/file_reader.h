/* The batches of one of a reader's files. Not for use outside lib/io. */
#pragma once

#include "lib/io/table.h"

#include <pthread.h>
#include <stdatomic.h>

/* What all the files of a reader share. */
struct gp_reading {
    struct gp_read_request request;
    struct gp_column_spec spec;

    /* Of the first file with data: it names the columns for all. */
    struct gp_selection first_selection;
    const char *first_name;

    /* A call of the absorber holds its worker's lock, and the caller with a batch holds them all.
     */
    atomic_bool may_absorb;
    int absorber_count;
    pthread_mutex_t absorbers[GP_MAX_ABSORBERS];
    _Atomic uint64_t rows;
};

/* To start one, set `reading`. */
struct gp_file_reader {
    struct gp_table table; /* first, so that the stages of a format can take this for it */
    struct gp_reading *reading;
    struct gp_pipeline *pipeline; /* null before the file is opened, and after its end */
    bool is_serial;               /* as gp_source_is_serial says */
    struct gp_batch columns;      /* what every batch has in common */
    struct gp_batch batch;
    const struct gp_chunk *chunk; /* the one that `batch` points into */
    uint64_t next_line;
    bool after_blank;
    bool has_given_rows;
};

/* A file without data has ended at once. Close it even if this fails. */
int gp_file_reader_open(struct gp_file_reader *file, const char *path);

/* Moves on by one chunk, or closes the file at its end. `batch` has no rows then, or if the chunk
 * had none, or was absorbed. */
int gp_file_reader_advance(struct gp_file_reader *file);

/* May be called again. */
void gp_file_reader_close(struct gp_file_reader *file);
