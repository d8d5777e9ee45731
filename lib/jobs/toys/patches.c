/* A row for each patch of a set: its name and values, p and z, and the report's keys after `seed`.
 */
#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/jobs/toys/summary.h"

struct patch_table {
    struct gp_toy_analysis *analysis;
    const struct gp_patch_list *patches;
    struct gp_column *columns;
    union gp_cell *cells;
    size_t width;
    struct gp_writer writer;
};

static void add_cell(struct patch_table *table, struct gp_column column, union gp_cell cell)
{
    table->columns[table->width] = column;
    table->cells[table->width++] = cell;
}

static void fill_row(struct patch_table *table, size_t patch, const struct gp_toy_summary *summary)
{
    const struct gp_patch_list *patches = table->patches;
    struct gp_toy_entries entries;
    table->width = 0;
    add_cell(table, (struct gp_column){"name", GP_TEXT},
             (union gp_cell){.text = patches->names[patch]});
    for (size_t index = 0; index < patches->value_count; index++) {
        const char *text = patches->values[patch * patches->value_count + index];
        union gp_cell cell = {.text = text};
        if (patches->is_number[index]) {
            gp_parse_finite(text, &cell.real);
        }
        add_cell(table,
                 (struct gp_column){patches->labels[index],
                                    patches->is_number[index] ? GP_REAL : GP_TEXT},
                 cell);
    }
    gp_toy_summary_list(summary, &entries);
    for (size_t index = 0; index < entries.count; index++) {
        if (index == entries.p || index == entries.z || index > entries.seed) {
            add_cell(table, entries.keys[index], entries.values[index]);
        }
    }
}

static int print_rows(struct patch_table *table, struct gp_model_source *models)
{
    struct gp_toy_analysis *analysis = table->analysis;
    const struct gp_shard shard = analysis->budget.shard;
    const struct gp_span rows = gp_shard_span(shard, table->patches->count);
    struct gp_progress progress = gp_progress_start("patches", (double)rows.count);
    GP_TRY(GP_ALLOCATE(table->columns, 1 + table->patches->value_count + GP_TOY_MAX_ENTRIES));
    GP_TRY(GP_ALLOCATE(table->cells, 1 + table->patches->value_count + GP_TOY_MAX_ENTRIES));
    /* A blank result has the columns, which even a shard with no rows may have to name. */
    struct gp_toy_summary summary = gp_toy_blank_summary(analysis);
    summary.tails[GP_FOR_P].impossible = true;
    summary.tails[GP_FOR_CLSB].impossible = true;
    summary.tails[GP_FOR_CLB].impossible = true;
    fill_row(table, 0, &summary);
    GP_TRY(gp_shard_open_writer(shard, &table->writer, &analysis->common->output, table->columns,
                                table->width, table->patches->count));
    /* Shards share out the patches, so each patch gets all its toys. */
    analysis->budget.shard = (struct gp_shard){0};
    gp_interrupt_catch();
    for (size_t patch = rows.first; patch < rows.first + rows.count; patch++) {
        const double rows_left = (double)(rows.first + rows.count - patch);
        analysis->engine.planned_toys =
            analysis->engine.toys + rows_left * (double)analysis->budget.toys;
        GP_TRY(gp_toy_analysis_fit(analysis, models, patch));
        gp_progress_enter(&progress, (double)(patch - rows.first),
                          (double)(patch + 1 - rows.first));
        const int status = gp_toy_summarise(analysis, &summary);
        gp_progress_leave(&progress);
        if (status == GP_INTERRUPTED) {
            return gp_toy_status(status, patch - rows.first, "row");
        }
        if (status != GP_OK) {
            gp_set_message("patch %s: %s", gp_quote_string(table->patches->names[patch]).text,
                           gp_message());
            return status;
        }
        fill_row(table, patch, &summary);
        GP_TRY(gp_writer_rows(&table->writer, table->cells, 1));
    }
    return GP_OK;
}

int gp_toy_print_patches(struct gp_toy_analysis *analysis, struct gp_model_source *models)
{
    struct patch_table table = {analysis, .patches = gp_model_source_patches(models)};
    const int status = gp_writer_close(&table.writer, print_rows(&table, models));
    free(table.columns);
    free(table.cells);
    return status;
}
