/* usage: readers NAME...
 * Seeded cases of tests/readers for each reader whose name starts with a NAME.
 * $GPTOOLS_TEST_ROUNDS lengthens the test. */
#include "tests/readers/readers.h"
#include "tests/unit/check.h"

/* The large cases span several of a reader's blocks. */
enum { LARGE_CASES = 1, LARGE_ROWS = 20000, MAX_FAILURES = 3 };

static void check_cases(const struct reader *reader, long rounds)
{
    long verdicts[WRONG + 1] = {0};
    for (long round = 0; round < rounds && verdicts[WRONG] < MAX_FAILURES; round++) {
        struct choices choices = {.state = check_random()};
        const size_t rows = 1 + choose(&choices, round % 8 ? 8 : 80);
        verdicts[check_reader(reader, &choices, round < LARGE_CASES ? LARGE_ROWS : rows)]++;
    }
    CHECK_THAT(verdicts[WRONG] == 0, "%s was wrong", reader->name);
    /* A reader that refused every respelling would pass otherwise. */
    CHECK_THAT(verdicts[RESPELLING_REFUSED] < rounds / 8, "%s refused %ld of %ld respellings",
               reader->name, verdicts[RESPELLING_REFUSED], rounds);
}

int main(int argument_count, char **arguments)
{
    const char *text = getenv("GPTOOLS_TEST_ROUNDS");
    const long rounds = text ? strtol(text, NULL, 10) : 600;
    check_start(1, arguments);
    for (size_t index = 0; index < reader_count; index++) {
        for (char **name = arguments + 1; name < arguments + argument_count; name++) {
            if (strncmp(readers[index]->name, *name, strlen(*name)) == 0) {
                check_cases(readers[index], rounds);
            }
        }
    }
    return check_finish();
}
