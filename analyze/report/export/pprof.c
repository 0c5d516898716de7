/* pprof.c: a gzipped Profile message. Messages that follow each other merge into one, so each sample,
 * location and function goes out as a Profile of its own as soon as it is known. */
#include "pprof.pb-c.h"
#include "report/export/delta.h"
#include "report/export/exporters.h"
#include "report/string_table.h"
#include "report/wording.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum { MOST_METRICS = 2, MOST_INLINED = 64 };

/* A location, and the node of its caller. */
struct location_step {
    uint32_t location, next;
};

/* Some servers, such as Parca, require that ids run from 1 in the order of the file. */
struct numbered_mapping {
    uint64_t id, bias;
};

struct pprof_encoder {
    ProtobufCBuffer buffer; /* first, so that append() finds the rest */
    gzFile file;
    const struct mt_report *report;
    const struct mt_profile *profile;
    enum mt_metric metrics[MOST_METRICS];
    size_t metric_count;
    struct mt_string_table strings, functions;
    GHashTable *mappings;        /* from a module to its struct numbered_mapping */
    GHashTable *locations;       /* from the bytes of a list of frames to an id */
    struct location_step *steps; /* by node */
    double carries[2 * MOST_METRICS];
};

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
    gzfwrite(bytes, 1, length, ((struct pprof_encoder *)buffer)->file);
}

static void put(struct pprof_encoder *encoder, Pprof__Profile part)
{
    part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    pprof__profile__pack_to_buffer(&part, &encoder->buffer);
}

static int64_t text_id(struct pprof_encoder *encoder, const char *text)
{
    return mt_string_table_add_printable(&encoder->strings, text);
}

static void put_mapping(struct pprof_encoder *encoder, const struct mt_mapping *source)
{
    if (g_hash_table_contains(encoder->mappings, source->module))
        return;
    struct numbered_mapping numbered = {g_hash_table_size(encoder->mappings) + 1, source->bias};
    g_hash_table_insert(encoder->mappings, (void *)source->module, g_memdup2(&numbered, sizeof numbered));
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = numbered.id;
    mapping.memory_start = source->start;
    mapping.memory_limit = source->end;
    mapping.filename = text_id(encoder, source->module->identity.path);
    mapping.build_id = text_id(encoder, source->module->identity.build_id);
    /* Also where there are no names: this keeps pprof from guessing some. */
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
        true;
    put(encoder, (Pprof__Profile){.n_mapping = 1, .mapping = &(Pprof__Mapping *){&mapping}});
}

static uint64_t function_id(struct pprof_encoder *encoder, const struct mt_frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = text_id(encoder, frame->language ? frame->function : frame->label);
    function.filename = text_id(encoder, frame->file);
    gboolean is_new;
    function.id =
        mt_string_table_add_pair(&encoder->functions, function.name, function.filename, &is_new) + 1;
    if (is_new) {
        function.system_name = text_id(encoder, frame->symbol);
        put(encoder, (Pprof__Profile){.n_function = 1, .function = &(Pprof__Function *){&function}});
    }
    return function.id;
}

static void put_location(struct pprof_encoder *encoder, uint32_t id, const struct mt_frame **frames,
                         size_t count)
{
    Pprof__Line lines[MOST_INLINED], *pointers[MOST_INLINED];
    for (size_t i = 0; i < count; i++) {
        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function_id = function_id(encoder, frames[i]);
        lines[i].line = frames[i]->line;
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.n_line = count;
    location.line = pointers;
    const struct numbered_mapping *mapping = g_hash_table_lookup(encoder->mappings, frames[0]->module);
    if (mapping) {
        location.mapping_id = mapping->id;
        /* A return address lies just past its call. A whole function's frame is at its start. */
        location.address =
            mapping->bias + frames[0]->offset - (frames[0]->offset != frames[0]->function_start);
    }
    put(encoder, (Pprof__Profile){.n_location = 1, .location = &(Pprof__Location *){&location}});
}

/* One location holds the frames of one address: those inlined there, and the function that holds them. */
static struct location_step step_from(struct pprof_encoder *encoder, uint32_t node)
{
    static const struct mt_frame no_stack = {.label = "[no stack]"};
    if (encoder->steps[node].location)
        return encoder->steps[node];
    const struct mt_node *nodes = encoder->profile->nodes[encoder->report->stacks];
    const struct mt_frame *frames[MOST_INLINED] = {node ? nodes[node].frame : &no_stack};
    size_t count = 1;
    uint32_t next = node ? nodes[node].parent : 0;
    for (; next && count < MOST_INLINED && frames[count - 1]->inlined &&
           nodes[next].frame->offset == frames[0]->offset && nodes[next].frame->module == frames[0]->module;
         next = nodes[next].parent)
        frames[count++] = nodes[next].frame;
    g_autoptr(GBytes) key = g_bytes_new(frames, count * sizeof(void *));
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->locations, key));
    if (!id) {
        id = g_hash_table_size(encoder->locations) + 1;
        g_hash_table_insert(encoder->locations, g_steal_pointer(&key), GUINT_TO_POINTER(id));
        put_location(encoder, id, frames, count);
    }
    return encoder->steps[node] = (struct location_step){id, next};
}

static void add_label(struct pprof_encoder *encoder, GPtrArray *labels, const char *key, const char *value)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = text_id(encoder, key);
    label.str = text_id(encoder, value);
    if (label.str)
        g_ptr_array_add(labels, g_memdup2(&label, sizeof label));
}

static void put_sample(struct pprof_encoder *encoder, const struct mt_row *row)
{
    int64_t values[2 * MOST_METRICS], any = 0;
    for (size_t i = 0; i < 2 * encoder->metric_count; i++) {
        const struct mt_amount *amount = mt_row_amount(row, encoder->metrics[i / 2]);
        any |= values[i] = mt_tally_round(i % 2 ? amount->bytes : amount->blocks, &encoder->carries[i]);
    }
    if (!any)
        return;
    g_autoptr(GArray) ids = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), 64);
    struct location_step step = {.next = row->node[encoder->report->stacks]};
    do {
        step = step_from(encoder, step.next);
        g_array_append_vals(ids, &(uint64_t){step.location}, 1);
    } while (step.next);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *pair = encoder->profile->processes[row->process].meta; pair && *pair; pair += 2)
        add_label(encoder, labels, pair[0], pair[1]);
    add_label(encoder, labels, "test", row->test);

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = ids->len;
    sample.location_id = (uint64_t *)ids->data;
    sample.n_value = 2 * encoder->metric_count;
    sample.value = values;
    sample.n_label = labels->len;
    sample.label = (Pprof__Label **)labels->pdata;
    put(encoder, (Pprof__Profile){.n_sample = 1, .sample = &(Pprof__Sample *){&sample}});
}

static Pprof__ValueType value_type(struct pprof_encoder *encoder, const char *type, const char *unit)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;
    value.type = text_id(encoder, type);
    value.unit = text_id(encoder, unit);
    return value;
}

static void put_types(struct pprof_encoder *encoder)
{
    static const char *const types[MT_METRIC_COUNT][2] = {
        {"inuse_objects", "inuse_space"},   {"peak_objects", "peak_space"},
        {"alloc_objects", "alloc_space"},   {"temporary_objects", "temporary_space"},
        {"leaked_objects", "leaked_space"}, {"alloc_objects", "cpu"},
        {"held_objects", "held_space"},     {"pinned_objects", "pinned_space"}};
    const struct mt_report *report = encoder->report;
    for (size_t i = 0; i < 2 * encoder->metric_count; i++) {
        enum mt_metric metric = encoder->metrics[i / 2];
        const char *unit = i % 2 == 0 ? "count" : metric == MT_METRIC_CPU ? "nanoseconds" : "bytes";
        Pprof__ValueType type = value_type(encoder, types[metric][i % 2], unit);
        put(encoder, (Pprof__Profile){.n_sample_type = 1, .sample_type = &(Pprof__ValueType *){&type}});
    }
    put(encoder,
        (Pprof__Profile){.default_sample_type = text_id(encoder, types[report->metric][!report->by_count])});
}

static void put_facts(struct pprof_encoder *encoder)
{
    const struct mt_profile *profile = encoder->profile;
    g_auto(GStrv) lines = mt_wording_lines(encoder->report);
    for (char **line = lines; *line; line++)
        put(encoder, (Pprof__Profile){.n_comment = 1, .comment = &(int64_t){text_id(encoder, *line)}});
    const struct mt_process *coarsest = mt_wording_coarsest(encoder->report);
    Pprof__ValueType period = coarsest && coarsest->mode == MT_MODE_OBJECT
                                  ? value_type(encoder, "objects", "count")
                                  : value_type(encoder, "space", "bytes");
    put(encoder,
        (Pprof__Profile){.time_nanos = (int64_t)(profile->start_unix_ns + profile->at_ns),
                         .period_type = &period,
                         .period = coarsest && coarsest->interval ? (int64_t)coarsest->interval : 1});
}

static void put_profile(struct pprof_encoder *encoder)
{
    const struct mt_profile *profile = encoder->profile;
    text_id(encoder, "");
    put_types(encoder);
    put_facts(encoder);
    for (int main_only = 1; main_only >= 0; main_only--)
        for (size_t i = 0; i < profile->mapping_count; i++)
            if (profile->mappings[i].is_main || !main_only)
                put_mapping(encoder, &profile->mappings[i]);
    for (size_t i = 0; i < profile->row_count; i++)
        if (profile->rows[i].heap == profile->heap)
            put_sample(encoder, &profile->rows[i]);
    put(encoder, (Pprof__Profile){.n_string_table = encoder->strings.texts->len,
                                  .string_table = (char **)encoder->strings.texts->pdata});
}

/* The four sample types that tools expect of a heap profile. */
static bool is_conventional(const struct mt_report *report)
{
    return report->metric == MT_METRIC_RETAINED || report->metric == MT_METRIC_ALLOCATED;
}

void mt_ask_pprof(const struct mt_report *report, struct mt_query *query)
{
    if (is_conventional(report))
        query->metrics |= 1 << MT_METRIC_RETAINED | 1 << MT_METRIC_ALLOCATED;
}

int mt_write_pprof(const struct mt_report *report, FILE *out, struct mt_error *err)
{
    gzFile file = gzdopen(dup(fileno(out)), "wb3");
    if (!file)
        return mt_fail_errno(err, -errno, "cannot start the pprof output");
    g_autoptr(mt_delta) delta = report->base ? mt_delta_new(report) : NULL;
    const struct mt_profile *profile = delta ? &delta->profile : report->profile;
    bool both = is_conventional(report) && !delta;
    g_autoptr(GHashTable) mappings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) locations =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autofree struct location_step *steps =
        g_new0(struct location_step, profile->node_count[report->stacks] + 1);
    struct pprof_encoder encoder = {
        .buffer = {append},
        .file = file,
        .report = report,
        .profile = profile,
        .metrics = {both ? MT_METRIC_ALLOCATED : report->metric, MT_METRIC_RETAINED},
        .metric_count = both ? 2 : 1,
        .strings = mt_string_table_new(),
        .functions = mt_string_table_new(),
        .mappings = mappings,
        .locations = locations,
        .steps = steps};
    put_profile(&encoder);
    mt_string_table_clear(&encoder.strings);
    mt_string_table_clear(&encoder.functions);
    bool failed = gzflush(file, Z_FINISH) != Z_OK;
    if (gzclose(file) != Z_OK || failed)
        return mt_fail_errno(err, errno ? -errno : -EIO, "cannot write the pprof output");
    return 0;
}
