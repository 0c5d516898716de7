/* debuginfod.h: fetches debug files from the servers in DEBUGINFOD_URLS, and from no others. libdebuginfod is
 * loaded on first use: with libcurl it brings some thirty libraries, which most runs would pay for and never
 * call. */
#pragma once

struct mt_debuginfod;

struct mt_debuginfod *mt_debuginfod_new(void);
void mt_debuginfod_free(struct mt_debuginfod *server);

/* The path of the file in the local cache, the caller's to g_free(); or NULL. */
char *mt_debuginfod_fetch(struct mt_debuginfod *server, const char *build_id);
