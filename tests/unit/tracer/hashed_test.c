#include "racing.h"
#include "unit.h"

#include "tracer/live/free_filter.h"
#include "tracer/live/hashed.h"

enum { BLOCKS = 1 << 12, TURNS = 200000, THINNER = 0 };

static _Atomic unsigned char removals[(TURNS + 1) * RACERS]; /* by id */
static bool was_put[MT_COUNT(removals)];
static _Atomic unsigned owners_left = RACERS - 1;

static uint64_t size_of(uint64_t id)
{
    return id * 3;
}

static bool thin(uintptr_t key, const struct mt_live_block *block, void *faults)
{
    *(unsigned *)faults += block->size != size_of(block->id);
    uint8_t level = block->id % 5 ? block->level % 30 + 1 : 0;
    if (mt_hashed_revise(key, block, level) && !level)
        removals[block->id]++;
    return true;
}

static unsigned own_or_thin(unsigned index)
{
    uint64_t ids[BLOCKS] = {0}, state = index;
    unsigned faults = 0;
    while (index == THINNER && owners_left)
        mt_hashed_visit(thin, &faults);
    for (uint64_t turn = 1; index != THINNER && turn <= TURNS + BLOCKS; turn++) {
        uint64_t place = turn <= TURNS ? race_random(&state) % BLOCKS : turn - TURNS - 1;
        uint64_t key = (1 + place * RACERS + index) * 16, id = turn * RACERS + index, displaced_id = 0;
        if (ids[place]) {
            struct mt_live_block block =
                mt_free_filter_may_hold((void *)key) ? mt_hashed_take(key) : (struct mt_live_block){0};
            faults += block.id && (block.id != ids[place] || block.size != size_of(block.id));
            removals[ids[place]] += block.id != 0;
            ids[place] = 0;
        } else if (turn <= TURNS) {
            was_put[id] =
                mt_hashed_put(key, &(struct mt_live_block){.id = id, .size = size_of(id)}, &displaced_id);
            faults += !was_put[id] || displaced_id;
            ids[place] = id;
        }
    }
    owners_left -= index != THINNER;
    return faults;
}

static void each_block_is_freed_or_thinned_out_exactly_once(void)
{
    CU_ASSERT_FATAL(mt_free_filter_start() == 0);
    unsigned faults = race(own_or_thin);
    for (size_t id = 0; id < MT_COUNT(removals); id++)
        faults += removals[id] != was_put[id];
    CU_ASSERT_EQUAL(faults, 0);
    CU_ASSERT_EQUAL(mt_hashed_count(), 0);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(each_block_is_freed_or_thinned_out_exactly_once),
    CU_TEST_INFO_NULL,
};
