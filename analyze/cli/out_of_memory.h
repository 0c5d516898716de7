/* out_of_memory.h: a plain message in place of GLib's abort. */
#pragma once

struct mt_out_of_memory {
    const char *message; /* a whole line */
    int exit_status;
    void (*clean_up)(void); /* must not allocate; or NULL */
};

void mt_exit_when_out_of_memory(struct mt_out_of_memory how);
