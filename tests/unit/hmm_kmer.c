/* Scoring by the k-mer table, at the limits of its error bound. usage: hmm_kmer [DEVICE] */
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/engine.h"
#include "tests/unit/hmm_cases.h"
#include "tests/unit/hmm_reference.h"

#include <sys/mman.h>
#include <unistd.h>

enum { TRIALS = 600 };

struct scoring {
    bool has_kmers;
    uint64_t extended_steps;
};

static void check_outcomes(const struct gp_hmm_model *model, const struct gp_hmm_data *data)
{
    const struct reference reference = reference_make(model, data);
    for (size_t index = 0; index < data->count; index++) {
        const double want = (double)reference.likelihoods[index];
        if (want < LOG_ZERO / 2) {
            CHECK(data->sequences[index].outcome == -INFINITY);
        } else {
            CHECK_NEAR(data->sequences[index].outcome, want,
                       1e-12 * fabs(want) + 1e-15 * (double)data->length);
        }
    }
    free(reference.log_transitions);
}

/* The symbols are moved to just before a page that cannot be read. */
static struct scoring score(const struct gp_hmm_model *model, struct gp_hmm_data data)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t bytes = (data.length / page + 1) * page;
    uint8_t *pages =
        mmap(NULL, bytes + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct gp_hmm_engine engine;
    CHECK(mprotect(pages + bytes, page, PROT_NONE) == 0);
    data.symbols = memcpy(pages + bytes - data.length, data.symbols, data.length);
    CHECK_OK(gp_hmm_engine_open(&engine, model, GP_HMM_SCORING));
    CHECK_OK(gp_hmm_engine_choose(&engine, 0));
    CHECK_OK(gp_hmm_engine_load(&engine, &data, 0, data.length));
    CHECK_OK(gp_hmm_engine_sweep(&engine, GP_HMM_FORWARD, false));
    check_outcomes(model, &data);
    const struct scoring scoring = {engine.tables.chains[GP_HMM_FORWARD].kmers != NULL,
                                    engine.extended_steps};
    gp_hmm_engine_close(&engine);
    munmap(pages, bytes + page);
    return scoring;
}

/* Turns some factors into 0, or into ones that reach LOW, FLOOR or underflow within a k-mer. */
static void add_extremes(double *factors, size_t count, bool has_large)
{
    static const double extremes[] = {0, 0, 1e-25, 1e-45, 1e-90, 1e-160, 1e-200, 5e-324, 256};
    for (size_t index = 0; index < count; index++) {
        if (check_uniform() < 0.4) {
            factors[index] = extremes[check_random() % (GP_COUNT_OF(extremes) - !has_large)];
        }
    }
}

/* Long sequences use transfer matrices, and short ones end at every offset within a k-mer. */
static bool try_extremes(size_t trial)
{
    const bool is_long = trial % 25 == 0;
    const struct hmm_case wanted = {.states = 1 + trial % 4,
                                    .emission = GP_HMM_CATEGORICAL,
                                    .size = 1 + trial / 4 % 4,
                                    .sequences = is_long ? 1 : 12,
                                    .length = is_long ? 5000 + trial : 1 + trial % 37,
                                    .is_even = trial % 3 == 0};
    struct gp_hmm_model model = make_model(&wanted);
    struct gp_hmm_data data = make_data(&wanted);
    add_extremes(model.transitions, model.states * model.states, trial % 5 == 1);
    add_extremes(model.blocks->parameters[0], model.states * wanted.size, trial % 5 == 1);
    add_extremes(model.initial, model.states, true);
    const bool has_kmers = score(&model, data).has_kmers;
    gp_hmm_data_free(&data);
    gp_hmm_model_free(&model);
    return has_kmers;
}

/* A true zero must not count as an underflow. */
static void try_zeros(void)
{
    const struct hmm_case wanted = {4, PERIODIC, GP_HMM_CATEGORICAL, 4, 30, 90, false, 0};
    struct gp_hmm_model model = make_model(&wanted);
    struct gp_hmm_data data = make_data(&wanted);
    model.initial[1] = model.initial[2] = model.initial[3] = 0;
    const struct scoring scoring = score(&model, data);
    CHECK(scoring.has_kmers && scoring.extended_steps == 0);
    gp_hmm_data_free(&data);
    gp_hmm_model_free(&model);
}

/* The last step's total depends on a floored factor, while the vector after it is all 0. */
static void try_raised_total(void)
{
    const struct hmm_case wanted = {1, DENSE, GP_HMM_CATEGORICAL, 1, 1, 1, true, 0};
    struct gp_hmm_model model = make_model(&wanted);
    struct gp_hmm_data data = make_data(&wanted);
    model.transitions[0] = 0;
    model.blocks->parameters[0][0] = 1e-200;
    CHECK(score(&model, data).has_kmers);
    gp_hmm_data_free(&data);
    gp_hmm_model_free(&model);
}

/* The GPU reads the table by rows and by columns. A model with factors of 256 must get no table. */
static void try_table(void)
{
    struct gp_hmm_model model =
        make_model(&(struct hmm_case){.states = 4, .emission = GP_HMM_CATEGORICAL, .size = 4});
    struct gp_hmm_tables tables;
    CHECK_OK(gp_hmm_tables_make(&tables, &model, GP_HMM_SCORING));
    const struct gp_hmm_kmer_table *kmers = tables.chains[GP_HMM_FORWARD].kmers;
    for (int index = 0; index < GP_HMM_KMER_MATRICES; index++) {
        for (int place = 0; place < 16; place++) {
            CHECK(kmers->by_rows[index][place / 4][place % 4] ==
                  kmers->by_columns[index][place % 4][place / 4]);
        }
    }
    gp_hmm_tables_free(&tables);
    model.transitions[0] = model.blocks->parameters[0][0] = GP_HMM_LARGEST_FACTOR;
    CHECK_OK(gp_hmm_tables_make(&tables, &model, GP_HMM_SCORING));
    CHECK(tables.chains[GP_HMM_FORWARD].kmers == NULL);
    gp_hmm_tables_free(&tables);
    gp_hmm_model_free(&model);
}

int main(int argument_count, char **arguments)
{
    size_t by_kmers = 0;
    check_start(argument_count, arguments);
    CHECK_OK(gp_simd_configure(getenv("GPTOOLS_SIMD")));
    for (size_t trial = 0; trial < TRIALS; trial++) {
        by_kmers += try_extremes(trial);
    }
    CHECK(by_kmers > TRIALS / 2);
    try_zeros();
    try_raised_total();
    try_table();
    return check_finish();
}
