#include "lib/io/lines.h"

#include "lib/io/reader.h"

#include <inttypes.h>
#include <string.h>

int gp_lines_open(struct gp_lines *lines, const char *path)
{
    *lines = (struct gp_lines){0};
    GP_TRY(gp_source_open(&lines->source, path, false));
    lines->name = gp_source_name(lines->source);
    return gp_source_expect_text(lines->source);
}

int gp_lines_next(struct gp_lines *lines, char **line)
{
    struct gp_buffer *text = &lines->text;
    size_t searched = lines->offset;
    char *end = NULL;
    *line = NULL;
    while (searched == text->length ||
           !(end = memchr(text->bytes + searched, '\n', text->length - searched))) {
        size_t got = 0;
        searched = text->length - lines->offset;
        if (searched > GP_LONGEST_ROW) {
            return GP_FAIL("%s:%" PRIu64 ": the line is longer than 64 MiB", lines->name,
                           lines->number + 1);
        }
        GP_TRY(gp_source_refill(lines->source, text, lines->offset, &got));
        lines->offset = 0;
        if (got == 0) {
            return GP_OK;
        }
    }
    *line = text->bytes + lines->offset;
    *end = '\0';
    lines->offset = (size_t)(end + 1 - text->bytes);
    lines->number++;
    if (*line + strlen(*line) != end) {
        return GP_FAIL("%s:%" PRIu64 ": a NUL byte: this is not text", lines->name, lines->number);
    }
    return GP_OK;
}

void gp_lines_close(struct gp_lines *lines)
{
    gp_source_close(lines->source);
    gp_buffer_free(&lines->text);
}
