/* The hats of the rejection samplers of counts against the masses that they must cover. */
#include "kernels/rand/draw.h"
#include "tests/unit/check.h"

static long double binomial_mass(long double n, long double p, long double k)
{
    return expl(lgammal(n + 1) - lgammal(k + 1) - lgammal(n - k + 1) + k * logl(p) +
                (n - k) * log1pl(-p));
}

/* Rejection is exact if, for every u, the mass lies under the hat and over the squeeze. The worst u
 * of each count is at one of its ends. */
static bool fits_hat(struct gp_poisson_hat hat, double from_mean, double mass)
{
    bool fits = true;
    for (int end = 0; end < 2; end++) {
        const double distance = fabs(from_mean + end - 0.5);
        const double sum = 2 * hat.a + hat.b / 2 + distance;
        const double margin = 0.5 - distance / (sum + sqrt(sum * sum - 2 * hat.b * distance));
        const double share = mass * (hat.a / (margin * margin) + hat.b) / hat.height;
        fits = fits && share <= 1 && (margin < 0.07 || share >= hat.squeeze);
    }
    return fits;
}

/* A class of a multinomial has a hat and a mass function of its own. */
static void check_class_hat(double trials, double probability, double count, double mass)
{
    const double mean = trials * probability;
    CHECK_THAT(fits_hat(gp_class_hat_for(mean, probability), count - mean, mass) &&
                   gp_is_under_binomial(mass * (1 - 1e-8), count, trials, mean) &&
                   !gp_is_under_binomial(mass * (1 + 1e-8), count, trials, mean),
               "multinomial %g %g, count %g", trials, probability, count);
}

static void check_binomial_hat(int64_t trials, double probability)
{
    struct gp_binomial_params params = {0};
    gp_binomial_prepare(&params, trials, probability);
    const struct gp_poisson_hat hat = params.hat;
    const double mean = (double)trials * probability;
    const int64_t reach = (int64_t)(10 * sqrt(mean));
    for (int64_t offset = -reach; offset <= reach; offset += 1 + reach / 200) {
        const int64_t count = params.whole + offset;
        if (count < 0 || count > trials) {
            continue;
        }
        const double mass = exp(gp_binomial_log_mass_at(&params, (double)offset));
        const double z = ((double)offset - params.fraction) / sqrt(mean * (1 - probability));
        if (trials < 10000000) {
            CHECK_RELATIVE(mass, (double)binomial_mass(trials, probability, count), 1e-9);
        } else if (mean > 1e16) {
            CHECK_RELATIVE(mass, exp(-z * z / 2) / sqrt(2 * GP_PI * mean * (1 - probability)),
                           1e-5);
        }
        CHECK_THAT(fits_hat(hat, (double)offset - params.fraction, mass),
                   "binomial %g %g, count %g", (double)trials, probability, (double)count);
        if (trials < 10000000) {
            check_class_hat((double)trials, probability, (double)count, mass);
        }
    }
}

static void check_binomial(void)
{
    struct gp_binomial_params params = {0};
    gp_binomial_prepare(&params, INT64_MAX, 0.375);
    CHECK(params.whole == 3 * (INT64_C(1) << 60) - 1 && params.fraction == 0.625);
    for (int step = 0; step < 2000; step++) {
        const double probability = step % 4 == 0 ? 0.5 : 0.5 * pow(check_uniform(), step % 4);
        const double mean = 10.001 * pow(1.002, step);
        if (mean / probability < 1e18) {
            check_binomial_hat((int64_t)ceil(mean / probability), probability);
        }
    }
    check_binomial_hat(4000000000, 0.1);
    check_binomial_hat(100000000000000000, 2e-16);
    check_binomial_hat(INT64_MAX, 0.3);
}

static long double log_choose(long double n, long double k)
{
    return lgammal(n + 1) - lgammal(k + 1) - lgammal(n - k + 1);
}

static void check_urn_hat(int64_t total, int64_t marked, int64_t drawn)
{
    struct gp_urn_params urn = {0};
    gp_urn_prepare(&urn, marked, total - marked, drawn);
    const int64_t reach =
        urn.whole < GP_URN_INVERSION_BELOW ? -1 : (int64_t)(10 * sqrt((double)urn.whole));
    for (int64_t offset = -reach; offset <= reach; offset += 1 + reach / 100) {
        const int64_t count = urn.whole + offset;
        if (count < 0 || count > urn.marked) {
            continue;
        }
        const double mass = exp(gp_urn_log_mass(&urn, count));
        if (total < 10000000 && offset % 4 == 0) {
            CHECK_RELATIVE(mass,
                           (double)expl(log_choose(urn.marked, count) +
                                        log_choose(total - urn.marked, urn.drawn - count) -
                                        log_choose(total, urn.drawn)),
                           1e-9);
        }
        CHECK_THAT(fits_hat(urn.hat, (double)offset - urn.fraction, mass), "urn %g %g %g, count %g",
                   (double)total, (double)marked, (double)drawn, (double)count);
    }
}

static void check_urns(void)
{
    for (int step = 0; step < 4000; step++) {
        const double marked = step % 3 == 0 ? 0.5 : 0.5 * pow(check_uniform(), step % 4 + 0.3);
        const double drawn = step % 5 == 0 ? 0.5 : 0.5 * pow(check_uniform(), step % 7 + 0.3);
        const double mean = 20.5 * pow(step < 3000 ? 1.0005 : 1.03, step % 3000);
        const double total = fmin(2e15, ceil(mean / (marked * drawn)));
        check_urn_hat((int64_t)total, (int64_t)(total * marked), (int64_t)(total * drawn));
    }
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    check_binomial();
    check_urns();
    return check_finish();
}
