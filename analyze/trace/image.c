#include "trace/image.h"

#include "trace/checkpoint_reader.h"
#include "trace/generated_code.h"

static void free_writer(void *pointer)
{
    struct mt_writer_streams *writer = pointer;
    for (int channel = 0; channel < MT_CHANNEL_COUNT; channel++)
        mt_stream_reader_free(writer->channels[channel]);
    g_free(writer);
}

void mt_image_free(void *pointer)
{
    struct mt_image *image = pointer;
    g_ptr_array_unref(image->command);
    g_ptr_array_unref(image->meta);
    g_ptr_array_unref(image->writers);
    mt_generated_code_free(image->definitions.generated);
    mt_definition_table_clear(&image->definitions);
    mt_lsan_settings_clear(&image->lsan);
    mt_checkpoint_reader_clear(&image->checkpoint);
    mt_map_clear(&image->mark_ring.seen);
    mt_snapshots_clear(&image->snapshots);
    if (image->group) {
        g_array_unref(image->group->heaps);
        g_array_unref(image->group->slices);
        g_array_unref(image->group->sums);
        g_free(image->group);
    }
    g_free(image);
}

struct mt_image *mt_image_new(struct mt_trace *trace, uint32_t number)
{
    struct mt_image *image = g_new(struct mt_image, 1);
    *image = (struct mt_image){
        .number = number,
        .lock_number = number,
        .executable = "",
        .allocator = "",
        .depth = MT_MAX_DEPTH,
        .command = g_ptr_array_new(),
        .meta = g_ptr_array_new(),
        .writers = g_ptr_array_new_with_free_func(free_writer),
    };
    g_ptr_array_add(image->command, NULL);
    g_ptr_array_add(image->meta, NULL);
    mt_definition_table_init(&image->definitions);
    mt_checkpoint_reader_init(&image->checkpoint);
    g_ptr_array_add(trace->found, image);
    return image;
}

static struct mt_image *parent_of(const struct mt_image *image)
{
    const char *table = (const char *)image->definitions.parent;
    return table ? (struct mt_image *)(table - offsetof(struct mt_image, definitions)) : NULL;
}

static void keep_ancestors(const struct mt_image *image)
{
    for (struct mt_image *parent = parent_of(image);
         parent && !parent->is_referred_to && (image->is_referred_to || parent->is_merged);
         parent = parent_of(parent)) {
        parent->is_referred_to = true;
        image = parent;
    }
}

static void forget(struct mt_trace *trace, struct mt_image *image)
{
    if (!image->is_of_totals)
        mt_map_remove(&trace->by_number, image->number);
    for (guint i = 0; i < image->writers->len; i++) {
        const struct mt_writer_streams *writer = image->writers->pdata[i];
        mt_map_remove(&trace->writers, mt_map_pair(image->number, writer->number));
    }
    trace->expanded_bytes -= image->expanded_bytes;
    if (image->is_referred_to)
        g_ptr_array_add(trace->hidden, image);
    else
        mt_image_free(image);
}

void mt_image_drop_merged(struct mt_trace *trace)
{
    GPtrArray *found = trace->found, *listed = trace->images;
    guint kept = 0;
    for (guint i = 0; i < listed->len; i++) {
        struct mt_image *image = listed->pdata[i];
        if (!image->is_merged || image->is_referred_to)
            keep_ancestors(image);
        if (!image->is_merged)
            listed->pdata[kept++] = image;
    }
    g_ptr_array_set_size(listed, (gint)kept);

    gsize count;
    g_autofree struct mt_image **all = (struct mt_image **)g_ptr_array_steal(found, &count);
    for (gsize i = 0; i < count; i++) {
        if (all[i]->is_merged)
            forget(trace, all[i]);
        else
            g_ptr_array_add(found, all[i]);
    }
}
