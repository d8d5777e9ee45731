/* Copy on write: a container that has another owner is copied, shallowly, before it is changed. So
 * a patch costs what it touches, however large the document. */
#include "lib/likelihood/read/json_patch.h"

#include "lib/base/memory.h"

#include <string.h>

/* Jansson frees and compares by recursion, so patches must not nest a document without bound. */
enum { MAX_PATH_DEPTH = 64, MAX_TOTAL_DEEPENING = 10000 };

#define OPERATION_NAMES "add|remove|replace|move|copy|test"
enum operation { ADD, REMOVE, REPLACE, MOVE, COPY, TEST };

struct patcher {
    json_t *holder;   /* a list of one, the document, so that the root too has a container */
    size_t deepening; /* the levels by which moves and copies have pushed values down, in all */
    struct gp_buffer key;
};

/* Where a JSON Pointer leads. In an object the key is the patcher's. */
struct slot {
    json_t *container;
    size_t index;  /* in a list; SIZE_MAX if the token is no index */
    json_t *value; /* null if nothing is there */
};

static int check_allocation(int jansson_result)
{
    return jansson_result == 0 ? GP_OK : GP_FAIL("out of memory");
}

static size_t pointer_depth(const char *pointer)
{
    size_t depth = 0;
    for (; *pointer; pointer++) {
        depth += *pointer == '/';
    }
    return depth;
}

/* Reads the token after a slash, in which ~0 is a tilde and ~1 a slash, and moves past it. */
static int read_token(const char **pointer, struct gp_buffer *token)
{
    const char *next = *pointer + 1;
    token->length = 0;
    gp_buffer_append(token, "", 0);
    for (; *next && *next != '/'; next++) {
        const char *character = next;
        if (*next == '~') {
            next++;
            if (*next != '0' && *next != '1') {
                return GP_FAIL("has a ~ that is followed by neither 0 nor 1");
            }
            character = *next == '0' ? "~" : "/";
        }
        gp_buffer_append(token, character, 1);
    }
    *pointer = next;
    return token->status;
}

static size_t parse_index(const char *token, size_t list_size)
{
    const size_t digits = strspn(token, "0123456789");
    if (strcmp(token, "-") == 0) {
        return list_size;
    }
    const bool is_index = digits > 0 && !token[digits] && (digits == 1 || *token != '0');
    return is_index ? strtoull(token, NULL, 10) : SIZE_MAX;
}

/* Takes over the reference to `value`. */
static int overwrite(const struct patcher *patcher, const struct slot *slot, json_t *value)
{
    return check_allocation(json_is_array(slot->container)
                                ? json_array_set_new(slot->container, slot->index, value)
                                : json_object_set_new(slot->container, patcher->key.bytes, value));
}

/* Follows a pointer, and makes each container on the way safe to change. */
static int find_slot(struct patcher *patcher, const char *pointer, struct slot *slot)
{
    *slot = (struct slot){patcher->holder, 0, json_array_get(patcher->holder, 0)};
    if (*pointer && *pointer != '/') {
        return GP_FAIL("does not start with /");
    }
    if (pointer_depth(pointer) > MAX_PATH_DEPTH) {
        return GP_FAIL("is more than %d levels deep", MAX_PATH_DEPTH);
    }
    while (*pointer) {
        json_t *container = slot->value;
        if (!json_is_array(container) && !json_is_object(container)) {
            return GP_FAIL("does not exist");
        }
        if (container->refcount > 1) {
            container = json_copy(container);
            GP_TRY(overwrite(patcher, slot, container));
        }
        GP_TRY(read_token(&pointer, &patcher->key));
        slot->container = container;
        slot->index = parse_index(patcher->key.bytes, json_array_size(container));
        slot->value = json_is_array(container) ? json_array_get(container, slot->index)
                                               : json_object_get(container, patcher->key.bytes);
    }
    return GP_OK;
}

static int find_value(struct patcher *patcher, const char *pointer, struct slot *slot)
{
    GP_TRY(find_slot(patcher, pointer, slot));
    return slot->value ? GP_OK : GP_FAIL("does not exist");
}

static int add(struct patcher *patcher, const char *path, json_t *value)
{
    struct slot slot;
    GP_TRY(find_slot(patcher, path, &slot));
    if (!*path || json_is_object(slot.container)) {
        return overwrite(patcher, &slot, json_incref(value));
    }
    if (slot.index > json_array_size(slot.container)) {
        return GP_FAIL("is no place in a list of %zu", json_array_size(slot.container));
    }
    return check_allocation(json_array_insert(slot.container, slot.index, value));
}

static int erase(const struct patcher *patcher, const struct slot *slot)
{
    if (slot->container == patcher->holder) {
        return GP_FAIL("is the whole document, which cannot be removed");
    }
    return check_allocation(json_is_array(slot->container)
                                ? json_array_remove(slot->container, slot->index)
                                : json_object_del(slot->container, patcher->key.bytes));
}

static int apply_at_path(struct patcher *patcher, enum operation kind, const char *path,
                         json_t *value)
{
    if (kind == ADD || kind == MOVE || kind == COPY) {
        return add(patcher, path, value);
    }
    struct slot slot;
    GP_TRY(find_value(patcher, path, &slot));
    if (kind == TEST) {
        return json_equal(slot.value, value) ? GP_OK : GP_FAIL("fails the test of its value");
    }
    return kind == REMOVE ? erase(patcher, &slot) : overwrite(patcher, &slot, json_incref(value));
}

/* Gives a new reference to the value that a move or a copy takes. */
static int take_source(struct patcher *patcher, enum operation kind, const char *from,
                       const char *path, json_t **value)
{
    struct slot slot;
    GP_TRY(find_value(patcher, from, &slot));
    if (pointer_depth(path) > pointer_depth(from)) {
        patcher->deepening += pointer_depth(path) - pointer_depth(from);
    }
    if (patcher->deepening > MAX_TOTAL_DEEPENING) {
        return GP_FAIL("would be nested too deeply: moves and copies may add %d levels in all",
                       MAX_TOTAL_DEEPENING);
    }
    if (kind == MOVE && strncmp(path, from, strlen(from)) == 0 && path[strlen(from)] == '/') {
        return GP_FAIL("cannot be moved into itself");
    }
    *value = json_incref(slot.value);
    return kind == MOVE && (*from || *path) ? erase(patcher, &slot) : GP_OK;
}

static int blame_pointer(const struct gp_json *operation, const char *pointer, int status)
{
    return status == GP_OK ? GP_OK
                           : GP_JSON_FAIL(operation, "the path %s %s",
                                          gp_quote_string(pointer).text, gp_message());
}

/* Sets `value` to a new reference to what the operation adds or tests, if anything. */
static int find_operand(struct patcher *patcher, const struct gp_json *operation,
                        enum operation kind, const char *path, json_t **value)
{
    if (kind == MOVE || kind == COPY) {
        const char *from = NULL;
        GP_TRY(gp_json_get_string(operation, "from", &from));
        return blame_pointer(operation, from, take_source(patcher, kind, from, path, value));
    }
    *value = json_incref(json_object_get(operation->value, "value"));
    return *value || kind == REMOVE ? GP_OK : GP_JSON_FAIL(operation, "\"value\" is missing");
}

static int apply(struct patcher *patcher, const struct gp_json *operation)
{
    int kind = 0;
    const char *path = NULL;
    json_t *value = NULL;
    GP_TRY(gp_json_get_choice(operation, "op", OPERATION_NAMES, &kind));
    GP_TRY(gp_json_get_string(operation, "path", &path));
    int status = find_operand(patcher, operation, kind, path, &value);
    if (status == GP_OK) {
        status = blame_pointer(operation, path, apply_at_path(patcher, kind, path, value));
    }
    json_decref(value);
    return status;
}

int gp_json_patch(json_t *original, const struct gp_json *operations, json_t **patched)
{
    *patched = NULL;
    GP_TRY(gp_json_expect(operations, JSON_ARRAY));
    struct patcher patcher = {.holder = json_array()};
    int status = check_allocation(json_array_append(patcher.holder, original));
    for (size_t index = 0; status == GP_OK && index < json_array_size(operations->value); index++) {
        const struct gp_json operation = gp_json_element(operations, index);
        status = apply(&patcher, &operation);
    }
    *patched = json_incref(json_array_get(patcher.holder, 0));
    json_decref(patcher.holder);
    gp_buffer_free(&patcher.key);
    return status;
}
