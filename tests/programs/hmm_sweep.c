/* Times the engine on a random model and random symbols, which are already on the device. That
 * covers the kernels and the joining of their results on the host. Prints steps a second, then the
 * sum of the log-likelihoods.
 *
 * usage: hmm_sweep DEVICE STATES SEQUENCES LENGTH [dense|sparse|sticky|banded|left-right] */
#include "lib/base/log.h"
#include "lib/cli/options.h"
#include "lib/jobs/hmm/engine/engine.h"
#include "tests/unit/hmm_cases.h"

enum { MAX_REPEATS = 8 };

int main(int argument_count, char **arguments)
{
    struct hmm_case wanted = {.emission = GP_HMM_CATEGORICAL, .size = 4, .is_even = true};
    struct gp_hmm_engine engine;
    int shape = DENSE;
    double best = INFINITY;
    CHECK_OK(argument_count > 4
                 ? GP_OK
                 : GP_FAIL("usage: hmm_sweep DEVICE STATES SEQUENCES LENGTH [SHAPE]"));
    CHECK_OK(argument_count > 5
                 ? gp_parse_choice("dense|sparse|sticky|banded|left-right", arguments[5], &shape)
                 : GP_OK);
    check_start(argument_count, arguments);
    wanted.shape = (enum shape)shape;
    wanted.states = (size_t)strtod(arguments[2], NULL);
    wanted.sequences = (size_t)strtod(arguments[3], NULL);
    wanted.length = (size_t)strtod(arguments[4], NULL);
    struct gp_hmm_model model = make_model(&wanted);
    struct gp_hmm_data data = make_data(&wanted);
    CHECK_OK(gp_hmm_engine_open(&engine, &model, GP_HMM_SCORING));
    CHECK_OK(gp_hmm_engine_choose(&engine, 0));
    CHECK_OK(gp_hmm_engine_load(&engine, &data, 0, data.length));
    for (int repeat = 0; repeat < MAX_REPEATS && (repeat < 2 || engine.seconds < 0.5); repeat++) {
        const double started = gp_now();
        CHECK_OK(gp_hmm_engine_sweep(&engine, GP_HMM_FORWARD, false));
        best = fmin(best, gp_now() - started);
    }
    double sum = 0;
    for (size_t index = 0; index < data.count; index++) {
        sum += data.sequences[index].outcome;
    }
    printf("%.4g %.15g\n", (double)data.length / best, sum);
    gp_hmm_engine_close(&engine);
    gp_hmm_data_free(&data);
    gp_hmm_model_free(&model);
    return 0;
}
