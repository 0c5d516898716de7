#include "tracer/libc/exports.h"

#include "tracer/state/after_fork.h"

#include <string.h>

enum { VERSION_HIDDEN = 0x8000 };

struct tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
    const ElfW(Half) * versions;
};

static const struct link_map *last_lasting;

MT_KEPT_AFTER_FORK(last_lasting);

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
    return symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT) &&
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

void *mt_exports_find_in(const struct link_map *module, const char *name)
{
    struct tables tables = tables_of(module);
    if (!tables.symbols || !tables.names)
        return NULL;
    uint32_t index = tables.gnu_hash ? search_gnu_hash(&tables, name) : 0;
    if (!tables.gnu_hash && tables.old_hash)
        for (index = tables.old_hash[1] - 1; index && !defines(&tables, index, name); index--) {
        }
    return index ? (void *)(module->l_addr + tables.symbols[index].st_value) : NULL;
}

static struct mt_export find_from(const struct link_map *module, const char *name)
{
    for (; module; module = module->l_next) {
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
    return find_from(mt_loader_own_module()->l_next, name);
}

/* In both kinds of hash table, the second word is a count of symbols that includes the undefined ones. */
static bool imports(const struct link_map *module, const char *name)
{
    struct tables tables = tables_of(module);
    const uint32_t *header = tables.old_hash ? tables.old_hash : tables.gnu_hash;
    for (uint32_t index = 1; header && tables.symbols && index < header[1]; index++)
        if (tables.symbols[index].st_shndx == SHN_UNDEF &&
            strcmp(tables.names + tables.symbols[index].st_name, name) == 0)
            return true;
    return false;
}

bool mt_exports_is_imported(const char *name)
{
    const struct link_map *module = mt_loader_executable();
    while (module && (module == mt_loader_own_module() || !imports(module, name)))
        module = module->l_next;
    return module;
}

void mt_exports_start(void)
{
    for (const struct link_map *module = mt_loader_own_module(); module; module = module->l_next)
        last_lasting = module;
}

static bool is_lasting(const struct link_map *wanted)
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
    binding->is_final = !found.address || is_lasting(found.module);
    return found.address;
}
