/* exit.h: the tracer's last exit handlers. */
#pragma once

/* The handlers of quick_exit() are not told the status. */
void mt_exit_note_quick_status(int status);
