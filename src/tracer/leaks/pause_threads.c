#include "tracer/leaks/pause_threads.h"

#include "common/clock.h"
#include "tracer/os/proc_files.h"
#include "tracer/state/tracer.h"

#define PATIENCE_NS UINT64_C(5000000000)

static size_t place_of(const struct mt_thread_pause *pause, int tid)
{
    const struct mt_other_thread *threads = pause->threads.items;
    size_t low = 0;
    for (size_t high = pause->threads.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (threads[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct mt_other_thread *mt_thread_pause_find(const struct mt_thread_pause *pause, int tid)
{
    struct mt_other_thread *threads = pause->threads.items;
    size_t place = place_of(pause, tid);
    return place < pause->threads.count && threads[place].tid == tid ? threads + place : NULL;
}

static int add_thread(struct mt_thread_pause *pause, int tid)
{
    size_t place = place_of(pause, tid);
    if (!mt_array_push(&pause->threads, sizeof(struct mt_other_thread)))
        return -ENOMEM;
    struct mt_other_thread *thread = (struct mt_other_thread *)pause->threads.items + place;
    memmove(thread + 1, thread, (pause->threads.count - 1 - place) * sizeof *thread);
    *thread = (struct mt_other_thread){.tid = tid};
    return 0;
}

struct listing {
    struct mt_thread_pause *pause;
    int rc;
    bool saw_self;
};

static bool list_thread(int tid, void *context)
{
    struct listing *listing = context;
    listing->saw_self |= tid == listing->pause->own_tid;
    if (tid != listing->pause->own_tid && !mt_thread_pause_find(listing->pause, tid))
        listing->rc = add_thread(listing->pause, tid);
    return listing->rc == 0;
}

/* A /proc that belongs to another pid namespace does not list this thread. */
static int list_threads(struct mt_thread_pause *pause)
{
    struct listing listing = {.pause = pause};
    int rc = mt_proc_visit_numbers("/proc/self/task", list_thread, &listing);
    return rc < 0 ? rc : listing.rc < 0 ? listing.rc : listing.saw_self ? 0 : -ESRCH;
}

/* Returns the arrival from which to go on next time. */
static const struct mt_paused_thread *note_arrivals(struct mt_thread_pause *pause,
                                                    const struct mt_paused_thread *noted)
{
    const struct mt_paused_thread *latest = mt_barrier_waiting();
    for (const struct mt_paused_thread *arrival = latest; arrival != noted; arrival = arrival->next) {
        struct mt_other_thread *thread = mt_thread_pause_find(pause, arrival->tid);
        if (!thread && add_thread(pause, arrival->tid) == 0)
            thread = mt_thread_pause_find(pause, arrival->tid);
        if (thread) {
            thread->at_barrier = arrival;
            thread->settled = true;
        }
    }
    return latest;
}

static bool are_all_settled(const struct mt_thread_pause *pause)
{
    const struct mt_other_thread *threads = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++)
        if (!threads[i].settled)
            return false;
    return true;
}

/* It is done when a listing made after all were settled shows no new thread. */
static int settle_threads(struct mt_thread_pause *pause)
{
    const struct mt_paused_thread *noted = NULL;
    for (uint64_t begun_ns = mt_tracer_now_ns();; mt_nap(MT_SHORT_NAP_NS)) {
        noted = note_arrivals(pause, noted);
        int rc = list_threads(pause);
        pause->waited_ns = mt_tracer_now_ns() - begun_ns;
        if (rc < 0 || are_all_settled(pause) || pause->waited_ns > PATIENCE_NS) {
            note_arrivals(pause, noted);
            return rc;
        }
        mt_pause_by_ptrace_advance(pause);
        mt_pause_by_signal_advance(pause);
    }
}

int mt_pause_threads(struct mt_thread_pause *pause, bool for_good)
{
    *pause = (struct mt_thread_pause){
        .own_tid = (int)MT_SYSCALL(SYS_gettid), .for_good = for_good, .caught_in_move = !mt_barrier_close()};
    int rc = settle_threads(pause);
    if (for_good) /* the helper must not outlive the process */
        mt_pause_by_ptrace_end(pause);
    return rc;
}

void mt_resume_threads(struct mt_thread_pause *pause)
{
    mt_pause_by_signal_end(pause);
    mt_pause_by_ptrace_end(pause);
    mt_barrier_open();
    mt_array_free(&pause->threads);
}
