/* follow.c: each live process has a replay that goes on from update to update. One that came and went between
 * two updates is never read. Growth is measured from the oldest of a few notes of what every stack held. */
#include "model/follow.h"

#include "model/runs.h"
#include "replay/replay.h"
#include "stacks/simplify.h"

#include <sys/stat.h>

enum { NOTES = 11 };
#define NOTE_SPACING_NS UINT64_C(3000000000)

struct held {
    uint64_t key; /* the heap's index, and the process's id for the stack */
    struct mt_amount amount;
    double allocated_variance;
};

/* What a process held at one update. Accounts cannot serve as keys: a replay that falls behind condensed
 * history starts over, and numbers them anew. Counted with g_rc_box. */
struct note {
    GArray *held;
    struct mt_map indexes; /* by key: 1 + its index */
};

struct follower {
    struct mt_replay replay;
    struct mt_map raw_nodes; /* by the process's id for a stack, once that has been needed */
    struct note *latest;
    struct note *notes[NOTES]; /* NULL if the process had not started */
};

struct mt_watch {
    struct mt_runs *runs;
    struct mt_trace *trace;
    struct mt_query query;
    struct mt_frames frames;
    struct mt_stacks stacks;
    struct mt_heaps heaps;
    uint32_t heap;
    GArray *timeline;     /* which a replay needs, and nobody reads */
    GPtrArray *followers; /* in the order of the trace's images */
    bool has_ended;

    uint64_t now_ns, note_times_ns[NOTES], note_count; /* note n is at index n % NOTES */

    struct mt_glance glance;
    GArray *rows, *growth, *processes;
};

static void clear_note(void *pointer)
{
    struct note *note = pointer;
    g_array_unref(note->held);
    mt_map_clear(&note->indexes);
}

static void replace_note(struct note **place, struct note *note)
{
    if (*place)
        g_rc_box_release_full(*place, clear_note);
    *place = note;
}

static void free_follower(void *pointer)
{
    struct follower *follower = pointer;
    if (!follower)
        return;
    mt_replay_clear(&follower->replay);
    mt_map_clear(&follower->raw_nodes);
    replace_note(&follower->latest, NULL);
    for (int i = 0; i < NOTES; i++)
        replace_note(&follower->notes[i], NULL);
    g_free(follower);
}

int mt_watch_open(const char *path, struct mt_symbols *symbols, struct mt_watch **out, struct mt_error *err)
{
    struct mt_runs *runs;
    int rc = mt_runs_open(&path, 1, symbols, &runs, err);
    if (rc < 0)
        return rc;
    struct mt_watch *watch = g_new(struct mt_watch, 1);
    *watch = (struct mt_watch){
        .runs = runs,
        .trace = mt_runs_trace(runs, 0),
        .timeline = mt_timeline_new(0),
        .followers = g_ptr_array_new_with_free_func(free_follower),
        .rows = g_array_new(FALSE, FALSE, sizeof(struct mt_row)),
        .growth = g_array_new(FALSE, FALSE, sizeof(struct mt_amount)),
        .processes = g_array_new(FALSE, FALSE, sizeof(struct mt_watched_process)),
    };
    mt_heaps_init(&watch->heaps);
    rc = mt_frames_init(&watch->frames, symbols, &watch->query, err);
    mt_stacks_init(&watch->stacks, &watch->frames, mt_trace_allowance(watch->trace, 0, 1), 0);
    if (rc < 0)
        mt_watch_close(watch);
    else
        *out = watch;
    return rc;
}

void mt_watch_close(struct mt_watch *watch)
{
    g_free((void *)watch->glance.profile.nodes[MT_STACKS_SIMPLIFIED]);
    g_array_unref(watch->rows);
    g_array_unref(watch->growth);
    g_array_unref(watch->processes);
    g_ptr_array_unref(watch->followers);
    g_array_unref(watch->timeline);
    mt_stacks_clear(&watch->stacks);
    mt_frames_clear(&watch->frames);
    mt_heaps_clear(&watch->heaps);
    mt_runs_close(watch->runs);
    g_free(watch);
}

static struct follower *follow(struct mt_watch *watch, const struct mt_image *image)
{
    struct mt_plan plan = {
        .at = MT_INSTANT_NEVER,
        .since = MT_INSTANT_START,
        .until = MT_INSTANT_NEVER,
        .heaps = &watch->heaps,
        .heap = mt_heaps_name(&watch->heaps, MT_HEAP_MALLOC, NULL),
        .all_heaps = true,
        .timeline = watch->timeline,
    };
    struct follower *follower = g_new0(struct follower, 1);
    mt_replay_init(&follower->replay, &plan, watch->trace, image);
    return follower;
}

/* An image that has called exec or exit may still hold its lock. */
static bool is_running(const struct mt_image *image)
{
    return image->alive && image->state == MT_STATE_RUNNING;
}

static void follow_the_running(struct mt_watch *watch)
{
    g_autoptr(GPtrArray) before = watch->followers;
    watch->followers = g_ptr_array_new_with_free_func(free_follower);
    for (guint i = 0, next = 0; i < watch->trace->images->len; i++) {
        const struct mt_image *image = watch->trace->images->pdata[i];
        bool is_followed =
            next < before->len && ((struct follower *)before->pdata[next])->replay.image == image;
        if (is_running(image))
            g_ptr_array_add(watch->followers,
                            is_followed ? g_steal_pointer(&before->pdata[next]) : follow(watch, image));
        next += is_followed;
    }
}

static void follow_the_last(struct mt_watch *watch)
{
    const struct mt_image *last = NULL;
    for (guint i = 0; i < watch->trace->images->len; i++) {
        const struct mt_image *image = watch->trace->images->pdata[i];
        last = !last || image->end_ns >= last->end_ns ? image : last;
    }
    if (last)
        g_ptr_array_add(watch->followers, follow(watch, last));
}

static bool has_running_process(const struct mt_trace *trace)
{
    for (guint i = 0; i < trace->images->len; i++)
        if (is_running(trace->images->pdata[i]))
            return true;
    return false;
}

static struct note *take_note(struct mt_watch *watch, const struct mt_ledger *ledger)
{
    struct note *note = g_rc_box_new0(struct note);
    note->held = g_array_new(FALSE, FALSE, sizeof(struct held));
    for (guint i = 0; i < ledger->accounts->len; i++) {
        const struct mt_account *account = mt_ledger_account(ledger, i);
        if (!account->selected)
            continue;
        uint32_t heap = mt_heaps_index(&watch->heaps, mt_ledger_level(ledger, account->level)->name);
        struct held empty = {.key = mt_map_pair(heap, account->node)};
        uint64_t *index = mt_map_claim(&note->indexes, empty.key);
        if (!*index)
            *index = g_array_append_val(note->held, empty)->len;
        struct held *held = &g_array_index(note->held, struct held, *index - 1);
        mt_amount_add(&held->amount, &account->current);
        held->allocated_variance += account->allocated.variance;
    }
    return note;
}

static void keep_notes_if_due(struct mt_watch *watch)
{
    uint64_t count = watch->note_count;
    if (count && watch->now_ns - watch->note_times_ns[(count - 1) % NOTES] < NOTE_SPACING_NS)
        return;
    for (guint i = 0; i < watch->followers->len; i++) {
        struct follower *follower = watch->followers->pdata[i];
        replace_note(&follower->notes[count % NOTES], g_rc_box_acquire(follower->latest));
    }
    watch->note_times_ns[watch->note_count++ % NOTES] = watch->now_ns;
}

void mt_watch_update(struct mt_watch *watch, uint64_t now_ns)
{
    if (watch->has_ended)
        return;
    mt_trace_refresh(watch->trace);
    watch->now_ns = now_ns;
    watch->has_ended = !watch->trace->alive;
    if (has_running_process(watch->trace))
        follow_the_running(watch);
    else if (!watch->followers->len)
        follow_the_last(watch);
    for (guint i = 0; i < watch->followers->len; i++) {
        struct follower *follower = watch->followers->pdata[i];
        mt_replay_advance(&follower->replay);
        replace_note(&follower->latest, take_note(watch, &follower->replay.ledger));
    }
    keep_notes_if_due(watch);
}

bool mt_watch_is_outdated(const struct mt_watch *watch)
{
    struct stat opened, named;
    return watch->has_ended && fstat(watch->trace->file.fd, &opened) == 0 &&
           stat(watch->trace->file.path, &named) == 0 &&
           (opened.st_dev != named.st_dev || opened.st_ino != named.st_ino);
}

void mt_watch_next_heap(struct mt_watch *watch)
{
    watch->heap = (watch->heap + 1) % watch->heaps.list->len;
}

/* Samples held both then and now add no error. The others are those that are new, which are at most all that
 * were taken meanwhile, and those that have gone. */
static struct mt_amount growth_of(const struct held *now, const struct held *then)
{
    double rise = now->amount.variance - then->amount.variance;
    double fresh = MIN(now->amount.variance, now->allocated_variance - then->allocated_variance);
    return (struct mt_amount){.bytes = now->amount.bytes - then->amount.bytes,
                              .variance = MAX(2 * fresh - rise, fabs(rise))};
}

static const struct held *held_in(const struct note *note, uint64_t key)
{
    static const struct held nothing;
    uint64_t index = note ? mt_map_get(&note->indexes, key) : 0;
    return index ? &g_array_index(note->held, struct held, index - 1) : &nothing;
}

/* Returns the bytes retained. */
static double add_rows(struct mt_watch *watch, struct follower *follower, const struct note *oldest)
{
    double bytes = 0;
    for (guint i = 0; i < follower->latest->held->len; i++) {
        const struct held *now = &g_array_index(follower->latest->held, struct held, i);
        const struct held *then = held_in(oldest, now->key);
        if (now->key >> 32 != watch->heap || now->amount.samples + then->amount.samples < 0.5)
            continue;
        uint64_t *node = mt_map_claim(&follower->raw_nodes, (uint32_t)now->key);
        if (!*node)
            *node = mt_stacks_find(&watch->stacks, follower->replay.image, (uint32_t)now->key).node;
        struct mt_row row = {.node[MT_STACKS_RAW] = (uint32_t)*node,
                             .amounts[MT_METRIC_RETAINED] = mt_amount_cleaned(&now->amount)};
        struct mt_amount growth = growth_of(now, then);
        g_array_append_val(watch->rows, row);
        g_array_append_val(watch->growth, growth);
        bytes += row.amounts[MT_METRIC_RETAINED].bytes;
    }
    return bytes;
}

static void add_process(struct mt_watch *watch, struct follower *follower, size_t oldest_note)
{
    struct mt_glance *glance = &watch->glance;
    struct mt_replay *replay = &follower->replay;
    const struct mt_image *image = replay->image;
    uint32_t index = mt_ledger_level_for(&replay->ledger, glance->heap);
    const struct mt_level *level = mt_ledger_level(&replay->ledger, index);
    struct mt_watched_process process = {
        image->pid, image->executable, (const char *const *)image->command->pdata,
        add_rows(watch, follower, follower->notes[oldest_note]), replay->rss.resident_bytes};
    g_array_append_val(watch->processes, process);
    glance->is_exact &= level->byte_interval == 0 && level->object_interval == 0;
    glance->is_paused |= replay->paused;
    glance->lost_events += image->lost_allocations + image->lost_frees;
    if (replay->halt != MT_HALT_NONE && !glance->damage)
        glance->damage = "a process's events cannot be read to their end";
}

const struct mt_glance *mt_watch_glance(struct mt_watch *watch)
{
    struct mt_glance *glance = &watch->glance;
    struct mt_profile *profile = &glance->profile;
    size_t oldest_note = watch->note_count < NOTES ? 0 : watch->note_count % NOTES;
    g_free((void *)profile->nodes[MT_STACKS_SIMPLIFIED]);
    *glance = (struct mt_glance){
        .profile.duration_ns = watch->trace->duration_ns,
        .window_ns = watch->now_ns - watch->note_times_ns[oldest_note],
        .heap = mt_heaps_at(&watch->heaps, watch->heap)->name,
        .is_exact = true,
        .has_ended = watch->has_ended,
        .damage = watch->trace->damage,
    };
    g_array_set_size(watch->rows, 0);
    g_array_set_size(watch->growth, 0);
    g_array_set_size(watch->processes, 0);
    for (guint i = 0; i < watch->followers->len; i++)
        add_process(watch, watch->followers->pdata[i], oldest_note);

    struct mt_prefix_tree simplified;
    mt_prefix_tree_init(&simplified, &watch->frames);
    mt_simplify_rows(&watch->frames, &watch->stacks.tree, &simplified, watch->rows);
    profile->nodes[MT_STACKS_SIMPLIFIED] = mt_prefix_tree_export(
        &simplified, watch->rows, MT_STACKS_SIMPLIFIED, &profile->node_count[MT_STACKS_SIMPLIFIED]);
    profile->rows = (const struct mt_row *)watch->rows->data;
    profile->row_count = watch->rows->len;
    glance->growth = (const struct mt_amount *)watch->growth->data;
    glance->processes = (const struct mt_watched_process *)watch->processes->data;
    glance->process_count = watch->processes->len;
    return glance;
}
