#include "lib/cli/tool.h"

#include "lib/base/log.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/cli/shared.h"
#include "lib/device/device.h"
#include "lib/io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void describe_option(struct gp_buffer *text, const struct gp_option *option)
{
    enum { HELP_COLUMN = 28 };
    const size_t start = text->length;
    if (option->letter) {
        gp_buffer_print(text, "  -%c, --%s", option->letter, option->name);
    } else {
        gp_buffer_print(text, "      --%s", option->name);
    }
    if (option->argument) {
        gp_buffer_print(text, " %s", option->argument);
    }
    const int used = (int)(text->length - start);
    const bool fits = used + 2 <= HELP_COLUMN;
    gp_buffer_print(text, "%s%*s%s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? used : 0), "",
                    option->help);
}

static int print_help_or_version(const struct gp_tool *tool)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer text = {0};
    if (gp_shared.help) {
        gp_buffer_print(&text, "%s\n", tool->usage);
        const struct gp_option *option = NULL;
        for (size_t index = 0; (option = gp_tool_option(tool, index)); index++) {
            gp_buffer_print(&text, "%s", index == tool->option_count ? "\n" : "");
            describe_option(&text, option);
        }
        gp_buffer_print(&text, "\nSee %s(1) and gptools(7). Examples:\n%s", tool->name,
                        tool->examples);
    } else {
        gp_buffer_print(&text, "%s (gptools) %s\nback ends: cpu (%s)%s%s\n", tool->name, GP_VERSION,
                        GP_SIMD_BUILT, gp_gpu.name ? ", " : "", gp_gpu.name ? gp_gpu.name : "");
    }
    return text.status ? text.status : gp_write_stdout(text.bytes, text.length);
}

/* Below 2^53, so that a fresh seed survives a trip through awk or a spreadsheet. */
static int choose_seed(struct gp_command *command)
{
    if (!gp_given(command, "seed")) {
        if (getentropy(&command->common.seed, sizeof command->common.seed) != 0) {
            return GP_FAIL("the system gives no seed (%s); use -S", strerror(errno));
        }
        command->common.seed >>= 11;
    }
    return GP_OK;
}

static int check_shared_options(const struct gp_command *command)
{
    const struct gp_input_options *input = &command->common.input;
    if ((input->thousands == ',' && input->decimal_comma) ||
        (input->comment && input->comment == input->delimiter)) {
        return GP_FAIL_USAGE("%s give one character two meanings",
                             input->decimal_comma && input->thousands == ','
                                 ? "--thousands and --decimal-comma"
                                 : "--comment and --delimiter");
    }
    GP_TRY(gp_refuse_together(command, "has-header", "no-header"));
    if (input->raw.size > 0) {
        GP_TRY(gp_refuse_together(command, "in", GP_TEXT_OPTIONS));
    }
    GP_TRY(gp_refuse_together(command, "merge", "shard seed"));
    return gp_require_with(command, "shard", "seed");
}

/* Whatever signal settings the tool inherited, a closed pipe must end the tool quietly, and a limit
 * on file size must show as a failed write. */
static void set_signals(void)
{
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
}

/* A file opened later must not take the place of a closed stdin or stdout. These stand-ins fail
 * when they are used, as the closed ones would. */
static void reserve_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) {
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

static int run(const struct gp_tool *tool, char **arguments)
{
    struct gp_command *command = &gp_shared.command;
    GP_TRY(gp_parse_arguments(tool, arguments, command));
    if (gp_shared.help || gp_shared.version) {
        return print_help_or_version(tool);
    }
    gp_log_configure(tool->name, gp_shared.quiet, gp_shared.verbose);
    gp_set_threads((int)gp_shared.threads);
    command->common.has_output_format = gp_given(command, "out");
    GP_TRY(check_shared_options(command));
    gp_note_repeated_options(tool, command);
    if (gp_shared.shard_doubt) {
        gp_note("--shard env does part %" PRIu32 "/%" PRIu32 ": %s; env/N or I/N is sure",
                command->common.shard.index, command->common.shard.count, gp_shared.shard_doubt);
    }
    gp_note_no_effect(command, command->common.input.raw.size > 0, "no-header", "on raw input");
    GP_TRY(gp_simd_configure(getenv("GPTOOLS_SIMD")));
    GP_TRY(gp_device_configure(gp_shared.device));
    if ((tool->offers & GP_OFFERS_SEED) && !command->merge) {
        GP_TRY(choose_seed(command));
        gp_verbose("seed: %" PRIu64, command->common.seed);
    }
    GP_TRY(tool->run(command));
    /* A network file system may report a full disk only now. */
    return close(STDOUT_FILENO) == 0 ? GP_OK
                                     : GP_FAIL("cannot write to stdout: %s", strerror(errno));
}

int gp_tool_main(const struct gp_tool *tool, int argument_count, char **arguments)
{
    gp_log_configure(tool->name, false, false);
    reserve_standard_descriptors();
    set_signals();
    const int status = run(tool, arguments + (argument_count > 0));
    gp_progress_clear();
    if (status == GP_USAGE) {
        gp_log_line(GP_LOG_ERROR, "%s (see %s --help)", gp_message(), tool->name);
    } else if (status != GP_OK) {
        /* -q must not hide that a result is cut short. */
        gp_log_line(GP_LOG_ERROR, "%s%s", status > GP_INTERRUPTED ? "note: " : "", gp_message());
    }
    return status;
}
