/* run_file.h: creates a run's trace file and adds to it. The tracer and the commands both write through here.
 * Nothing allocates or is a cancellation point. Functions return 0 or a negative errno. */
#pragma once

#include "common/format.h"

#include <limits.h>
#include <sys/types.h>

#define MT_RUN_VARIABLE "MEMTRACE_RUN"
enum { MT_RUN_VALUE_BYTES = PATH_MAX + 32 };

/* What a process needs to find its run. */
struct mt_run_address {
    uint64_t run_id;
    uint32_t out_crc;    /* of the option `out`: a descendant that is given another one starts its own run */
    char path[PATH_MAX]; /* absolute */
};

/* Starts a run at `out`, expanding %p, %e and %t, or inside it if it is a folder. A finished trace there
 * becomes PATH.old. If the path is taken by a running trace or a symlink, the pid joins the name and
 * `*diverted` is set. `*fd` holds the lock that shows the run as alive, and is closed on exec. */
int mt_run_file_create(const char *out, const char *program, pid_t pid, struct mt_run_address *address,
                       bool *diverted, int *fd);

/* Opens the run's file for writing, checking that it is still that run's. */
int mt_run_file_open(const struct mt_run_address *address, int *fd);

/* Claims `bytes`, a whole number of pages, with disk blocks behind them. */
int mt_run_file_claim(int fd, struct mt_file_header *header, uint64_t bytes, uint64_t *offset);

/* Makes the file at least `bytes` long, with disk blocks from `from` on. It never shrinks the file. */
int mt_run_file_extend(int fd, struct mt_file_header *header, uint64_t from, uint64_t bytes);

/* Makes a packet visible. All its other fields, and its payload, are already in place. */
void mt_packet_publish(struct mt_packet_header *packet, uint64_t run_id, uint64_t offset);

/* Appends a NOTE packet whose stored payload expands to `raw_bytes`. Safe beside running writers. */
int mt_run_file_append_note(int fd, struct mt_file_header *header, enum mt_codec codec, const void *payload,
                            uint32_t stored_bytes, uint32_t raw_bytes);

/* To and from the value of MEMTRACE_RUN. */
void mt_run_address_format(const struct mt_run_address *address, char value[MT_RUN_VALUE_BYTES]);
int mt_run_address_parse(const char *value, struct mt_run_address *address);

/* The times of the latest marks, for processes that condense: a ring at the end of the mapped header. */
static inline _Atomic uint64_t *mt_run_mark_times(struct mt_file_header *header)
{
    return (_Atomic uint64_t *)((char *)header + MT_HEADER_BYTES) - MT_RECENT_MARKS;
}

/* Gives a new mark its time, and enters that in the ring. */
uint64_t mt_run_time_mark(struct mt_file_header *header);

/* How far the file is extended past what is claimed, to carry a process over a moment in which it cannot
 * open the file. */
uint64_t mt_run_file_slack(uint64_t claimed_bytes);

/* Nanoseconds since the run's start. */
uint64_t mt_run_now_ns(const struct mt_file_header *header);
