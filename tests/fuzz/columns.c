/* The column reader: text, gzip, .npy and raw rows. The input's length picks the request, so that
 * any sample file is a seed as it stands. */
#include "lib/io/reader.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static volatile double touched;

/* Reads all that a batch offers, for the sanitizers to judge. */
static int touch(void *context, const struct gp_batch *batch)
{
    (void)context;
    fuzz_require(batch->rows > 0 && batch->main_width <= batch->width);
    for (size_t column = 0; column < batch->width; column++) {
        touched = (double)(strlen(batch->names[column]) +
                           strlen(gp_batch_place(batch, batch->rows - 1, column).text));
    }
    for (size_t index = 0; index < batch->rows * batch->width; index++) {
        touched = batch->values[index];
    }
    for (size_t row = 0; batch->keys && row < batch->rows; row++) {
        touched = memchr(batch->keys[row].bytes, '\0', batch->keys[row].length) != NULL;
    }
    return GP_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const extras[] = {"1"};
    static const struct gp_read_request requests[] = {
        {.preferred = "count"},
        {.default_columns = GP_NUMERIC_COLUMNS},
        {.default_columns = GP_NUMERIC_COLUMNS, .key = "1"},
        {.options.columns = "2,1-,2", .key = "2"},
        {.options.columns = "obs", .extras = extras, .extra_count = 1},
        {.options = {.decimal_comma = true, .skip_lines = 1}},
        {.options = {.delimiter = ',', .no_header = true},
         .default_columns = GP_NO_COLUMNS,
         .key = "1"},
        {.options = {.raw = {'i', 8}, .raw_columns = 2}, .key = "1"},
    };
    const char *path = fuzz_file(bytes, size);
    struct gp_read_request request = requests[size % GP_COUNT_OF(requests)];
    request.paths = &path;
    request.path_count = 1;
    fuzz_succeeded(gp_read_batches(&request, touch, NULL));
    return 0;
}
