#include "model/runs.h"

#include <errno.h>

static void load_symbols(const uint8_t *payload, size_t bytes, void *symbols)
{
    mt_symbols_load(symbols, payload, bytes);
}

int mt_runs_open(const char *const *paths, size_t count, struct mt_symbols *symbols, struct mt_runs **out,
                 struct mt_error *err)
{
    if (count == 0)
        return mt_fail(err, -EINVAL, "no trace was named");
    struct mt_runs *runs = g_new(struct mt_runs, 1);
    *runs = (struct mt_runs){symbols, g_ptr_array_new_with_free_func((GDestroyNotify)mt_trace_close)};
    for (size_t i = 0; i < count; i++) {
        struct mt_trace *trace;
        int rc = mt_trace_open(paths[i], load_symbols, symbols, &trace, err);
        if (rc < 0) {
            mt_runs_close(runs);
            return rc;
        }
        g_ptr_array_add(runs->traces, trace);
    }
    *out = runs;
    return 0;
}

void mt_runs_close(struct mt_runs *runs)
{
    if (!runs)
        return;
    g_ptr_array_unref(runs->traces);
    g_free(runs);
}

uint64_t mt_runs_duration_ns(const struct mt_runs *runs)
{
    uint64_t longest_ns = 0;
    for (guint i = 0; i < runs->traces->len; i++)
        longest_ns = MAX(longest_ns, mt_runs_trace(runs, i)->duration_ns);
    return longest_ns;
}
