#include "tracer/seal.h"

#include "tracer/compiler.h"
#include "tracer/memory.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

enum { LEVEL = 1, MOST_COMPRESSORS = 8 };

static struct compressor {
    _Atomic bool taken;
    ZSTD_CCtx *context;
    void *output;
} compressors[MOST_COMPRESSORS];

static bool set_up(struct compressor *compressor)
{
    size_t bytes = ZSTD_estimateCCtxSize(LEVEL);
    char *memory = mt_memory_map(MT_MOST_PIECE_BYTES + bytes);
    if (memory) {
        compressor->output = memory;
        compressor->context = ZSTD_initStaticCCtx(memory + MT_MOST_PIECE_BYTES, bytes);
    }
    return compressor->context;
}

static struct compressor *take_compressor(void)
{
    for (struct compressor *compressor = compressors; compressor < compressors + MOST_COMPRESSORS;
         compressor++)
        if (!atomic_exchange(&compressor->taken, true))
            return compressor;
    return NULL;
}

int mt_seal(enum mt_lifetime lifetime, struct mt_packet_header model, const void *piece)
{
    struct compressor *compressor = take_compressor();
    model.stored_bytes = model.raw_bytes;
    if (compressor && (compressor->context || set_up(compressor))) {
        size_t bytes = ZSTD_compressCCtx(compressor->context, compressor->output, model.raw_bytes, piece,
                                         model.raw_bytes, LEVEL);
        if (!ZSTD_isError(bytes)) {
            model.codec = MT_CODEC_ZSTD;
            model.stored_bytes = (uint32_t)bytes;
            piece = compressor->output;
        }
    }
    int rc = mt_space_append(lifetime, &model, piece);
    if (compressor)
        compressor->taken = false;
    return rc;
}
