/* mmap.c: hooks for the calls that make, move, protect and end mappings, or move the break. Allocators call
 * them from inside malloc and while they start up, so the way to the real function neither allocates nor
 * starts the tracer. */
#include "hook.h"
#include "python_heap.h"
#include "ruby_heap.h"

#include "common/syscall.h"
#include "tracer/leaks/barrier.h"
#include "tracer/leaks/unseen.h"
#include "tracer/libc/exports.h"
#include "tracer/libc/libc.h"
#include "tracer/process/mappings.h"
#include "tracer/process/own_break.h"
#include "tracer/process/resident_mappings.h"
#include "tracer/snapshot/withheld.h"
#include "tracer/stack/executable.h"
#include "tracer/state/after_fork.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANY_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC };

MT_KEPT_AFTER_FORK(known);

static void *look_up(_Atomic(void *) *known, const char *name)
{
    if (MT_UNLIKELY(!*known))
        *known = mt_exports_find_next(name).address;
    return *known;
}

#define NEXT(name)                                  \
    __extension__({                                 \
        static _Atomic(void *) known;               \
        (__typeof__(name) *)look_up(&known, #name); \
    })

/* libc's malloc never comes through the hooks: an address in libc is that of a callback's tail call. An
 * allocator inside the executable hides its blocks from the tracer, so its mappings are all there is to show.
 */
static bool is_allocator(uintptr_t caller)
{
    const struct link_map *module = mt_loader_module_at((const void *)(caller - 1));
    return mt_thread.in_allocator ||
           (module && module->l_prev && mt_exports_find_in(module, "malloc") && !mt_libc_is_module(module));
}

/* Of a mapping with a descriptor. A leak check's limits count shared memory too. */
static enum mt_mapping_kind kind_of_file(int protection, int flags, int fd)
{
    enum { ZERO_MAJOR = 1, ZERO_MINOR = 5 };
    struct stat file = {0};
    bool is_reserved = !(protection & ANY_ACCESS);
    if (!mt_tracer.config.scans || !(is_reserved || protection & PROT_WRITE) ||
        MT_SYSCALL(SYS_fstat, fd, &file) < 0)
        return MT_MAPPING_FOREIGN;
    bool is_memory = S_ISCHR(file.st_mode) ? file.st_rdev == (ZERO_MAJOR << 8 | ZERO_MINOR)
                                           : (flags & MAP_SHARED || !file.st_nlink) &&
                                                 MT_SYSCALL(SYS_fcntl, fd, F_GET_SEALS) >= 0;
    return !is_memory ? MT_MAPPING_FOREIGN : is_reserved ? MT_MAPPING_RESERVED : MT_MAPPING_UNRECORDED;
}

/* An interpreter's objects are recorded in place of the memory that holds them. */
static enum mt_mapping_kind kind_of_anonymous(const struct link_map *module, uintptr_t start, size_t bytes,
                                              int flags)
{
    return mt_ruby_heap_has_mappings_of(module) ? MT_MAPPING_UNRECORDED
                                                : mt_python_heap_note_mapping(module, start, bytes, flags);
}

MT_INLINE void *note_mapping(void *mapping, size_t bytes, int protection, int flags, int fd)
{
    if (mapping == MAP_FAILED || mt_thread.on_private_stack)
        return mapping;
    if (protection & PROT_EXEC)
        mt_executable_changes++;
    enum mt_mapping_kind kind = !(flags & MAP_ANONYMOUS)  ? kind_of_file(protection, flags, fd)
                                : protection & ANY_ACCESS ? MT_MAPPING_USABLE
                                                          : MT_MAPPING_RESERVED;
    if (kind != MT_MAPPING_FOREIGN && is_allocator(MT_CALLER()))
        kind = MT_MAPPING_FOREIGN;
    if (kind == MT_MAPPING_USABLE)
        kind = kind_of_anonymous(mt_loader_module_at((const void *)(MT_CALLER() - 1)), (uintptr_t)mapping,
                                 bytes, flags);
    if (kind != MT_MAPPING_FOREIGN) {
        mt_next_start_if_safe();
        if (mt_tracer.config.leaks)
            mt_unseen_check_mapper(mt_loader_module_at((const void *)(MT_CALLER() - 1)));
    }
    if (mt_mappings_are_kept())
        mt_mappings_map((uintptr_t)mapping, bytes, kind, MT_ENTRY_MMAP, MT_ORIGIN());
    return mt_keep_frame(mapping);
}

MT_INLINE void before_mapping(int flags)
{
    if (flags & MAP_FIXED) /* it replaces what was there, which is a common way to release pages */
        mt_resident_mappings_before_release();
}

MT_EXPORT void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    before_mapping(flags);
    return note_mapping(NEXT(mmap)(address, bytes, protection, flags, fd, offset), bytes, protection, flags,
                        fd);
}

MT_EXPORT void *mmap64(void *address, size_t bytes, int protection, int flags, int fd, off64_t offset)
{
    before_mapping(flags);
    return note_mapping(NEXT(mmap64)(address, bytes, protection, flags, fd, offset), bytes, protection, flags,
                        fd);
}

MT_EXPORT int munmap(void *address, size_t bytes)
{
    mt_barrier_pass(); /* a leak scan may be reading it */
    mt_resident_mappings_before_release();
    uint64_t ticket = mt_mappings_ticket();
    int rc = NEXT(munmap)(address, bytes);
    if (rc == 0 && mt_mappings_are_kept())
        mt_mappings_unmap((uintptr_t)address, bytes, ticket);
    return rc;
}

MT_EXPORT void *mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!mt_mappings_are_kept())
        return NEXT(mremap)(old, old_bytes, bytes, flags, wanted);

    mt_resident_mappings_before_release();
    bool is_watched = mt_watch_covers_all();
    if (is_watched)
        mt_barrier_begin_move();
    uint64_t ticket = mt_mappings_ticket();
    enum mt_mapping_kind kind = mt_mappings_kind_at((uintptr_t)old);
    void *mapping = NEXT(mremap)(old, old_bytes, bytes, flags, wanted);
    if (mapping != MAP_FAILED) {
        if (!(flags & MREMAP_DONTUNMAP))
            mt_mappings_unmap((uintptr_t)old, old_bytes, ticket);
        mt_mappings_map((uintptr_t)mapping, bytes, kind, MT_ENTRY_MREMAP, MT_ORIGIN());
    }
    if (is_watched)
        mt_barrier_end_move();
    return mt_keep_frame(mapping);
}

MT_EXPORT int madvise(void *address, size_t bytes, int advice)
{
    if (mt_tracer.config.leaks && mt_mappings_are_kept() &&
        mt_mappings_kind_at((uintptr_t)address) == MT_MAPPING_USABLE)
        mt_resident_mappings_before_release();
    int rc = NEXT(madvise)(address, bytes, advice);
    if (rc == 0 && mt_tracer.config.snapshot)
        mt_withheld_note((uintptr_t)address, bytes, advice);
    return rc;
}

MT_INLINE int note_protection(int rc, void *address, size_t bytes, int protection)
{
    if (protection & PROT_EXEC)
        mt_executable_changes++;
    if (rc != 0 || !mt_mappings_are_kept())
        return rc;
    if (protection & ANY_ACCESS)
        mt_mappings_make_usable((uintptr_t)address, bytes, MT_ORIGIN());
    else
        mt_mappings_make_unusable((uintptr_t)address, bytes);
    mt_keep_frame(NULL);
    return 0;
}

MT_EXPORT int mprotect(void *address, size_t bytes, int protection)
{
    mt_barrier_pass();
    if (!(protection & ANY_ACCESS))
        mt_resident_mappings_before_release();
    return note_protection(NEXT(mprotect)(address, bytes, protection), address, bytes, protection);
}

MT_EXPORT int pkey_mprotect(void *address, size_t bytes, int protection, int key)
{
    return note_protection(NEXT(pkey_mprotect)(address, bytes, protection, key), address, bytes, protection);
}

/* The remaining hooks matter only to a leak check or a snapshot. */
static bool is_checked(void)
{
    return mt_tracer.config.scans && mt_mappings_are_kept();
}

MT_EXPORT void *shmat(int id, const void *wanted, int flags)
{
    void *address = NEXT(shmat)(id, wanted, flags);
    struct shmid_ds segment = {0};
    if (address != MAP_FAILED && !(flags & SHM_RDONLY) && is_checked() &&
        MT_SYSCALL(SYS_shmctl, id, IPC_STAT, &segment) == 0)
        mt_mappings_map((uintptr_t)address, segment.shm_segsz, MT_MAPPING_UNRECORDED, MT_ENTRY_MMAP, NULL);
    return address;
}

static bool find_end(uintptr_t start, uintptr_t end, void *context)
{
    struct mt_range *segment = context;
    if (start == segment->start)
        segment->end = end;
    return start != segment->start;
}

MT_EXPORT int shmdt(const void *address)
{
    if (!is_checked())
        return NEXT(shmdt)(address);
    mt_barrier_pass();
    mt_resident_mappings_before_release();
    struct mt_range segment = {(uintptr_t)address, (uintptr_t)address};
    mt_mappings_visit(find_end, &segment);
    uint64_t ticket = mt_mappings_ticket();
    int rc = NEXT(shmdt)(address);
    if (rc == 0)
        mt_mappings_unmap(segment.start, segment.end - segment.start, ticket);
    return rc;
}

MT_EXPORT void *sbrk(intptr_t change)
{
    if (!change || !is_checked() || is_allocator(MT_CALLER()))
        return NEXT(sbrk)(change);
    if (change < 0)
        mt_resident_mappings_before_release();
    char *old = NEXT(sbrk)(change);
    if (old != MAP_FAILED)
        mt_own_break_move((uintptr_t)old, (uintptr_t)(old + change));
    return old;
}

MT_EXPORT int brk(void *end)
{
    if (!is_checked() || is_allocator(MT_CALLER()))
        return NEXT(brk)(end);
    mt_resident_mappings_before_release();
    void *old = NEXT(sbrk)(0);
    int rc = NEXT(brk)(end);
    mt_own_break_move((uintptr_t)old, (uintptr_t)NEXT(sbrk)(0));
    return rc;
}
