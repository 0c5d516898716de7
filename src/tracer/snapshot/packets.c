#include "tracer/snapshot/packets.h"

#include "common/page_size.h"
#include "common/syscall.h"
#include "tracer/os/memory.h"
#include "tracer/output/file_growth.h"
#include "tracer/state/tracer.h"

#include <sys/resource.h>

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

enum { ZSTD_EFFORT = 1, MOST_ENTRY_BYTES = 16 * MT_MAX_VARINT_BYTES };
enum { FULL_BYTES = MT_MAX_PACKET_BYTES - 3 * MT_MAX_RECORD_BYTES };

/* The rest of the trace must not starve. */
static uint64_t half_of_the_room(void)
{
    int fd;
    mt_run_file_open(&mt_tracer.run, &fd);
    uint64_t room = mt_file_growth_room(fd), end = mt_guarded_load(&mt_tracer.header->end);
    if (fd >= 0)
        MT_SYSCALL(SYS_close, fd);
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    MT_SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    return MT_MIN(room, limit.rlim_cur - MT_MIN(end, limit.rlim_cur)) / 2;
}

int mt_snapshot_packets_start(struct mt_snapshot_packets *packets, uint32_t serial)
{
    *packets = (struct mt_snapshot_packets){.serial = serial, .room_bytes = half_of_the_room()};
    size_t buffers = 2 * (size_t)MT_MAX_PACKET_BYTES, context = ZSTD_estimateCCtxSize(ZSTD_EFFORT);
    if (mt_array_reserve(&packets->memory, buffers + context) < 0)
        return -ENOMEM;
    packets->at = packets->start = packets->memory.items;
    packets->compressor = ZSTD_initStaticCCtx(packets->start + buffers, context);
    return packets->compressor ? 0 : -ENOMEM;
}

static int append(struct mt_packet_header model, const void *payload)
{
    uint64_t bytes = mt_page_round_up(mt_packet_span(model.stored_bytes)), offset;
    uint8_t *pages;
    if (mt_file_growth_claim(-1, bytes, &pages, &offset) < 0)
        return -ENOSPC;
    struct mt_packet_header *packet = (struct mt_packet_header *)pages;
    model.kind = MT_PACKET_SNAPSHOT;
    model.process = mt_tracer.number;
    model.payload_crc = mt_crc(MT_CRC_SEED, payload, model.stored_bytes);
    *packet = model;
    memcpy(packet + 1, payload, model.stored_bytes);
    mt_packet_publish(packet, mt_tracer.header->run_id, offset);
    mt_memory_unmap(pages, bytes);
    return 0;
}

static int seal(struct mt_snapshot_packets *packets)
{
    uint32_t raw_bytes = (uint32_t)(packets->at - packets->start);
    uint8_t *output = packets->start + MT_MAX_PACKET_BYTES;
    size_t bytes = ZSTD_compressCCtx(packets->compressor, output, MT_MAX_PACKET_BYTES, packets->start,
                                     raw_bytes, ZSTD_EFFORT);
    if (ZSTD_isError(bytes) || mt_page_round_up(mt_packet_span(bytes)) > packets->room_bytes)
        return -ENOSPC;
    packets->room_bytes -= mt_page_round_up(mt_packet_span(bytes));
    return append((struct mt_packet_header){.codec = MT_CODEC_ZSTD,
                                            .writer = packets->serial,
                                            .sequence = ++packets->count,
                                            .stored_bytes = (uint32_t)bytes,
                                            .raw_bytes = raw_bytes},
                  output);
}

static void flush_from(struct mt_snapshot_packets *packets, ptrdiff_t least_bytes)
{
    if (packets->series)
        packets->at = mt_record_end(packets->series, packets->at);
    packets->series = NULL;
    if (packets->at - packets->start < least_bytes)
        return;
    if (packets->rc == 0)
        packets->rc = seal(packets);
    packets->at = packets->start;
}

uint8_t *mt_snapshot_packets_record(struct mt_snapshot_packets *packets)
{
    flush_from(packets, FULL_BYTES);
    return packets->at;
}

bool mt_snapshot_packets_entry(struct mt_snapshot_packets *packets, enum mt_record_kind kind)
{
    if (MT_LIKELY(packets->series && *packets->series == kind &&
                  packets->at - packets->series < MT_MAX_RECORD_BYTES - MOST_ENTRY_BYTES))
        return false;
    packets->series = mt_snapshot_packets_record(packets);
    packets->at = mt_record_begin(packets->series, kind);
    return true;
}

int mt_snapshot_packets_finish(struct mt_snapshot_packets *packets)
{
    flush_from(packets, 1);
    mt_array_free(&packets->memory);
    return packets->rc;
}

int mt_snapshot_packets_write_facts(uint32_t serial, const char *name, const struct mt_snapshot_facts *facts)
{
    uint64_t numbers[MT_SNAPSHOT_FACT_COUNT];
    memcpy(numbers, facts, sizeof numbers);
    uint8_t record[MT_MAX_RECORD_BYTES / 2];
    uint8_t *at = mt_put_text(mt_record_begin(record, MT_RECORD_SNAPSHOT), name, MT_MAX_NAME_BYTES);
    for (size_t i = 0; i < MT_COUNT(numbers); i++)
        at = mt_put_number(at, numbers[i]);
    uint32_t bytes = (uint32_t)(mt_record_end(record, at) - record);
    return append((struct mt_packet_header){.writer = serial, .stored_bytes = bytes, .raw_bytes = bytes},
                  record);
}
