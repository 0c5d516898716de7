/* page_owners.h: who has each page of the trace file, so that those of merged processes can be found and
 * reused. The tables lie in the file, each twice as long as the one before, and the header has their offsets.
 * - A page changes hands in one atomic step, so a kill leaves it with some process, and it is freed with
 * that.
 * - No free page holds or continues a packet.
 * Lock-free; must run on the private stack. */
#pragma once

#include "common/format.h"

enum mt_page_use {
    MT_PAGE_UNLISTED, /* never reused: the header, notes, these tables, and processes of a leak check */
    MT_PAGE_FREE,
    MT_PAGE_FIRST, /* a process's first page, with its STATUS and PROCESS packets */
    MT_PAGE_FURTHER,
    MT_PAGE_CLEARING, /* a process is freeing it */
    MT_PAGE_TOTALS,   /* a whole MERGED packet; the number is its round's */
};

struct mt_page_owner {
    _Alignas(8) uint32_t number;
    uint32_t use : 8, pid : 24;
};

/* The tables, mapped as they are needed. Zero at first but for `fd`, as for mt_file_growth_claim(). */
struct mt_page_owners {
    int fd;
    bool failed; /* a table was out of reach, so some pages looked unlisted */
    _Atomic uint64_t *tables[MT_OWNER_TABLES];
};

struct mt_pages {
    uint8_t *memory;
    uint64_t offset, bytes;
};

/* Whether this process's pages are listed. A leak check needs every one of its processes. */
bool mt_page_owners_apply(void);

/* The part of a file of this size that the tables may take. */
uint64_t mt_page_owners_overhead(uint64_t file_bytes);

/* Claims and maps `pages->bytes`, or free pages that are fewer but at least `least_bytes`. They need not be
 * zero. `fd` is as for mt_file_growth_claim(). Returns 0 or a negative errno, having noted the fault. */
int mt_page_owners_claim(int fd, enum mt_page_use use, uint64_t least_bytes, struct mt_pages *pages);

void mt_page_owners_close(struct mt_page_owners *owners);
struct mt_page_owner mt_page_owners_get(struct mt_page_owners *owners, uint64_t page);

/* Hands over pages that this process has claimed, and will not write again. */
int mt_page_owners_give(struct mt_page_owners *owners, const struct mt_pages *pages, struct mt_page_owner to);

/* Frees a page, which is mapped at `memory`, if `owner` still has it. Any packet that reaches into it from
 * the page before must be gone. */
void mt_page_owners_free(struct mt_page_owners *owners, uint64_t page, struct mt_page_owner owner,
                         void *memory);
