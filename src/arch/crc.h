/* crc.h: CRC-32C without the initial and final inversion, on the processor's own instruction. */
#pragma once

#include <nmmintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Extends `crc` by the low `count` (1 to 7) bytes of `word`, whose other bytes are zero.
 * Leading zero bytes leave a zero state alone, so one instruction serves every length. */
static inline uint32_t mt_crc_short(uint32_t crc, uint64_t word, unsigned count)
{
    uint64_t mixed = word ^ crc;
    return (uint32_t)(_mm_crc32_u64(0, mixed << (64 - 8 * count)) ^ (mixed >> (8 * count)));
}

static inline uint32_t mt_crc_word(uint32_t crc, uint64_t word)
{
    return (uint32_t)_mm_crc32_u64(crc, word);
}

static inline uint32_t mt_crc(uint32_t crc, const void *data, size_t bytes)
{
    const uint8_t *at = data;
    for (; bytes >= sizeof(uint64_t); at += sizeof(uint64_t), bytes -= sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        crc = mt_crc_word(crc, word);
    }
    while (bytes--)
        crc = _mm_crc32_u8(crc, *at++);
    return crc;
}
