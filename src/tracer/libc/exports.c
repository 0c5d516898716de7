#include "tracer/libc/exports.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/state/after_fork.h"

#include <string.h>
#include <sys/mman.h>

enum { VERSION_HIDDEN = 0x8000, MOST_REDIRECTED = 512 };

struct tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
    const ElfW(Half) * versions;
};

static const struct link_map *last_lasting;

/* What redirected symbols meant before. The count publishes each entry, ahead of the change to its symbol. */
static struct {
    const ElfW(Sym) * symbol;
    ElfW(Addr) value;
} originals[MOST_REDIRECTED];
static _Atomic size_t original_count;

MT_KEPT_AFTER_FORK(last_lasting, originals, original_count);

static struct tables tables_of(const struct link_map *module)
{
    struct tables tables = {0};
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these in place, unless the section is read-only, as the vDSO's is. */
        const void *address =
            (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < module->l_addr ? module->l_addr : 0));
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.old_hash = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
    }
    return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF &&
           (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC) &&
           !(tables->versions && tables->versions[index] & VERSION_HIDDEN) &&
           strcmp(tables->names + symbol->st_name, name) == 0;
}

/* Header: bucket count, first hashed symbol, words of Bloom filter, shift. A chain ends at an odd hash. */
static uint32_t search_gnu_hash(const struct tables *tables, const char *name)
{
    const uint32_t *header = tables->gnu_hash, *buckets = header + 4 + 2 * (size_t)header[2],
                   *hashes = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        uint32_t other = hashes[index - header[1]];
        if ((other | 1) == (hash | 1) && defines(tables, index, name))
            return index;
        if (other & 1)
            break;
    }
    return 0;
}

static const ElfW(Sym) * symbol_in(const struct link_map *module, const char *name)
{
    struct tables tables = tables_of(module);
    if (!tables.symbols || !tables.names)
        return NULL;
    uint32_t index = tables.gnu_hash ? search_gnu_hash(&tables, name) : 0;
    if (!tables.gnu_hash && tables.old_hash)
        for (index = tables.old_hash[1] - 1; index && !defines(&tables, index, name); index--) {
        }
    return index ? &tables.symbols[index] : NULL;
}

void *mt_exports_find_in(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *symbol = symbol_in(module, name);
    if (!symbol)
        return NULL;
    /* Pairs with the store in mt_exports_redirect(). */
    ElfW(Addr) value = __atomic_load_n(&symbol->st_value, __ATOMIC_ACQUIRE);
    for (size_t i = original_count; i-- > 0;)
        value = originals[i].symbol == symbol ? originals[i].value : value;
    void *address = (void *)(module->l_addr + value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

void *mt_exports_find_variable(const struct link_map *module, const char *name)
{
    void *copy = mt_exports_is_lasting(module) ? mt_exports_find_in(mt_loader_executable(), name) : NULL;
    return copy ? copy : mt_exports_find_in(module, name);
}

size_t mt_exports_bytes_of(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *symbol = symbol_in(module, name);
    return symbol ? symbol->st_size : 0;
}

static int protection_at(const struct link_map *module, uintptr_t address)
{
    size_t count;
    for (const ElfW(Phdr) *segment = mt_loader_segments(module, &count); count > 0; count--, segment++)
        if (segment->p_type == PT_LOAD && address - module->l_addr - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return PROT_NONE;
}

bool mt_exports_redirect(const struct link_map *module, const char *name, const void *target)
{
    ElfW(Sym) *symbol = (ElfW(Sym) *)symbol_in(module, name);
    uintptr_t page = mt_page_round_down((uintptr_t)&symbol->st_value);
    int protection = protection_at(module, (uintptr_t)symbol);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !protection || original_count == MOST_REDIRECTED ||
        MT_SYSCALL(SYS_mprotect, page, mt_page_bytes(), protection | PROT_WRITE) < 0)
        return false;
    originals[original_count].symbol = symbol;
    originals[original_count].value = symbol->st_value;
    original_count++;
    __atomic_store_n(&symbol->st_value, (uintptr_t)target - module->l_addr, __ATOMIC_RELEASE);
    MT_SYSCALL(SYS_mprotect, page, mt_page_bytes(), protection);
    return true;
}

/* Its addresses may have been mapped again since, so the header must be there too. */
static bool is_in_place(const struct link_map *module)
{
    struct mt_loaded_span span;
    if (!mt_kernel_can_read((uintptr_t)module->l_ld))
        return false;
    return !mt_loader_find((uintptr_t)module->l_ld, &span) ||
           (span.module == module && mt_kernel_can_read(span.start) &&
            memcmp((const void *)span.start, ELFMAG, SELFMAG) == 0);
}

const struct link_map *mt_exports_next_module(const struct link_map *module)
{
    bool has_plugins = last_lasting && last_lasting->l_next;
    do
        module = module->l_next;
    while (module && has_plugins && !mt_exports_is_lasting(module) && !is_in_place(module));
    return module;
}

static struct mt_export find_from(const struct link_map *module, const char *name)
{
    for (; module; module = mt_exports_next_module(module)) {
        void *address = mt_exports_find_in(module, name);
        if (address)
            return (struct mt_export){address, module};
    }
    return (struct mt_export){0};
}

struct mt_export mt_exports_find_first(const char *name)
{
    return find_from(mt_loader_executable(), name);
}

struct mt_export mt_exports_find_next(const char *name)
{
    return find_from(mt_exports_next_module(mt_loader_own_module()), name);
}

/* The GNU table has no count: the last symbol ends the chain that starts last. */
static uint32_t symbol_count(const struct tables *tables)
{
    if (tables->old_hash || !tables->gnu_hash)
        return tables->old_hash ? tables->old_hash[1] : 0;
    const uint32_t *header = tables->gnu_hash, *buckets = header + 4 + 2 * (size_t)header[2];
    uint32_t last = 0;
    for (uint32_t i = 0; i < header[0]; i++)
        last = MT_MAX(last, buckets[i]);
    while (last && !(buckets[header[0] + last - header[1]] & 1))
        last++;
    return last ? last + 1 : header[1];
}

const char *mt_exports_search(const struct link_map *module, enum mt_symbol_side side, mt_symbol_test *test,
                              void *context)
{
    struct tables tables = tables_of(module);
    /* The GNU table's symbols are all defined, and come after the others. */
    uint32_t count = side == MT_IMPORTED && tables.gnu_hash ? tables.gnu_hash[1] : symbol_count(&tables);
    for (uint32_t index = 1; tables.symbols && index < count; index++) {
        const char *name = tables.names + tables.symbols[index].st_name;
        if ((tables.symbols[index].st_shndx == SHN_UNDEF) == (side == MT_IMPORTED) && test(name, context))
            return name;
    }
    return NULL;
}

static bool is_named(const char *name, void *wanted)
{
    return strcmp(name, wanted) == 0;
}

static bool is_imported_up_to(const struct link_map *last, const char *name)
{
    for (const struct link_map *module = mt_loader_executable(); module;
         module = module == last ? NULL : mt_exports_next_module(module))
        if (module != mt_loader_own_module() &&
            mt_exports_search(module, MT_IMPORTED, is_named, (void *)name))
            return true;
    return false;
}

bool mt_exports_is_imported(const char *name)
{
    return is_imported_up_to(NULL, name);
}

bool mt_exports_is_imported_by_lasting(const char *name)
{
    return is_imported_up_to(last_lasting, name);
}

void mt_exports_start(void)
{
    for (const struct link_map *module = mt_loader_own_module(); module; module = module->l_next)
        last_lasting = module;
}

bool mt_exports_is_lasting(const struct link_map *wanted)
{
    const struct link_map *module = last_lasting;
    while (module && module != wanted)
        module = module->l_prev;
    return module;
}

void *mt_exports_bind_slow(struct mt_binding *binding, const char *name)
{
    void *known = binding->address;
    const struct link_map *holder = known ? mt_loader_module_at(known) : NULL;
    if (holder && mt_exports_find_in(holder, name) == known)
        return known;
    struct mt_export found = mt_exports_find_next(name);
    binding->address = found.address;
    binding->is_final = !found.address || mt_exports_is_lasting(found.module);
    return found.address;
}
