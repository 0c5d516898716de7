/* embed.c: appends resolved names and verdicts to traces. A NOTE packet counts only once it is fully written,
 * so an interruption leaves only a gap. */
#include "base/text.h"
#include "common/run_file.h"
#include "holders/embedded_names.h"
#include "holders/graph_names.h"
#include "holders/ranked_roots.h"
#include "jit/generated_names.h"
#include "model/runs.h"
#include "model/snapshot_choice.h"
#include "stacks/stack_resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static void resolve_all(struct mt_symbols *symbols, const struct mt_trace *trace)
{
    for (guint i = 0; i < trace->found->len; i++) {
        const struct mt_definition_table *own = &((struct mt_image *)trace->found->pdata[i])->definitions;
        for (guint site = 0; site < own->sites->len; site++) {
            size_t count;
            mt_stack_resolver_site_frames(
                symbols, own, &g_array_index(own->sites, struct mt_site_definition, site), 0, &count);
        }
    }
}

/* Adds the payloads of names that are not embedded yet, and resolves the functions whose frames are roots. */
static void name_holders(struct mt_symbols *symbols, struct mt_trace *trace, const struct mt_image *image,
                         const struct mt_snapshot *snapshot, GPtrArray *payloads)
{
    struct mt_heap_graph graph;
    if (mt_heap_graph_load(&graph, trace, snapshot, MT_GRAPH_OFFSETS) == 0) {
        struct mt_graph_names names;
        struct mt_ranked_roots roots;
        mt_graph_names_find(&names, &graph, snapshot, symbols);
        mt_ranked_roots_find(&roots, &graph, &names, symbols);
        if (!names.are_embedded)
            mt_embedded_names_save(&names, &graph, image, snapshot, payloads);
        mt_ranked_roots_clear(&roots);
        mt_graph_names_clear(&names);
    }
    mt_heap_graph_clear(&graph);
}

static GPtrArray *name_all_holders(struct mt_symbols *symbols, struct mt_trace *trace)
{
    GPtrArray *payloads = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < trace->images->len; i++) {
        const struct mt_image *image = trace->images->pdata[i];
        for (guint taken = 0; taken < mt_snapshots_count(&image->snapshots); taken++) {
            const struct mt_snapshot *snapshot = mt_snapshots_at(&image->snapshots, taken);
            if (mt_snapshot_has_blocks(&snapshot->facts))
                name_holders(symbols, trace, image, snapshot, payloads);
        }
    }
    return payloads;
}

/* Empty if the payload is better stored as it is. */
static GByteArray *compress(const void *raw, size_t raw_bytes)
{
    GByteArray *packed = g_byte_array_set_size(g_byte_array_new(), (guint)raw_bytes);
    size_t bytes = ZSTD_compress(packed->data, packed->len, raw, raw_bytes, ZSTD_CLEVEL_DEFAULT);
    return g_byte_array_set_size(packed, ZSTD_isError(bytes) ? 0 : (guint)bytes);
}

static bool has_note(struct mt_trace *trace, GBytes *payload)
{
    g_autoptr(GByteArray) raw = g_byte_array_new();
    for (guint i = 0; i < trace->notes->len; i++) {
        const struct mt_piece *note = &g_array_index(trace->notes, struct mt_piece, i);
        if (note->raw_bytes == g_bytes_get_size(payload) && mt_file_load(&trace->file, note, raw) == 0 &&
            raw->len == note->raw_bytes && memcmp(raw->data, g_bytes_get_data(payload, NULL), raw->len) == 0)
            return true;
    }
    return false;
}

static int append_notes(int fd, const struct mt_trace *trace, const GPtrArray *payloads)
{
    struct mt_file_header *header = mmap(NULL, MT_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return -errno;
    int rc = header->run_id == trace->file.header.run_id ? 0 : -ESTALE;
    for (guint i = 0; i < payloads->len && rc == 0; i++) {
        size_t bytes;
        const void *raw = g_bytes_get_data(payloads->pdata[i], &bytes);
        g_autoptr(GByteArray) packed = compress(raw, bytes);
        if (packed->len)
            rc = mt_run_file_append_note(fd, header, MT_CODEC_ZSTD, packed->data, packed->len,
                                         (uint32_t)bytes);
        else
            rc = mt_run_file_append_note(fd, header, MT_CODEC_NONE, raw, (uint32_t)bytes, (uint32_t)bytes);
    }
    munmap(header, MT_HEADER_BYTES);
    return rc;
}

int mt_runs_embed_notes(struct mt_trace *trace, const GPtrArray *payloads, const char *what,
                        struct mt_error *err)
{
    g_autofree char *name = mt_text_printable(trace->file.path);
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    mt_trace_refresh(trace);
    for (guint i = 0; i < payloads->len; i++)
        if (!has_note(trace, payloads->pdata[i]))
            g_ptr_array_add(missing, payloads->pdata[i]);
    if (missing->len == 0)
        return 0;
    /* Appending would trust a broken `end`, or hide the cut. */
    if (trace->cut || mt_guarded_load(&trace->file.header.end) < MT_HEADER_BYTES)
        return mt_fail(err, -EBADMSG, "cannot embed %s in %s: it is damaged", what, name);
    int fd = open(trace->file.path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    int rc = fd < 0 ? -errno : append_notes(fd, trace, missing);
    if (fd >= 0)
        close(fd);
    return rc < 0 ? mt_fail_errno(err, rc, "cannot embed %s in %s", what, name) : 0;
}

int mt_runs_embed_symbols(struct mt_runs *runs, struct mt_error *err)
{
    g_autoptr(GPtrArray) holder_names = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < runs->traces->len; i++) {
        resolve_all(runs->symbols, mt_runs_trace(runs, i));
        g_ptr_array_add(holder_names, name_all_holders(runs->symbols, mt_runs_trace(runs, i)));
    }
    g_autoptr(GPtrArray) payloads = mt_symbols_save(runs->symbols);
    int rc = 0;
    for (guint i = 0, shared = payloads->len; i < runs->traces->len && rc == 0; i++) {
        g_ptr_array_set_size(payloads, (gint)shared);
        mt_generated_names_save(mt_runs_trace(runs, i), payloads);
        g_ptr_array_extend_and_steal(payloads, g_ptr_array_ref(holder_names->pdata[i]));
        rc = mt_runs_embed_notes(mt_runs_trace(runs, i), payloads, "symbols", err);
    }
    return rc;
}
