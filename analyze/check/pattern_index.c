/* A name can match only if it contains every literal piece of a pattern. So each pattern is filed in a trie
 * under one piece, the one that the fewest others share, and each of a name's suffixes is looked up there. */
#include "check/pattern_index.h"

#include "base/map.h"

struct trie_node {
    guint first; /* 1 + the first pattern filed here, or 0 */
    guint seen;  /* the last search that came here */
};

struct mt_pattern_index {
    struct mt_map children; /* node and byte to node; the root is 0 */
    GArray *nodes;          /* struct trie_node */
    guint *next;            /* by pattern: 1 + the next in its node, or 0 */
    guint search;
    GArray *found;
};

static guint users_of(GHashTable *users, const char *piece)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(users, piece));
}

static const char *rarest_piece(char **pieces, GHashTable *users)
{
    const char *best = "";
    for (; *pieces; pieces++) {
        guint own = users_of(users, *pieces), other = users_of(users, best);
        if (**pieces && (!*best || own < other || (own == other && strlen(*pieces) > strlen(best))))
            best = *pieces;
    }
    return best;
}

static void file_under(struct mt_pattern_index *index, const char *piece, guint pattern)
{
    guint node = 0;
    for (; *piece; piece++) {
        uint64_t *child = mt_map_claim(&index->children, mt_map_pair(node, (uint8_t)*piece));
        if (!*child)
            *child = g_array_set_size(index->nodes, index->nodes->len + 1)->len - 1;
        node = (guint)*child;
    }
    guint *first = &g_array_index(index->nodes, struct trie_node, node).first;
    index->next[pattern] = *first;
    *first = pattern + 1;
}

struct mt_pattern_index *mt_pattern_index_new(const GPtrArray *patterns, const char *specials)
{
    struct mt_pattern_index *index = g_new0(struct mt_pattern_index, 1);
    index->nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct trie_node)), 1);
    index->next = g_new(guint, patterns->len);
    index->found = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autoptr(GPtrArray) split = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GHashTable) users = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < patterns->len; i++) {
        g_ptr_array_add(split, g_strsplit_set(patterns->pdata[i], specials, -1));
        for (char **piece = split->pdata[i]; *piece; piece++)
            g_hash_table_insert(users, *piece, GUINT_TO_POINTER(users_of(users, *piece) + 1));
    }
    for (guint i = 0; i < patterns->len; i++)
        file_under(index, rarest_piece(split->pdata[i], users), i);
    return index;
}

void mt_pattern_index_free(struct mt_pattern_index *index)
{
    mt_map_clear(&index->children);
    g_array_unref(index->nodes);
    g_array_unref(index->found);
    g_free(index->next);
    g_free(index);
}

static void collect(struct mt_pattern_index *index, guint number)
{
    struct trie_node *node = &g_array_index(index->nodes, struct trie_node, number);
    for (guint at = node->seen == index->search ? 0 : node->first; at; at = index->next[at - 1])
        g_array_append_vals(index->found, &(guint){at - 1}, 1);
    node->seen = index->search;
}

const GArray *mt_pattern_index_candidates(struct mt_pattern_index *index, const char *name)
{
    index->search++;
    g_array_set_size(index->found, 0);
    collect(index, 0);
    for (; *name; name++) {
        guint node = 0;
        for (const char *at = name;
             (node = (guint)mt_map_get(&index->children, mt_map_pair(node, (uint8_t)*at))); at++)
            collect(index, node);
    }
    return index->found;
}
