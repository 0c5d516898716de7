/* python_layout.h: where CPython keeps what we read. All numbers are offsets in bytes unless named otherwise.
 * tests/python/print_layout.c prints a version's row from its headers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mt_python_layout {
    uint8_t minor; /* of Python 3 */
    bool is_free_threaded;
    struct {
        uint16_t type, size; /* `size` of one with items: bytes, str or code */
        uint16_t type_bytes, type_dealloc, bytes_text;
    } object;
    struct {
        uint16_t id;
        uint16_t frame;                /* 0 where `call` leads to it */
        uint16_t call;                 /* 3.10 to 3.12: the innermost call's record on the C stack */
        uint16_t data_top, data_limit; /* from 3.11: the unused part of its stack of frames */
    } thread;
    struct {
        uint16_t previous, frame;
    } call;
    struct mt_python_frame_layout {
        uint16_t previous, code, instruction, owner;
        uint16_t bytecode_index; /* free-threaded: which of `code.bytecodes` it runs */
    } frame;
    struct {
        uint16_t bytes; /* without the bytecode that follows it from 3.11 */
        uint16_t name, file, first_line, lines, first_traceable, bytecodes;
    } code;
    struct {
        uint16_t state, kind_bit; /* the bits for "compact" and "ASCII" follow the three of the kind */
        uint16_t ascii_text, wide_text;
    } string;
    struct {
        /* In an interpreter's state, or a free thread's. 0 where they are static, or not needed. */
        uint32_t floats, keys, keys_count;
        uint16_t keys_in_dict;
    } free_lists;
};

/* NULL for a version that we do not know. */
const struct mt_python_layout *mt_python_layout_find(unsigned minor, bool is_free_threaded);
