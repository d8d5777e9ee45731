/* The parsers of each form of observations. Each is given the reader's `source` open. */
#pragma once

#include "lib/jobs/hmm/input/steps.h"

/* A table, of named symbols if `has_names` and else of numbers. */
int gp_hmm_read_rows(struct gp_hmm_reader *reader, const char *path, bool has_names);

/* These go on from the text that has been read. */
int gp_hmm_read_words(struct gp_hmm_reader *reader);
int gp_hmm_read_fasta(struct gp_hmm_reader *reader);
