/* launch_signals.h: stands in for a child, so that each signal meant for it arrives exactly once. */
#pragma once

#include <signal.h>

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
