#include "lib/jobs/hmm/model/model.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"

int gp_hmm_model_add_block(struct gp_hmm_model *model, const struct gp_hmm_family *family,
                           size_t size, size_t components)
{
    if (model->block_count == GP_HMM_MAX_BLOCKS) {
        return GP_FAIL("a model may have %d blocks of emissions", GP_HMM_MAX_BLOCKS);
    }
    GP_TRY(GP_RESERVE(model->blocks, model->block_capacity, model->block_count + 1));
    model->blocks[model->block_count++] =
        (struct gp_hmm_block){.family = family, .size = size, .components = components};
    return GP_OK;
}

/* One item of --emission: KIND, or mixture:K. */
static int add_kind(struct gp_hmm_model *model, const char *item, size_t length)
{
    const size_t name_length = strcspn(item, ":,");
    const struct gp_hmm_family *family = NULL;
    uint64_t components = 1;
    GP_TRY(gp_hmm_family_find(item, name_length, &family));
    if (!family->has_components && name_length < length) {
        return GP_FAIL("%s takes no number after it", family->name);
    }
    if (family->has_components &&
        (name_length == length ||
         !gp_parse_count(item + name_length + 1, length - name_length - 1, &components) ||
         components < 1 || components > GP_HMM_MAX_COMPONENTS)) {
        return GP_FAIL("give %s:K, with K from 1 to %d components", family->name,
                       GP_HMM_MAX_COMPONENTS);
    }
    struct gp_hmm_block *last = model->block_count ? &model->blocks[model->block_count - 1] : NULL;
    if (last && last->family == family && !family->has_components &&
        family->id != GP_HMM_CATEGORICAL) {
        last->size++;
        return gp_hmm_block_check_size(last, 1);
    }
    return gp_hmm_model_add_block(model, family, family->id != GP_HMM_CATEGORICAL, components);
}

int gp_hmm_model_add_kinds(struct gp_hmm_model *model, const char *list, size_t columns)
{
    for (const char *item = list;; item++) {
        const size_t length = strcspn(item, ",");
        GP_TRY(add_kind(model, item, length));
        item += length;
        if (!*item) {
            break;
        }
    }
    if (strchr(list, ',')) {
        return GP_OK;
    }
    model->blocks->size = 0;
    while (model->blocks->family->id == GP_HMM_CATEGORICAL && model->block_count < columns) {
        GP_TRY(add_kind(model, list, strlen(list)));
    }
    return GP_OK;
}

int gp_hmm_block_check_size(const struct gp_hmm_block *block, size_t states)
{
    const struct gp_hmm_family *family = block->family;
    if (family->max_size && block->size > family->max_size) {
        return GP_FAIL("%s takes at most %zu columns, not %zu", family->name, family->max_size,
                       block->size);
    }
    for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS; index++) {
        const size_t count = states * gp_hmm_block_length(block, index);
        if (count > GP_HMM_MAX_EMISSIONS) {
            return GP_FAIL("%s would have %zu numbers; the limit is %d",
                           family->parameters[index].keyword, count, GP_HMM_MAX_EMISSIONS);
        }
    }
    return GP_OK;
}

static int allocate_block(struct gp_hmm_block *block, size_t states)
{
    GP_TRY(gp_hmm_block_check_size(block, states));
    for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS; index++) {
        const size_t count = states * gp_hmm_block_length(block, index);
        GP_TRY(count ? GP_ALLOCATE(block->parameters[index], count) : GP_OK);
    }
    return GP_OK;
}

static void free_block(struct gp_hmm_block *block)
{
    for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS; index++) {
        free(block->parameters[index]);
    }
    gp_keys_free(&block->alphabet);
    free(block->origins);
    free(block->levels);
    free(block->level_starts);
}

int gp_hmm_model_allocate(struct gp_hmm_model *model)
{
    for (size_t at = 0; at < model->block_count; at++) {
        GP_TRY(allocate_block(&model->blocks[at], model->states));
    }
    GP_TRY(GP_ALLOCATE(model->transitions, model->states * model->states));
    return GP_ALLOCATE(model->initial, model->states);
}

int gp_hmm_model_clone(struct gp_hmm_model *clone, const struct gp_hmm_model *model)
{
    *clone = (struct gp_hmm_model){.states = model->states};
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        GP_TRY(gp_hmm_model_add_block(clone, block->family, block->size, block->components));
    }
    GP_TRY(gp_hmm_model_allocate(clone));
    gp_hmm_model_copy(clone, model);
    return GP_OK;
}

void gp_hmm_model_free(struct gp_hmm_model *model)
{
    for (size_t at = 0; at < model->block_count; at++) {
        free_block(&model->blocks[at]);
    }
    free(model->blocks);
    free(model->transitions);
    free(model->initial);
    gp_keys_free(&model->names);
    gp_keys_free(&model->groups);
    free(model->group_of);
    *model = (struct gp_hmm_model){0};
}

void gp_hmm_model_copy(struct gp_hmm_model *to, const struct gp_hmm_model *from)
{
    const size_t row_bytes = from->states * sizeof(double);
    memcpy(to->transitions, from->transitions, row_bytes * from->states);
    memcpy(to->initial, from->initial, row_bytes);
    for (size_t at = 0; at < from->block_count; at++) {
        const struct gp_hmm_block *block = &from->blocks[at];
        for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS && block->parameters[index]; index++) {
            memcpy(to->blocks[at].parameters[index], block->parameters[index],
                   row_bytes * gp_hmm_block_length(block, index));
        }
    }
}

static void copy_columns(struct gp_hmm_block *to, size_t column, const struct gp_hmm_block *from,
                         size_t states)
{
    for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS && from->parameters[index]; index++) {
        for (size_t state = 0; state < states; state++) {
            memcpy(to->parameters[index] + state * to->size + column,
                   from->parameters[index] + state * from->size, from->size * sizeof(double));
        }
    }
}

int gp_hmm_model_join_blocks(struct gp_hmm_model *model)
{
    const struct gp_hmm_family *family = model->block_count > 1 ? model->blocks->family : NULL;
    for (size_t at = 1; at < model->block_count; at++) {
        family = model->blocks[at].family == family ? family : NULL;
    }
    if (!family || family->is_joint || !gp_hmm_has_short_form(family)) {
        return GP_OK;
    }
    const size_t count = model->block_count;
    GP_TRY(gp_hmm_model_add_block(model, family, gp_hmm_model_width(model), 1));
    GP_TRY(allocate_block(&model->blocks[count], model->states));
    for (size_t at = 0, column = 0; at < count; column += model->blocks[at++].size) {
        copy_columns(&model->blocks[count], column, &model->blocks[at], model->states);
        free_block(&model->blocks[at]);
    }
    model->blocks[0] = model->blocks[count];
    model->block_count = 1;
    return GP_OK;
}

size_t gp_hmm_model_width(const struct gp_hmm_model *model)
{
    size_t width = 0;
    for (size_t at = 0; at < model->block_count; at++) {
        width += gp_hmm_block_width(&model->blocks[at]);
    }
    return model->block_count ? width : model->states;
}

bool gp_hmm_model_has(const struct gp_hmm_model *model, enum gp_hmm_family_id id)
{
    for (size_t at = 0; at < model->block_count; at++) {
        if (model->blocks[at].family->id == id) {
            return true;
        }
    }
    return false;
}

bool gp_hmm_model_has_variance(const struct gp_hmm_model *model)
{
    bool has_variance = false;
    for (size_t at = 0; at < model->block_count; at++) {
        has_variance |= model->blocks[at].family->has_variance;
    }
    return has_variance;
}

double gp_hmm_normalize(double *row, size_t length)
{
    double sum = 0;
    for (size_t index = 0; index < length; index++) {
        sum += row[index];
    }
    for (size_t index = 0; index < length && sum > 0; index++) {
        row[index] /= sum;
    }
    return sum;
}

/* A name with a blank or punctuation of the file's own is quoted, and its quotes are doubled. */
static void write_names(struct gp_text_writer *writer, const char *heading,
                        const struct gp_keys *names, const size_t *order, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const char *name = gp_keys_text(names, order ? order[index] : index);
        const char *quote = strpbrk(name, " \t\"#:=") ? "\"" : "";
        gp_text_writer_print(writer, "%s %s", index == 0 ? heading : "", quote);
        for (; *name; name++) {
            gp_text_writer_print(writer, *name == '"' ? "\"%c" : "%c", *name);
        }
        gp_text_writer_print(writer, "%s%s", quote, index + 1 == count ? "\n" : "");
    }
}

static void write_matrix(struct gp_text_writer *writer, const char *heading, const double *values,
                         size_t rows, size_t columns)
{
    gp_text_writer_print(writer, "%s\n", heading);
    gp_text_writer_matrix(writer, values, rows, columns, 0);
}

static void write_parameter(struct gp_text_writer *writer, const struct gp_hmm_block *block,
                            size_t index, size_t states)
{
    const struct gp_hmm_parameter *parameter = &block->family->parameters[index];
    const bool is_weight = parameter->extent == GP_HMM_BY_COMPONENT;
    const size_t rows = is_weight                             ? 1
                        : parameter->extent == GP_HMM_BY_PAIR ? block->size
                                                              : block->components;
    write_matrix(writer, parameter->keyword, block->parameters[index], states * rows,
                 is_weight ? block->components : block->size);
}

/* A mixture's weights are its last parameter, but are written first. */
static void write_parameters(struct gp_text_writer *writer, const struct gp_hmm_block *block,
                             size_t states)
{
    const size_t first = block->family->has_components ? GP_HMM_MAX_PARAMETERS - 1 : 0;
    for (size_t turn = 0; turn < GP_HMM_MAX_PARAMETERS; turn++) {
        const size_t index = (first + turn) % GP_HMM_MAX_PARAMETERS;
        if (block->parameters[index]) {
            write_parameter(writer, block, index, states);
        }
    }
}

static void write_alphabet(struct gp_text_writer *writer, const struct gp_hmm_block *block)
{
    write_names(writer, "alphabet:", &block->alphabet, NULL, block->alphabet.count);
}

static void write_heading(struct gp_text_writer *writer, const struct gp_hmm_block *block)
{
    gp_text_writer_print(writer, "emit: %s %zu", block->family->name, block->size);
    gp_text_writer_print(writer, block->family->has_components ? " %zu\n" : "\n",
                         block->components);
    write_alphabet(writer, block);
}

/* A lone categorical, Gaussian or Poisson block takes the short form, with M= or D=. */
void gp_hmm_model_write(const struct gp_hmm_model *model, struct gp_text_writer *writer)
{
    const size_t states = model->states;
    const bool is_short = model->block_count == 1 && gp_hmm_has_short_form(model->blocks->family);
    if (is_short) {
        gp_text_writer_print(writer, "%c= %zu\n", gp_hmm_symbol_block(model) ? 'M' : 'D',
                             model->blocks->size);
    }
    gp_text_writer_print(writer, "N= %zu\n", states);
    if (is_short) {
        write_alphabet(writer, model->blocks);
    }
    write_names(writer, "states:", &model->names, NULL, model->names.count);
    write_names(writer, "groups:", &model->groups, model->group_of, model->group_of ? states : 0);
    write_matrix(writer, "A:", model->transitions, states, states);
    for (size_t at = 0; at < model->block_count; at++) {
        if (!is_short) {
            write_heading(writer, &model->blocks[at]);
        }
        write_parameters(writer, &model->blocks[at], states);
    }
    write_matrix(writer, "pi:", model->initial, 1, states);
}
