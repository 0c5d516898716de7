/* folded_wrappers.c: lists the found wrappers that a profile's stacks end in. */
#include "model/profile_builder.h"

static int by_bytes(const void *a, const void *b, void *bytes)
{
    double first = *(double *)g_hash_table_lookup(bytes, *(const char *const *)a),
           second = *(double *)g_hash_table_lookup(bytes, *(const char *const *)b);
    return first != second ? (first < second) - (first > second)
                           : strcmp(*(const char *const *)a, *(const char *const *)b);
}

void mt_profile_builder_list_wrappers(struct mt_profile_builder *builder,
                                      const struct mt_stack_resolver *stacks)
{
    g_autoptr(GHashTable) bytes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    GPtrArray *labels = g_ptr_array_new();
    for (guint i = 0; i < builder->rows->len; i++) {
        const struct mt_row *row = &g_array_index(builder->rows, struct mt_row, i);
        const uint32_t *stack = row->sole_metric == MT_METRIC_HELD ? row->origin : row->node;
        for (uint32_t at = stack[MT_STACKS_RAW]; at; at = stacks->tree.nodes[at].parent) {
            const struct mt_frame_facts *facts =
                mt_frame_table_facts(stacks->frames, stacks->tree.nodes[at].frame);
            if (facts->role == MT_ROLE_ENTRY || facts->role == MT_ROLE_LIBRARY)
                continue;
            if (facts->role != MT_ROLE_FOUND_WRAPPER)
                break;
            const char *label = mt_symbols_simplify(stacks->frames->symbols, facts->frame)->label;
            double *sum = g_hash_table_lookup(bytes, label);
            if (!sum) {
                g_hash_table_insert(bytes, (void *)label, sum = g_new0(double, 1));
                g_ptr_array_add(labels, (void *)label);
            }
            *sum += MAX(row->amounts[MT_METRIC_RETAINED].bytes, row->amounts[MT_METRIC_PEAK].bytes);
        }
    }
    g_ptr_array_sort_with_data(labels, by_bytes, bytes);
    builder->profile.found_wrapper_count = labels->len;
    builder->profile.found_wrappers = (const char *const *)g_ptr_array_free(labels, FALSE);
    g_ptr_array_add(builder->owned_arrays, (void *)builder->profile.found_wrappers);
}
