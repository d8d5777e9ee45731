/* Open addressing with linear probing, at most half full. */
#include "lib/base/keys.h"

#include "lib/base/memory.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Packs up to eight bytes into a word by overlapping loads, which avoids a mispredicted loop. */
static inline uint64_t load_short_key(const char *text, size_t length)
{
    uint32_t halves[2] = {0, 0};
    if (length >= sizeof *halves) {
        memcpy(&halves[0], text, sizeof *halves);
        memcpy(&halves[1], text + length - sizeof *halves, sizeof *halves);
    } else if (length > 0) {
        const unsigned char *bytes = (const unsigned char *)text;
        halves[0] = (uint32_t)(bytes[0] | bytes[length / 2] << 8 | bytes[length - 1] << 16);
    }
    return (uint64_t)halves[1] << 32 | halves[0];
}

uint32_t gp_keys_hash(const char *text, size_t length)
{
    uint64_t hash = mix(0, length);
    for (uint64_t word; length > sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = mix(hash, word);
    }
    return (uint32_t)(mix(mix(hash, load_short_key(text, length)), 0) >> 32);
}

static int enlarge(struct gp_keys *keys)
{
    const size_t slot_count = keys->slot_count ? 2 * keys->slot_count : 256;
    uint64_t *slots = NULL;
    GP_TRY(GP_ALLOCATE(slots, slot_count));
    for (size_t old = 0; old < keys->slot_count; old++) {
        if (keys->slots[old]) {
            size_t index = keys->slots[old] >> 32;
            while (slots[index &= slot_count - 1]) {
                index++;
            }
            slots[index] = keys->slots[old];
        }
    }
    free(keys->slots);
    keys->slots = slots;
    keys->slot_count = slot_count;
    return GP_OK;
}

static bool is_key(const struct gp_keys *keys, size_t ordinal, const char *text, size_t length)
{
    const char *key = gp_keys_text(keys, ordinal);
    return keys->starts[ordinal + 1] - keys->starts[ordinal] == length + 1 &&
           (length <= sizeof(uint64_t) ? load_short_key(key, length) == load_short_key(text, length)
                                       : memcmp(key, text, length) == 0);
}

static int store(struct gp_keys *keys, const char *text, size_t length)
{
    if (keys->count == GP_MAX_KEYS) {
        return GP_FAIL("there are more than %d keys", GP_MAX_KEYS);
    }
    GP_TRY(GP_RESERVE(keys->starts, keys->start_capacity, keys->count + 2));
    keys->starts[keys->count] = keys->text.length;
    gp_buffer_append(&keys->text, text, length);
    GP_TRY(keys->text.status);
    keys->starts[++keys->count] = ++keys->text.length;
    return GP_OK;
}

/* The key's slot, or the free one that it would take. */
static uint64_t *find_slot(const struct gp_keys *keys, uint64_t hash, const char *text,
                           size_t length)
{
    for (size_t index = hash;; index++) {
        uint64_t *slot = &keys->slots[index & (keys->slot_count - 1)];
        if (!*slot || (*slot >> 32 == hash && is_key(keys, (uint32_t)*slot - 1, text, length))) {
            return slot;
        }
    }
}

int gp_keys_add_hashed(struct gp_keys *keys, const char *text, size_t length, uint32_t hash,
                       size_t *ordinal)
{
    if (2 * keys->count >= keys->slot_count) {
        GP_TRY(enlarge(keys));
    }
    uint64_t *slot = find_slot(keys, hash, text, length);
    if (!*slot) {
        GP_TRY(store(keys, text, length));
        *slot = (uint64_t)hash << 32 | keys->count;
    }
    *ordinal = (uint32_t)*slot - 1;
    return GP_OK;
}

bool gp_keys_find(const struct gp_keys *keys, const char *text, size_t length, size_t *ordinal)
{
    const uint64_t slot =
        keys->count ? *find_slot(keys, gp_keys_hash(text, length), text, length) : 0;
    *ordinal = (uint32_t)slot - 1;
    return slot != 0;
}

int gp_keys_add(struct gp_keys *keys, const char *text, size_t length, size_t *ordinal)
{
    return gp_keys_add_hashed(keys, text, length, gp_keys_hash(text, length), ordinal);
}

/* A lookup makes three dependent loads (slot, offset, text), so each has a pass of its own. */
void gp_keys_prefetch(const struct gp_keys *keys, const uint32_t *hashes, size_t count)
{
    enum { SLOTS_IN_CACHE = 1 << 13, PASSES = 3 };
    for (int pass = 0; pass < PASSES && keys->slot_count > SLOTS_IN_CACHE; pass++) {
        for (size_t index = 0; index < count; index++) {
            const uint64_t *slot = &keys->slots[hashes[index] & (keys->slot_count - 1)];
            if (pass == 0) {
                __builtin_prefetch(slot);
                continue;
            }
            slot += *slot >> 32 != hashes[index] && slot + 1 < keys->slots + keys->slot_count;
            const size_t *start = &keys->starts[(uint32_t)*slot - (*slot != 0)];
            __builtin_prefetch(pass == 1 ? (const char *)start : keys->text.bytes + *start);
        }
    }
}

void gp_keys_free(struct gp_keys *keys)
{
    gp_buffer_free(&keys->text);
    free(keys->starts);
    free(keys->slots);
    *keys = (struct gp_keys){0};
}
