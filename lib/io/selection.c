#include "lib/io/selection.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"

#include <ctype.h>
#include <string.h>

static int parse_column_number(const char *text, size_t length, size_t *column)
{
    uint64_t number = 0;
    if (!gp_parse_count(text, length, &number) || number < 1 || number > GP_MAX_COLUMNS) {
        return GP_FAIL_USAGE("column %s: columns count from 1 to %d", gp_quote(text, length).text,
                             GP_MAX_COLUMNS);
    }
    *column = (size_t)number - 1;
    return GP_OK;
}

/* N, or with `ranges` N-M, N- or -M as in cut(1). Anything else, or in quotes, is a name. */
static int parse_selector(const char *text, size_t length, bool ranges,
                          struct gp_selector *selector)
{
    const size_t quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    const size_t before = strspn(text, "0123456789");
    const bool dash = ranges && before < length && text[before] == '-';
    const size_t after = dash ? strspn(text + before + 1, "0123456789") : 0;
    if (length == 2 * quoted) {
        return GP_FAIL_USAGE("a column's name or number is empty");
    }
    *selector = (struct gp_selector){.last = GP_TO_LAST_COLUMN};
    if (before + after == 0 || before + dash + after != length) {
        selector->name = (struct gp_text){text + quoted, length - 2 * quoted};
        return GP_OK;
    }
    if (before > 0) {
        GP_TRY(parse_column_number(text, before, &selector->first));
    }
    if (after > 0) {
        GP_TRY(parse_column_number(text + before + 1, after, &selector->last));
    }
    selector->last = dash ? selector->last : selector->first;
    if (selector->last < selector->first) {
        return GP_FAIL_USAGE("the range %s runs backwards", gp_quote(text, length).text);
    }
    return GP_OK;
}

static int add_selector(struct gp_column_spec *spec, const char *text, size_t length, bool ranges)
{
    const size_t padding = strspn(text, " ");
    struct gp_selector *selector = &spec->selectors[spec->count++];
    GP_TRY(parse_selector(text + padding, length - padding, ranges, selector));
    const size_t last = selector->last == GP_TO_LAST_COLUMN ? selector->first : selector->last;
    if (selector->name.bytes) {
        spec->by_name = true;
    } else if (last >= spec->columns_needed) {
        spec->columns_needed = last + 1;
    }
    return GP_OK;
}

static int add_single_columns(struct gp_column_spec *spec, const char *const *columns, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        GP_TRY(add_selector(spec, columns[index], strlen(columns[index]), false));
    }
    return GP_OK;
}

static int add_list(struct gp_column_spec *spec, const char *list)
{
    while (list) {
        const char *closing = *list == '"' ? strchr(list + 1, '"') : NULL;
        const char *comma = strchr(closing ? closing : list, ',');
        GP_TRY(add_selector(spec, list, comma ? (size_t)(comma - list) : strlen(list), true));
        list = comma ? comma + 1 : NULL;
    }
    return GP_OK;
}

int gp_count_chosen_columns(const struct gp_read_request *request, size_t *count)
{
    GP_SCOPED(gp_column_spec_free) struct gp_column_spec spec = {0};
    GP_TRY(gp_column_spec_parse(&spec, request));
    *count = 0;
    for (size_t index = 0; index < spec.main_count; index++) {
        const struct gp_selector *selector = &spec.selectors[index];
        if (!selector->name.bytes && selector->last == GP_TO_LAST_COLUMN) {
            *count = 0;
            break;
        }
        *count += selector->name.bytes ? 1 : selector->last - selector->first + 1;
    }
    return GP_OK;
}

struct gp_text gp_lower_case(struct gp_text text, struct gp_buffer *room)
{
    char *lower = gp_buffer_room(room, text.length);
    for (size_t index = 0; lower && index < text.length; index++) {
        lower[index] = (char)tolower((unsigned char)text.bytes[index]);
    }
    return lower ? (struct gp_text){lower, text.length} : (struct gp_text){"", 0};
}

/* The header finder asks of every field whether it is wanted, and there may be many selectors. Of
 * those that share a column, the first counts. */
static int index_selectors(struct gp_column_spec *spec)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer room = {0};
    GP_TRY(GP_ALLOCATE(spec->is_value, spec->columns_needed + 1));
    memset(spec->is_value, spec->main_count == 0 && spec->request->default_columns != GP_NO_COLUMNS,
           spec->columns_needed + 1);
    for (size_t index = spec->count; index-- > 0;) {
        struct gp_selector *selector = &spec->selectors[index];
        const size_t last =
            selector->last < spec->columns_needed ? selector->last : spec->columns_needed;
        if (selector->name.bytes) {
            const struct gp_text name = gp_lower_case(selector->name, &room);
            GP_TRY(gp_keys_add(&spec->names, name.bytes, name.length, &selector->ordinal));
        } else {
            memset(spec->is_value + selector->first,
                   index < spec->main_count + spec->request->extra_count,
                   last + 1 - selector->first);
        }
    }
    const char *list = spec->request->key_list;
    if (list) {
        const struct gp_text name = gp_lower_case((struct gp_text){list, strlen(list)}, &room);
        GP_TRY(gp_keys_add(&spec->names, name.bytes, name.length, &spec->list_ordinal));
    }
    return room.status;
}

/* What is no list may still be a column's name, such as "2020-21". */
static int add_key_list(struct gp_column_spec *spec, const char *list)
{
    const struct gp_column_spec before = *spec;
    if (add_list(spec, list) != GP_OK) {
        *spec = before;
        GP_TRY(add_single_columns(spec, &list, 1));
    }
    spec->first_listed = before.count;
    spec->end_listed = spec->count;
    return GP_OK;
}

int gp_column_spec_parse(struct gp_column_spec *spec, const struct gp_read_request *request)
{
    const char *list = request->options.columns;
    spec->request = request;
    spec->dialect = gp_dialect_of(&request->options);
    const size_t listed =
        (list ? strlen(list) : 0) + (request->key_list ? strlen(request->key_list) : 0);
    GP_TRY(
        GP_ALLOCATE(spec->selectors, listed + request->extra_count + request->more_key_count + 3));
    GP_TRY(add_list(spec, list));
    spec->main_count = spec->count;
    GP_TRY(add_single_columns(spec, request->extras, request->extra_count));
    GP_TRY(add_single_columns(spec, &request->key, request->key != NULL));
    GP_TRY(add_key_list(spec, request->key_list));
    GP_TRY(add_single_columns(spec, request->more_keys, request->more_key_count));
    if ((request->key || request->key_list) && !request->options.columns &&
        spec->columns_needed == 1) {
        spec->columns_needed = 2;
    }
    if (spec->by_name && request->options.no_header) {
        return GP_FAIL_USAGE("with --no-header, columns must be given by number");
    }
    return index_selectors(spec);
}

void gp_column_spec_free(struct gp_column_spec *spec)
{
    free(spec->selectors);
    free(spec->is_value);
    gp_keys_free(&spec->names);
}

struct resolver {
    struct gp_selection *selection;
    const struct gp_column_spec *spec;
    const struct gp_columns *columns;
    struct gp_selector *resolved;
    size_t capacity;
    bool *is_taken; /* for each column, whether it is an extra or a key */

    /* The columns' names in lower case, and for each a linked list of its columns, counted from 1.
     */
    struct gp_keys names;
    size_t *first_with_name;
    size_t *next_with_name;
    struct gp_buffer room;
};

static void free_resolver(struct resolver *resolver)
{
    free(resolver->resolved);
    free(resolver->is_taken);
    gp_keys_free(&resolver->names);
    free(resolver->first_with_name);
    free(resolver->next_with_name);
    gp_buffer_free(&resolver->room);
}

static int index_names(struct resolver *resolver)
{
    const struct gp_columns *columns = resolver->columns;
    GP_TRY(GP_ALLOCATE(resolver->first_with_name, columns->count));
    GP_TRY(GP_ALLOCATE(resolver->next_with_name, columns->count));
    for (size_t column = 0; columns->names && column < columns->count; column++) {
        const char *given = columns->names[column];
        const struct gp_text name =
            gp_lower_case((struct gp_text){given, strlen(given)}, &resolver->room);
        size_t ordinal = 0;
        GP_TRY(gp_keys_add(&resolver->names, name.bytes, name.length, &ordinal));
        resolver->next_with_name[column] = resolver->first_with_name[ordinal];
        resolver->first_with_name[ordinal] = column + 1;
    }
    return resolver->room.status;
}

/* How many columns have the name. It must match in case too, if any does. */
static size_t find_name(struct resolver *resolver, struct gp_text name, size_t *found)
{
    const struct gp_text lower = gp_lower_case(name, &resolver->room);
    size_t ordinal = 0;
    size_t matches = 0;
    const bool is_known = gp_keys_find(&resolver->names, lower.bytes, lower.length, &ordinal);
    for (int any_case = 0; is_known && any_case < 2 && matches == 0; any_case++) {
        for (size_t link = resolver->first_with_name[ordinal]; link;
             link = resolver->next_with_name[link - 1]) {
            if (any_case ||
                strncmp(name.bytes, resolver->columns->names[link - 1], name.length) == 0) {
                *found = link - 1;
                matches++;
            }
        }
    }
    return matches;
}

static int refuse_name(const struct gp_columns *columns, struct gp_text name)
{
    enum { LISTED = 12 };
    gp_set_message("no column is named %s: %s", gp_quote(name.bytes, name.length).text,
                   columns->names ? "there are" : "the columns have no names");
    for (size_t column = 0; columns->names && column < columns->count && column <= LISTED;
         column++) {
        gp_set_message("%s%s %s", gp_message(), column ? "," : "",
                       column < LISTED ? gp_quote_string(columns->names[column]).text : "...");
    }
    return GP_FAILED;
}

static int resolve(struct resolver *resolver, struct gp_selector *selector)
{
    const struct gp_columns *columns = resolver->columns;
    if (selector->name.bytes) {
        const size_t matches = find_name(resolver, selector->name, &selector->first);
        selector->last = selector->first;
        if (matches > 1) {
            return GP_FAIL("%zu columns are named %s; give its number", matches,
                           gp_quote(selector->name.bytes, selector->name.length).text);
        }
        return matches ? GP_OK : refuse_name(columns, selector->name);
    }
    if (selector->last == GP_TO_LAST_COLUMN) {
        selector->last = selector->first < columns->count ? columns->count - 1 : selector->first;
    }
    if (selector->last >= columns->count) {
        return GP_FAIL("there is no column %zu: the row has %zu", selector->last + 1,
                       columns->count);
    }
    return GP_OK;
}

static int add_range(struct resolver *resolver, size_t first, size_t last)
{
    struct gp_selection *selection = resolver->selection;
    const size_t width = selection->width + (last - first + 1);
    if (width > 2 * (size_t)GP_MAX_COLUMNS) {
        return GP_FAIL("more than %d columns were asked for", GP_MAX_COLUMNS);
    }
    GP_TRY(GP_RESERVE(selection->columns, resolver->capacity, width));
    for (size_t column = first; column <= last; column++) {
        selection->columns[selection->width++] = column;
    }
    return GP_OK;
}

static int add_default_columns(struct resolver *resolver)
{
    const struct gp_read_request *request = resolver->spec->request;
    const struct gp_columns *columns = resolver->columns;
    size_t preferred = 0;
    if (request->preferred &&
        find_name(resolver, (struct gp_text){request->preferred, strlen(request->preferred)},
                  &preferred) == 1 &&
        !resolver->is_taken[preferred]) {
        resolver->selection->by_name = true;
        return add_range(resolver, preferred, preferred);
    }
    if (request->default_columns == GP_NO_COLUMNS) {
        return GP_OK;
    }
    const bool skips_text = request->default_columns == GP_NUMERIC_COLUMNS && columns->holds_text;
    const size_t most = request->max_default_columns ? request->max_default_columns : SIZE_MAX;
    const bool has_labels = request->is_label_name && columns->names && columns->holds_text &&
                            columns->holds_text[0] && request->is_label_name(columns->names[0]);
    for (size_t column = has_labels; column < columns->count && resolver->selection->width < most;
         column++) {
        if (!resolver->is_taken[column] && !(skips_text && columns->holds_text[column])) {
            GP_TRY(add_range(resolver, column, column));
        }
    }
    /* With no column of numbers, take the first, whose text then makes the error. */
    for (size_t column = 0; column < columns->count && resolver->selection->width == 0; column++) {
        if (!resolver->is_taken[column]) {
            GP_TRY(add_range(resolver, column, column));
        }
    }
    if (resolver->selection->width == 0) {
        return GP_FAIL("other options take every column, so none is left for the data; use -c");
    }
    return GP_OK;
}

static int copy_name(const struct gp_columns *columns, size_t column, char **copy)
{
    const struct gp_shown number = gp_show((double)column + 1);
    const bool named = columns->names && *columns->names[column];
    const char *name = named ? columns->names[column] : number.text;
    return gp_copy_text(copy, name, strlen(name));
}

/* Moves the main columns that hold words to the end, among those read as text. */
static int read_words_as_text(struct gp_selection *selection, const struct gp_read_request *request)
{
    if (!request->holds_words && selection->main_width != 1) {
        return GP_FAIL("the symbols could be in %zu columns; choose one by -c, or have a "
                       "categorical block for each",
                       selection->main_width);
    }
    const size_t count = request->holds_words ? request->holds_words_count : 1;
    if (selection->main_width != count) {
        return GP_FAIL("%zu columns are needed, but the row has %zu; choose them by -c", count,
                       selection->main_width);
    }
    for (size_t index = 0, at = 0; index < count; index++) {
        if (request->holds_words && !request->holds_words[index]) {
            at++;
            continue;
        }
        const size_t column = selection->columns[at];
        const size_t last = gp_selected(selection) - 1;
        memmove(selection->columns + at, selection->columns + at + 1, (last - at) * sizeof column);
        selection->columns[last] = column;
        selection->main_width--;
        selection->width--;
        selection->text_width++;
        selection->word_count++;
    }
    return GP_OK;
}

static int resolve_all(struct resolver *resolver)
{
    const struct gp_column_spec *spec = resolver->spec;
    const char *list = spec->request->key_list;
    const struct gp_selector whole = {.name = {list, list ? strlen(list) : 0}};
    const struct gp_selector none = {.first = 1, .last = 0};
    size_t column = 0;
    const bool is_one_name =
        list && strpbrk(list, ",-") && find_name(resolver, whole.name, &column) > 0;
    for (size_t index = 0; index < spec->count; index++) {
        struct gp_selector *range = &resolver->resolved[index];
        *range = spec->selectors[index];
        if (is_one_name && index >= spec->first_listed && index < spec->end_listed) {
            *range = index == spec->first_listed ? whole : none;
        }
        GP_TRY(resolve(resolver, range));
        memset(resolver->is_taken + range->first, true, range->last + 1 - range->first);
    }
    return GP_OK;
}

int gp_select_columns(struct gp_selection *selection, const struct gp_column_spec *spec,
                      const struct gp_columns *columns)
{
    *selection =
        (struct gp_selection){.by_name = spec->by_name, .has_header = columns->names != NULL};
    struct gp_column_spec key_alone = *spec;
    if (spec->request->key_may_be_alone && columns->count == 1) {
        key_alone.selectors += spec->main_count;
        key_alone.count -= spec->main_count;
        key_alone.main_count = 0;
        spec = &key_alone;
    }
    GP_SCOPED(free_resolver) struct resolver resolver = {selection, spec, .columns = columns};
    GP_TRY(GP_ALLOCATE(resolver.resolved, spec->count));
    GP_TRY(GP_ALLOCATE(resolver.is_taken, columns->count));
    GP_TRY(spec->by_name || spec->request->preferred || spec->request->key_list
               ? index_names(&resolver)
               : GP_OK);
    GP_TRY(resolve_all(&resolver));
    GP_TRY(spec->main_count == 0 ? add_default_columns(&resolver) : GP_OK);
    for (size_t index = 0; index < spec->count; index++) {
        const struct gp_selector *range = &resolver.resolved[index];
        GP_TRY(add_range(&resolver, range->first, range->last));
        if (index >= spec->main_count + spec->request->extra_count) {
            selection->text_width += range->last - range->first + 1;
        }
    }
    selection->width -= selection->text_width;
    selection->main_width = selection->width - spec->request->extra_count;
    GP_TRY(spec->request->alphabet || spec->request->holds_words
               ? read_words_as_text(selection, spec->request)
               : GP_OK);
    GP_TRY(GP_ALLOCATE(selection->names, gp_selected(selection)));
    for (size_t index = 0; index < gp_selected(selection); index++) {
        GP_TRY(copy_name(columns, selection->columns[index], &selection->names[index]));
    }
    return GP_OK;
}

void gp_selection_free(struct gp_selection *selection)
{
    for (size_t index = 0; selection->names && index < gp_selected(selection); index++) {
        free(selection->names[index]);
    }
    free(selection->names);
    free(selection->columns);
    *selection = (struct gp_selection){0};
}
