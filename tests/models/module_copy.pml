/* Before glibc 2.35, walkers rewrite the sorted copy of the loader's lists, and a third thread searches it. One
 * that finds the edition even and unchanged has seen no span in part.
 *
 * LOAD src/tracer/libc/module_list.c: #define LOAD(place) __atomic_load_n(&(place), ORDER)
 * STORE src/tracer/libc/module_list.c: #define STORE(place, value) __atomic_store_n(&(place), value, ORDER)
 * BEGIN src/tracer/libc/module_list.c: atomic_compare_exchange_strong(&sorted.edition, &edition, edition + 1)
 * FINISH src/tracer/libc/module_list.c: sorted.edition++;
 * FIRST_LOOK src/tracer/libc/module_list.c: uint64_t edition = sorted.edition; */
#define THREADS 3
#define LOCATIONS 4
#define VALUES 5
#include "memory.pmh"

#define EDITION 0
#define START 1
#define END 2
#define OTHER_SPANS 3

active proctype reader() {
    byte before, start, end, after;
    load(before, EDITION, FIRST_LOOK);
    load(start, START, LOAD);
    load(end, END, LOAD);
    load(after, EDITION, RELAXED);
    assert(before % 2 || after != before || start == end)
}

active [2] proctype walker() {
    change(EDITION, LATEST(EDITION) % 2 == 0, LATEST(EDITION) + 1, BEGIN);
    touch(OTHER_SPANS);
    store(START, _pid, STORE);
    store(END, _pid, STORE);
    change(EDITION, true, LATEST(EDITION) + 1, FINISH)
}
