#include "lib/likelihood/read/json.h"

#include "lib/base/text.h"

#include <string.h>

enum { READ_SIZE = 1 << 16 };

int gp_json_detect(struct gp_lines *file, bool *is_json)
{
    GP_TRY(gp_source_fill(file->source, &file->text, READ_SIZE));
    const char first = file->text.bytes[strspn(file->text.bytes, " \t\n")];
    *is_json = first == '{' || first == '[';
    return GP_OK;
}

/* Removes the indentation of the text from `start` on, which keeps its meaning and its line
 * numbers. It is three quarters of a published workspace, and Jansson is slow to skip it. */
static void drop_indentation(struct gp_buffer *text, size_t start)
{
    const char *end = text->bytes + text->length;
    char *kept = text->bytes + start;
    for (const char *next = kept; next < end;) {
        next += kept > text->bytes && kept[-1] == '\n' ? strspn(next, " \t") : 0;
        const char *newline = memchr(next, '\n', (size_t)(end - next));
        const size_t length = (size_t)((newline ? newline + 1 : end) - next);
        memmove(kept, next, length);
        kept += length;
        next += length;
    }
    text->length = (size_t)(kept - text->bytes);
}

static int read_text(struct gp_lines *file)
{
    size_t total = file->text.length;
    for (size_t got = 1, start = 0; got > 0; start = file->text.length) {
        GP_TRY(gp_source_read(file->source, &file->text, READ_SIZE, &got));
        drop_indentation(&file->text, start);
        total += got;
        if (total > GP_JSON_MAX_BYTES) {
            return GP_FAIL("%s: a JSON file may have at most 1 GiB", file->name);
        }
    }
    return GP_OK;
}

int gp_json_parse(struct gp_lines *file, json_t **document)
{
    const struct gp_buffer *text = &file->text;
    GP_TRY(read_text(file));
    json_error_t error;
    /* The text ends in a newline, which would put the end of a truncated file on the wrong line. */
    *document = json_loadb(text->bytes, text->length - (text->length > 0),
                           JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    return *document ? GP_OK : GP_FAIL("%s:%d: bad JSON: %s", file->name, error.line, error.text);
}

void gp_json_locate_message(const struct gp_json *node)
{
    enum { MAX_DEPTH = 16 }; /* the readers go no deeper than 9 */
    const struct gp_json *steps[MAX_DEPTH];
    size_t depth = 0;
    for (; node->parent && depth < MAX_DEPTH; node = node->parent) {
        steps[depth++] = node;
    }
    struct gp_buffer path = {0};
    struct gp_buffer names = {0};
    gp_buffer_print(&path, "%s%s", node->key, depth ? ": " : "");
    while (depth > 0) {
        const struct gp_json *step = steps[--depth];
        const char *name = json_string_value(json_object_get(step->value, "name"));
        if (step->key) {
            gp_buffer_print(&path, "/%s", step->key);
        } else {
            gp_buffer_print(&path, "/%zu", step->index);
        }
        if (name) {
            gp_buffer_print(&names, "%s%s", names.length ? ", " : " (", gp_quote_string(name).text);
        }
    }
    if (path.status == GP_OK && names.status == GP_OK) {
        gp_set_message("%s%s%s: %s", path.bytes, names.length ? names.bytes : "",
                       names.length ? ")" : "", gp_message());
    }
    gp_buffer_free(&path);
    gp_buffer_free(&names);
}

int gp_json_locate(const struct gp_json *node, int status)
{
    if (status != GP_OK) {
        gp_json_locate_message(node);
    }
    return status;
}

int gp_json_expect(const struct gp_json *node, json_type type)
{
    static const char *const nouns[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",  [JSON_NULL] = "null"};
    if (!node->value) {
        return GP_JSON_FAIL(node, "this is missing; it should be %s", nouns[type]);
    }
    const json_type found = json_is_false(node->value) ? JSON_TRUE : json_typeof(node->value);
    return found == type
               ? GP_OK
               : GP_JSON_FAIL(node, "this should be %s, not %s", nouns[type], nouns[found]);
}

int gp_json_expect_object(const struct gp_json *node, const char *known_keys)
{
    GP_TRY(gp_json_expect(node, JSON_OBJECT));
    for (void *member = json_object_iter(node->value); member;
         member = json_object_iter_next(node->value, member)) {
        int index = 0;
        if (gp_parse_choice(known_keys, json_object_iter_key(member), &index) != GP_OK) {
            return GP_JSON_FAIL(node, "the key %s", gp_message());
        }
    }
    return GP_OK;
}

int gp_json_get_array(const struct gp_json *object, const char *key, struct gp_json *array)
{
    GP_TRY(gp_json_expect(object, JSON_OBJECT));
    *array = gp_json_member(object, key);
    return gp_json_expect(array, JSON_ARRAY);
}

int gp_json_get_string(const struct gp_json *object, const char *key, const char **text)
{
    GP_TRY(gp_json_expect(object, JSON_OBJECT));
    const struct gp_json member = gp_json_member(object, key);
    *text = json_string_value(member.value);
    return gp_json_expect(&member, JSON_STRING);
}

int gp_json_read_numbers(const struct gp_json *array, size_t count, double *numbers)
{
    GP_TRY(gp_json_expect(array, JSON_ARRAY));
    const size_t found = json_array_size(array->value);
    if (found != count) {
        return GP_JSON_FAIL(array, "this should have %zu number%s, not %zu", count,
                            gp_plural(count), found);
    }
    for (size_t index = 0; index < count; index++) {
        const struct gp_json element = gp_json_element(array, index);
        GP_TRY(gp_json_expect(&element, JSON_REAL));
        numbers[index] = json_real_value(element.value) + 0.0; /* turns -0 into 0 */
    }
    return GP_OK;
}

int gp_json_get_choice(const struct gp_json *object, const char *key, const char *choices,
                       int *choice)
{
    const char *text = NULL;
    GP_TRY(gp_json_get_string(object, key, &text));
    return gp_parse_choice(choices, text, choice) == GP_OK
               ? GP_OK
               : GP_JSON_FAIL(object, "the %s %s", key, gp_message());
}
