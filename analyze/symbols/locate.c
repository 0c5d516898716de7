#include "symbols/locate.h"

#include "common/copy_name.h"
#include "symbols/elf_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* Fetches debug files from the servers in DEBUGINFOD_URLS, and from no others. libdebuginfod is loaded on
 * first use: with libcurl it brings some thirty libraries, which most runs would pay for and never call. */
struct debuginfod {
    bool tried;
    void *client; /* NULL if there is no server or no library */
    int (*find)(void *client, const unsigned char *build_id, int length, char **path);
    void (*end)(void *client);
};

static struct debuginfod *debuginfod_new(void)
{
    return g_new0(struct debuginfod, 1);
}

static void debuginfod_free(struct debuginfod *server)
{
    if (server->client)
        server->end(server->client);
    g_free(server);
}

static void start_client(struct debuginfod *server)
{
    server->tried = true;
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library) {
        g_printerr("%s: DEBUGINFOD_URLS is set, but libdebuginfod is not installed\n",
                   program_invocation_short_name);
        return;
    }
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    server->find = dlsym(library, "debuginfod_find_debuginfo");
    server->end = dlsym(library, "debuginfod_end");
    if (begin && server->find && server->end)
        server->client = begin();
}

/* The path of the file in the local cache, the caller's to g_free(); or NULL. */
static char *debuginfod_fetch(struct debuginfod *server, const char *build_id)
{
    if (!server->tried)
        start_client(server);
    if (!server->client)
        return NULL;
    char *path = NULL;
    int fd = server->find(server->client, (const unsigned char *)build_id, 0 /* it is hex text */, &path);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}

struct mt_locator {
    GPtrArray *roots;      /* the sysroot, if any, then "/" */
    GPtrArray *debug_dirs; /* the user's, then the system's under each root */
    char *copies;          /* or NULL */
    struct debuginfod *server;
};

/* What a debug file must have to be the right one. */
struct expected_file {
    const char *build_id;
    GElf_Word crc; /* of the whole file; used where there is no build-id */
};

struct mt_locator *mt_locator_new(const struct mt_symbols_options *options)
{
    struct mt_locator *locator = g_new0(struct mt_locator, 1);
    locator->roots = g_ptr_array_new_with_free_func(g_free);
    locator->debug_dirs = g_ptr_array_new_with_free_func(g_free);
    locator->server = debuginfod_new();
    locator->copies = options ? g_strdup(options->copies) : NULL;
    if (options && options->sysroot)
        g_ptr_array_add(locator->roots, g_strdup(options->sysroot));
    g_ptr_array_add(locator->roots, g_strdup("/"));
    for (const char *const *dir = options ? options->debug_dirs : NULL; dir && *dir; dir++)
        g_ptr_array_add(locator->debug_dirs, g_strdup(*dir));
    for (guint i = 0; i < locator->roots->len; i++)
        g_ptr_array_add(locator->debug_dirs,
                        g_build_filename(locator->roots->pdata[i], SYSTEM_DEBUG_DIR, NULL));
    return locator;
}

void mt_locator_free(struct mt_locator *locator)
{
    g_ptr_array_unref(locator->roots);
    g_ptr_array_unref(locator->debug_dirs);
    debuginfod_free(locator->server);
    g_free(locator->copies);
    g_free(locator);
}

static bool is_the_binary(Elf *elf, const struct stat *status, const struct mt_module_identity *identity)
{
    if (*identity->build_id)
        return mt_elf_has_build_id(elf, identity->build_id);
    uint64_t mtime_ns = (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    return (uint64_t)status->st_size == identity->file_bytes && mtime_ns == identity->mtime_ns;
}

static char *path_of_copy(const char *folder, const struct mt_module_identity *identity)
{
    char path[PATH_MAX];
    struct mt_line line = mt_line_over(path, sizeof path);
    mt_line_add(&line, folder);
    mt_copy_name_add(&line, identity->path, identity->build_id, identity->file_bytes, identity->mtime_ns);
    return g_strdup(path);
}

/* Returns the path at which the binary was found, or NULL. */
static char *find_binary(const struct mt_locator *locator, const struct mt_module_identity *identity,
                         struct mt_module_files *files)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i + 1 < locator->roots->len; i++)
        g_ptr_array_add(paths, g_build_filename(locator->roots->pdata[i], identity->path, NULL));
    g_ptr_array_add(paths, g_strdup(identity->path));
    if (locator->copies)
        g_ptr_array_add(paths, path_of_copy(locator->copies, identity));
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        struct stat status;
        Elf *elf = mt_elf_open(path, &status);
        if (elf && is_the_binary(elf, &status, identity)) {
            files->binary = elf;
            files->rebuilt = false;
            return g_strdup(path);
        }
        files->rebuilt |= elf != NULL;
        elf_end(elf);
    }
    return NULL;
}

static bool is_expected_file(Elf *elf, const struct expected_file *expected)
{
    if (*expected->build_id)
        return mt_elf_has_build_id(elf, expected->build_id);
    size_t bytes = 0;
    const char *contents = elf_rawfile(elf, &bytes);
    return contents && crc32_z(0, (const Bytef *)contents, bytes) == expected->crc;
}

static Elf *open_if_expected(const char *path, const struct expected_file *expected)
{
    struct stat status;
    Elf *elf = path ? mt_elf_open(path, &status) : NULL;
    if (elf && is_expected_file(elf, expected))
        return elf;
    elf_end(elf);
    return NULL;
}

static bool is_usable_build_id(const char *build_id)
{
    size_t digits = strspn(build_id, "0123456789abcdef");
    return digits > 2 && !build_id[digits];
}

static void add_build_id_paths(GPtrArray *paths, const struct mt_locator *locator, const char *build_id)
{
    for (guint i = 0; is_usable_build_id(build_id) && i < locator->debug_dirs->len; i++) {
        const char *dir = locator->debug_dirs->pdata[i];
        g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", dir, build_id, build_id + 2));
    }
}

/* Where a file called `name` may be: beside the binary, or in a debug folder, flat or as a mirror of /. */
static void add_named_paths(GPtrArray *paths, const struct mt_locator *locator, const char *module_path,
                            const char *name)
{
    g_autofree char *folder = g_path_get_dirname(module_path);
    for (guint i = 0; i < locator->roots->len; i++) {
        g_ptr_array_add(paths, g_build_filename(locator->roots->pdata[i], folder, name, NULL));
        g_ptr_array_add(paths, g_build_filename(locator->roots->pdata[i], folder, ".debug", name, NULL));
    }
    for (guint i = 0; i < locator->debug_dirs->len; i++) {
        g_ptr_array_add(paths, g_build_filename(locator->debug_dirs->pdata[i], folder, name, NULL));
        g_ptr_array_add(paths, g_build_filename(locator->debug_dirs->pdata[i], name, NULL));
    }
}

/* Keeps the file at `path` if it is the right one and has more information than the best so far. */
static void consider_debug_file(const char *path, const struct expected_file *expected,
                                struct mt_module_files *files)
{
    Elf *elf = open_if_expected(path, expected);
    if (!elf)
        return;
    if (mt_elf_has_dwarf(elf)) {
        files->dwarf_path = g_strdup(path);
    } else if (mt_elf_section(files->debug, SHT_SYMTAB)) {
        elf_end(elf);
        return;
    }
    elf_end(files->debug);
    files->debug = elf;
}

static void find_debug_file(struct mt_locator *locator, const struct mt_module_identity *identity,
                            struct mt_module_files *files)
{
    struct expected_file expected = {.build_id = identity->build_id};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    add_build_id_paths(paths, locator, identity->build_id);
    const char *link = files->binary ? dwelf_elf_gnu_debuglink(files->binary, &expected.crc) : NULL;
    if (link)
        add_named_paths(paths, locator, identity->path, link);
    if (*identity->build_id) {
        g_autofree char *name = g_path_get_basename(identity->path);
        g_autofree char *debug_name = g_strconcat(name, ".debug", NULL);
        add_named_paths(paths, locator, identity->path, debug_name);
        add_named_paths(paths, locator, identity->path, name);
    }
    for (guint i = 0; i < paths->len && !files->dwarf_path; i++)
        consider_debug_file(paths->pdata[i], &expected, files);
    if (!files->dwarf_path && is_usable_build_id(identity->build_id)) {
        g_autofree char *fetched = debuginfod_fetch(locator->server, identity->build_id);
        consider_debug_file(fetched, &expected, files);
    }
}

void mt_locate_module(struct mt_locator *locator, const struct mt_module_identity *identity,
                      struct mt_module_files *files)
{
    *files = (struct mt_module_files){0};
    g_autofree char *path = find_binary(locator, identity, files);
    if (mt_elf_has_dwarf(files->binary))
        files->dwarf_path = g_steal_pointer(&path);
    else
        find_debug_file(locator, identity, files);
}

static void add_link_paths(GPtrArray *paths, const struct mt_locator *locator, const char *dwarf_path,
                           const char *link)
{
    if (g_path_is_absolute(link)) {
        for (guint i = 0; i < locator->roots->len; i++)
            g_ptr_array_add(paths, g_build_filename(locator->roots->pdata[i], link, NULL));
    } else {
        /* Entries under .build-id may be symlinks, and the link is relative to the file itself. */
        g_autofree char *real_path = realpath(dwarf_path, NULL);
        g_autofree char *folder = g_path_get_dirname(real_path ? real_path : dwarf_path);
        g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
    }
    g_autofree char *name = g_path_get_basename(link);
    const char *packaged = strstr(link, "/.dwz/");
    for (guint i = 0; i < locator->debug_dirs->len; i++)
        g_ptr_array_add(paths,
                        g_build_filename(locator->debug_dirs->pdata[i], packaged ? packaged : name, NULL));
}

Elf *mt_locate_shared_dwarf(struct mt_locator *locator, const char *dwarf_path, const char *link,
                            const char *build_id)
{
    if (!is_usable_build_id(build_id))
        return NULL;
    struct expected_file expected = {.build_id = build_id};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    add_link_paths(paths, locator, dwarf_path, link);
    add_build_id_paths(paths, locator, build_id);
    for (guint i = 0; i < paths->len; i++) {
        Elf *elf = open_if_expected(paths->pdata[i], &expected);
        if (elf)
            return elf;
    }
    g_autofree char *fetched = debuginfod_fetch(locator->server, build_id);
    return open_if_expected(fetched, &expected);
}
