#include "symbols/mini_debug_info.h"

#include "symbols/elf_file.h"

#include <glib.h>
#include <lzma.h>

enum { MOST_DECODER_BYTES = 256 << 20, USUAL_RATIO = 8 };

/* NULL if it is damaged or too large. */
static void *inflate_xz(struct mt_cursor packed, size_t *bytes)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MOST_DECODER_BYTES, 0);
    stream.next_in = packed.at;
    stream.avail_in = mt_span_bytes(packed);
    uint8_t *contents = NULL;
    uint64_t most = mt_elf_most_inflated(stream.avail_in);
    for (size_t room = USUAL_RATIO * stream.avail_in; result == LZMA_OK && room && room <= most; room *= 2) {
        uint8_t *larger = g_try_realloc(contents, room);
        if (!larger)
            break;
        contents = larger;
        stream.next_out = contents + stream.total_out;
        stream.avail_out = room - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    *bytes = stream.total_out;
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return contents;
    g_free(contents);
    return NULL;
}

bool mt_mini_debug_info_open(struct mt_mini_debug_info *mini, Elf *binary)
{
    *mini = (struct mt_mini_debug_info){0};
    Elf_Scn *section = mt_elf_section_named(binary, ".gnu_debugdata");
    if (!section)
        return true;
    size_t bytes;
    mini->contents = inflate_xz(mt_elf_contents(section), &bytes);
    mini->elf = mini->contents ? elf_memory(mini->contents, bytes) : NULL;
    if (mt_elf_section(mini->elf, SHT_SYMTAB))
        return true;
    mt_mini_debug_info_close(mini);
    return false;
}

void mt_mini_debug_info_close(struct mt_mini_debug_info *mini)
{
    elf_end(mini->elf);
    g_free(mini->contents);
    *mini = (struct mt_mini_debug_info){0};
}
