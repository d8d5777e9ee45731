/* The files of gptoys and gpfit: tables of counts, factors and covariances, and whole models. */
#include "lib/likelihood/load.h"
#include "lib/likelihood/read/covariance.h"
#include "tests/readers/readers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BINS = 40, MAX_COVARIANCE_BINS = 4 };

static size_t bins_of(const struct sample *sample, size_t most)
{
    return sample->rows < most ? sample->rows : most;
}

static void generate_positive(struct gp_buffer *text, struct choices *choices, const char *after)
{
    const int digits = 1 + (int)choose(choices, 17);
    gp_buffer_print(text, "%.*g%s", digits, (double)(1 + choose(choices, 250)) / 7, after);
}

/* Rows of the observed count, the signal and the background. */
static void generate_counts(struct sample *sample, struct choices *choices)
{
    sample->width = 3;
    generate_header(sample, choices);
    for (size_t row = 0; row < sample->rows; row++) {
        gp_buffer_print(&sample->data, "%zu\t", choose(choices, 200));
        generate_positive(&sample->data, choices, "\t");
        generate_positive(&sample->data, choices, "\n");
    }
}

static int read_counts(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    (void)sample;
    const struct gp_table_sources sources = {.signal = "@2", .background = "@3"};
    const struct gp_read_request request = {.paths = &path, .path_count = 1};
    GP_SCOPED(gp_table_model_free) struct gp_table_model model = {0};
    GP_TRY(gp_table_model_read(&model, &sources, &request, GP_OBSERVATION_REQUIRED));
    for (uint32_t bin = 0; bin < model.bins; bin++) {
        print_value(values, model.observed[bin], "\t");
        print_value(values, model.signal.counts[bin], "\t");
        print_value(values, model.background.counts[bin], "\n");
    }
    return GP_OK;
}

/* Only their logarithms are kept, so they are sixteenths, which rounding recovers. */
static void generate_factors(struct sample *sample, struct choices *choices)
{
    sample->width = 1 + choose(choices, 4);
    generate_header(sample, choices);
    for (size_t index = 1; index <= bins_of(sample, MAX_BINS) * sample->width; index++) {
        gp_buffer_print(&sample->data, "%g%c", (double)(8 + choose(choices, 24)) / 16,
                        index % sample->width ? '\t' : '\n');
    }
}

static int read_factors(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer background = {0};
    for (size_t bin = 0; bin < bins_of(sample, MAX_BINS); bin++) {
        gp_buffer_print(&background, bin ? ",5" : "5");
    }
    const struct gp_table_sources sources = {background.bytes, .background_factors = path};
    GP_SCOPED(gp_table_model_free) struct gp_table_model model = {0};
    GP_TRY(
        gp_table_model_read(&model, &sources, &(struct gp_read_request){0}, GP_OBSERVATION_NONE));
    for (size_t index = 1; index <= (size_t)model.bins * model.factor_columns; index++) {
        print_value(values, round(exp(model.background.log_factors[index - 1]) * 1e6) / 1e6,
                    index % model.factor_columns ? "\t" : "\n");
    }
    return GP_OK;
}

/* A symmetric matrix with a dominant diagonal is positive definite. */
static void generate_covariance(struct sample *sample, struct choices *choices)
{
    const size_t size = sample->width = bins_of(sample, MAX_COVARIANCE_BINS);
    const size_t mixer = choose(choices, 100);
    generate_header(sample, choices);
    for (size_t row = 1; row <= size; row++) {
        for (size_t column = 1; column <= size; column++) {
            const double entry =
                (double)(row * column * mixer % 19) / 4 - 2 + (row == column ? 20 : 0);
            print_value(&sample->data, entry, column < size ? "\t" : "\n");
        }
    }
}

static int read_covariance(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    double *matrix = NULL;
    const int status = gp_covariance_read(path, sample->width, &matrix);
    for (size_t index = 1; status == GP_OK && index <= sample->width * sample->width; index++) {
        print_value(values, matrix[index - 1], index % sample->width ? "\t" : "\n");
    }
    free(matrix);
    return status;
}

/* A model is a channel for each bin. Its data are a line for each of these, which a form of file
 * then sets in its own syntax. */
enum { OBSERVED, SIGNAL, BACKGROUND, FACTOR, QUANTITIES };

static void generate_model(struct sample *sample, struct choices *choices)
{
    sample->width = bins_of(sample, MAX_BINS);
    for (size_t index = 1; index <= QUANTITIES * sample->width; index++) {
        const char *after = index % sample->width ? "\t" : "\n";
        if (index <= sample->width) {
            gp_buffer_print(&sample->data, "%zu%s", choose(choices, 200), after);
        } else if (index > FACTOR * sample->width) {
            print_value(&sample->data, (double)(17 + choose(choices, 9)) / 16, after);
        } else {
            generate_positive(&sample->data, choices, after);
        }
    }
}

/* Copies `pattern` for each bin, with its number for ?, and its quantities for @0 to @3. */
static void repeat(struct gp_buffer *text, const struct sample *sample, const char *pattern,
                   const char *between)
{
    for (size_t bin = 0; bin < sample->width; bin++) {
        gp_buffer_print(text, "%s", bin ? between : "");
        for (const char *at = pattern; *at; at++) {
            if (*at == '@') {
                const char *word = sample->data.bytes;
                for (size_t skipped = (size_t)(*++at - '0') * sample->width + bin; skipped > 0;
                     skipped--) {
                    word += strcspn(word, "\t\n") + 1;
                }
                gp_buffer_append(text, word, strcspn(word, "\t\n"));
            } else if (*at == '?') {
                gp_buffer_print(text, "%zu", bin);
            } else {
                gp_buffer_append(text, *at == ' ' ? "\t" : at, 1);
            }
        }
    }
}

static void respell_datacard(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    static const char *const rows[][2] = {
        {"bin", " c?"},      {"observation", " @0"}, {"bin", " c? c?"},      {"process", " s b"},
        {"process", " 0 1"}, {"rate", " @1 @2"},     {"scale\tlnN", " - @3"}};
    struct sample card = {0};
    gp_buffer_print(&card.data, "imax\t%zu\njmax\t1\nkmax\t*\n----\n", sample->width);
    for (size_t row = 0; row < GP_COUNT_OF(rows); row++) {
        gp_buffer_print(&card.data, "%s", rows[row][0]);
        repeat(&card.data, sample, rows[row][1], "");
        gp_buffer_print(&card.data, "\n");
    }
    respell_statements(&card, choices, file);
    gp_buffer_free(&card.data);
}

#define SAMPLE(name, data, modifier)                                                               \
    "{ \"name\": \"" name "\", \"data\": [ " data " ], \"modifiers\": [ { " modifier " } ] }"
#define STRENGTH "\"name\": \"mu\", \"type\": \"normfactor\", \"data\": null"
#define SCALE "\"name\": \"scale\", \"type\": \"normsys\", \"data\": { \"lo\": 0.9, \"hi\": @3 }"
#define CHANNEL(signal)                                                                            \
    "{ \"name\": \"c?\", \"samples\": [ " SAMPLE("s", signal, STRENGTH) ", " SAMPLE("b", "@2",     \
                                                                                    SCALE) " ] }"

static void write_workspace(struct gp_buffer *text, const struct sample *sample,
                            const char *channel)
{
    gp_buffer_print(text, "{\"channels\":[\n");
    repeat(text, sample, channel, ",\n");
    gp_buffer_print(text, "],\n\"observations\":[\n");
    repeat(text, sample, "{ \"name\": \"c?\", \"data\": [ @0 ] }", ",\n");
    gp_buffer_print(
        text,
        "],\n\"measurements\":[{\"name\":\"m\",\"config\":{\"poi\":\"mu\",\"parameters\":[]}}]}\n");
}

static void respell_workspace(struct sample *sample, struct choices *choices,
                              struct gp_buffer *file)
{
    struct sample workspace = {0};
    write_workspace(&workspace.data, sample, CHANNEL("@1"));
    respell_json(&workspace, choices, file);
    gp_buffer_free(&workspace.data);
}

/* It brings the signal. */
static void respell_patch(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct sample patch = {0};
    gp_buffer_print(&patch.data, "[\n");
    repeat(&patch.data, sample,
           "{ \"op\": \"replace\", \"path\": \"/channels/?/samples/0/data\", \"value\": [ @1 ] }",
           ",\n");
    gp_buffer_print(&patch.data, "]\n");
    respell_json(&patch, choices, file);
    gp_buffer_free(&patch.data);
}

static void print_model(const struct gp_likelihood *model, struct gp_buffer *text)
{
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        print_value(text, model->observed[bin], "\t");
    }
    for (size_t first = 0; first < 2; first++) {
        for (size_t index = first; index < model->sample_count; index += 2) {
            print_value(text, model->counts[model->samples[index].nominal], "\t");
        }
    }
    for (size_t index = 0; index < model->modifier_count; index++) {
        if (model->modifiers[index].kind != GP_FACTOR) {
            print_value(text, model->modifiers[index].up, "\t");
        }
    }
}

static int load_model(const struct gp_model_options *options, struct gp_buffer *values)
{
    struct gp_model_source *source = NULL;
    GP_SCOPED(gp_likelihood_free) struct gp_likelihood model = {0};
    int status = gp_model_source_open(&source, options, &(struct gp_read_request){0});
    status = status == GP_OK ? gp_model_source_build(source, 0, &model) : status;
    gp_model_source_close(source);
    if (status == GP_OK) {
        print_model(&model, values);
    }
    return status;
}

static int read_model(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    (void)sample;
    return load_model(&(struct gp_model_options){.model = path}, values);
}

static int read_patch(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer text = {0};
    write_workspace(&text, sample, CHANNEL("1"));
    const struct temporary_file workspace = make_file(text.bytes, text.length);
    const int status =
        load_model(&(struct gp_model_options){.model = workspace.path, .patch = path}, values);
    close(workspace.descriptor);
    return status;
}

const struct reader counts_reader = {"model-counts", generate_counts, respell_table,
                                     .read = read_counts};
const struct reader factors_reader = {"model-factors", generate_factors, respell_table,
                                      .read = read_factors};
const struct reader covariance_reader = {"model-covariance", generate_covariance, respell_table,
                                         .read = read_covariance};
const struct reader datacard_reader = {"model-datacard", generate_model, respell_datacard,
                                       .read = read_model};
const struct reader workspace_reader = {"model-workspace", generate_model, respell_workspace,
                                        .read = read_model};
const struct reader patch_reader = {"model-patch", generate_model, respell_patch,
                                    .read = read_patch};
