/* perf_map.c: a map has a line "START SIZE NAME" for each load, with the numbers in hex. The sizes that the
 * tracer saw it have tell when each line was written. */
#include "common/code_file_names.h"
#include "jit/code_file.h"

#include <unistd.h>

static int compare_sizes(const void *left, const void *right)
{
    const struct mt_map_size *a = left, *b = right;
    return (a->after_ns > b->after_ns) - (a->after_ns < b->after_ns);
}

static const struct mt_map_size *size_at(const GArray *sizes, guint index)
{
    return &g_array_index(sizes, struct mt_map_size, index);
}

static bool is_what_was_seen(const struct mt_code_file *file, const struct mt_map_size *size)
{
    char tail[MT_MAP_TAIL_BYTES];
    size_t bytes = MIN(size->bytes, sizeof tail);
    return size->bytes > 0 && size->bytes <= file->bytes &&
           pread(fileno(file->stream), tail, bytes, (off_t)(size->bytes - bytes)) == (ssize_t)bytes &&
           mt_crc(MT_CRC_SEED, tail, bytes) == size->tail_crc;
}

/* A writer that fills a buffer first is seen in the middle of lines, and its lines come late. A look that
 * races with a write can see that too, so it takes more than a few. */
static bool tells_times(const struct mt_code_file *file, const GArray *sizes)
{
    if (file->image->definitions.generated->map_was_emptied)
        return false;
    guint inside_lines = 0;
    for (guint i = 0; i < sizes->len; i++) {
        char last = 0;
        if ((i > 0 && size_at(sizes, i)->bytes < size_at(sizes, i - 1)->bytes) ||
            pread(fileno(file->stream), &last, 1, (off_t)size_at(sizes, i)->bytes - 1) != 1)
            return false;
        inside_lines += last != '\n';
    }
    return inside_lines <= sizes->len / 4;
}

/* Keeps the start of a long line. Returns the bytes taken, or 0 if no whole line is left. */
static uint64_t take_line(FILE *stream, uint64_t most_bytes, char line[MT_MOST_CODE_NAME_BYTES])
{
    uint64_t bytes = 0;
    for (int letter; bytes < most_bytes && (letter = getc_unlocked(stream)) != EOF; bytes++) {
        line[MIN(bytes, MT_MOST_CODE_NAME_BYTES - 1)] = letter == '\n' ? '\0' : (char)letter;
        if (letter == '\n')
            return bytes + 1;
    }
    return 0;
}

static bool take_hex(char **text, uint64_t *value)
{
    if (!g_ascii_isxdigit(**text))
        return false;
    *value = g_ascii_strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks > 0;
}

static GHashTable *read_lines(const struct mt_code_file *file, const GArray *sizes, guint size_count)
{
    struct mt_code_loads *loads = mt_code_loads_new(&file->image->definitions, file->trace->strings);
    /* The tracer looks at least once in each tick that has events. */
    uint64_t last_look_ns =
        size_count ? MAX(size_at(sizes, size_count - 1)->after_ns, file->image->last_tick_ns) : 0;
    char line[MT_MOST_CODE_NAME_BYTES];
    guint seen = 0;
    for (uint64_t end = 0, bytes; (bytes = take_line(file->stream, file->bytes - end, line));) {
        for (end += bytes; seen < size_count && size_at(sizes, seen)->bytes < end;)
            seen++;
        struct mt_code_load load = {.after_ns = last_look_ns, .by_ns = MT_TIME_UNKNOWN};
        if (seen < size_count)
            load = (struct mt_code_load){.after_ns = size_at(sizes, seen)->before_ns,
                                         .by_ns = size_at(sizes, seen)->after_ns};
        char *rest = line;
        if (take_hex(&rest, &load.start) && take_hex(&rest, &load.bytes)) {
            load.name = g_strchomp(rest);
            mt_code_loads_add(loads, load);
        }
    }
    return mt_code_loads_finish(loads);
}

static GHashTable *read_at(const struct mt_trace *trace, const struct mt_image *image, const char *path)
{
    struct mt_code_file file;
    if (!mt_code_file_open(&file, trace, image, path))
        return NULL;
    GArray *sizes = image->definitions.generated->map_sizes;
    g_array_sort(sizes, compare_sizes);
    bool was_seen = sizes->len && is_what_was_seen(&file, size_at(sizes, sizes->len - 1));
    if (was_seen && !file.is_from_lifetime)
        file.bytes = size_at(sizes, sizes->len - 1)->bytes; /* the rest may be another process's */
    GHashTable *names = NULL;
    /* A map that is not the one that was seen has lost the lines of that one. */
    if (was_seen || (file.is_from_lifetime && !sizes->len))
        names = read_lines(&file, sizes, was_seen && tells_times(&file, sizes) ? sizes->len : 0);
    fclose(file.stream);
    return names;
}

GHashTable *mt_perf_map_read(const struct mt_trace *trace, const struct mt_image *image)
{
    char path[MT_CODE_FILE_NAME_BYTES];
    if (!mt_runtime_has_usable_map(image->definitions.generated->runtime))
        return NULL;
    GHashTable *names = read_at(trace, image, mt_perf_map_path(path, image->pid));
    if (names || !image->alive)
        return names;
    /* A service may have a /tmp of its own. */
    g_autofree char *private_path = g_strdup_printf("/proc/%d/root%s", image->pid, path);
    return read_at(trace, image, private_path);
}
