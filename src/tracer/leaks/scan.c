#include "tracer/leaks/scan.h"

#include "common/syscall.h"
#include "tracer/aside.h"
#include "tracer/bounds.h"
#include "tracer/condense/condense.h"
#include "tracer/events.h"
#include "tracer/leaks/clear.h"
#include "tracer/leaks/roots.h"
#include "tracer/leaks/stacks.h"
#include "tracer/leaks/verdicts.h"
#include "tracer/mappings.h"
#include "tracer/modules.h"
#include "tracer/unwind.h"

#include <pthread.h>

enum { MOST_FRAMES_OF_EXIT = 16, EXIT_FUNCTION_BYTES = 64 };

static _Atomic int scanning_tid;

struct work {
    struct mt_scan *scan;
    struct mt_registers registers;
    struct mt_writer *writer;
    struct mt_halt halt;
    struct mt_verdicts verdicts;
    unsigned flags;
};

bool mt_scan_is_possible(void)
{
    return mt_tracer.config.mode == MT_MODE_EXACT && mt_mappings_are_kept() &&
           MT_SYSCALL(SYS_getpid) == mt_tracer.pid;
}

static bool read_stack(uintptr_t address, uintptr_t *value, void *unused)
{
    (void)unused;
    if (!mt_bounds_is_readable(address))
        return false;
    memcpy(value, (const void *)address, sizeof *value);
    return true;
}

/* The frames of the tracer and of exit() lie where the program's deeper calls were, and their gaps still hold
 * those calls' pointers. If the way out cannot be found, they stay roots. */
static void step_out(struct mt_registers *registers, const void *through)
{
    const struct link_map *own = mt_modules_link_map(&scanning_tid);
    struct mt_registers frame = *registers;
    for (int depth = 0; depth < MOST_FRAMES_OF_EXIT; depth++) {
        uintptr_t address = frame.value[MT_REGISTER_IP];
        if (!through && mt_modules_link_map((const void *)(address - 1)) != own) {
            *registers = frame;
            return;
        }
        if (address - (uintptr_t)through <= EXIT_FUNCTION_BYTES)
            through = NULL;
        if (mt_unwind_step(&frame, depth == 0, read_stack, NULL) != MT_STEP_CALLER)
            return;
    }
}

static void mark_reachable(struct work *work, struct mt_marker *marker)
{
    step_out(&work->registers, work->scan->through);
    mt_arch_keep_callee_saved(&work->registers);
    struct mt_halted own = {.descriptor = (uintptr_t)pthread_self(),
                            .stack = work->registers.value[MT_REGISTER_SP],
                            .registers = {{(uintptr_t)&work->registers, (uintptr_t)(&work->registers + 1)}}};
    if (!mt_stacks_mark(marker, &work->halt, &own) || work->halt.caught_in_move)
        work->flags |= MT_SCAN_REGISTERS_UNREAD;
    mt_roots_mark(marker);
    mt_mark_flood(marker);
}

static int judge_blocks(struct work *work, const struct mt_readable *readable)
{
    struct mt_index index;
    struct mt_marker marker = {0};
    int rc = mt_index_build(&index, mt_clear_reach_of_blocks());
    if (rc == 0)
        rc = mt_mark_start(&marker, &index, readable);
    if (rc == 0) {
        mark_reachable(work, &marker);
        rc = mt_verdicts_decide(&work->verdicts, &marker);
    }
    if (rc == 0 && work->scan->counts_new)
        work->scan->new_bytes = mt_verdicts_take_new_bytes(&work->verdicts, &index);
    if (rc == 0) {
        work->scan->leaked_bytes = work->verdicts.leaked_bytes;
        work->scan->leaked_blocks = work->verdicts.lost.count;
        rc = mt_verdicts_write(&work->verdicts, &marker, work->writer);
    }
    mt_array_free(&work->verdicts.lost);
    mt_mark_free(&marker);
    mt_index_free(&index);
    return rc;
}

static enum mt_scan_failure scan_memory(struct work *work)
{
    struct mt_readable readable = {.pagemap = -1};
    int rc = mt_halt_begin(&work->halt);
    if (rc == 0)
        rc = mt_readable_open(&readable);
    if (rc == 0)
        rc = judge_blocks(work, &readable);
    mt_readable_close(&readable);
    return rc == 0         ? MT_SCAN_WHOLE
           : rc == -ENOMEM ? MT_SCAN_NO_MEMORY
           : rc == -ENOSPC ? MT_SCAN_NO_ROOM
                           : MT_SCAN_NO_PROC;
}

static void scan_aside(void *argument)
{
    struct work *work = argument;
    struct mt_scan *scan = work->scan;
    struct mt_writer *writer = work->writer = mt_writer_enter(&writer);
    bool has_begun = writer && mt_events_ready(writer);
    scan->failure = MT_SCAN_NO_ROOM;
    if (has_begun) {
        MT_EVENT(writer, MT_RECORD_SCAN_BEGIN, scan->occasion);
        scan->failure = scan_memory(work);
        if (mt_events_catch_up(writer, mt_events_tick()))
            MT_EVENT(writer, MT_RECORD_SCAN, scan->occasion, work->flags, scan->failure,
                     work->verdicts.reachable_bytes, work->verdicts.reachable_blocks, scan->leaked_blocks);
        else
            scan->failure = MT_SCAN_NO_ROOM;
    }
    if (writer)
        mt_writer_leave(writer);
    if (scan->conclude)
        scan->conclude(scan, scan->context);
    if (has_begun)
        mt_halt_end(&work->halt);
}

/* A second scanner waits here, where the first can halt it. Returns false in a signal handler that has
 * interrupted the first. */
static bool take_turn(void)
{
    int own = (int)MT_SYSCALL(SYS_gettid);
    for (int holder = 0; !atomic_compare_exchange_strong(&scanning_tid, &holder, own); holder = 0) {
        if (holder == own)
            return false;
        mt_gate_pass();
        mt_aside_nap();
    }
    return true;
}

void mt_scan_run(struct mt_scan *scan)
{
    scan->failure = MT_SCAN_NO_MEMORY;
    if (!take_turn())
        return;
    struct work work = {.scan = scan};
    mt_arch_capture(&work.registers);
    mt_condense_suspend();
    mt_aside_run(scan_aside, &work);
    if (scan->occasion != MT_SCAN_AT_EXIT)
        mt_condense_resume();
    scanning_tid = 0;
}

void mt_scan_after_fork(void)
{
    scanning_tid = 0;
    mt_gate_after_fork();
}
