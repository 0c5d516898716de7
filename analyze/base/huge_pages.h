/* huge_pages.h: tables of millions of stacks spend much of their time on page faults and TLB misses. */
#pragma once

#include <glib.h>

/* Asks the kernel to back a block from malloc with huge pages, if it is large. Returns the block. */
void *mt_huge_pages_for(void *block);

/* g_array_append_vals() for an array that may grow large. Returns the new length. */
static inline guint mt_huge_pages_append(GArray *array, const void *element)
{
    if (g_array_append_vals(array, element, 1)->len % (1 << 14) == 0)
        mt_huge_pages_for(array->data);
    return array->len;
}
