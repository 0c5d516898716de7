#include "tracer/events/control.h"

#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

#include <signal.h>

static _Atomic uint64_t obeyed_command;

MT_KEPT_AFTER_FORK(obeyed_command);

bool mt_control_is_paused(void)
{
    uint64_t command = mt_tracer.header->command, obeyed = obeyed_command;
    if (command == obeyed)
        return mt_tracer.paused;
    /* The flag goes first: a thread that sees the command as obeyed must see its effect. */
    mt_tracer.paused = command & 1;
    obeyed_command = command;
    return command & 1;
}

void mt_control_set_paused(bool paused)
{
    mt_control_is_paused(); /* an earlier command must not undo this */
    mt_tracer.paused = paused;
    mt_tracer_announce_change();
}

static void toggle(int number)
{
    (void)number;
    if (mt_tracer.started)
        mt_control_set_paused(!mt_control_is_paused());
}

void mt_control_start(void)
{
    mt_tracer.paused = mt_tracer.config.paused;
    if (mt_tracer.config.signal)
        sigaction(mt_tracer.config.signal, &(struct sigaction){.sa_handler = toggle, .sa_flags = SA_RESTART},
                  NULL);
}
