/* labels.h: numbers the names by which frames are merged, and by which two runs are matched.
 * A frame's name is its function's. One with no symbol is "module+0xOFFSET"; in a comparison that holds only
 * while both runs loaded the same build of the module, and it is otherwise "[module]". */
#pragma once

#include "report/report.h"

enum mt_label_key {
    MT_BY_FUNCTION,
    MT_BY_LINE, /* each line of a function is a name of its own */
};

struct mt_label {
    const char *label;            /* raw bytes */
    const char *text;             /* the label, printable */
    const struct mt_frame *frame; /* the first that had this name */
};

struct mt_labels;

struct mt_labels *mt_labels_new(const struct mt_report *report, enum mt_label_key label_key);
void mt_labels_free(struct mt_labels *names);

/* Ids count from 0. A NULL frame stands for an empty stack. */
uint32_t mt_labels_id(struct mt_labels *names, const struct mt_frame *frame);
const struct mt_label *mt_labels_get(const struct mt_labels *names, uint32_t id);
uint32_t mt_labels_count(const struct mt_labels *names);
