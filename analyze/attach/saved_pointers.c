#include "attach/saved_pointers.h"

#include "attach/thread_stop.h"
#include "common/page_size.h"

#include <fcntl.h>
#include <unistd.h>

enum { PAGES_AT_ONCE = 512, MOST_US = 1000000, MOST_GUARD_BYTES = 1 << 16 };
enum { IS_GUARD_BIT = 58, IS_PRESENT_BIT = 63 }; /* in /proc/PID/pagemap */

struct search {
    const struct mt_target_modules *modules;
    const struct mt_attach_board *board;
    struct mt_range span; /* of the functions */
    GArray *stack_pointers;
    bool may_be_unused; /* it is in a stack whose thread does not sleep */
    int page_map;
    gint64 ends_us;
    uint64_t count;
};

static bool is_among(uint64_t word, const uint64_t functions[MT_ATTACH_MOST_FUNCTIONS])
{
    for (size_t i = 0; i < MT_ATTACH_MOST_FUNCTIONS; i++)
        if (word == functions[i])
            return true;
    return false;
}

static void widen(struct mt_range *span, const uint64_t functions[MT_ATTACH_MOST_FUNCTIONS])
{
    for (size_t i = 0; i < MT_ATTACH_MOST_FUNCTIONS && functions[i]; i++)
        *span = (struct mt_range){MIN(span->start, functions[i]), MAX(span->end, functions[i] + 1)};
}

static bool is_in_tracer(const struct search *search, uint64_t word)
{
    const struct mt_target_module *tracer = search->modules->tracer;
    return tracer && mt_target_modules_at(search->modules, word % (UINT64_C(1) << MT_ADDRESS_BITS)) == tracer;
}

/* Whether a word on a stack is a saved register of the tracer's, just above a return address into it; or of
 * AArch64's PLT, which has a slot's address in x16 and its contents in x17. */
static bool is_leftover(const struct search *search, const uint64_t *words, size_t i)
{
    enum { MOST_SAVED_REGISTERS = 10 };
    for (size_t back = 1; back <= MIN(i, MOST_SAVED_REGISTERS); back++)
        if (is_in_tracer(search, words[i - back]))
            return true;
    uint64_t in_slot;
    return i && mt_target_modules_at(search->modules, words[i - 1]) &&
           mt_target_read(search->modules->target, words[i - 1], &in_slot, sizeof in_slot) &&
           (in_slot == words[i] || is_in_tracer(search, in_slot));
}

/* Lazy binding leaves addresses of malloc() in the unused part of a stack. */
static bool is_saved(const struct search *search, const uint64_t *words, size_t i)
{
    if (is_among(words[i], search->board->frees))
        return !search->may_be_unused || !is_leftover(search, words, i);
    return !search->may_be_unused && is_among(words[i], search->board->mallocs);
}

static void count_in(struct search *search, struct mt_range part)
{
    size_t count = (part.end - part.start) / sizeof(uint64_t);
    g_autofree uint64_t *words = g_new(uint64_t, count);
    if (!count || !mt_target_read(search->modules->target, part.start, words, count * sizeof *words))
        return;
    for (size_t i = 0; i < count; i++)
        if (words[i] - search->span.start < search->span.end - search->span.start)
            search->count += is_saved(search, words, i);
}

/* Returns how many entries it has read. */
static size_t read_page_map(const struct search *search, struct mt_range range,
                            uint64_t entries[PAGES_AT_ONCE])
{
    size_t pages = MIN(PAGES_AT_ONCE, (range.end - range.start) / mt_page_bytes());
    ssize_t bytes = g_get_monotonic_time() < search->ends_us
                        ? pread(search->page_map, entries, pages * sizeof *entries,
                                (off_t)(range.start / mt_page_bytes() * sizeof *entries))
                        : 0;
    return (size_t)MAX(bytes, 0) / sizeof *entries;
}

/* Reading a page that is not present would make it so. */
static void count_in_present(struct search *search, struct mt_range range)
{
    size_t page_bytes = mt_page_bytes();
    for (uintptr_t start = mt_page_round_down(range.start); start < range.end;
         start += PAGES_AT_ONCE * page_bytes) {
        uint64_t entries[PAGES_AT_ONCE + 1] = {0};
        size_t pages = read_page_map(search, (struct mt_range){start, range.end}, entries);
        if (!pages)
            return;
        for (size_t page = 0, first = 0; page <= pages; page++) {
            if (entries[page] >> IS_PRESENT_BIT)
                continue;
            if (page > first)
                count_in(search, (struct mt_range){MAX(start + first * page_bytes, range.start),
                                                   start + page * page_bytes});
            first = page + 1;
        }
    }
}

/* The first guard page in the range, or its end. */
static uintptr_t find_guard(const struct search *search, struct mt_range range)
{
    uint64_t entries[PAGES_AT_ONCE];
    for (size_t pages; (pages = read_page_map(search, range, entries));)
        for (size_t page = 0; page < pages; page++, range.start += mt_page_bytes())
            if (entries[page] >> IS_GUARD_BIT & 1)
                return range.start;
    return range.end;
}

/* A stack is in use only from its pointer up. */
static uintptr_t start_in_use(struct mt_range range, const GArray *stack_pointers)
{
    uintptr_t lowest = range.end;
    for (guint i = 0; i < stack_pointers->len; i++)
        if (g_array_index(stack_pointers, uintptr_t, i) >= range.start)
            lowest = MIN(lowest, g_array_index(stack_pointers, uintptr_t, i));
    return lowest < range.end ? lowest & -sizeof lowest : range.start;
}

static GArray *stack_pointers_of(const struct mt_target *target)
{
    g_autoptr(GArray) tids = mt_target_threads(target);
    GArray *pointers = g_array_new(FALSE, FALSE, sizeof(uintptr_t));
    for (guint i = 0; i < tids->len; i++)
        g_array_append_vals(
            pointers, &(uintptr_t){mt_thread_glimpse(target, g_array_index(tids, pid_t, i)).stack_pointer},
            1);
    return pointers;
}

/* The tracer and the allocator know those functions, and make none of the program's calls through them. */
static bool is_programs(const struct mt_target_modules *modules, const struct mt_target_mapping *mapping)
{
    struct mt_target_module *module = mt_target_modules_at(modules, mapping->start);
    return g_str_equal(mapping->permissions, "rw-p") && (module || !mapping->inode) &&
           !(module && (module == modules->tracer || mt_target_module_allocates(module)));
}

static bool is_stack(const GArray *mappings, guint index)
{
    const struct mt_target_mapping *mapping = &g_array_index(mappings, struct mt_target_mapping, index);
    return g_str_equal(mapping->path, "[stack]") ||
           (index && mapping[-1].end == mapping->start && g_str_equal(mapping[-1].permissions, "---p") &&
            mapping->start - mapping[-1].start <= MOST_GUARD_BYTES);
}

static void count_in_use(struct search *search, struct mt_range range, bool is_a_stack)
{
    uintptr_t start = start_in_use(range, search->stack_pointers);
    search->may_be_unused = is_a_stack && start == range.start;
    count_in_present(search, (struct mt_range){start, range.end});
}

/* From glibc 2.42 on, one mapping may hold many stacks, each above a guard page. */
static void count_in_mapping(struct search *search, const GArray *mappings, guint index)
{
    const struct mt_target_mapping *mapping = &g_array_index(mappings, struct mt_target_mapping, index);
    struct mt_range left = {mapping->start, mapping->end};
    if (find_guard(search, (struct mt_range){left.start, left.start + mt_page_bytes()}) != left.start) {
        count_in_use(search, left, is_stack(mappings, index));
        return;
    }
    while ((left.start += mt_page_bytes()) < left.end) {
        struct mt_range stack = {left.start, find_guard(search, left)};
        count_in_use(search, stack, true);
        left.start = stack.end;
    }
}

uint64_t mt_saved_pointers_count(const struct mt_target_modules *modules, const struct mt_attach_board *board)
{
    g_autofree char *path = mt_target_path(modules->target, "pagemap");
    struct search search = {.modules = modules,
                            .board = board,
                            .span = {UINTPTR_MAX, 0},
                            .page_map = open(path, O_RDONLY | O_CLOEXEC),
                            .ends_us = g_get_monotonic_time() + MOST_US};
    widen(&search.span, board->mallocs);
    widen(&search.span, board->frees);
    if (search.page_map < 0)
        return 0;
    g_autoptr(GArray) stack_pointers = search.stack_pointers = stack_pointers_of(modules->target);
    for (guint i = modules->mappings->len; i-- > 0;) /* from the top, where the stacks are */
        if (is_programs(modules, &g_array_index(modules->mappings, struct mt_target_mapping, i)))
            count_in_mapping(&search, modules->mappings, i);
    close(search.page_map);
    return search.count;
}
