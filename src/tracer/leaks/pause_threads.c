/* The signal is SIGURG: it is ignored by default, so a stray one is harmless, and gdb passes it silently. It
 * is sent only to a thread that would run the handler, since any other would hand it to the program. */
#include "tracer/leaks/pause_threads.h"

#include "common/clock.h"
#include "common/line.h"
#include "common/syscall.h"
#include "tracer/libc/libc.h"
#include "tracer/os/memory.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <dirent.h>
#include <fcntl.h>

enum {
    ASLEEP_FOR_GOOD = 8, /* looks in a row at a sleeping thread that blocks the signal */
    FILE_BYTES = 4096,   /* of a file under /proc/self/task */
};

#define BLOCKED_PATIENCE_NS UINT64_C(250000000)
#define PATIENCE_NS UINT64_C(5000000000)

static _Atomic bool took_programs_signal;

MT_KEPT_AFTER_FORK(took_programs_signal);

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_QUEUE || info->si_ptr != &took_programs_signal)
        took_programs_signal = true;
    struct mt_paused_thread self = {0};
    self.stack = mt_arch_describe_interrupted(context, self.registers);
    if (mt_barrier_state == MT_BARRIER_CLOSED)
        mt_barrier_wait_as(&self);
}

static void send_signal(struct mt_thread_pause *pause, struct mt_other_thread *thread)
{
    if (!pause->has_handler) {
        struct sigaction action = {.sa_sigaction = on_signal,
                                   .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
        sigfillset(&action.sa_mask);
        pause->has_handler = sigaction(SIGURG, &action, &pause->displaced) == 0;
    }
    siginfo_t info = {.si_signo = SIGURG, .si_code = SI_QUEUE};
    info.si_ptr = &took_programs_signal;
    thread->signalled = pause->has_handler &&
                        MT_SYSCALL(SYS_rt_tgsigqueueinfo, mt_tracer.pid, thread->tid, SIGURG, &info) == 0;
}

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

/* A /proc that belongs to another pid namespace does not list this thread. */
static int list_threads(struct mt_thread_pause *pause)
{
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return (int)fd;
    int own_tid = (int)MT_SYSCALL(SYS_gettid), rc = 0;
    bool saw_self = false;
    _Alignas(struct dirent64) char entries[16 << 10];
    for (long got; rc == 0 && (got = MT_SYSCALL(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (char *at = entries; rc == 0 && at < entries + got; at += ((struct dirent64 *)at)->d_reclen) {
            const char *name = ((struct dirent64 *)at)->d_name;
            int tid = (int)mt_scan_number(&name, 10);
            saw_self |= tid == own_tid;
            if (tid && tid != own_tid && !mt_thread_pause_find(pause, tid))
                rc = add_thread(pause, tid);
        }
    }
    MT_SYSCALL(SYS_close, fd);
    return rc < 0 ? rc : saw_self ? 0 : -ESRCH;
}

/* The text is empty if the file cannot be read. */
static void read_thread_file(int tid, const char *name, char text[FILE_BYTES])
{
    struct mt_line path = mt_line_over(text, FILE_BYTES);
    mt_line_add(&path, "/proc/self/task/");
    mt_line_add_number(&path, (uint64_t)tid, 10, 1);
    mt_line_add(&path, name);
    long fd = MT_SYSCALL(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    long got = fd < 0 ? 0 : MT_SYSCALL(SYS_read, fd, text, FILE_BYTES - 1);
    text[MT_MAX(got, 0)] = '\0';
    if (fd >= 0)
        MT_SYSCALL(SYS_close, fd);
}

static const char *field(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? line + strlen(label) : "";
}

/* While it waits in sigwait(), a thread's mask does not show the signals that it waits for. */
static bool waits_for_signals(int tid)
{
    char text[FILE_BYTES];
    read_thread_file(tid, "/syscall", text);
    const char *at = text;
    if (mt_scan_number(&at, 10) != SYS_rt_sigtimedwait)
        return false;
    at += strlen(" 0x");
    uintptr_t set = mt_scan_number(&at, 16);
    return !mt_memory_is_readable(set) || *(const uint64_t *)set >> (SIGURG - 1) & 1;
}

static void approach(struct mt_thread_pause *pause, struct mt_other_thread *thread, uint64_t waited_ns)
{
    char status[FILE_BYTES];
    read_thread_file(thread->tid, "/status", status);
    char state = *field(status, "\nState:\t");
    const char *mask = field(status, "\nSigBlk:\t");
    uint64_t blocked = mt_scan_number(&mask, 16);
    thread->ended =
        state == 'Z' || state == 'X' || MT_SYSCALL(SYS_tgkill, mt_tracer.pid, thread->tid, 0) == -ESRCH;
    bool refuses = blocked >> (SIGURG - 1) & 1 || (state == 'S' && waits_for_signals(thread->tid));
    if (!thread->ended && !refuses && !thread->signalled)
        send_signal(pause, thread);
    thread->times_asleep = refuses && state == 'S' ? thread->times_asleep + 1 : 0;
    bool refuses_briefly = blocked >> (MT_LIBC_PRIVATE_SIGNAL - 1) & 1 && state != 'S';
    thread->settled = thread->ended || thread->times_asleep >= ASLEEP_FOR_GOOD ||
                      waited_ns > (refuses && !refuses_briefly ? BLOCKED_PATIENCE_NS : PATIENCE_NS);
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
        if (thread)
            *thread = (struct mt_other_thread){.tid = arrival->tid, .paused = arrival, .settled = true};
    }
    return latest;
}

/* It is done when a listing made after all were settled shows no new thread. */
int mt_pause_threads(struct mt_thread_pause *pause)
{
    *pause = (struct mt_thread_pause){.caught_in_move = !mt_barrier_close()};
    const struct mt_paused_thread *noted = NULL;
    for (uint64_t begun_ns = mt_tracer_now_ns();; mt_nap(MT_SHORT_NAP_NS)) {
        noted = note_arrivals(pause, noted);
        int rc = list_threads(pause);
        if (rc < 0)
            return rc;
        uint64_t waited_ns = mt_tracer_now_ns() - begun_ns;
        bool was_settled = true;
        struct mt_other_thread *threads = pause->threads.items;
        for (size_t i = 0; i < pause->threads.count; i++) {
            was_settled &= threads[i].settled;
            if (!threads[i].settled)
                approach(pause, &threads[i], waited_ns);
        }
        if (was_settled || waited_ns > PATIENCE_NS) {
            note_arrivals(pause, noted);
            return 0;
        }
    }
}

void mt_resume_threads(struct mt_thread_pause *pause)
{
    if (pause->has_handler) {
        /* Ignoring the signal discards those that are still on their way. */
        uint64_t pending = 0;
        MT_SYSCALL(SYS_rt_sigpending, &pending, sizeof pending);
        sigaction(SIGURG, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(SIGURG, &pause->displaced, NULL);
        if (atomic_exchange(&took_programs_signal, false) || pending >> (SIGURG - 1) & 1)
            MT_SYSCALL(SYS_kill, mt_tracer.pid, SIGURG);
    }
    mt_barrier_open();
    mt_array_free(&pause->threads);
}
