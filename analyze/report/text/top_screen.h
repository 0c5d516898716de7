/* top_screen.h: what `memtrace top` shows, as styled lines of text. */
#pragma once

#include "model/follow.h"
#include "report/places.h"

#include <stdio.h>

struct mt_top_screen {
    unsigned lines, columns;
    int cursor; /* among the rows of both tables; writing clamps it to the rows shown */

    /* While its stack is shown: the innermost frames of the chosen place, since places change rank. */
    bool shows_stack;
    const struct mt_frame *chosen[MT_PLACE_FRAMES];
};

/* Fills the screen, using the styles of terminal.h. A tiny one gets more lines than it has. */
void mt_top_screen_write(struct mt_top_screen *screen, const struct mt_follower_state *state, FILE *out);
