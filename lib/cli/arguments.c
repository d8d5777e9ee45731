/* The command line's syntax. Options and operands may mix, and "--" ends the options. Long names
 * cannot be shortened, so that a new option never breaks a script. */
#include "lib/base/log.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"
#include "lib/cli/shared.h"

struct parser {
    const struct gp_tool *tool;
    struct gp_command *command;
    char **next;
};

/* `attached` is the value in -n5 or --rows=5, or null if there is none. */
static int apply(struct parser *parser, const struct gp_option *option, const char *attached)
{
    const char *text = attached;
    if (option->argument && !attached) {
        text = *parser->next;
        if (!text) {
            return GP_FAIL_USAGE("--%s needs a value: %s", option->name, option->argument);
        }
        parser->next++;
    }
    if (!option->argument && attached) {
        return GP_FAIL_USAGE("--%s takes no value", option->name);
    }
    const int status = option->parse(option, text);
    if (status != GP_OK) {
        gp_set_message("--%s: %s", option->name, gp_message());
        return status;
    }
    return gp_strings_add(&parser->command->given, option->name);
}

static int parse_long(struct parser *parser, const char *word)
{
    const char *name = word + 2;
    const size_t length = strcspn(name, "=");
    const struct gp_option *similar = NULL;
    const struct gp_option *option = NULL;
    for (size_t index = 0; (option = gp_tool_option(parser->tool, index)); index++) {
        if (strncmp(option->name, name, length) != 0) {
            continue;
        }
        if (!option->name[length]) {
            return apply(parser, option, name[length] ? name + length + 1 : NULL);
        }
        similar = similar ? similar : option;
    }
    gp_set_message("unknown option %s", gp_quote(word, length + 2).text);
    return similar ? GP_FAIL_USAGE("%s; is it --%s?", gp_message(), similar->name) : GP_USAGE;
}

static int parse_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const struct gp_option *option = NULL;
        size_t index = 0;
        do {
            option = gp_tool_option(parser->tool, index++);
        } while (option && option->letter != *letters);
        if (!option) {
            return GP_FAIL_USAGE("unknown option %s%s", gp_quote((char[]){'-', *letters}, 2).text,
                                 strpbrk(letters, "(*/^+") ? "; -- goes before a formula" : "");
        }
        if (option->argument) {
            return apply(parser, option, letters[1] ? letters + 1 : NULL);
        }
        GP_TRY(apply(parser, option, NULL));
    }
    return GP_OK;
}

static bool is_operand(const char *word)
{
    return word[0] != '-' || !word[1] || gp_is_digit(word[1]) || word[1] == '.' ||
           gp_is_word(word, strlen(word), "-inf");
}

int gp_parse_arguments(const struct gp_tool *tool, char **arguments, struct gp_command *command)
{
    struct parser parser = {tool, command, arguments};
    bool options_ended = false;
    while (*parser.next) {
        const char *word = *parser.next++;
        if (options_ended || is_operand(word)) {
            GP_TRY(gp_strings_add(&command->common.operands, word));
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else {
            GP_TRY(word[1] == '-' ? parse_long(&parser, word) : parse_letters(&parser, word + 1));
        }
    }
    return GP_OK;
}

void gp_note_repeated_options(const struct gp_tool *tool, const struct gp_command *command)
{
    const struct gp_option *option = NULL;
    for (size_t index = 0; (option = gp_tool_option(tool, index)); index++) {
        size_t times = 0;
        for (size_t given = 0; given < command->given.count; given++) {
            times += command->given.items[given] == option->name;
        }
        if (times > 1 && option->argument && option->parse != gp_option_strings) {
            gp_note("--%s was given %zu times, and its last value is used", option->name, times);
        }
    }
}

/* The first of the names that was given, or null. Moves `names` past it. */
static const char *next_given(const struct gp_command *command, const char **names)
{
    while (**names) {
        const char *name = *names;
        const size_t length = strcspn(name, " ");
        *names += length + (name[length] == ' ');
        for (size_t index = 0; index < command->given.count; index++) {
            if (gp_is_word(name, length, command->given.items[index])) {
                return command->given.items[index];
            }
        }
    }
    return NULL;
}

bool gp_reads_stdin(struct gp_strings paths)
{
    for (size_t index = 0; index < paths.count; index++) {
        if (strcmp(paths.items[index], "-") == 0) {
            return true;
        }
    }
    return paths.count == 0;
}

bool gp_given(const struct gp_command *command, const char *names)
{
    return next_given(command, &names) != NULL;
}

int gp_refuse_together(const struct gp_command *command, const char *name, const char *others)
{
    const char *one = next_given(command, &name);
    const char *other = next_given(command, &others);
    return one && other ? GP_FAIL_USAGE("--%s cannot go with --%s", one, other) : GP_OK;
}

int gp_require_with(const struct gp_command *command, const char *name, const char *one_of)
{
    const char *one = next_given(command, &name);
    if (!one || gp_given(command, one_of)) {
        return GP_OK;
    }
    gp_set_message("--%s needs", one);
    for (const char *before = ""; *one_of; before = " or") {
        const size_t length = strcspn(one_of, " ");
        gp_set_message("%s%s --%.*s", gp_message(), before, (int)length, one_of);
        one_of += length + (one_of[length] == ' ');
    }
    return GP_USAGE;
}

void gp_note_no_effect(const struct gp_command *command, bool applies, const char *names,
                       const char *reason)
{
    for (const char *name; applies && (name = next_given(command, &names));) {
        gp_note("--%s has no effect %s", name, reason);
    }
}
