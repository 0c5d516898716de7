/* function_search.h: looks in stacks for a function that the user has named: in full, by its symbol, or
 * without its parameters or scope. */
#pragma once

#include "stacks/stack_resolver.h"

/* Set the first two fields, and leave the rest zero. */
struct mt_function_search {
    struct mt_stack_resolver *stacks;
    const char *function;
    struct mt_map frames, nodes; /* to 1 + the answer */
};

void mt_function_search_clear(struct mt_function_search *search);

/* Whether a raw stack has it. */
bool mt_function_search_stack(struct mt_function_search *search, uint32_t node);

/* Whether any stack that the process ever recorded has it. This resolves all of their addresses. */
bool mt_function_search_image(struct mt_function_search *search, const struct mt_image *image);
