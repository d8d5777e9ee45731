/* Files that one run writes for another: bin edges and partials. */
#include "lib/io/shard/partial.h"
#include "lib/jobs/quantile/job.h"
#include "lib/stats/histogram/histogram.h"
#include "tests/readers/readers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* Edges are seen through the bins that they give to each multiple of 1/4 up to this many. */
enum { PROBES = 60, MAX_EDGES = 9 };

static void generate_edges(struct sample *sample, struct choices *choices)
{
    double edge = 0;
    sample->width = 2;
    generate_header(sample, choices);
    for (size_t bin = 1; bin <= sample->rows && bin <= MAX_EDGES; bin++) {
        edge += (double)choose(choices, 7) / 4;
        gp_buffer_print(&sample->data, "%zu\t%g\n", bin, edge);
    }
}

static void expect_bins(const struct sample *sample, struct gp_buffer *values)
{
    for (int probe = 0; probe < PROBES; probe++) {
        char *next = sample->data.bytes;
        double bin = 0;
        double edge = 0;
        do {
            bin = strtod(next, &next);
            edge = strtod(next, &next);
        } while (edge < probe / 4.0 && next[1]);
        print_value(values, bin, "\n");
    }
}

static int read_edges(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    (void)sample;
    struct gp_buffer probes = {0};
    for (int probe = 0; probe < PROBES; probe++) {
        print_value(&probes, probe / 4.0, "\n");
    }
    const struct temporary_file file = make_file(probes.bytes, probes.length);
    const char *probes_path = file.path;
    const struct gp_common_options common = {.operands = {&probes_path, 1, 1}};
    struct capture capture = start_capture();
    const int status =
        gp_quantile_apply(&(struct gp_quantile_options){.edges_path = path}, &common);
    end_capture(&capture, values);
    close(file.descriptor);
    gp_buffer_free(&probes);
    return status;
}

static void generate_hist_edges(struct sample *sample, struct choices *choices)
{
    sample->width = 1;
    generate_header(sample, choices);
    for (size_t edge = 0; edge <= sample->rows; edge++) {
        print_value(&sample->data, (double)edge - 3 + (double)choose(choices, 7) / 7, "\n");
    }
}

static int read_hist_edges(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    GP_SCOPED(gp_histogram_free) struct gp_histogram histogram = {0};
    GP_TRY(gp_histogram_read_edges(&histogram, path, &sample->options));
    for (size_t edge = 0; edge <= histogram.binning.bins; edge++) {
        print_value(values, histogram.edges[edge], "\n");
    }
    return GP_OK;
}

static void generate_partial(struct sample *sample, struct choices *choices)
{
    size_t index = 0;
    gp_buffer_print(&sample->header, "gptools-partial\t1\ntool\ttest\nsampler\t1\n"
                                     "column1\tApt #4, \"Z\xc3\xbcrich\"\noutput\ttsv\t0\t0\n");
    for (size_t row = 0; row < sample->rows; row++) {
        index += 1 + choose(choices, 9);
        gp_buffer_print(&sample->data, "sum\t%zu\t%zu\n", index, 1 + choose(choices, 1 << 30));
    }
    const uint32_t digest = gp_digest(0, sample->header.bytes, sample->header.length);
    gp_buffer_print(&sample->footer, "end\t%" PRIu32 "\n",
                    gp_digest(digest, sample->data.bytes, sample->data.length));
}

static int read_partial(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    (void)sample;
    struct gp_partial merged;
    const struct gp_common_options common = {.operands = {&path, 1, 1}};
    const int status = gp_partial_merge(&merged, "test", 1, &common);
    for (size_t index = 0; index < merged.sum_count; index++) {
        gp_buffer_print(values, "sum\t%" PRIu64 "\t%" PRIu64 "\n", merged.sums[index].index,
                        merged.sums[index].value);
    }
    gp_partial_free(&merged);
    return status;
}

const struct reader edges_reader = {"edges", generate_edges, respell_table, read_edges,
                                    expect_bins};
const struct reader hist_edges_reader = {"edges-of-gphist", generate_hist_edges, respell_table,
                                         .read = read_hist_edges};
const struct reader partial_reader = {"partial", generate_partial, respell_lines,
                                      .read = read_partial};
