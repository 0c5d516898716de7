#include "base/program_name.h"

#include <stdbool.h>
#include <string.h>

const char *mt_program_name(const char *first_word, const char *executable)
{
    /* A word with spaces is a title, not a name. */
    bool is_name = first_word && *first_word && *first_word != '-' && !strchr(first_word, ' ');
    const char *path = !is_name && executable && *executable ? executable : first_word;
    const char *slash = path ? strrchr(path, '/') : NULL, *name = slash ? slash + 1 : path;
    return name && *name ? name : "unknown";
}
