/* tcmalloc.c: hooks for the interface of gperftools' tcmalloc. hook_rows.h explains the rows. */
#include "hook_rows.h"

#include "tracer/state/after_fork.h"

// clang-format off
#define ALLOCATORS(ROW) \
    ROW(tc_malloc, "s", 0)                    ROW(tc_malloc_skip_new_handler, "s", 0) \
    ROW(tc_calloc, "ns", ZEROES)              ROW(tc_realloc, "ps", 0) \
    ROW(tc_memalign, "as", 0)                 ROW(tc_posix_memalign, "ras", 0) \
    ROW(tc_valloc, "s", PAGE_ALIGNED)         ROW(tc_pvalloc, "s", PAGE_ALIGNED) \
    ROW(tc_new, "s", 0)                       ROW(tc_newarray, "s", 0) \
    ROW(tc_new_nothrow, "s", 0)               ROW(tc_newarray_nothrow, "s", 0) \
    ROW(tc_new_aligned, "sa", 0)              ROW(tc_newarray_aligned, "sa", 0) \
    ROW(tc_new_aligned_nothrow, "sa", 0)      ROW(tc_newarray_aligned_nothrow, "sa", 0)

#define RELEASERS(ROW) \
    ROW(tc_free) ROW(tc_cfree) ROW(tc_free_sized) ROW(tc_free_aligned_sized) \
    ROW(tc_delete) ROW(tc_delete_sized) ROW(tc_delete_nothrow) \
    ROW(tc_delete_aligned) ROW(tc_delete_sized_aligned) ROW(tc_delete_aligned_nothrow) \
    ROW(tc_deletearray) ROW(tc_deletearray_sized) ROW(tc_deletearray_nothrow) \
    ROW(tc_deletearray_aligned) ROW(tc_deletearray_sized_aligned) ROW(tc_deletearray_aligned_nothrow)
// clang-format on

MT_KEPT_AFTER_FORK(extension);

#define ROW_ENTRY MT_ENTRY_TCMALLOC
ALLOCATORS(ALLOCATOR_HOOK)
RELEASERS(RELEASER_HOOK)
