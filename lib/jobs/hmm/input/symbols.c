#include "lib/jobs/hmm/input/symbols.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"

static const char *fold_case(const struct gp_hmm_symbols *symbols, const char *word, size_t length,
                             char *room)
{
    for (size_t index = 0; index < length && symbols->ignores_case; index++) {
        room[index] = gp_hmm_upper(word[index]);
    }
    return symbols->ignores_case ? room : word;
}

static int index_names(struct gp_hmm_symbols *symbols)
{
    const struct gp_keys *alphabet = &symbols->block->alphabet;
    for (size_t index = 0; index < alphabet->count; index++) {
        char room[GP_HMM_LONGEST_NAME];
        const char *name = gp_keys_text(alphabet, index);
        const size_t length = strlen(name);
        size_t ordinal = 0;
        GP_TRY(
            gp_keys_add(&symbols->words, fold_case(symbols, name, length, room), length, &ordinal));
        symbols->are_letters &= length == 1;
        symbols->have_blanks |= strchr(name, ' ') != NULL;
        symbols->have_digits |= *name >= '0' && *name <= '9';
    }
    return GP_OK;
}

int gp_hmm_symbols_start(struct gp_hmm_symbols *symbols, struct gp_hmm_block *block, size_t column)
{
    const bool named = block->alphabet.count > 0;
    const bool learns = block->size == 0;
    *symbols =
        (struct gp_hmm_symbols){.block = block,
                                .column = column,
                                .dialect = symbols->dialect,
                                .learns = learns,
                                .ignores_case = named,
                                .are_letters = named,
                                .missing = (uint8_t)(learns ? GP_HMM_BYTE_SYMBOLS : block->size)};
    GP_TRY(index_names(symbols));
    if (symbols->words.count < block->alphabet.count) {
        gp_keys_free(&symbols->words);
        symbols->ignores_case = false;
        GP_TRY(index_names(symbols));
    }
    for (int byte = 0; byte < 256; byte++) {
        symbols->by_byte[byte] = GP_HMM_UNKNOWN;
        if (!learns) {
            GP_TRY(gp_hmm_symbol_of_word(symbols, &(char){(char)byte}, 1, false,
                                         &symbols->by_byte[byte]));
        }
    }
    return GP_OK;
}

static int learn(struct gp_hmm_symbols *symbols, const char *word, size_t length, int *symbol)
{
    size_t ordinal = 0;
    if (length > GP_HMM_LONGEST_NAME || memchr(word, '\0', length) || memchr(word, '\n', length)) {
        return GP_FAIL("%s cannot name a symbol, which takes one line of at most %d bytes of text",
                       gp_quote(word, length).text, GP_HMM_LONGEST_NAME);
    }
    GP_TRY(gp_keys_add(&symbols->words, word, length, &ordinal));
    if (ordinal == GP_HMM_MAX_SYMBOLS) {
        return GP_FAIL("there are over %d different symbols", GP_HMM_MAX_SYMBOLS);
    }
    *symbol = (int)ordinal;
    if (length == 1) {
        symbols->by_byte[(uint8_t)*word] = *symbol;
    }
    return GP_OK;
}

static bool is_symbol_number(double number, size_t most)
{
    return number >= 1 && number <= (double)most && number == (int)number;
}

int gp_hmm_symbol_of_number(struct gp_hmm_symbols *symbols, double number, int *symbol)
{
    const bool is_valid =
        is_symbol_number(number, symbols->learns ? GP_HMM_MAX_SYMBOLS : symbols->block->size);
    *symbol = is_valid ? (int)number - 1 : isnan(number) ? GP_HMM_MISSING : GP_HMM_UNKNOWN;
    if (is_valid && symbols->learns) {
        const struct gp_shown shown = gp_show(number);
        return learn(symbols, shown.text, strlen(shown.text), symbol);
    }
    return GP_OK;
}

bool gp_hmm_is_missing(const struct gp_dialect *dialect, struct gp_text word)
{
    double number = 0;
    if (gp_parse_real(word.bytes, word.length, '.', &number) == GP_PARSED_TEXT) {
        return dialect->missing_marks && gp_is_listed_missing(dialect, word);
    }
    gp_mark_missing(dialect, (struct gp_type){0}, &number, 1);
    return isnan(number);
}

int gp_hmm_symbol_find(const struct gp_hmm_symbols *symbols, struct gp_text word)
{
    char room[GP_HMM_LONGEST_NAME];
    size_t ordinal = 0;
    if (symbols->dialect.missing_marks && gp_is_listed_missing(&symbols->dialect, word)) {
        return GP_HMM_MISSING;
    }
    if (symbols->block->alphabet.count > 0 && word.length <= GP_HMM_LONGEST_NAME &&
        gp_keys_find(&symbols->words, fold_case(symbols, word.bytes, word.length, room),
                     word.length, &ordinal)) {
        return (int)ordinal;
    }
    return gp_hmm_is_missing(&symbols->dialect, word) ? GP_HMM_MISSING : GP_HMM_UNKNOWN;
}

int gp_hmm_symbol_of_word(struct gp_hmm_symbols *symbols, const char *word, size_t length,
                          bool numbered, int *symbol)
{
    const bool is_named = symbols->block->alphabet.count > 0;
    double number = 0;
    /* The common case of numbered symbols is parsed once. */
    const bool is_plain = !is_named && !symbols->learns && !symbols->dialect.missing_marks;
    *symbol =
        is_plain ? GP_HMM_UNKNOWN : gp_hmm_symbol_find(symbols, (struct gp_text){word, length});
    if (*symbol != GP_HMM_UNKNOWN) {
        return GP_OK;
    }
    if (symbols->learns) {
        return learn(symbols, word, length, symbol);
    }
    const bool counts = (!is_named || (numbered && !symbols->have_digits)) &&
                        gp_parse_real(word, length, '.', &number) <= GP_PARSED_MISSING;
    return counts ? gp_hmm_symbol_of_number(symbols, number, symbol) : GP_OK;
}

int gp_hmm_symbol_refuse(const struct gp_hmm_symbols *symbols, const char *word, size_t length)
{
    const struct gp_quoted quoted = gp_quote(word, length);
    if (symbols->block->alphabet.count > 0) {
        return GP_FAIL("%s is not a symbol of the model's alphabet; see --unknown and --na",
                       quoted.text);
    }
    return GP_FAIL("%s is not a symbol from 1 to %zu; see --unknown and --na", quoted.text,
                   symbols->learns ? GP_HMM_MAX_SYMBOLS : symbols->block->size);
}

int gp_hmm_symbol_store(const struct gp_hmm_symbols *symbols, struct gp_hmm_data *data, int symbol)
{
    if (data->has_symbols && symbol >= GP_HMM_BYTE_SYMBOLS) {
        GP_TRY(gp_hmm_data_widen(data, symbols->missing));
    }
    if (data->has_symbols) {
        data->symbols[data->length++] = symbol < 0 ? symbols->missing : (uint8_t)symbol;
    } else {
        data->values[data->length++] = symbol < 0 ? NAN : (double)symbol;
    }
    return GP_OK;
}

/* Words that are all numbers from 1 are the symbols' own numbers. */
static bool number_words(const struct gp_keys *words, int *new_index, size_t *size)
{
    for (size_t index = 0; index < words->count; index++) {
        double number = 0;
        if (!gp_parse_finite(gp_keys_text(words, index), &number) ||
            !is_symbol_number(number, GP_HMM_MAX_SYMBOLS)) {
            return false;
        }
        new_index[index] = (int)number - 1;
        *size = (size_t)number > *size ? (size_t)number : *size;
    }
    return true;
}

static int compare_words(const void *left, const void *right, void *words)
{
    return strcmp(gp_keys_text(words, *(const size_t *)left),
                  gp_keys_text(words, *(const size_t *)right));
}

static int sort_words(struct gp_keys *words, int *new_index, struct gp_keys *alphabet)
{
    GP_SCOPED(gp_free_pointer) size_t *order = NULL;
    GP_TRY(GP_ALLOCATE(order, words->count));
    for (size_t index = 0; index < words->count; index++) {
        order[index] = index;
    }
    qsort_r(order, words->count, sizeof *order, compare_words, words);
    for (size_t rank = 0; rank < words->count; rank++) {
        const char *word = gp_keys_text(words, order[rank]);
        new_index[order[rank]] = (int)rank;
        GP_TRY(gp_keys_add(alphabet, word, strlen(word), &(size_t){0}));
    }
    return GP_OK;
}

int gp_hmm_symbols_finish(struct gp_hmm_symbols *symbols, struct gp_hmm_data *data)
{
    struct gp_hmm_block *block = symbols->block;
    GP_SCOPED(gp_free_pointer) int *new_index = NULL;
    GP_TRY(GP_ALLOCATE(new_index, symbols->words.count + 1));
    if (!number_words(&symbols->words, new_index, &block->size)) {
        block->size = symbols->words.count;
        GP_TRY(sort_words(&symbols->words, new_index, &block->alphabet));
    }
    if (data->has_symbols && block->size > GP_HMM_BYTE_SYMBOLS) {
        GP_TRY(gp_hmm_data_widen(data, symbols->missing));
    }
    for (size_t step = 0; step < data->length; step++) {
        if (data->has_symbols) {
            const uint8_t symbol = data->symbols[step];
            data->symbols[step] =
                (uint8_t)(symbol == symbols->missing ? (int)block->size : new_index[symbol]);
        } else {
            double *value = &data->values[step * data->width + symbols->column];
            *value = isnan(*value) ? NAN : (double)new_index[(size_t)*value];
        }
    }
    return GP_OK;
}
