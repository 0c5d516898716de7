#include "tracer/tree.h"

#include "tracer/define.h"
#include "tracer/memory.h"

enum {
    FIRST_BITS = 8,
    BOUNDED_BITS = 18,
    UNBOUNDED_BITS = 26,
    BOUNDED_HEIRS = 1 << 19,
    UNBOUNDED_HEIRS = 1 << 24
};

struct mt_tree mt_tree;

int mt_tree_start(bool bounded)
{
    uint32_t count = bounded ? BOUNDED_HEIRS : UNBOUNDED_HEIRS;
    mt_tree.heirs = mt_memory_map(count * sizeof *mt_tree.heirs);
    mt_tree.heir_count = mt_tree.heirs ? count : 0;
    return mt_cache_start(&mt_tree.chains, FIRST_BITS, bounded ? BOUNDED_BITS : UNBOUNDED_BITS);
}

void mt_tree_clear(void)
{
    mt_cache_clear(&mt_tree.chains);
}

uint32_t mt_tree_add(struct mt_stream *definitions, uint32_t parent, const uint32_t *sites, uint32_t count)
{
    uint32_t first = mt_define_nodes(definitions, parent, sites, count);
    for (uint32_t i = count; first && i-- > 0;) {
        uint32_t node = first + i;
        if (i > 0 && node - 1 < mt_tree.heir_count)
            mt_tree.heirs[node - 1] = sites[i];
        else
            mt_cache_put(&mt_tree.chains, (uint64_t)(i > 0 ? node - 1 : parent) << 32 | sites[i], node);
    }
    return first;
}
