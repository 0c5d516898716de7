/* children.h: records what a process does to others, so that a report misses no program that could not be
 * traced, and `memtrace check` can tell a kill from a crash. Kills are recorded only for that command. */
#pragma once

#include "tracer/output/stream.h"

#include <sys/types.h>

/* Call before the signal is sent, since it may end the sender too. `target` is as for kill(). */
void mt_children_note_kill(pid_t target, int number);

void mt_children_note_spawn(pid_t child, const char *path);
void mt_children_note_spawn_by_pidfd(int pidfd, const char *path);

/* Before system() or popen(), which start their shell past the hooks. */
void mt_children_note_shell(void);

/* At the last leak scan. If one of these children dies, no death test has seen it. Must run on the private
 * stack. */
void mt_children_note_unreaped(struct mt_stream *definitions);

/* In a vfork child, which has no image of its own, before its exec; and with "" if that fails. */
void mt_children_note_vfork_exec(const char *path);
