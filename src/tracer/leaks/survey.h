/* survey.h: what a leak scan and a snapshot share: pausing the process, and then colouring its blocks as
 * reachable or lost. A snapshot does the second in a copy of the process. */
#pragma once

#include "tracer/leaks/classify.h"
#include "tracer/leaks/pause_threads.h"

/* Starts as zeros, but for the first three. */
struct mt_survey {
    const void
        *through; /* the libc function, such as exit, whose caller's frame is the first root; or NULL */
    const void *new_block; /* that the calling thread is about to be given; or NULL */
    bool is_own_thread;    /* the calling thread is the tracer's, and has no roots */

    struct mt_registers registers;
    struct mt_thread_pause pause;
    struct mt_array kernel_values;

    struct mt_readable readable;
    struct mt_block_index index;
    struct mt_marker marker;
    struct mt_classification classification;
    bool are_registers_unread;
};

/* Runs `work` on the private stack, once no other survey is under way. Returns false if it cannot. */
bool mt_survey_run(struct mt_survey *survey, bool is_last, void (*work)(void *), void *argument);

/* For `work`, in this order. They return 0, -ENOMEM, or another error if /proc fails them. */

/* See mt_pause_threads(). */
int mt_survey_pause(struct mt_survey *survey, bool for_good);

/* Call mt_readable_open() on `readable` first. `observe` may be NULL. */
int mt_survey_mark(struct mt_survey *survey, mt_root_observer *observe, void *context);

/* Frees what those two took, but leaves the threads paused. */
void mt_survey_free(struct mt_survey *survey);
