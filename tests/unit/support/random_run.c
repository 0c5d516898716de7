#include "random_run.h"

enum { STEP_NS = 1000 };

struct script {
    GRand *random;
    struct builder_process *process;
    GArray *blocks, *live, *ids;
    uint32_t nodes[RANDOM_RUN_STACKS];
    uint64_t next_ids[BUILDER_WRITERS];
};

static guint below(struct script *script, guint limit)
{
    return (guint)g_rand_int_range(script->random, 0, (gint32)limit);
}

static void allocate(struct script *script, guint thread)
{
    struct builder_writer *writer = &script->process->writers[thread];
    struct random_block block = {below(script, 1U << below(script, 20)), writer->wanted.time_ns, UINT64_MAX,
                                 (int)below(script, RANDOM_RUN_STACKS), false};
    script->next_ids[thread] += below(script, 50) ? 1 : below(script, 1000) + 1;
    builder_allocate(writer, script->next_ids[thread], script->nodes[block.stack], block.bytes);
    g_array_append_val(script->live, script->blocks->len);
    g_array_append_val(script->ids, script->next_ids[thread]);
    g_array_append_val(script->blocks, block);
}

static void change(struct script *script, struct builder_writer *writer, bool thinned)
{
    static const enum mt_tag tags[] = {MT_TAG_FREE, MT_TAG_FREE_NEAR, MT_TAG_FREE_TEMPORARY};
    guint slot = below(script, script->live->len), index = g_array_index(script->live, guint, slot);
    guint form = below(script, thinned ? 6 : 3);
    uint64_t id = g_array_index(script->ids, uint64_t, index);
    if (form > 3) {
        BUILDER_RECORD(builder_events(writer), form == 4 ? MT_RECORD_THIN_KEEP : MT_RECORD_SHRINK, NULL, id,
                       below(script, 5000));
        return;
    }
    if (form == 3)
        BUILDER_RECORD(builder_events(writer), MT_RECORD_THIN_OUT, NULL, id);
    else
        builder_release(writer, id, tags[form]);
    g_array_index(script->blocks, struct random_block, index).died_ns = writer->wanted.time_ns;
    g_array_index(script->blocks, struct random_block, index).temporary = form == 2;
    g_array_remove_index_fast(script->live, slot);
}

GArray *random_run_add(struct builder *builder, uint32_t seed, int steps, bool thinned)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) live = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct script script = {.random = random, .live = live, .ids = ids};
    script.process = builder_process(builder, 10 + (int)builder->next_process, "/bin/app");
    script.blocks = g_array_new(FALSE, FALSE, sizeof(struct random_block));
    for (int i = 0; i < RANDOM_RUN_STACKS; i++) {
        g_autofree char *stack = g_strdup_printf("main;s%d", i);
        script.nodes[i] = builder_stack(script.process, MT_NODE_ROOT, stack);
    }
    for (int i = 0; i < BUILDER_WRITERS; i++)
        script.next_ids[i] = (uint64_t)i << 40;
    guint thread = 0;
    for (int step = 1; step <= steps; step++) {
        thread = below(&script, 8) ? thread : below(&script, BUILDER_WRITERS);
        script.process->writers[thread].wanted.time_ns = (uint64_t)step * STEP_NS;
        bool rising = step * 5 / steps % 2 == 0;
        if (live->len == 0 || below(&script, 10) < (rising ? 8 : 2))
            allocate(&script, thread);
        else
            change(&script, &script.process->writers[thread], thinned);
    }
    script.process->end_ns = (uint64_t)steps * STEP_NS;
    builder_end_process(script.process);
    return script.blocks;
}

double random_run_retained(const GArray *blocks, uint64_t at_ns, int stack)
{
    double bytes = 0;
    for (guint i = 0; i < blocks->len; i++) {
        const struct random_block *block = &g_array_index(blocks, struct random_block, i);
        if (block->born_ns <= at_ns && block->died_ns > at_ns && (stack < 0 || block->stack == stack))
            bytes += (double)block->bytes;
    }
    return bytes;
}
