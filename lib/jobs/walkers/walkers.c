/* Where the walkers come from: the input's rows, or one start. */
#include "lib/jobs/walkers/walkers.h"

#include "lib/jobs/walkers/integrator.h"
#include "lib/jobs/walkers/tuning.h"

#include <stdio.h>

/* Rows wait for others to join their crowd this long, or as long as the last crowd took. */
#define MIN_PATIENCE_SECONDS 0.02

struct intake {
    struct gp_march *march;
    struct gp_reader *reader;
    uint64_t expected; /* the walkers that have come, or that a file promises */
    bool columns_were_chosen;
    double patience;
    double deadline;
};

static int walk_from_start(struct gp_march *march, struct gp_span span)
{
    GP_TRY(gp_march_choose_device(march, span.count));
    const size_t most = gp_plan_crowd(march->model, &march->room, march->use_gpu);
    march->crowd.first_walker = span.first;
    march->crowd.start = march->model->start;
    for (uint64_t left = span.count; left > 0;) {
        march->crowd.count = left < most ? (size_t)left : most;
        left -= march->crowd.count;
        GP_TRY(gp_march_crowd(march));
    }
    return GP_OK;
}

static int check_width(const struct gp_model *model, const struct gp_batch *batch)
{
    const size_t variables = model->motion.variables;
    if (batch->main_width == variables) {
        return GP_OK;
    }
    return GP_FAIL("%s: %zu column%s for %zu variable%s%s",
                   gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->main_width,
                   gp_plural(batch->main_width), variables, gp_plural(variables),
                   batch->main_width > variables ? "; name more with --vars" : "");
}

/* Columns go by their order, which a header may belie. */
static void note_names(const struct gp_model *model, const struct gp_batch *batch)
{
    for (size_t column = 0; column < batch->main_width; column++) {
        const char *name = batch->names[column];
        if (strcmp(name, model->names[column]) != 0 && name[strspn(name, "0123456789")]) {
            gp_note("%s: the column %s is taken for the variable %s; -c chooses others",
                    batch->file, gp_quote_string(name).text, model->names[column]);
            return;
        }
    }
}

/* A parameter may be infinite, but a variable may not. */
static int check_row(const struct gp_model *model, const struct gp_batch *batch, size_t row)
{
    for (size_t column = 0; column < batch->width; column++) {
        const double value = batch->values[row * batch->width + column];
        if (isnan(value) || (isinf(value) && column < batch->main_width)) {
            return GP_FAIL("%s: the value of %s is %s", gp_batch_place(batch, row, column).text,
                           model->names[column], isnan(value) ? "missing" : "not finite");
        }
    }
    return GP_OK;
}

static int walk_gathered(struct intake *intake)
{
    const double before = intake->march->seconds;
    GP_TRY(gp_march_crowd(intake->march));
    intake->patience = fmax(intake->march->seconds - before, MIN_PATIENCE_SECONDS);
    return GP_OK;
}

static int take_batch(struct intake *intake, const struct gp_batch *batch)
{
    struct gp_march *march = intake->march;
    struct gp_crowd *crowd = &march->crowd;
    const uint64_t arrived = crowd->first_walker + crowd->count;
    const uint64_t coming = batch->starts_file && batch->rows_hint ? batch->rows_hint : batch->rows;
    GP_TRY(check_width(march->model, batch));
    if (arrived == 0 && !intake->columns_were_chosen) {
        note_names(march->model, batch);
    }
    intake->expected = arrived + coming > intake->expected ? arrived + coming : intake->expected;
    GP_TRY(gp_march_choose_device(march, intake->expected));
    const size_t most = gp_plan_crowd(march->model, &march->room, march->use_gpu);
    for (size_t row = 0; row < batch->rows; row++) {
        GP_TRY(check_row(march->model, batch, row));
        if (crowd->count == 0) {
            intake->deadline = gp_now() + intake->patience;
        }
        for (size_t column = 0; column < batch->width; column++) {
            crowd->rows[crowd->count * batch->width + column] =
                batch->values[row * batch->width + column];
        }
        if (++crowd->count == most) {
            GP_TRY(walk_gathered(intake));
        }
    }
    return GP_OK;
}

static int take_batches(struct intake *intake, bool prints_rows)
{
    for (;;) {
        const struct gp_batch *batch = NULL;
        GP_TRY(gp_reader_next(intake->reader, &batch));
        if (!batch) {
            return walk_gathered(intake);
        }
        GP_TRY(take_batch(intake, batch));
        if (prints_rows && !gp_reader_has_more(intake->reader, intake->deadline - gp_now())) {
            GP_TRY(walk_gathered(intake));
        }
    }
}

static int walk_from_input(struct gp_march *march, const struct gp_command *command,
                           bool prints_rows)
{
    const struct gp_motion *motion = &march->model->motion;
    struct gp_read_request request = gp_main_input(&command->common);
    request.max_default_columns = motion->variables;
    request.extras = march->model->parameter_columns;
    request.extra_count = motion->width - motion->variables;
    struct intake intake = {.march = march,
                            .columns_were_chosen = command->common.input.columns != NULL,
                            .patience = MIN_PATIENCE_SECONDS};
    int status = gp_reader_open(&intake.reader, &request);
    if (status == GP_OK) {
        status = take_batches(&intake, prints_rows);
    }
    gp_reader_close(intake.reader);
    /* The rows before a bad one are answered, as they would have been in a slower stream. A crowd
     * that has set out is itself what failed. */
    if (status == GP_FAILED && prints_rows && march->crowd.stride == 0) {
        char cause[GP_MESSAGE_SIZE];
        snprintf(cause, sizeof cause, "%s", gp_message());
        GP_TRY(gp_march_crowd(march));
        return GP_FAIL("%s", cause);
    }
    return status;
}

static int run(struct gp_march *march, const struct gp_model *model,
               const struct gp_walker_options *options, const struct gp_command *command)
{
    const struct gp_span span = gp_shard_span(command->common.shard, options->walkers);
    const bool prints_rows = gp_model_prints_rows(model);
    /* A shard may have no walkers, but to the march 0 would mean an unknown number. */
    GP_TRY(gp_march_open(march, model, options->walkers && !span.count ? 1 : span.count));
    GP_TRY(prints_rows ? gp_walker_rows_open(&march->rows, model, command, options->walkers)
                       : gp_summary_start(&march->summary, model, options, command));
    GP_TRY(options->walkers ? walk_from_start(march, span)
                            : walk_from_input(march, command, prints_rows));
    return prints_rows ? GP_OK : gp_summary_write(&march->summary, model, options, command);
}

int gp_walkers_run(const struct gp_walker_options *options, const struct gp_command *command)
{
    struct gp_model model;
    int status = gp_model_make(&model, options, command->common.seed);
    if (status == GP_OK) {
        struct gp_march march = {0};
        status = gp_march_close(&march, run(&march, &model, options, command));
    }
    gp_model_free(&model);
    return status;
}
