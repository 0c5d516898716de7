/* The condenser's table of live blocks, against a plain array, and when memory runs out. */
#include "tracer/condense/kept_blocks.h"
#include "tracer/os/memory.h"
#include "unit.h"

#include <glib.h>

enum { IDS = 60000 };

static size_t mapped_bytes, most_bytes = SIZE_MAX;

void *mt_memory_map(size_t bytes)
{
    if (mapped_bytes + bytes > most_bytes)
        return NULL;
    mapped_bytes += bytes;
    return g_malloc0(bytes);
}

void mt_memory_unmap(void *memory, size_t bytes)
{
    mapped_bytes -= bytes;
    g_free(memory);
}

void mt_memory_discard(void *memory, size_t bytes)
{
    memset(memory, 0, bytes);
}

/* Runs of ids, lone ones, and sizes on both sides of what fits a block. Returns the wrong answers. */
static unsigned churn(struct mt_kept_blocks *kept_blocks)
{
    g_autofree uint64_t *sizes = g_new0(uint64_t, IDS);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned wrong = 0;
    for (uint32_t step = 0, index = 0; step < 600000; step++) {
        index = g_rand_int_range(random, 0, 3000) ? index + (uint32_t)g_rand_int_range(random, 1, 3)
                                                  : g_rand_int(random);
        index %= IDS;
        uint64_t id = index < IDS / 10 ? (uint64_t)index << 20 : index;
        uint32_t group;
        struct mt_packed_block *block = mt_kept_blocks_find(kept_blocks, id, &group);
        wrong += (block ? mt_kept_blocks_read(kept_blocks, block).bytes : 0) != sizes[index];
        if (block) {
            mt_kept_blocks_remove(kept_blocks, group, block);
            sizes[index] = 0;
        } else if (step / 100000 % 2 == 0 || step % 50 == 0) {
            sizes[index] = 1 + (g_rand_int(random) >> 11);
            mt_kept_blocks_set(kept_blocks, mt_kept_blocks_claim(kept_blocks, id), 1, sizes[index], step);
        }
    }
    return wrong;
}

static void blocks_are_found_until_they_are_removed(void)
{
    struct mt_arena arena = {0};
    struct mt_kept_blocks kept_blocks = {0};
    mt_kept_blocks_init(&kept_blocks, &arena);
    CU_ASSERT(churn(&kept_blocks) == 0 && !arena.failed);
    mt_arena_clear(&arena);
    CU_ASSERT(mapped_bytes == 0);
}

static void a_lack_of_memory_is_noticed_and_harmless(void)
{
    for (most_bytes = 1100 << 10; most_bytes < 2 << 20; most_bytes += 400 << 10) {
        struct mt_arena arena = {0};
        struct mt_kept_blocks kept_blocks = {0};
        mt_kept_blocks_init(&kept_blocks, &arena);
        churn(&kept_blocks);
        CU_ASSERT(arena.failed);
        mt_arena_clear(&arena);
        CU_ASSERT(mapped_bytes == 0);
    }
    most_bytes = SIZE_MAX;
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(blocks_are_found_until_they_are_removed),
    UNIT_TEST(a_lack_of_memory_is_noticed_and_harmless),
    CU_TEST_INFO_NULL,
};
