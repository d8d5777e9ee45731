/* The families of emissions. Each is one row, which says how its parameters are read, checked and
 * written, and has the functions that prepare, fit and draw from it. Its density and statistics are
 * in kernels/hmm. */
#pragma once

#include "kernels/hmm/emission.h"
#include "lib/base/status.h"

enum { GP_HMM_MAX_PARAMETERS = 3, GP_HMM_MAX_COMPONENTS = 256 };

#define GP_HMM_MIN_VARIANCE 1e-300

/* Expected counts this small have lost their digits to underflow. */
#define GP_HMM_MIN_COUNT 1e-290

/* How many numbers of a parameter one state has. */
enum gp_hmm_extent {
    GP_HMM_BY_SIZE,     /* one for each column or symbol, in each component */
    GP_HMM_BY_PAIR,     /* D by D */
    GP_HMM_BY_COMPONENT /* K */
};

struct gp_hmm_range {
    double lowest;
    double highest;
    const char *fault; /* completes "1.5 ...", for a number outside */
};

struct gp_hmm_parameter {
    const char *keyword; /* null after the family's last */
    enum gp_hmm_extent extent;
    const struct gp_hmm_range
        *range; /* null if a state's numbers are probabilities that sum to 1 */
    /* Optional: fails if a state's numbers do not fit together. It may even out their rounding. */
    int (*check)(double *numbers, size_t size);
};

/* One term of the likelihood in one state: a view into a block of the model. */
struct gp_hmm_distribution {
    size_t size; /* columns, or symbols */
    size_t components;
    double *parameters[GP_HMM_MAX_PARAMETERS];
    const double *origins; /* of moments, laid out like the means */
    const double *levels;  /* the counts that a negbinomial's statistics stand for */
    size_t level_count;
};

/* What is known of one column of the training data. */
struct gp_hmm_column {
    double observed; /* how many values */
    double lowest;
    double highest;
    double mean;
    double variance; /* 1 if there is none */
    double floor;    /* the least variance that can be told from rounding */
};

/* In ascending order of harm. */
enum gp_hmm_collapse { GP_HMM_NO_COLLAPSE, GP_HMM_CONSTANT_STATE, GP_HMM_SPURIOUS_STATE };

/* What the M step of one distribution is given, and what it found. */
struct gp_hmm_update {
    const double *sums; /* its statistics, as listed in kernels/hmm/statistics.inc */
    const struct gp_hmm_column *columns;
    double min_variance;
    double pseudocount;
    double staying; /* the state's probability of following itself */
    enum gp_hmm_collapse collapse;
    bool is_coarse; /* a mean moved so far from its origin that the variance lost its digits */
};

/* The random numbers of one block at one step; output/sample.c lays them out. */
struct gp_hmm_stream {
    uint64_t key;
    uint64_t item;
    uint64_t place;  /* the block's first */
    uint64_t column; /* the term's, within the block */
};

struct gp_hmm_sizes {
    size_t constants;
    size_t statistics;
    size_t free_parameters;
};

struct gp_hmm_family {
    const char *name;
    enum gp_hmm_family_id id;
    bool is_joint;       /* a block is one term, rather than one for each column */
    bool has_components; /* emit: gives K after D */
    bool has_variance;   /* parameters 0 and 1 are the mean and the variance or covariance */
    size_t max_size;     /* 0 for the general limit */
    struct gp_hmm_parameter parameters[GP_HMM_MAX_PARAMETERS];
    const struct gp_hmm_range *values;
    bool is_discrete;

    /* Of one distribution. A parameter that training cannot move from 0 is not free. */
    struct gp_hmm_sizes (*sizes)(const struct gp_hmm_distribution *law);
    /* Writes the constants of kernels/hmm/emission.h. */
    void (*prepare)(const struct gp_hmm_distribution *law, double *constants);
    /* Sets valid parameters for a first fit to start from; a component is put at `row`. */
    void (*guess)(const struct gp_hmm_distribution *law, const struct gp_hmm_column *columns,
                  size_t component, const double *row);
    /* Maximises the expected log-likelihood. Parameters without any counts stay as they are. */
    int (*fit)(const struct gp_hmm_distribution *law, struct gp_hmm_update *update);
    /* Of the first column; null for symbols. */
    double (*mean)(const struct gp_hmm_distribution *law);
    /* Optional: turns the parameters, in place, into what `draw` reads. */
    void (*prepare_draws)(const struct gp_hmm_distribution *law);
    /* Writes a value for each column. Rows of probabilities come as cumulative sums, and symbols
     * count from 1. Seeded output depends on every operation. */
    void (*draw)(const struct gp_hmm_distribution *law, const struct gp_hmm_stream *stream,
                 double *values);
};

extern const struct gp_hmm_family gp_hmm_categorical_family, gp_hmm_gaussian_family,
    gp_hmm_poisson_family, gp_hmm_mvnormal_family, gp_hmm_mixture_family, gp_hmm_bernoulli_family,
    gp_hmm_negbinomial_family, gp_hmm_gamma_family, gp_hmm_vonmises_family;

/* All of them by id, then null. */
extern const struct gp_hmm_family *const gp_hmm_families[];

int gp_hmm_family_find(const char *name, size_t length, const struct gp_hmm_family **family);

/* Whether a model with one such block is written with M= or D=, and no emit:. */
static inline bool gp_hmm_has_short_form(const struct gp_hmm_family *family)
{
    return family->id <= GP_HMM_POISSON;
}

static inline bool gp_hmm_in_range(const struct gp_hmm_range *range, double value)
{
    return value >= range->lowest && value <= range->highest;
}

/* The rest is shared among the families. */

extern const struct gp_hmm_range gp_hmm_any_number, gp_hmm_real_values, gp_hmm_count_values,
    gp_hmm_positive_parameter;

/* For a family whose first parameter is the mean. */
double gp_hmm_first_parameter(const struct gp_hmm_distribution *law);

/* Sets the row in proportion to its counts, which are `stride` apart. An entry that is not 0 gets
 * the pseudocount too. */
void gp_hmm_fit_probabilities(double *row, size_t length, const double *counts, size_t stride,
                              double pseudocount);

/* Records that a spread in `column` was held at its floor, about `value`, by steps of that weight.
 * `share` is the weight of the mixture's component, or 1. */
void gp_hmm_record_collapse(struct gp_hmm_update *update, size_t column, double value,
                            double weight, double share);

/* Inverse CDF: the first index whose cumulative sum exceeds `uniform` times the total. */
static inline size_t gp_hmm_invert(const double *sums, size_t length, double uniform)
{
    const double target = uniform * sums[length - 1];
    size_t found = 0;
    for (; length > 1; length -= length / 2) {
        found += sums[found + length / 2 - 1] <= target ? length / 2 : 0;
    }
    return found;
}

/* The block's symbol or component, from 0. */
static inline size_t gp_hmm_draw_index(const struct gp_hmm_stream *stream, const double *sums,
                                       size_t length)
{
    return gp_hmm_invert(sums, length,
                         gp_uniform(gp_philox(stream->key, stream->item, stream->place).high));
}

/* The standard normal of a column of the block. */
static inline double gp_hmm_draw_normal(const struct gp_hmm_stream *stream, size_t column)
{
    double normals[2];
    gp_normal_pair(gp_philox(stream->key, stream->item, stream->place + 1 + column / 2),
                   &normals[0], &normals[1]);
    return normals[column % 2];
}

/* Where a function that falls as x > 0 grows passes 0, or the end of the range that is nearest. */
double gp_hmm_find_root(double (*falling)(const void *context, double x), const void *context,
                        double guess, double lowest, double highest);
