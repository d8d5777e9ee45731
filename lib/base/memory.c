#include "lib/base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void report_out_of_memory(size_t count, size_t size)
{
    gp_set_message("out of memory: %.3g MB more were needed", (double)count * (double)size / 1e6);
}

/* Faulting a large array in by 4 kB pages can take longer than filling it. The advice covers all
 * the pages that the array touches: if it split their mapping, realloc would have to copy. */
static void ask_for_huge_pages(char *memory, size_t bytes)
{
    if (bytes >= (size_t)4 << 20) {
        const size_t before = (uintptr_t)memory % (size_t)getpagesize();
        madvise(memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
    }
}

void *gp_allocate(size_t count, size_t size)
{
    void *memory = count <= PTRDIFF_MAX / size ? calloc(count ? count : 1, size) : NULL;
    if (!memory) {
        report_out_of_memory(count, size);
        return NULL;
    }
    ask_for_huge_pages(memory, count * size);
    return memory;
}

void *gp_grow(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (array && needed <= *capacity) {
        return array;
    }
    const size_t geometric = *capacity + *capacity / 2 + 8;
    const size_t count = needed > geometric ? needed : geometric;
    void *grown = count <= PTRDIFF_MAX / size ? realloc(array, count * size) : NULL;
    if (!grown) {
        report_out_of_memory(count, size);
        return array;
    }
    ask_for_huge_pages(grown, count * size);
    *capacity = count;
    return grown;
}

void gp_free_pointer(void *address)
{
    free(*(void **)address);
}

int gp_copy_text(char **copy, const char *text, size_t length)
{
    GP_TRY(GP_ALLOCATE(*copy, length + 1));
    memcpy(*copy, text, length);
    return GP_OK;
}
