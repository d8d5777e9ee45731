#include "lib/stats/groups.h"

#include "lib/base/memory.h"

#include <string.h>

int gp_groups_start(struct gp_groups *groups, const struct gp_batch *batch)
{
    GP_TRY(GP_ALLOCATE(groups->names, batch->key_width));
    for (; groups->width < batch->key_width; groups->width++) {
        const char *name = batch->names[batch->width + groups->width];
        GP_TRY(gp_copy_text(&groups->names[groups->width], name, strlen(name)));
    }
    return GP_OK;
}

static int join_keys(struct gp_groups *groups, const struct gp_text *keys, size_t rows,
                     struct gp_text *joined)
{
    size_t length = rows * groups->width;
    for (size_t index = 0; index < rows * groups->width; index++) {
        length += keys[index].length;
    }
    GP_TRY(GP_RESERVE(groups->joined, groups->joined_capacity, length));
    char *end = groups->joined;
    for (size_t row = 0; row < rows; row++) {
        const char *start = end;
        for (size_t column = 0; column < groups->width; column++, keys++) {
            end = keys->length ? mempcpy(end, keys->bytes, keys->length) : end;
            *end++ = '\0';
        }
        joined[row] = (struct gp_text){start, (size_t)(end - start) - 1};
    }
    return GP_OK;
}

int gp_groups_find(struct gp_groups *groups, const struct gp_batch *batch, size_t first,
                   size_t rows, size_t *numbers)
{
    const struct gp_text *keys = batch->keys + first * batch->key_width;
    struct gp_text joined[GP_GROUP_BLOCK_ROWS];
    uint32_t hashes[GP_GROUP_BLOCK_ROWS] = {0};
    if (batch->key_width != groups->width) {
        return GP_FAIL("%s: --group gives %zu columns here, and %zu in the first file", batch->file,
                       batch->key_width, groups->width);
    }
    if (groups->width > 1) {
        GP_TRY(join_keys(groups, keys, rows, joined));
        keys = joined;
    }
    for (size_t row = 0; row < rows; row++) {
        hashes[row] = gp_keys_hash(keys[row].bytes, keys[row].length);
    }
    gp_keys_prefetch(&groups->keys, hashes, rows);
    for (size_t row = 0; row < rows; row++) {
        GP_TRY(gp_keys_add_hashed(&groups->keys, keys[row].bytes, keys[row].length, hashes[row],
                                  &numbers[row]));
    }
    return GP_OK;
}

struct gp_column *gp_groups_columns(const struct gp_groups *groups, struct gp_column *columns)
{
    for (size_t column = 0; column < groups->width; column++) {
        *columns++ = (struct gp_column){groups->names[column], GP_TEXT};
    }
    return columns;
}

union gp_cell *gp_groups_cells(const struct gp_groups *groups, size_t group, union gp_cell *cells)
{
    for (size_t column = 0; column < groups->width; column++, cells++) {
        cells->text =
            column ? strchr(cells[-1].text, '\0') + 1 : gp_keys_text(&groups->keys, group);
    }
    return cells;
}

void gp_groups_free(struct gp_groups *groups)
{
    for (size_t column = 0; column < groups->width; column++) {
        free(groups->names[column]);
    }
    free(groups->names);
    free(groups->joined);
    gp_keys_free(&groups->keys);
    *groups = (struct gp_groups){0};
}
