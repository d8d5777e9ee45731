/* Random models whose tail probabilities are known, by quadrature over their nuisances and
 * enumeration or convolution of their counts.
 *
 * A model's means depend on a few independent normal variables: two that all bins share, and one of
 * each bin's own. Each is a random combination of some of the model's nuisances. */
#pragma once

#include "lib/jobs/toys/simulation.h"
#include "tests/unit/calibration.h"

enum { MAX_BINS = 20, MAX_NUISANCES = 20, MAX_CELLS = 1 << 16, MAX_COUNTS = 2048 };
enum { BACKGROUND, SIGNAL };

struct random_model {
    struct gp_table_model table;
    double observed[MAX_BINS];
    double nominal[2][MAX_BINS];
    double shared[2][2][MAX_BINS]; /* ln of the factors, by variable, sample and bin */
    double own[2][MAX_BINS];
    double log_factors[2][MAX_BINS * MAX_NUISANCES];
};

static inline int random_below(int count)
{
    return (int)(check_uniform() * count);
}

/* The nuisances are dealt in turn to `shared` shared variables, and then to `own` bins. Every
 * factor is within `largest` of 1, as a ratio. */
static inline void deal_nuisances(struct random_model *model, int nuisances, int shared, int own,
                                  double largest)
{
    const uint32_t bins = model->table.bins;
    const int variables = shared + own;
    model->table = (struct gp_table_model){
        bins, .observed = model->observed,
        .background = {model->nominal[BACKGROUND], model->log_factors[BACKGROUND]},
        .signal = {model->nominal[SIGNAL], model->log_factors[SIGNAL]},
        .factor_columns = (uint32_t)nuisances};
    for (int variable = 0; variable < variables && variable < nuisances; variable++) {
        double parts[MAX_NUISANCES] = {0};
        double square = 0;
        for (int nuisance = variable; nuisance < nuisances; nuisance += variables) {
            parts[nuisance] = 2 * check_uniform() - 1;
            square += parts[nuisance] * parts[nuisance];
        }
        for (uint32_t item = 0; item < 2 * bins; item++) {
            const uint32_t sample = item / bins;
            const uint32_t bin = item % bins;
            const bool acts = variable < shared || (uint32_t)(variable - shared) == bin;
            const double size = log(largest) * fmin(1, 0.3 + check_uniform());
            const double slope = acts ? (check_uniform() < 0.3 ? -size : size) / (1 + sample) : 0;
            (variable < shared ? model->shared[variable] : model->own)[sample][bin] += slope;
            for (int nuisance = variable; nuisance < nuisances; nuisance += variables) {
                model->log_factors[sample][bin * (uint32_t)nuisances + (uint32_t)nuisance] =
                    slope * parts[nuisance] / sqrt(square);
            }
        }
    }
}

/* The trapezoid rule for a normal variable. It is exact to 1e-6 for an integrand whose peaks are no
 * narrower than the step. */
struct quadrature {
    int half; /* the nodes are -half to half */
    double step;
};

/* For a variable with `count` of these slopes, in bins with up to `events` events. */
static inline struct quadrature quadrature_for(const double *slopes, const double *signal_slopes,
                                               uint32_t count, double events)
{
    double steepest = 0;
    for (uint32_t index = 0; index < count; index++) {
        steepest = fmax(steepest, fmax(fabs(slopes[index]), fabs(signal_slopes[index])));
    }
    const double step = 1 / sqrt(2 + steepest * steepest * events);
    return (struct quadrature){steepest > 0 ? (int)(13.5 / step) : 0, step};
}

static inline double node_weight(struct quadrature rule, int node)
{
    const double x = node * rule.step;
    return rule.half ? rule.step * exp(-x * x / 2) / sqrt(2 * acos(-1)) : 1;
}

/* Adds Poisson probabilities to `masses`. The last of them takes the whole upper tail. */
static inline void add_poisson(double *masses, int counts, double mean, double weight)
{
    const int last = counts - 1;
    const int mode = (int)fmin(mean, last);
    const double peak = weight * exp(mode * log(mean) - mean - lgamma(mode + 1));
    double below = 0;
    double mass = peak;
    for (int count = mode; count > 0 && mass > 1e-60; count--) {
        mass *= count / mean;
        masses[count - 1] += mass;
        below += mass;
    }
    if (mode == last) {
        masses[last] += weight - below;
        return;
    }
    mass = peak;
    for (int count = mode; mass > 1e-60; count++) {
        masses[count < last ? count : last] += mass;
        mass *= mean / (count + 1);
    }
}

/* A bin's probabilities, given the first shared variable. */
static inline void bin_masses(const struct random_model *model, uint32_t bin, double strength,
                              double shared, double *masses, int counts)
{
    const struct quadrature rule =
        quadrature_for(&model->own[BACKGROUND][bin], &model->own[SIGNAL][bin], 1, counts);
    memset(masses, 0, (size_t)counts * sizeof *masses);
    for (int node = -rule.half; node <= rule.half; node++) {
        double mean = 0;
        for (int sample = 0; sample < (strength > 0 ? 2 : 1); sample++) {
            mean += (sample == SIGNAL ? strength : 1) * model->nominal[sample][bin] *
                    exp(shared * model->shared[0][sample][bin] +
                        node * rule.step * model->own[sample][bin]);
        }
        add_poisson(masses, counts, mean, node_weight(rule, node));
    }
}

static inline struct quadrature shared_rule(const struct random_model *model, int variable,
                                            double events)
{
    return quadrature_for(model->shared[variable][BACKGROUND], model->shared[variable][SIGNAL],
                          model->table.bins, events);
}

/* The outcomes of a few bins. A cell's digits, in base `counts`, are its counts. */
struct outcomes {
    int counts;
    int cells;
    double masses[MAX_CELLS];
    double values[MAX_CELLS];
};

/* Returns the largest of the counts. */
static inline int counts_of(const struct outcomes *outcomes, uint32_t bins, int cell,
                            double *counts)
{
    double largest = 0;
    for (uint32_t bin = 0; bin < bins; bin++, cell /= outcomes->counts) {
        counts[bin] = cell % outcomes->counts;
        largest = fmax(largest, counts[bin]);
    }
    return (int)largest;
}

/* The highest digit stands for that count or more. The second shared variable must be unused. */
static inline void enumerate_poisson(const struct random_model *model, double strength,
                                     struct outcomes *outcomes)
{
    static double product[MAX_CELLS];
    const uint32_t bins = model->table.bins;
    const int counts = outcomes->counts;
    const struct quadrature rule = shared_rule(model, 0, 1.5 * counts);
    outcomes->cells = (int)pow(counts, bins);
    memset(outcomes->masses, 0, (size_t)outcomes->cells * sizeof(double));
    for (int node = -rule.half; node <= rule.half; node++) {
        product[0] = node_weight(rule, node);
        for (uint32_t bin = 0, done = 1; bin < bins; bin++, done *= (uint32_t)counts) {
            double masses[MAX_COUNTS];
            bin_masses(model, bin, strength, node * rule.step, masses, counts);
            for (uint32_t count = (uint32_t)counts; count-- > 0;) {
                for (uint32_t cell = 0; cell < done; cell++) {
                    product[count * done + cell] = product[cell] * masses[count];
                }
            }
        }
        for (int cell = 0; cell < outcomes->cells; cell++) {
            outcomes->masses[cell] += product[cell];
        }
    }
}

/* Sets the last bin's count to the events that the cell's digits leave, which may be below 0. */
static inline void multinomial_counts(const struct outcomes *outcomes, uint32_t bins, int cell,
                                      double *counts)
{
    counts_of(outcomes, bins - 1, cell, counts);
    counts[bins - 1] = outcomes->counts - 1 - gp_toy_total_of(counts, bins - 1);
}

/* Adds the probabilities of placing `left` events in the bins up to `bin`. */
static inline void add_multinomial(struct outcomes *outcomes, double (*terms)[MAX_COUNTS], int bin,
                                   int left, int cell, double mass, const double *last)
{
    for (int count = 0; count <= left && mass > 1e-200; count++) {
        const int next = cell * outcomes->counts + count;
        if (bin > 0) {
            add_multinomial(outcomes, terms, bin - 1, left - count, next, mass * terms[bin][count],
                            last);
        } else {
            outcomes->masses[next] += mass * terms[0][count] * last[left - count];
        }
    }
}

/* There are `counts` - 1 events, 150 at most. Bins must have no variables of their own. */
static inline void enumerate_multinomial(const struct random_model *model,
                                         struct outcomes *outcomes)
{
    static double terms[MAX_BINS][MAX_COUNTS]; /* share^count / count! */
    const uint32_t bins = model->table.bins;
    const int events = outcomes->counts - 1;
    const struct quadrature rules[] = {shared_rule(model, 0, events),
                                       shared_rule(model, 1, events)};
    outcomes->cells = (int)pow(outcomes->counts, bins - 1);
    memset(outcomes->masses, 0, (size_t)outcomes->cells * sizeof(double));
    for (int x = -rules[0].half; x <= rules[0].half; x++) {
        for (int y = -rules[1].half; y <= rules[1].half; y++) {
            const double weight = node_weight(rules[0], x) * node_weight(rules[1], y);
            double means[MAX_BINS];
            for (uint32_t bin = 0; bin < bins; bin++) {
                means[bin] = model->nominal[BACKGROUND][bin] *
                             exp(x * rules[0].step * model->shared[0][BACKGROUND][bin] +
                                 y * rules[1].step * model->shared[1][BACKGROUND][bin]);
            }
            for (uint32_t bin = 0; bin < bins && weight > 1e-40; bin++) {
                const double share = means[bin] / gp_toy_total_of(means, bins);
                terms[bin][0] = 1;
                for (int count = 1; count <= events; count++) {
                    terms[bin][count] = terms[bin][count - 1] * share / count;
                }
            }
            add_multinomial(outcomes, terms, (int)bins - 2, events, 0,
                            weight > 1e-40 ? weight * tgamma(events + 1) : 0, terms[bins - 1]);
        }
    }
}

static inline double tail_of(const struct outcomes *outcomes, double threshold)
{
    double sum = 0;
    for (int cell = 0; cell < outcomes->cells; cell++) {
        sum += outcomes->values[cell] >= threshold ? outcomes->masses[cell] : 0;
    }
    return sum;
}

enum { MAX_SCORE = 160 };

/* The probabilities of the sum of the bins' scores; the last is that of MAX_SCORE or more. A count
 * of MAX_SCORE must score that much. The second shared variable must be unused. */
static inline void convolve_scores(const struct random_model *model, int (*scores)[MAX_SCORE + 1],
                                   double *result)
{
    const struct quadrature rule = shared_rule(model, 0, MAX_SCORE);
    memset(result, 0, (MAX_SCORE + 1) * sizeof *result);
    for (int node = -rule.half; node <= rule.half; node++) {
        double sums[MAX_SCORE + 1] = {node_weight(rule, node)};
        for (uint32_t bin = 0; bin < model->table.bins; bin++) {
            double masses[MAX_SCORE + 1];
            double next[MAX_SCORE + 1] = {0};
            bin_masses(model, bin, 0, node * rule.step, masses, MAX_SCORE + 1);
            for (int count = 0; count <= MAX_SCORE; count++) {
                for (int sum = 0; sum <= MAX_SCORE && masses[count] > 0; sum++) {
                    const int score = sum + scores[bin][count];
                    next[score < MAX_SCORE ? score : MAX_SCORE] += sums[sum] * masses[count];
                }
            }
            memcpy(sums, next, sizeof sums);
        }
        for (int sum = 0; sum <= MAX_SCORE; sum++) {
            result[sum] += sums[sum];
        }
    }
}
