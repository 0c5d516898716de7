/* image.h: makes and frees the process images of a trace. */
#pragma once

#include "trace/contents.h"

/* The trace owns it. */
struct mt_image *mt_image_new(struct mt_trace *trace, uint32_t number);

/* Frees the images that have `is_merged`, but for those that are still referred to. These are only hidden. */
void mt_image_drop_merged(struct mt_trace *trace);

void mt_image_free(void *image);
