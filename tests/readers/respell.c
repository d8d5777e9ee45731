/* Writes clean text in the other ways that people and programs save it. None changes its meaning,
 * as gptools(7) defines that. */
#include "tests/readers/readers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The habits of one file's author. */
struct style {
    struct choices *choices;
    bool has_comments;
    bool has_blank_lines;
    const char *delimiter;
    enum { QUOTE_IF_NEEDED, QUOTE_TEXT, QUOTE_SOME, QUOTE_ALL } quoting;
    bool decimal_comma;
    size_t rows_written;
    const char *const *separators; /* between free words */
    size_t separator_count;
    bool changes_case;
    bool keeps_lines;
    struct gp_buffer text;
};

typedef void line_writer(struct style *style, char *line);

static struct style choose_style(struct choices *choices)
{
    struct style style = {.choices = choices};
    style.has_comments = one_in(choices, 2);
    style.has_blank_lines = one_in(choices, 2);

    return style;
}

static void put(struct style *style, const char *text)
{
    gp_buffer_append(&style->text, text, strlen(text));
}

static void put_ignored_lines(struct style *style)
{
    static const char *const blanks[] = {"\n", "\n", "  \n", "\t\n"};
    static const char *const comments[] = {
        "# note\n",
        "#\n",
        "#x\n",
        "# 1 2 3\n",
        "# a,b;c\td\n",
        "# it's \"\n",
        "  # indented\n",
        "# A C G T\n",
        "# walk\n",
        "# >one\n",
        "## ACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGTACGT\n"};
    while (one_in(style->choices, 3)) {
        const bool is_comment = one_in(style->choices, 2);
        if (is_comment ? style->has_comments : style->has_blank_lines) {
            put(style, is_comment ? CHOOSE_FROM(style->choices, comments)
                                  : CHOOSE_FROM(style->choices, blanks));
        }
    }
}

static void end_line(struct style *style)
{
    static const char *const comments[] = {" # note", "  # 5, or 6", " # \"late"};
    if (style->has_comments && one_in(style->choices, 6)) {
        put(style, CHOOSE_FROM(style->choices, comments));
    }
    put(style, "\n");
    put_ignored_lines(style);
}

/* The text holds no character beyond U+07FF. */
static void append_utf16(struct gp_buffer *file, const struct gp_buffer *text, bool big_endian)
{
    gp_buffer_append(file, big_endian ? "\xfe\xff" : "\xff\xfe", 2);
    for (size_t index = 0; index < text->length; index++) {
        unsigned code = (unsigned char)text->bytes[index];
        if (code >= 0xc0) {
            code = (code & 0x1f) << 6 | (text->bytes[++index] & 0x3f);
        }
        unsigned char unit[2];
        unit[big_endian] = (unsigned char)code;
        unit[!big_endian] = (unsigned char)(code >> 8);
        gp_buffer_append(file, unit, sizeof unit);
    }
}

/* Picks the line ends, whether the last line has one, and the encoding. */
static void encode(const struct gp_buffer *text, struct choices *choices, struct gp_buffer *file)
{
    enum { UTF8_WITH_BOM = 5, UTF16_LITTLE, UTF16_BIG, ENCODINGS };
    static const char *const line_ends[] = {"\n", "\n", "\r\n", "\r\n", "\r"};
    const char *line_end = CHOOSE_FROM(choices, line_ends);
    const bool lacks_last_end = one_in(choices, 4);
    struct gp_buffer ended = {0};
    for (size_t index = 0; index + lacks_last_end < text->length; index++) {
        const bool ends_line = text->bytes[index] == '\n';
        gp_buffer_append(&ended, ends_line ? line_end : &text->bytes[index],
                         ends_line ? strlen(line_end) : 1);
    }
    const size_t encoding = choose(choices, ENCODINGS);
    if (encoding >= UTF16_LITTLE) {
        append_utf16(file, &ended, encoding == UTF16_BIG);
    } else {
        gp_buffer_print(file, "%s", encoding == UTF8_WITH_BOM ? "\xef\xbb\xbf" : "");
        gp_buffer_append(file, ended.bytes, ended.length);
    }
    gp_buffer_free(&ended);
}

static void respell(const struct sample *sample, struct style *style, line_writer *write_line,
                    struct gp_buffer *file)
{
    struct gp_buffer clean = {0};
    gp_buffer_append(&clean, sample->header.bytes, sample->header.length);
    gp_buffer_append(&clean, sample->data.bytes, sample->data.length);
    gp_buffer_append(&clean, sample->footer.bytes, sample->footer.length);
    put(style, "");
    put_ignored_lines(style);
    char *rest = NULL;
    for (char *line = strtok_r(clean.bytes, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        write_line(style, line);
    }
    encode(&style->text, style->choices, file);
    gp_buffer_free(&style->text);
    gp_buffer_free(&clean);
}

static bool is_number(const char *word)
{
    char *rest = NULL;
    strtod(word, &rest);
    return *word && !*rest;
}

static bool needs_quotes(const struct style *style, const char *word)
{
    const bool blanks_delimit = style->delimiter[0] == ' ';
    return strpbrk(word, blanks_delimit ? ",;\" " : ",;\"") || *word == '#' || strstr(word, " # ");
}

static void put_field(struct style *style, char *word, bool may_be_empty)
{
    static const char *const missing_marks[] = {"NA", "NaN", "nan", "null", ""};
    const bool numeric = is_number(word);
    const bool quoted = needs_quotes(style, word) || style->quoting == QUOTE_ALL ||
                        (style->quoting == QUOTE_TEXT && !numeric) ||
                        (style->quoting == QUOTE_SOME && one_in(style->choices, 3));
    if (numeric && style->decimal_comma && strchr(word, '.')) {
        *strchr(word, '.') = ',';
    }

    const char *text = word;
    if (strcmp(word, "NA") == 0) {
        text = missing_marks[choose(style->choices, GP_COUNT_OF(missing_marks) - !may_be_empty)];
    }
    put(style, quoted ? "\"" : "");
    for (; *text; text++) {
        gp_buffer_append(&style->text, "\"", *text == '"');
        gp_buffer_append(&style->text, text, 1);
    }
    put(style, quoted ? "\"" : "");
}

static void write_row(struct style *style, char *line)
{
    for (bool is_first = true; line; is_first = false) {
        put(style, is_first ? "" : style->delimiter);
        char *word = strsep(&line, "\t");
        /* Empty fields are ambiguous if they fill a row, which is then blank, or if they end the
         * first, which is then a title that a spreadsheet has padded. */
        const bool is_ambiguous = is_first || (!line && style->rows_written == 0);
        put_field(style, word, !is_ambiguous && style->delimiter[0] != ' ');
    }
    style->rows_written++;
    end_line(style);
}

void respell_table(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    static const char *const delimiters[] = {"\t", ",", ";", " ", "   ", ", "};
    struct style style = choose_style(choices);
    style.delimiter = CHOOSE_FROM(choices, delimiters);
    style.quoting = one_in(choices, 2) ? choose(choices, QUOTE_ALL + 1) : QUOTE_IF_NEEDED;
    /* In a single column, 1,5 could just as well be a row of two. */
    style.decimal_comma = style.delimiter[0] == ';' && sample->width > 1 && one_in(choices, 2);
    respell(sample, &style, write_row, file);
}

/* A melt's trailer has data in lines that start with #, and takes no comments among them. */
static void write_trailer_line(struct style *style, char *line)
{
    for (char *tab = line; (tab = strchr(tab, '\t'));) {
        *tab = ' ';
    }
    style->has_comments = false;
    put(style, line);
    end_line(style);
}

static void write_words(struct style *style, char *line)
{
    if (*line == '#') {
        write_trailer_line(style, line);
        return;
    }
    while (line) {
        char *word = strsep(&line, "\t");
        if (style->changes_case && one_in(style->choices, 4)) {
            *word = (char)tolower(*word);
        }
        put(style, word);
        if (!line || (!style->keeps_lines && one_in(style->choices, 8))) {
            end_line(style);
        } else {
            put(style, style->separators[choose(style->choices, style->separator_count)]);
        }
    }
}

static const char *const separators[] = {" ", "\t", "  ", ",", ";", ", ", ""};

enum { BLANK_SEPARATORS = 3, SYMBOL_SEPARATORS = 6, NO_SEPARATOR = 6 };

/* Uses one of the first `count` separators throughout, or a mixture of the blank ones. */
static struct style choose_word_style(struct choices *choices, size_t count)
{
    struct style style = choose_style(choices);
    const size_t first = choose(choices, count);
    style.separators = &separators[first];
    style.separator_count = first < BLANK_SEPARATORS ? BLANK_SEPARATORS - first : 1;
    return style;
}

void respell_words(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct style style = choose_word_style(choices, BLANK_SEPARATORS);
    respell(sample, &style, write_words, file);
}

void respell_statements(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct style style = choose_word_style(choices, BLANK_SEPARATORS);
    style.keeps_lines = true;
    respell(sample, &style, write_words, file);
}

void respell_json(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct style style = choose_word_style(choices, BLANK_SEPARATORS);
    style.has_comments = false;
    respell(sample, &style, write_words, file);
}

void respell_symbols(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct style style = choose_word_style(choices, SYMBOL_SEPARATORS);
    respell(sample, &style, write_words, file);
}

void respell_letters(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct style style = choose_word_style(choices, GP_COUNT_OF(separators));
    style.changes_case = one_in(choices, 2);
    respell(sample, &style, write_words, file);
}

static void write_fasta_line(struct style *style, char *line)
{
    if (*line == '>') {
        put(style, line);
        put(style, one_in(style->choices, 2) ? " a cat, #2 >tagged\n" : "\n");
        /* FASTA has comments only above its first record. */
        style->has_comments = false;
    } else {
        write_words(style, line);
    }
}

void respell_fasta(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct style style = choose_style(choices);
    style.separators = &separators[NO_SEPARATOR];
    style.separator_count = 1;
    style.changes_case = one_in(choices, 2);
    respell(sample, &style, write_fasta_line, file);
}

static void write_unchanged(struct style *style, char *line)
{
    put(style, line);
    end_line(style);
}

void respell_lines(struct sample *sample, struct choices *choices, struct gp_buffer *file)
{
    struct style style = choose_style(choices);
    /* A checksum may refuse these, but they must never change the values. */
    style.has_comments &= one_in(choices, 16);
    style.has_blank_lines &= one_in(choices, 16);
    respell(sample, &style, write_unchanged, file);
}

static size_t choose_position(const struct gp_buffer *file, struct choices *choices)
{
    if (one_in(choices, 3)) {
        return choose(choices, file->length + 1);
    }
    size_t position = 0;
    for (size_t lines = choose(choices, 4); lines > 0 && position < file->length; position++) {
        lines -= file->bytes[position] == '\n';
    }
    position += one_in(choices, 2) ? choose(choices, 12) : 0;
    return position < file->length ? position : file->length;
}

void damage(struct gp_buffer *file, struct choices *choices)
{
    static const char *const insertions[] = {"Run 42\n",     "Results\n", "site,2019,2020\n",
                                             "7\n",          "1,5\n",     "n.d.",
                                             "Total ",       "T= 2\n",    "\n",
                                             "\r",           "\"",        "#",
                                             " #",           ",",         ";",
                                             "\t",           " ",         ">",
                                             "\xef\xbb\xbf", ""};
    for (size_t edits = 1 + choose(choices, 2); edits > 0; edits--) {
        const size_t position = choose_position(file, choices);
        const size_t removed = one_in(choices, 3) ? 1 + choose(choices, 4) : 0;
        const size_t resume = position + removed < file->length ? position + removed : file->length;
        struct gp_buffer edited = {0};
        gp_buffer_append(&edited, file->bytes, position);
        if (one_in(choices, 8)) {
            gp_buffer_append(&edited, &(char){(char)choose(choices, 256)}, 1);
        } else {
            gp_buffer_print(&edited, "%s", CHOOSE_FROM(choices, insertions));
        }
        gp_buffer_append(&edited, file->bytes + resume, file->length - resume);
        gp_buffer_free(file);
        *file = edited;
    }
}
