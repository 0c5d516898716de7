#include "tracer/leaks/scan.h"

#include "common/clock.h"
#include "common/syscall.h"
#include "tracer/condense/condense.h"
#include "tracer/events/events.h"
#include "tracer/leaks/classify.h"
#include "tracer/leaks/kernel_roots.h"
#include "tracer/leaks/python_garbage.h"
#include "tracer/leaks/roots.h"
#include "tracer/leaks/thread_roots.h"
#include "tracer/leaks/unseen.h"
#include "tracer/leaks/wipe.h"
#include "tracer/libc/loader.h"
#include "tracer/os/private_stack.h"
#include "tracer/process/children.h"
#include "tracer/process/mappings.h"
#include "tracer/process/resident_mappings.h"
#include "tracer/stack/unwind.h"
#include "tracer/state/after_fork.h"

enum { MOST_FRAMES_OF_EXIT = 16, EXIT_FUNCTION_BYTES = 64 };

static _Atomic int scanning_tid;

struct work {
    struct mt_scan *scan;
    struct mt_registers registers;
    struct mt_writer *writer;
    struct mt_thread_pause pause;
    struct mt_classification classification;
    unsigned flags;
};

bool mt_scan_is_possible(void)
{
    return mt_tracer.config.mode == MT_MODE_EXACT && mt_mappings_are_kept() &&
           MT_SYSCALL(SYS_getpid) == mt_tracer.pid;
}

/* The frames of the tracer and of exit() lie where the program's deeper calls were, and their gaps still hold
 * those calls' pointers. If the way out cannot be found, they stay roots. */
static void step_out(struct mt_registers *registers, const void *through)
{
    const struct link_map *own = mt_loader_own_module();
    struct mt_registers frame = *registers;
    for (int depth = 0; depth < MOST_FRAMES_OF_EXIT; depth++) {
        uintptr_t address = frame.value[MT_REGISTER_IP];
        if (!through && mt_loader_module_at((const void *)(address - 1)) != own) {
            *registers = frame;
            return;
        }
        if (address - (uintptr_t)through <= EXIT_FUNCTION_BYTES)
            through = NULL;
        if (mt_unwind_step(&frame, depth == 0, mt_unwind_read_checked, NULL) != MT_UNWIND_CALLER)
            return;
    }
}

static void mark_reachable(struct work *work, struct mt_marker *marker)
{
    step_out(&work->registers, work->scan->through);
    struct mt_thread_context own = {work->registers,
                                    {{(uintptr_t)&work->registers, (uintptr_t)(&work->registers + 1)}},
                                    work->registers.value[MT_REGISTER_SP],
                                    .is_after_call = true};
    mt_arch_keep_callee_saved(&work->registers);
    if (!mt_thread_roots_mark(marker, &work->pause, &own) || work->pause.caught_in_move)
        work->flags |= MT_SCAN_REGISTERS_UNREAD;
    mt_roots_mark(marker);
    mt_kernel_roots_mark(marker);
    mt_marker_flood(marker);
}

static int judge_blocks(struct work *work, const struct mt_readable *readable)
{
    struct mt_block_index index;
    struct mt_marker marker = {0};
    int rc = mt_block_index_build(&index, mt_wipe_reach_of_blocks());
    if (rc == 0)
        rc = mt_marker_start(&marker, &index, readable);
    if (rc == 0) {
        mark_reachable(work, &marker);
        rc = mt_python_garbage_mark(&marker);
    }
    if (rc == 0)
        rc = mt_classify_blocks(&work->classification, &marker);
    if (rc == 0 && work->scan->counts_new)
        work->scan->new_bytes = mt_classify_take_new_bytes(&work->classification, &index);
    if (rc == 0) {
        work->scan->leaked_bytes = work->classification.leaked_bytes;
        work->scan->leaked_blocks = work->classification.lost.count;
        rc = mt_classify_write(&work->classification, &marker, work->writer);
    }
    mt_array_free(&work->classification.lost);
    mt_marker_free(&marker);
    mt_block_index_free(&index);
    return rc;
}

static enum mt_scan_failure scan_memory(struct work *work)
{
    struct mt_readable readable = {.pagemap = -1};
    int rc = mt_pause_threads(&work->pause, work->scan->conclude);
    mt_unseen_check_all();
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

static void scan_on_private_stack(void *argument)
{
    struct work *work = argument;
    struct mt_scan *scan = work->scan;
    struct mt_writer *writer = work->writer = mt_writer_enter(&writer);
    bool has_begun = writer && mt_events_ready(writer);
    scan->failure = MT_SCAN_NO_ROOM;
    if (has_begun) {
        MT_EVENT(writer, MT_RECORD_SCAN_BEGIN, scan->occasion);
        scan->failure = scan_memory(work);
        mt_resident_mappings_write(&writer->definitions);
        if (scan->occasion == MT_SCAN_AT_EXIT && mt_tracer.config.judge)
            mt_children_note_unreaped(&writer->definitions);
        if (mt_events_catch_up(writer, mt_events_tick(), 0))
            MT_EVENT(writer, MT_RECORD_SCAN, scan->occasion, work->flags, scan->failure,
                     work->classification.reachable_bytes, work->classification.reachable_blocks,
                     scan->leaked_blocks);
        else
            scan->failure = MT_SCAN_NO_ROOM;
    }
    if (writer)
        mt_writer_leave(writer);
    if (scan->conclude)
        scan->conclude(scan, scan->context);
    if (has_begun)
        mt_resume_threads(&work->pause);
}

/* A second scanner waits here, where the first can pause it. Returns false in a signal handler that has
 * interrupted the first. */
static bool take_turn(void)
{
    int own = (int)MT_SYSCALL(SYS_gettid);
    for (int holder = 0; !atomic_compare_exchange_strong(&scanning_tid, &holder, own); holder = 0) {
        if (holder == own)
            return false;
        mt_barrier_pass();
        mt_nap(MT_SHORT_NAP_NS);
    }
    return true;
}

void mt_scan_run(struct mt_scan *scan)
{
    scan->failure = MT_SCAN_NO_MEMORY;
    if (!take_turn())
        return;
    struct work work = {.scan = scan};
    mt_kernel_roots_note_signal_stack();
    mt_arch_capture(&work.registers);
    mt_condense_suspend();
    mt_private_stack_run(scan_on_private_stack, &work);
    if (scan->occasion != MT_SCAN_AT_EXIT)
        mt_condense_resume();
    scanning_tid = 0;
}

static void reset_after_fork(void)
{
    scanning_tid = 0;
}
MT_RESET_AFTER_FORK(MT_FORK_STATE, reset_after_fork);
