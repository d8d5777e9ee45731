/* JSON files through Jansson, and typed access to their values with errors that give the path. */
#pragma once

#include "lib/io/lines.h"

#include <jansson.h>

enum { GP_JSON_MAX_BYTES = 1 << 30 };

/* A value, and the way to it from the root of its document. */
struct gp_json {
    json_t *value;                /* borrowed; null if it is absent */
    const struct gp_json *parent; /* null at the root */
    const char *key;              /* null in an array; at the root, the document's name */
    size_t index;
};

/* Whether the text starts with a brace or a bracket. It consumes no line. */
int gp_json_detect(struct gp_lines *file, bool *is_json);

/* Parses a whole file. Every number becomes a real. The caller owns `document`. */
int gp_json_parse(struct gp_lines *file, json_t **document);

static inline struct gp_json gp_json_member(const struct gp_json *object, const char *key)
{
    return (struct gp_json){json_object_get(object->value, key), object, key, 0};
}

static inline struct gp_json gp_json_element(const struct gp_json *array, size_t index)
{
    return (struct gp_json){json_array_get(array->value, index), array, NULL, index};
}

/* Puts the node's location before the current message, with the "name" of each object on the way:
 * ws.json: /channels/0/samples/2/data ("sr", "top"): ... */
void gp_json_locate_message(const struct gp_json *node);

#define GP_JSON_FAIL(node, ...)                                                                    \
    (gp_set_message(__VA_ARGS__), gp_json_locate_message(node), GP_FAILED)

/* Passes a status on, adding the node's location to a failure. */
int gp_json_locate(const struct gp_json *node, int status);

/* Each of these fails unless the value is there and has the type. JSON_TRUE stands for a boolean.
 */
int gp_json_expect(const struct gp_json *node, json_type type);
int gp_json_expect_object(const struct gp_json *node, const char *known_keys); /* "one|two" */
int gp_json_get_array(const struct gp_json *object, const char *key, struct gp_json *array);
int gp_json_get_string(const struct gp_json *object, const char *key, const char **text);

/* An array of exactly `count` numbers. */
int gp_json_read_numbers(const struct gp_json *array, size_t count, double *numbers);

/* The index of a string member among `choices`, "one|two". */
int gp_json_get_choice(const struct gp_json *object, const char *key, const char *choices,
                       int *choice);
