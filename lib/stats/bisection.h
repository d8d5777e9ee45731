/* Bisection for the point where a condition stops holding. The caller drives the loop, so testing
 * the condition needs no callback and may fail. Seeded results depend on these exact midpoints. */
#pragma once

#include <math.h>
#include <stdbool.h>

struct gp_bisection {
    double inside;  /* the condition holds here, */
    double outside; /* and fails here; either end may be the larger */
    int halvings;   /* how many are left */
    bool integers;  /* instead, try whole numbers until the ends are neighbours */
    double middle;
};

/* Sets `middle` to the next point to test. False when the search is over. */
static inline bool gp_bisection_next(struct gp_bisection *search)
{
    const double middle = (search->inside + search->outside) / 2;
    search->middle = search->integers ? floor(middle) : middle;
    return search->integers ? fabs(search->outside - search->inside) > 1 : search->halvings-- > 0;
}

static inline void gp_bisection_narrow(struct gp_bisection *search, bool holds_at_middle)
{
    *(holds_at_middle ? &search->inside : &search->outside) = search->middle;
}
