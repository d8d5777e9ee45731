/* The Poisson distribution the slow and obvious way. */
#pragma once

#include "tests/unit/check.h"

static inline long double poisson_mass(double n, double mean)
{
    if (n < 1e5) {
        return expl((n > 0 ? n * logl(mean) : 0) - mean - lgammal(n + 1.0L));
    }
    /* Stirling's formula, since the terms above would cancel. */
    const long double excess = (long double)n - mean;
    return expl(excess - n * log1pl(excess / mean) - 1 / (12.0L * n)) / sqrtl(2 * acosl(-1) * n);
}

/* check_misfit of the whole histogram; NaN if a draw is no count or lies absurdly far out. At large
 * means a cell is many counts wide, and its mass is taken by Simpson's rule. */
static inline double poisson_misfit(const double *draws, size_t count, double mean)
{
    enum { CELLS = 4000 };
    double counts[CELLS] = {0};
    double expected[CELLS];
    const double width = ceil(16 * sqrt(mean + 1) / CELLS);
    const double first = fmax(0, floor(mean - 8 * sqrt(mean)));
    for (int cell = 0; cell < CELLS; cell++) {
        const double middle = first + cell * width + (width - 1) / 2;
        const long double ends =
            poisson_mass(middle - width / 2, mean) + poisson_mass(middle + width / 2, mean);
        const long double centre = poisson_mass(middle, mean);
        expected[cell] =
            (double)count * width * (double)(width > 1 ? (4 * centre + ends) / 6 : centre);
    }
    for (size_t index = 0; index < count; index++) {
        const double cell = floor((draws[index] - first) / width);
        if (!(cell >= 0 && cell < CELLS && draws[index] == floor(draws[index]))) {
            return NAN;
        }
        counts[(int)cell]++;
    }
    return check_misfit(counts, expected, CELLS);
}
