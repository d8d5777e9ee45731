/* HistFactory's seven modifiers, and the parameters that they introduce and share by name. */
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/likelihood/read/parameters.h"
#include "lib/likelihood/read/workspace_reader.h"

#include <math.h>
#include <string.h>

#define TYPE_NAMES "histosys|normsys|normfactor|lumi|shapefactor|shapesys|staterror"
enum type { HISTOSYS, NORMSYS, NORMFACTOR, LUMI, SHAPEFACTOR, SHAPESYS, STATERROR };

/* The modifier that is being read. */
struct modifier {
    const struct gp_json *node;
    struct gp_json data;
    const char *name;
    enum type type;
    struct gp_parameter_set *set;
    uint32_t bins;
    size_t nominal; /* the sample's place in the model's counts */
};

static struct gp_model_parameter default_parameter(enum type type)
{
    if (type == HISTOSYS || type == NORMSYS) {
        return gp_standard_normal_parameter(5);
    }
    if (type == LUMI) {
        /* The measurement must give the centre and the width. */
        return (struct gp_model_parameter){
            .start = NAN,
            .high = INFINITY,
            .constraint = {GP_NORMAL_CONSTRAINT, .auxiliary = NAN, .sigma = NAN}};
    }
    return (struct gp_model_parameter){.start = 1, .high = 10};
}

/* Adds the set's one parameter, or one for each bin of the current channel. */
static int add_parameters(struct gp_workspace_reader *reader, const struct modifier *modifier)
{
    struct gp_likelihood *model = reader->model;
    struct gp_parameter_set *set = modifier->set;
    const struct gp_model_parameter parameter = default_parameter(modifier->type);
    set->first = (uint32_t)model->parameter_names.count;
    set->last_channel = model->channel_names.count - 1;
    if (!set->is_per_bin) {
        set->size = 1;
        return gp_likelihood_add_parameter(model, modifier->name, parameter);
    }
    GP_TRY(GP_RESERVE(reader->sums, reader->sum_capacity, (size_t)set->first + modifier->bins));
    for (uint32_t bin = 0; bin < modifier->bins; bin++) {
        reader->sums[set->first + bin] = (struct gp_staterror_sum){0};
        GP_TRY(gp_add_indexed_parameter(model, modifier->name, set->size++, parameter));
    }
    return GP_OK;
}

/* For a name that has been used before. */
static int share_parameters(struct gp_workspace_reader *reader, const struct modifier *modifier)
{
    const struct gp_keys *channels = &reader->model->channel_names;
    const size_t channel = channels->count - 1;
    struct gp_parameter_set *set = modifier->set;
    if (set->type != (int)modifier->type && (set->type > NORMSYS || modifier->type > NORMSYS)) {
        return GP_FAIL("a modifier of another type has this name; only a normsys and a histosys "
                       "can share one");
    }
    if (set->types & 1U << modifier->type) {
        return GP_FAIL("the sample has this modifier twice");
    }
    if (modifier->type == SHAPESYS) {
        return GP_FAIL("a shapesys belongs to one sample, and another has this name");
    }
    if (modifier->type == SHAPEFACTOR && set->size != modifier->bins) {
        return GP_FAIL("the shapefactor has %u bin%s here, but %u in an earlier channel",
                       modifier->bins, gp_plural(modifier->bins), set->size);
    }
    if (modifier->type == STATERROR && set->last_channel != channel) {
        set->is_in_unsorted_channels |=
            strcmp(gp_keys_text(channels, set->last_channel), gp_keys_text(channels, channel)) > 0;
        return add_parameters(reader, modifier);
    }
    return GP_OK;
}

static int find_parameters(struct gp_workspace_reader *reader, struct modifier *modifier)
{
    const size_t known = reader->set_names.count;
    size_t index = 0;
    GP_TRY(GP_RESERVE(reader->sets, reader->set_capacity, known + 1));
    GP_TRY(gp_keys_add(&reader->set_names, modifier->name, strlen(modifier->name), &index));
    struct gp_parameter_set *set = &reader->sets[index];
    modifier->set = set;
    if (index == known) {
        *set = (struct gp_parameter_set){.type = (int)modifier->type,
                                         .is_per_bin = modifier->type >= SHAPEFACTOR};
    }
    if (set->last_sample != reader->model->sample_count) {
        set->last_sample = reader->model->sample_count;
        set->types = 0;
    }
    GP_TRY(index == known ? add_parameters(reader, modifier) : share_parameters(reader, modifier));
    set->types |= 1U << modifier->type;
    return GP_OK;
}

static int read_normsys_factor(const struct gp_json *data, const char *key, double *factor)
{
    const struct gp_json member = gp_json_member(data, key);
    GP_TRY(gp_json_expect(&member, JSON_REAL));
    *factor = json_real_value(member.value);
    return *factor > 0 ? GP_OK
                       : GP_JSON_FAIL(&member, "a normsys factor must be above 0, not %s",
                                      gp_show(*factor).text);
}

static int read_normsys(struct gp_workspace_reader *reader, const struct modifier *modifier)
{
    struct gp_modifier factor = {.kind = GP_NORMSYS, .parameter = modifier->set->first};
    GP_TRY(gp_json_expect_object(&modifier->data, "hi|lo"));
    GP_TRY(read_normsys_factor(&modifier->data, "lo", &factor.down));
    GP_TRY(read_normsys_factor(&modifier->data, "hi", &factor.up));
    return gp_json_locate(modifier->node, gp_likelihood_add_factor(reader->model, factor));
}

static int read_histosys(struct gp_workspace_reader *reader, const struct modifier *modifier)
{
    const struct gp_json lo_data = gp_json_member(&modifier->data, "lo_data");
    const struct gp_json hi_data = gp_json_member(&modifier->data, "hi_data");
    double *down = reader->numbers;
    double *up = down + modifier->bins;
    GP_TRY(gp_json_expect_object(&modifier->data, "hi_data|lo_data"));
    GP_TRY(gp_json_read_numbers(&lo_data, modifier->bins, down));
    GP_TRY(gp_json_read_numbers(&hi_data, modifier->bins, up));
    return gp_json_locate(modifier->node,
                          gp_likelihood_add_shift(reader->model, modifier->set->first, down, up));
}

/* Sets the constraints of a shapesys or a staterror. The latter's are set again by each sample that
 * adds to its sums. */
static int read_bin_errors(struct gp_workspace_reader *reader, const struct modifier *modifier)
{
    const double *nominal = reader->model->counts + modifier->nominal;
    const double *errors = reader->numbers;
    GP_TRY(gp_json_read_numbers(&modifier->data, modifier->bins, reader->numbers));
    for (uint32_t bin = 0; bin < modifier->bins; bin++) {
        struct gp_staterror_sum *sum = &reader->sums[modifier->set->first + bin];
        sum->nominal += nominal[bin];
        sum->variance += errors[bin] * errors[bin];
        reader->model->parameters[modifier->set->first + bin] =
            modifier->type == SHAPESYS ? gp_shapesys_parameter(nominal[bin], errors[bin])
                                       : gp_staterror_parameter(sum->nominal, sqrt(sum->variance));
    }
    return GP_OK;
}

/* The types whose factor is the parameter itself. */
static int read_plain_factor(struct gp_workspace_reader *reader, const struct modifier *modifier)
{
    const struct gp_modifier factor = {.kind =
                                           modifier->set->is_per_bin ? GP_BIN_FACTOR : GP_FACTOR,
                                       .parameter = modifier->set->first};
    if (modifier->type == SHAPESYS || modifier->type == STATERROR) {
        GP_TRY(read_bin_errors(reader, modifier));
    } else if (modifier->data.value) {
        GP_TRY(gp_json_expect(&modifier->data, JSON_NULL));
    }
    return gp_json_locate(modifier->node, gp_likelihood_add_factor(reader->model, factor));
}

int gp_workspace_read_modifier(struct gp_workspace_reader *reader, const struct gp_json *node)
{
    const struct gp_sample *sample = &reader->model->samples[reader->model->sample_count - 1];
    struct modifier modifier = {.node = node,
                                .data = gp_json_member(node, "data"),
                                .bins = sample->bins,
                                .nominal = sample->nominal};
    int type = 0;
    GP_TRY(gp_json_get_choice(node, "type", TYPE_NAMES, &type));
    GP_TRY(gp_json_expect_object(node, "name|type|data"));
    GP_TRY(gp_json_get_string(node, "name", &modifier.name));
    modifier.type = (enum type)type;
    GP_TRY(gp_json_locate(node, find_parameters(reader, &modifier)));
    if (type == HISTOSYS) {
        return read_histosys(reader, &modifier);
    }
    return type == NORMSYS ? read_normsys(reader, &modifier) : read_plain_factor(reader, &modifier);
}
