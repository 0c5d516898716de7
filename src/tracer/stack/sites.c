/* A rule is learned by letting libunwind take one step from made-up registers. Each made-up value says which
 * register it started from, what was added to it, and how often it was loaded from memory. */
#include "tracer/sites.h"

#include "tracer/define.h"
#include "tracer/modules.h"
#include "tracer/unwind.h"

#include <errno.h>

enum { FIRST_BITS = 9, MOST_BITS = 20, MOST_BP_WORDS = (1 << (32 - MT_RULE_BP_SHIFT)) - 1 };

#define MADE_UP (UINT64_C(1) << 62)
#define LOADED (UINT64_C(1) << 52)

struct mt_cache mt_sites;

int mt_sites_start(void)
{
    return mt_cache_start(&mt_sites, FIRST_BITS, MOST_BITS);
}

/* Odd, so that an expression that aligns it cannot pass for a plain addition. */
static uintptr_t made_up(int number)
{
    return MADE_UP | (uintptr_t)number << 44 | UINT64_C(1) << 40 | 3;
}

static bool read_made_up(uintptr_t address, uintptr_t *value, void *context)
{
    (void)context;
    *value = address + LOADED;
    return address & MADE_UP;
}

static bool is_offset(uintptr_t offset)
{
    return offset && !(offset & ~(uintptr_t)MT_RULE_OFFSET_MASK);
}

static uint32_t rule_from(const struct mt_registers *caller)
{
    uintptr_t sp = made_up(MT_REGISTER_SP), bp = made_up(MT_REGISTER_BP);
    uintptr_t base = caller->value[MT_REGISTER_SP], caller_bp = caller->value[MT_REGISTER_BP];
    if (caller->value[MT_REGISTER_IP] != base - sizeof(uintptr_t) + LOADED)
        return MT_RULE_GENERAL;
    if (is_offset(bp + LOADED - base) && caller_bp == bp + LOADED)
        return MT_RULE_REALIGNED | (uint32_t)(bp + LOADED - base);

    uintptr_t saved_below = caller_bp == bp ? 0 : base + LOADED - caller_bp;
    if (caller_bp != bp && (!is_offset(saved_below) || saved_below / sizeof(uintptr_t) > MOST_BP_WORDS))
        return MT_RULE_GENERAL;
    uint32_t saved = (uint32_t)(saved_below / sizeof(uintptr_t)) << MT_RULE_BP_SHIFT;
    if (is_offset(base - sp) && saved_below <= base - sp)
        return MT_RULE_SP | (uint32_t)(base - sp) | saved;
    if (is_offset(base - bp))
        return MT_RULE_BP | (uint32_t)(base - bp) | saved;
    return MT_RULE_GENERAL;
}

static uint32_t learn_rule(uintptr_t return_address)
{
    struct mt_registers registers;
    for (int number = 0; number < MT_REGISTER_COUNT; number++)
        registers.value[number] = made_up(number);
    registers.value[MT_REGISTER_IP] = return_address;
    switch (mt_unwind_step(&registers, false, read_made_up, NULL)) {
    case MT_STEP_CALLER:
        return rule_from(&registers);
    case MT_STEP_OUTERMOST:
        return MT_RULE_OUTERMOST;
    case MT_STEP_NO_TABLES:
        return MT_RULE_NO_TABLES;
    default:
        return MT_RULE_GENERAL;
    }
}

uint64_t mt_sites_learn(struct mt_stream *definitions, uint64_t key)
{
    uintptr_t address = key & MT_KEY_ADDRESS_MASK;
    bool interrupted = key & MT_KEY_INTERRUPTED;
    enum mt_entry entry = (enum mt_entry)((key & ~MT_KEY_INTERRUPTED) >> MT_KEY_ENTRY_SHIFT);
    struct mt_loaded module = {0};
    int rc = mt_modules_find(definitions, address - !interrupted, &module);
    if (rc == -ENOSPC)
        return 0;
    uint64_t id = mt_define_site(definitions, module.id, address - module.bias, entry,
                                 interrupted ? MT_SITE_INTERRUPTED : 0);
    if (!id)
        return 0;
    uint64_t value = id << 32 | (rc < 0        ? MT_RULE_GENERATED
                                 : interrupted ? MT_RULE_GENERAL
                                               : learn_rule(address));
    mt_cache_put(&mt_sites, key, value);
    return value;
}

bool mt_sites_is_outdated(uint64_t key)
{
    return mt_modules_link_map((const char *)(key & MT_KEY_ADDRESS_MASK) - 1);
}

void mt_sites_forget(uintptr_t start, uintptr_t end)
{
    mt_cache_erase(&mt_sites, MT_KEY_ADDRESS_MASK, start, end + 1);
}
