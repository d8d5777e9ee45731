#include "lib/jobs/hmm/families/family.h"

#include "lib/base/text.h"

const struct gp_hmm_family *const gp_hmm_families[] = {
    &gp_hmm_categorical_family, &gp_hmm_gaussian_family,
    &gp_hmm_poisson_family,     &gp_hmm_mvnormal_family,
    &gp_hmm_mixture_family,     &gp_hmm_bernoulli_family,
    &gp_hmm_negbinomial_family, &gp_hmm_gamma_family,
    &gp_hmm_vonmises_family,    NULL};

const struct gp_hmm_range gp_hmm_any_number = {-INFINITY, INFINITY, NULL};
const struct gp_hmm_range gp_hmm_real_values = {-1e150, 1e150,
                                                "is not a number from -1e150 to 1e150"};
const struct gp_hmm_range gp_hmm_count_values = {0, GP_POISSON_MAX_MEAN,
                                                 "is not a count from 0 to 1e15"};
const struct gp_hmm_range gp_hmm_positive_parameter = {
    1e-100, 1e100, "is not a positive number from 1e-100 to 1e100"};

int gp_hmm_family_find(const char *name, size_t length, const struct gp_hmm_family **family)
{
    for (size_t index = 0; (*family = gp_hmm_families[index]); index++) {
        if (strlen((*family)->name) == length && memcmp((*family)->name, name, length) == 0) {
            return GP_OK;
        }
    }
    gp_set_message("%s is not a kind of emission, which are", gp_quote(name, length).text);
    for (size_t index = 0; gp_hmm_families[index]; index++) {
        gp_set_message("%s%s %s", gp_message(), index ? "," : "", gp_hmm_families[index]->name);
    }
    return GP_FAILED;
}

double gp_hmm_first_parameter(const struct gp_hmm_distribution *law)
{
    return law->parameters[0][0];
}

void gp_hmm_fit_probabilities(double *row, size_t length, const double *counts, size_t stride,
                              double pseudocount)
{
    double sum = 0;
    for (size_t index = 0; index < length; index++) {
        sum += counts[index * stride] + (row[index] > 0 ? pseudocount : 0);
    }
    for (size_t index = 0; index < length && sum > GP_HMM_MIN_COUNT; index++) {
        row[index] = (counts[index * stride] + (row[index] > 0 ? pseudocount : 0)) / sum;
    }
}

/* Any state can gain likelihood without limit by settling on equal readings, so likelihood cannot
 * tell a true constant from rounded data. A true one holds many steps, and is not just one of the
 * values that the other states pass through: it lasts, or is an extreme, or is very common. */
void gp_hmm_record_collapse(struct gp_hmm_update *update, size_t column, double value,
                            double weight, double share)
{
    const struct gp_hmm_column *all = &update->columns[column];
    const bool never_varies = !(all->lowest < all->highest);
    const double margin = 1e-9 * (all->highest - all->lowest);
    const bool is_extreme = value <= all->lowest + margin || value >= all->highest - margin;
    const bool lasts = update->staying * share >= 0.5;
    const bool holds_many = weight >= 7.5 && weight >= 0.01 * all->observed;
    const bool is_real =
        never_varies || (holds_many && (lasts || is_extreme || weight >= 0.25 * all->observed));
    if (update->collapse != GP_HMM_SPURIOUS_STATE) {
        update->collapse = is_real ? GP_HMM_CONSTANT_STATE : GP_HMM_SPURIOUS_STATE;
    }
}

/* Steps out from the guess until the sign changes, then closes in by the Illinois variant of false
 * position, on ln x. */
double gp_hmm_find_root(double (*falling)(const void *context, double x), const void *context,
                        double guess, double lowest, double highest)
{
    double near = fmin(fmax(guess, lowest), highest);
    double at_near = falling(context, near);
    double far = near;
    double at_far = at_near;
    for (double factor = 1.25; at_near != 0 && (at_near > 0) == (at_far > 0); factor *= factor) {
        if (near == (at_near > 0 ? highest : lowest)) {
            return near;
        }
        far = near;
        at_far = at_near;
        near = at_near > 0 ? fmin(near * factor, highest) : fmax(near / factor, lowest);
        at_near = falling(context, near);
    }
    for (int round = 0; round < 100 && at_near != 0 && fabs(far - near) > 1e-13 * near; round++) {
        const double next = near * pow(far / near, at_near / (at_near - at_far));
        const double at_next = falling(context, next);
        if (next == near) {
            break;
        }
        const bool crosses = (at_next > 0) != (at_near > 0);
        far = crosses ? near : far;
        at_far = crosses ? at_near : at_far / 2;
        near = next;
        at_near = at_next;
    }
    return near;
}
