/* Draws values and counts them where they are drawn. */
#include "lib/base/log.h"
#include "lib/base/parallel.h"
#include "lib/device/device.h"
#include "lib/device/pace.h"
#include "lib/jobs/rand/draws.h"

/* A piece stays in a core's nearest cache, and holds any one draw of an mvnormal. */
enum { CHUNK_VALUES = GP_MAX_MVNORMAL_SIZE, CHUNKS_PER_TASK = 16 };

struct counter {
    const struct gp_sampler *sampler;
    struct gp_histogram *histogram;
    size_t chunk;   /* values: whole draws */
    uint64_t first; /* the first value of the CPU's present step */
};

int gp_count_drawn(const struct gp_sampler *sampler, union gp_cell *values, size_t count,
                   int worker, struct gp_histogram *histogram)
{
    if (sampler->distribution->cell_kind == GP_INTEGER) {
        for (size_t index = 0; index < count; index++) {
            values[index].real = (double)values[index].integer;
        }
    }
    return gp_histogram_add(histogram, &values->real, count, 1, worker);
}

static int count_range(void *context, size_t first, size_t end, int worker)
{
    const struct counter *counter = context;
    _Alignas(64) union gp_cell values[CHUNK_VALUES];
    for (; first < end; first += counter->chunk) {
        const size_t count = end - first < counter->chunk ? end - first : counter->chunk;
        gp_sampler_fill(counter->sampler, counter->first + first, count, values);
        GP_TRY(gp_count_drawn(counter->sampler, values, count, worker, counter->histogram));
    }
    return GP_OK;
}

static int count_on_cpu(void *context, uint64_t first, uint64_t count)
{
    struct counter *counter = context;
    counter->first = first;
    return gp_parallel_ranges(count, CHUNKS_PER_TASK * counter->chunk, count_range, counter);
}

/* The kernel takes whole items, which leaves the CPU up to three values at either end. */
static int count_on_gpu(void *context, uint64_t first, uint64_t count)
{
    struct counter *counter = context;
    const struct gp_sampler *sampler = counter->sampler;
    const unsigned per_item = gp_values_per_item(GP_DIST_FAMILY(sampler->params.stream.kind));
    const uint64_t to_item = (per_item - gp_sampler_position(sampler, first).skip) % per_item;
    const uint64_t before = to_item < count ? to_item : count;
    const uint64_t after = (count - before) % per_item;
    GP_TRY(gp_gpu.launched(gp_rand_gpu.count(gp_device_properties(), &sampler->gpu_params,
                                             gp_sampler_position(sampler, first + before).item,
                                             (count - before) / per_item,
                                             sampler->distribution->cell_kind == GP_INTEGER,
                                             counter->histogram->gpu_binning,
                                             counter->histogram->gpu_slots),
                           "counting"));
    GP_TRY(count_on_cpu(counter, first, before));
    GP_TRY(count_on_cpu(counter, first + count - after, after));
    return gp_gpu.wait();
}

static int count_vectors_on_gpu(void *context, uint64_t first, uint64_t count)
{
    const struct counter *counter = context;
    const size_t capacity = counter->sampler->capacity;
    for (uint64_t done = 0; done < count; done += capacity) {
        const size_t part = count - done < capacity ? (size_t)(count - done) : capacity;
        const void *gpu_values = NULL;
        GP_TRY(gp_sampler_launch(counter->sampler, first + done, part, &gpu_values));
        GP_TRY(gp_histogram_add_on_gpu(counter->histogram, gpu_values, part));
    }
    return gp_gpu.wait();
}

static struct gp_paced_job pace_for(struct counter *counter, uint64_t values)
{
    const struct gp_sampler *sampler = counter->sampler;
    struct gp_paced_job job = {.count = values, .unit = "values", .context = counter};
    if (!sampler->on_gpu) {
        job.step = count_on_cpu;
        job.min_step = (uint64_t)gp_threads() * CHUNKS_PER_TASK * counter->chunk;
    } else if (sampler->distribution->kind == GP_DIST_MVNORMAL) {
        job.step = count_vectors_on_gpu;
        job.min_step = sampler->capacity;
    } else {
        job.step = count_on_gpu;
        job.min_step = 1 << 24;
        job.max_step = (uint64_t)gp_device_properties()->multiprocessors << 31;
    }
    return job;
}

int gp_draw_histogram(struct gp_sampler *sampler, uint64_t rows, struct gp_histogram *histogram)
{
    const uint64_t values = rows * sampler->width;
    const size_t size = sampler->distribution->size;
    struct counter counter = {sampler, histogram, .chunk = CHUNK_VALUES / size * size};
    GP_TRY(gp_sampler_choose(sampler, (double)values, GP_VALUES_COUNTED));
    if (sampler->on_gpu) {
        GP_TRY(gp_sampler_fall_back(sampler, gp_histogram_to_gpu(histogram)));
    }
    const double started = gp_now();
    const struct gp_paced_job job = pace_for(&counter, values);
    GP_TRY(gp_run_paced(&job));
    gp_verbose_rate("computing", gp_now() - started, (double)values, "values");
    return GP_OK;
}
