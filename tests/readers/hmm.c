/* The readers of hidden Markov models, and of each form of their observations. */
#include "lib/jobs/hmm/input/input.h"
#include "tests/readers/readers.h"

#include <string.h>
#include <unistd.h>

enum { LETTERS, NAMES, NUMBERS, ALPHABETS, SYMBOLS = 4 };

/* Each ends with its word for a step with no observation. */
static const char *const alphabets[ALPHABETS][SYMBOLS + 1] = {
    {"A", "C", "G", "T", "N"}, {"walk", "shop", "read", "nap", "NA"}, {"1", "2", "3", "4", "NA"}};

static const char *const models[] = {
    [LETTERS] = "M= 4 N= 1 alphabet: A C G T A: 1 B: .25 .25 .25 .25 pi: 1",
    [NAMES] = "M= 4 N= 1 alphabet: walk shop read nap A: 1 B: .25 .25 .25 .25 pi: 1",
    [NUMBERS] = "M= 4 N= 1 A: 1 B: .25 .25 .25 .25 pi: 1",
    [ALPHABETS] = "D= 2 N= 1 A: 1 mean: 0 0 var: 1 1 pi: 1"};

static void generate_steps(struct sample *sample, struct choices *choices, size_t steps,
                           bool has_missing)
{
    const size_t line_length = 1 + choose(choices, one_in(choices, 2) ? 150 : 3);
    for (size_t step = 1; step <= steps; step++) {
        gp_buffer_print(&sample->data, "%s%c",
                        alphabets[sample->variant][choose(choices, SYMBOLS + has_missing)],
                        step < steps && step % line_length ? '\t' : '\n');
    }
}

static void generate_symbols(struct sample *sample, struct choices *choices)
{
    sample->variant = choose(choices, ALPHABETS);
    generate_steps(sample, choices, sample->rows, sample->variant != LETTERS && one_in(choices, 3));
}

static void respell_any_symbols(struct sample *sample, struct choices *choices,
                                struct gp_buffer *file)
{
    (sample->variant == LETTERS ? respell_letters : respell_symbols)(sample, choices, file);
}

static void generate_seq(struct sample *sample, struct choices *choices)
{
    sample->variant = choose(choices, ALPHABETS);
    for (size_t left = 1 + choose(choices, 3); left > 0; left--) {
        const size_t steps = 1 + choose(choices, sample->rows);
        gp_buffer_print(&sample->data, "T=\t%zu\n", steps);
        generate_steps(sample, choices, steps, false);
    }
}

static void generate_fasta(struct sample *sample, struct choices *choices)
{
    sample->variant = LETTERS;
    for (size_t left = 1 + choose(choices, 3); left > 0; left--) {
        gp_buffer_print(&sample->data, ">chr%zu\n", left);
        const size_t steps = choose(choices, 4 * sample->rows);
        generate_steps(sample, choices, steps, one_in(choices, 3));
    }
}

/* Rows of a key and a step. A key's rows are consecutive. */
static void generate_rows(struct sample *sample, struct choices *choices)
{
    size_t key = choose(choices, 12);
    sample->key_column = 1;
    generate_header(sample, choices);
    for (size_t row = 0; row < sample->rows; row++) {
        key += one_in(choices, 4);
        generate_key(&sample->data, key, "\t");
        if (sample->variant == ALPHABETS) {
            generate_number(&sample->data, choices, "\t");
            generate_number(&sample->data, choices, "\n");
        } else {
            generate_steps(sample, choices, 1, sample->variant != LETTERS && one_in(choices, 3));
        }
    }
}

static void generate_named_rows(struct sample *sample, struct choices *choices)
{
    sample->variant = choose(choices, ALPHABETS);
    sample->width = 2;
    generate_rows(sample, choices);
}

static void generate_numeric_rows(struct sample *sample, struct choices *choices)
{
    sample->variant = ALPHABETS;
    sample->width = 3;
    generate_rows(sample, choices);
}

static void print_step(const struct sample *sample, const struct gp_hmm_data *data, size_t step,
                       struct gp_buffer *text)
{
    if (sample->variant == ALPHABETS) {
        print_value(text, data->values[2 * step], "\t");
        print_value(text, data->values[2 * step + 1], "\n");
    } else {
        const double symbol = gp_hmm_data_symbol(data, step);
        gp_buffer_print(text, "%s\n",
                        alphabets[sample->variant][symbol < SYMBOLS ? (int)symbol : SYMBOLS]);
    }
}

/* In the form of the sample: with keys, with FASTA's names, or with T=. */
static void print_sequences(const struct sample *sample, const struct gp_hmm_data *data,
                            struct gp_buffer *text)
{
    for (size_t sequence = 0; sequence < data->count; sequence++) {
        const size_t first = data->sequences[sequence].first;
        const size_t end = gp_hmm_data_end(data, sequence);
        const char *name = data->names.bytes + data->sequences[sequence].name;
        if (sample->data.bytes[0] == '>') {
            gp_buffer_print(text, ">%s\n", name);
        } else if (sequence > 0 ? !sample->key_column : strncmp(sample->data.bytes, "T=", 2) == 0) {
            gp_buffer_print(text, "T=\t%zu\n", end - first);
        }
        for (size_t step = first; step < end; step++) {
            if (sample->key_column) {
                gp_buffer_print(text, "%s\t", name);
            }
            print_step(sample, data, step, text);
        }
    }
}

static int read_observations(const struct sample *sample, const char *path,
                             struct gp_buffer *values)
{
    const char *model_text = models[sample->variant];
    const struct temporary_file model_file = make_file(model_text, strlen(model_text));
    const struct gp_hmm_source source = {
        .request = {.paths = &path, .path_count = 1, .key = sample->key_column ? "1" : NULL},
        .split = GP_HMM_SPLIT_NONE,
        .unknown = GP_HMM_UNKNOWN_DEFAULT};
    struct gp_hmm_model model = {0};
    struct gp_hmm_sink sink = {0};
    int status = gp_hmm_model_read(&model, model_file.path, false);
    if (status == GP_OK) {
        status = gp_hmm_read(&source, &model, &sink);
    }
    if (status == GP_OK) {
        print_sequences(sample, &sink.data, values);
    }
    gp_hmm_data_free(&sink.data);
    gp_hmm_model_free(&model);
    close(model_file.descriptor);
    return status;
}

static void generate_matrix(struct gp_buffer *text, struct choices *choices, const char *keyword,
                            size_t rows, size_t columns)
{
    gp_buffer_print(text, "%s\n", keyword);
    for (size_t index = 1; index <= rows * columns; index++) {
        const int digits = 1 + (int)choose(choices, 17);
        gp_buffer_print(text, "%.*g%c", digits, (double)(1 + choose(choices, 250)) / 251,
                        index % columns ? '\t' : '\n');
    }
}

static void generate_blocks(struct gp_buffer *text, struct choices *choices, size_t states)
{
    gp_buffer_print(text, "N=\t%zu\n", states);
    generate_matrix(text, choices, "A:", states, states);
    gp_buffer_print(text, "emit:\tmixture\t3\t2\n");
    generate_matrix(text, choices, "weight:", states, 2);
    generate_matrix(text, choices, "mean:", 2 * states, 3);
    generate_matrix(text, choices, "var:", 2 * states, 3);
    gp_buffer_print(text, "emit:\tcategorical\t2\nalphabet:\tgamma\t\"emit:\"\n");
    generate_matrix(text, choices, "B:", states, 2);
    gp_buffer_print(text, "emit:\tbernoulli\t1\n");
    generate_matrix(text, choices, "prob:", states, 1);
    generate_matrix(text, choices, "pi:", 1, states);
}

/* The keywords come in the order in which a model is written. */
static void generate_model(struct sample *sample, struct choices *choices)
{
    static const char *const emissions[] = {"B:", "mean:", "rate:"};
    enum { CATEGORICAL, GAUSSIAN };
    struct gp_buffer *text = &sample->data;
    const size_t emission = choose(choices, GP_COUNT_OF(emissions));
    const size_t states = 1 + choose(choices, sample->rows < 100 ? 3 : 100);
    if (one_in(choices, 4)) {
        generate_blocks(text, choices, states);
        return;
    }
    gp_buffer_print(text, "%c=\t3\nN=\t%zu\n", emission == CATEGORICAL ? 'M' : 'D', states);
    if (emission == CATEGORICAL && one_in(choices, 2)) {
        gp_buffer_print(text, "alphabet:\twalk\t\"C#\"\t\"a:b\"\n");
    }
    if (states == 2 && one_in(choices, 2)) {
        gp_buffer_print(text, "states:\t\"#1\"\tZ\xc3\xbcrich\n");
    }
    generate_matrix(text, choices, "A:", states, states);
    generate_matrix(text, choices, emissions[emission], states, 3);
    if (emission == GAUSSIAN) {
        generate_matrix(text, choices, "var:", states, 3);
    }
    generate_matrix(text, choices, "pi:", 1, states);
}

static int read_model(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    (void)sample;
    struct gp_hmm_model model = {0};
    int status = gp_hmm_model_read(&model, path, false);
    if (status == GP_OK) {
        struct capture capture = start_capture();
        struct gp_text_writer writer;
        gp_text_writer_stdout(&writer);
        gp_hmm_model_write(&model, &writer);
        status = gp_text_writer_close(&writer);
        end_capture(&capture, values);
    }
    gp_hmm_model_free(&model);
    return status;
}

const struct reader symbols_reader = {"hmm-symbols", generate_symbols, respell_any_symbols,
                                      .read = read_observations};
const struct reader seq_reader = {"hmm-seq", generate_seq, respell_words,
                                  .read = read_observations};
const struct reader fasta_reader = {"hmm-fasta", generate_fasta, respell_fasta,
                                    .read = read_observations};
const struct reader named_rows_reader = {"hmm-named-rows", generate_named_rows, respell_table,
                                         .read = read_observations};
const struct reader numeric_rows_reader = {"hmm-numeric-rows", generate_numeric_rows, respell_table,
                                           .read = read_observations};
const struct reader model_reader = {"hmm-model", generate_model, respell_words, .read = read_model};
