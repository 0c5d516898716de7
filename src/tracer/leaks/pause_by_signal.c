/* pause_by_signal.c: the signal is SIGURG: it is ignored by default, so a stray one is harmless, and gdb
 * passes it silently. It is sent only to a thread that would run the handler, since any other would hand it
 * to the program, and only if the thread's stack has room for the handler. */
#include "tracer/leaks/pause_threads.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/libc/libc.h"
#include "tracer/libc/own_functions.h"
#include "tracer/libc/thread_layout.h"
#include "tracer/os/memory.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/proc_maps.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

enum {
    ASLEEP_FOR_GOOD = 8, /* looks in a row at a sleeping thread that cannot be signalled */
    FILE_BYTES = 4096,
    HANDLER_BYTES = 16 << 10, /* the largest signal frame, and more */
    SYSTEM_CALL_ARGUMENTS = 6,
};

#define REFUSAL_PATIENCE_NS UINT64_C(250000000)

static _Atomic bool took_programs_signal, has_small_stacks;

MT_KEPT_AFTER_FORK(took_programs_signal, has_small_stacks);

void mt_pause_by_signal_note_stack(size_t bytes)
{
    if (bytes < 2 * (size_t)HANDLER_BYTES && !has_small_stacks)
        has_small_stacks = true;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (number == SIGURG && (info->si_code != SI_QUEUE || info->si_ptr != &took_programs_signal))
        took_programs_signal = true;
    struct mt_paused_thread self = {0};
    mt_arch_describe_interrupted(context, &self.context);
    if (mt_barrier_state == MT_BARRIER_CLOSED)
        mt_barrier_wait_as(&self);
}

static bool look_for_boost_context(const struct mt_proc_mapping *map, void *unused)
{
    (void)unused;
    if (strstr(map->path, "/libboost_context"))
        has_small_stacks = true;
    return !has_small_stacks;
}

static void install_handler(struct mt_thread_pause *pause)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    pause->has_handler = MT_LIBC(sigaction)(SIGURG, &action, &pause->displaced) == 0;
    /* The sizes of Boost.Context's stacks are not known. A plugin cannot be read before threads are paused.
     */
    if (mt_exports_is_imported_by_lasting("make_fcontext"))
        has_small_stacks = true;
    else
        mt_proc_maps_visit(look_for_boost_context, NULL);
    /* libc refuses to handle its own signal, so the kernel's copy of the handler is passed back as it is. */
    uint64_t installed[8];
    if (pause->has_handler && pause->for_good &&
        MT_SYSCALL(SYS_rt_sigaction, SIGURG, NULL, installed, sizeof(uint64_t)) == 0)
        MT_SYSCALL(SYS_rt_sigaction, MT_LIBC_BROADCAST_SIGNAL, installed, NULL, sizeof(uint64_t));
}

static bool send_signal(int tid, int number)
{
    siginfo_t info = {.si_signo = number, .si_code = SI_QUEUE};
    info.si_ptr = &took_programs_signal;
    return MT_SYSCALL(SYS_rt_tgsigqueueinfo, mt_tracer.pid, tid, number, &info) == 0;
}

static const char *read_thread_file(int tid, const char *name, char text[FILE_BYTES])
{
    char path[MT_PROC_PATH_BYTES];
    return mt_proc_read(mt_proc_path(path, "/proc/self/task/", tid, name), text, FILE_BYTES);
}

/* What a thread that is asleep in a system call is doing. */
struct sleeper {
    int tid;
    uint64_t awaited; /* while it is in sigwait(), its mask does not show these signals */
    uintptr_t sp;     /* 0 if it is not asleep */
    bool is_on_own_stack;
};

static void compare_stacks(uintptr_t descriptor, int tid, void *context)
{
    struct sleeper *sleeper = context;
    uintptr_t top = tid == mt_tracer.pid && !mt_tracer.is_forked ? mt_loader_first_stack_top()
                                                                 : mt_thread_layout_stack_top(descriptor);
    if (tid == sleeper->tid && sleeper->sp < top)
        sleeper->is_on_own_stack = mt_memory_range_is_readable(sleeper->sp - HANDLER_BYTES, top);
}

/* The file has the call's number, its arguments, the stack pointer and the instruction pointer. */
static struct sleeper look_at_sleeper(int tid)
{
    char text[FILE_BYTES];
    const char *at = read_thread_file(tid, "/syscall", text);
    uint64_t call = mt_scan_number(&at, 10), words[SYSTEM_CALL_ARGUMENTS + 1] = {0};
    for (size_t i = 0; i < MT_COUNT(words) && strncmp(at, " 0x", strlen(" 0x")) == 0; i++) {
        at += strlen(" 0x");
        words[i] = mt_scan_number(&at, 16);
    }
    struct sleeper sleeper = {tid, .sp = words[SYSTEM_CALL_ARGUMENTS]};
    if (call == SYS_rt_sigtimedwait)
        sleeper.awaited =
            words[0] && mt_memory_is_readable(words[0]) ? *(const uint64_t *)words[0] : UINT64_MAX;
    return sleeper;
}

static bool has_room(struct sleeper *sleeper)
{
    if (has_small_stacks && sleeper->sp)
        mt_thread_layout_visit(
            &(struct mt_thread_visitor){mt_memory_is_readable_for, compare_stacks, sleeper});
    return !has_small_stacks || sleeper->is_on_own_stack;
}

static bool has_signal(uint64_t set, int number)
{
    return set >> (number - 1) & 1;
}

/* 0 if there is none. libc's own would cut short the waits of a thread that has blocked signals to avoid
 * that. */
static int signal_for(const struct mt_thread_pause *pause, uint64_t blocked)
{
    if (!has_signal(blocked, SIGURG))
        return SIGURG;
    return pause->for_good && !has_signal(blocked, MT_LIBC_BROADCAST_SIGNAL) ? MT_LIBC_BROADCAST_SIGNAL : 0;
}

static void approach(struct mt_thread_pause *pause, struct mt_other_thread *thread)
{
    char status[FILE_BYTES];
    const char *line = strstr(read_thread_file(thread->tid, "/status", status), "\nState:\t");
    int state = line ? line[strlen("\nState:\t")] : 0;
    uint64_t blocked = mt_proc_field(status, "\nSigBlk:", 16);
    thread->settled = thread->ended =
        state == 'Z' || state == 'X' || MT_SYSCALL(SYS_tgkill, mt_tracer.pid, thread->tid, 0) == -ESRCH;
    if (thread->ended || thread->signalled)
        return;
    if (!pause->has_handler)
        install_handler(pause);
    struct sleeper sleeper = state == 'S' ? look_at_sleeper(thread->tid) : (struct sleeper){0};
    int number = pause->has_handler && has_room(&sleeper) ? signal_for(pause, blocked | sleeper.awaited) : 0;
    thread->signalled = number && send_signal(thread->tid, number);
    thread->times_asleep = !number && state == 'S' ? thread->times_asleep + 1 : 0;
    bool refuses_briefly = has_signal(blocked, MT_LIBC_PRIVATE_SIGNAL) && state != 'S';
    thread->settled = thread->times_asleep >= ASLEEP_FOR_GOOD ||
                      (!number && !refuses_briefly && pause->waited_ns > REFUSAL_PATIENCE_NS);
}

void mt_pause_by_signal_advance(struct mt_thread_pause *pause)
{
    struct mt_other_thread *thread = pause->threads.items;
    for (size_t i = 0; i < pause->threads.count; i++, thread++)
        if (thread->ptrace == MT_PTRACE_REFUSED && !thread->settled)
            approach(pause, thread);
}

void mt_pause_by_signal_end(struct mt_thread_pause *pause)
{
    if (!pause->has_handler)
        return;
    /* Ignoring the signal discards those that are still on their way. */
    uint64_t pending = 0;
    MT_SYSCALL(SYS_rt_sigpending, &pending, sizeof pending);
    MT_LIBC(sigaction)(SIGURG, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    MT_LIBC(sigaction)(SIGURG, &pause->displaced, NULL);
    if (atomic_exchange(&took_programs_signal, false) || has_signal(pending, SIGURG))
        MT_SYSCALL(SYS_kill, mt_tracer.pid, SIGURG);
}
