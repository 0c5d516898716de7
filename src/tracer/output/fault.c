#include "tracer/output/fault.h"

#include "tracer/os/message.h"
#include "tracer/os/private_stack.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

static _Atomic uint64_t latest_fault;

MT_KEPT_AFTER_FORK(latest_fault);

void mt_fault_note(enum mt_fault fault, int code)
{
    latest_fault = mt_fault_pack(fault, -code);
}

static bool is_first(mt_guarded *word, uint64_t fault)
{
    uint64_t none = mt_guard(MT_FAULT_NONE);
    return *word == none && atomic_compare_exchange_strong(word, &none, mt_guard(fault));
}

static void say_loss(void *argument)
{
    static const char *const actions[] = {
        [MT_FAULT_NONE] = "cannot write ",
        [MT_FAULT_GROW] = "cannot extend ",
        [MT_FAULT_REOPEN] = "cannot reopen ",
        [MT_FAULT_MAP] = "cannot map ",
        [MT_FAULT_MEMORY] = "cannot get memory to record ",
        [MT_FAULT_NESTED] = "signal handlers are nested too deeply to record ",
        [MT_FAULT_POOLS] = "a process can record only 254 pools in ",
        [MT_FAULT_POOL_ADDRESS] = "a pool's pointers must be below 2^56 to be recorded in ",
    };
    uint64_t fault = *(uint64_t *)argument;
    int code = -(int)(fault >> 8);
    mt_say(actions[fault & 0xff], mt_tracer.run.path, code ? ": " : "",
           code ? mt_message_error_text(code) : "", "; the program goes on, and events are being lost", NULL);
}

void mt_fault_count(mt_guarded *counter)
{
    uint64_t fault = latest_fault ? latest_fault : mt_fault_pack(MT_FAULT_MEMORY, ENOMEM);
    mt_guarded_add(counter, 1);
    if (mt_tracer.status)
        is_first(&mt_tracer.status->fault, fault);
    if (is_first(&mt_tracer.header->fault, fault) && !mt_tracer.header->said_gone)
        mt_private_stack_run(say_loss, &fault);
}
