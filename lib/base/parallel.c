#include "lib/base/parallel.h"

#include "lib/base/resources.h"
#include "lib/base/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

struct loop {
    gp_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
    int threads_wanted; /* pool threads that may still join */
    int threads_joined;
    int threads_active; /* joined and not yet finished */
    int status;
    size_t failed_index;
    char message[GP_MESSAGE_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t loop_posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t threads_finished = PTHREAD_COND_INITIALIZER;
static struct loop *current_loop;
static int pool_size;
static atomic_int thread_count;

void gp_set_threads(int count)
{
    count = count > 0 ? count : gp_usable_cpus();
    thread_count = gp_affordable_threads(count < GP_MAX_THREADS ? count : GP_MAX_THREADS);
}

int gp_threads(void)
{
    if (thread_count == 0) {
        gp_set_threads(0);
    }
    return thread_count;
}

static void record_failure(struct loop *loop, size_t index, int status)
{
    loop->next = loop->count;
    pthread_mutex_lock(&lock);
    if (loop->status == GP_OK || index < loop->failed_index) {
        loop->status = status;
        loop->failed_index = index;
        snprintf(loop->message, sizeof loop->message, "%s", gp_message());
    }
    pthread_mutex_unlock(&lock);
}

static void run_tasks(struct loop *loop, int worker)
{
    for (size_t index = loop->next++; index < loop->count; index = loop->next++) {
        const int status = loop->task(loop->context, index, worker);
        if (status != GP_OK) {
            record_failure(loop, index, status);
        }
    }
}

static void *run_pool_thread(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!current_loop || current_loop->threads_wanted == 0) {
            pthread_cond_wait(&loop_posted, &lock);
        }
        struct loop *loop = current_loop;
        const int worker = ++loop->threads_joined;
        loop->threads_wanted--;
        loop->threads_active++;
        pthread_mutex_unlock(&lock);
        run_tasks(loop, worker);
        pthread_mutex_lock(&lock);
        loop->threads_wanted = 0;
        if (--loop->threads_active == 0) {
            pthread_cond_signal(&threads_finished);
        }
    }
    return unused;
}

/* A thread that cannot start only costs speed. */
static void grow_pool(int wanted)
{
    pthread_t thread;
    while (pool_size < wanted && gp_start_thread(&thread, run_pool_thread, NULL)) {
        pthread_detach(thread);
        pool_size++;
    }
}

/* False if the pool is busy with another loop. */
static int post_to_pool(struct loop *loop)
{
    pthread_mutex_lock(&lock);
    const int pool_is_free = !current_loop;
    if (pool_is_free) {
        grow_pool(loop->threads_wanted);
        current_loop = loop;
        pthread_cond_broadcast(&loop_posted);
    }
    pthread_mutex_unlock(&lock);
    return pool_is_free;
}

static void wait_for_pool(struct loop *loop)
{
    pthread_mutex_lock(&lock);
    loop->threads_wanted = 0;
    while (loop->threads_active > 0) {
        pthread_cond_wait(&threads_finished, &lock);
    }
    current_loop = NULL;
    pthread_mutex_unlock(&lock);
}

int gp_parallel_for(size_t count, gp_task *task, void *context)
{
    const int workers = count < (size_t)gp_threads() ? (int)count : gp_threads();
    struct loop loop = {
        .task = task, .context = context, .count = count, .threads_wanted = workers - 1};
    const int shared = workers > 1 && post_to_pool(&loop);
    run_tasks(&loop, 0);
    if (shared) {
        wait_for_pool(&loop);
    }
    if (loop.status != GP_OK) {
        gp_set_message("%s", loop.message);
    }
    return loop.status;
}

struct ranges {
    size_t count;
    size_t grain;
    gp_range_task *task;
    void *context;
};

static int run_range(void *context, size_t index, int worker)
{
    const struct ranges *ranges = context;
    const size_t first = index * ranges->grain;
    const size_t end =
        ranges->count - first < ranges->grain ? ranges->count : first + ranges->grain;
    return ranges->task(ranges->context, first, end, worker);
}

int gp_parallel_ranges(size_t count, size_t grain, gp_range_task *task, void *context)
{
    grain = grain > 0 ? grain : 1;
    return gp_parallel_for(count / grain + (count % grain != 0), run_range,
                           &(struct ranges){count, grain, task, context});
}
