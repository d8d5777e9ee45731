/* Builds and writes a partial, and reads the entries of a merged one. */
#include "lib/io/shard/partial.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct gp_partial gp_partial_start(const char *tool, int sampler,
                                   const struct gp_common_options *common)
{
    struct gp_partial partial = {.output = common->output};
    gp_partial_describe(&partial, "tool", "%s", tool);
    gp_partial_describe(&partial, "sampler", "%d", sampler);
    return partial;
}

void gp_partial_describe(struct gp_partial *partial, const char *key, const char *format, ...)
{
    struct gp_buffer value = {0};
    va_list arguments;
    va_start(arguments, format);
    gp_buffer_print_list(&value, format, arguments);
    va_end(arguments);
    gp_buffer_print(&partial->job, "%s\t", key);
    for (size_t index = 0; index < value.length; index++) {
        const unsigned char byte = (unsigned char)value.bytes[index];
        gp_buffer_print(&partial->job, byte < ' ' || byte == '%' ? "%%%02x" : "%c", byte);
    }
    gp_buffer_print(&partial->job, "\n");
    partial->status = value.status ? value.status : partial->status;
    gp_buffer_free(&value);
}

void gp_partial_add(struct gp_partial *partial, uint64_t first_index, const uint64_t *values,
                    size_t count)
{
    for (size_t index = 0; index < count && partial->status == GP_OK; index++) {
        partial->status = GP_RESERVE(partial->sums, partial->sum_capacity, partial->sum_count + 1);
        if (partial->status == GP_OK && values[index] != 0) {
            partial->sums[partial->sum_count++] =
                (struct gp_sum){first_index + index, values[index]};
        }
    }
}

static void print_output_options(struct gp_buffer *text, const struct gp_output_options *output)
{
    char raw[16];
    snprintf(raw, sizeof raw, "%c%d", output->raw.kind, 8 * output->raw.size);
    gp_buffer_print(text, "output\t%s\t%d\t%d\n",
                    output->format == GP_RAW ? raw : gp_format_names[output->format],
                    output->header, output->digits);
}

int gp_partial_write(struct gp_partial *partial, struct gp_shard shard)
{
    struct gp_buffer text = {.status = partial->status ? partial->status : partial->job.status};
    gp_buffer_print(&text, GP_PARTIAL_MAGIC "%d\n", GP_PARTIAL_VERSION);
    gp_buffer_append(&text, partial->job.bytes, partial->job.length);
    print_output_options(&text, &partial->output);
    if (shard.count > 0) {
        gp_buffer_print(&text, "shard\t%" PRIu32 "/%" PRIu32 "\n", shard.index, shard.count);
    }
    for (size_t index = 0; index < partial->sum_count; index++) {
        gp_buffer_print(&text, "sum\t%" PRIu64 "\t%" PRIu64 "\n", partial->sums[index].index,
                        partial->sums[index].value);
    }
    gp_buffer_print(&text, "end\t%" PRIu32 "\n", gp_digest(0, text.bytes, text.length));
    const int status = text.status ? text.status : gp_write_stdout(text.bytes, text.length);
    gp_buffer_free(&text);
    gp_partial_free(partial);
    return status;
}

static int refuse_entry(const char *key)
{
    return GP_FAIL("the partials hold no usable %s", gp_quote_string(key).text);
}

int gp_partial_text(const struct gp_partial *partial, const char *key, char **text)
{
    const size_t key_length = strlen(key);
    const char *line = partial->job.bytes;
    while (line && *line && !(strncmp(line, key, key_length) == 0 && line[key_length] == '\t')) {
        line += strcspn(line, "\n") + 1;
    }
    if (!line || !*line) {
        return refuse_entry(key);
    }
    const char *value = line + key_length + 1;
    GP_TRY(gp_copy_text(text, value, strcspn(value, "\n")));
    char *to = *text;
    for (const char *from = *text; *from; from++) {
        const bool escaped = from[0] == '%' && from[1] && from[2];
        *to++ = (char)(escaped ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : *from);
        from += escaped ? 2 : 0;
    }
    *to = '\0';
    return GP_OK;
}

bool gp_partial_has(const struct gp_partial *partial, const char *key)
{
    char *text = NULL;
    const bool found = gp_partial_text(partial, key, &text) == GP_OK;
    free(text);
    return found;
}

int gp_partial_count(const struct gp_partial *partial, const char *key, uint64_t *count)
{
    GP_SCOPED(gp_free_pointer) char *text = NULL;
    GP_TRY(gp_partial_text(partial, key, &text));
    return gp_parse_count(text, strlen(text), count) ? GP_OK : refuse_entry(key);
}

int gp_partial_real(const struct gp_partial *partial, const char *key, double *value)
{
    GP_SCOPED(gp_free_pointer) char *text = NULL;
    GP_TRY(gp_partial_text(partial, key, &text));
    const enum gp_parsed parsed = gp_parse_real(text, strlen(text), '.', value);
    return parsed <= GP_PARSED_MISSING ? GP_OK : refuse_entry(key);
}

int gp_partial_sums(const struct gp_partial *partial, uint64_t *values, size_t count)
{
    memset(values, 0, count * sizeof *values);
    for (size_t index = 0; index < partial->sum_count; index++) {
        if (partial->sums[index].index >= count) {
            return GP_FAIL("the partials hold more sums than their job has");
        }
        values[partial->sums[index].index] = partial->sums[index].value;
    }
    return GP_OK;
}

void gp_partial_free(struct gp_partial *partial)
{
    gp_buffer_free(&partial->job);
    free(partial->sums);
    *partial = (struct gp_partial){0};
}
