#include "lib/jobs/rand/distribution.h"

#include "kernels/rand/continuous.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/shard/partial.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

enum parameter_type { REAL, INTEGER, TEXT, PATH };

struct range {
    const char *description;
    double lowest;
    double highest;
    enum parameter_type type;
    bool is_constant; /* it shapes a table, so it cannot be @COL */
};

/* clang-format off */
static const struct range any = {"a finite number", -DBL_MAX, DBL_MAX, REAL, false};
static const struct range moderate = {"a number from -1e300 to 1e300", -1e300, 1e300, REAL, false};
static const struct range pdf_end = {"a number from -1e300 to 1e300", -1e300, 1e300, REAL, true};
static const struct range bound = {"a number, -inf or inf", -INFINITY, INFINITY, REAL, false};
static const struct range spread = {"a finite number of at least 0", 0, DBL_MAX, REAL, false};
static const struct range positive = {"a finite number above 0", DBL_TRUE_MIN, DBL_MAX, REAL, false};
static const struct range shape = {"a number from 1e-300 to 1e300", 1e-300, 1e300, REAL, false};
static const struct range concentration = {"a number from 0 to 1e300", 0, 1e300, REAL, false};
static const struct range probability = {"a number from 0 to 1", 0, 1, REAL, false};
static const struct range success = {"a number from 1e-17 to 1", 1e-17, 1, REAL, false};
static const struct range mean_count = {"a number from 0 to 1e15", 0, GP_POISSON_MAX_MEAN, REAL, false};
static const struct range integer = {"a 64-bit whole number", -INFINITY, INFINITY, INTEGER, false};
static const struct range trials = {"a whole number from 0 to 2^63 - 1", 0, INFINITY, INTEGER, false};
static const struct range tally = {"a whole number from 0 to 1e15", 0, 1e15, INTEGER, false};
static const struct range dimension = {"a whole number from 1 to 100000", 1, GP_MAX_VECTOR_SIZE, INTEGER, true};
static const struct range formula = {.type = TEXT, .is_constant = true};
static const struct range list = {.type = TEXT, .is_constant = true};
static const struct range path = {.type = PATH};
/* clang-format on */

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
    } parameters[GP_MAX_PARAMETERS];
    /* Optional: makes the table, once the parameters are parsed. */
    int (*build)(struct gp_distribution *distribution, const struct gp_input_options *input);
};

/* clang-format off */
static const struct gp_distribution_entry entries[] = {
    {"uniform", "[LO HI]", GP_DIST_UNIFORM, 1.5, 0, {{"LO", &any, 0}, {"HI", &any, 1}}, NULL},
    {"normal", "[MEAN SD]", GP_DIST_NORMAL, 2.5, 0, {{"MEAN", &any, 0}, {"SD", &spread, 1}}, NULL},
    {"lognormal", "[MU SIGMA]", GP_DIST_LOGNORMAL, 4, 0, {{"MU", &any, 0}, {"SIGMA", &spread, 1}}, NULL},
    {"exponential", "[MEAN]", GP_DIST_EXPONENTIAL, 2.5, 0, {{"MEAN", &positive, 1}}, NULL},
    {"gamma", "SHAPE [SCALE]", GP_DIST_GAMMA, 15, 1, {{"SHAPE", &shape, 0}, {"SCALE", &positive, 1}}, NULL},
    {"beta", "A B", GP_DIST_BETA, 30, 2, {{"A", &shape, 0}, {"B", &shape, 0}}, NULL},
    {"chisq", "DF", GP_DIST_CHISQ, 15, 1, {{"DF", &shape, 0}}, NULL},
    {"t", "DF", GP_DIST_T, 18, 1, {{"DF", &shape, 0}}, NULL},
    {"cauchy", "[LOC SCALE]", GP_DIST_CAUCHY, 3, 0, {{"LOC", &any, 0}, {"SCALE", &positive, 1}}, NULL},
    {"laplace", "[LOC SCALE]", GP_DIST_LAPLACE, 2.5, 0, {{"LOC", &any, 0}, {"SCALE", &positive, 1}}, NULL},
    {"logistic", "[LOC SCALE]", GP_DIST_LOGISTIC, 3, 0, {{"LOC", &any, 0}, {"SCALE", &positive, 1}}, NULL},
    {"weibull", "SHAPE [SCALE]", GP_DIST_WEIBULL, 7, 1, {{"SHAPE", &shape, 0}, {"SCALE", &positive, 1}}, NULL},
    {"pareto", "SHAPE [MIN]", GP_DIST_PARETO, 5, 1, {{"SHAPE", &shape, 0}, {"MIN", &positive, 1}}, NULL},
    {"int", "LO HI", GP_DIST_INT, 2.5, 2, {{"LO", &integer, 0}, {"HI", &integer, 0}}, NULL},
    {"bernoulli", "P", GP_DIST_BERNOULLI, 3, 1, {{"P", &probability, 0}}, NULL},
    {"binomial", "N P", GP_DIST_BINOMIAL, 10, 2, {{"N", &trials, 0}, {"P", &probability, 0}}, NULL},
    {"poisson", "MEAN", GP_DIST_POISSON, 10, 1, {{"MEAN", &mean_count, 0}}, NULL},
    {"geometric", "P", GP_DIST_GEOMETRIC, 12, 1, {{"P", &success, 0}}, NULL},
    {"negbinomial", "N P", GP_DIST_NEGBINOMIAL, 80, 2, {{"N", &shape, 0}, {"P", &success, 0}}, NULL},
    {"hypergeometric", "GOOD BAD DRAWS", GP_DIST_HYPERGEOMETRIC, 10, 3, {{"GOOD", &tally, 0}, {"BAD", &tally, 0}, {"DRAWS", &tally, 0}}, NULL},
    {"truncnormal", "MEAN SD LO HI", GP_DIST_TRUNCNORMAL, 9, 4, {{"MEAN", &moderate, 0}, {"SD", &shape, 0}, {"LO", &bound, 0}, {"HI", &bound, 0}}, NULL},
    {"triangular", "LO MODE HI", GP_DIST_TRIANGULAR, 2.5, 3, {{"LO", &moderate, 0}, {"MODE", &moderate, 0}, {"HI", &moderate, 0}}, NULL},
    {"f", "DF1 DF2", GP_DIST_F, 12, 2, {{"DF1", &shape, 0}, {"DF2", &shape, 0}}, NULL},
    {"vonmises", "MU KAPPA", GP_DIST_VONMISES, 18, 2, {{"MU", &any, 0}, {"KAPPA", &concentration, 0}}, NULL},
    {"pdf", "EXPR LO HI", GP_DIST_PDF, 6, 3, {{"EXPR", &formula, 0}, {"LO", &pdf_end, 0}, {"HI", &pdf_end, 0}}, gp_pdf_build},
    {"discrete", "FILE", GP_DIST_DISCRETE, 8, 1, {{"FILE", &path, 0}}, gp_discrete_read},
    {"mvnormal", "FILE", GP_DIST_MVNORMAL, 6, 1, {{"FILE", &path, 0}}, gp_mvnormal_read},
    {"sphere", "D", GP_DIST_SPHERE, 6, 1, {{"D", &dimension, 0}}, gp_sphere_build},
    {"dirichlet", "A,B,...", GP_DIST_DIRICHLET, 12, 1, {{"A,B,...", &list, 0}}, gp_dirichlet_build},
    {"multinomial", "N P,Q,...", GP_DIST_MULTINOMIAL, 15, 2, {{"N", &tally, 0}, {"P,Q,...", &list, 0}}, gp_multinomial_build},
    {"bits", "no parameters", GP_DIST_BITS, 1, 0, {{0}}, NULL},
};
/* clang-format on */

static size_t parameter_count(const struct gp_distribution_entry *entry)
{
    size_t count = 0;
    while (count < GP_MAX_PARAMETERS && entry->parameters[count].name) {
        count++;
    }
    return count;
}

static int find_entry(struct gp_distribution *distribution, const char *name)
{
    for (size_t index = 0; index < GP_COUNT_OF(entries); index++) {
        const struct gp_distribution_entry *entry = &entries[index];
        if (strcmp(name, entry->name) == 0) {
            const bool is_whole = GP_DIST_FAMILY(entry->kind) == GP_FAMILY_DISCRETE ||
                                  entry->kind == GP_DIST_BITS || entry->kind == GP_DIST_MULTINOMIAL;
            *distribution = (struct gp_distribution){.entry = entry,
                                                     .name = entry->name,
                                                     .kind = entry->kind,
                                                     .cell_kind = is_whole ? GP_INTEGER : GP_REAL,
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
    if (word[0] == '@' && word[1] && range->type != PATH) {
        if (range->is_constant) {
            return GP_FAIL_USAGE("%s: %s cannot come from a column", distribution->name,
                                 distribution->entry->parameters[index].name);
        }
        distribution->columns[index] = word + 1;
        distribution->has_column_parameters = true;
        return GP_OK;
    }
    if (range->type == TEXT || range->type == PATH) {
        distribution->text = word;
        return GP_OK;
    }
    if (range->type == INTEGER
            ? gp_parse_integer(word, strlen(word), &parameter->integer) &&
                  is_within(range, (double)parameter->integer)
            : gp_parse_real(word, strlen(word), '.', &parameter->real) == GP_PARSED_NUMBER &&
                  is_within(range, parameter->real)) {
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
    const bool has_table_file = given > 0 && entry->parameters[0].range->type == PATH;
    distribution->files = has_table_file ? words : words + given;
    distribution->file_count = has_table_file ? 1 : count - given;
    return GP_OK;
}

int gp_distribution_parse(struct gp_distribution *distribution, const char *const *words,
                          size_t count, const struct gp_input_options *input)
{
    static const char *const default_words[] = {"uniform"};
    words = count ? words : default_words;
    count = count ? count - 1 : 0;
    GP_TRY(find_entry(distribution, *words++));
    GP_TRY(parse_parameters(distribution, words, count));
    return distribution->entry->build ? distribution->entry->build(distribution, input) : GP_OK;
}

static int check_ends(const char *name, double low, double high)
{
    if (low >= high) {
        return GP_FAIL("%s: LO must be below HI, and %s is not below %s", name, gp_show(low).text,
                       gp_show(high).text);
    }
    return GP_OK;
}

static int check_truncnormal(double deviation, double low, double high)
{
    if ((isfinite(low) && fabs(low) > 1e300) || (isfinite(high) && fabs(high) > 1e300)) {
        return GP_FAIL("truncnormal: LO and HI must be infinite or within 1e300 of 0");
    }
    GP_TRY(check_ends("truncnormal", low, high));
    return (high - low) / deviation >= 1e-300
               ? GP_OK
               : GP_FAIL("truncnormal: HI - LO must be at least 1e-300 times SD");
}

static int check_triangular(double low, double mode, double high)
{
    GP_TRY(check_ends("triangular", low, high));
    if (mode < low || mode > high) {
        return GP_FAIL("triangular: MODE must be from LO to HI, and %s is not", gp_show(mode).text);
    }
    return GP_OK;
}

static int check_urn(int64_t total, int64_t draws)
{
    if (draws > total) {
        return GP_FAIL("hypergeometric: DRAWS must be at most GOOD + BAD, and %" PRId64
                       " is above %" PRId64,
                       draws, total);
    }
    return GP_OK;
}

static int check_int(int64_t low, int64_t high)
{
    if (low > high) {
        return GP_FAIL("int: LO must not be above HI, and %" PRId64 " is above %" PRId64, low,
                       high);
    }
    return GP_OK;
}

static int check_uniform(double low, double high, bool for_floats)
{
    GP_TRY(check_ends("uniform", low, high));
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
    const union gp_parameter *given = parameters.items;
    switch (distribution->kind) {
    case GP_DIST_UNIFORM:
        return check_uniform(given[0].real, given[1].real, for_floats);
    case GP_DIST_NEGBINOMIAL:
        return check_negbinomial(given[0].real, given[1].real);
    case GP_DIST_INT:
        return check_int(given[0].integer, given[1].integer);
    case GP_DIST_HYPERGEOMETRIC:
        return check_urn(given[0].integer + given[1].integer, given[2].integer);
    case GP_DIST_TRUNCNORMAL:
        return check_truncnormal(given[1].real, given[2].real, given[3].real);
    case GP_DIST_TRIANGULAR:
        return check_triangular(given[0].real, given[1].real, given[2].real);
    case GP_DIST_PDF:
        return check_ends("pdf", given[1].real, given[2].real);
    default:
        return GP_OK;
    }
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
    if (!is_within(range, value) || (range->type == INTEGER && value != floor(value))) {
        return GP_FAIL("%s: %s must be %s, not %s", distribution->name, name, range->description,
                       gp_show(value).text);
    }
    if (range->type == INTEGER && fabs(value) >= 0x1p53) {
        return GP_FAIL("%s: %s must be within 2^53 of 0 when it comes from a column",
                       distribution->name, name);
    }
    *parameter = range->type == INTEGER ? (union gp_parameter){.integer = (int64_t)value}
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
    const size_t rows = distribution->discrete_rows * sizeof(uint64_t);
    const size_t column = mvnormal->stride * sizeof(double);
    uint32_t digest = gp_digest(0, distribution->discrete.ends, rows);
    digest = gp_digest(digest, distribution->discrete.values, rows);
    digest = gp_digest(digest, mvnormal->means, column);
    digest = gp_digest(digest, mvnormal->factor, mvnormal->rank * column);
    const struct gp_pdf_table *pdf = &distribution->pdf;
    digest = gp_digest(digest, pdf->nodes, 2 * pdf->cells * sizeof *pdf->nodes);
    digest = gp_digest(digest, pdf->aliases, pdf->cells * sizeof *pdf->aliases);
    const struct gp_vector_params *vector = &distribution->vector;
    return vector->components
               ? gp_digest(digest, vector->components, vector->size * sizeof *vector->components)
               : digest;
}

void gp_distribution_describe(const struct gp_distribution *distribution, struct gp_buffer *text)
{
    gp_buffer_print(text, "%s", distribution->name);
    for (size_t index = 0; index < parameter_count(distribution->entry); index++) {
        const union gp_parameter parameter = distribution->parameters.items[index];
        const enum parameter_type type = distribution->entry->parameters[index].range->type;
        if (type == TEXT || type == PATH) {
            gp_buffer_print(text, " %08" PRIx32, digest_table(distribution));
        } else if (type == INTEGER) {
            gp_buffer_print(text, " %" PRId64, parameter.integer);
        } else {
            gp_buffer_print(text, " %s", gp_show(parameter.real).text);
        }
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
    free((void *)distribution->pdf.nodes);
    free((void *)distribution->pdf.aliases);
    free((void *)distribution->vector.components);
    *distribution = (struct gp_distribution){0};
}
