#include "trace/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHECKED_HEADER_BYTES = offsetof(struct mt_file_header, end),
    HEADER_COUNTERS = 6,
    GUARDED_TRIES = 4,  /* pread() need not copy a word in one go */
    CHUNK_TRIES = 1000, /* a busy writer may reuse the chunk during a copy */
    SCAN_WINDOW_BYTES = 8 << 10,
};

struct file_gap {
    uint64_t from, to;
};

int mt_file_read(const struct mt_file *file, uint64_t offset, void *data, size_t bytes)
{
    ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, data, bytes, (off_t)offset));
    /* The kernel copies from pages that writers are changing, and a system call alone orders no loads. */
    atomic_thread_fence(memory_order_acquire);
    return got == (ssize_t)bytes ? 0 : -EIO;
}

static int check_header(struct mt_file *file, const char *name, struct mt_error *err)
{
    struct mt_file_header *header = &file->header;
    size_t bytes = MIN(file->bytes, sizeof *header);
    if (bytes == 0)
        return mt_fail(err, -ENODATA, "%s is empty, not a trace", name);
    if (mt_file_read(file, 0, header, bytes) < 0)
        return mt_fail_errno(err, -EIO, "cannot read %s", name);
    if (memcmp(header->magic, MT_FILE_MAGIC, MIN(bytes, sizeof header->magic)) != 0)
        return mt_fail(err, -EBADMSG, "%s is not a memtrace trace", name);
    if (header->major > MT_FORMAT_MAJOR)
        return mt_fail(err, -ENOTSUP,
                       "%s has trace format version %u, newer than the version %u that this memtrace reads",
                       name, header->major, MT_FORMAT_MAJOR);
    if (bytes < sizeof *header)
        return mt_fail(err, -EBADMSG, "%s is cut short inside its header", name);
    uint32_t crc = header->crc;
    header->crc = 0;
    if (crc != mt_crc(MT_CRC_SEED, header, CHECKED_HEADER_BYTES) || header->major != MT_FORMAT_MAJOR)
        return mt_fail(err, -EBADMSG, "%s has a damaged header", name);
    return 0;
}

static int open_regular(struct mt_file *file, const char *name, struct mt_error *err)
{
    /* Without O_NONBLOCK, opening a FIFO waits for a writer. */
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    /* None of our code runs in such a program, so this is the first chance to say so. */
    if (file->fd < 0 && errno == ENOENT)
        return mt_fail(
            err, -ENOENT,
            "cannot open %s: No such file. A static, setuid, 32-bit or musl program writes no trace; "
            "`memtrace run` says if yours is one",
            name);
    if (file->fd < 0 || fstat(file->fd, &status) < 0)
        return mt_fail_errno(err, -errno, "cannot open %s", name);
    if (S_ISDIR(status.st_mode))
        return mt_fail(err, -EISDIR, "%s is a folder (directory), not a trace", name);
    if (!S_ISREG(status.st_mode))
        return mt_fail(err, -ESPIPE, "%s is a %s; a trace must be a regular file", name,
                       S_ISFIFO(status.st_mode) ? "pipe" : "device");
    file->bytes = (uint64_t)status.st_size;
    return 0;
}

int mt_file_open(struct mt_file *file, const char *path, struct mt_error *err)
{
    *file = (struct mt_file){
        .path = g_strdup(path),
        .gaps = g_array_new(FALSE, FALSE, sizeof(struct file_gap)),
        .scanned_bytes = MT_HEADER_BYTES,
        .zstd = ZSTD_createDCtx(),
        .stored = g_byte_array_new(),
    };
    g_autofree char *name = mt_text_printable(path);
    int rc = open_regular(file, name, err);
    if (rc == 0)
        rc = check_header(file, name, err);
    if (rc < 0)
        mt_file_close(file);
    return rc;
}

void mt_file_close(struct mt_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    g_free(file->path);
    g_array_unref(file->gaps);
    mt_map_clear(&file->seen);
    ZSTD_freeDCtx(file->zstd);
    g_byte_array_unref(file->stored);
}

int mt_file_read_guarded(const struct mt_file *file, uint64_t offset, mt_guarded *words, size_t count)
{
    size_t broken = count;
    for (int try = 0; try < GUARDED_TRIES && broken; try++) {
        bool read = mt_file_read(file, offset, (void *)words, count * sizeof *words) == 0;
        broken = 0;
        for (size_t i = 0; i < count; i++) {
            if (!read || !mt_guard_is_intact(words[i])) {
                words[i] = 0;
                broken++;
            }
        }
    }
    return broken ? -EIO : 0;
}

static void read_size(struct mt_file *file)
{
    struct stat status;
    if (fstat(file->fd, &status) == 0)
        file->bytes = (uint64_t)status.st_size;
}

int mt_file_read_counters(struct mt_file *file)
{
    struct mt_file_header now;
    if (mt_file_read(file, 0, &now, sizeof now) == 0) {
        file->header.file_bytes = now.file_bytes;
        file->header.exec_pid = now.exec_pid;
        file->header.stand_in_device = now.stand_in_device;
        file->header.detached_us = now.detached_us;
    }
    mt_guarded *counters = (mt_guarded *)((char *)&file->header + CHECKED_HEADER_BYTES);
    int rc = mt_file_read_guarded(file, CHECKED_HEADER_BYTES, counters, HEADER_COUNTERS);
    read_size(file);
    return rc;
}

bool mt_file_is_cut(const struct mt_file *file)
{
    uint64_t reached = file->header.file_bytes;
    return file->bytes < mt_guarded_load(&file->header.end) && (reached == 0 || file->bytes < reached);
}

static bool is_packet(const struct mt_file *file, const struct mt_packet_header *packet, uint64_t offset)
{
    return packet->magic == MT_PACKET_MAGIC &&
           packet->crc == mt_packet_crc(packet, file->header.run_id, offset) &&
           packet->stored_bytes <= MT_MAX_PACKET_BYTES && packet->raw_bytes <= MT_MAX_PACKET_BYTES;
}

/* Steps over a hole, which in a sparse file may be of any length. */
static uint64_t skip_hole(const struct mt_file *file, uint64_t offset)
{
    off_t data = lseek(file->fd, (off_t)offset, SEEK_DATA);
    if (data < 0)
        return errno == ENXIO ? UINT64_MAX : offset;
    return MAX(offset, (uint64_t)data & ~(uint64_t)(MT_PACKET_ALIGNMENT - 1));
}

/* Moves `*offset` to the first packet header that starts below `to`, if there is one. */
static bool find_packet(const struct mt_file *file, uint64_t *offset, uint64_t to,
                        struct mt_packet_header *packet)
{
    uint8_t window[SCAN_WINDOW_BYTES];
    /* Most packets directly follow another. */
    size_t wanted = sizeof *packet;
    for (uint64_t at = *offset; at < to && at + sizeof *packet <= file->bytes; wanted = sizeof window) {
        size_t bytes = MIN(wanted, file->bytes - at);
        if (mt_file_read(file, at, window, bytes) < 0)
            return false;
        for (size_t i = 0; i + sizeof *packet <= bytes && at < to; i += MT_PACKET_ALIGNMENT) {
            memcpy(packet, window + i, sizeof *packet);
            if (is_packet(file, packet, at)) {
                *offset = at;
                return true;
            }
            at += MT_PACKET_ALIGNMENT;
        }
        if (wanted == sizeof window)
            at = skip_hole(file, at);
    }
    return false;
}

static void keep_gap(struct mt_file *file, uint64_t from, uint64_t to)
{
    struct file_gap *last =
        file->gaps->len ? &g_array_index(file->gaps, struct file_gap, file->gaps->len - 1) : NULL;
    if (last && last->to == from)
        last->to = to;
    else if (from < to)
        g_array_append_val(file->gaps, ((struct file_gap){from, to}));
}

/* Returns where the last packet ends, or the gap does. */
static uint64_t scan_gap(struct mt_file *file, struct file_gap gap, const struct mt_map *seen_before,
                         mt_packet_fn *found, void *context)
{
    struct mt_packet_header packet;
    for (uint64_t at = gap.from; find_packet(file, &at, gap.to, &packet); at = gap.from) {
        keep_gap(file, gap.from, at);
        struct mt_piece payload = {
            .sequence = packet.sequence,
            .offset = at + sizeof packet,
            .stored_bytes = packet.stored_bytes,
            .raw_bytes = packet.raw_bytes,
            .crc = packet.payload_crc,
            .codec = packet.codec,
        };
        if (mt_map_get(seen_before, at) != (uint64_t)packet.crc + 1)
            found(&packet, &payload, context);
        *mt_map_claim(&file->seen, at) = (uint64_t)packet.crc + 1;
        gap.from = at + mt_packet_span(packet.stored_bytes);
    }
    keep_gap(file, gap.from, gap.to);
    return MAX(gap.from, gap.to);
}

/* Once pages have been reused, new packets may lie where old ones were. Returns the packets seen so far. */
static struct mt_map start_over_if_recycled(struct mt_file *file)
{
    struct mt_map seen = file->seen;
    uint64_t recycled = 0;
    if (mt_file_read(file, offsetof(struct mt_file_header, recycled), &recycled, sizeof recycled) < 0 ||
        recycled == file->recycled)
        return (struct mt_map){0};
    file->recycled = recycled;
    file->seen = (struct mt_map){0};
    file->scanned_bytes = MT_HEADER_BYTES;
    g_array_set_size(file->gaps, 0);
    return seen;
}

void mt_file_scan(struct mt_file *file, mt_packet_fn *found, void *context)
{
    struct mt_map seen_before = start_over_if_recycled(file);
    mt_guarded end;
    bool known = mt_file_read_guarded(file, offsetof(struct mt_file_header, end), &end, 1) == 0;
    read_size(file);
    uint64_t limit = known ? MIN(mt_guarded_load(&end), file->bytes) : file->bytes;
    limit -= limit % MT_PACKET_ALIGNMENT;

    keep_gap(file, file->scanned_bytes, MAX(limit, file->scanned_bytes));
    g_autoptr(GArray) gaps = file->gaps;
    file->gaps = g_array_new(FALSE, FALSE, sizeof(struct file_gap));
    for (guint i = 0; i < gaps->len; i++) {
        uint64_t reached =
            scan_gap(file, g_array_index(gaps, struct file_gap, i), &seen_before, found, context);
        file->scanned_bytes = MAX(file->scanned_bytes, reached);
    }
    mt_map_clear(&seen_before);
}

static int locate_committed(const struct mt_file *file, const struct mt_piece *payload,
                            struct mt_piece *piece)
{
    /* Two reads, because the sequence must be read first. */
    mt_guarded sequence;
    uint64_t commit;
    if (payload->stored_bytes < sizeof(struct mt_chunk) ||
        mt_file_read_guarded(file, payload->offset, &sequence, 1) < 0 ||
        mt_file_read(file, payload->offset + offsetof(struct mt_chunk, commit), &commit, sizeof commit) < 0)
        return -EIO;
    *piece = (struct mt_piece){
        .sequence = mt_guarded_load(&sequence),
        .offset = payload->offset + sizeof(struct mt_chunk),
        .stored_bytes = (uint32_t)commit,
        .raw_bytes = (uint32_t)commit,
        .crc = commit ? (uint32_t)(commit >> 32) : MT_CRC_SEED,
        .in_chunk = true,
    };
    return piece->stored_bytes <= payload->stored_bytes - sizeof(struct mt_chunk) ? 0 : -EIO;
}

static int copy_committed(const struct mt_file *file, const struct mt_piece *payload, struct mt_piece *piece)
{
    if (locate_committed(file, payload, piece) < 0)
        return -EIO;
    g_autofree uint8_t *copy = g_malloc(piece->stored_bytes + 1);
    mt_guarded sequence;
    if (mt_file_read(file, piece->offset, copy, piece->stored_bytes) < 0 ||
        mt_file_read_guarded(file, payload->offset, &sequence, 1) < 0 ||
        mt_guarded_load(&sequence) != piece->sequence ||
        mt_crc(MT_CRC_SEED, copy, piece->stored_bytes) != piece->crc)
        return -EIO;
    piece->copy = g_steal_pointer(&copy);
    return 0;
}

int mt_file_read_chunk(const struct mt_file *file, const struct mt_piece *payload, bool changing,
                       struct mt_piece *committed)
{
    if (!changing)
        return locate_committed(file, payload, committed);
    int rc = -EIO;
    for (int try = 0; try < CHUNK_TRIES && rc < 0; try++)
        rc = copy_committed(file, payload, committed);
    return rc;
}

static int read_stored(const struct mt_file *file, const struct mt_piece *piece, uint8_t *stored)
{
    bool is_intact = mt_file_read(file, piece->offset, stored, piece->stored_bytes) == 0 &&
                     mt_crc(MT_CRC_SEED, stored, piece->stored_bytes) == piece->crc;
    return is_intact ? 0 : -EIO;
}

int mt_file_copy(const struct mt_file *file, struct mt_piece *piece)
{
    if (piece->copy)
        return 0;
    piece->copy = g_malloc(piece->stored_bytes + 1);
    if (read_stored(file, piece, piece->copy) < 0)
        g_clear_pointer(&piece->copy, g_free);
    return piece->copy ? 0 : -EIO;
}

int mt_file_load(struct mt_file *file, const struct mt_piece *piece, GByteArray *raw)
{
    GByteArray *stored = piece->codec == MT_CODEC_NONE ? raw : file->stored;
    if (piece->copy)
        g_byte_array_append(g_byte_array_set_size(stored, 0), piece->copy, piece->stored_bytes);
    else if (read_stored(file, piece, g_byte_array_set_size(stored, piece->stored_bytes)->data) < 0)
        return -EIO;
    if (piece->codec == MT_CODEC_NONE)
        return 0;
    g_byte_array_set_size(raw, piece->raw_bytes);
    bool whole = piece->codec == MT_CODEC_ZSTD &&
                 ZSTD_decompressDCtx(file->zstd, raw->data, raw->len, stored->data, stored->len) == raw->len;
    return whole ? 0 : -EIO;
}
