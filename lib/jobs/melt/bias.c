#include "lib/jobs/melt/bias.h"

#include "kernels/common/portable.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

#include <float.h>

enum { MAX_NODES = 10000000 };

static double psi_at(const struct gp_melt_bias *bias, int node)
{
    return bias->lowest + node * bias->spacing;
}

/* FNV-1a over the bytes of each number, lowest first. Restarts hold it, so it is permanent. */
static void add_to_origin(struct gp_melt_bias *bias, const double *values, size_t count)
{
    for (size_t index = 0; index < 8 * count; index++) {
        bias->origin ^= gp_to_bits(values[index / 8]) >> index % 8 * 8 & 0xff;
        bias->origin *= 0x100000001b3;
    }
}

enum { HEADER_SIZE = 9 };

static void list_header(const struct gp_melt_bias *bias, bool tables, double *header)
{
    const double values[HEADER_SIZE] = {bias->exponent,  bias->cutoff,           bias->width,
                                        bias->tempering, bias->lowest,           bias->count,
                                        bias->spacing,   (double)bias->interval, tables};
    memcpy(header, values, sizeof values);
}

static int read_header(struct gp_melt_bias *bias, struct gp_tokens *words)
{
    int has_tables = 0;
    GP_TRY(gp_tokens_read_real(words, "ell", 2, 24, &bias->exponent));
    GP_TRY(gp_tokens_read_real(words, "kc", 1e-12, 1e12, &bias->cutoff));
    GP_TRY(gp_tokens_read_real(words, "sigma_Psi", 1e-12, 1e12, &bias->width));
    GP_TRY(gp_tokens_read_real(words, "DT", 1e-12, DBL_MAX, &bias->tempering));
    GP_TRY(gp_tokens_read_real(words, "Psi_min", -1e12, 1e12, &bias->lowest));
    GP_TRY(gp_tokens_read_int(words, "mPsi", 2, MAX_NODES, &bias->count));
    GP_TRY(gp_tokens_read_real(words, "dPsi", 1e-12, 1e12, &bias->spacing));
    GP_TRY(gp_tokens_read_count(words, "update_freq", 1, GP_MELT_MAX_STEPS, &bias->interval));
    GP_TRY(gp_tokens_read_int(words, "read_bias", INT_MIN, INT_MAX, &has_tables));
    bias->is_active = has_tables != 0;
    return GP_OK;
}

static int read_node(struct gp_melt_bias *bias, struct gp_tokens *words, int node)
{
    static const char *const names[] = {"Psi", "u", "u'", "I0", "I1"};
    double row[GP_COUNT_OF(names)];
    for (size_t column = 0; column < GP_COUNT_OF(names); column++) {
        const int status =
            gp_tokens_read_real(words, names[column], -DBL_MAX, DBL_MAX, &row[column]);
        if (status != GP_OK) {
            return GP_FAIL("%s, in row %d of %d", gp_message(), node + 1, bias->count);
        }
    }
    bias->nodes[node] = (struct gp_melt_bias_node){row[1], row[2], row[3], row[4]};
    add_to_origin(bias, row + 1, 4);
    return GP_OK;
}

int gp_melt_bias_read(struct gp_melt_bias *bias, struct gp_tokens *words)
{
    double header[HEADER_SIZE];
    GP_TRY(read_header(bias, words));
    GP_TRY(GP_ALLOCATE(bias->nodes, (size_t)bias->count));
    list_header(bias, bias->is_active, header);
    bias->origin = 0xcbf29ce484222325;
    add_to_origin(bias, header, HEADER_SIZE);
    for (int node = 0; bias->is_active && node < bias->count; node++) {
        GP_TRY(read_node(bias, words, node));
    }
    return GP_OK;
}

static int read_file(struct gp_melt_bias *bias, struct gp_tokens *words)
{
    GP_TRY(gp_melt_bias_read(bias, words));
    GP_TRY(gp_tokens_next(words));
    if (words->word && bias->is_active) {
        return gp_tokens_fail(words, "there are more rows than mPsi, %d", bias->count);
    }
    if (words->word) {
        gp_note("%s: read_bias is 0, so the rows are not used", words->lines.name);
    }
    return GP_OK;
}

int gp_melt_bias_load(struct gp_melt_bias *bias, const char *path)
{
    struct gp_tokens words;
    int status = gp_tokens_open(&words, path);
    status = status ? status : read_file(bias, &words);
    gp_tokens_close(&words);
    return status;
}

void gp_melt_bias_free(struct gp_melt_bias *bias)
{
    free(bias->nodes);
    *bias = (struct gp_melt_bias){0};
}

void gp_melt_bias_write(const struct gp_melt_bias *bias, struct gp_text_writer *writer,
                        const char *prefix, bool tables)
{
    double header[HEADER_SIZE];
    list_header(bias, tables, header);
    gp_text_writer_row(writer, prefix, header, HEADER_SIZE);
    for (int index = 0; tables && index < bias->count; index++) {
        const struct gp_melt_bias_node *node = &bias->nodes[index];
        const double row[] = {psi_at(bias, index), node->u, node->slope, node->visits,
                              node->squares};
        gp_text_writer_row(writer, prefix, row, GP_COUNT_OF(row));
    }
}

void gp_melt_add_hill(struct gp_melt_bias *bias, double chains, double psi, double mean_square)
{
    /* Further out a hill is below 1e-266, and soon subnormal, which some awks read as text. */
    enum { REACH = 35 };
    for (int index = 0; index < bias->count; index++) {
        struct gp_melt_bias_node *node = &bias->nodes[index];
        const double distance = (psi - psi_at(bias, index)) / bias->width;
        if (fabs(distance) <= REACH) {
            const double shape = exp(-distance * distance / 2);
            const double height = exp(-chains * node->u / bias->tempering) / chains * shape;
            node->u += height;
            node->slope +=
                (distance / bias->width - chains * node->slope / bias->tempering) * height;
            node->visits += shape;
            node->squares += mean_square * shape;
        }
    }
    bias->is_active = true;
}

int gp_melt_bias_scale(const struct gp_melt_bias *bias, double psi, size_t points, double *scale)
{
    *scale = 0;
    if (!bias->is_active) {
        return GP_OK;
    }
    const double highest = psi_at(bias, bias->count - 1);
    if (!(psi >= bias->lowest && psi <= highest)) {
        return GP_FAIL("Psi is %.6g, off the bias's grid from %g to %g; widen it with Psi_min, "
                       "mPsi or dPsi",
                       psi, bias->lowest, highest);
    }
    const double position = (psi - bias->lowest) / bias->spacing;
    const int below = position < bias->count - 1 ? (int)position : bias->count - 2;
    const double slope =
        bias->nodes[below].slope +
        (position - below) * (bias->nodes[below + 1].slope - bias->nodes[below].slope);
    if (psi > 0) {
        *scale = slope * pow(psi, 1 - bias->exponent) / (double)points;
    }
    return GP_OK;
}
