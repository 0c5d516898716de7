#include "trace/cut.h"

#include <errno.h>
#include <time.h>

enum { NAP_US = 500, MOST_NAPS = 200, WORD_TRIES = 8 };

/* pread() need not copy a word in one go. */
static uint64_t published_cut_ns(const struct mt_trace *trace, const struct mt_image *image)
{
    uint64_t offset = image->status_offset + offsetof(struct mt_status, cut_ns), word = 0, before = 1;
    for (int try = 0; try < WORD_TRIES && word != before; try++) {
        before = word;
        if (mt_file_read(&trace->file, offset, &word, sizeof word) < 0)
            return 0;
    }
    return word;
}

static void await_tick(void)
{
    struct timespec before, now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &before);
    now = before;
    for (int naps = 0; naps < MOST_NAPS && now.tv_nsec == before.tv_nsec; naps++) {
        g_usleep(NAP_US);
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
}

void mt_cut_begin(struct mt_trace *trace)
{
    bool has_published = false;
    for (guint i = 0; i < trace->images->len && trace->alive; i++) {
        struct mt_image *image = trace->images->pdata[i];
        if (!image->finished && image->status_offset) {
            image->old_cut_ns = published_cut_ns(trace, image);
            has_published |= image->old_cut_ns != 0;
        }
    }
    if (has_published)
        await_tick();
}

/* The last events of a process that has said how it ends belong with that. */
static bool is_recording(const struct mt_image *image)
{
    return image->changing && image->status_offset && image->state == MT_STATE_RUNNING;
}

void mt_cut_choose(const struct mt_trace *trace, struct mt_image *image)
{
    image->last_tick_ns = image->status_offset ? published_cut_ns(trace, image) : 0;
    uint64_t cut_ns = is_recording(image) ? image->last_tick_ns : 0;
    image->cut_ns = cut_ns == image->old_cut_ns ? 0 : cut_ns;
}

int mt_cut_check(const struct mt_trace *trace, struct mt_image *image)
{
    if (!is_recording(image))
        return 0;
    if (!image->cut_ns)
        return published_cut_ns(trace, image) == image->old_cut_ns ? 0 : -EAGAIN;
    if (image->checkpoint.head.time_ns <= image->cut_ns)
        return 0;
    /* Condensing has passed the cut. If no later one comes, the process has gone idle. */
    image->old_cut_ns = published_cut_ns(trace, image);
    await_tick();
    return -EAGAIN;
}
