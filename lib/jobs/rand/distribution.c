#include "lib/jobs/rand/distribution.h"

#include "kernels/rand/continuous.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/shard/partial.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

struct range {
    const char *description;
    double lowest;
    double highest;
    bool is_integer;
};

static const struct range any = {"a finite number", -DBL_MAX, DBL_MAX, false};
static const struct range spread = {"a finite number of at least 0", 0, DBL_MAX, false};
static const struct range positive = {"a finite number above 0", DBL_TRUE_MIN, DBL_MAX, false};
static const struct range shape = {"a number from 1e-300 to 1e300", 1e-300, 1e300, false};
static const struct range probability = {"a number from 0 to 1", 0, 1, false};
static const struct range success = {"a number from 1e-17 to 1", 1e-17, 1, false};
static const struct range mean_count = {"a number from 0 to 1e15", 0, GP_POISSON_MAX_MEAN, false};
static const struct range integer = {"a 64-bit whole number", -INFINITY, INFINITY, true};
static const struct range trials = {"a whole number from 0 to 2^63 - 1", 0, INFINITY, true};

struct gp_distribution_entry {
    const char *name;
    const char *usage;
    enum gp_dist_kind kind;
    double nanoseconds;
    size_t required; /* a count; the others are all given or all left out */
    struct {
        const char *name;
        const struct range *range;
        double default_value;
    } parameters[2];
};

/* clang-format off */
static const struct gp_distribution_entry entries[] = {
    {"uniform", "[LO HI]", GP_DIST_UNIFORM, 1.5, 0, {{"LO", &any, 0}, {"HI", &any, 1}}},
    {"normal", "[MEAN SD]", GP_DIST_NORMAL, 2.5, 0, {{"MEAN", &any, 0}, {"SD", &spread, 1}}},
    {"lognormal", "[MU SIGMA]", GP_DIST_LOGNORMAL, 4, 0, {{"MU", &any, 0}, {"SIGMA", &spread, 1}}},
    {"exponential", "[MEAN]", GP_DIST_EXPONENTIAL, 2.5, 0, {{"MEAN", &positive, 1}}},
    {"gamma", "SHAPE [SCALE]", GP_DIST_GAMMA, 15, 1, {{"SHAPE", &shape, 0}, {"SCALE", &positive, 1}}},
    {"beta", "A B", GP_DIST_BETA, 30, 2, {{"A", &shape, 0}, {"B", &shape, 0}}},
    {"chisq", "DF", GP_DIST_CHISQ, 15, 1, {{"DF", &shape, 0}}},
    {"t", "DF", GP_DIST_T, 18, 1, {{"DF", &shape, 0}}},
    {"cauchy", "[LOC SCALE]", GP_DIST_CAUCHY, 3, 0, {{"LOC", &any, 0}, {"SCALE", &positive, 1}}},
    {"laplace", "[LOC SCALE]", GP_DIST_LAPLACE, 2.5, 0, {{"LOC", &any, 0}, {"SCALE", &positive, 1}}},
    {"logistic", "[LOC SCALE]", GP_DIST_LOGISTIC, 3, 0, {{"LOC", &any, 0}, {"SCALE", &positive, 1}}},
    {"weibull", "SHAPE [SCALE]", GP_DIST_WEIBULL, 7, 1, {{"SHAPE", &shape, 0}, {"SCALE", &positive, 1}}},
    {"pareto", "SHAPE [MIN]", GP_DIST_PARETO, 5, 1, {{"SHAPE", &shape, 0}, {"MIN", &positive, 1}}},
    {"int", "LO HI", GP_DIST_INT, 2.5, 2, {{"LO", &integer, 0}, {"HI", &integer, 0}}},
    {"bernoulli", "P", GP_DIST_BERNOULLI, 3, 1, {{"P", &probability, 0}}},
    {"binomial", "N P", GP_DIST_BINOMIAL, 10, 2, {{"N", &trials, 0}, {"P", &probability, 0}}},
    {"poisson", "MEAN", GP_DIST_POISSON, 10, 1, {{"MEAN", &mean_count, 0}}},
    {"geometric", "P", GP_DIST_GEOMETRIC, 12, 1, {{"P", &success, 0}}},
    {"negbinomial", "N P", GP_DIST_NEGBINOMIAL, 80, 2, {{"N", &shape, 0}, {"P", &success, 0}}},
    {"discrete", "FILE", GP_DIST_DISCRETE, 8, 0, {{0}}},
    {"mvnormal", "FILE", GP_DIST_MVNORMAL, 6, 0, {{0}}},
    {"bits", "no parameters", GP_DIST_BITS, 1, 0, {{0}}},
};
/* clang-format on */

static size_t parameter_count(const struct gp_distribution_entry *entry)
{
    return (size_t)(entry->parameters[0].name != NULL) + (entry->parameters[1].name != NULL);
}

static int find_entry(struct gp_distribution *distribution, const char *name)
{
    for (size_t index = 0; index < GP_COUNT_OF(entries); index++) {
        const struct gp_distribution_entry *entry = &entries[index];
        if (strcmp(name, entry->name) == 0) {
            const enum gp_dist_family family = GP_DIST_FAMILY(entry->kind);
            *distribution = (struct gp_distribution){
                .entry = entry,
                .name = entry->name,
                .kind = entry->kind,
                .cell_kind =
                    family == GP_FAMILY_DISCRETE || family == GP_FAMILY_BITS ? GP_INTEGER : GP_REAL,
                .nanoseconds = entry->nanoseconds,
                .size = 1};
            return GP_OK;
        }
    }
    return GP_FAIL_USAGE("%s is not a distribution", gp_quote_string(name).text);
}

static bool is_within(const struct range *range, double value)
{
    return value >= range->lowest && value <= range->highest;
}

static int parse_parameter(struct gp_distribution *distribution, size_t index, const char *word)
{
    const struct range *range = distribution->entry->parameters[index].range;
    union gp_parameter *parameter = &distribution->parameters.items[index];
    if (word[0] == '@' && word[1]) {
        distribution->columns[index] = word + 1;
        distribution->has_column_parameters = true;
        return GP_OK;
    }
    if (range->is_integer
            ? gp_parse_integer(word, strlen(word), &parameter->integer) &&
                  is_within(range, (double)parameter->integer)
            : gp_parse_finite(word, &parameter->real) && is_within(range, parameter->real)) {
        return GP_OK;
    }
    return GP_FAIL_USAGE("%s: %s must be %s, not %s", distribution->name,
                         distribution->entry->parameters[index].name, range->description,
                         gp_quote_string(word).text);
}

static int refuse_count(const struct gp_distribution *distribution)
{
    return GP_FAIL_USAGE("%s takes %s", distribution->name, distribution->entry->usage);
}

/* If a parameter is @COL, the first word that cannot be a parameter starts the input files. */
static int parse_parameters(struct gp_distribution *distribution, const char *const *words,
                            size_t count)
{
    const struct gp_distribution_entry *entry = distribution->entry;
    size_t given = 0;
    for (double value; given < count && given < parameter_count(entry); given++) {
        if (distribution->has_column_parameters && given >= entry->required &&
            entry->required > 0 && words[given][0] != '@' &&
            gp_parse_real(words[given], strlen(words[given]), '.', &value) == GP_PARSED_TEXT) {
            break;
        }
        GP_TRY(parse_parameter(distribution, given, words[given]));
    }
    if ((given != entry->required && given != parameter_count(entry)) ||
        (given < count && !distribution->has_column_parameters)) {
        return refuse_count(distribution);
    }
    for (size_t index = given; index < parameter_count(entry); index++) {
        distribution->parameters.items[index].real = entry->parameters[index].default_value;
    }
    distribution->files = words + given;
    distribution->file_count = count - given;
    return GP_OK;
}

int gp_distribution_parse(struct gp_distribution *distribution, const char *const *words,
                          size_t count, const struct gp_input_options *input)
{
    static const char *const default_words[] = {"uniform"};
    words = count ? words : default_words;
    count = count ? count - 1 : 0;
    GP_TRY(find_entry(distribution, *words++));
    if (distribution->kind != GP_DIST_DISCRETE && distribution->kind != GP_DIST_MVNORMAL) {
        return parse_parameters(distribution, words, count);
    }
    if (count != 1) {
        return refuse_count(distribution);
    }
    distribution->files = words;
    distribution->file_count = 1;
    return distribution->kind == GP_DIST_DISCRETE ? gp_discrete_read(distribution, input)
                                                  : gp_mvnormal_read(distribution, input);
}

static int check_uniform(double low, double high, bool for_floats)
{
    if (low >= high) {
        return GP_FAIL("uniform: LO must be below HI, and %s is not below %s", gp_show(low).text,
                       gp_show(high).text);
    }
    if (!for_floats) {
        return GP_OK;
    }
    const struct gp_uniform_params params = gp_uniform_params_for(low, high, true);
    if (low < -FLT_MAX || high > FLT_MAX || params.least > params.greatest) {
        return GP_FAIL("uniform: the range from %s to %s does not fit -O f32", gp_show(low).text,
                       gp_show(high).text);
    }
    return GP_OK;
}

/* No gamma variate of shape n exceeds n + 12 sqrt(n) + 80, since no normal exceeds 9.5. */
static int check_negbinomial(double successes, double share)
{
    if ((successes + 12 * sqrt(successes) + 80) * ((1 - share) / share) > GP_POISSON_MAX_MEAN) {
        return GP_FAIL("negbinomial: with N = %s and P = %s a count could pass 1e15",
                       gp_show(successes).text, gp_show(share).text);
    }
    return GP_OK;
}

int gp_distribution_check(const struct gp_distribution *distribution,
                          struct gp_parameters parameters, bool for_floats)
{
    const union gp_parameter first = parameters.items[0];
    const union gp_parameter second = parameters.items[1];
    if (distribution->kind == GP_DIST_UNIFORM) {
        return check_uniform(first.real, second.real, for_floats);
    }
    if (distribution->kind == GP_DIST_NEGBINOMIAL) {
        return check_negbinomial(first.real, second.real);
    }
    if (distribution->kind == GP_DIST_INT && first.integer > second.integer) {
        return GP_FAIL("int: LO must not be above HI, and %" PRId64 " is above %" PRId64,
                       first.integer, second.integer);
    }
    return GP_OK;
}

/* From 2^53 on, a column's double may not be the whole number that was written. */
static int take_value(const struct gp_distribution *distribution, size_t index, double value,
                      union gp_parameter *parameter)
{
    const struct range *range = distribution->entry->parameters[index].range;
    const char *name = distribution->entry->parameters[index].name;
    if (isnan(value)) {
        return GP_FAIL("%s: %s is missing", distribution->name, name);
    }
    if (!is_within(range, value) || (range->is_integer && value != floor(value))) {
        return GP_FAIL("%s: %s must be %s, not %s", distribution->name, name, range->description,
                       gp_show(value).text);
    }
    if (range->is_integer && fabs(value) >= 0x1p53) {
        return GP_FAIL("%s: %s must be within 2^53 of 0 when it comes from a column",
                       distribution->name, name);
    }
    *parameter = range->is_integer ? (union gp_parameter){.integer = (int64_t)value}
                                   : (union gp_parameter){.real = value};
    return GP_OK;
}

int gp_distribution_at_row(const struct gp_distribution *distribution, const struct gp_batch *batch,
                           size_t row, bool for_floats, struct gp_parameters *parameters)
{
    *parameters = distribution->parameters;
    size_t column = 0;
    for (size_t index = 0; index < GP_COUNT_OF(distribution->columns); index++) {
        if (distribution->columns[index] &&
            take_value(distribution, index, batch->values[row * batch->width + column++],
                       &parameters->items[index]) != GP_OK) {
            return GP_FAIL("%s: %s", gp_batch_place(batch, row, column - 1).text, gp_message());
        }
    }
    if (gp_distribution_check(distribution, *parameters, for_floats) != GP_OK) {
        return GP_FAIL("%s: %s", gp_batch_place(batch, row, GP_WHOLE_ROW).text, gp_message());
    }
    return GP_OK;
}

static uint32_t digest_table(const struct gp_distribution *distribution)
{
    const struct gp_mvnormal_params *mvnormal = &distribution->mvnormal;
    const size_t list = distribution->discrete_rows * sizeof(uint64_t);
    const size_t column = mvnormal->stride * sizeof(double);
    uint32_t digest = gp_digest(0, distribution->discrete.ends, list);
    digest = gp_digest(digest, distribution->discrete.values, list);
    digest = gp_digest(digest, mvnormal->means, column);
    return gp_digest(digest, mvnormal->factor, mvnormal->rank * column);
}

void gp_distribution_describe(const struct gp_distribution *distribution, struct gp_buffer *text)
{
    gp_buffer_print(text, "%s", distribution->name);
    for (size_t index = 0; index < parameter_count(distribution->entry); index++) {
        const union gp_parameter parameter = distribution->parameters.items[index];
        if (distribution->entry->parameters[index].range->is_integer) {
            gp_buffer_print(text, " %" PRId64, parameter.integer);
        } else {
            gp_buffer_print(text, " %s", gp_show(parameter.real).text);
        }
    }
    if (distribution->kind == GP_DIST_DISCRETE || distribution->kind == GP_DIST_MVNORMAL) {
        gp_buffer_print(text, " %08" PRIx32, digest_table(distribution));
    }
}

void gp_distribution_free(struct gp_distribution *distribution)
{
    free((void *)distribution->discrete.ends);
    free((void *)distribution->discrete.values);
    free((void *)distribution->discrete.guide);
    gp_buffer_free(&distribution->labels);
    free((void *)distribution->mvnormal.means);
    free((void *)distribution->mvnormal.factor);
    *distribution = (struct gp_distribution){0};
}
