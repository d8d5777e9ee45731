/* The readers of the melt's field, restart and bias files. Each file is read and written again. */
#include "lib/jobs/melt/state.h"
#include "tests/readers/readers.h"

#include <string.h>

static void generate_fields(struct sample *sample, struct choices *choices)
{
    const size_t planes = 2 + (sample->rows < 1000 ? sample->rows / 8 : 500);
    gp_buffer_print(&sample->data, "30\t%zu\t16.5\t300\t0.25\t0\n", 1 + choose(choices, 29));
    gp_buffer_print(&sample->data, "%zu\t2\t2\t4.5\t3\t0.75\n", planes);
    gp_buffer_print(&sample->data, "%zu\t20\t10\t100\t1\n", 10 * choose(choices, 9));
    for (size_t index = 0; index < 2 * planes * 2 * 2; index++) {
        generate_number(&sample->data, choices, "\n");
    }
}

/* `prefix` starts each line. */
static void generate_bias_lines(struct gp_buffer *text, struct choices *choices, const char *prefix)
{
    const size_t nodes = 2 + choose(choices, 8);
    gp_buffer_print(text, "%s4\t6\t40\t5\t0\t%zu\t0.5\t10\t1\n", prefix, nodes);
    for (size_t node = 0; node < nodes; node++) {
        gp_buffer_print(text, "%s%g\t", prefix, 0.5 * (double)node);
        generate_number(text, choices, "\t");
        generate_number(text, choices, "\t");
        gp_buffer_print(text, "%zu.5\t%zu\n", node, choose(choices, 100));
    }
}

static void generate_bias(struct sample *sample, struct choices *choices)
{
    generate_bias_lines(&sample->data, choices, "");
}

static void generate_restart(struct sample *sample, struct choices *choices)
{
    struct gp_buffer *text = &sample->data;
    generate_fields(sample, choices);
    const size_t version = 1 + choose(choices, 2);
    gp_buffer_print(text, "#\tgptools-melt\t%zu\n#\tseed\t%zu\n", version,
                    choose(choices, 1 << 30));
    gp_buffer_print(text, "#\tdone\t%zu\t2\n#\tleft\t0\t8\n", choose(choices, 100));
    gp_buffer_print(text, "#\tevaluations\t77\n");
    if (version == 2) {
        gp_buffer_print(text, "#\tchain\tA%zuB7A2@0.75\n#\tchain\tB1@0.25\n",
                        1 + choose(choices, 99));
    }
    gp_buffer_print(text, "%s", one_in(choices, 2) ? "##\tfloat\t64\n" : "");
    if (one_in(choices, 2)) {
        gp_buffer_print(text, "#\tbias\t12345\n");
        generate_bias_lines(text, choices, "#\t");
    }
    gp_buffer_print(text, "#\tend\n");
}

static int read_state(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    (void)sample;
    struct gp_melt_state state = {0};
    int status = gp_melt_state_load(&state, path);
    if (status == GP_OK) {
        struct gp_text_writer writer;
        struct capture capture = start_capture();
        gp_text_writer_stdout(&writer);
        gp_melt_state_write(&state, &writer, 0);
        status = gp_text_writer_close(&writer);
        end_capture(&capture, values);
    }
    /* A trailer is always written, though the file that was read may have had none. */
    if (status == GP_OK && !state.is_restart) {
        values->length = strcspn(values->bytes, "#");
    }
    gp_melt_state_free(&state);
    return status;
}

static int read_bias(const struct sample *sample, const char *path, struct gp_buffer *values)
{
    (void)sample;
    struct gp_melt_bias bias = {0};
    int status = gp_melt_bias_load(&bias, path);
    if (status == GP_OK) {
        struct gp_text_writer writer;
        struct capture capture = start_capture();
        gp_text_writer_stdout(&writer);
        gp_melt_bias_write(&bias, &writer, "", bias.is_active);
        status = gp_text_writer_close(&writer);
        end_capture(&capture, values);
    }
    gp_melt_bias_free(&bias);
    return status;
}

const struct reader melt_input_reader = {"melt-input", generate_fields, respell_words,
                                         .read = read_state};
const struct reader melt_restart_reader = {"melt-restart", generate_restart, respell_words,
                                           .read = read_state};
const struct reader melt_bias_reader = {"melt-bias", generate_bias, respell_words,
                                        .read = read_bias};
