/* options_fuzz.c: any text is a value of MEMTRACE_OPTS. */
#include "common/options.h"

#include <glib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static void count_complaint(const char *line, void *count)
{
    g_assert(*line && !strchr(line, '\n'));
    ++*(unsigned *)count;
}

static void parse(const char *text)
{
    g_autofree struct mt_config *config = g_new(struct mt_config, 1);
    unsigned complaints = 0;
    int rc = mt_options_parse(text, config, count_complaint, &complaints);
    g_assert((rc < 0) == (complaints > 0));
    g_assert(config->depth >= 1 && config->depth <= MT_MAX_DEPTH && config->meta_count <= MT_MAX_META);
    g_assert(memchr(config->out, 0, sizeof config->out) && *config->out);
    g_assert(config->interval > 0 || (config->mode != MT_MODE_BYTES && config->mode != MT_MODE_OBJECT));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes == 0)
        return 0;
    g_autofree char *text = g_strndup((const char *)data + 1, bytes - 1);
    /* The first byte picks a key, so that values are reached without guessing one. */
    g_autofree char *item = g_strconcat(mt_options[*data % mt_option_count].key, "=", text, NULL);
    parse(text);
    parse(item);
    return 0;
}
