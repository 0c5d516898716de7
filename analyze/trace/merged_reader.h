/* merged_reader.h: the totals of merged processes. Each group of them becomes one image. */
#pragma once

#include "trace/contents.h"

void mt_merged_reader_init(struct mt_merged_reader *merged);
void mt_merged_reader_clear(struct mt_merged_reader *merged);
void mt_merged_reader_add_packet(struct mt_merged_reader *merged, uint32_t round,
                                 const struct mt_piece *payload);

/* Reads which totals count now. Returns whether they are still to be loaded; if so, scan the file first. */
bool mt_merged_reader_is_behind(struct mt_trace *trace);

/* Returns -EIO if they are damaged, or have been superseded meanwhile. The trace then has the earlier ones.
 */
int mt_merged_reader_load(struct mt_trace *trace);

/* Takes the merged processes out of the trace. Pages are reused only after their process has been merged, so
 * all that was read of the others before mt_merged_reader_is_behind() is sound. */
void mt_merged_reader_drop_members(struct mt_trace *trace);
