#include "cli/memtrace/command.h"

#include "base/text.h"
#include "model/when.h"

#include <errno.h>

#include <glib.h>
#include <stdio.h>

void mt_command_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = mt_text_printable(message);
    fprintf(stderr, "memtrace: %s\n", line);
}

int mt_command_refuse_unknown(const char *word, struct mt_error *err)
{
    return mt_fail(err, -EINVAL, "unknown option %.*s; see 'memtrace --help'", (int)strcspn(word, "="), word);
}

int mt_command_check_mark_name(const char *name, struct mt_error *err)
{
    if (!*name)
        return mt_fail(err, -EINVAL, "a mark needs a name");
    if (strlen(name) > MT_MAX_NAME_BYTES)
        return mt_fail(err, -EINVAL, "a mark's name may have at most %d bytes", MT_MAX_NAME_BYTES);
    if (mt_when_is_reserved(name))
        return mt_fail(err, -EINVAL, "--at would read '%s' as a time; give the mark another name", name);
    return 0;
}
