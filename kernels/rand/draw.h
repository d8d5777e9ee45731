/* Any law's values, one item at a time. This defines the streams; the vector code repeats it. A
 * value is handed about as its 64 bits, which are a double's or an int64_t's. */
#ifndef GP_RAND_DRAW_H
#define GP_RAND_DRAW_H

#include "kernels/rand/counts.h"

/* The parameters must be in range. A discrete law's table is put in afterwards. */
GP_INLINE void gp_law_prepare(struct gp_law *law, struct gp_stream stream,
                              struct gp_parameters parameters)
{
    const double first = parameters.items[0].real;
    const double second = parameters.items[1].real;
    law->stream = stream;
    law->shortcuts.cells = NULL;
    law->first = first;
    law->second = second;
    switch (stream.kind) {
    case GP_LAW_UNIFORM:
        law->uniform = gp_uniform_law_for(first, second, stream.for_floats);
        break;
    case GP_LAW_GAMMA:
        law->gammas[0] = gp_gamma_law_for(first);
        break;
    case GP_LAW_CHISQ:
    case GP_LAW_T:
        law->gammas[0] = gp_gamma_law_for(first / 2);
        law->second = 2;
        break;
    case GP_LAW_BETA:
        law->gammas[0] = gp_gamma_law_for(first);
        law->gammas[1] = gp_gamma_law_for(second);
        break;
    case GP_LAW_INT:
        law->ends = parameters;
        break;
    case GP_LAW_BINOMIAL:
        gp_binomial_prepare(&law->binomial, parameters.items[0].integer, second);
        break;
    case GP_LAW_GEOMETRIC:
        law->first = -gp_log1p(-first);
        break;
    case GP_LAW_NEGBINOMIAL:
        law->gammas[0] = gp_gamma_law_for(first);
        law->second = (1 - second) / second;
        break;
    default:
        break;
    }
}

/* Sets gp_values_per_item values. `family` and `kind` are the law's: a caller that knows them gets
 * only their code. */
GP_INLINE void gp_item_draw(const struct gp_law *law, enum gp_law_family family,
                            enum gp_law_kind kind, uint64_t item, uint64_t *values)
{
    if (family == GP_GAMMAS) {
        double pair[2];
        gp_gamma_family_draw(law, item, pair);
        values[0] = gp_to_bits(pair[0]);
        values[1] = gp_to_bits(pair[1]);
        return;
    }
    const struct gp_block block = gp_philox(law->stream.key, item, law->stream.place);
    if (family == GP_COUNTS) {
        values[0] = gp_count_draw(law, kind, item, block);
    } else if (family == GP_PAIRS) {
        double first;
        double second;
        gp_pair_draw(law, kind, block, &first, &second);
        values[0] = gp_to_bits(first);
        values[1] = gp_to_bits(second);
    } else {
        GP_UNROLL
        for (int word = 0; word < 4; word++) {
            values[word] = gp_block_word(block, word);
        }
    }
}

/* The value that stands `index` after the start of `item`. */
GP_INLINE uint64_t gp_value_draw(const struct gp_law *law, uint64_t item, uint64_t index)
{
    const enum gp_law_family family = GP_LAW_FAMILY(law->stream.kind);
    const unsigned per_item = gp_values_per_item(family);
    uint64_t values[4] = {0};
    gp_item_draw(law, family, law->stream.kind, item + (index >> per_item / 2), values);
    return values[index & (per_item - 1)];
}

#endif
