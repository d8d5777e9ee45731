/* The body of moments.h. */

struct NAME(cascades) {
    REAL values[GP_VALUE_DEPTH];
    REAL squares[GP_SQUARE_DEPTH];
};

/* Each part takes what it can, and hands on its rounding error (Knuth). Returns the last one's. */
GP_INLINE REAL NAME(cascade)(REAL *parts, int depth, REAL value)
{
    GP_UNROLL
    for (int level = 0; level < depth; level++) {
        const REAL sum = parts[level] + value;
        const REAL taken = sum - parts[level];
        value = (parts[level] - (sum - taken)) + (value - taken);
        parts[level] = sum;
    }
    return value;
}

/* `left` becomes what the cascades did not take: one term of the values and two of the squares. */
GP_INLINE void NAME(cascade_moments)(struct NAME(cascades) * sums, REAL value, REAL *left)
{
    const MASK fits = NAME(abs)(value) < GP_LARGEST_CASCADED;
    const REAL tame = NAME(select)(fits, value, K(0));
    const REAL square = value * value;
    const REAL lost = NAME(select)(square < INFINITY, NAME(fma)(value, value, -square), K(0));
    left[0] = NAME(select)(fits, NAME(cascade)(sums->values, GP_VALUE_DEPTH, tame), value);
    left[1] = NAME(select)(
        fits, NAME(cascade)(sums->squares, GP_SQUARE_DEPTH, NAME(select)(fits, square, K(0))),
        square);
    left[2] = NAME(select)(
        fits, NAME(cascade)(sums->squares + 1, GP_SQUARE_DEPTH - 1, NAME(select)(fits, lost, K(0))),
        lost);
}
