/* derive.h: what views compute from a call tree. A derived tree must be freed before its source. */
#pragma once

#include "report/call_tree.h"

struct mt_sum {
    struct mt_tally self, total;
};

/* Sums by key, for g_free(). `keys` has one for each node. A stack adds to a key's total once, however often
 * the key recurs in it. */
struct mt_sum *mt_derive_sums(const struct mt_call_tree *tree, const uint32_t *keys, uint32_t key_count);

/* As mt_derive_sums(), with each node's name as its key. */
struct mt_sum *mt_derive_sums_by_name(const struct mt_call_tree *tree);

/* Trees merged from the leaf are far larger than their source, so they keep only the nodes whose stacks have
 * sizes that add up to `least`. A node's total still counts the children that were left out. */
struct mt_pruning {
    double (*size)(const struct mt_report *report, const struct mt_tally *tally);
    double least;
};

/* The root's children are the functions that allocate, and below them hang their callers. */
struct mt_call_tree *mt_derive_inverted(const struct mt_call_tree *tree, struct mt_pruning pruning);

/* Node 1 is that function at its outermost occurrence in each stack. Below it hang its callers,
 * or callees. */
struct mt_call_tree *mt_derive_callers(const struct mt_call_tree *tree, uint32_t name,
                                       struct mt_pruning pruning);
struct mt_call_tree *mt_derive_callees(const struct mt_call_tree *tree, uint32_t name);

/* Finds the function that the user means: by its whole name, its name without scope or parameters, or a part.
 * Returns -EINVAL if there is none, or with the candidates if there are several. */
int mt_derive_find(const struct mt_call_tree *tree, const char *wanted, uint32_t *name, struct mt_error *err);
