#include "racing.h"
#include "unit.h"

#include "tracer/live/free_filter.h"

enum { BLOCKS = 64, TURNS = 500000 };

/* Racers' blocks share words, and bits too. */
static uintptr_t address_of(unsigned racer, unsigned block)
{
    return 0x10000 + ((uintptr_t)block * RACERS + racer) * 16;
}

static unsigned add_and_remove(unsigned index)
{
    bool held[BLOCKS] = {0};
    unsigned faults = 0;
    uint64_t state = index;
    for (unsigned turn = 0; turn < TURNS + BLOCKS; turn++) {
        unsigned block = turn < TURNS ? race_random(&state) % BLOCKS : turn - TURNS;
        uintptr_t address = address_of(index, block);
        if (held[block]) {
            faults += !mt_free_filter_may_hold((void *)address);
            mt_free_filter_remove(address);
        } else if (turn < TURNS) {
            mt_free_filter_add(address);
        }
        held[block] = !held[block];
    }
    return faults;
}

static void it_never_lets_a_held_block_by_and_ends_empty(void)
{
    CU_ASSERT_FATAL(mt_free_filter_start() == 0);
    CU_ASSERT_EQUAL(race(add_and_remove), 0);
    for (unsigned i = 0; i < BLOCKS * RACERS; i++)
        CU_ASSERT_FALSE(mt_free_filter_may_hold((void *)address_of(i % RACERS, i / RACERS)));
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(it_never_lets_a_held_block_by_and_ends_empty),
    CU_TEST_INFO_NULL,
};
