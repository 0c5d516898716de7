#include "tracer/state/after_fork.h"

#include "arch/compiler.h"

extern MT_HIDDEN const struct mt_fork_reset __start_mt_fork_resets[], __stop_mt_fork_resets[];

void mt_fork_run_resets(enum mt_fork_stage stage)
{
    for (const struct mt_fork_reset *reset = __start_mt_fork_resets; reset < __stop_mt_fork_resets; reset++)
        if (reset->stage == stage)
            reset->run();
}
