/* folder_index.h: the ELF files in and below some folders, by build-id, whatever their names. */
#pragma once

#include <glib.h>

/* From a build-id in hex ("" for files with none) to a GPtrArray of paths. Links to folders are not
 * followed, except for `folders` themselves. */
GHashTable *mt_folder_index_new(const char *const *folders, size_t count);
