#include "lib/base/pipeline.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum {
    MAX_WORKERS = 32, /* the serial stages cannot feed more */
    INLINE_SLOTS = 2  /* a small job ends before any thread starts */
};

struct place {
    void *slot;
    bool ready;
    bool ended;
    int status;
    char message[GP_MESSAGE_SIZE];
};

struct gp_pipeline {
    struct gp_stages stages;
    struct place *places;
    size_t depth;
    pthread_t workers[MAX_WORKERS];
    int workers_wanted;
    int workers_started;
    pthread_mutex_t filling; /* held around `fill`; taken before `lock` */
    pthread_mutex_t lock;
    pthread_cond_t place_freed;
    pthread_cond_t place_ready;
    size_t filled;
    size_t handed; /* all but the last of these are free again */
    bool stopped;
};

static void keep_message(struct place *place)
{
    if (place->status != GP_OK) {
        snprintf(place->message, sizeof place->message, "%s", gp_message());
    }
}

static bool fill_place(const struct gp_stages *stages, struct place *place)
{
    place->status = stages->fill(stages->context, place->slot, &place->ended);
    return place->status == GP_OK && !place->ended;
}

static struct place *claim_place(struct gp_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopped && pipeline->filled + 1 >= pipeline->handed + pipeline->depth) {
        pthread_cond_wait(&pipeline->place_freed, &pipeline->lock);
    }
    struct place *place =
        pipeline->stopped ? NULL : &pipeline->places[pipeline->filled++ % pipeline->depth];
    pthread_mutex_unlock(&pipeline->lock);
    return place;
}

static void stop(struct gp_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopped = true;
    pthread_cond_broadcast(&pipeline->place_freed);
    pthread_mutex_unlock(&pipeline->lock);
}

static void *run_worker(void *argument)
{
    struct gp_pipeline *pipeline = argument;
    for (;;) {
        pthread_mutex_lock(&pipeline->filling);
        struct place *place = claim_place(pipeline);
        const bool filled = place && fill_place(&pipeline->stages, place);
        if (!filled) {
            stop(pipeline);
        }
        pthread_mutex_unlock(&pipeline->filling);
        if (!place) {
            return NULL;
        }
        if (filled) {
            place->status = pipeline->stages.work(pipeline->stages.context, place->slot);
        }
        keep_message(place);
        pthread_mutex_lock(&pipeline->lock);
        place->ready = true;
        pthread_cond_signal(&pipeline->place_ready);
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
    pthread_mutex_init(&pipeline->filling, NULL);
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->place_freed, NULL);
    pthread_cond_init(&pipeline->place_ready, NULL);
    const size_t depth = 2 * (size_t)workers + 2;
    GP_TRY(GP_ALLOCATE(pipeline->places, depth));
    for (; pipeline->depth < depth; pipeline->depth++) {
        pipeline->places[pipeline->depth].slot = gp_allocate(1, stages->slot_size);
        if (!pipeline->places[pipeline->depth].slot) {
            return GP_FAILED;
        }
    }
    return GP_OK;
}

/* With no thread to be had, the caller goes on doing the work itself. */
static void start_workers(struct gp_pipeline *pipeline)
{
    pipeline->filled = pipeline->handed;
    while (pipeline->workers_started < pipeline->workers_wanted &&
           !pthread_create(&pipeline->workers[pipeline->workers_started], NULL, run_worker,
                           pipeline)) {
        pipeline->workers_started++;
    }
}

static struct place *work_inline(struct gp_pipeline *pipeline)
{
    struct place *place = &pipeline->places[0];
    if (fill_place(&pipeline->stages, place)) {
        place->status = pipeline->stages.work(pipeline->stages.context, place->slot);
    }
    keep_message(place);
    pipeline->handed++;
    return place;
}

static struct place *await_place(struct gp_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    struct place *place = &pipeline->places[pipeline->handed++ % pipeline->depth];
    pthread_cond_signal(&pipeline->place_freed);
    while (!place->ready) {
        pthread_cond_wait(&pipeline->place_ready, &pipeline->lock);
    }
    place->ready = false;
    pthread_mutex_unlock(&pipeline->lock);
    return place;
}

int gp_pipeline_next(struct gp_pipeline *pipeline, void **slot)
{
    if (pipeline->handed == INLINE_SLOTS && !pipeline->workers_started) {
        start_workers(pipeline);
    }
    struct place *place = pipeline->workers_started ? await_place(pipeline) : work_inline(pipeline);
    *slot = place->status == GP_OK && !place->ended ? place->slot : NULL;
    if (place->status != GP_OK) {
        gp_set_message("%s", place->message);
    }
    return place->status;
}

/* The caller still holds the slot that was worked on inline, so it moves to its turn's place. */
static void start_workers_early(struct gp_pipeline *pipeline)
{
    struct place *held = &pipeline->places[(pipeline->handed - 1) % pipeline->depth];
    void *slot = held->slot;
    held->slot = pipeline->places[0].slot;
    pipeline->places[0].slot = slot;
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
    const struct place *place = &pipeline->places[pipeline->handed % pipeline->depth];
    for (int late = 0; !place->ready && !late;) {
        late = pthread_cond_timedwait(&pipeline->place_ready, &pipeline->lock, &deadline);
    }
    const bool is_done = place->ready && place->status == GP_OK && !place->ended;
    pthread_mutex_unlock(&pipeline->lock);
    return is_done ? place->slot : NULL;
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
        pipeline->stages.release(pipeline->places[index].slot);
        free(pipeline->places[index].slot);
    }
    pthread_mutex_destroy(&pipeline->filling);
    pthread_mutex_destroy(&pipeline->lock);
    pthread_cond_destroy(&pipeline->place_freed);
    pthread_cond_destroy(&pipeline->place_ready);
    free(pipeline->places);
    free(pipeline);
}
