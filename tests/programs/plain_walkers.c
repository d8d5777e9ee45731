/* The walkers' obvious reference, one walker and one step at a time. It prints what this does:
 *
 *     gplangevin -F 'x-x^3+y*t' -F '-y-x' --bias 0.25 --bias 'x/3' --start 0.5,-1 --dt 0.0625 \
 *         --sigma 0.3 --mobility 0.75 --from-step 3 -n 100 -k 300 -S 5 --until 'x < -1'
 */
#include "kernels/common/variates.h"
#include "lib/base/numbers/format.h"

#include <stdio.h>

#define TIME_STEP 0.0625

static double noise(uint64_t walker, int variable, uint64_t step)
{
    const uint64_t key = gp_random_key(5, GP_DOMAIN_WALKERS, 0);
    double pair[2];
    gp_normal_pair(gp_philox(key, walker, GP_PLACE(step / 2, variable)), &pair[0], &pair[1]);
    return pair[step % 2];
}

static double move(double x, double force, uint64_t walker, int variable, uint64_t step)
{
    const double kick = noise(walker, variable, step) + noise(walker, variable, step + 1);
    return fma(0.3 / 2, kick, fma(TIME_STEP * 0.75, force, x));
}

int main(void)
{
    for (uint64_t walker = 0; walker < 300; walker++) {
        double x = 0.5;
        double y = -1;
        uint64_t step = 3;
        for (; step < 103 && x >= -1; step++) {
            const double force = x - x * x * x + y * ((double)step * TIME_STEP) - 0.25;
            y = move(y, -y - x - x / 3, walker, 1, step);
            x = move(x, force, walker, 0, step);
        }
        printf("%s\t%s\t%s\n", gp_show(x < -1 ? (double)step * TIME_STEP : INFINITY).text,
               gp_show(x).text, gp_show(y).text);
    }
    return 0;
}
