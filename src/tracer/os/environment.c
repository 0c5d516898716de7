#include "tracer/os/environment.h"

#include "common/line.h"
#include "tracer/libc/loader.h"
#include "tracer/os/memory.h"
#include "tracer/os/proc_maps.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <unistd.h>

MT_KEPT_AFTER_FORK(run);

static char **find(char **variables, const char *name)
{
    size_t length = strlen(name);
    while (*variables && (strncmp(*variables, name, length) != 0 || (*variables)[length] != '='))
        variables++;
    return variables;
}

const char *mt_environment_get(const char *name)
{

    const char *variable = *find(environ ? environ : mt_loader_first_environment(), name);
    return variable ? variable + strlen(name) + 1 : NULL;
}

static bool spells(const char *entry, size_t length, const char *text)
{
    return length == strlen(text) && memcmp(entry, text, length) == 0;
}

static void make_preload_absolute(char **variable)
{
    static const char separators[] = ": ";
    const struct link_map *own = mt_loader_own_module();
    char path[PATH_MAX];
    if (!*variable || own->l_name[0] == '/')
        return;
    mt_proc_maps_module_path(own, path);
    const char *slash = strrchr(own->l_name, '/'); /* a bare name may be found through a relative folder */
    size_t capacity = strlen(*variable) + strlen(path) + 1;
    for (const char *entry = strchr(*variable, '=') + 1; *entry; entry += strspn(entry, separators)) {
        size_t length = strcspn(entry, separators);
        if (spells(entry, length, own->l_name) || (slash && spells(entry, length, slash + 1))) {
            char *text = path[strcspn(path, separators)] ? NULL : mt_memory_map(capacity);
            if (!text)
                return;
            struct mt_line line = mt_line_over(text, capacity);
            mt_line_add_span(&line, *variable, (size_t)(entry - *variable));
            mt_line_add(&line, path);
            mt_line_add(&line, entry + length);
            *variable = text;
            return;
        }
        entry += length;
    }
}

void mt_environment_export_run(void)
{
    static char run[sizeof MT_RUN_VARIABLE + MT_RUN_VALUE_BYTES] = MT_RUN_VARIABLE "=";
    if (!environ)
        return;
    make_preload_absolute(find(environ, "LD_PRELOAD"));
    mt_run_address_format(&mt_tracer.run, run + sizeof MT_RUN_VARIABLE);
    char **variable = find(environ, MT_RUN_VARIABLE);
    if (*variable) {
        if (strcmp(*variable, run) != 0)
            *variable = run;
        return;
    }
    size_t count = (size_t)(variable - environ);
    char **longer = mt_memory_map((count + 2) * sizeof *longer);
    if (longer) {
        memcpy(longer, environ, count * sizeof *longer);
        longer[count] = run;
        environ = longer;
    }
}
