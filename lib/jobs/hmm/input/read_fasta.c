/* Observations as FASTA records. */
#include "kernels/hmm/letters.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/input/steps.h"

enum { LONGEST_RECORD_NAME = 4096 };

struct fasta {
    struct gp_hmm_reader *reader;
    uint8_t codes[256]; /* what is stored for each letter that has been seen */
    bool starts_line;
};

static bool starts_comment(const struct fasta *fasta, char letter)
{
    return letter == ';' || letter == fasta->reader->symbols.dialect.comment;
}

static int take_letter(struct fasta *fasta, char letter)
{
    struct gp_hmm_reader *reader = fasta->reader;
    struct gp_hmm_symbols *symbols = &reader->symbols;
    /* The kernels stop at the NUL after the text, so it must never get a code. */
    if (letter == '\0') {
        return GP_FAIL("a NUL byte: this is not text");
    }
    /* As where files without a last line end were joined. The name must not pass for symbols. */
    if (letter == '>') {
        return GP_FAIL("a record's \">\" must start its line");
    }
    const bool is_gap =
        (letter == 'N' || letter == 'n') && reader->options->unknown != GP_HMM_UNKNOWN_ERROR;
    int symbol = symbols->by_byte[(uint8_t)letter];
    if (symbols->learns) {
        reader->has_learnt_n |= is_gap;
        const char upper = gp_hmm_upper(letter);
        GP_TRY(gp_hmm_symbol_of_word(symbols, &upper, 1, false, &symbol));
    }
    if (symbol == GP_HMM_UNKNOWN && letter >= 'A' && !symbols->learns &&
        symbols->block->alphabet.count == 0) {
        return GP_FAIL("FASTA needs a model that names its symbols, as in \"alphabet: A C G T\"");
    }
    symbol = symbol == GP_HMM_UNKNOWN && is_gap ? GP_HMM_MISSING : symbol;
    GP_TRY(gp_hmm_add_symbol(reader, symbol, &letter, 1));
    if (reader->data->has_symbols && !starts_comment(fasta, letter)) {
        fasta->codes[(uint8_t)letter] = reader->data->symbols[reader->data->length - 1];
    }
    return GP_OK;
}

/* Leaves `at` alone if the name is not all there yet. */
static int take_header(struct fasta *fasta, const char **at, const char *end)
{
    struct gp_hmm_reader *reader = fasta->reader;
    const char *name = *at + 1 + strspn(*at + 1, " \t");
    const size_t length = strcspn(name, " \t\n");
    reader->data->is_open = false;
    if (name + length - *at > LONGEST_RECORD_NAME) {
        return GP_FAIL("the record's name is longer than %d bytes", LONGEST_RECORD_NAME);
    }
    if (name + length >= end) {
        return GP_OK;
    }
    *at = name + length;
    reader->skips_line = true;
    return gp_hmm_data_begin(reader->data, reader->file, length ? name : NULL, length);
}

static const char *take_known_letters(struct fasta *fasta, const char *at)
{
    struct gp_hmm_reader *reader = fasta->reader;
    struct gp_hmm_data *data = reader->data;
    if (!data->has_symbols) {
        return at;
    }
    struct gp_hmm_cursor cursor = {at, data->symbols + data->length, reader->line};
    GP_SIMD_CHOOSE(gp_hmm_letters)->encode_run(fasta->codes, &cursor, true);
    data->length = (size_t)(cursor.symbols - data->symbols);
    reader->line = cursor.line;
    fasta->starts_line = cursor.at == at ? fasta->starts_line : cursor.at[-1] == '\n';
    return cursor.at;
}

static int parse(void *context, const char **at, const char *end)
{
    struct fasta *fasta = context;
    struct gp_hmm_reader *reader = fasta->reader;
    const char *const start = *at = take_known_letters(fasta, *at);
    if (start == end) {
        return GP_OK;
    }
    if (fasta->starts_line && *start == '>') {
        return take_header(fasta, at, end);
    }
    reader->skips_line = fasta->starts_line && starts_comment(fasta, *start);
    if (!reader->skips_line && *start != ' ' && *start != '\t' && *start != '\n') {
        GP_TRY(take_letter(fasta, *start));
    }
    fasta->starts_line = *start == '\n';
    reader->line += *start == '\n';
    ++*at;
    return GP_OK;
}

int gp_hmm_read_fasta(struct gp_hmm_reader *reader)
{
    struct fasta fasta = {.reader = reader, .starts_line = true};
    memset(fasta.codes, GP_HMM_NO_CODE, sizeof fasta.codes);
    const struct gp_input_options *options = &reader->options->request.options;
    if (reader->options->split != GP_HMM_SPLIT_NONE || options->delimiter || options->thousands ||
        options->decimal_comma || options->has_header || options->no_header || options->ragged) {
        gp_note("%s: --split and the options that describe a table have no effect on FASTA",
                reader->file);
    }
    reader->may_start_with_header = false;
    return gp_hmm_parse_text(reader, parse, &fasta);
}

/* These letters are half of a typical protein. Of them, only D, H and V have a meaning in DNA, and
 * there they are rare. */
static bool is_protein(const struct gp_hmm_symbols *symbols, const struct gp_hmm_data *data)
{
    size_t counts[UINT8_MAX + 1] = {0};
    size_t telling = 0;
    for (size_t step = 0; step < data->length; step++) {
        counts[data->symbols[step]]++;
    }
    for (const char *letter = "DEFHILPQV"; *letter; letter++) {
        const int symbol = symbols->by_byte[(uint8_t)*letter];
        telling += symbol >= 0 ? counts[symbol] : 0;
    }
    return 10 * telling > data->length - counts[symbols->by_byte['N']];
}

int gp_hmm_settle_n(struct gp_hmm_reader *reader)
{
    struct gp_hmm_symbols *symbols = &reader->symbols;
    struct gp_hmm_data *data = reader->data;
    const int n = symbols->by_byte['N'];
    if (!reader->has_learnt_n || n < 0 || !data->has_symbols || is_protein(symbols, data)) {
        return GP_OK;
    }
    for (size_t step = 0; step < data->length; step++) {
        const uint8_t symbol = data->symbols[step];
        data->symbols[step] =
            symbol == n || symbol == symbols->missing ? symbols->missing : symbol - (symbol > n);
    }
    GP_SCOPED(gp_keys_free) struct gp_keys learnt = symbols->words;
    symbols->words = (struct gp_keys){0};
    for (size_t index = 0; index < learnt.count; index++) {
        const char *word = gp_keys_text(&learnt, index);
        GP_TRY(index == (size_t)n ? GP_OK
                                  : gp_keys_add(&symbols->words, word, strlen(word), &(size_t){0}));
    }
    return GP_OK;
}
