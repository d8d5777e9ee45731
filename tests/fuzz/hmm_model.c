/* Hidden Markov model files. */
#include "lib/jobs/hmm/model/model.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct gp_hmm_model model = {0};
    if (fuzz_succeeded(gp_hmm_model_read(&model, fuzz_file(bytes, size), size % 2))) {
        struct gp_text_writer writer;
        gp_text_writer_stdout(&writer);
        gp_hmm_model_write(&model, &writer);
        fuzz_succeeded(gp_text_writer_close(&writer));
    }
    gp_hmm_model_free(&model);
    return 0;
}
