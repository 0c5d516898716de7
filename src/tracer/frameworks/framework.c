#include "tracer/frameworks/framework.h"

#include "common/page_size.h"
#include "tracer/os/memory.h"
#include "tracer/record/scope.h"

uintptr_t mt_framework_word(uintptr_t address, unsigned index)
{
    const uintptr_t *word = (const uintptr_t *)address + index;
    return address && address % sizeof *word == 0 && mt_memory_is_readable((uintptr_t)word) ? *word : 0;
}

/* Returns the length, which is 0 if there is no name. */
static size_t copy_name(uintptr_t address, char mark, struct mt_test_name *name)
{
    size_t first = mark != 0, length = first;
    name->text[0] = mark;
    for (uintptr_t at = address; length < MT_MAX_NAME_BYTES; at++) {
        if ((at == address || at % mt_page_bytes() == 0) && !mt_memory_is_readable(at & -sizeof(uint64_t)))
            return 0;
        if (!*(const char *)at)
            break;
        name->text[length++] = *(const char *)at;
    }
    name->text[length] = '\0';
    return length > first ? length : 0;
}

bool mt_framework_name(uintptr_t address, char mark, struct mt_test_name *name)
{
    return copy_name(address, mark, name) > 0;
}

void mt_framework_follow_text(uintptr_t address, char mark, _Atomic uint32_t *followed)
{
    struct mt_test_name name;
    size_t length = copy_name(address, mark, &name);
    uint32_t sum = length ? mt_crc(MT_CRC_SEED, name.text, length) : 0;
    if (sum == *followed)
        return;
    mt_scope_set_test(NULL, length ? name.text : NULL);
    *followed = sum;
}
