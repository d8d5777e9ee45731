#include "lib/likelihood/jacobian.h"

#include "lib/base/memory.h"
#include "lib/likelihood/evaluate.h"
#include "lib/likelihood/interpolation.h"

/* The dense part of a matrix then takes 400 MB, and minutes to invert. */
enum { MAX_BORDER = 10000 };

/* The pattern: which parameters act on which bins. */

static int compare_indices(const void *one, const void *other)
{
    const uint32_t first = *(const uint32_t *)one;
    const uint32_t second = *(const uint32_t *)other;
    return (first > second) - (first < second);
}

static uint32_t parameter_in_bin(const struct gp_modifier *modifier, uint32_t bin)
{
    return modifier->parameter + (modifier->kind == GP_BIN_FACTOR ? bin : 0);
}

/* Gives each row room for all the modifiers of its bin. */
static int allocate_rows(struct gp_jacobian *jacobian)
{
    const struct gp_likelihood *model = jacobian->model;
    GP_TRY(GP_ALLOCATE(jacobian->rows, model->bins));
    size_t total = 0;
    for (size_t index = 0; index < model->sample_count; index++) {
        const struct gp_sample *sample = &model->samples[index];
        for (uint32_t bin = 0; bin < sample->bins; bin++) {
            jacobian->rows[sample->first_bin + bin].count += sample->modifier_count;
            total += sample->modifier_count;
        }
    }
    GP_TRY(GP_ALLOCATE(jacobian->indices, total));
    GP_TRY(GP_ALLOCATE(jacobian->slopes, total));
    size_t start = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const size_t room = jacobian->rows[bin].count;
        jacobian->rows[bin] =
            (struct gp_sparse_vector){jacobian->indices + start, jacobian->slopes + start, 0};
        start += room;
    }
    return GP_OK;
}

static uint32_t *row_indices(const struct gp_jacobian *jacobian, uint32_t bin)
{
    return jacobian->indices + (jacobian->rows[bin].indices - jacobian->indices);
}

/* Fills the rows with the parameters of their modifiers, some of them many times. */
static void list_parameters(struct gp_jacobian *jacobian)
{
    const struct gp_likelihood *model = jacobian->model;
    for (size_t index = 0; index < model->sample_count; index++) {
        const struct gp_sample *sample = &model->samples[index];
        const struct gp_modifier *modifiers = model->modifiers + sample->first_modifier;
        for (uint32_t bin = 0; bin < sample->bins; bin++) {
            uint32_t *indices = row_indices(jacobian, sample->first_bin + bin);
            size_t *count = &jacobian->rows[sample->first_bin + bin].count;
            for (size_t place = 0; place < sample->modifier_count; place++) {
                indices[(*count)++] = parameter_in_bin(&modifiers[place], bin);
            }
        }
    }
}

struct usage {
    uint32_t bins;
    uint32_t last_bin;
};

static void drop_repeats(struct gp_jacobian *jacobian, struct usage *usages)
{
    for (uint32_t bin = 0; bin < jacobian->model->bins; bin++) {
        uint32_t *indices = row_indices(jacobian, bin);
        size_t kept = 0;
        for (size_t place = 0; place < jacobian->rows[bin].count; place++) {
            struct usage *usage = &usages[indices[place]];
            if (usage->bins == 0 || usage->last_bin != bin) {
                *usage = (struct usage){usage->bins + 1, bin};
                indices[kept++] = indices[place];
            }
        }
        jacobian->rows[bin].count = kept;
    }
}

/* A joint constraint couples a parameter to those of other bins. */
static bool is_in_block(const struct gp_likelihood *model, const struct usage *usages,
                        uint32_t parameter)
{
    return usages[parameter].bins == 1 &&
           model->parameters[parameter].constraint.kind != GP_JOINT_CONSTRAINT;
}

static void number_variables(struct gp_jacobian *jacobian, const struct usage *usages)
{
    uint32_t next = 0;
    for (uint32_t bin = 0; bin < jacobian->model->bins; bin++) {
        const struct gp_sparse_vector row = jacobian->rows[bin];
        for (size_t place = 0; place < row.count; place++) {
            if (is_in_block(jacobian->model, usages, row.indices[place])) {
                jacobian->variables[row.indices[place]] = next++;
            }
        }
    }
    jacobian->border = next;
    for (uint32_t parameter = 0; parameter < jacobian->size; parameter++) {
        if (!is_in_block(jacobian->model, usages, parameter)) {
            jacobian->variables[parameter] = next++;
        }
    }
}

static int find_pattern(struct gp_jacobian *jacobian)
{
    struct usage *usages = NULL;
    GP_TRY(allocate_rows(jacobian));
    GP_TRY(GP_ALLOCATE(jacobian->variables, jacobian->size));
    GP_TRY(GP_ALLOCATE(usages, jacobian->size));
    list_parameters(jacobian);
    drop_repeats(jacobian, usages);
    number_variables(jacobian, usages);
    free(usages);
    for (uint32_t bin = 0; bin < jacobian->model->bins; bin++) {
        uint32_t *indices = row_indices(jacobian, bin);
        for (size_t place = 0; place < jacobian->rows[bin].count; place++) {
            indices[place] = jacobian->variables[indices[place]];
        }
        qsort(indices, jacobian->rows[bin].count, sizeof *indices, compare_indices);
    }
    return GP_OK;
}

/* The derivatives. A sample's count in a bin is the product of three parts: the factors common to
 * all its bins, the bin's own factors, and the nominal count plus the shifts. Nothing is divided by
 * a factor, since one may be 0. */

struct term {
    uint32_t variable;
    struct gp_effect effect;
    double slope; /* of the whole part, through this term */
    double after; /* in a product: of the terms that follow */
};

struct part {
    struct term *terms;
    size_t count;
    double value;
};

struct sample_parts {
    struct part common;
    struct part own;
    struct part shifted;
    struct part shift_sums; /* `shifted`, with slopes that are weighted sums over the bins */
};

static int allocate_parts(struct sample_parts *parts, const struct gp_likelihood *model)
{
    size_t longest = 0;
    for (size_t index = 0; index < model->sample_count; index++) {
        const size_t count = model->samples[index].modifier_count;
        longest = count > longest ? count : longest;
    }
    GP_TRY(GP_ALLOCATE(parts->common.terms, 4 * longest));
    parts->own.terms = parts->common.terms + longest;
    parts->shifted.terms = parts->own.terms + longest;
    parts->shift_sums.terms = parts->shifted.terms + longest;
    return GP_OK;
}

static void append_term(struct part *part, uint32_t variable, struct gp_effect effect)
{
    part->terms[part->count++] = (struct term){variable, effect, .slope = effect.slope};
}

static void multiply_terms(struct part *product)
{
    double after = 1;
    for (size_t index = product->count; index-- > 0;) {
        product->terms[index].after = after;
        after *= product->terms[index].effect.value;
    }
    product->value = 1;
    for (size_t index = 0; index < product->count; index++) {
        struct term *term = &product->terms[index];
        term->slope = product->value * term->effect.slope * term->after;
        product->value *= term->effect.value;
    }
}

static void evaluate_sample(const struct gp_jacobian *jacobian, const struct gp_sample *sample,
                            struct sample_parts *parts)
{
    const struct gp_modifier *modifiers = jacobian->model->modifiers + sample->first_modifier;
    parts->common.count = 0;
    parts->shift_sums.count = 0;
    for (size_t index = 0; index < sample->modifier_count; index++) {
        const struct gp_modifier *modifier = &modifiers[index];
        const uint32_t variable = jacobian->variables[modifier->parameter];
        const double x = jacobian->values[modifier->parameter];
        if (modifier->kind == GP_HISTOSYS) {
            append_term(&parts->shift_sums, variable, (struct gp_effect){0});
        } else if (modifier->kind != GP_BIN_FACTOR) {
            append_term(&parts->common, variable, gp_modifier_factor(modifier, x));
        }
    }
    multiply_terms(&parts->common);
}

static void evaluate_bin(const struct gp_jacobian *jacobian, const struct gp_sample *sample,
                         uint32_t bin, struct sample_parts *parts)
{
    const struct gp_likelihood *model = jacobian->model;
    parts->own.count = 0;
    parts->shifted.count = 0;
    parts->shifted.value = model->counts[sample->nominal + bin];
    for (size_t index = 0; index < sample->modifier_count; index++) {
        const struct gp_modifier *modifier = &model->modifiers[sample->first_modifier + index];
        const uint32_t parameter = parameter_in_bin(modifier, bin);
        const uint32_t variable = jacobian->variables[parameter];
        const double x = jacobian->values[parameter];
        if (modifier->kind == GP_HISTOSYS) {
            const struct gp_effect shift = gp_modifier_shift(model, sample, modifier, bin, x);
            append_term(&parts->shifted, variable, shift);
            parts->shifted.value += shift.value;
        } else if (modifier->kind == GP_BIN_FACTOR) {
            append_term(&parts->own, variable, gp_modifier_factor(modifier, x));
        }
    }
    multiply_terms(&parts->own);
}

static void add_slopes(struct gp_sparse_vector row, const struct part *part, double weight)
{
    for (size_t index = 0; index < part->count; index++) {
        *gp_sparse_entry(row, part->terms[index].variable) += weight * part->terms[index].slope;
    }
}

int gp_jacobian_compute(struct gp_jacobian *jacobian, const struct gp_likelihood *model,
                        const double *values)
{
    *jacobian = (struct gp_jacobian){model, values, .size = (uint32_t)model->parameter_names.count};
    struct sample_parts parts = {0};
    GP_TRY(find_pattern(jacobian));
    GP_TRY(GP_ALLOCATE(jacobian->expected, model->bins));
    GP_TRY(allocate_parts(&parts, model));
    gp_likelihood_expected(model, values, jacobian->expected);
    for (size_t index = 0; index < model->sample_count; index++) {
        const struct gp_sample *sample = &model->samples[index];
        evaluate_sample(jacobian, sample, &parts);
        for (uint32_t bin = 0; bin < sample->bins; bin++) {
            const struct gp_sparse_vector row = jacobian->rows[sample->first_bin + bin];
            evaluate_bin(jacobian, sample, bin, &parts);
            add_slopes(row, &parts.common, parts.own.value * parts.shifted.value);
            add_slopes(row, &parts.own, parts.common.value * parts.shifted.value);
            add_slopes(row, &parts.shifted, parts.common.value * parts.own.value);
        }
    }
    free(parts.common.terms);
    return GP_OK;
}

void gp_jacobian_free(struct gp_jacobian *jacobian)
{
    free(jacobian->variables);
    free(jacobian->expected);
    free(jacobian->rows);
    free(jacobian->indices);
    free(jacobian->slopes);
    *jacobian = (struct gp_jacobian){0};
}

int gp_jacobian_create_matrix(const struct gp_jacobian *jacobian, struct gp_arrowhead *matrix)
{
    if (jacobian->size - jacobian->border > MAX_BORDER) {
        return GP_FAIL("errors need a model with at most %d parameters that act on several bins",
                       MAX_BORDER);
    }
    return gp_arrowhead_create(matrix, jacobian->size, jacobian->border, jacobian->rows,
                               jacobian->model->bins);
}

/* The mixed derivative by two terms. It counts twice if one parameter is behind both. */
static void add_mixed(struct gp_arrowhead *matrix, const struct term *one, const struct term *other,
                      double derivative)
{
    const double copies = one->variable == other->variable ? 2 : 1;
    *gp_arrowhead_entry(matrix, one->variable, other->variable) += copies * derivative;
}

static void add_between_parts(struct gp_arrowhead *matrix, const struct part *one,
                              const struct part *other, double weight)
{
    for (const struct term *first = one->terms; first < one->terms + one->count; first++) {
        for (const struct term *second = other->terms; second < other->terms + other->count;
             second++) {
            add_mixed(matrix, first, second, weight * first->slope * second->slope);
        }
    }
}

static void add_within_product(struct gp_arrowhead *matrix, const struct part *product,
                               double weight)
{
    const struct term *end = product->terms + product->count;
    double before = weight;
    for (const struct term *first = product->terms; first < end; first++) {
        *gp_arrowhead_entry(matrix, first->variable, first->variable) +=
            before * first->effect.curvature * first->after;
        double up_to_second = before * first->effect.slope;
        for (const struct term *second = first + 1; second < end; second++) {
            add_mixed(matrix, first, second, up_to_second * second->effect.slope * second->after);
            up_to_second *= second->effect.value;
        }
        before *= first->effect.value;
    }
}

/* Pairs of a common factor and another, or a shift, are added once for all the sample's bins. */
static void add_sample_curvature(const struct gp_jacobian *jacobian, const struct gp_sample *sample,
                                 const double *weights, struct sample_parts *parts,
                                 struct gp_arrowhead *matrix)
{
    double common_weight = 0;
    evaluate_sample(jacobian, sample, parts);
    for (uint32_t bin = 0; bin < sample->bins; bin++) {
        const double weight = weights[sample->first_bin + bin];
        evaluate_bin(jacobian, sample, bin, parts);
        add_within_product(matrix, &parts->own,
                           weight * parts->common.value * parts->shifted.value);
        add_between_parts(matrix, &parts->own, &parts->common, weight * parts->shifted.value);
        add_between_parts(matrix, &parts->own, &parts->shifted, weight * parts->common.value);
        for (size_t index = 0; index < parts->shifted.count; index++) {
            const struct term *shift = &parts->shifted.terms[index];
            *gp_arrowhead_entry(matrix, shift->variable, shift->variable) +=
                weight * parts->common.value * parts->own.value * shift->effect.curvature;
            parts->shift_sums.terms[index].slope += weight * parts->own.value * shift->slope;
        }
        common_weight += weight * parts->own.value * parts->shifted.value;
    }
    add_between_parts(matrix, &parts->shift_sums, &parts->common, 1);
    add_within_product(matrix, &parts->common, common_weight);
}

int gp_jacobian_add_curvature(const struct gp_jacobian *jacobian, const double *weights,
                              struct gp_arrowhead *matrix)
{
    const struct gp_likelihood *model = jacobian->model;
    struct sample_parts parts = {0};
    GP_TRY(allocate_parts(&parts, model));
    for (size_t index = 0; index < model->sample_count; index++) {
        add_sample_curvature(jacobian, &model->samples[index], weights, &parts, matrix);
    }
    free(parts.common.terms);
    return GP_OK;
}
