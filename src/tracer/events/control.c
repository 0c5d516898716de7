#include "tracer/events/control.h"

#include "tracer/libc/own_functions.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <signal.h>

/* The header's last command that was obeyed, with the pause flag in place of its lowest bit. It is one word,
 * so that a thread that is late with an old command cannot undo a newer one. */
static _Atomic uint64_t state;

MT_KEPT_AFTER_FORK(state);

static uint64_t obey_commands(void)
{
    for (;;) {
        uint64_t seen = state, command = mt_tracer.header->command;
        if (command >> 1 == seen >> 1)
            return seen;
        if (atomic_compare_exchange_strong(&state, &seen, command))
            return command;
    }
}

bool mt_control_is_paused(void)
{
    return obey_commands() & 1;
}

void mt_control_set_paused(bool paused)
{
    obey_commands(); /* an earlier command must not undo this */
    if (paused)
        state |= 1;
    else
        state &= ~UINT64_C(1);
    mt_tracer_announce_change();
}

static void toggle(int number)
{
    (void)number;
    if (!mt_tracer.started)
        return;
    obey_commands();
    state ^= 1;
    mt_tracer_announce_change();
}

void mt_control_start(void)
{
    state = mt_tracer.config.paused;
    if (mt_tracer.config.signal)
        MT_LIBC(sigaction)
    (mt_tracer.config.signal, &(struct sigaction){.sa_handler = toggle, .sa_flags = SA_RESTART}, NULL);
}
