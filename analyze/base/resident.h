/* resident.h: a process's RSS, from the system. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* 0 if it cannot be read. */
uint64_t mt_resident_bytes(pid_t pid);
