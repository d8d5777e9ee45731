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
    MAX_SLOTS = 2 * MAX_WORKERS + 2,
    INLINE_SLOTS = 2 /* a small job ends before any thread starts */
};

enum stage { FILL, LOAD, JOIN, WORK, STAGES };

/* An element of the ring buffer: the caller's slot, and the outcome of its stages. */
struct entry {
    void *slot;
    enum stage due; /* STAGES when it is ready */
    bool ended;
    int status;
    char message[GP_MESSAGE_SIZE];
};

struct gp_pipeline {
    struct gp_stages stages;
    struct entry ring[MAX_SLOTS];
    void *spare_slots[MAX_SLOTS]; /* a stack, so that few threads touch little memory */
    size_t spare_count;
    pthread_t workers[MAX_WORKERS];
    int workers_started;
    int threads;
    pthread_mutex_t lock;
    pthread_cond_t task_added;
    pthread_cond_t entry_ready;
    size_t begun[STAGES]; /* each stage begins the entries in order */
    bool is_busy[STAGES]; /* only serial stages ever are */
    size_t delivered;     /* slots given to the caller, who still holds the latest */
    bool has_ended;
    bool is_closing;
    max_align_t slots[];
};

static struct entry *entry_at(struct gp_pipeline *pipeline, size_t number)
{
    return &pipeline->ring[number % MAX_SLOTS];
}

static bool can_begin(struct gp_pipeline *pipeline, enum stage stage)
{
    const size_t next = pipeline->begun[stage];
    if (stage == FILL) {
        return !pipeline->is_busy[FILL] && !pipeline->has_ended &&
               next <= pipeline->delivered + 2 * (size_t)pipeline->workers_started;
    }
    return !pipeline->is_busy[stage] && next < pipeline->begun[FILL] &&
           entry_at(pipeline, next)->due == stage;
}

/* The serial stages come first, since they limit the whole. A thread that has just run one thus
 * stays with it, and no time is lost in waking another. STAGES if there is nothing to do. */
static enum stage choose_stage(struct gp_pipeline *pipeline)
{
    static const enum stage by_priority[] = {FILL, JOIN, WORK, LOAD};
    /* Filling may wait for input, so a lone worker leaves it to the last. */
    const size_t first = pipeline->workers_started == 1;
    for (size_t index = first; index < first + STAGES; index++) {
        if (can_begin(pipeline, by_priority[index % STAGES])) {
            return by_priority[index % STAGES];
        }
    }
    return STAGES;
}

/* Takes the stage's next entry through it. The lock is held, but not while the stage runs. */
static void run_stage(struct gp_pipeline *pipeline, enum stage stage)
{
    const struct gp_stages *stages = &pipeline->stages;
    int (*const function)(void *, void *) = stage == LOAD   ? stages->load
                                            : stage == JOIN ? stages->join
                                                            : stages->work;
    struct entry *entry = entry_at(pipeline, pipeline->begun[stage]++);
    if (stage == FILL) {
        entry->slot = pipeline->spare_slots[--pipeline->spare_count];
    }
    if (stage == FILL || (function && entry->status == GP_OK && !entry->ended)) {
        pipeline->is_busy[stage] = stage == FILL || stage == JOIN;
        const bool has_more_tasks = choose_stage(pipeline) != STAGES;
        pthread_mutex_unlock(&pipeline->lock);
        if (has_more_tasks) {
            pthread_cond_signal(&pipeline->task_added);
        }
        entry->status = stage == FILL ? stages->fill(stages->context, entry->slot, &entry->ended)
                                      : function(stages->context, entry->slot);
        if (entry->status != GP_OK) {
            snprintf(entry->message, sizeof entry->message, "%s", gp_message());
        }
        pthread_mutex_lock(&pipeline->lock);
        pipeline->is_busy[stage] = false;
        pipeline->has_ended |= entry->status != GP_OK || entry->ended;
    }
    entry->due = stage + 1;
    if (entry->due == STAGES && entry == entry_at(pipeline, pipeline->delivered)) {
        pthread_mutex_unlock(&pipeline->lock);
        pthread_cond_signal(&pipeline->entry_ready);
        pthread_mutex_lock(&pipeline->lock);
    }
}

static void *run_worker(void *argument)
{
    struct gp_pipeline *pipeline = argument;
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->is_closing) {
        const enum stage stage = choose_stage(pipeline);
        if (stage == STAGES) {
            pthread_cond_wait(&pipeline->task_added, &pipeline->lock);
        } else {
            run_stage(pipeline, stage);
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

int gp_pipeline_open(struct gp_pipeline **opened, const struct gp_stages *stages)
{
    struct gp_pipeline *pipeline = gp_allocate(1, sizeof *pipeline + MAX_SLOTS * stages->slot_size);
    *opened = pipeline;
    if (!pipeline) {
        return GP_FAILED;
    }
    pipeline->stages = *stages;
    pipeline->threads = gp_threads();
    pipeline->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pipeline->task_added = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pipeline->entry_ready = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (size_t index = 0; index < MAX_SLOTS; index++) {
        pipeline->spare_slots[pipeline->spare_count++] =
            (char *)pipeline->slots + index * stages->slot_size;
    }
    return GP_OK;
}

void gp_pipeline_set_threads(struct gp_pipeline *pipeline, int threads)
{
    pipeline->threads = threads;
}

/* If no thread can be started, the caller goes on doing the work itself. The lock is held. */
static void start_workers(struct gp_pipeline *pipeline)
{
    while (pipeline->workers_started < MIN(pipeline->threads, MAX_WORKERS)) {
        if (gp_start_thread(&pipeline->workers[pipeline->workers_started], run_worker, pipeline)) {
            pipeline->workers_started++;
        } else {
            pipeline->threads = pipeline->workers_started;
        }
    }
}

int gp_pipeline_next(struct gp_pipeline *pipeline, void **slot)
{
    pthread_mutex_lock(&pipeline->lock);
    if (pipeline->delivered > 0) {
        struct entry *held = entry_at(pipeline, pipeline->delivered - 1);
        pipeline->spare_slots[pipeline->spare_count++] = held->slot;
    }
    if (pipeline->delivered >= INLINE_SLOTS && pipeline->threads > 1) {
        start_workers(pipeline);
    }
    for (enum stage stage = FILL; stage < STAGES && !pipeline->workers_started; stage++) {
        run_stage(pipeline, stage);
    }
    struct entry *entry = entry_at(pipeline, pipeline->delivered);
    while (entry->due != STAGES) {
        pthread_cond_wait(&pipeline->entry_ready, &pipeline->lock);
    }
    entry->due = FILL;
    pipeline->delivered++;
    const bool may_fill = can_begin(pipeline, FILL);
    pthread_mutex_unlock(&pipeline->lock);
    if (may_fill) {
        pthread_cond_signal(&pipeline->task_added);
    }
    *slot = entry->status == GP_OK && !entry->ended ? entry->slot : NULL;
    if (entry->status != GP_OK) {
        gp_set_message("%s", entry->message);
    }
    return entry->status;
}

const void *gp_pipeline_peek(struct gp_pipeline *pipeline, double seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    const long long nanoseconds = deadline.tv_nsec + (long long)(seconds > 0 ? seconds * 1e9 : 0);
    deadline.tv_sec += (time_t)(nanoseconds / 1000000000);
    deadline.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_mutex_lock(&pipeline->lock);
    start_workers(pipeline);
    const struct entry *entry = entry_at(pipeline, pipeline->delivered);
    for (int timed_out = !pipeline->workers_started; entry->due != STAGES && !timed_out;) {
        timed_out = pthread_cond_timedwait(&pipeline->entry_ready, &pipeline->lock, &deadline);
    }
    const bool is_done = entry->due == STAGES && entry->status == GP_OK && !entry->ended;
    pthread_mutex_unlock(&pipeline->lock);
    return is_done ? entry->slot : NULL;
}

void gp_pipeline_close(struct gp_pipeline *pipeline)
{
    if (!pipeline) {
        return;
    }
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_closing = true;
    pthread_cond_broadcast(&pipeline->task_added);
    pthread_mutex_unlock(&pipeline->lock);
    if (pipeline->stages.interrupt) {
        pipeline->stages.interrupt(pipeline->stages.context);
    }
    for (int worker = 0; worker < pipeline->workers_started; worker++) {
        pthread_join(pipeline->workers[worker], NULL);
    }
    for (size_t index = 0; index < MAX_SLOTS; index++) {
        pipeline->stages.release((char *)pipeline->slots + index * pipeline->stages.slot_size);
    }
    free(pipeline);
}
