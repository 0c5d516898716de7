#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

struct mt_debuginfod {
    bool tried;
    void *client; /* NULL if there is no server or no library */
    int (*find)(void *client, const unsigned char *build_id, int length, char **path);
    void (*end)(void *client);
};

struct mt_debuginfod *mt_debuginfod_new(void)
{
    return g_new0(struct mt_debuginfod, 1);
}

void mt_debuginfod_free(struct mt_debuginfod *server)
{
    if (server->client)
        server->end(server->client);
    g_free(server);
}

static void start_client(struct mt_debuginfod *server)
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

char *mt_debuginfod_fetch(struct mt_debuginfod *server, const char *build_id)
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
