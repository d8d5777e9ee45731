/* The GPU shares each iteration of a fit among a team of threads. Here the CPU's threads stand in
 * for them: any team must give the bits of a lone fit, and ThreadSanitizer sees a missing barrier.
 */
#include <pthread.h>

static _Thread_local unsigned team_rank;
static unsigned team_size;
static pthread_barrier_t team_barrier;

#define GP_TEAM_RANK team_rank
#define GP_TEAM_SIZE team_size
#define GP_TEAM_WAIT() pthread_barrier_wait(&team_barrier)

#include "kernels/likelihood/fit.h"
#include "lib/jobs/toys/refit/source.h"
#include "tests/unit/refit_models.h"

enum { ITERATIONS = 4 };

static const struct shape shapes[] = {{"a core of parameters", 2, 6, 4, 0, true, false, 40},
                                      {"a core of bins", 3, 1, 10, 0, false, false, 30},
                                      {"a banded core", 6, 4, 1, 1, false, false, 200}};

struct team {
    const struct gp_fit_plan *plan;
    const double *start;
    double *work;
    struct gp_fit_state fit;
    struct gp_fit_outcome outcomes[ITERATIONS];
    _Atomic unsigned joined;
};

static void *run_member(void *argument)
{
    struct team *team = argument;
    team_rank = team->joined++;
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        gp_fit_iterate(team->plan, team->start, team->work, &team->fit.request);
        if (team_rank == 0) {
            team->outcomes[iteration] = gp_fit_sum_up(team->plan, team->work);
            gp_fit_advance(&team->fit, &team->outcomes[iteration], 0);
        }
        GP_TEAM_WAIT();
    }
    return NULL;
}

static void run_team(struct team *team, const struct gp_refit_source *source, unsigned size)
{
    pthread_t members[GP_FIT_MAX_TEAM];
    const struct gp_fit_plan *plan = &source->fitter.compiled.plan;
    *team = (struct team){plan, source->background.values,
                          .work = calloc(plan->at.size, sizeof(double))};
    /* Data away from the start's, so that there is something to fit. */
    for (uint32_t item = 0; item < plan->bin_count + plan->parameter_count; item++) {
        team->work[plan->at.data + item] = source->background.means[item] * (1 + 0.1 * (item % 3));
    }
    gp_fit_begin(&team->fit, GP_FROM_START, 0, INFINITY);
    team_size = size;
    pthread_barrier_init(&team_barrier, NULL, size);
    for (unsigned member = 0; member < size; member++) {
        CHECK_OK(pthread_create(&members[member], NULL, run_member, team));
    }
    for (unsigned member = 0; member < size; member++) {
        pthread_join(members[member], NULL);
    }
    pthread_barrier_destroy(&team_barrier);
    free(team->work);
}

static bool is_same(const struct gp_fit_outcome *one, const struct gp_fit_outcome *other)
{
    return one->nll == other->nll && one->first_bound == other->first_bound &&
           one->decrement == other->decrement && one->shrinkage == other->shrinkage &&
           one->growth == other->growth && one->poi_step == other->poi_step &&
           one->poi_slope == other->poi_slope;
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(shapes); index++) {
        struct gp_likelihood model = random_model(&shapes[index]);
        struct gp_refit_source source;
        struct team lone;
        struct team team;
        CHECK_OK(gp_refit_source_open(&source, &model));
        run_team(&lone, &source, 1);
        CHECK(lone.outcomes[ITERATIONS - 1].nll < lone.outcomes[0].nll);
        for (unsigned size = 2; size <= GP_FIT_MAX_TEAM; size *= 4) {
            run_team(&team, &source, size);
            for (int iteration = 0; iteration < ITERATIONS; iteration++) {
                CHECK_THAT(is_same(&team.outcomes[iteration], &lone.outcomes[iteration]),
                           "%s: a team of %u differs in iteration %d", shapes[index].name, size,
                           iteration);
            }
        }
        gp_refit_source_close(&source);
        gp_likelihood_free(&model);
    }
    return check_finish();
}
