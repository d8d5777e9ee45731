/* The properties of tests/readers. The input picks the reader, its data, the respelling and the
 * damage, so this target sees wrong values where the others see only crashes. */
#include "tests/readers/readers.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct choices choices = {.bytes = bytes, .size = size};
    const struct reader *reader = readers[choose(&choices, reader_count)];
    fuzz_require(check_reader(reader, &choices, 1 + choose(&choices, 12)) != WRONG);
    return 0;
}
