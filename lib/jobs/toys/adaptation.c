#include "lib/jobs/toys/adaptation.h"

#include "kernels/toys/job.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

enum {
    MIN_PILOT_TOYS = 1024,
    MAX_PILOT_TOYS = 8192,
    MAX_ROUNDS = 8,
    COVERED_PER_ROUND = GP_TOY_MAX_COVERED / MAX_ROUNDS,
    ROUNDS_FOR_SPEED = 4 /* that are run just to make the toys more efficient */
};

#define FREE_SECONDS 1.0     /* of pilots on one core, however few toys follow */
#define GOOD_EFFICIENCY 0.03 /* effective toys for each that is drawn */
#define MIN_EFFICIENCY 0.002
#define MIN_EFFECTIVE_TOYS 15
#define SHARE_RATE 0.4 /* how far the shares move in a round */

struct sums {
    double weights;
    double squares;
    size_t heaviest;
};

static struct sums sum_weights(const struct gp_toy_pilot *pilot)
{
    struct sums sums = {0};
    for (size_t toy = 0; toy < pilot->toys; toy++) {
        const double weight = pilot->weights[toy];
        sums.weights += weight;
        sums.squares += weight * weight;
        sums.heaviest = weight > pilot->weights[sums.heaviest] ? toy : sums.heaviest;
    }
    return sums;
}

/* Whether the heaviest toy is a real part of the estimate, or is one of its variance and far
 * heavier than the toys that make up the estimate. */
static bool has_outsize_toy(const struct gp_toy_pilot *pilot, struct sums sums)
{
    const double weight = pilot->weights[sums.heaviest];
    return weight > 0.035 * sums.weights ||
           (weight * weight > 0.03 * sums.squares && weight > 3.5 * sums.squares / sums.weights);
}

static void move_shares(const struct gp_toy_adaptable *mixture, const struct gp_toy_pilot *pilot,
                        double total_weight)
{
    double freed = 0;
    for (uint32_t index = 0; index < *mixture->components; index++) {
        const double rate = index == mixture->model  ? 0
                            : index == mixture->wide ? SHARE_RATE / 2
                                                     : SHARE_RATE;
        freed += rate * mixture->shares[index];
        mixture->shares[index] *= 1 - rate;
    }
    for (size_t toy = 0; toy < pilot->toys; toy++) {
        mixture->shares[pilot->origins[toy]] += freed * pilot->weights[toy] / total_weight;
    }
}

static int run_rounds(const struct gp_toy_adaptable *mixture, struct gp_toy_pilot *pilot,
                      size_t max_toys, uint64_t rounds, bool *is_trusted)
{
    for (uint64_t round = 0;; round++) {
        /* Far from the streams of the toys that are counted. */
        pilot->stream = UINT64_MAX - round;
        GP_TRY(mixture->draw(mixture->context, pilot));
        struct sums sums = sum_weights(pilot);
        const double effective = sums.weights / sums.squares * sums.weights;
        const double efficiency = effective / (double)pilot->toys;
        const bool is_efficient = round >= ROUNDS_FOR_SPEED || efficiency > GOOD_EFFICIENCY;
        if (!(effective > 0) || round == rounds ||
            (is_efficient && !has_outsize_toy(pilot, sums))) {
            *is_trusted = effective > MIN_EFFECTIVE_TOYS && efficiency > MIN_EFFICIENCY;
            return GP_OK;
        }
        move_shares(mixture, pilot, sums.weights);
        for (int covered = 0; covered < COVERED_PER_ROUND && sums.weights > 0 &&
                              (!is_efficient || has_outsize_toy(pilot, sums));
             covered++) {
            GP_TRY(mixture->cover(mixture->context, sums.heaviest));
            pilot->weights[sums.heaviest] = 0;
            sums = sum_weights(pilot);
        }
        pilot->toys = 2 * pilot->toys < max_toys ? 2 * pilot->toys : max_toys;
    }
}

int gp_toy_adapt(const struct gp_toy_adaptable *mixture, uint64_t toys, bool *is_trusted)
{
    const double allowed = fmax(2.0 * (double)toys, FREE_SECONDS / mixture->toy_seconds);
    const double pilot_toys = fmin(fmax(allowed / MAX_ROUNDS, MIN_PILOT_TOYS), MAX_PILOT_TOYS);
    *is_trusted = false;
    if (allowed < MIN_PILOT_TOYS) {
        return GP_OK;
    }
    GP_SCOPED(gp_free_pointer) double *weights = NULL;
    GP_SCOPED(gp_free_pointer) uint32_t *origins = NULL;
    GP_TRY(GP_ALLOCATE(weights, MAX_PILOT_TOYS));
    GP_TRY(GP_ALLOCATE(origins, MAX_PILOT_TOYS));
    /* Most mixtures need no second pilot, so the first is small beside a small job. */
    const size_t max_toys = (size_t)pilot_toys / GP_TOY_GRAIN * GP_TOY_GRAIN;
    const size_t first_toys = (size_t)fmin(fmax((double)toys / 4, 2 * MIN_PILOT_TOYS), pilot_toys);
    struct gp_toy_pilot pilot = {0, first_toys / GP_TOY_GRAIN * GP_TOY_GRAIN, weights, origins,
                                 gp_now() + FREE_SECONDS};
    const uint64_t rounds = (uint64_t)fmin(allowed / pilot_toys, MAX_ROUNDS);
    return run_rounds(mixture, &pilot, max_toys, rounds, is_trusted);
}
