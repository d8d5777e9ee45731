/* Seeded output depends on this use of Philox, so it must not change. Step t is item t, and block b
 * has the places from b 2^32. At place 0, the low half picks the state. At a block's first place,
 * the high half picks its symbol or component. Each is by inverse CDF. Column d takes half of the
 * normal pair at place 1 + d / 2 of its block, or the Poisson count at place 1 + d; the other
 * families say where they draw. */
#include "lib/jobs/hmm/output/sample.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/device/backend.h"
#include "lib/jobs/hmm/output/rows.h"
#include "lib/stats/histogram/histogram.h"

#include <stdio.h>

enum { BATCH_STEPS = 1 << 20, TASK_STEPS = 1 << 14, LABEL_SIZE = 24 };

struct sampler {
    const struct gp_hmm_sample_options *options;
    struct gp_hmm_model model; /* its rows of probabilities are turned into cumulative sums */
    size_t width;              /* values in one observation */
    uint64_t key;
    uint64_t first; /* the batch's first step */
    size_t count;
    double *uniforms;
    uint16_t *states;
    size_t state; /* the last one drawn */
    struct gp_writer writer;
    struct gp_histogram histogram;
};

static int accumulate(double *rows, size_t count, size_t length, const char *section)
{
    for (size_t row_index = 0; row_index < count; row_index++) {
        double *row = rows + row_index * length;
        for (size_t index = 1; index < length; index++) {
            row[index] += row[index - 1];
        }
        if (!(row[length - 1] > 1e-290)) {
            return GP_FAIL("row %zu of %s sums to 0, so nothing can be drawn from it",
                           row_index + 1, section);
        }
    }
    return GP_OK;
}

static int draw_uniforms(void *context, size_t first, size_t end, int worker)
{
    const struct sampler *sampler = context;
    (void)worker;
    for (size_t step = first; step < end; step++) {
        sampler->uniforms[step] = gp_uniform(gp_philox(sampler->key, sampler->first + step, 0).low);
    }
    return GP_OK;
}

static int draw_states(struct sampler *sampler)
{
    const struct gp_hmm_model *model = &sampler->model;
    size_t state = sampler->state;
    GP_TRY(gp_parallel_ranges(sampler->count, TASK_STEPS, draw_uniforms, sampler));
    for (size_t step = 0; step < sampler->count; step++) {
        const double *sums = sampler->first + step == 0
                                 ? model->initial
                                 : model->transitions + state * model->states;
        state = gp_hmm_invert(sums, model->states, sampler->uniforms[step]);
        sampler->states[step] = (uint16_t)state;
    }
    sampler->state = state;
    return GP_OK;
}

/* Symbols count from 1. */
static void draw_observation(const struct sampler *sampler, size_t step, double *values)
{
    const struct gp_hmm_model *model = &sampler->model;
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        for (size_t term = 0; term < gp_hmm_block_terms(block); term++) {
            const struct gp_hmm_distribution law =
                gp_hmm_distribution_of(block, term, sampler->states[step]);
            const struct gp_hmm_stream stream = {sampler->key, sampler->first + step,
                                                 (uint64_t)at << 32, term};
            block->family->draw(&law, &stream, values + term);
        }
        values += gp_hmm_block_width(block);
    }
}

static union gp_cell make_cell(enum gp_column_kind kind, const struct gp_keys *names, double value)
{
    return kind == GP_TEXT      ? (union gp_cell){.text = gp_keys_text(names, (size_t)value - 1)}
           : kind == GP_INTEGER ? (union gp_cell){.integer = (int64_t)value}
                                : (union gp_cell){.real = value};
}

_Static_assert(sizeof(union gp_cell) == sizeof(double), "cells serve as an array of doubles");

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct sampler *sampler = context;
    const enum gp_column_kind *kinds = sampler->writer.kinds;
    for (size_t step = first; step < first + rows; step++) {
        if (sampler->options->with_states) {
            *cells++ = make_cell(kinds[0], &sampler->model.names, sampler->states[step] + 1);
        }
        /* The values are drawn into their cells, and then given their kinds. */
        draw_observation(sampler, step, &cells->real);
        const enum gp_column_kind *kind = kinds + sampler->options->with_states;
        for (size_t at = 0; at < sampler->model.block_count; at++) {
            const struct gp_hmm_block *block = &sampler->model.blocks[at];
            for (size_t column = 0; column < gp_hmm_block_width(block); column++, cells++) {
                *cells = make_cell(*kind++, &block->alphabet, cells->real);
            }
        }
    }
    return GP_OK;
}

/* For --hist. The states are already drawn, so the values overwrite their uniforms. */
static int count_values(void *context, size_t first, size_t end, int worker)
{
    struct sampler *sampler = context;
    double *values = sampler->uniforms + first * sampler->width;
    for (size_t step = first; step < end; step++) {
        draw_observation(sampler, step, values + (step - first) * sampler->width);
    }
    return gp_histogram_add(&sampler->histogram, values, (end - first) * sampler->width, 1, worker);
}

static int draw(struct sampler *sampler, uint64_t steps, bool prints)
{
    const uint64_t end = steps < UINT64_MAX - sampler->first ? sampler->first + steps : UINT64_MAX;
    const size_t batch = BATCH_STEPS / (sampler->width + 1) + 1;
    struct gp_progress progress = gp_progress_start("steps", end == UINT64_MAX ? 0 : (double)steps);
    for (; sampler->first < end; sampler->first += sampler->count) {
        sampler->count = end - sampler->first < batch ? (size_t)(end - sampler->first) : batch;
        GP_TRY(draw_states(sampler));
        if (prints) {
            GP_TRY(sampler->options->hist
                       ? gp_parallel_ranges(sampler->count, TASK_STEPS, count_values, sampler)
                       : gp_writer_generate(&sampler->writer, sampler->count, make_rows, sampler));
        }
        gp_progress_update(&progress,
                           (double)(sampler->first - (prints ? sampler->options->offset : 0)));
    }
    return GP_OK;
}

static int open_writer(struct sampler *sampler, const struct gp_output_options *output)
{
    const struct gp_hmm_model *model = &sampler->model;
    const bool is_text = gp_hmm_prints_names(output);
    const size_t width = sampler->options->with_states + sampler->width;
    struct gp_column *columns = gp_allocate(width, sizeof *columns + LABEL_SIZE);
    if (!columns) {
        return GP_FAILED;
    }
    columns[0] = (struct gp_column){"state", is_text && model->names.count ? GP_TEXT : GP_INTEGER};
    for (size_t at = 0, column = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        const enum gp_column_kind kind = !block->family->is_discrete        ? GP_REAL
                                         : is_text && block->alphabet.count ? GP_TEXT
                                                                            : GP_INTEGER;
        for (const size_t end = column + gp_hmm_block_width(block); column < end; column++) {
            char *label = (char *)(columns + width) + column * LABEL_SIZE;
            snprintf(label, LABEL_SIZE, "x%zu", column + 1);
            columns[sampler->options->with_states + column] =
                (struct gp_column){sampler->width > 1 ? label : "x", kind};
        }
    }
    const int status =
        gp_writer_open(&sampler->writer, output, columns, width, sampler->options->rows);
    free(columns);
    return status;
}

static int prepare_block(const struct gp_hmm_block *block, size_t states)
{
    const struct gp_hmm_family *family = block->family;
    for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS && block->parameters[index]; index++) {
        if (!family->parameters[index].range) {
            GP_TRY(accumulate(block->parameters[index], states, gp_hmm_block_length(block, index),
                              family->parameters[index].keyword));
        }
    }
    for (size_t state = 0; state < states && family->prepare_draws; state++) {
        const struct gp_hmm_distribution law = gp_hmm_distribution_of(block, 0, state);
        family->prepare_draws(&law);
    }
    return GP_OK;
}

static int prepare(struct sampler *sampler)
{
    struct gp_hmm_model *model = &sampler->model;
    sampler->width = model->block_count ? gp_hmm_model_width(model) : 0;
    if (sampler->width == 0 && !sampler->options->with_states) {
        return GP_FAIL("the model has no emissions; --with-states draws its states alone");
    }
    GP_TRY(accumulate(model->initial, 1, model->states, "pi:"));
    GP_TRY(accumulate(model->transitions, model->states, model->states, "A:"));
    for (size_t at = 0; at < model->block_count; at++) {
        GP_TRY(prepare_block(&model->blocks[at], model->states));
    }
    GP_TRY(GP_ALLOCATE(sampler->uniforms, BATCH_STEPS + sampler->width + 1));
    return GP_ALLOCATE(sampler->states, BATCH_STEPS + 1);
}

static int decline_gpu(void *job)
{
    (void)job;
    gp_verbose("a chain goes step by step, so it is drawn on the CPU");
    return GP_OK;
}

static int run(struct sampler *sampler, const struct gp_common_options *common)
{
    const struct gp_hmm_sample_options *options = sampler->options;
    const double started = gp_now();
    const struct gp_backend *backend = NULL;
    GP_TRY(options->hist ? gp_histogram_parse_option(&sampler->histogram, "--hist", options->hist,
                                                     GP_EVEN_EDGES)
                         : GP_OK);
    GP_TRY(gp_hmm_model_read(&sampler->model, options->model_path, false));
    if (prepare(sampler) != GP_OK) {
        return GP_FAIL("%s: %s", options->model_path, gp_message());
    }
    GP_TRY(gp_backend_open(&backend, NULL, &(struct gp_cost){0}, &(struct gp_backend){0},
                           &(struct gp_backend){.open = decline_gpu}));
    GP_TRY(options->hist ? gp_histogram_check_output(&common->output)
                         : open_writer(sampler, &common->output));
    GP_TRY(draw(sampler, options->offset, false));
    GP_TRY(draw(sampler, options->rows, true));
    gp_verbose_rate("computing", gp_now() - started - sampler->writer.seconds,
                    (double)sampler->first, "steps");
    GP_TRY(options->hist ? gp_histogram_collect(&sampler->histogram) : GP_OK);
    return options->hist ? gp_histogram_write(&sampler->histogram, &common->output, options->tails)
                         : GP_OK;
}

int gp_hmm_sample(const struct gp_hmm_sample_options *options,
                  const struct gp_common_options *common)
{
    struct sampler sampler = {.options = options,
                              .key =
                                  gp_random_key(common->seed, GP_DOMAIN_RAND_HMM, options->stream)};
    const int status = gp_writer_close(&sampler.writer, run(&sampler, common));
    gp_histogram_free(&sampler.histogram);
    gp_hmm_model_free(&sampler.model);
    free(sampler.uniforms);
    free(sampler.states);
    return status;
}
