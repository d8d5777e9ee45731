#include "lib/jobs/hmm/input/layout.h"

#include <inttypes.h>
#include <stdio.h>

/* One way to read a row: under some delimiter, and some header or none. */
struct guess {
    struct gp_shape row;
    const struct gp_hmm_header *header;
    struct gp_shape names;
    size_t unnamed; /* columns before those that the header names */
    bool fits;      /* the row has a column for each name */
    struct gp_hmm_layout layout;
    struct gp_field word;
    int symbol; /* unknown while the alphabet is being learnt */
};

/* Then a word that is read from the wrong column makes no error. */
static bool takes_any_word(const struct gp_hmm_head *head)
{
    return head->reading->symbols.learns ||
           head->reading->options->unknown == GP_HMM_UNKNOWN_MISSING;
}

static void match_header(const struct gp_hmm_head *head, struct guess *guess)
{
    const struct gp_shape *row = &guess->row;
    const struct gp_buffer *text = &guess->header->text;
    const struct gp_shape names =
        gp_shape_as_header(text->bytes, text->bytes + text->length, row->delimiter, 0, head->spec);
    guess->names = names;
    /* R names no column for the quoted row names that it writes first. */
    guess->unnamed = *row->start == '"' && *names.start == '"' && row->fields == names.fields + 1;
    guess->fits = names.filled + guess->unnamed <= row->fields &&
                  row->filled <= names.fields + guess->unnamed;
}

/* A delimiter at the end of the row makes no column, unless one is named or needed there. */
static size_t count_columns(const struct gp_hmm_head *head, const struct guess *guess)
{
    const size_t named = guess->names.filled + guess->unnamed;
    const size_t least = head->spec->main_count == 0 ? 2 : head->spec->columns_needed;
    const size_t wanted = named > least ? named : least;
    return wanted > guess->row.fields   ? guess->row.fields
           : wanted > guess->row.filled ? wanted
                                        : guess->row.filled;
}

static int take_selection(const struct gp_hmm_head *head, struct gp_hmm_layout *layout,
                          const struct gp_selection *selection)
{
    if (selection->width != 1) {
        return GP_FAIL("the symbols could be in %zu columns; choose one by -c", selection->width);
    }
    layout->symbol_column = selection->columns[0];
    layout->key_column = selection->key;
    const bool key_is_last = selection->key != GP_NO_KEY && selection->key > selection->columns[0];
    const size_t needed = 1 + (key_is_last ? selection->key : selection->columns[0]);
    /* Words after the wanted columns of a log line may be any in number. */
    if (layout->delimiter == GP_BLANKS && head->spec->main_count > 0 &&
        (needed < layout->min_columns || !takes_any_word(head))) {
        layout->min_columns = needed;
        layout->max_columns = SIZE_MAX;
    }
    return GP_OK;
}

static int select_columns(const struct gp_hmm_head *head, struct guess *guess)
{
    struct gp_columns columns = {.count = count_columns(head, guess)};
    struct gp_selection selection = {0};
    guess->layout = (struct gp_hmm_layout){.delimiter = guess->row.delimiter,
                                           .min_columns = columns.count,
                                           .max_columns = guess->row.fields};
    int status =
        guess->header ? gp_shape_copy_names(&guess->names, guess->unnamed, &columns) : GP_OK;
    status = status == GP_OK ? gp_select_columns(&selection, head->spec, &columns) : status;
    status = status == GP_OK ? take_selection(head, &guess->layout, &selection) : status;
    gp_shape_free_names(&columns);
    gp_selection_free(&selection);
    return status;
}

static int find_symbol(const struct gp_hmm_head *head, struct guess *guess)
{
    struct gp_hmm_symbols *symbols = &head->reading->symbols;
    struct gp_cursor cursor =
        gp_record_start(guess->row.start, guess->row.end, guess->row.delimiter);
    char word[2 * GP_HMM_LONGEST_NAME];
    for (size_t column = 0; column <= guess->layout.symbol_column; column++) {
        gp_record_next(&cursor, &guess->word);
    }
    if (symbols->learns || guess->word.length > sizeof word) {
        return GP_OK;
    }
    return gp_hmm_symbol_of_word(symbols, word, gp_field_copy(&guess->word, word), false,
                                 &guess->symbol);
}

static int refuse_shape(const struct guess *guess)
{
    return GP_FAIL("the row has %zu column%s, but the header on line %" PRIu64
                   " has %zu; -d sets the delimiter",
                   guess->row.fields, gp_plural(guess->row.fields), guess->header->line,
                   guess->names.filled);
}

/* Fails if the row cannot be read in that way. A log line need not fit its header, if it has a
 * symbol in the right place; or, while any word is one, if it only lacks its last columns. */
static int try_guess(const struct gp_hmm_head *head, struct guess *guess)
{
    guess->symbol = GP_HMM_UNKNOWN;
    if (!guess->header) {
        GP_TRY(select_columns(head, guess));
        return find_symbol(head, guess);
    }
    match_header(head, guess);
    if (!guess->fits && guess->row.delimiter != guess->names.delimiter) {
        return refuse_shape(guess);
    }
    const int status = select_columns(head, guess);
    GP_TRY(status == GP_OK ? find_symbol(head, guess) : GP_OK);
    const bool lacks_last = head->reading->symbols.learns && guess->row.delimiter != GP_BLANKS &&
                            guess->row.fields < guess->names.fields;
    return guess->fits || guess->symbol >= 0 || lacks_last ? status : refuse_shape(guess);
}

/* Evidence, from the weightiest: the header fits; the alphabet agrees; the header is parted as the
 * row is; it is no comment. */
static int score(const struct guess *guess)
{
    return 8 * guess->fits + 4 * (guess->symbol != GP_HMM_UNKNOWN) +
           2 * (guess->names.delimiter == guess->row.delimiter) +
           (guess->header && !guess->header->is_comment);
}

/* Finds the best way to read a row, or fails with what is wrong with the likeliest. A tie takes the
 * delimiter that is more rarely part of a field, and then the later header. */
static int choose_guess(const struct gp_hmm_head *head, const struct gp_shape *record,
                        const char *end, struct guess *best)
{
    const struct gp_input_options *options = &head->spec->request->options;
    const char given[] = {options->delimiter, '\0'};
    const char *delimiters = *given ? given : options->decimal_comma ? "\t; " : "\t;, ";
    char fault[GP_MESSAGE_SIZE] = "";
    int most = -1;
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        const struct gp_shape row = gp_shape_of(record->start, end, *delimiter, head->spec);
        if (row.unclosed || (row.fields < 2 && delimiter[1])) {
            continue;
        }
        for (size_t index = head->spec->by_name ? head->header_count : 1; index-- > 0;) {
            struct guess guess = {row, .header = head->header_count ? &head->headers[index] : NULL};
            const int status = try_guess(head, &guess);
            if (status == GP_OK && score(&guess) > most) {
                most = score(&guess);
                *best = guess;
            }
            if (status != GP_OK && !*fault) {
                snprintf(fault, sizeof fault, "%s", gp_message());
            }
        }
    }
    return most >= 0 ? GP_OK : GP_FAIL("%s", *fault ? fault : "a quote is never closed");
}

/* Keeps the message of the first failure, for a row that may yet prove to be a title. */
static void hold_fault(struct gp_hmm_head *head)
{
    if (!head->fault_line) {
        head->fault_line = head->reading->line;
        snprintf(head->fault, sizeof head->fault, "%s", gp_message());
    }
}

static int raise_fault(const struct gp_hmm_head *head)
{
    head->reading->line = head->fault_line;
    return GP_FAIL("%s", head->fault);
}

static int refuse_names(const struct gp_hmm_head *head)
{
    const struct gp_column_spec *spec = head->spec;
    const struct gp_selector *named = spec->selectors;
    while (!named->name.bytes) {
        named++;
    }
    const struct gp_selector *last = &spec->selectors[spec->count - 1];
    return GP_FAIL(
        "no header has the column %s%s", gp_quote(named->name.bytes, named->name.length).text,
        spec->request->key && named != last && last->name.bytes ? " and that of -g" : "");
}

static bool shows_names(const struct gp_hmm_head *head, const char *start, const char *end)
{
    const char given = head->spec->request->options.delimiter;
    return gp_shape_as_header(start, end, (char)(given ? given : GP_BLANKS), 0, head->spec)
        .has_names;
}

/* Of very many, the latest takes the last place. */
static int add_header(struct gp_hmm_head *head, const char *start, const char *end, bool is_comment)
{
    head->header_count += head->header_count < GP_COUNT_OF(head->headers);
    struct gp_hmm_header *header = &head->headers[head->header_count - 1];
    header->line = head->reading->line;
    header->is_comment = is_comment;
    header->text.length = 0;
    gp_buffer_append(&header->text, start, (size_t)(end - start));
    return header->text.status;
}

static void note_word(const struct gp_hmm_head *head, const struct gp_field *word, const char *fate)
{
    gp_note("%s:%" PRIu64 ": the row with %s is taken for %s", head->reading->file,
            head->reading->line, gp_quote(word->text, word->length).text, fate);
}

static void note_record(const struct gp_hmm_head *head, const struct gp_shape *record,
                        const char *fate)
{
    gp_note("%s:%" PRIu64 ": %s is taken for %s", head->reading->file, head->reading->line,
            gp_quote(record->start, (size_t)(record->end - record->start) - 1).text, fate);
}

/* A symbol or a key may be spelt as a column's name is. */
static bool is_data_despite_names(const struct gp_hmm_head *head, const struct guess *guess)
{
    return guess->symbol != GP_HMM_UNKNOWN || (takes_any_word(head) && !guess->header->is_comment);
}

/* A title or a comment may mention the names too, so the header is the line that the data fits.
 * Only a later header excuses a row that fits none. */
static int take_row_by_names(struct gp_hmm_head *head, const struct gp_shape *record,
                             const char *end)
{
    struct guess guess = {0};
    const bool has_names = shows_names(head, record->start, record->end);
    const bool is_row = head->header_count && choose_guess(head, record, end, &guess) == GP_OK;
    const bool is_alike = is_row && (guess.fits || guess.row.delimiter != GP_BLANKS) &&
                          guess.names.delimiter == guess.row.delimiter;
    if (has_names ? is_alike && is_data_despite_names(head, &guess) : is_row) {
        head->layout = guess.layout;
        return head->fault_line ? raise_fault(head) : GP_OK;
    }
    if (is_alike) {
        note_record(head, record, "the header");
    }
    if (has_names) {
        head->fault_line = 0;
        GP_TRY(add_header(head, record->start, record->end, false));
    } else if (head->header_count) {
        hold_fault(head);
    }
    return GP_OK;
}

/* A row without a symbol is a title or a header, unless it has the shape of the one before. */
static int take_row_by_numbers(struct gp_hmm_head *head, const struct gp_shape *record,
                               const char *end)
{
    const struct gp_hmm_reading *reading = head->reading;
    const bool no_header = head->spec->request->options.no_header;
    struct guess guess = {.row = *record};
    const int status = choose_guess(head, record, end, &guess);
    const bool repeats =
        guess.row.fields == head->title.fields && guess.row.delimiter == head->title.delimiter;
    const bool must_be_data = no_header || repeats || takes_any_word(head);
    if (status != GP_OK && must_be_data) {
        return repeats && head->title_count == 1 && head->fault_line ? raise_fault(head) : status;
    }
    const bool has_symbol = status == GP_OK && guess.symbol != GP_HMM_UNKNOWN;
    if (takes_any_word(head) && !has_symbol && !no_header && !reading->symbols.learns) {
        note_word(head, &guess.word,
                  "a step with no observation; if it is a header, use --skip-lines");
    }
    if (has_symbol || must_be_data) {
        head->layout = guess.layout;
        return GP_OK;
    }
    head->title = guess.row;
    if (status == GP_OK) {
        note_word(head, &guess.word, "a header; see --no-header");
        /* This is the fault if no row has a symbol. */
        gp_hmm_symbol_refuse(&reading->symbols, guess.word.text, guess.word.length);
    } else {
        note_record(head, record, "a title");
    }
    if (status != GP_OK || head->title_count > 0) {
        hold_fault(head);
    }
    return GP_OK;
}

static int take_record(struct gp_hmm_head *head, const struct gp_shape *record, const char *end)
{
    const char *comment = gp_comment_text(record->start);
    if (comment) {
        comment += strspn(comment, "# \t");
        return shows_names(head, comment, record->end)
                   ? add_header(head, comment, record->end, true)
                   : GP_OK;
    }
    if (record->filled == 0) {
        return GP_OK;
    }
    GP_TRY((head->spec->by_name ? take_row_by_names : take_row_by_numbers)(head, record, end));
    if (head->layout.delimiter || ++head->title_count < GP_MAX_TITLES) {
        return GP_OK;
    }
    return head->fault_line ? raise_fault(head) : refuse_names(head);
}

int gp_hmm_head_read(struct gp_hmm_head *head, const char **at, const char *end)
{
    struct gp_hmm_reading *reading = head->reading;
    while (*at < end) {
        if (reading->line <= head->spec->request->options.skip_lines) {
            *at = (const char *)memchr(*at, '\n', (size_t)(end - *at)) + 1;
            reading->line++;
            continue;
        }
        const struct gp_shape record = gp_shape_guess(*at, end, NULL, head->spec);
        if (record.unclosed) {
            return reading->has_ended ? GP_FAIL("a quote is never closed") : GP_OK;
        }
        GP_TRY(take_record(head, &record, end));
        if (head->layout.delimiter) {
            break;
        }
        reading->line += record.lines;
        *at = record.end;
    }
    return GP_OK;
}

int gp_hmm_head_end(struct gp_hmm_head *head)
{
    if (head->fault_line) {
        return raise_fault(head);
    }
    head->reading->line--;
    return head->spec->by_name && head->title_count && !head->header_count ? refuse_names(head)
                                                                           : GP_OK;
}

void gp_hmm_head_free(struct gp_hmm_head *head)
{
    for (size_t index = 0; index < head->header_count; index++) {
        gp_buffer_free(&head->headers[index].text);
    }
}
