/* The properties that readers.h lists, and the slow parser that they are judged by. */
#include "lib/base/log.h"
#include "tests/readers/readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct reader *const readers[] = {
    &table_reader,    &keyed_table_reader, &binary_reader,       &symbols_reader,
    &seq_reader,      &fasta_reader,       &named_rows_reader,   &numeric_rows_reader,
    &model_reader,    &melt_input_reader,  &melt_restart_reader, &melt_bias_reader,
    &discrete_reader, &mvnormal_reader,    &edges_reader,        &hist_edges_reader,
    &partial_reader,  &counts_reader,      &factors_reader,      &covariance_reader,
    &datacard_reader, &workspace_reader,   &patch_reader};
const size_t reader_count = GP_COUNT_OF(readers);

/* Rewrites clean text so that equal values have equal bytes. Line breaks count only in tables. */
static void parse_slowly(const struct reader *reader, const struct gp_buffer *clean,
                         struct gp_buffer *values)
{
    const bool is_table = reader->respell == respell_table || reader->respell == respell_binary;
    values->length = 0;
    gp_buffer_append(values, "", 0);
    for (size_t start = 0, end = 0; end < clean->length; end++) {
        const char byte = clean->bytes[end];
        if (byte != '\t' && byte != '\n' && (is_table || byte != ' ')) {
            continue;
        }
        char *word = strndup(clean->bytes + start, end - start);
        char *rest = NULL;
        const double number = strtod(word, &rest);
        const int after = is_table ? byte : '\t';
        if (*word && !*rest) {
            gp_buffer_print(values, "%.17g%c", number, after);
        } else {
            gp_buffer_print(values, "%s%c", word, after);
        }
        free(word);
        start = end + 1;
    }
}

struct outcome {
    int status;
    struct gp_buffer values; /* or the message of a refusal */
};

struct test_case {
    const struct reader *reader;
    struct choices *choices;
    struct sample sample;
    struct gp_buffer file;
    struct outcome expected;
    struct outcome from_file;
    struct outcome delivered;
};

static void run_reader(struct test_case *test, struct choices *delivery, struct outcome *outcome)
{
    struct gp_buffer printed = {0};
    gp_set_message("%s", "");
    outcome->status = read_delivered(test->reader, &test->sample, &test->file, delivery, &printed);
    if (outcome->status == GP_OK) {
        parse_slowly(test->reader, &printed, &outcome->values);
    } else {
        outcome->values.length = 0;
        gp_buffer_print(&outcome->values, "%s", gp_message());
    }
    gp_buffer_free(&printed);
}

/* As an argument for printf(1), so that a failure can be repeated in a shell. */
static void show(const char *label, const char *bytes, size_t length)
{
    enum { MAX_SHOWN = 1000 };
    fprintf(stderr, "  %s: '", label);
    for (size_t index = 0; index < length && index < MAX_SHOWN; index++) {
        const unsigned char byte = (unsigned char)bytes[index];
        if (byte == '\n' || byte == '\t') {
            fputs(byte == '\n' ? "\\n" : "\\t", stderr);
        } else {
            const bool is_plain = byte >= ' ' && byte <= '~' && !strchr("%'\\", byte);
            fprintf(stderr, is_plain ? "%c" : "\\%03o", byte);
        }
    }
    fputs(length > MAX_SHOWN ? "'...\n" : "'\n", stderr);
}

static bool agree(const struct test_case *test, const struct outcome *want,
                  const struct outcome *got, const char *complaint)
{
    enum { CONTEXT = 60 };
    const bool has_messages = want->values.length > 0 && got->values.length > 0;
    if (want->status == got->status &&
        (got->status ? has_messages : strcmp(want->values.bytes, got->values.bytes) == 0)) {
        return true;
    }
    fprintf(stderr, "%s: %s\n", test->reader->name, complaint);
    show("file", test->file.bytes, test->file.length);
    /* Long results are shown from just before their first difference. */
    size_t skipped = 0;
    while (want->values.bytes[skipped] &&
           want->values.bytes[skipped] == got->values.bytes[skipped]) {
        skipped++;
    }
    skipped = skipped > CONTEXT ? skipped - CONTEXT : 0;
    show(want->status ? "wanted a refusal" : "wanted", want->values.bytes + skipped,
         want->values.length - skipped);
    show(got->status ? "got a refusal" : "got", got->values.bytes + skipped,
         got->values.length - skipped);
    return false;
}

static bool ignores_delivery(struct test_case *test)
{
    run_reader(test, NULL, &test->from_file);
    run_reader(test, test->choices, &test->delivered);
    return agree(test, &test->from_file, &test->delivered, "the result depends on the delivery");
}

static void write_file(struct test_case *test, struct choices *spelling)
{
    test->file.length = 0;
    gp_buffer_append(&test->file, "", 0);
    test->reader->respell(&test->sample, spelling, &test->file);
}

static enum verdict check_properties(struct test_case *test)
{
    write_file(test, NULL);
    run_reader(test, NULL, &test->from_file);
    if (!agree(test, &test->expected, &test->from_file, "a plain file is misread")) {
        return WRONG;
    }
    write_file(test, test->choices);
    if (!ignores_delivery(test)) {
        return WRONG;
    }
    const bool refused = test->from_file.status != GP_OK;
    if (!refused && !agree(test, &test->expected, &test->from_file, "a respelt file is misread")) {
        return WRONG;
    }
    damage(&test->file, test->choices);
    if (!ignores_delivery(test)) {
        return WRONG;
    }
    return refused ? RESPELLING_REFUSED : SAME_VALUES;
}

enum verdict check_reader(const struct reader *reader, struct choices *choices, size_t rows)
{
    struct test_case test = {reader, choices, .sample.rows = rows};
    struct gp_buffer expected = {0};
    gp_log_configure("readers", true, false);
    reader->generate(&test.sample, choices);
    if (reader->expect) {
        reader->expect(&test.sample, &expected);
    }
    parse_slowly(reader, reader->expect ? &expected : &test.sample.data, &test.expected.values);
    const enum verdict verdict = check_properties(&test);
    struct gp_buffer *const buffers[] = {
        &expected,  &test.sample.header,   &test.sample.data,      &test.sample.footer,
        &test.file, &test.expected.values, &test.from_file.values, &test.delivered.values};
    for (size_t index = 0; index < GP_COUNT_OF(buffers); index++) {
        gp_buffer_free(buffers[index]);
    }
    return verdict;
}
