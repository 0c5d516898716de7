#include "cli/out_of_memory.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static struct mt_out_of_memory ending;

static void on_error(const char *domain, GLogLevelFlags level, const char *text, void *context)
{
    if (!strstr(text, "failed to allocate")) {
        g_log_default_handler(domain, level, text, context);
        return;
    }
    if (ending.clean_up)
        ending.clean_up();
    fputs(ending.message, stderr);
    _exit(ending.exit_status);
}

void mt_exit_when_out_of_memory(struct mt_out_of_memory how)
{
    ending = how;
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_error, NULL);
}
