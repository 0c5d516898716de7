#include "condensed_run.h"

#include "common/checkpoint.h"

#define RECORD(kind, ...) BUILDER_RECORD(records, kind, NULL, __VA_ARGS__)
#define UP(change) (UINT64_C(2) * (change))
#define DOWN(change) (UP(change) - 1)
#define SUM(kind, bucket) ((kind) | (bucket) << 3)

static void add_times(GByteArray *records, uint64_t offset)
{
    RECORD(MT_RECORD_CHECKPOINT_HEAD, 6000, 5, 0, 0);
    RECORD(MT_RECORD_CHECKPOINT_POSITION, 0, 0, offset, 7000, 1);
    RECORD(MT_RECORD_CHECKPOINT_MOMENT, 0, 1000, 0, 1, 0, 0, 0, 0, 0, 0);
    RECORD(MT_RECORD_CHECKPOINT_MOMENT, 1000, 0, 4, 0, 0, 0, 0, 0, 0, 0);
    RECORD(MT_RECORD_CHECKPOINT_MOMENT, 2000, 1500, 5, 1, 2000, 8192, 4096, 0, 1150, 0);
    RECORD(MT_RECORD_CHECKPOINT_MOMENT, 5000, 1000, 5, 0, 2000, 8192, 4096, 0, 1150, 0);
    RECORD(MT_RECORD_CHECKPOINT_HEAP, MT_HEAP_MALLOC, 2, mt_real_from(150), mt_real_from(1300), 0, 0, 0, 0);
    RECORD(MT_RECORD_CHECKPOINT_TREND, 2000, 8192, 1150, 0, 1300, 0);
}

static void add_blocks(GByteArray *records, uint32_t a, uint32_t b)
{
    BUILDER_RECORD(records, MT_RECORD_CHECKPOINT_THREAD, "main", 1, 10, 1);
    RECORD(MT_RECORD_CHECKPOINT_CONTEXT, 1, MT_HEAP_MALLOC, 0, MT_SAMPLER_EXACT, 0);
    RECORD(MT_RECORD_CHECKPOINT_ACCOUNTS, 1, UP(a), 1, UP(b - a));
    RECORD(MT_RECORD_CHECKPOINT_SUMS, SUM(MT_SUM_ALLOCATED, 7), UP(1), UP(1), 3, 300);
    RECORD(MT_RECORD_CHECKPOINT_SUMS, SUM(MT_SUM_ALLOCATED, 6), UP(2), UP(2), 1, 50,
           SUM(MT_SUM_ALLOCATED, 10), DOWN(1), DOWN(1), 1, 1000);
    RECORD(MT_RECORD_CHECKPOINT_SUMS, MT_SUM_HELD, UP(1), UP(1), 0, 1, 2, 200, MT_SUM_HELD, 0, 0, 0, 2, 1,
           1000);
    RECORD(MT_RECORD_CHECKPOINT_BLOCKS, 2 << 3 | 1, 1, 100, UP(1), 1 << 3 | 1, 2, 50, UP(1));
    RECORD(MT_RECORD_CHECKPOINT_AWAITED, 9, MT_END_FREED, 0, 0);
}

void condensed_run_add(struct builder *builder, struct mt_cursor changes)
{
    struct builder_process *process = builder_process(builder, 10, "/bin/app");
    struct builder_writer *writer = &process->writers[0];
    uint32_t a = builder_stack(process, MT_NODE_ROOT, "main;a"),
             b = builder_stack(process, MT_NODE_ROOT, "main;b");
    writer->wanted.time_ns = 2000;
    builder_allocate(writer, 5, b, 50);
    writer->wanted.time_ns = 7000;
    add_times(process->checkpoint, builder_events(writer)->len);
    add_blocks(process->checkpoint, a, b);
    builder_allocate(writer, 9, a, 7);
    builder_release(writer, 5, MT_TAG_FREE);
    while (changes.end - changes.at >= 2) {
        process->checkpoint->data[changes.at[0] % process->checkpoint->len] = changes.at[1];
        changes.at += 2;
    }
    builder_mark(builder, 3000, "m");
    builder_end_process(process);
    builder_finish(builder);
}
