/* A job's GPU buffers, which grow on demand and are freed together. All zeros is an empty pool.
 * `buffer` is the address of a pointer. If that points to one of the pool's buffers, the buffer is
 * used again, or replaced if too small, which loses its contents. Otherwise a new one is made. */
#pragma once

#include <stddef.h>

enum { GP_POOL_MAX_BUFFERS = 64 };

struct gp_gpu_pool {
    void *memory[GP_POOL_MAX_BUFFERS];
    size_t bytes[GP_POOL_MAX_BUFFERS];
};

/* New GPU memory starts as zeros. Failures are GP_GPU_FAILED. */
int gp_pool_reserve(struct gp_gpu_pool *pool, void *buffer, size_t bytes);

/* The same for pinned host memory, which starts as anything. */
int gp_pool_reserve_pinned(struct gp_gpu_pool *pool, void *buffer, size_t bytes);

/* Reserves GPU memory, and copies to it from the host. */
int gp_pool_upload(struct gp_gpu_pool *pool, void *buffer, const void *from, size_t bytes);

void gp_pool_free(struct gp_gpu_pool *pool);
