/* launch_private.h: the steps of a launch, for launch.c. */
#pragma once

#include "base/error.h"
#include "common/format.h"

#include <signal.h>
#include <stdbool.h>

/* launch_program.c: finds the program that a command names */

/* Searches PATH as a shell does. `*path` is the caller's to g_free(). */
int mt_program_find(const char *name, char **path);

/* launch_library.c: finds libmemtrace.so and gives it a name that LD_PRELOAD can hold */

struct mt_library {
    char *preload;     /* the value for LD_PRELOAD: the tracer, then what was there */
    char *link_folder; /* a temporary folder through which `preload` leads, or NULL */
};

int mt_library_find(struct mt_library *library, struct mt_error *err);

/* While the run goes on, its processes may exec and need the temporary name again. */
void mt_library_release(struct mt_library *library, bool still_needed);

/* launch_signals.c: passes signals on to the child, so that each one meant for it arrives exactly once */

struct mt_relay {
    sigset_t held, inherited_mask;
    struct sigaction inherited_sigchld;
    pid_t witness;
    int witness_socket; /* -1 if there is no witness */
};

/* Call before the fork. Signals are held back from here on. */
void mt_relay_begin(struct mt_relay *relay);

/* In the child: puts back the mask and dispositions that were inherited. */
void mt_relay_restore(const struct mt_relay *relay);

/* Passes signals on until the child ends, and returns its wait status. */
int mt_relay_wait(struct mt_relay *relay, pid_t child);

/* Drops signals that came too late for the child; later ones are our own again. */
void mt_relay_end(struct mt_relay *relay);
