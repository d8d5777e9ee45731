#include "lib/jobs/melt/state.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"

#include <float.h>
#include <inttypes.h>

/* A new layout of the trailer takes a new number, and every older one stays readable. A file is
 * written in the oldest that can hold it. */
enum { DIBLOCK_VERSION = 1, CHAINS_VERSION = 2, LATEST_VERSION = CHAINS_VERSION };

enum { PARAMETERS_PER_LINE = 6, PARAMETERS = 2 * PARAMETERS_PER_LINE };

/* The trailer of a restart is written as comments, which other programs pass over. */
#define TRAILER_START "# gptools-melt"

/* A line of the trailer. Its second # makes it a comment to a reader that does not know it. */
#define WIDENED_LINE "## float 64"

struct state_file {
    struct gp_tokens words; /* first, so that watch_for_trailer can find the rest */
    bool in_trailer;
    bool saw_widened;
};

/* Pauses the words where the trailer starts, and within it passes over each line's #. A comment
 * that names the manual's page, gptools-melt(5), starts no trailer. */
static void watch_for_trailer(struct gp_tokens *words)
{
    struct state_file *file = (struct state_file *)words;
    const size_t length = strlen(TRAILER_START);
    char *line = words->rest + strspn(words->rest, " \t");
    if (*line == '#' && file->in_trailer) {
        file->saw_widened |= strcmp(line, WIDENED_LINE) == 0;
        words->rest = line + 1;
    } else if (strncmp(line, TRAILER_START, length) == 0 && line[length] != '(') {
        words->rest = line + length;
        words->paused = true;
    }
}

static void list_parameters(const struct gp_melt_model *model, double *parameters)
{
    const double first_line[] = {model->beads,         model->a_beads,   model->chi,
                                 model->concentration, model->time_step, model->chi_is_effective};
    memcpy(parameters, first_line, sizeof first_line);
    for (int axis = 0; axis < 3; axis++) {
        parameters[PARAMETERS_PER_LINE + axis] = model->mesh.size[axis];
        parameters[PARAMETERS_PER_LINE + 3 + axis] = model->box[axis];
    }
}

static int read_positive(struct gp_tokens *words, const char *name, double *value)
{
    return gp_tokens_read_real(words, name, 1e-12, 1e12, value);
}

static int read_mesh(struct gp_melt_model *model, struct gp_tokens *words)
{
    static const char *const sizes[] = {"mx", "my", "mz"};
    static const char *const lengths[] = {"Lx", "Ly", "Lz"};
    model->mesh.points = 1;
    for (int axis = 0; axis < 3; axis++) {
        int *size = &model->mesh.size[axis];
        GP_TRY(gp_tokens_read_int(words, sizes[axis], 1, GP_MELT_MAX_AXIS_POINTS, size));
        model->mesh.points *= *size;
    }
    if (model->mesh.points > GP_MELT_MAX_POINTS) {
        return gp_tokens_fail(words, "the mesh has %d points, and the most is 512^3",
                              model->mesh.points);
    }
    for (int axis = 0; axis < 3; axis++) {
        GP_TRY(read_positive(words, lengths[axis], &model->box[axis]));
    }
    return GP_OK;
}

static int read_model(struct gp_melt_model *model, struct gp_tokens *words)
{
    int is_effective = 0;
    GP_TRY(gp_tokens_read_int(words, "N", 2, GP_MELT_MAX_BEADS, &model->beads));
    GP_TRY(gp_tokens_read_int(words, "NA", 1, model->beads - 1, &model->a_beads));
    gp_melt_blend_of_diblock(&model->blend, model->beads, model->a_beads);
    GP_TRY(read_positive(words, "XN", &model->chi));
    GP_TRY(read_positive(words, "C", &model->concentration));
    GP_TRY(read_positive(words, "Ndt", &model->time_step));
    GP_TRY(gp_tokens_read_int(words, "isXeN", 0, 1, &is_effective));
    model->chi_is_effective = is_effective;
    GP_TRY(read_mesh(model, words));
    return gp_melt_derive(model) ? gp_tokens_fail(words, "%s", gp_message()) : GP_OK;
}

static int read_schedule(struct gp_melt_state *state, struct gp_tokens *words)
{
    GP_TRY(gp_tokens_read_count(words, "n_eq", 0, GP_MELT_MAX_STEPS, &state->steps[0]));
    GP_TRY(gp_tokens_read_count(words, "n_st", 0, GP_MELT_MAX_STEPS, &state->steps[1]));
    GP_TRY(gp_tokens_read_count(words, "n_smpl", 1, GP_MELT_MAX_STEPS, &state->sample_interval));
    GP_TRY(gp_tokens_read_count(words, "save_freq", 1, GP_MELT_MAX_STEPS, &state->save_interval));
    return gp_tokens_read_int(words, "loadType", INT_MIN, INT_MAX, &state->load_type);
}

static int read_fields(struct gp_melt_state *state, struct gp_tokens *words)
{
    const size_t points = (size_t)state->model.mesh.points;
    for (size_t index = 0; index < 2 * points; index++) {
        if (gp_tokens_read_real(words, index < points ? "w-" : "w+", -1e12, 1e12,
                                &state->fields[index]) != GP_OK) {
            return GP_FAIL("%s, at value %zu of %zu", gp_message(), index + 1, 2 * points);
        }
    }
    GP_TRY(gp_tokens_next(words));
    if (words->word) {
        return gp_tokens_fail(words, "%s follows the last of the mesh's %zu values",
                              gp_quote(words->word, words->length).text, 2 * points);
    }
    return GP_OK;
}

static int read_phases(struct gp_tokens *words, const char *keyword, uint64_t *counts)
{
    GP_TRY(gp_tokens_read_keyword(words, keyword));
    GP_TRY(gp_tokens_read_count(words, keyword, 0, 10 * GP_MELT_MAX_STEPS, &counts[0]));
    return gp_tokens_read_count(words, keyword, 0, 10 * GP_MELT_MAX_STEPS, &counts[1]);
}

static int read_progress(struct gp_melt_state *state, struct gp_tokens *words)
{
    GP_TRY(gp_tokens_read_keyword(words, "seed"));
    GP_TRY(gp_tokens_read_count(words, "seed", 0, UINT64_MAX, &state->seed));
    GP_TRY(read_phases(words, "done", state->done));
    GP_TRY(read_phases(words, "left", state->left));
    GP_TRY(gp_tokens_read_keyword(words, "evaluations"));
    return gp_tokens_read_count(words, "evaluations", 0, INT64_MAX, &state->evaluations);
}

static int read_chains(struct gp_melt_blend *blend, struct gp_tokens *words)
{
    *blend = (struct gp_melt_blend){0};
    while (gp_tokens_word_is(words, "chain")) {
        GP_TRY(gp_tokens_next(words));
        if (gp_melt_blend_add(blend, words->word ? words->word : "",
                              words->word ? words->length : 0) != GP_OK) {
            return gp_tokens_fail(words, "chain: %s", gp_message());
        }
        GP_TRY(gp_tokens_next(words));
    }
    if (blend->count == 0) {
        return gp_tokens_fail(words, "\"# chain\" should be here: the restart is cut or damaged");
    }
    return gp_melt_blend_finish(blend) ? gp_tokens_fail(words, "chain: %s", gp_message()) : GP_OK;
}

/* Whether the parameters that the sums were taken with are still the header's. */
static int compare_parameters(const struct gp_melt_model *model, struct gp_tokens *words,
                              bool *same)
{
    double parameters[PARAMETERS];
    list_parameters(model, parameters);
    *same = true;
    for (int index = 0; index < PARAMETERS; index++) {
        double value = 0;
        GP_TRY(gp_tokens_read_real(words, "struct", 0, DBL_MAX, &value));
        *same = *same && value == parameters[index];
    }
    return GP_OK;
}

static int read_structure(struct gp_melt_state *state, struct gp_tokens *words)
{
    struct gp_melt_structure *structure = &state->structure;
    uint64_t samples = 0;
    uint64_t shells = 0;
    bool same = false;
    GP_TRY(gp_tokens_read_count(words, "samples", 1, INT64_MAX, &samples));
    GP_TRY(gp_tokens_read_count(words, "shells", 1, GP_MELT_MAX_POINTS, &shells));
    GP_TRY(compare_parameters(&state->model, words, &same));
    if (same) {
        GP_TRY(gp_melt_structure_prepare(structure, &state->model));
        if (shells != structure->count) {
            return gp_tokens_fail(words, "this mesh has %zu shells, not %" PRIu64, structure->count,
                                  shells);
        }
        structure->samples = samples;
    } else {
        gp_note("%s: the header has changed, so S(k) starts afresh", words->lines.name);
    }
    for (size_t shell = 0; shell < shells; shell++) {
        double unused = 0;
        GP_TRY(gp_tokens_read_real(words, "k", 0, DBL_MAX, &unused));
        GP_TRY(gp_tokens_read_real(words, "a shell's sum", 0, DBL_MAX,
                                   same ? &structure->shells[shell].sum : &unused));
    }
    return gp_tokens_next(words);
}

static int read_bias(struct gp_melt_bias *bias, struct gp_tokens *words)
{
    uint64_t origin = 0;
    GP_TRY(gp_tokens_read_count(words, "bias", 0, UINT64_MAX, &origin));
    GP_TRY(gp_melt_bias_read(bias, words));
    bias->origin = origin;
    return gp_tokens_next(words);
}

static int read_trailer(struct gp_melt_state *state, struct state_file *file)
{
    struct gp_tokens *words = &file->words;
    int version = 0;
    words->paused = false;
    file->in_trailer = true;
    state->is_restart = true;
    GP_TRY(gp_tokens_read_int(words, "the restart's version", 1, INT_MAX, &version));
    if (version > LATEST_VERSION) {
        return gp_tokens_fail(words, "a restart of version %d needs a later gptools", version);
    }
    GP_TRY(read_progress(state, words));
    GP_TRY(gp_tokens_next(words));
    state->lists_chains = version >= CHAINS_VERSION;
    GP_TRY(state->lists_chains ? read_chains(&state->model.blend, words) : GP_OK);
    GP_TRY(gp_tokens_word_is(words, "struct") ? read_structure(state, words) : GP_OK);
    GP_TRY(gp_tokens_word_is(words, "bias") ? read_bias(&state->bias, words) : GP_OK);
    if (!gp_tokens_word_is(words, "end")) {
        return gp_tokens_fail(words, "\"# end\" should be here: the restart is cut or damaged");
    }
    state->is_widened = file->saw_widened;
    file->in_trailer = false;
    GP_TRY(gp_tokens_next(words));
    return words->word || words->paused ? gp_tokens_fail(words, "more follows \"# end\"") : GP_OK;
}

static int read_state(struct gp_melt_state *state, struct state_file *file)
{
    struct gp_tokens *words = &file->words;
    words->on_line = watch_for_trailer;
    GP_TRY(read_model(&state->model, words));
    GP_TRY(read_schedule(state, words));
    GP_TRY(GP_ALLOCATE(state->fields, 2 * (size_t)state->model.mesh.points));
    if (state->load_type == GP_MELT_LOAD_FIELDS) {
        GP_TRY(read_fields(state, words));
        return words->paused ? read_trailer(state, file) : GP_OK;
    }
    GP_TRY(gp_tokens_next(words));
    if (words->word || words->paused) {
        gp_note("%s: loadType is %d, so what follows the header is not used", words->lines.name,
                state->load_type);
    }
    return GP_OK;
}

int gp_melt_state_load(struct gp_melt_state *state, const char *path)
{
    struct state_file file = {0};
    *state = (struct gp_melt_state){0};
    int status = gp_tokens_open(&file.words, path);
    status = status ? status : read_state(state, &file);
    gp_tokens_close(&file.words);
    return status;
}

void gp_melt_state_free(struct gp_melt_state *state)
{
    free(state->fields);
    gp_melt_structure_free(&state->structure);
    gp_melt_bias_free(&state->bias);
}

static void write_structure(const struct gp_melt_structure *structure, const double *parameters,
                            struct gp_text_writer *writer)
{
    gp_text_writer_print(writer, "# struct %" PRIu64 " %zu\n", structure->samples,
                         structure->count);
    gp_text_writer_row(writer, "# ", parameters, PARAMETERS);
    for (size_t shell = 0; shell < structure->count; shell++) {
        const double row[] = {structure->shells[shell].k, structure->shells[shell].sum};
        gp_text_writer_row(writer, "# ", row, GP_COUNT_OF(row));
    }
}

void gp_melt_state_write(const struct gp_melt_state *state, struct gp_text_writer *writer,
                         int digits)
{
    double parameters[PARAMETERS];
    list_parameters(&state->model, parameters);
    gp_text_writer_matrix(writer, parameters, 2, PARAMETERS_PER_LINE, 0);
    gp_text_writer_print(writer, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d\n",
                         state->steps[0], state->steps[1], state->sample_interval,
                         state->save_interval, GP_MELT_LOAD_FIELDS);
    gp_text_writer_matrix(writer, state->fields, 2 * (size_t)state->model.mesh.points, 1, digits);
    gp_text_writer_print(writer, TRAILER_START " %d\n# seed %" PRIu64 "\n",
                         state->lists_chains ? CHAINS_VERSION : DIBLOCK_VERSION, state->seed);
    gp_text_writer_print(writer, "# done %" PRIu64 " %" PRIu64 "\n", state->done[0],
                         state->done[1]);
    gp_text_writer_print(writer, "# left %" PRIu64 " %" PRIu64 "\n", state->left[0],
                         state->left[1]);
    gp_text_writer_print(writer, "# evaluations %" PRIu64 "\n", state->evaluations);
    if (state->lists_chains) {
        gp_melt_blend_write(&state->model.blend, writer, "# chain ");
    }
    if (state->is_widened) {
        gp_text_writer_print(writer, WIDENED_LINE "\n");
    }
    if (state->structure.samples > 0) {
        write_structure(&state->structure, parameters, writer);
    }
    if (state->bias.nodes) {
        gp_text_writer_print(writer, "# bias %" PRIu64 "\n", state->bias.origin);
        gp_melt_bias_write(&state->bias, writer, "# ", state->bias.is_active);
    }
    gp_text_writer_print(writer, "# end\n");
}
