/* rss.h: samples the process's resident memory, in passing, from whichever thread is recording. */
#pragma once

#include "tracer/output/stream.h"

enum { MT_RSS_RECORD_BYTES = 64 };

/* True for one caller at a time, the more rarely the longer the process has run. */
bool mt_rss_is_due(uint64_t now_ns);

/* Call before a sample that was drawn at this interval. Reports keep estimates within the last RSS, so the
 * next is made due, and true returned, if the live samples have grown by more than a small part of that. */
bool mt_rss_is_outgrown(uint64_t interval_bytes);

/* The stream must have room for MT_RSS_RECORD_BYTES. */
void mt_rss_sample(struct mt_stream *events);

/* Makes the last sample stand for the end, as a heap's figures do from here on. */
void mt_rss_stop(void);

/* The anonymous RSS with swap, and the program's mapped data. */
struct mt_rss_room {
    uint64_t resident_bytes, mapped_bytes;
};

/* Returns false if the kernel does not tell. */
bool mt_rss_read_room(struct mt_rss_room *room);
