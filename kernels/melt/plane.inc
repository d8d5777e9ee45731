/* Propagates one bead on one plane: the body of chain_simd.c, compiled for floats and for doubles.
 * Pitches are in SIMD vectors. */

/* A strip of columns, `width` vectors wide; `width` is a constant. */
GP_INLINE void NAME(convolve_strip)(const struct gp_melt_columns *columns, const VECTOR *in,
                                    size_t in_pitch, VECTOR *out, size_t out_pitch, int width,
                                    VECTOR *folded)
{
    const int size = columns->size;
    const int half = (size + 1) / 2;
    for (int row = 0; row < half; row++) {
        GP_UNROLL
        for (int vector = 0; vector < width; vector++) {
            const VECTOR upper = in[row * in_pitch + vector];
            const VECTOR lower = in[(size - 1 - row) * in_pitch + vector];
            folded[(2 * row) * width + vector] = upper + lower;
            folded[(2 * row + 1) * width + vector] = upper - lower;
        }
    }
    const SCALAR *entries = columns->entries;
    for (int first = 0; first < half; first += TILE) {
        VECTOR sums[2 * TILE][2] = {0};
        for (int inner = 0; inner < half; inner++, entries += 2 * TILE) {
            GP_UNROLL
            for (int entry = 0; entry < 2 * TILE; entry++) {
                GP_UNROLL
                for (int vector = 0; vector < width; vector++) {
                    sums[entry][vector] = MULTIPLY_ADD(
                        entries[entry], folded[(2 * inner + entry / TILE) * width + vector],
                        sums[entry][vector]);
                }
            }
        }
        GP_UNROLL
        for (int index = 0; index < TILE; index++) {
            const int row = first + index;
            GP_UNROLL
            for (int vector = 0; vector < width; vector++) {
                if (row < half) {
                    const VECTOR even = sums[index][vector];
                    const VECTOR odd = sums[TILE + index][vector];
                    out[row * out_pitch + vector] = even + odd;
                    out[(size - 1 - row) * out_pitch + vector] = even - odd;
                }
            }
        }
    }
}

static void NAME(convolve_columns)(const struct gp_melt_plane *plane, const VECTOR *in,
                                   size_t in_pitch, VECTOR *out, size_t out_pitch, VECTOR *folded)
{
    const int vectors = plane->rows->vectors;
    int first = 0;
    for (; first + 2 <= vectors; first += 2) {
        NAME(convolve_strip)
        (plane->columns, in + first, in_pitch, out + first, out_pitch, 2, folded);
    }
    if (first < vectors) {
        NAME(convolve_strip)
        (plane->columns, in + first, in_pitch, out + first, out_pitch, 1, folded);
    }
}

/* ROW_TILE rows of `width` vectors of output, `gap` apart. `width` and `split` are constants. */
GP_INLINE void NAME(convolve_row_tile)(const struct gp_melt_rows *rows, const VECTOR *in,
                                       VECTOR *out, int first, int width, bool split)
{
    const size_t vectors = (size_t)rows->vectors;
    const size_t gap = split ? vectors / 2 : 1;
    const VECTOR *entries = (const VECTOR *)rows->entries + first;
    VECTOR sums[ROW_TILE][2] = {0};
    for (int inner = 0; inner < rows->depth; inner++, entries += vectors) {
        GP_UNROLL
        for (int row = 0; row < ROW_TILE; row++) {
            GP_UNROLL
            for (int vector = 0; vector < width; vector++) {
                const SCALAR *values =
                    (const SCALAR *)(in + row * vectors + (split ? vector * gap : 0));
                sums[row][vector] =
                    MULTIPLY_ADD(values[inner], entries[vector * gap], sums[row][vector]);
            }
        }
    }
    GP_UNROLL
    for (int row = 0; row < ROW_TILE; row++) {
        VECTOR *target = out + row * vectors + first;
        if (split) {
            target[0] = sums[row][0] + sums[row][1];
            target[gap] = sums[row][0] - sums[row][1];
        } else {
            target[0] = sums[row][0];
            target[width - 1] = sums[row][width - 1];
        }
    }
}

/* The last tile may run into the spare rows. */
static void NAME(convolve_rows)(const struct gp_melt_rows *rows, int count, const VECTOR *in,
                                VECTOR *out)
{
    const int vectors = rows->vectors;
    for (int row = 0; row < count; row += ROW_TILE) {
        const size_t start = (size_t)row * vectors;
        for (int first = 0; first < vectors; first += 2) {
            if (rows->split) {
                NAME(convolve_row_tile)(rows, in + start, out + start, first / 2, 2, true);
            } else if (first + 1 < vectors) {
                NAME(convolve_row_tile)(rows, in + start, out + start, first, 2, false);
            } else {
                NAME(convolve_row_tile)(rows, in + start, out + start, first, 1, false);
            }
        }
    }
}

static void NAME(store_or_accumulate)(const struct gp_melt_plane *plane, const VECTOR *propagator)
{
    const size_t total = (size_t)plane->columns->size * plane->rows->vectors;
    const bool accumulates = plane->sweep == GP_MELT_ACCUMULATE;
    VECTOR *stored = plane->stored;
    VECTOR *sums = plane->sums;
    for (size_t index = 0; index < total; index++) {
        if (accumulates) {
            sums[index] += stored[index] * propagator[index];
        } else {
            stored[index] = propagator[index];
        }
    }
}

/* Multiplies by the weights, and leaves split rows as their halves' sum and difference. */
static void NAME(apply_weights)(const struct gp_melt_plane *plane, VECTOR *values)
{
    const VECTOR *weights = plane->weights;
    const size_t vectors = (size_t)plane->rows->vectors;
    const size_t total = plane->columns->size * vectors;
    if (!plane->rows->split) {
        for (size_t index = 0; index < total; index++) {
            values[index] *= weights[index];
        }
        return;
    }
    const size_t gap = vectors / 2;
    for (size_t first = 0; first < gap; first++) {
        for (size_t index = first; index < total; index += vectors) {
            const VECTOR left = values[index] * weights[index];
            const VECTOR right = values[index + gap] * weights[index + gap];
            values[index] = left + right;
            values[index + gap] = left - right;
        }
    }
}

static void NAME(process)(const struct gp_melt_plane *plane)
{
    const size_t vectors = (size_t)plane->rows->vectors;
    const int count = plane->columns->size;
    const size_t padded = (size_t)(count + ROW_TILE - 1) / ROW_TILE * ROW_TILE * vectors;
    VECTOR *propagator = plane->scratch;
    VECTOR *outgoing = propagator + padded;
    VECTOR *folded = outgoing + padded;
    if (plane->is_first) {
        for (size_t index = 0; index < padded; index++) {
            propagator[index] = 1 + (VECTOR){0};
        }
    } else {
        NAME(convolve_columns)
        (plane, plane->exchange, plane->exchange_pitch, propagator, vectors, folded);
    }
    NAME(store_or_accumulate)(plane, propagator);
    if (!plane->is_last) {
        NAME(apply_weights)(plane, propagator);
        NAME(convolve_rows)(plane->rows, count, propagator, outgoing);
        NAME(convolve_columns)
        (plane, outgoing, vectors, plane->exchange, plane->exchange_pitch, folded);
    }
}
