#include "racing.h"
#include "unit.h"

#include "tracer/live/by_address.h"

enum { BLOCKS = 1 << 13, TURNS = 400000 };

#define BASE ((UINT64_C(1) << 40) - 4096) /* the blocks span two leaves */

static uint64_t ids[BLOCKS * RACERS]; /* by address; 0 if absent */

static uint64_t size_of(uint64_t id)
{
    return id % MT_BY_ADDRESS_SIZE_LIMIT;
}

/* Racers' blocks lie 8 bytes apart, so they contend for each slot, group and link. */
static unsigned put_and_take(unsigned index)
{
    struct mt_by_address_stock stock = {0};
    unsigned faults = 0;
    uint64_t state = index;
    for (uint64_t turn = 1; turn <= TURNS; turn++) {
        uint64_t place = race_random(&state) % (1 + turn * (BLOCKS - 1) / TURNS) * RACERS + index;
        uint64_t id = turn * RACERS + index, displaced_id = 0;
        if (ids[place] || turn % 8 == 0) {
            struct mt_live_block block = mt_by_address_take(BASE + 8 * place);
            faults += block.id != ids[place] || block.size != size_of(block.id);
            ids[place] = 0;
        } else {
            faults +=
                !mt_by_address_put(&stock, BASE + 8 * place, id, size_of(id), &displaced_id) || displaced_id;
            ids[place] = id;
        }
    }
    return faults;
}

static bool cross_off(uintptr_t key, const struct mt_live_block *block, void *faults)
{
    *(unsigned *)faults += ids[(key - BASE) / 8] != block->id;
    ids[(key - BASE) / 8] = 0;
    return true;
}

static void neighbours_keep_their_own_blocks(void)
{
    CU_ASSERT_FATAL(mt_by_address_start(true) == 0);
    unsigned faults = race(put_and_take);
    mt_by_address_visit(cross_off, &faults);
    for (size_t i = 0; i < MT_COUNT(ids); i++)
        faults += ids[i] != 0;
    CU_ASSERT_EQUAL(faults, 0);
}

static void an_address_put_twice_displaces_its_first_block(void)
{
    struct mt_by_address_stock stock = {0};
    uint64_t displaced_id = 0;
    CU_ASSERT(mt_by_address_put(&stock, 4096, 5, 10, &displaced_id) && displaced_id == 0);
    CU_ASSERT(mt_by_address_put(&stock, 4096, 6, 10, &displaced_id) && displaced_id == 5);
    CU_ASSERT_EQUAL(mt_by_address_take(4096).id, 6);
    CU_ASSERT_EQUAL(mt_by_address_take(4096).id, 0);
}

static void large_blocks_take_only_so_much_memory(void)
{
    enum { LARGEST = MT_BY_ADDRESS_SIZE_LIMIT - 1, TRIES = 1 << 15 };
    const uint64_t last_id = mt_by_address_id_limit - 1;
    struct mt_by_address_stock stock = {0};
    uint64_t displaced_id = 0, address = UINT64_C(1) << 41;
    int admitted = 0;
    for (; admitted < TRIES && mt_by_address_put(&stock, address, 7, LARGEST, &displaced_id); admitted++)
        address += MT_BY_ADDRESS_SIZE_LIMIT;
    CU_ASSERT(admitted < TRIES && mt_by_address_take(address).id == 0);

    /* A small neighbour pays for the list. */
    CU_ASSERT(mt_by_address_put(&stock, address, 8, 24, &displaced_id));
    CU_ASSERT(mt_by_address_put(&stock, address + 32, last_id, LARGEST, &displaced_id));
    struct mt_live_block block = mt_by_address_take(address + 32);
    CU_ASSERT(block.id == last_id && block.size == LARGEST && displaced_id == 0);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(neighbours_keep_their_own_blocks),
    UNIT_TEST(an_address_put_twice_displaces_its_first_block),
    UNIT_TEST(large_blocks_take_only_so_much_memory),
    CU_TEST_INFO_NULL,
};
