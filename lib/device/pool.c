#include "lib/device/pool.h"

#include "lib/base/status.h"
#include "lib/device/runtime.h"

/* The slot that holds `memory`, else the first free one, else GP_POOL_MAX_BUFFERS. */
static size_t find_slot(const struct gp_gpu_pool *pool, const void *memory)
{
    for (size_t slot = 0; slot < GP_POOL_MAX_BUFFERS; slot++) {
        if (pool->memory[slot] == memory) {
            return slot;
        }
    }
    return memory ? find_slot(pool, NULL) : GP_POOL_MAX_BUFFERS;
}

static int reserve(struct gp_gpu_pool *pool, void **buffer, size_t bytes,
                   int (*allocate)(void *, size_t))
{
    const size_t slot = find_slot(pool, *buffer);
    if (slot == GP_POOL_MAX_BUFFERS) {
        return GP_FAIL_GPU("a job may hold only %d GPU buffers", GP_POOL_MAX_BUFFERS);
    }
    if (pool->memory[slot] && bytes <= pool->bytes[slot]) {
        return GP_OK;
    }
    /* A buffer that has grown once is likely to grow again. */
    pool->bytes[slot] = pool->memory[slot] ? bytes + bytes / 8 : bytes;
    gp_gpu.release(pool->memory[slot]);
    pool->memory[slot] = NULL;
    const int status = allocate(&pool->memory[slot], pool->bytes[slot]);
    *buffer = pool->memory[slot];
    return status;
}

int gp_pool_reserve(struct gp_gpu_pool *pool, void *buffer, size_t bytes)
{
    return reserve(pool, buffer, bytes, gp_gpu.allocate);
}

int gp_pool_reserve_pinned(struct gp_gpu_pool *pool, void *buffer, size_t bytes)
{
    return reserve(pool, buffer, bytes, gp_gpu.allocate_pinned);
}

int gp_pool_upload(struct gp_gpu_pool *pool, void *buffer, const void *from, size_t bytes)
{
    GP_TRY(gp_pool_reserve(pool, buffer, bytes));
    return gp_gpu.copy(*(void **)buffer, from, bytes);
}

void gp_pool_free(struct gp_gpu_pool *pool)
{
    for (size_t slot = 0; slot < GP_POOL_MAX_BUFFERS; slot++) {
        gp_gpu.release(pool->memory[slot]);
    }
    *pool = (struct gp_gpu_pool){0};
}
