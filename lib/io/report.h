/* Reports: key and value lines, or a JSON object. Nothing is written before gp_report_end. */
#pragma once

#include "lib/io/writer.h"

struct gp_report {
    struct gp_output_options options;
    struct gp_buffer text;
    size_t entries;
};

/* Refuses a format that cannot hold a report; call it before the work. */
int gp_report_check(const struct gp_output_options *options);

struct gp_report gp_report_start(const struct gp_output_options *options);
void gp_report_real(struct gp_report *report, const char *key, double value);
void gp_report_probability(struct gp_report *report, const char *key, double value);
void gp_report_count(struct gp_report *report, const char *key, uint64_t count);
void gp_report_text(struct gp_report *report, const char *key, const char *text);

/* In JSON the seed is a string, since many parsers would round a 64-bit number to a double. */
void gp_report_seed(struct gp_report *report, const char *key, uint64_t seed);

int gp_report_end(struct gp_report *report);
