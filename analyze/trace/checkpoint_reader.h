/* checkpoint_reader.h: a process's condensed history, and where its streams go on from it. */
#pragma once

#include "trace/contents.h"

void mt_checkpoint_reader_init(struct mt_checkpoint_reader *checkpoint);
void mt_checkpoint_reader_clear(struct mt_checkpoint_reader *checkpoint);
void mt_checkpoint_reader_add_packet(struct mt_checkpoint_reader *checkpoint, uint32_t generation,
                                     const struct mt_piece *payload);

/* Once the image's event streams are settled: loads the checkpoint that its status named and drops what
 * that supersedes. A running process may reuse the pages of the rest at any time, so these are copied.
 * Returns -EAGAIN if it was too late for that, and the status and the streams must be read again. */
int mt_checkpoint_reader_adopt(struct mt_trace *trace, struct mt_image *image);

/* Passes each record of the adopted checkpoint to `take`, until that returns false. A record is malformed if
 * its fields are left overrun. Returns -EIO for that, or for a packet that is missing or damaged. */
typedef bool mt_checkpoint_fn(uint8_t kind, struct mt_cursor *fields, void *context);
int mt_checkpoint_reader_read(const struct mt_checkpoint_reader *checkpoint, struct mt_file *file,
                              mt_checkpoint_fn *take, void *context);

/* The kept moments on either side of a time. They are equal if condensing lost no detail at that time. */
struct mt_kept_times {
    uint64_t before_ns, after_ns;
};

struct mt_kept_times mt_checkpoint_reader_around(const struct mt_checkpoint_reader *checkpoint,
                                                 uint64_t time_ns);
