/* JSON Patch: each operation's result or refusal, and that the original never changes. */
#include "lib/likelihood/read/json_patch.h"
#include "tests/unit/check.h"

/* In these texts ' stands for ". */
static const char document[] = "{'a': [1, 2, 3], 'o': {'x/y': 4, '~': 5, '': 6, '0': 7}}";

static const struct example {
    const char *operations;
    const char *member; /* of the result, or null for all of it */
    const char *wanted; /* that value, or a part of the message if it is no JSON */
} examples[] = {
    {"", NULL, document},
    {"{'op': 'add', 'path': '/a/1', 'value': 9}", "a", "[1, 9, 2, 3]"},
    {"{'op': 'add', 'path': '/a/3', 'value': 9}", "a", "[1, 2, 3, 9]"},
    {"{'op': 'add', 'path': '/a/-', 'value': [null]}", "a", "[1, 2, 3, [null]]"},
    {"{'op': 'add', 'path': '/a', 'value': null}", "a", "null"},
    {"{'op': 'add', 'path': '/~01', 'value': 8, 'remark': 0}", "~1", "8"},
    {"{'op': 'add', 'path': '', 'value': [0]}", NULL, "[0]"},
    {"{'op': 'remove', 'path': '/a/0'}, {'op': 'remove', 'path': '/a/1'}", "a", "[2]"},
    {"{'op': 'remove', 'path': '/o/x~1y'}, {'op': 'remove', 'path': '/o/~0'},"
     "{'op': 'remove', 'path': '/o/'}",
     "o", "{'0': 7}"},
    {"{'op': 'replace', 'path': '/a/2', 'value': 0}", "a", "[1, 2, 0]"},
    {"{'op': 'move', 'from': '/a/0', 'path': '/a/2'}", "a", "[2, 3, 1]"},
    {"{'op': 'move', 'from': '/a', 'path': '/ab'}", "ab", "[1, 2, 3]"},
    {"{'op': 'move', 'from': '/a', 'path': ''}", NULL, "[1, 2, 3]"},
    {"{'op': 'move', 'from': '', 'path': ''}", NULL, document},
    {"{'op': 'copy', 'from': '/o/0', 'path': '/a/0'}", "a", "[7, 1, 2, 3]"},
    {"{'op': 'copy', 'from': '/a', 'path': '/a/0'}, {'op': 'remove', 'path': '/a/0/0'}", "a",
     "[[2, 3], 1, 2, 3]"},
    {"{'op': 'add', 'path': '/b', 'value': [1]}, {'op': 'add', 'path': '/b/-', 'value': 2}", "b",
     "[1, 2]"},
    {"{'op': 'test', 'path': '/a', 'value': [1.0, 2e0, 3]}", NULL, document},
    {"{'op': 'test', 'path': '/a/0', 'value': '1'}", NULL, "fails the test"},
    {"{'op': 'add', 'path': '/a/4', 'value': 9}", NULL, "no place in a list of 3"},
    {"{'op': 'add', 'path': '/a/01', 'value': 9}", NULL, "no place in a list of 3"},
    {"{'op': 'add', 'path': '/a/99999999999999999999', 'value': 9}", NULL, "no place in a list"},
    {"{'op': 'add', 'path': '/b/c', 'value': 9}", NULL, "does not exist"},
    {"{'op': 'add', 'path': '/a/0/0', 'value': 9}", NULL, "does not exist"},
    {"{'op': 'add', 'path': 'a', 'value': 9}", NULL, "does not start with /"},
    {"{'op': 'add', 'path': '/~', 'value': 9}", NULL, "neither 0 nor 1"},
    {"{'op': 'add', 'path': '/b'}", NULL, "is missing"},
    {"{'op': 'remove', 'path': '/a/-'}", NULL, "does not exist"},
    {"{'op': 'remove', 'path': ''}", NULL, "the whole document"},
    {"{'op': 'replace', 'path': '/b', 'value': 0}", NULL, "does not exist"},
    {"{'op': 'move', 'from': '/o', 'path': '/o/p'}", NULL, "into itself"},
    {"{'op': 'copy', 'path': '/b'}", NULL, "/0/from: this is missing"},
    {"{'op': 'merge', 'path': '/a'}", NULL, "is not one of add|remove"}};

/* Null if the text is no JSON. */
static json_t *parse(const char *before, const char *text, const char *after)
{
    char json[256];
    snprintf(json, sizeof json, "%s%s%s", before, text, after);
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    return json_loads(json, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
}

static void check_unchanged(json_t *value, json_t *as_it_was)
{
    CHECK(json_equal(value, as_it_was));
    json_decref(value);
    json_decref(as_it_was);
}

static void check_example(const struct example *example)
{
    const struct gp_json operations = {.value = parse("[", example->operations, "]"),
                                       .key = "test"};
    json_t *original = parse("", document, "");
    json_t *wanted = parse("", example->wanted, "");
    json_t *patched = NULL;
    const int status = gp_json_patch(original, &operations, &patched);
    const json_t *got = example->member ? json_object_get(patched, example->member) : patched;
    CHECK_THAT(wanted ? status == GP_OK && json_equal(got, wanted)
                      : status == GP_FAILED && strstr(gp_message(), example->wanted),
               "%s: wanted %s", example->operations, example->wanted);
    check_unchanged(original, parse("", document, ""));
    check_unchanged(operations.value, parse("[", example->operations, "]"));
    json_decref(wanted);
    json_decref(patched);
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(examples); index++) {
        check_example(&examples[index]);
    }
    return check_finish();
}
