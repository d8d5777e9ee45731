#include "lib/jobs/quantile/query.h"

#include "lib/base/memory.h"
#include "lib/jobs/quantile/interval.h"

static int compare_probabilities(const void *left, const void *right)
{
    return gp_probability_compare(*(const struct gp_probability *const *)left,
                                  *(const struct gp_probability *const *)right);
}

int gp_query_parse(struct gp_quantile_query *query, const char *list)
{
    gp_query_free(query);
    size_t count = 1;
    for (const char *comma = list; (comma = strchr(comma, ',')); comma++) {
        count++;
    }
    GP_TRY(GP_ALLOCATE(query->probabilities, count));
    query->ascending = gp_allocate(count, sizeof(void *));
    if (!query->ascending) {
        return GP_FAILED;
    }
    for (size_t index = 0; index < count; index++) {
        list += strspn(list, " ");
        const size_t length = strcspn(list, ",");
        GP_TRY(gp_probability_parse(list, length, &query->probabilities[index]));
        query->ascending[index] = &query->probabilities[index];
        list += length + 1;
    }
    query->count = count;
    qsort(query->ascending, count, sizeof(void *), compare_probabilities);
    return GP_OK;
}

int gp_query_parse_level(struct gp_quantile_query *query, const char *text)
{
    struct gp_probability level;
    if (gp_probability_parse(text, strlen(text), &level) != GP_OK || level.limb_count > 1 ||
        level.value == 0 || level.value == 1) {
        return GP_FAIL_USAGE(
            "%s is not a level between 0 and 1, such as 0.95 or 95%%, with up to %d decimal places",
            gp_quote_string(text).text, GP_LIMB_DIGITS);
    }
    query->level = level.limbs[0];
    return GP_OK;
}

void gp_query_free(struct gp_quantile_query *query)
{
    free(query->probabilities);
    free(query->ascending);
    query->probabilities = NULL;
    query->ascending = NULL;
}

/* Hyndman and Fan (1996), counting from 1: the position is n p + m, with an m for each type. */
static struct gp_mixed_number position_by_type(int type, const struct gp_probability *p, uint64_t n)
{
    struct gp_mixed_number position;
    switch (type) {
    case 1:
        position = gp_probability_position(p, n, 0, 1);
        return (struct gp_mixed_number){position.whole + !position.is_whole, true, 0, 0};
    case 2:
        position = gp_probability_position(p, n, 0, 1);
        return (struct gp_mixed_number){position.whole + !position.is_whole, !position.is_whole, 1,
                                        1};
    case 3: /* the nearest, and of two the even one */
        position = gp_probability_position(p, 2 * n, 1, 2);
        return (struct gp_mixed_number){position.whole - (position.is_whole && position.whole % 2),
                                        true, 0, 0};
    case 4:
        return gp_probability_position(p, n, 0, 1);
    case 5:
        return gp_probability_position(p, 2 * n, 1, 2);
    case 6:
        return gp_probability_position(p, n + 1, 0, 1);
    case 7:
        return gp_probability_position(p, n - 1, 1, 1);
    case 8:
        return gp_probability_position(p, 3 * n + 1, 1, 3);
    default:
        return gp_probability_position(p, 8 * n + 2, 3, 8);
    }
}

/* The first rank at which the weights reach `share` of their total. A relative slack, between 2e-16
 * and 1e-15 after rounding, lets ten weights of 0.1 reach 0.3 at the third. */
static gp_rank rank_by_weight(double share, bool is_all, gp_rank mass)
{
    const gp_rank reached = is_all ? mass : (gp_rank)((double)mass * share * (1 - 0x1.8p-51));
    return reached > 0 ? reached - 1 : 0;
}

/* The rank of a bin's upper edge by cuML's rule, including its rounding in doubles. */
static gp_rank rank_of_edge(size_t edge, size_t bins, uint64_t rows)
{
    const uint64_t place = (uint64_t)round((double)edge * ((double)rows / (double)bins));
    return place < 1 ? 0 : place > rows || edge == bins ? rows - 1 : place - 1;
}

/* Returns the rank's index in the plan. Ranks arrive in order, but the last two may recur. */
static size_t add_rank(struct gp_rank_plan *plan, gp_rank rank)
{
    if (plan->rank_count == 0 || rank > plan->ranks[plan->rank_count - 1]) {
        plan->ranks[plan->rank_count++] = rank;
    }
    return plan->rank_count - (rank == plan->ranks[plan->rank_count - 1] ? 1 : 2);
}

static struct gp_interpolation plan_edge(struct gp_rank_plan *plan,
                                         const struct gp_quantile_query *query, size_t edge)
{
    const size_t bins = query->count;
    const gp_rank rank = query->by_weight
                             ? rank_by_weight((double)edge / (double)bins, edge == bins, plan->mass)
                             : rank_of_edge(edge, bins, (uint64_t)plan->mass);
    return (struct gp_interpolation){add_rank(plan, rank), .position.is_whole = true};
}

static struct gp_interpolation plan_quantile(struct gp_rank_plan *plan,
                                             const struct gp_quantile_query *query,
                                             const struct gp_probability *probability)
{
    if (query->by_weight) {
        const gp_rank rank =
            rank_by_weight(probability->value, probability->limbs[0] == GP_LIMB_BASE, plan->mass);
        return (struct gp_interpolation){add_rank(plan, rank), .position.is_whole = true};
    }
    const uint64_t count = (uint64_t)plan->mass;
    struct gp_mixed_number position = position_by_type(query->type, probability, count);
    if (position.whole < 1 || position.whole >= count) {
        position = (struct gp_mixed_number){position.whole < 1 ? 1 : count, true, 0, 0};
    }
    const struct gp_interpolation interpolation = {add_rank(plan, position.whole - 1),
                                                   .position = position};
    if (!position.is_whole) {
        add_rank(plan, position.whole);
    }
    return interpolation;
}

static int compare_ranks(const void *left, const void *right)
{
    return (*(const gp_rank *)left > *(const gp_rank *)right) -
           (*(const gp_rank *)left < *(const gp_rank *)right);
}

static void replace_rank_by_index(const struct gp_rank_plan *plan, size_t *place)
{
    const gp_rank rank = *place;
    if (*place != GP_OPEN_END) {
        const gp_rank *found =
            bsearch(&rank, plan->ranks, plan->rank_count, sizeof rank, compare_ranks);
        *place = (size_t)(found - plan->ranks);
    }
}

/* The ends fall among the quantiles' ranks, so every index holds a rank until all are sorted. */
static void plan_intervals(struct gp_rank_plan *plan, const struct gp_quantile_query *query)
{
    const uint64_t count = (uint64_t)plan->mass;
    const double alpha = (double)(GP_LIMB_BASE - query->level) / (2 * GP_LIMB_BASE);
    size_t listed = plan->rank_count;
    for (size_t index = 0; index < query->count; index++) {
        struct gp_interpolation *answer = &plan->interpolations[index];
        const struct gp_interval_depths depths =
            gp_interval_depths(count, &query->probabilities[index], alpha);
        answer->low = (size_t)plan->ranks[answer->low];
        answer->ends[0] = depths.low ? depths.low - 1 : GP_OPEN_END;
        answer->ends[1] = depths.high ? count - depths.high : GP_OPEN_END;
        for (int end = 0; end < 2; end++) {
            plan->ranks[listed] = answer->ends[end];
            listed += answer->ends[end] != GP_OPEN_END;
        }
    }
    qsort(plan->ranks, listed, sizeof *plan->ranks, compare_ranks);
    plan->rank_count = 0;
    for (size_t index = 0; index < listed; index++) {
        add_rank(plan, plan->ranks[index]);
    }
    for (size_t index = 0; index < query->count; index++) {
        replace_rank_by_index(plan, &plan->interpolations[index].low);
        replace_rank_by_index(plan, &plan->interpolations[index].ends[0]);
        replace_rank_by_index(plan, &plan->interpolations[index].ends[1]);
    }
}

int gp_rank_plan_make(struct gp_rank_plan *plan, const struct gp_quantile_query *query,
                      gp_rank mass)
{
    if (mass == plan->mass) {
        return GP_OK;
    }
    if (!plan->interpolations) {
        const size_t most = (query->level ? 4 : 2) * query->count;
        GP_TRY(GP_ALLOCATE(plan->ranks, most));
        GP_TRY(GP_ALLOCATE(plan->values, most));
        GP_TRY(GP_ALLOCATE(plan->interpolations, query->count));
    }
    plan->mass = mass;
    plan->rank_count = 0;
    for (size_t index = 0; index < query->count; index++) {
        if (query->probabilities) {
            const struct gp_probability *probability = query->ascending[index];
            plan->interpolations[probability - query->probabilities] =
                plan_quantile(plan, query, probability);
        } else {
            plan->interpolations[index] = plan_edge(plan, query, index + 1);
        }
    }
    if (query->probabilities && query->level) {
        plan_intervals(plan, query);
    }
    return GP_OK;
}

/* (low complement + high fraction) / (complement + fraction), in compensated arithmetic, so that
 * the result is almost always correctly rounded. */
static double weighted_mean(double low, double high, double complement, double fraction)
{
    const double left = low * complement;
    const double right = high * fraction;
    const double sum = left + right;
    const double right_as_added = sum - left;
    const double error = (left - (sum - right_as_added)) + (right - right_as_added) +
                         (fma(low, complement, -left) + fma(high, fraction, -right));
    const double total = complement + fraction;
    const double mean = sum / total;
    return mean + (fma(-mean, total, sum) + error) / total;
}

static double interpolate(double low, double high, struct gp_mixed_number position)
{
    if (low == high || isinf(low) || isinf(high)) {
        return low == high ? low : low == -INFINITY && high == INFINITY ? NAN : low + high;
    }
    const double largest = fmax(-low, high);
    const double scale = largest > 0x1p900 ? 0x1p-64 : largest < 0x1p-800 ? 0x1p200 : 1;
    const double mean =
        weighted_mean(low * scale, high * scale, position.complement, position.fraction) / scale;
    return (mean < low ? low : mean > high ? high : mean) + 0.0;
}

double gp_rank_plan_quantile(const struct gp_rank_plan *plan, size_t index)
{
    const struct gp_interpolation *interpolation = &plan->interpolations[index];
    const double *values = &plan->values[interpolation->low];
    return interpolation->position.is_whole
               ? values[0]
               : interpolate(values[0], values[1], interpolation->position);
}

double gp_rank_plan_end(const struct gp_rank_plan *plan, size_t index, bool is_high)
{
    const size_t end = plan->interpolations[index].ends[is_high];
    return end != GP_OPEN_END ? plan->values[end] : is_high ? INFINITY : -INFINITY;
}

void gp_rank_plan_free(struct gp_rank_plan *plan)
{
    free(plan->ranks);
    free(plan->values);
    free(plan->interpolations);
    *plan = (struct gp_rank_plan){0};
}
