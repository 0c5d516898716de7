/* writers.h: the table of output formats. A new format is one file and one row. */
#pragma once

#include "model/query.h"
#include "report/report.h"

typedef int mt_write_fn(const struct mt_report *report, FILE *out, struct mt_error *err);
typedef void mt_ask_fn(const struct mt_report *report, struct mt_query *query);

struct mt_writer {
    const char *name;
    const char *files;          /* patterns of the file names that pick it, between spaces */
    enum mt_stack_style stacks; /* unless the user chooses */
    bool binary;
    mt_write_fn *write;
    mt_ask_fn *ask; /* for more than the metric; or NULL */
};

extern const struct mt_writer mt_writers[];
extern const size_t mt_writer_count;

/* Both give NULL if there is none. */
const struct mt_writer *mt_writer_named(const char *name);
const struct mt_writer *mt_writer_for_file(const char *path);

/* Adds to the query all that the writer will read. */
void mt_writer_ask(const struct mt_writer *writer, const struct mt_report *report, struct mt_query *query);

mt_write_fn mt_write_text, mt_write_json, mt_write_folded, mt_write_svg, mt_write_pprof, mt_write_firefox,
    mt_write_callgrind, mt_write_dot;
mt_ask_fn mt_ask_text, mt_ask_pprof, mt_ask_firefox;
