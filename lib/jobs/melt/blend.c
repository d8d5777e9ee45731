#include "lib/jobs/melt/blend.h"

#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"

#include <ctype.h>

/* How far from 1 the sum of the fractions may be. */
#define SUM_TOLERANCE 1e-6

/* A smaller share of A or of B is lost in the rounding of phi-. */
#define MIN_SHARE 1e-12

static void append_block(struct gp_melt_sequence *sequence, int type, int beads)
{
    for (int left = beads; left > 0; left--, sequence->beads++) {
        sequence->types[sequence->beads / 32] |= (uint32_t)type << sequence->beads % 32;
    }
}

static int parse_sequence(struct gp_melt_sequence *sequence, const char *text, const char *end)
{
    do {
        const int letter = text < end ? *text++ : '\0';
        int beads = 0;
        for (; text < end && isdigit((unsigned char)*text) && beads <= GP_MELT_MAX_BEADS; text++) {
            beads = 10 * beads + (*text - '0');
        }
        if ((letter != 'A' && letter != 'B') || beads == 0) {
            return GP_FAIL_USAGE("each block must be A or B and a count of beads, as in A20B50A20");
        }
        if (sequence->beads + beads > GP_MELT_MAX_BEADS) {
            return GP_FAIL_USAGE("a chain can have at most %d beads", GP_MELT_MAX_BEADS);
        }
        append_block(sequence, letter == 'B', beads);
    } while (text < end);
    return GP_OK;
}

static int parse_species(struct gp_melt_species *species, const char *text, const char *end)
{
    const char *at = memchr(text, '@', (size_t)(end - text));
    double *fraction = &species->given_fraction;
    *species = (struct gp_melt_species){0};
    GP_TRY(parse_sequence(&species->sequence, text, at ? at : end));
    if (at && (gp_parse_real(at + 1, (size_t)(end - at - 1), '.', fraction) != GP_PARSED_NUMBER ||
               !(*fraction > 0 && *fraction <= 1))) {
        return GP_FAIL_USAGE("the fraction must be a number above 0 and up to 1");
    }
    return GP_OK;
}

int gp_melt_blend_add(struct gp_melt_blend *blend, const char *text, size_t length)
{
    if (blend->count == GP_MELT_MAX_SPECIES) {
        return GP_FAIL_USAGE("a blend can have at most %d species", GP_MELT_MAX_SPECIES);
    }
    if (parse_species(&blend->species[blend->count++], text, text + length) != GP_OK) {
        return GP_FAIL_USAGE("%s: %s", gp_quote(text, length).text, gp_message());
    }
    return GP_OK;
}

static int share_the_rest(struct gp_melt_blend *blend)
{
    double sum = 0;
    int left_out = 0;
    for (int index = 0; index < blend->count; index++) {
        sum += blend->species[index].given_fraction;
        left_out += blend->species[index].given_fraction == 0;
    }
    if (left_out ? sum > 1 - SUM_TOLERANCE : fabs(sum - 1) > SUM_TOLERANCE * (1 + 1e-9)) {
        return GP_FAIL_USAGE("the fractions add up to %.9g, %s", sum,
                             left_out ? "which leaves nothing for a chain without one" : "not 1");
    }
    for (int index = 0; index < blend->count; index++) {
        double *fraction = &blend->species[index].given_fraction;
        *fraction = *fraction > 0 ? *fraction : (1 - sum) / left_out;
    }
    return GP_OK;
}

static double share_of_a(const struct gp_melt_sequence *sequence)
{
    int count = sequence->beads;
    for (int bead = 0; bead < sequence->beads; bead++) {
        count -= gp_melt_bead_type(sequence, bead);
    }
    return (double)count / sequence->beads;
}

static void find_totals(struct gp_melt_blend *blend)
{
    double sum = 0;
    for (int index = 0; index < blend->count; index++) {
        sum += blend->species[index].given_fraction;
    }
    for (int index = 0; index < blend->count; index++) {
        struct gp_melt_species *species = &blend->species[index];
        const int beads = species->sequence.beads;
        species->fraction = species->given_fraction / sum;
        blend->a_fraction += species->fraction * share_of_a(&species->sequence);
        blend->mean_beads += species->fraction * beads;
        blend->longest = beads > blend->longest ? beads : blend->longest;
        blend->total_beads += beads;
    }
    for (int index = 0; index < blend->count; index++) {
        const struct gp_melt_species *species = &blend->species[index];
        const double excess = share_of_a(&species->sequence) - blend->a_fraction;
        blend->dispersion += species->fraction * species->sequence.beads * excess * excess;
    }
}

int gp_melt_blend_finish(struct gp_melt_blend *blend)
{
    GP_TRY(share_the_rest(blend));
    find_totals(blend);
    if (blend->a_fraction < MIN_SHARE || blend->a_fraction > 1 - MIN_SHARE) {
        return GP_FAIL_USAGE("a melt needs both A and B beads");
    }
    return GP_OK;
}

void gp_melt_blend_of_diblock(struct gp_melt_blend *blend, int beads, int a_beads)
{
    *blend = (struct gp_melt_blend){.count = 1, .species = {{.given_fraction = 1}}};
    append_block(&blend->species[0].sequence, 0, a_beads);
    append_block(&blend->species[0].sequence, 1, beads - a_beads);
    find_totals(blend);
}

bool gp_melt_blends_are_equal(const struct gp_melt_blend *first, const struct gp_melt_blend *second)
{
    bool equal = first->count == second->count;
    for (int index = 0; equal && index < first->count; index++) {
        const struct gp_melt_species *left = &first->species[index];
        const struct gp_melt_species *right = &second->species[index];
        equal = left->fraction == right->fraction &&
                memcmp(&left->sequence, &right->sequence, sizeof left->sequence) == 0;
    }
    return equal;
}

int gp_melt_block_end(const struct gp_melt_sequence *sequence, int bead)
{
    const int type = gp_melt_bead_type(sequence, bead);
    while (bead < sequence->beads && gp_melt_bead_type(sequence, bead) == type) {
        bead++;
    }
    return bead;
}

void gp_melt_blend_write(const struct gp_melt_blend *blend, struct gp_text_writer *writer,
                         const char *prefix)
{
    for (int index = 0; index < blend->count; index++) {
        const struct gp_melt_sequence *sequence = &blend->species[index].sequence;
        gp_text_writer_print(writer, "%s", prefix);
        for (int bead = 0, end = 0; bead < sequence->beads; bead = end) {
            end = gp_melt_block_end(sequence, bead);
            gp_text_writer_print(writer, "%c%d", "AB"[gp_melt_bead_type(sequence, bead)],
                                 end - bead);
        }
        gp_text_writer_print(writer, "@%s\n", gp_show(blend->species[index].given_fraction).text);
    }
}
