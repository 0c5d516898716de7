/* trace_builder.h: writes traces by hand, from docs/internals/format.md, for tests of the reader and the
 * model. */
#pragma once

#include "common/event.h"

#include <glib.h>

enum { BUILDER_WRITERS = 4 };

struct builder {
    GByteArray *file;
    uint32_t next_process, process_count, note_count;
    size_t piece_bytes; /* a piece is sealed once it is this long */
    GArray *sealed;     /* guint: the offset of each SEALED packet of events */
};

struct builder_writer {
    struct builder_process *process;
    GByteArray *pieces[MT_CHANNEL_COUNT];
    uint64_t sequences[MT_CHANNEL_COUNT];
    struct mt_event_state written, wanted; /* set the time and context in `wanted` before an event */
    const char *name;
};

/* Set the public fields at any time before builder_end_process(). */
struct builder_process {
    int pid;
    const char *executable;
    enum mt_mode mode;
    uint64_t interval, depth, options, start_ns, end_ns, lost_allocations, lost_frees, fault;
    enum mt_state state;
    bool compiled;           /* names are given to addresses by embedded symbols, not at run time */
    GByteArray *description; /* further records for its PROCESS packet */
    GByteArray *checkpoint;  /* records for one CHECKPOINT packet, if there are any */
    struct builder_writer writers[BUILDER_WRITERS];

    struct builder *builder;
    uint32_t number, next_definition; /* one series of ids serves all kinds */
};

struct builder *builder_new(void);
void builder_free(struct builder *builder);

/* Returns the packet's offset. */
guint builder_packet(struct builder *builder, const struct mt_packet_header *fields, const void *payload,
                     size_t bytes);

/* Appends a record of numbers, followed by a string unless `text` is NULL. */
void builder_record(GByteArray *to, unsigned kind, const char *text, const uint64_t *numbers, size_t count);
#define BUILDER_RECORD(to, kind, text, ...)                         \
    builder_record(to, kind, text, (const uint64_t[]){__VA_ARGS__}, \
                   sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

void builder_note(struct builder *builder, const void *records, size_t bytes);
void builder_mark(struct builder *builder, uint64_t time_ns, const char *name);

struct builder_process *builder_process(struct builder *builder, int pid, const char *executable);
struct builder_process *builder_fork(struct builder_process *parent, int pid);
void builder_end_process(struct builder_process *process);

/* These define something and return its id. A stack is named frames, outermost first: "main;f;g". */
uint32_t builder_name(struct builder_process *process, const char *name);
uint32_t builder_named_site(struct builder_process *process, const char *function);
uint32_t builder_site_on_line(struct builder_process *process, const char *function, unsigned line);
uint32_t builder_python_site(struct builder_process *process, const char *function);
uint32_t builder_address_site(struct builder_process *process, const char *path, unsigned flags,
                              uint64_t offset);
uint32_t builder_node(struct builder_process *process, uint32_t parent, uint32_t site);
uint32_t builder_stack(struct builder_process *process, uint32_t parent, const char *frames);

/* Brings the stream's state up to `wanted`, and returns the piece that the next event goes in. */
GByteArray *builder_events(struct builder_writer *writer);
void builder_allocate(struct builder_writer *writer, uint64_t id, uint32_t node, uint64_t bytes);
void builder_release(struct builder_writer *writer, uint64_t id, enum mt_tag tag);
void builder_seal(struct builder_writer *writer, enum mt_channel channel);

/* Completes the header. More may be added afterwards. */
GByteArray *builder_finish(struct builder *builder);
