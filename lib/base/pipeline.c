#include "lib/base/pipeline.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/resources.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

enum {
    MAX_WORKERS = 32, /* the serial stages cannot feed more */
    INLINE_SLOTS = 2  /* a small job ends before any thread starts */
};

/* An element of the ring buffer: the caller's slot, and the outcome of its stages. */
struct entry {
    void *slot;
    bool ready;
    bool ended;
    int status;
    char message[GP_MESSAGE_SIZE];
};

struct gp_pipeline {
    struct gp_stages stages;
    struct entry ring[2 * MAX_WORKERS + 2];
    size_t depth;
    pthread_t workers[MAX_WORKERS];
    int workers_started;
    pthread_mutex_t lock;
    pthread_cond_t may_fill;
    pthread_cond_t entry_ready;
    size_t filled;
    size_t delivered; /* slots given to the caller, who still holds the latest */
    bool is_filling;
    bool stopped;
    max_align_t slots[];
};

/* Takes the next entry through both stages. The lock is held, but not while they run. */
static void process_entry(struct gp_pipeline *pipeline)
{
    const struct gp_stages *stages = &pipeline->stages;
    struct entry *entry = &pipeline->ring[pipeline->filled++ % pipeline->depth];
    pipeline->is_filling = true;
    pthread_mutex_unlock(&pipeline->lock);
    entry->status = stages->fill(stages->context, entry->slot, &entry->ended);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_filling = false;
    pipeline->stopped |= entry->status != GP_OK || entry->ended;
    pthread_cond_signal(&pipeline->may_fill);
    pthread_mutex_unlock(&pipeline->lock);
    if (entry->status == GP_OK && !entry->ended) {
        entry->status = stages->work(stages->context, entry->slot);
    }
    snprintf(entry->message, sizeof entry->message, "%s", entry->status ? gp_message() : "");
    pthread_mutex_lock(&pipeline->lock);
    entry->ready = true;
    pthread_cond_signal(&pipeline->entry_ready);
}

static void *run_worker(void *argument)
{
    struct gp_pipeline *pipeline = argument;
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopped) {
        if (pipeline->is_filling || pipeline->filled + 1 >= pipeline->delivered + pipeline->depth) {
            pthread_cond_wait(&pipeline->may_fill, &pipeline->lock);
        } else {
            process_entry(pipeline);
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

int gp_pipeline_open(struct gp_pipeline **opened, const struct gp_stages *stages)
{
    const size_t depth = gp_threads() > 1 ? 2 * (size_t)MIN(gp_threads(), MAX_WORKERS) + 2 : 2;
    struct gp_pipeline *pipeline = gp_allocate(1, sizeof *pipeline + depth * stages->slot_size);
    *opened = pipeline;
    if (!pipeline) {
        return GP_FAILED;
    }
    *pipeline = (struct gp_pipeline){.stages = *stages,
                                     .depth = depth,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .may_fill = PTHREAD_COND_INITIALIZER,
                                     .entry_ready = PTHREAD_COND_INITIALIZER};
    for (size_t index = 0; index < depth; index++) {
        pipeline->ring[index].slot = (char *)pipeline->slots + index * stages->slot_size;
    }
    return GP_OK;
}

/* If no thread can be started, the caller goes on doing the work itself. */
static void start_workers(struct gp_pipeline *pipeline)
{
    while (pipeline->workers_started < MIN(gp_threads(), MAX_WORKERS) &&
           gp_start_thread(&pipeline->workers[pipeline->workers_started], run_worker, pipeline)) {
        pipeline->workers_started++;
    }
}

int gp_pipeline_next(struct gp_pipeline *pipeline, void **slot)
{
    if (pipeline->delivered == INLINE_SLOTS && gp_threads() > 1) {
        start_workers(pipeline);
    }
    pthread_mutex_lock(&pipeline->lock);
    struct entry *entry = &pipeline->ring[pipeline->delivered++ % pipeline->depth];
    pthread_cond_signal(&pipeline->may_fill);
    if (!pipeline->workers_started) {
        process_entry(pipeline);
    }
    while (!entry->ready) {
        pthread_cond_wait(&pipeline->entry_ready, &pipeline->lock);
    }
    entry->ready = false;
    pthread_mutex_unlock(&pipeline->lock);
    *slot = entry->status == GP_OK && !entry->ended ? entry->slot : NULL;
    if (entry->status != GP_OK) {
        gp_set_message("%s", entry->message);
    }
    return entry->status;
}

const void *gp_pipeline_peek(struct gp_pipeline *pipeline, double seconds)
{
    start_workers(pipeline);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    const long long nanoseconds = deadline.tv_nsec + (long long)(seconds > 0 ? seconds * 1e9 : 0);
    deadline.tv_sec += (time_t)(nanoseconds / 1000000000);
    deadline.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_mutex_lock(&pipeline->lock);
    const struct entry *entry = &pipeline->ring[pipeline->delivered % pipeline->depth];
    for (int timed_out = 0; !entry->ready && !timed_out;) {
        timed_out = pthread_cond_timedwait(&pipeline->entry_ready, &pipeline->lock, &deadline);
    }
    const bool is_done = entry->ready && entry->status == GP_OK && !entry->ended;
    pthread_mutex_unlock(&pipeline->lock);
    return is_done ? entry->slot : NULL;
}

void gp_pipeline_close(struct gp_pipeline *pipeline)
{
    if (!pipeline) {
        return;
    }
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopped = true;
    pthread_cond_broadcast(&pipeline->may_fill);
    pthread_mutex_unlock(&pipeline->lock);
    if (pipeline->stages.interrupt) {
        pipeline->stages.interrupt(pipeline->stages.context);
    }
    for (int worker = 0; worker < pipeline->workers_started; worker++) {
        pthread_join(pipeline->workers[worker], NULL);
    }
    for (size_t index = 0; index < pipeline->depth; index++) {
        pipeline->stages.release(pipeline->ring[index].slot);
    }
    free(pipeline);
}
