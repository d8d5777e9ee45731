/* Observations: .seq files, bare symbols, FASTA and rows. The input's length picks the model. */
#include "lib/jobs/hmm/input/input.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const char *const models[] = {
    "M= 4 N= 1 alphabet: A C G T A: 1 B: .25 .25 .25 .25 pi: 1",
    "M= 3 N= 1 alphabet: walk shop read A: 1 B: .5 .25 .25 pi: 1",
    "M= 3 N= 1 A: 1 B: .5 .25 .25 pi: 1",
    "D= 1 N= 1 A: 1 rate: 2 pi: 1",
    "N= 2 A: 1 0 0 1 pi: 1 0",
    "N=1 A: 1 pi: 1 emit: categorical 2 alphabet: a b B: 1 0 emit: gamma 1 shape: 1 scale: 1",
    "N=1 A: 1 pi: 1 emit: categorical 2 alphabet: ab B: 1 0 emit: categorical 1 alphabet: c B: 1",
    "N=1 A: 1 pi: 1 emit: bernoulli 1 prob: 1 emit: categorical 2 B: 1 0",
    "D= 2 N= 1 A: 1 mean: 0 0 var: 1 1 pi: 1",
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *text = models[size % GP_COUNT_OF(models)];
    struct gp_hmm_model model = {0};
    fuzz_require(gp_hmm_model_read(&model, fuzz_file((const uint8_t *)text, strlen(text)), false) ==
                 GP_OK);
    const char *path = fuzz_file(bytes, size);
    const char *key = size % 7 == 0 ? "1" : size % 7 == 1 ? "key" : NULL;
    const struct gp_hmm_source source = {
        .request = {.paths = &path, .path_count = 1, .key = key},
        .split = key ? GP_HMM_SPLIT_NONE : (enum gp_hmm_split)((int)(size / 11 % 3) - 1),
        .unknown = (enum gp_hmm_unknown)((int)(size % 2) - 1)};
    struct gp_hmm_sink sink = {0};
    fuzz_succeeded(gp_hmm_read(&source, &model, &sink));
    gp_hmm_data_free(&sink.data);
    gp_hmm_model_free(&model);
    return 0;
}
