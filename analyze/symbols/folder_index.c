#include "symbols/folder_index.h"

#include "symbols/elf_file.h"

/* Bounds the time when the folder is, say, the root. Nearer files come first. */
enum { MOST_ENTRIES = 200000 };

static void add_file(GHashTable *index, const char *path)
{
    struct stat status;
    Elf *elf = mt_elf_open(path, &status);
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) && header.e_type != ET_REL) {
        g_autofree char *build_id = mt_elf_build_id(elf);
        GPtrArray *paths = g_hash_table_lookup(index, build_id);
        if (!paths) {
            paths = g_ptr_array_new_with_free_func(g_free);
            g_hash_table_insert(index, g_steal_pointer(&build_id), paths);
        }
        g_ptr_array_add(paths, g_strdup(path));
    }
    elf_end(elf);
}

GHashTable *mt_folder_index_new(const char *const *folders, size_t count)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) queue = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(queue, g_strdup(folders[i]));
    unsigned entries = 0;
    for (guint i = 0; i < queue->len && entries < MOST_ENTRIES; i++) {
        g_autoptr(GDir) folder = g_dir_open(queue->pdata[i], 0, NULL);
        for (const char *name; folder && entries < MOST_ENTRIES && (name = g_dir_read_name(folder));
             entries++) {
            g_autofree char *path = g_build_filename(queue->pdata[i], name, NULL);
            struct stat status;
            if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
                add_file(index, path);
            else if (!g_str_equal(name, ".build-id")) /* whose files are found by name */
                g_ptr_array_add(queue, g_steal_pointer(&path));
        }
    }
    return index;
}
