/* The files of gprand's discrete and mvnormal, and draws from those that are accepted. */
#include "lib/jobs/rand/sampler.h"
#include "tests/fuzz/fuzz.h"

static void draw(const struct gp_distribution *distribution)
{
    static union gp_cell cells[GP_MAX_MVNORMAL_SIZE];
    const size_t count = (64 / distribution->size + 1) * distribution->size;
    struct gp_sampler sampler = gp_sampler_start(
        distribution, gp_stream_for(distribution->kind, 1, 0), 0, distribution->size);
    gp_sampler_fill(&sampler, 0, count, cells);
    for (size_t index = 0; index < count; index++) {
        fuzz_require(distribution->cell_kind != GP_REAL || !isnan(cells[index].real));
        fuzz_require(distribution->cell_kind != GP_TEXT || strlen(cells[index].text) > 0);
    }
    gp_sampler_close(&sampler);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"discrete", "mvnormal"};
    const struct gp_input_options input = {.decimal_comma = size % 5 == 0};
    for (size_t index = 0; index < GP_COUNT_OF(names); index++) {
        const char *const words[] = {names[index], fuzz_file(bytes, size)};
        struct gp_distribution distribution = {0};
        if (fuzz_succeeded(gp_distribution_parse(&distribution, words, 2, &input))) {
            draw(&distribution);
        }
        gp_distribution_free(&distribution);
    }
    return 0;
}
