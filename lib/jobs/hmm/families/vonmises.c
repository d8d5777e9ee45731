/* The von Mises family, of angles in radians: the density is e^(kappa cos d) / (2 pi I0(kappa)) at
 * a distance d from the mean. */
#include "lib/jobs/hmm/families/family.h"

enum { MEAN, KAPPA };

/* Equal angles have no best kappa. This one is a standard deviation of 1e-6. */
#define MAX_FITTED_KAPPA 1e12

struct bessel {
    double log_scaled; /* ln(I0 / e^kappa) */
    double variance;   /* the circular variance, 1 - I1 / I0 */
};

/* The power series up to 25, and above that the asymptotic one, whose terms get down to e^-50. */
static struct bessel bessel_at(double kappa)
{
    const bool is_small = kappa < 25;
    double zeroth = 1; /* the terms of I0 and I1 */
    double first = is_small ? kappa / 2 : 1;
    double sum = zeroth;
    double difference = zeroth - first;
    for (int order = 1; zeroth > 1e-17 * difference; order++) {
        const double odd_square = (2.0 * order - 1) * (2 * order - 1);
        zeroth *=
            is_small ? kappa * kappa / (4.0 * order * order) : odd_square / (8 * order * kappa);
        first *= is_small ? kappa * kappa / (4.0 * order * (order + 1))
                          : (odd_square - 4) / (8 * order * kappa);
        sum += zeroth;
        difference += zeroth - first;
    }
    return (struct bessel){log(sum) - (is_small ? kappa : 0.5 * log(2 * GP_PI * kappa)),
                           difference / sum};
}

/* Into [-pi, pi]. */
static double wrap(double angle)
{
    return remainder(angle, 2 * GP_PI);
}

static struct gp_hmm_sizes sizes(const struct gp_hmm_distribution *law)
{
    (void)law;
    return (struct gp_hmm_sizes){sizeof(struct gp_hmm_vonmises) / sizeof(double), 3, 2};
}

static void prepare(const struct gp_hmm_distribution *law, double *constants)
{
    struct gp_hmm_vonmises *prepared = (struct gp_hmm_vonmises *)constants;
    gp_hmm_halve_angle(law->parameters[MEAN][0], &prepared->half_sine, &prepared->half_cosine);
    prepared->kappa = law->parameters[KAPPA][0];
    prepared->log_peak = -GP_HMM_LOG_TWO_PI - bessel_at(prepared->kappa).log_scaled;
}

static void guess(const struct gp_hmm_distribution *law, const struct gp_hmm_column *columns,
                  size_t component, const double *row)
{
    (void)columns;
    (void)component;
    law->parameters[MEAN][0] = isnan(row[0]) ? 0 : wrap(row[0]);
    law->parameters[KAPPA][0] = 1;
}

static double kappa_score(const void *variance, double kappa)
{
    return bessel_at(kappa).variance - *(const double *)variance;
}

/* The best kappa has the data's circular variance 1 - R, where R is the length of the mean of the
 * unit vectors. That is taken as (1 - R^2) / (1 + R), which does not cancel. */
static int fit(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    const double weight = update->sums[0];
    if (!(weight > GP_HMM_MIN_COUNT)) {
        return GP_OK;
    }
    const double sine = update->sums[1] / weight;
    const double versine = update->sums[2] / weight;
    const double variance =
        (versine * (2 - versine) - sine * sine) / (1 + hypot(1 - versine, sine));
    double *mean = law->parameters[MEAN];
    double *kappa = law->parameters[KAPPA];
    *mean = wrap(*mean + atan2(sine, 1 - versine));
    *kappa =
        gp_hmm_find_root(kappa_score, &variance, *kappa, 1e-12, fmax(MAX_FITTED_KAPPA, *kappa));
    if (*kappa >= MAX_FITTED_KAPPA) {
        gp_hmm_record_collapse(update, 0, *mean, weight, 1);
    }
    return GP_OK;
}

/* By rejection. The density is in proportion to e^(-2 kappa sin^2(d / 2)), which lies under the
 * normal curve e^(-2 kappa (d / pi)^2); at a small kappa a flat envelope is tighter. */
static void draw(const struct gp_hmm_distribution *law, const struct gp_hmm_stream *stream,
                 double *values)
{
    const double kappa = law->parameters[KAPPA][0];
    const bool is_flat = kappa < 0.5;
    for (uint64_t place = stream->place + 1 + 2 * stream->column;; place += GP_PLACE(0, 1)) {
        const struct gp_block uniforms = gp_philox(stream->key, stream->item, place);
        double normal = 0;
        double sine = 0;
        double unused = 0;
        gp_normal_pair(gp_philox(stream->key, stream->item, place + 1), &normal, &unused);
        const double turns = is_flat ? gp_uniform(uniforms.high) - 0.5 : normal / (4 * sqrt(kappa));
        gp_sincos_turns(turns / 2, &sine, &unused);
        const double penalty = 2 * kappa * sine * sine - (is_flat ? 0 : normal * normal / 2);
        if (fabs(turns) <= 0.5 && gp_exponential(uniforms.low) >= penalty) {
            values[0] = wrap(law->parameters[MEAN][0] + 2 * GP_PI * turns);
            return;
        }
    }
}

static const struct gp_hmm_range angles = {-1e9, 1e9, "is not an angle from -1e9 to 1e9 radians"};
static const struct gp_hmm_range kappas = {0, 1e100, "is not a concentration from 0 to 1e100"};

const struct gp_hmm_family gp_hmm_vonmises_family = {
    .name = "vonmises",
    .id = GP_HMM_VONMISES,
    .parameters = {{"mean:", .range = &angles}, {"kappa:", .range = &kappas}},
    .values = &angles,
    .sizes = sizes,
    .prepare = prepare,
    .guess = guess,
    .fit = fit,
    .mean = gp_hmm_first_parameter,
    .draw = draw,
};
