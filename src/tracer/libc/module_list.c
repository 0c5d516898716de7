#include "tracer/libc/module_list.h"

#include "common/clock.h"
#include "common/page_size.h"
#include "tracer/libc/dynamic_symbols.h"
#include "tracer/libc/relocated.h"
#include "tracer/state/after_detach.h"
#include "tracer/state/after_fork.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { NAMESPACES = 16, LINK_MAP_WORDS = 140, MOST_SPANS = 2048, MOST_NAPS = 20000 };

/* The linker defines it. */
extern MT_HIDDEN const
    ElfW(Ehdr) __ehdr_start; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* How each namespace begins. */
struct namespace_start {
    const struct link_map *first;
    unsigned module_count;
};

/* Private fields of a link_map. */
struct headers {
    const ElfW(Phdr) * segments;
    uintptr_t entry;
    ElfW(Half) count;
};

/* Distributions have added fields, so the places are measured. `is_started` publishes them. */
static MT_KEPT_AFTER_DETACH struct {
    const uintptr_t *namespaces; /* the number in use follows the last */
    size_t namespace_words, headers_word, bounds_word;
    const struct link_map *loader;
} layout;
static MT_KEPT_AFTER_DETACH _Atomic bool is_started;

static MT_KEPT_AFTER_DETACH _Atomic unsigned walkers;
static MT_KEPT_AFTER_DETACH _Atomic uint32_t frees;

/* Highest address first, which is roughly the order of loading. A sequence lock: `edition` is odd while a
 * walker writes, and a reader that sees it change walks too. */
static struct {
    _Atomic uint64_t edition, stamp;
    _Atomic size_t count; /* may exceed the room */
    struct {
        const struct link_map *module;
        uintptr_t start, end;
    } spans[MOST_SPANS];
} sorted;

MT_KEPT_AFTER_DETACH void (*_Atomic mt_module_list_next_free)(void *);

MT_KEPT_AFTER_FORK(layout, is_started, frees, mt_module_list_next_free, own);

/* For what the loader, or the writer of `sorted`, may be changing. */
#define LOAD(place) __atomic_load_n(&(place), memory_order_acquire)
#define STORE(place, value) __atomic_store_n(&(place), value, memory_order_release)

/* Not by _DYNAMIC, which is wrong once a tool such as patchelf has moved that section. */
const struct link_map *mt_module_list_own_module(void)
{
    static const struct link_map *_Atomic own;
    for (const struct link_map *module = own ? NULL : _r_debug.r_map; module && !own; module = module->l_next)
        if (module->l_addr == (uintptr_t)&__ehdr_start)
            own = module;
    return own;
}

static const struct headers *headers_of(const struct link_map *module)
{
    return (const struct headers *)((const uintptr_t *)module + layout.headers_word);
}

static struct mt_range bounds_of(const struct link_map *module)
{
    const uintptr_t *words = (const uintptr_t *)module + layout.bounds_word;
    return (struct mt_range){words[0], words[1]};
}

static const struct namespace_start *namespace_at(size_t number)
{
    return (const struct namespace_start *)(layout.namespaces + number * layout.namespace_words);
}

static size_t namespaces_in_use(void)
{
    return LOAD(layout.namespaces[NAMESPACES * layout.namespace_words]);
}

/* By what they must hold for this module. */
static bool measure_link_map(const struct link_map *own)
{
    const ElfW(Phdr) *segments = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    uintptr_t end = 0;
    for (size_t i = 0; i < __ehdr_start.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            end = own->l_addr + segments[i].p_vaddr + segments[i].p_memsz;
    const uintptr_t *words = (const uintptr_t *)own;
    for (size_t i = sizeof *own / sizeof *words; i < LINK_MAP_WORDS && !layout.bounds_word; i++) {
        const struct headers *headers = (const struct headers *)&words[i];
        if (headers->segments == segments && headers->count == __ehdr_start.e_phnum)
            layout.headers_word = i;
        if (words[i] == (uintptr_t)&__ehdr_start && words[i + 1] == end)
            layout.bounds_word = i;
    }
    return layout.headers_word && layout.bounds_word;
}

/* The namespaces come first in the loader's variables. The unused ones are all zeros. */
static bool measure_namespaces(const struct link_map *module)
{
    const ElfW(Sym) * symbol;
    for (; module && !(symbol = mt_dynamic_symbols_find(module, "_rtld_global", NULL));
         module = module->l_next) {
    }
    if (!module)
        return false;
    layout.loader = module;
    const uintptr_t *words = layout.namespaces = (const uintptr_t *)(module->l_addr + symbol->st_value);
    for (size_t each = sizeof(struct r_debug) / sizeof *words + 2;
         NAMESPACES * each < symbol->st_size / sizeof *words; each++) {
        size_t in_use = words[NAMESPACES * each], at = in_use * each;
        while (in_use && in_use < NAMESPACES && at < NAMESPACES * each && !words[at])
            at++;
        if (at == NAMESPACES * each) {
            layout.namespace_words = each;
            return namespace_at(0)->first == _r_debug.r_map;
        }
    }
    return false;
}

/* The loader takes a module off its list, and then frees its parts. A walker that comes later cannot reach
 * it. One that came earlier has its signals blocked, so only a debugger can keep it for long. */
static void free_for_loader(void *block)
{
    frees++;
    for (unsigned naps = 0; block && walkers && naps < MOST_NAPS; naps++)
        mt_nap(MT_SHORT_NAP_NS);
    mt_module_list_next_free(block);
}

static struct mt_range range_of(const struct link_map *module, const ElfW(Phdr) * segment)
{
    uintptr_t start = module->l_addr + segment->p_vaddr;
    return (struct mt_range){start, start + segment->p_memsz};
}

static uintptr_t first_free(void)
{
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        const ElfW(Sym) *symbol = mt_dynamic_symbols_find(module, "free", NULL);
        if (symbol && ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
            return module->l_addr + symbol->st_value;
        if (symbol)
            break;
    }
    return (uintptr_t)free;
}

/* The pointer is in the loader's GOT, or from 2.32 on in a variable. An executable that takes the address of
 * free() may give it a second one, in its PLT. */
static bool intercept_frees(void)
{
    const struct headers *headers = headers_of(layout.loader);
    struct mt_range data = {0}, read_only = {0};
    for (const ElfW(Phdr) *segment = headers->segments; segment < headers->segments + headers->count;
         segment++)
        if (segment->p_type == PT_GNU_RELRO)
            read_only = range_of(layout.loader, segment);
        else if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            data = (struct mt_range){data.start ? data.start : range_of(layout.loader, segment).start,
                                     range_of(layout.loader, segment).end};
    uintptr_t definition = first_free();
    mt_module_list_next_free = (void (*)(void *))definition;
    bool has_replaced = false;
    for (uintptr_t *word = (uintptr_t *)(data.start & -sizeof *word);
         word && (uintptr_t)(word + 1) <= data.end; word++) {
        if (*word != definition && *word != (uintptr_t)free)
            continue;
        if (!mt_relocated_store(word, (uintptr_t)free_for_loader, read_only))
            return false;
        has_replaced = true;
    }
    return has_replaced;
}

/* A failure is not final: until the loader has relocated itself, it uses a free() of its own. */
bool mt_module_list_start(void)
{
    if (MT_LIKELY(is_started))
        return true;
    const struct link_map *own = mt_module_list_own_module();
    if (own && measure_link_map(own) && measure_namespaces(_r_debug.r_map) && intercept_frees())
        is_started = true;
    return is_started;
}

const ElfW(Phdr) * mt_module_list_segments(const struct link_map *module, size_t *count)
{
    *count = mt_module_list_start() ? headers_of(module)->count : 0;
    return *count ? headers_of(module)->segments : NULL;
}

struct walk {
    uintptr_t address;
    struct mt_listed_span found;
    bool is_writer;
    size_t span_count;
};

static struct mt_listed_span read_span(size_t i)
{
    return (struct mt_listed_span){LOAD(sorted.spans[i].module), LOAD(sorted.spans[i].start),
                                   LOAD(sorted.spans[i].end)};
}

static void write_span(size_t i, struct mt_listed_span span)
{
    STORE(sorted.spans[i].module, span.module);
    STORE(sorted.spans[i].start, span.start);
    STORE(sorted.spans[i].end, span.end);
}

static void meet_span(struct walk *walk, const struct link_map *module, struct mt_range range)
{
    if (range.start >= range.end)
        return;
    struct mt_listed_span span = {module, range.start, range.end};
    if (walk->address >= span.start && walk->address < span.end)
        walk->found = span;
    size_t i = walk->span_count++;
    if (!walk->is_writer || i >= MOST_SPANS)
        return;
    for (; i > 0 && read_span(i - 1).start < span.start; i--)
        write_span(i, read_span(i - 1));
    write_span(i, span);
}

/* The kernel leaves gaps between the segments that it maps, and other modules may lie in them. */
static void meet_parts(struct walk *walk, const struct link_map *module)
{
    const struct headers *headers = headers_of(module);
    struct mt_range part = {0};
    for (const ElfW(Phdr) *segment = headers->segments; segment < headers->segments + headers->count;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        struct mt_range range = range_of(module, segment);
        if (!part.end || mt_page_round_down(range.start) > mt_page_round_up(part.end)) {
            meet_span(walk, module, part);
            part.start = mt_page_round_down(range.start);
        }
        part.end = range.end;
    }
    meet_span(walk, module, part);
}

/* Touches no library's own memory, which dlclose() unmaps without warning. Returns the number of modules. */
static uint32_t meet_modules(struct walk *walk)
{
    uint32_t count = 0;
    for (size_t i = 0; i < namespaces_in_use(); i++)
        for (const struct link_map *module = LOAD(namespace_at(i)->first); module;
             module = LOAD(module->l_next), count++)
            if (count == 0 || module == layout.loader)
                meet_parts(walk, module);
            else
                meet_span(walk, module, bounds_of(module));
    return count;
}

static uint64_t stamp_of(uint32_t free_count, uint32_t module_count)
{
    return (uint64_t)free_count << 32 | module_count;
}

static MT_COLD struct mt_listed_span walk(uintptr_t address)
{
    uint64_t blocked = UINT64_MAX, before;
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    walkers++;
    uint32_t frees_before = frees; /* which also shows what was unlinked before a free that did not wait */
    uint64_t edition = sorted.edition & ~UINT64_C(1);
    struct walk walk = {.address = address};
    walk.is_writer = atomic_compare_exchange_strong(&sorted.edition, &edition, edition + 1);
    uint32_t module_count = meet_modules(&walk);
    if (walk.is_writer) {
        sorted.count = walk.span_count;
        sorted.stamp = stamp_of(frees_before, module_count);
        sorted.edition++;
    }
    walkers--;
    MT_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return walk.found;
}

/* The count comes first. If it has fallen and risen again, the free in between is then seen. */
static uint64_t current_stamp(void)
{
    uint32_t module_count = 0;
    for (size_t i = 0; i < namespaces_in_use(); i++)
        module_count += LOAD(namespace_at(i)->module_count);
    return stamp_of(frees, module_count);
}

struct mt_listed_span mt_module_list_find(uintptr_t address)
{
    if (!mt_module_list_start())
        return (struct mt_listed_span){0};
    uint64_t edition = sorted.edition;
    if (edition % 2 || sorted.stamp != current_stamp())
        return walk(address);
    size_t count = sorted.count, low = 0, end = MT_MIN(count, MOST_SPANS);
    for (size_t high = end; low < high;) {
        size_t middle = (low + high) / 2;
        if (LOAD(sorted.spans[middle].start) > address)
            low = middle + 1;
        else
            high = middle;
    }
    struct mt_listed_span span = low < end ? read_span(low) : (struct mt_listed_span){0};
    if (address >= span.end)
        span = (struct mt_listed_span){0};
    return sorted.edition == edition && (span.module || count <= MOST_SPANS) ? span : walk(address);
}

/* The parent's walkers are not here to finish. */
static void reset_after_fork(void)
{
    if (!walkers)
        return;
    walkers = 0;
    sorted.stamp = 0;
    sorted.edition += sorted.edition % 2;
}
MT_RESET_AFTER_FORK(MT_FORK_LOCKS, reset_after_fork);
