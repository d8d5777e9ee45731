/* The body of moments.h. */

struct NAME(expansions) {
    REAL values[GP_VALUE_DEPTH];
    REAL squares[GP_SQUARE_DEPTH];
};

/* Adds `value` by Knuth's TwoSum, each term passing its error on. Returns the last term's error. */
GP_INLINE REAL NAME(grow_expansion)(REAL *parts, int depth, REAL value)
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

/* `overflow` gets what the expansions cannot hold: one term of the values, two of the squares. */
GP_INLINE void NAME(accumulate_moments)(struct NAME(expansions) * sums, REAL value, REAL *overflow)
{
    const MASK fits = NAME(abs)(value) < GP_MAX_EXPANSION_VALUE;
    const REAL bounded = NAME(select)(fits, value, K(0));
    const REAL square = value * value;
    const REAL square_error =
        NAME(select)(square < INFINITY, NAME(fma)(value, value, -square), K(0));
    overflow[0] =
        NAME(select)(fits, NAME(grow_expansion)(sums->values, GP_VALUE_DEPTH, bounded), value);
    overflow[1] = NAME(select)(
        fits,
        NAME(grow_expansion)(sums->squares, GP_SQUARE_DEPTH, NAME(select)(fits, square, K(0))),
        square);
    overflow[2] = NAME(select)(fits,
                               NAME(grow_expansion)(sums->squares + 1, GP_SQUARE_DEPTH - 1,
                                                    NAME(select)(fits, square_error, K(0))),
                               square_error);
}
