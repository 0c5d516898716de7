#include "tracer/output/page_owners.h"

#include "common/page_size.h"
#include "tracer/os/memory.h"
#include "tracer/output/file_growth.h"
#include "tracer/state/tracer.h"

#include <errno.h>

static uint64_t word_of(struct mt_page_owner owner)
{
    uint64_t word;
    memcpy(&word, &owner, sizeof word);
    return word;
}

static uint64_t own_word(enum mt_page_use use)
{
    return word_of((struct mt_page_owner){mt_tracer.number, use, (uint32_t)mt_tracer.pid});
}

static uint64_t free_word(void)
{
    return word_of((struct mt_page_owner){.use = MT_PAGE_FREE});
}

bool mt_page_owners_apply(void)
{
    return !mt_tracer.config.leaks && !mt_tracer.header->never_merge;
}

uint64_t mt_page_owners_overhead(uint64_t file_bytes)
{
    return mt_page_round_up(2 * sizeof(uint64_t) * (file_bytes / mt_page_bytes()));
}

static _Atomic uint64_t *map_table(int fd, unsigned index, bool create)
{
    _Atomic uint64_t *place = &mt_tracer.header->owner_tables[index];
    uint64_t bytes = mt_page_bytes() << index, known = *place, offset;
    uint8_t *memory;
    if (!known) {
        if (!create || mt_file_growth_claim(fd, bytes, &memory, &offset) < 0)
            return NULL;
        if (atomic_compare_exchange_strong(place, &known, offset))
            return (_Atomic uint64_t *)memory;
        mt_memory_unmap(memory, bytes);
    }
    return mt_file_growth_map(fd, known, bytes, &memory) < 0 ? NULL : (_Atomic uint64_t *)memory;
}

static _Atomic uint64_t *entry_of(struct mt_page_owners *owners, uint64_t page, bool create)
{
    uint64_t in_first = mt_page_bytes() / sizeof(uint64_t);
    unsigned index = 63 - (unsigned)__builtin_clzll(page / in_first + 1);
    if (index >= MT_OWNER_TABLES)
        return NULL;
    if (!owners->tables[index] && !owners->failed && (create || mt_tracer.header->owner_tables[index])) {
        owners->tables[index] = map_table(owners->fd, index, create);
        owners->failed = !owners->tables[index];
    }
    return owners->tables[index] ? &owners->tables[index][page + in_first - (in_first << index)] : NULL;
}

void mt_page_owners_close(struct mt_page_owners *owners)
{
    for (unsigned index = 0; index < MT_OWNER_TABLES; index++) {
        if (owners->tables[index])
            mt_memory_unmap((void *)owners->tables[index], mt_page_bytes() << index);
        owners->tables[index] = NULL;
    }
}

struct mt_page_owner mt_page_owners_get(struct mt_page_owners *owners, uint64_t page)
{
    const _Atomic uint64_t *entry = entry_of(owners, page, false);
    uint64_t word = entry ? *entry : 0;
    struct mt_page_owner owner;
    memcpy(&owner, &word, sizeof owner);
    return owner;
}

static int list(struct mt_page_owners *owners, uint64_t first, uint64_t count, uint64_t word)
{
    for (uint64_t page = first; page < first + count; page++) {
        _Atomic uint64_t *entry = entry_of(owners, page, true);
        if (!entry)
            return -ENOSPC;
        *entry = word;
    }
    return 0;
}

int mt_page_owners_give(struct mt_page_owners *owners, const struct mt_pages *pages, struct mt_page_owner to)
{
    return list(owners, pages->offset / mt_page_bytes(), pages->bytes / mt_page_bytes(), word_of(to));
}

static bool swap(struct mt_page_owners *owners, uint64_t page, uint64_t from, uint64_t to)
{
    _Atomic uint64_t *entry = entry_of(owners, page, false);
    return entry && *entry == from && atomic_compare_exchange_strong(entry, &from, to);
}

/* Takes the free pages from `first` on. */
static bool take_run(struct mt_page_owners *owners, uint64_t first, uint64_t least, struct mt_pages *pages)
{
    uint64_t count = 0, most = pages->bytes / mt_page_bytes();
    while (count < most && swap(owners, first + count, free_word(), own_word(MT_PAGE_FURTHER)))
        count++;
    if (count < least || mt_file_growth_map(owners->fd, first * mt_page_bytes(), count * mt_page_bytes(),
                                            &pages->memory) < 0) {
        list(owners, first, count, free_word());
        owners->failed |= count >= least;
        return false;
    }
    pages->offset = first * mt_page_bytes();
    pages->bytes = count * mt_page_bytes();
    mt_tracer.header->search_from = first + count;
    return true;
}

/* The low half of `longest_free` is a length that no free run exceeds. Its high half changes with each page
 * that is freed, so that a search cannot lower it on old evidence. */
static bool reuse(struct mt_page_owners *owners, uint64_t least, struct mt_pages *pages)
{
    struct mt_file_header *header = mt_tracer.header;
    uint64_t longest = header->longest_free, end = mt_guarded_load(&header->end) / mt_page_bytes();
    if ((uint32_t)longest < least)
        return false;
    for (uint64_t step = 0, from = header->search_from, run = 0; step < end + least; step++) {
        uint64_t page = (from + step) % end;
        run = mt_page_owners_get(owners, page).use == MT_PAGE_FREE ? run + 1 : 0;
        if (run == least && take_run(owners, page + 1 - least, least, pages))
            return true;
        if (owners->failed)
            return false;
        run %= least;
    }
    atomic_compare_exchange_strong(&header->longest_free, &longest, longest >> 32 << 32 | (least - 1));
    return false;
}

static int claim_listed(int fd, enum mt_page_use use, uint64_t least_bytes, struct mt_pages *pages)
{
    struct mt_page_owners owners = {.fd = fd};
    int rc = 0;
    if (!reuse(&owners, mt_page_round_up(least_bytes) / mt_page_bytes(), pages))
        rc = mt_file_growth_claim(fd, pages->bytes, &pages->memory, &pages->offset);
    mt_tracer.header->wanted_bytes += pages->bytes;
    owners.failed = false;
    uint64_t first = pages->offset / mt_page_bytes();
    if (rc == 0 && (list(&owners, first, pages->bytes / mt_page_bytes(), own_word(MT_PAGE_FURTHER)) < 0 ||
                    list(&owners, first, 1, own_word(use)) < 0)) {
        mt_memory_unmap(pages->memory, pages->bytes);
        rc = -ENOSPC;
    }
    mt_page_owners_close(&owners);
    return rc;
}

int mt_page_owners_claim(int fd, enum mt_page_use use, uint64_t least_bytes, struct mt_pages *pages)
{
    if (mt_page_owners_apply())
        return claim_listed(fd, use, least_bytes, pages);
    return mt_file_growth_claim(fd, pages->bytes, &pages->memory, &pages->offset);
}

void mt_page_owners_free(struct mt_page_owners *owners, uint64_t page, struct mt_page_owner owner,
                         void *memory)
{
    if (!swap(owners, page, word_of(owner), own_word(MT_PAGE_CLEARING)))
        return;
    for (size_t at = 0; at < mt_page_bytes(); at += MT_PACKET_ALIGNMENT) {
        _Atomic uint32_t *magic = (_Atomic uint32_t *)((char *)memory + at);
        if (atomic_load_explicit(magic, memory_order_relaxed) == MT_PACKET_MAGIC)
            *magic = 0;
    }
    uint64_t recycled = ++mt_tracer.header->recycled;
    list(owners, page, 1, free_word());
    mt_tracer.header->longest_free = recycled << 32 | UINT32_MAX;
}
