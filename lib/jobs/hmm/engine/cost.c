/* Estimates an HMM job's time on each device, for --device auto. */
#include "lib/jobs/hmm/engine/backend.h"

/* A step's cost by purpose, fitted to timings of 4 to 256 states on an H100 and its host. */
static const struct {
    double sweeps;    /* the cost of the products with A, relative to scoring */
    double emissions; /* likewise for the emission densities */
    double per_state; /* nanoseconds of one core */
    double gpu_per_state;
    double bytes_back; /* copied from the GPU, for each state */
} step_costs[] = {[GP_HMM_SCORING] = {1, 1, 0.3, 0.0025, 0},
                  [GP_HMM_FILTERING] = {1, 1.5, 5, 0.1, 8},
                  [GP_HMM_DECODING] = {10, 2, 4, 1, 2},
                  [GP_HMM_SMOOTHING] = {4, 3, 6, 0.1, 16},
                  [GP_HMM_TRAINING] = {8, 4, 20, 0.1, 0}};

/* The densities that a state needs at each step. */
static double density_count(const struct gp_hmm_chain *chain)
{
    return chain->by_symbol                                  ? 0
           : chain->emitter.terms->family == GP_HMM_SUPPLIED ? 1
                                                             : chain->emitter.width;
}

static double core_nanoseconds(const struct gp_hmm_engine *engine)
{
    const struct gp_hmm_chain *chain = &engine->tables.chains[GP_HMM_FORWARD];
    const double densities = density_count(chain);
    const double emitting = densities > 0 ? 8 + 4 * densities : 0;
    /* A large A does not fit in the L1 and L2 caches. */
    const double products = gp_hmm_step_work(chain) / (chain->states > GP_HMM_MEDIUM_N ? 8 : 16);
    return step_costs[engine->purpose].sweeps * products +
           chain->states * (step_costs[engine->purpose].per_state +
                            step_costs[engine->purpose].emissions * emitting);
}

struct gp_cost gp_hmm_engine_cost(const struct gp_hmm_engine *engine, double steps)
{
    const struct gp_hmm_chain *chain = &engine->tables.chains[GP_HMM_FORWARD];
    const double states = chain->states;
    const double products =
        chain->viterbi ? gp_hmm_step_work(chain) / 25
                       : step_costs[engine->purpose].sweeps * gp_hmm_step_work(chain) / 15000;
    const double arithmetic = products + states * density_count(chain) / 200;
    const double bytes_out = chain->by_symbol ? 1 : 8.0 * chain->emitter.width;
    const double other =
        0.25 * bytes_out + states * (step_costs[engine->purpose].gpu_per_state +
                                     0.15 * step_costs[engine->purpose].bytes_back);
    const double setup =
        (engine->purpose == GP_HMM_SCORING ? 0.03 : 0.12) + gp_hmm_step_work(chain) * 1e-9;
    /* The Viterbi kernel is bound by memory latency rather than by FP64 throughput. */
    const double on_doubles = chain->viterbi ? arithmetic / 10 : arithmetic;
    const double gpu_seconds = steps * (arithmetic + other) * 1e-9 + setup;
    return (struct gp_cost){.cpu_seconds = steps * core_nanoseconds(engine) * 1e-9,
                            .gpu_seconds = gpu_seconds,
                            .double_share = steps * on_doubles * 1e-9 / gpu_seconds,
                            .gpu_bytes = gp_hmm_gpu_min_bytes(&engine->tables)};
}
