/* summary_pages.c: what a snapshot tells of the memory that the allocator keeps, and what would reduce it. */
#include "report/text/summary.h"
#include "report/wording.h"

#include <math.h>

enum { MIB = 1 << 20, LEAST_WASTE_BYTES = 4 * MIB, LEAST_WASTE_PERCENT = 10 /* of RSS */ };

static const struct allocator {
    const char *name, *trimming;
} allocators[] = {
    [MT_ALLOCATOR_OTHER] = {"the allocator", "its call to trim or purge"},
    [MT_ALLOCATOR_GLIBC] = {"glibc", "malloc_trim(0)"},
    [MT_ALLOCATOR_JEMALLOC] = {"jemalloc", "mallctl(\"arena.4096.purge\"), or a lower dirty_decay_ms"},
    [MT_ALLOCATOR_MIMALLOC] = {"mimalloc", "mi_collect(true)"},
    [MT_ALLOCATOR_TCMALLOC] = {"tcmalloc", "MallocExtension_ReleaseFreeMemory()"},
};

static const struct allocator *allocator_of(const struct mt_snapshot_facts *facts)
{
    return &allocators[facts->allocator < G_N_ELEMENTS(allocators) ? facts->allocator : MT_ALLOCATOR_OTHER];
}

/* Of those with a snapshot; or NULL. */
static const struct mt_process *largest_process(const struct mt_profile *profile)
{
    const struct mt_process *largest = NULL;
    for (const struct mt_process *own = profile->processes; own < profile->processes + profile->process_count;
         own++)
        if (own->snapshot.name &&
            (!largest || own->snapshot.facts.resident_bytes > largest->snapshot.facts.resident_bytes))
            largest = own;
    return largest;
}

static void add_pages(struct mt_terminal *terminal, const struct mt_snapshot_facts *facts, double unit)
{
    double rest = (double)facts->resident_bytes - (double)facts->block_bytes - (double)facts->rounding_bytes -
                  (double)facts->pinned_bytes - (double)facts->empty_bytes;
    mt_terminal_add(terminal, " = blocks %.1f", (double)facts->block_bytes / unit);
    if (facts->flags & MT_SNAPSHOT_HAS_ROUNDING)
        mt_terminal_add(terminal, " + rounding %.1f", (double)facts->rounding_bytes / unit);
    mt_terminal_add(terminal, " + pinned pages %.1f + empty pages %.1f %s %.1f",
                    (double)facts->pinned_bytes / unit, (double)facts->empty_bytes / unit,
                    rest < 0 ? "- not resident" : "+ files, tracer, other", fabs(rest) / unit);
}

static void add_totals(struct mt_terminal *terminal, const struct mt_snapshot_facts *facts)
{
    bool is_least = facts->flags & MT_SNAPSHOT_USED_IS_LEAST;
    mt_terminal_add(terminal, "; %s counts %s%s used and %s%s free", allocator_of(facts)->name,
                    is_least ? "at least " : "", mt_terminal_bytes(terminal, (double)facts->used_bytes),
                    is_least ? "at most " : "", mt_terminal_bytes(terminal, (double)facts->free_bytes));
}

void mt_summary_pages(struct mt_terminal *terminal)
{
    const struct mt_profile *profile = terminal->report->profile;
    const struct mt_process *process = largest_process(profile);
    if (!process || !(process->snapshot.facts.flags & (MT_SNAPSHOT_HAS_PAGES | MT_SNAPSHOT_HAS_TOTALS)))
        return;
    const struct mt_snapshot_facts *facts = &process->snapshot.facts;
    bool large = facts->resident_bytes >= UINT64_C(10240) * MIB;
    double unit = large ? 1024.0 * MIB : MIB;
    if (facts->resident_bytes)
        mt_terminal_add(terminal, "RSS " MT_BOLD "%.1f %s" MT_PLAIN, (double)facts->resident_bytes / unit,
                        large ? "GiB" : "MiB");
    else
        mt_terminal_add(terminal, "RSS is unknown");
    if (profile->process_count > 1)
        mt_terminal_add(terminal, " (pid %d)", process->pid);
    mt_terminal_add(terminal, " at %s",
                    mt_terminal_keep(terminal, mt_wording_snapshot(process->snapshot.name)));
    if (facts->flags & MT_SNAPSHOT_HAS_PAGES && facts->resident_bytes)
        add_pages(terminal, facts, unit);
    else if (facts->flags & MT_SNAPSHOT_HAS_TOTALS)
        add_totals(terminal, facts);
    mt_terminal_wrap(terminal);
}

static bool matters(const struct mt_snapshot_facts *facts, uint64_t bytes)
{
    return bytes >= LEAST_WASTE_BYTES && bytes >= facts->resident_bytes / 100 * LEAST_WASTE_PERCENT;
}

static void advise_moving(struct mt_terminal *terminal, const struct mt_process *process)
{
    struct mt_report pinned = *terminal->report;
    const struct mt_profile *profile = pinned.profile;
    pinned.metric = MT_METRIC_PINNED;
    pinned.base = NULL;
    g_auto(mt_places) places = mt_places_new(&pinned);
    struct mt_place *largest = NULL;
    for (size_t row = 0; row < profile->row_count; row++) {
        const struct mt_amount *amount = mt_tally_row(profile, row, MT_METRIC_PINNED);
        if (!amount || &profile->processes[profile->rows[row].process] != process)
            continue;
        struct mt_place *place = mt_places_find(&places, profile, row);
        mt_amount_add(&place->tally.now, amount);
        largest = !largest || place->tally.now.bytes > largest->tally.now.bytes ? place : largest;
    }
    mt_terminal_add(terminal, "Live blocks pin %s, which trimming cannot return; ",
                    mt_terminal_bytes(terminal, (double)process->snapshot.facts.pinned_bytes));
    if (!largest) {
        mt_terminal_add(terminal, "--metric pinned names them.");
        return;
    }
    mt_terminal_add(terminal, "move those that pin %s to a pool of their own: ",
                    mt_terminal_bytes(terminal, largest->tally.now.bytes));
    mt_terminal_add_place(terminal, &places, largest);
}

void mt_summary_pages_advice(struct mt_terminal *terminal)
{
    const struct mt_process *process = largest_process(terminal->report->profile);
    if (!process)
        return;
    const struct mt_snapshot_facts *facts = &process->snapshot.facts;
    bool has_pages = facts->flags & MT_SNAPSHOT_HAS_PAGES;
    if (!matters(facts, has_pages ? MAX(facts->empty_bytes, facts->pinned_bytes) : facts->free_bytes))
        return;
    if (!has_pages)
        mt_terminal_add(terminal,
                        "Much of the allocator's memory is free; a snapshot under snapshot=on tells whether "
                        "trimming would help.");
    else if (facts->empty_bytes >= facts->pinned_bytes)
        mt_terminal_add(terminal, "Trimming would return up to %s of empty pages that %s keeps: use %s.",
                        mt_terminal_bytes(terminal, (double)facts->empty_bytes), allocator_of(facts)->name,
                        allocator_of(facts)->trimming);
    else
        advise_moving(terminal, process);
    mt_terminal_wrap(terminal);
}
