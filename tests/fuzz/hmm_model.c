/* Hidden Markov model files. A model that is accepted must be written, and give a density. */
#include "lib/jobs/hmm/model/emitter.h"
#include "tests/fuzz/fuzz.h"

/* Every family takes a 1, but that symbols count from 0. */
static void score_a_step(const struct gp_hmm_emitter *emitter)
{
    double *row = calloc((size_t)emitter->width, sizeof *row);
    for (const struct gp_hmm_term *term = emitter->terms;
         term < emitter->terms + emitter->term_count; term++) {
        for (int column = 0; column < term->columns; column++) {
            row[term->column + column] =
                column == 2 ? NAN : (double)(term->family != GP_HMM_CATEGORICAL);
        }
    }
    fuzz_require(gp_hmm_log_emission(emitter, row, 0) < INFINITY);
    free(row);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct gp_hmm_model model = {0};
    struct gp_hmm_emitter emitter = {0};
    if (fuzz_succeeded(gp_hmm_model_read(&model, fuzz_file(bytes, size), size % 2))) {
        struct gp_text_writer writer;
        gp_text_writer_stdout(&writer);
        gp_hmm_model_write(&model, &writer);
        fuzz_succeeded(gp_text_writer_close(&writer));
        if (fuzz_succeeded(gp_hmm_emitter_make(&emitter, &model))) {
            score_a_step(&emitter);
        }
    }
    gp_hmm_emitter_free(&emitter);
    gp_hmm_model_free(&model);
    return 0;
}
