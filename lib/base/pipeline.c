#include "lib/base/pipeline.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/resources.h"

#include <pthread.h>
#include <stdio.h>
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
    struct entry *ring;
    size_t depth;
    pthread_t workers[MAX_WORKERS];
    int workers_wanted;
    int workers_started;
    pthread_mutex_t fill_lock; /* held around `fill`; taken before `lock` */
    pthread_mutex_t lock;
    pthread_cond_t entry_freed;
    pthread_cond_t entry_ready;
    size_t filled;
    size_t delivered; /* slots given to the caller, who still holds the latest */
    bool stopped;
};

static void keep_message(struct entry *entry)
{
    if (entry->status != GP_OK) {
        snprintf(entry->message, sizeof entry->message, "%s", gp_message());
    }
}

static bool fill_entry(const struct gp_stages *stages, struct entry *entry)
{
    entry->status = stages->fill(stages->context, entry->slot, &entry->ended);
    return entry->status == GP_OK && !entry->ended;
}

static struct entry *claim_entry(struct gp_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopped && pipeline->filled + 1 >= pipeline->delivered + pipeline->depth) {
        pthread_cond_wait(&pipeline->entry_freed, &pipeline->lock);
    }
    struct entry *entry =
        pipeline->stopped ? NULL : &pipeline->ring[pipeline->filled++ % pipeline->depth];
    pthread_mutex_unlock(&pipeline->lock);
    return entry;
}

static void stop(struct gp_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopped = true;
    pthread_cond_broadcast(&pipeline->entry_freed);
    pthread_mutex_unlock(&pipeline->lock);
}

static void *run_worker(void *argument)
{
    struct gp_pipeline *pipeline = argument;
    for (;;) {
        pthread_mutex_lock(&pipeline->fill_lock);
        struct entry *entry = claim_entry(pipeline);
        const bool filled = entry && fill_entry(&pipeline->stages, entry);
        if (!filled) {
            stop(pipeline);
        }
        pthread_mutex_unlock(&pipeline->fill_lock);
        if (!entry) {
            return NULL;
        }
        if (filled) {
            entry->status = pipeline->stages.work(pipeline->stages.context, entry->slot);
        }
        keep_message(entry);
        pthread_mutex_lock(&pipeline->lock);
        entry->ready = true;
        pthread_cond_signal(&pipeline->entry_ready);
        pthread_mutex_unlock(&pipeline->lock);
    }
}

int gp_pipeline_open(struct gp_pipeline **opened, const struct gp_stages *stages)
{
    GP_TRY(GP_ALLOCATE(*opened, 1));
    struct gp_pipeline *pipeline = *opened;
    const int workers = gp_threads() < MAX_WORKERS ? gp_threads() : MAX_WORKERS;
    pipeline->stages = *stages;
    pipeline->workers_wanted = workers > 1 ? workers : 0;
    pthread_mutex_init(&pipeline->fill_lock, NULL);
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->entry_freed, NULL);
    pthread_cond_init(&pipeline->entry_ready, NULL);
    const size_t depth = 2 * (size_t)workers + 2;
    GP_TRY(GP_ALLOCATE(pipeline->ring, depth));
    for (; pipeline->depth < depth; pipeline->depth++) {
        pipeline->ring[pipeline->depth].slot = gp_allocate(1, stages->slot_size);
        if (!pipeline->ring[pipeline->depth].slot) {
            return GP_FAILED;
        }
    }
    return GP_OK;
}

/* If no thread can be started, the caller goes on doing the work itself. */
static void start_workers(struct gp_pipeline *pipeline)
{
    pipeline->filled = pipeline->delivered;
    while (pipeline->workers_started < pipeline->workers_wanted &&
           gp_start_thread(&pipeline->workers[pipeline->workers_started], run_worker, pipeline)) {
        pipeline->workers_started++;
    }
}

static struct entry *work_inline(struct gp_pipeline *pipeline)
{
    struct entry *entry = &pipeline->ring[0];
    if (fill_entry(&pipeline->stages, entry)) {
        entry->status = pipeline->stages.work(pipeline->stages.context, entry->slot);
    }
    keep_message(entry);
    pipeline->delivered++;
    return entry;
}

static struct entry *await_entry(struct gp_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    struct entry *entry = &pipeline->ring[pipeline->delivered++ % pipeline->depth];
    pthread_cond_signal(&pipeline->entry_freed);
    while (!entry->ready) {
        pthread_cond_wait(&pipeline->entry_ready, &pipeline->lock);
    }
    entry->ready = false;
    pthread_mutex_unlock(&pipeline->lock);
    return entry;
}

int gp_pipeline_next(struct gp_pipeline *pipeline, void **slot)
{
    if (pipeline->delivered == INLINE_SLOTS && !pipeline->workers_started) {
        start_workers(pipeline);
    }
    struct entry *entry = pipeline->workers_started ? await_entry(pipeline) : work_inline(pipeline);
    *slot = entry->status == GP_OK && !entry->ended ? entry->slot : NULL;
    if (entry->status != GP_OK) {
        gp_set_message("%s", entry->message);
    }
    return entry->status;
}

/* Inline work always uses entry 0, and the caller still holds that slot. Swap it to the entry of
 * its sequence number, which the workers will not fill until the caller is done with it. */
static void start_workers_early(struct gp_pipeline *pipeline)
{
    struct entry *held = &pipeline->ring[(pipeline->delivered - 1) % pipeline->depth];
    void *slot = held->slot;
    held->slot = pipeline->ring[0].slot;
    pipeline->ring[0].slot = slot;
    pipeline->workers_wanted += pipeline->workers_wanted == 0;
    start_workers(pipeline);
}

const void *gp_pipeline_peek(struct gp_pipeline *pipeline, double seconds)
{
    if (!pipeline->workers_started) {
        start_workers_early(pipeline);
    }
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
    stop(pipeline);
    if (pipeline->stages.interrupt) {
        pipeline->stages.interrupt(pipeline->stages.context);
    }
    for (int worker = 0; worker < pipeline->workers_started; worker++) {
        pthread_join(pipeline->workers[worker], NULL);
    }
    for (size_t index = 0; index < pipeline->depth; index++) {
        pipeline->stages.release(pipeline->ring[index].slot);
        free(pipeline->ring[index].slot);
    }
    pthread_mutex_destroy(&pipeline->fill_lock);
    pthread_mutex_destroy(&pipeline->lock);
    pthread_cond_destroy(&pipeline->entry_freed);
    pthread_cond_destroy(&pipeline->entry_ready);
    free(pipeline->ring);
    free(pipeline);
}
