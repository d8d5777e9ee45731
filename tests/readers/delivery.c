/* Hands bytes to a reader as a file or through a slow pipe, gzipped or not.
 *
 * The pipe is simulated, so that its pauses are repeatable and take no time. The reader opens a
 * real, empty pipe, and the linker's --wrap sends its calls of read and poll here. */
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/io/source.h"
#include "tests/readers/pack.h"
#include "tests/readers/readers.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pause outlasts this many polls, whatever their timeouts. */
enum { POLLS_IN_A_PAUSE = 8 };

static struct {
    pthread_mutex_t lock;
    ino_t inode;
    const struct gp_buffer *bytes; /* null when there is no pipe */
    struct choices choices;
    size_t max_piece; /* 0 for a line at a time */
    size_t arrived;
    size_t consumed;
    int polls_left;
} slow_pipe = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void require(bool holds, const char *action)
{
    if (!holds) {
        perror(action);
        abort();
    }
}

static bool is_slow_pipe(int descriptor)
{
    struct stat file;
    return slow_pipe.bytes && fstat(descriptor, &file) == 0 && S_ISFIFO(file.st_mode) &&
           file.st_ino == slow_pipe.inode;
}

static void send_next_piece(void)
{
    const size_t left = slow_pipe.bytes->length - slow_pipe.arrived;
    const char *next = slow_pipe.bytes->bytes + slow_pipe.arrived;
    size_t length = 0;
    if (slow_pipe.max_piece > 0) {
        length = 1 + choose(&slow_pipe.choices, slow_pipe.max_piece);
    } else {
        const char *line_end = memchr(next, '\n', left);
        length = line_end ? (size_t)(line_end + 1 - next) : left;
    }
    slow_pipe.arrived += length < left ? length : left;
    slow_pipe.polls_left = one_in(&slow_pipe.choices, 4) ? 0 : POLLS_IN_A_PAUSE;
}

ssize_t __real_read(int descriptor, void *bytes, size_t wanted);
int __real_poll(struct pollfd *watched, nfds_t count, int timeout);

ssize_t __wrap_read(int descriptor, void *bytes, size_t wanted)
{
    if (!is_slow_pipe(descriptor)) {
        return __real_read(descriptor, bytes, wanted);
    }
    pthread_mutex_lock(&slow_pipe.lock);
    if (slow_pipe.consumed == slow_pipe.arrived) {
        send_next_piece();
    }
    const size_t waiting = slow_pipe.arrived - slow_pipe.consumed;
    const size_t count = wanted < waiting ? wanted : waiting;
    memcpy(bytes, slow_pipe.bytes->bytes + slow_pipe.consumed, count);
    slow_pipe.consumed += count;
    pthread_mutex_unlock(&slow_pipe.lock);
    return (ssize_t)count;
}

int __wrap_poll(struct pollfd *watched, nfds_t count, int timeout)
{
    if (count != 1 || !is_slow_pipe(watched->fd)) {
        return __real_poll(watched, count, timeout);
    }
    pthread_mutex_lock(&slow_pipe.lock);
    const bool is_paused =
        slow_pipe.consumed == slow_pipe.arrived && slow_pipe.polls_left > 0 && timeout >= 0;
    slow_pipe.polls_left -= is_paused;
    pthread_mutex_unlock(&slow_pipe.lock);
    watched->revents = is_paused ? 0 : POLLIN;
    return !is_paused;
}

static struct temporary_file name_descriptor(int descriptor)
{
    struct temporary_file file = {.descriptor = descriptor};
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", descriptor);
    return file;
}

static struct temporary_file make_slow_pipe(const struct gp_buffer *bytes, struct choices *choices)
{
    enum { MAX_PIECES = 200 };
    static const size_t max_pieces[] = {0, 0, 1, 7, 100};
    int ends[2];
    struct stat file;
    require(pipe(ends) == 0 && close(ends[1]) == 0 && fstat(ends[0], &file) == 0, "pipe");
    slow_pipe.inode = file.st_ino;
    slow_pipe.bytes = bytes;
    slow_pipe.choices = (struct choices){.state = choose(choices, 1 << 30)};
    slow_pipe.max_piece = CHOOSE_FROM(choices, max_pieces);
    if (bytes->length > 10 * MAX_PIECES) {
        slow_pipe.max_piece = bytes->length / (1 + choose(choices, MAX_PIECES));
    }
    slow_pipe.arrived = 0;
    slow_pipe.consumed = 0;
    slow_pipe.polls_left = 0;
    return name_descriptor(ends[0]);
}

struct temporary_file make_file(const char *bytes, size_t length)
{
    const int descriptor = memfd_create("input", 0);
    require(pwrite(descriptor, bytes, length, 0) == (ssize_t)length, "memfd_create");
    return name_descriptor(descriptor);
}

/* One member, two, or BGZF. */
static void pack(struct gp_buffer *packed, const struct gp_buffer *file, struct choices *choices)
{
    if (one_in(choices, 3)) {
        pack_bgzf(packed, file->bytes, file->length,
                  file->length < 100000 ? file->length / 4 + 1 : 30000, choices);
        return;
    }
    const size_t cut = one_in(choices, 2) ? choose(choices, file->length + 1) : 0;
    pack_member(packed, file->bytes, file->length - cut, choices);
    if (cut > 0) {
        pack_member(packed, file->bytes + file->length - cut, cut, choices);
    }
}

int read_delivered(const struct reader *reader, const struct sample *sample,
                   const struct gp_buffer *file, struct choices *choices, struct gp_buffer *values)
{
    static const char *const instruction_sets[] = {"avx512", "avx2", "baseline"};
    struct gp_buffer packed = {0};
    /* Damage may leave a file that starts as gzip does, and gzip is undone only once. */
    if (one_in(choices, 3) && file->bytes[0] != '\x1f') {
        pack(&packed, file, choices);
        file = &packed;
    }
    const struct temporary_file input = choose(choices, 3) > 0
                                            ? make_slow_pipe(file, choices)
                                            : make_file(file->bytes, file->length);
    gp_set_threads(one_in(choices, 4) ? 3 : 1);
    gp_simd_configure(CHOOSE_FROM(choices, instruction_sets));
    const size_t usual_piece = gp_piece_bytes;
    gp_piece_bytes = one_in(choices, 2)
                         ? 8 + choose(choices, 8 + file->length / 8) + file->length / 200
                         : usual_piece;
    const int status = reader->read(sample, input.path, values);
    gp_piece_bytes = usual_piece;
    slow_pipe.bytes = NULL;
    close(input.descriptor);
    gp_buffer_free(&packed);
    return status;
}

struct capture start_capture(void)
{
    const struct capture capture = {make_file("", 0), dup(STDOUT_FILENO)};
    require(dup2(capture.file.descriptor, STDOUT_FILENO) >= 0, "dup2");
    return capture;
}

void end_capture(struct capture *capture, struct gp_buffer *text)
{
    const size_t length = (size_t)lseek(STDOUT_FILENO, 0, SEEK_END);
    require(pread(STDOUT_FILENO, gp_buffer_room(text, length + 1), length, 0) == (ssize_t)length,
            "pread");
    text->length += length;
    gp_buffer_append(text, "", 0);
    dup2(capture->saved_stdout, STDOUT_FILENO);
    close(capture->saved_stdout);
    close(capture->file.descriptor);
}
