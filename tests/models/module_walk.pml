/* Before glibc 2.35, a thread walks the loader's lists while another unloads a module. The link_map is never
 * freed under the walker.
 *
 * COUNT_FREE src/tracer/libc/module_list.c: frees++;
 * SEE_WALKERS src/tracer/libc/module_list.c: block && walkers &&
 * ENTER src/tracer/libc/module_list.c: walkers++;
 * SEE_FREES src/tracer/libc/module_list.c: uint32_t frees_before = frees;
 * LEAVE src/tracer/libc/module_list.c: walkers--; */
#define THREADS 2
#define LOCATIONS 4
#define VALUES 3
#include "memory.pmh"

#define IS_UNLINKED 0
#define FREES 1
#define WALKERS 2
#define LINK_MAP 3

active proctype loader() {
    byte walkers = 1;
    store(IS_UNLINKED, 1, RELAXED);
    change(FREES, true, 1, COUNT_FREE);
    do
    :: walkers -> load(walkers, WALKERS, SEE_WALKERS)
    :: else -> break
    od;
    touch(LINK_MAP)
}

active proctype walker() {
    byte seen;
    change(WALKERS, true, 1, ENTER);
    load(seen, FREES, SEE_FREES);
    load(seen, IS_UNLINKED, RELAXED);
    if
    :: !seen -> touch(LINK_MAP)
    :: else
    fi;
    change(WALKERS, true, 0, LEAVE)
}
