/* Once the first data row is known: picks the header among the lines above it, and names the
 * columns after it. */
#include "lib/base/memory.h"
#include "lib/io/header.h"

#include <inttypes.h>

/* Names the columns from `first` on after the header's fields. */
static int copy_names(const struct gp_shape *header, size_t first, struct gp_columns *columns)
{
    GP_TRY(GP_ALLOCATE(columns->names, columns->count));
    struct gp_cursor cursor = gp_shape_fields(header);
    for (size_t column = 0; column < columns->count; column++) {
        struct gp_field field = {{"", 0}, false};
        if (column >= first) {
            gp_record_next(&cursor, &field);
        }
        GP_TRY(GP_ALLOCATE(columns->names[column], field.text.length + 1));
        gp_field_copy(&field, columns->names[column]);
    }
    return GP_OK;
}

static struct gp_shape as_header(const struct gp_head *head, const struct gp_head_line *line,
                                 size_t columns)
{
    return gp_shape_as_header(&line->shape, head->data.shape.dialect.delimiter, columns);
}

static int accept_header(struct gp_head *head, const struct gp_head_line *line,
                         const struct gp_shape *header, size_t unnamed)
{
    head->header = line;
    if (header->filled + unnamed > head->columns.count) {
        head->columns.count = header->filled + unnamed;
    }
    return copy_names(header, unnamed, &head->columns);
}

/* Takes the line for the header if it has a name for each column of the data. */
static int try_header(struct gp_head *head, const struct gp_head_line *line, bool is_comment)
{
    const struct gp_shape *data = &head->data.shape;
    const bool by_name = head->table->spec->by_name;
    /* R names no column for the quoted row names that it writes first. */
    const size_t max_unnamed = *data->start == '"' && data->fields > 1;
    for (size_t unnamed = 0; unnamed <= max_unnamed && !head->header; unnamed++) {
        const size_t named = data->fields - unnamed;
        const size_t filled = data->filled - unnamed;
        struct gp_shape header = as_header(head, line, named);
        if (header.fields < named) {
            header = as_header(head, line, filled ? filled : 1);
        }
        const bool is_commented_row = is_comment && !by_name && header.kinds[GP_FIELD_WORD] == 0;
        if (header.filled <= named && header.fields >= filled && header.has_names == by_name &&
            !is_commented_row && (!unnamed || *header.start == '"')) {
            return accept_header(head, line, &header, unnamed);
        }
    }
    return GP_OK;
}

int gp_head_refuse_header(const struct gp_head *head, const struct gp_head_line *line)
{
    const size_t fields = head->data.shape.fields;
    const size_t names = as_header(head, line, 0).filled;
    const char *advice = "";
    if (fields < names) {
        advice = ", and --ragged allows short rows";
    } else if (fields == 2 && head->data.shape.dialect.delimiter == ',') {
        advice = ", and --decimal-comma reads 1,5 as one number";
    } else if (fields == names + 1) {
        advice = "; a column of row names needs a name too";
    }
    return GP_FAIL("the row has %zu column%s, but the header on line %" PRIu64
                   " has %zu; -d sets the delimiter%s",
                   fields, gp_plural(fields), line->number, names, advice);
}

/* Whether --ragged lets the first row be shorter than this header. */
static bool is_short_row(const struct gp_head *head, const struct gp_head_line *line)
{
    const struct gp_shape header = gp_reshape(&line->shape, head->data.shape.dialect.delimiter);
    return head->table->spec->request->options.ragged && header.filled > head->data.shape.fields &&
           header.has_names == head->table->spec->by_name;
}

/* No line has a name for each column of the first row. `line` is the likeliest header. */
static int try_uneven_header(struct gp_head *head, const struct gp_head_line *line)
{
    const struct gp_column_spec *spec = head->table->spec;
    const char delimiter = head->data.shape.dialect.delimiter;
    const struct gp_shape header = as_header(head, line, 0);
    const bool is_alike =
        header.dialect.delimiter == delimiter && header.has_names == spec->by_name;
    const bool is_short = is_short_row(head, line);
    if (is_alike && (is_short || (spec->by_name && spec->request->alphabet))) {
        head->header_misfits = !is_short;
        return accept_header(head, line, &header, 0);
    }
    if (header.has_names || (head->header_is_stated && delimiter != GP_BLANKS)) {
        return gp_head_refuse_header(head, line);
    }
    if (!spec->by_name) {
        return GP_OK;
    }
    /* The selection will fail, and list the names that there are. */
    head->columns.count = header.filled;
    return copy_names(&header, 0, &head->columns);
}

static bool is_split_as_data(const struct gp_head *head, const struct gp_head_line *line)
{
    const struct gp_shape header = as_header(head, line, head->data.shape.fields);
    return header.has_names && header.dialect.delimiter == head->data.shape.dialect.delimiter;
}

int gp_head_name_columns(struct gp_head *head)
{
    const struct gp_head_line *title = gp_head_last_title(head);
    const bool may_be_comment =
        !head->header_is_stated && !head->table->spec->request->options.no_header;
    const size_t comments = may_be_comment ? head->comment_count : 0;
    const struct gp_head_line *comment = comments ? &head->comments[comments - 1] : NULL;
    /* A title's words may include the name, and by chance be as many as the columns. */
    if (title && comment && is_split_as_data(head, comment) && !is_split_as_data(head, title)) {
        GP_TRY(try_header(head, comment, true));
    }
    if (title && !head->header && is_short_row(head, title)) {
        return try_uneven_header(head, title);
    }
    GP_TRY(title ? try_header(head, title, false) : GP_OK);
    for (size_t index = comments; index-- > 0;) {
        GP_TRY(try_header(head, &head->comments[index], true));
    }
    const struct gp_head_line *likeliest = title || !head->table->spec->by_name ? title : comment;
    return head->header || !likeliest ? GP_OK : try_uneven_header(head, likeliest);
}
