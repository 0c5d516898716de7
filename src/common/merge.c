#include "common/merge.h"

static void sift_down(struct mt_merge *merge, size_t at)
{
    struct mt_event_stream **queue = merge->queue, *sinking = queue[at];
    for (size_t child; (child = 2 * at + 1) < merge->count; at = child) {
        if (child + 1 < merge->count && queue[child + 1]->time_ns < queue[child]->time_ns)
            child++;
        if (queue[child]->time_ns >= sinking->time_ns)
            break;
        queue[at] = queue[child];
    }
    queue[at] = sinking;
}

void mt_merge_start(struct mt_merge *merge)
{
    for (size_t at = merge->count / 2; at-- > 0;)
        sift_down(merge, at);
}

enum mt_event_kind mt_merge_turn(struct mt_merge *merge, enum mt_event_kind kind)
{
    /* A stream that was refilled may have resumed at a later time than the merge's. */
    int more = kind == MT_EVENT_END ? merge->refill(merge->queue[0], merge->context) : 1;
    if (more < 0)
        return MT_EVENT_BROKEN;
    if (more == 0) {
        merge->queue[0] = merge->queue[--merge->count];
        if (merge->count == 0)
            return MT_EVENT_END;
    }
    sift_down(merge, 0);
    if (merge->queue[0]->time_ns <= merge->time_ns)
        return MT_EVENT_STATE;
    merge->time_ns = merge->queue[0]->time_ns;
    return MT_EVENT_TIME;
}
