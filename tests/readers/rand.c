/* The tables of gprand's discrete and mvnormal. Only shares and a factor are kept of them, so the
 * data are whole numbers, which rounding recovers. */
#include "lib/jobs/rand/distribution.h"
#include "tests/readers/readers.h"

#include <math.h>

enum { TOTAL_WEIGHT = 1 << 24, MAX_VARIABLES = 4 };

static void generate_discrete(struct sample *sample, struct choices *choices)
{
    const bool has_labels = one_in(choices, 2);
    size_t weight_left = TOTAL_WEIGHT;
    sample->width = 2;
    sample->key_column = 1;
    generate_header(sample, choices);
    for (size_t row = 1; row <= sample->rows; row++) {
        const size_t weight = row < sample->rows ? choose(choices, 100) : weight_left;
        if (has_labels) {
            generate_key(&sample->data, row + choose(choices, 12), "\t");
        } else {
            gp_buffer_print(&sample->data, "%g\t", ((double)choose(choices, 200) - 99) / 4);
        }
        gp_buffer_print(&sample->data, "%zu\n", weight);
        weight_left -= weight;
    }
}

static void print_discrete(const struct gp_distribution *distribution, struct gp_buffer *text)
{
    const uint64_t *ends = distribution->discrete.ends;
    const union gp_cell *values = (const union gp_cell *)distribution->discrete.values;
    for (size_t row = 0; row < distribution->discrete_rows; row++) {
        if (distribution->cell_kind == GP_TEXT) {
            gp_buffer_print(text, "%s\t", values[row].text);
        } else {
            const bool is_integer = distribution->cell_kind == GP_INTEGER;
            print_value(text, is_integer ? (double)values[row].integer : values[row].real, "\t");
        }
        const double share =
            (double)(ends[row] - (row ? ends[row - 1] : 0)) / (double)distribution->discrete.total;
        print_value(text, round(share * TOTAL_WEIGHT), "\n");
    }
}

/* A symmetric matrix with a dominant diagonal is positive definite. */
static void generate_mvnormal(struct sample *sample, struct choices *choices)
{
    const size_t size = 1 + choose(choices, MAX_VARIABLES);
    int covariance[MAX_VARIABLES][MAX_VARIABLES];
    sample->width = size;
    generate_header(sample, choices);
    for (size_t row = 0; row < size; row++) {
        generate_number(&sample->data, choices, row + 1 < size ? "\t" : "\n");
        for (size_t column = 0; column <= row; column++) {
            covariance[row][column] = (int)choose(choices, 19) - 9 + (row == column ? 50 : 0);
            covariance[column][row] = covariance[row][column];
        }
    }
    for (size_t index = 0; index < size * size; index++) {
        gp_buffer_print(&sample->data, "%d%c", covariance[index / size][index % size],
                        (index + 1) % size ? '\t' : '\n');
    }
}

static void print_mvnormal(const struct gp_distribution *distribution, struct gp_buffer *text)
{
    const size_t size = distribution->size;
    const size_t stride = distribution->mvnormal.stride;
    const double *factor = distribution->mvnormal.factor;
    for (size_t row = 0; row < size; row++) {
        print_value(text, distribution->mvnormal.means[row], row + 1 < size ? "\t" : "\n");
    }
    for (size_t index = 0; index < size * size; index++) {
        double covariance = 0;
        for (size_t term = 0; term < distribution->mvnormal.rank; term++) {
            covariance +=
                factor[term * stride + index / size] * factor[term * stride + index % size];
        }
        /* Adding 0 turns -0 into 0. */
        print_value(text, round(covariance * 1e6) / 1e6 + 0.0, (index + 1) % size ? "\t" : "\n");
    }
}

static int read_table(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    const bool is_discrete = sample->key_column > 0;
    const char *const words[] = {is_discrete ? "discrete" : "mvnormal", path};
    struct gp_distribution distribution = {0};
    const int status = gp_distribution_parse(&distribution, words, 2, &sample->options);
    if (status == GP_OK) {
        (is_discrete ? print_discrete : print_mvnormal)(&distribution, values);
    }
    gp_distribution_free(&distribution);
    return status;
}

const struct reader discrete_reader = {"discrete", generate_discrete, respell_table,
                                       .read = read_table};
const struct reader mvnormal_reader = {"mvnormal", generate_mvnormal, respell_table,
                                       .read = read_table};
