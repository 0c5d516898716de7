/* text.h: figures and untrusted text as people read them. Results are the caller's to g_free(). */
#pragma once

#include <stdint.h>

/* "48 B", "4.0 KiB", "212 MiB"; negative for a negative change. */
char *mt_text_bytes(double bytes);

/* "301,220" */
char *mt_text_count(double count);

/* "850 ns", "12 ms", "3.3 s", "4 min 10 s", "2 h 5 min" */
char *mt_text_duration(double ns);

/* Valid UTF-8 on one line: control characters and invalid bytes become \xNN or \uNNNN. */
char *mt_text_printable(const char *text);
