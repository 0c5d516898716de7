#include "tracer/frameworks/program_symbols.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/libc/exports.h"
#include "tracer/os/memory.h"
#include "tracer/os/private_stack.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct search {
    const char *const *names;
    void **addresses;
    size_t count;
    uintptr_t bias;
    const char *file;
    size_t file_bytes;
};

/* NULL if they do not all lie in the file. */
static const void *items_at(const struct search *search, uint64_t offset, uint64_t count, size_t item_bytes)
{
    return offset <= search->file_bytes && count <= (search->file_bytes - offset) / item_bytes
               ? search->file + offset
               : NULL;
}

/* Link-time optimization gives a suffix to what it makes local. */
static bool matches(const char *symbol, const char *name)
{
    if (*name == '*')
        return *symbol == '_' && strstr(symbol, name + 1);
    while (*name && *name == *symbol)
        name++, symbol++;
    if (*name == '?')
        return !*symbol || *symbol == '.';
    return !*name && (!*symbol || strncmp(symbol, ".lto_priv.", strlen(".lto_priv.")) == 0);
}

static void search_table(const struct search *search, const ElfW(Shdr) * table, const ElfW(Shdr) * strings)
{
    size_t count = table->sh_size / sizeof(ElfW(Sym));
    const ElfW(Sym) *symbol = items_at(search, table->sh_offset, count, sizeof *symbol);
    const char *names = items_at(search, strings->sh_offset, strings->sh_size, 1);
    if (!symbol || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    for (; count; count--, symbol++) {
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if ((type != STT_FUNC && type != STT_OBJECT) || symbol->st_shndx == SHN_UNDEF ||
            symbol->st_name >= strings->sh_size)
            continue;
        for (size_t i = 0; i < search->count; i++)
            if (search->names[i] && matches(names + symbol->st_name, search->names[i]))
                search->addresses[i] = (void *)(search->bias + symbol->st_value);
    }
}

static void search_file(const struct search *search)
{
    const ElfW(Ehdr) *header = items_at(search, 0, 1, sizeof *header);
    /* If the loader itself was run, this is the loader's file. */
    if (!header || search->bias + header->e_entry != getauxval(AT_ENTRY))
        return;
    const ElfW(Shdr) *sections = items_at(search, header->e_shoff, header->e_shnum, sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            search_table(search, &sections[i], &sections[sections[i].sh_link]);
}

static void search_executable(void *argument)
{
    struct search *search = argument;
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat file = {0};
    MT_SYSCALL(SYS_fstat, fd, &file);
    long mapping = mt_memory_mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    MT_SYSCALL(SYS_close, fd);
    if (mapping < 0)
        return;
    search->file = (const char *)mapping;
    search->file_bytes = (size_t)file.st_size;
    search_file(search);
    MT_SYSCALL(SYS_munmap, mapping, file.st_size);
}

static void *find_exported(const char *name)
{
    char plain[256];
    struct mt_line line = mt_line_over(plain, sizeof plain);
    mt_line_add_span(&line, name, (size_t)(strchrnul(name, '?') - name));
    return mt_exports_find_first(plain).address;
}

void mt_program_symbols_find(const char *const *names, void **addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        addresses[i] = names[i] ? find_exported(names[i]) : NULL;
    struct search search = {names, addresses, count, .bias = mt_loader_executable()->l_addr};
    mt_private_stack_run(search_executable, &search);
}
