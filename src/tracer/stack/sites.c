#include "tracer/stack/sites.h"

#include "tracer/output/definitions.h"
#include "tracer/stack/modules.h"
#include "tracer/stack/unwind.h"
#include "tracer/state/after_fork.h"

#include <errno.h>

enum { FIRST_BITS = 9, MOST_BITS = 20 };

struct mt_lossy_map mt_sites;

MT_KEPT_AFTER_FORK(mt_sites);

int mt_sites_start(void)
{
    return mt_lossy_map_start(&mt_sites, FIRST_BITS, MOST_BITS);
}

static bool read_made_up(uintptr_t address, uintptr_t *value, void *context)
{
    (void)context;
    *value = address + MT_MADE_UP_LOADED;
    return address & MT_MADE_UP;
}

static uint32_t learn_rule(uintptr_t return_address)
{
    struct mt_registers registers;
    for (int number = 0; number < MT_REGISTER_COUNT; number++)
        registers.value[number] = mt_made_up_register(number);
    registers.value[MT_REGISTER_IP] = return_address;
    switch (mt_unwind_step(&registers, false, read_made_up, NULL)) {
    case MT_UNWIND_CALLER:
        return mt_rule_derive(&registers);
    case MT_UNWIND_OUTERMOST:
        return MT_RULE_OUTERMOST;
    case MT_UNWIND_NO_TABLES:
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
    mt_lossy_map_put(&mt_sites, key, value);
    return value;
}

bool mt_sites_is_outdated(uint64_t key)
{
    return mt_loader_module_at((const char *)(key & MT_KEY_ADDRESS_MASK) - 1);
}

void mt_sites_forget(uintptr_t start, uintptr_t end)
{
    mt_lossy_map_erase(&mt_sites, MT_KEY_ADDRESS_MASK, start, end + 1, NULL, NULL);
}
