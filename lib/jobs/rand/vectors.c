/* Prepares the components of sphere, dirichlet and multinomial from their parameters. */
#include "kernels/rand/continuous.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/jobs/rand/distribution.h"

int gp_sphere_build(struct gp_distribution *distribution, const struct gp_input_options *input)
{
    (void)input;
    distribution->size = (size_t)distribution->parameters.items[0].integer;
    distribution->vector.size = (uint32_t)distribution->size;
    return GP_OK;
}

/* Makes a component for each number of the list, and leaves the number in its `given`. */
static int parse_list(struct gp_distribution *distribution, const char *what, double lowest,
                      union gp_component_params **components)
{
    size_t size = 1;
    for (const char *comma = distribution->text; (comma = strchr(comma, ',')); comma++) {
        size++;
    }
    if (size > GP_MAX_VECTOR_SIZE) {
        return GP_FAIL_USAGE("%s takes at most %d components", distribution->name,
                             GP_MAX_VECTOR_SIZE);
    }
    GP_TRY(GP_ALLOCATE(*components, size));
    distribution->size = size;
    distribution->vector =
        (struct gp_vector_params){.components = *components, .size = (uint32_t)size};
    const char *item = distribution->text;
    for (size_t index = 0; index < size; index++) {
        const size_t length = strcspn(item, ",");
        double *value = &(*components)[index].given;
        if (gp_parse_real(item, length, '.', value) != GP_PARSED_NUMBER || *value < lowest ||
            *value > 1e300) {
            return GP_FAIL_USAGE("%s: each %s must be a number from %g to 1e300, not %s",
                                 distribution->name, what, lowest, gp_quote(item, length).text);
        }
        item += length + 1;
    }
    return GP_OK;
}

int gp_dirichlet_build(struct gp_distribution *distribution, const struct gp_input_options *input)
{
    (void)input;
    union gp_component_params *components = NULL;
    GP_TRY(parse_list(distribution, "shape", 1e-300, &components));
    for (size_t index = 0; index < distribution->size; index++) {
        distribution->vector.has_small_shape |= components[index].given < 1;
        components[index].gamma = gp_gamma_params_for(components[index].given);
    }
    return GP_OK;
}

/* The later classes are summed from the end, so that a small share is never a difference. */
int gp_multinomial_build(struct gp_distribution *distribution, const struct gp_input_options *input)
{
    (void)input;
    union gp_component_params *components = NULL;
    GP_TRY(parse_list(distribution, "probability", 0, &components));
    double later = 0;
    for (size_t index = distribution->size; index-- > 0;) {
        const double own = components[index].given;
        const double rarer = own > 0 ? fmin(own, later) / (own + later) : 0;
        struct gp_class_params *share = &components[index].share;
        share->probability = rarer;
        share->odds = rarer / (1 - rarer);
        share->log_complement = gp_log1p(-rarer);
        share->counts_others = own > later;
        later += own;
    }
    return later > 0 ? GP_OK : GP_FAIL_USAGE("multinomial needs a probability above 0");
}
