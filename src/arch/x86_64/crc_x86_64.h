/* crc_x86_64.h: the steps of arch/crc.h, on the instruction of SSE 4.2. */
#pragma once

#include <nmmintrin.h>
#include <stdint.h>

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

static inline uint32_t mt_crc_byte(uint32_t crc, uint8_t byte)
{
    return _mm_crc32_u8(crc, byte);
}
