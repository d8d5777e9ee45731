/* Reads observations in every form that the HMM tools take. */
#pragma once

#include "lib/base/log.h"
#include "lib/io/reader.h"
#include "lib/jobs/hmm/input/data.h"
#include "lib/jobs/hmm/model/model.h"

enum gp_hmm_split { GP_HMM_SPLIT_NONE = -1, GP_HMM_SPLIT_LINE, GP_HMM_SPLIT_BLANK };
enum gp_hmm_unknown { GP_HMM_UNKNOWN_DEFAULT = -1, GP_HMM_UNKNOWN_MISSING, GP_HMM_UNKNOWN_ERROR };

struct gp_hmm_source {
    struct gp_read_request
        request; /* `key` is the column of -g; `key_list` fills the data's texts */
    enum gp_hmm_split split;
    enum gp_hmm_unknown unknown;
    bool has_labels; /* `key_list` gives the data's labels instead, and so the model's states */
};

/* Where the data goes as it gathers. Without `take`, all of it is left in `data`. */
struct gp_hmm_sink {
    struct gp_hmm_data data;
    size_t wanted;               /* steps worth a call of `take` */
    double steps_hint;           /* a guess at the steps up to the end of this file, or 0 */
    struct gp_progress progress; /* in steps; `take` may update it too */
    /* May leave the data to grow unless `urgent`: the input has paused, ended or failed. */
    int (*take)(void *context, bool urgent);
    void *context;
};

/* A block that has no size yet gets its size, and its alphabet, from the data. */
int gp_hmm_read(const struct gp_hmm_source *source, struct gp_hmm_model *model,
                struct gp_hmm_sink *sink);
