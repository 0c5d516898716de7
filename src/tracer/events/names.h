/* names.h: gives each pool and scope name one id, however often it is used. */
#pragma once

#include <stdint.h>

enum { MT_MOST_POOLS = 254 };

/* 0 if the trace has no room. */
uint32_t mt_names_id(const char *name);

/* A number from 1 to MT_MOST_POOLS for the keys of that pool's blocks; 0 if there are too many pools. */
unsigned mt_names_pool_number(uint32_t id);
