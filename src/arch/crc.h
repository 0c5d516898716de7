/* crc.h: CRC-32C without the initial and final inversion, on the processor's own instruction. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/crc_x86_64.h"
#endif

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t mt_crc(uint32_t crc, const void *data, size_t bytes)
{
    const uint8_t *at = data;
    for (; bytes >= sizeof(uint64_t); at += sizeof(uint64_t), bytes -= sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        crc = mt_crc_word(crc, word);
    }
    while (bytes--)
        crc = mt_crc_byte(crc, *at++);
    return crc;
}
