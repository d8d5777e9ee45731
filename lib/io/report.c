#include "lib/io/report.h"

#include "lib/base/log.h"
#include "lib/base/numbers/format.h"
#include "lib/io/cells.h"
#include "lib/io/files.h"

#include <math.h>

int gp_report_check(const struct gp_output_options *options)
{
    if (options->format == GP_RAW || options->format == GP_NPY) {
        return GP_FAIL_USAGE("a report can be written as -O tsv, csv or json");
    }
    return GP_OK;
}

struct gp_report gp_report_start(const struct gp_output_options *options)
{
    struct gp_report report = {.options = *options};
    if (options->format == GP_JSON && options->header) {
        gp_note("--header has no effect on JSON");
    }
    if (options->format == GP_JSON) {
        gp_buffer_print(&report.text, "{");
    } else if (options->header) {
        gp_buffer_print(&report.text, options->format == GP_CSV ? "key,value\n" : "# key\tvalue\n");
    }
    return report;
}

static void add_entry(struct gp_report *report, const char *key, const char *value, bool is_number)
{
    const enum gp_format format = report->options.format;
    if (format == GP_JSON) {
        gp_buffer_print(&report->text, "%s\"%s\": ", report->entries++ ? ", " : "", key);
    } else {
        gp_buffer_print(&report->text, "%s%c", key, format == GP_CSV ? ',' : '\t');
    }
    if (is_number) {
        gp_buffer_print(&report->text, "%s", value);
    } else {
        gp_encode_text(&report->text, value, format);
    }
    gp_buffer_append(&report->text, "\n", format != GP_JSON);
}

static void add_real(struct gp_report *report, const char *key, double value,
                     enum gp_column_kind kind)
{
    char text[GP_NUMBER_SIZE];
    *gp_format_cell(text, (union gp_cell){.real = value}, kind, report->options.digits) = '\0';
    add_entry(report, key, text, isfinite(value));
}

static void add_count(struct gp_report *report, const char *key, uint64_t count, bool is_number)
{
    char text[GP_NUMBER_SIZE];
    *gp_format_count(text, count) = '\0';
    add_entry(report, key, text, is_number);
}

void gp_report_real(struct gp_report *report, const char *key, double value)
{
    add_real(report, key, value, GP_REAL);
}

void gp_report_probability(struct gp_report *report, const char *key, double value)
{
    add_real(report, key, value, GP_PROBABILITY);
}

void gp_report_count(struct gp_report *report, const char *key, uint64_t count)
{
    add_count(report, key, count, true);
}

void gp_report_seed(struct gp_report *report, const char *key, uint64_t seed)
{
    add_count(report, key, seed, false);
}

void gp_report_text(struct gp_report *report, const char *key, const char *text)
{
    add_entry(report, key, text, false);
}

int gp_report_end(struct gp_report *report)
{
    if (report->options.format == GP_JSON) {
        gp_buffer_print(&report->text, "}\n");
    }
    int status = report->text.status;
    if (status == GP_OK) {
        gp_progress_clear();
        status = gp_write_stdout(report->text.bytes, report->text.length);
    }
    gp_buffer_free(&report->text);
    return status;
}
