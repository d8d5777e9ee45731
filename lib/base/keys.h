/* A hash table that interns strings, such as the keys of -g. Each gets an ordinal, from 0 in order
 * of first appearance. All zeros is an empty table. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum { GP_MAX_KEYS = INT32_MAX };

struct gp_keys {
    size_t count;
    struct gp_buffer text; /* each key, and a NUL after it */
    size_t *starts;        /* each key's offset in `text`, then the end of the last */
    size_t start_capacity;
    uint64_t *slots; /* hash << 32 | (ordinal + 1), or 0 if free */
    size_t slot_count;
};

/* Finds a key or adds it. A new key's ordinal is the previous `count`. */
int gp_keys_add(struct gp_keys *keys, const char *text, size_t length, size_t *ordinal);

bool gp_keys_find(const struct gp_keys *keys, const char *text, size_t length, size_t *ordinal);

/* gp_keys_add in three steps, so that the cache misses of many keys overlap. */
uint32_t gp_keys_hash(const char *text, size_t length);
void gp_keys_prefetch(const struct gp_keys *keys, const uint32_t *hashes, size_t count);
int gp_keys_add_hashed(struct gp_keys *keys, const char *text, size_t length, uint32_t hash,
                       size_t *ordinal);

/* NUL-terminated, and valid until a key is added. */
static inline const char *gp_keys_text(const struct gp_keys *keys, size_t ordinal)
{
    return keys->text.bytes + keys->starts[ordinal];
}

void gp_keys_free(struct gp_keys *keys);
