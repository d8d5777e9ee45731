/* Hidden Markov model files. */
#include "lib/jobs/hmm/model/model.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct gp_hmm_model model = {0};
    if (fuzz_succeeded(gp_hmm_model_read(&model, fuzz_file(bytes, size), size % 2))) {
        fuzz_succeeded(gp_hmm_model_write(&model));
    }
    gp_hmm_model_free(&model);
    return 0;
}
