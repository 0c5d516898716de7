#include "cli/memtrace/command.h"

#include "base/text.h"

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
