#include "tracer/stack/unwind.h"

#include "common/syscall.h"
#include "tracer/libc/loader.h"
#include "tracer/os/memory.h"
#include "tracer/state/after_fork.h"

#include <libunwind.h>
#include <string.h>
#include <sys/resource.h>

/* Exported for users of the accessor interface, but declared in no installed header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                                       unw_proc_info_t *info, int need_unwind_info, void *context);

/* .eh_frame_hdr as every linker writes it: 32-bit offsets from its own start, sorted by function. */
struct frame_index {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct index_row {
        int32_t function, description;
    } rows[];
};

enum { ENCODING_SIZE_MASK = 0x07, ENCODING_4_BYTES = 0x03, ENCODING_SIGNED_4_FROM_INDEX = 0x3b };

struct step {
    struct mt_registers registers;
    struct mt_loaded_span module, tables; /* an executable may have them in different segments */
    bool has_tables;
    bool reading_tables;
    mt_read_fn *read;
    void *context;
};

static unw_addr_space_t address_space;
static _Atomic unsigned stepping; /* threads inside libunwind */

MT_KEPT_AFTER_FORK(accessors);

static const struct index_row *row_before(const struct frame_index *index, uintptr_t ip)
{
    if (!index || index->version != 1 || (index->frames_encoding & ENCODING_SIZE_MASK) != ENCODING_4_BYTES ||
        index->count_encoding != ENCODING_4_BYTES || index->table_encoding != ENCODING_SIGNED_4_FROM_INDEX ||
        !index->count)
        return NULL;
    const struct index_row *row = index->rows;
    intptr_t offset = (intptr_t)(ip - (uintptr_t)index);
    for (uint32_t count = index->count; count > 1; count -= count / 2) {
        __builtin_prefetch(row + count / 4);
        __builtin_prefetch(row + count - count / 4);
        row += row[count / 2].function <= offset ? count / 2 : 0;
    }
    return row;
}

struct mt_range mt_unwind_function_at(uintptr_t address)
{
    struct mt_loaded_span module;
    const struct index_row *row =
        mt_loader_find(address, &module) ? row_before(module.frame_index, address) : NULL;
    if (!row)
        return (struct mt_range){0};
    const struct frame_index *index = module.frame_index;
    return (struct mt_range){(uintptr_t)index + row->function, row + 1 < index->rows + index->count
                                                                   ? (uintptr_t)index + row[1].function
                                                                   : module.end};
}

/* Never fails with UNW_ENOINFO, on which libunwind would start guessing from the frame pointer. */
static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need_unwind_info,
                          void *context)
{
    struct step *step = context;
    /* Searching here saves libunwind a callback for each byte of each row that it tries. */
    const struct index_row *row = row_before(step->module.frame_index, ip);
    unw_dyn_info_t table = {
        .start_ip = ip,
        .end_ip = ip + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = (unw_word_t)step->module.frame_index,
                  .table_data = (unw_word_t)row,
                  .table_len = 1},
    };
    step->reading_tables = true;
    step->has_tables =
        row && UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, info, need_unwind_info, step) == 0;
    step->reading_tables = false;
    return step->has_tables ? 0 : -UNW_ESTOPUNWIND;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)info, (void)context;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *context)
{
    (void)space, (void)context;
    *address = 0;
    return -UNW_ENOINFO;
}

static bool holds(const struct mt_loaded_span *found, uintptr_t address)
{
    return address >= found->start && address < found->end;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write, void *context)
{
    (void)space;
    struct step *step = context;
    if (write)
        return -UNW_EINVAL;
    if (!step->reading_tables && !holds(&step->module, address) && !holds(&step->tables, address))
        return step->read(address, value, step->context) ? 0 : -UNW_EINVAL;
    memcpy(value, (const void *)address, sizeof *value);
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *context)
{
    (void)space;
    if (write || number < 0 || number >= MT_REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = ((struct step *)context)->registers.value[number];
    return 0;
}

int mt_unwind_start(void)
{
    static unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                        .put_unwind_info = put_unwind_info,
                                        .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                        .access_mem = access_mem,
                                        .access_reg = access_reg};
    address_space = unw_create_addr_space(&accessors, 0);
    if (!address_space)
        return -ENOMEM;
    /* The next call initialises libunwind, which opens a pipe for its local mode. With no descriptors to be
     * had that fails, and libunwind opens the pipe later if the program itself uses that mode. */
    struct rlimit limit = {0};
    bool limited =
        MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) == 0 &&
        MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){0, limit.rlim_max}), NULL) == 0;
    unw_set_caching_policy(address_space, UNW_CACHE_NONE);
    if (limited)
        MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return 0;
}

/* If another thread was inside libunwind, the child's copy may be locked: from then on no code has tables. */
static void reset_after_fork(void)
{
    if (stepping)
        address_space = NULL;
}
MT_RESET_AFTER_FORK(MT_FORK_LOCKS, reset_after_fork);

static enum mt_unwind_result step_once(struct mt_registers *registers, bool interrupted, mt_read_fn *read,
                                       void *context)
{
    struct step step = {.registers = *registers, .read = read, .context = context};
    /* A return address may already lie in the next function. */
    uintptr_t ip = step.registers.value[MT_REGISTER_IP] -= !interrupted;
    unw_cursor_t cursor;
    if (!address_space || !mt_loader_find(ip, &step.module) ||
        !mt_loader_find((uintptr_t)step.module.frame_index, &step.tables) ||
        unw_init_remote(&cursor, address_space, &step) < 0)
        return MT_UNWIND_NO_TABLES;
    int rc = unw_step(&cursor);
    if (!step.has_tables)
        return MT_UNWIND_NO_TABLES;
    if (rc <= 0)
        return rc == 0 ? MT_UNWIND_OUTERMOST : MT_UNWIND_FAILED;
    for (int number = 0; number < MT_REGISTER_COUNT; number++)
        if (unw_get_reg(&cursor, number, &registers->value[number]) < 0)
            registers->value[number] = 0;
    return unw_is_signal_frame(&cursor) > 0 ? MT_UNWIND_INTERRUPTED : MT_UNWIND_CALLER;
}

enum mt_unwind_result mt_unwind_step(struct mt_registers *registers, bool interrupted, mt_read_fn *read,
                                     void *context)
{
    stepping++;
    enum mt_unwind_result step = step_once(registers, interrupted, read, context);
    stepping--;
    return step;
}

bool mt_unwind_read_checked(uintptr_t address, uintptr_t *value, void *unused)
{
    (void)unused;
    if (!mt_memory_is_readable(address))
        return false;
    memcpy(value, (const void *)address, sizeof *value);
    return true;
}
