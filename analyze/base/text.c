#include "base/text.h"

#include <glib.h>
#include <math.h>

char *mt_text_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    return g_strdup_printf("%.*f %s", unit > 0 && fabs(bytes) < 99.95, bytes, units[unit]);
}

char *mt_text_count(double count)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.0f", fabs(count));
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    if (count < -0.5)
        g_string_prepend_c(text, '-');
    return g_string_free(text, FALSE);
}

char *mt_text_duration(double ns)
{
    if (ns < 999.5)
        return g_strdup_printf("%.0f ns", ns);
    if (ns < 999.5e3)
        return g_strdup_printf("%.*f µs", ns < 9.95e3, ns / 1e3);
    if (ns < 999.5e6)
        return g_strdup_printf("%.*f ms", ns < 9.95e6, ns / 1e6);
    if (ns < 119.95e9)
        return g_strdup_printf("%.1f s", ns / 1e9);
    double seconds = round(ns / 1e9);
    if (seconds < 3600)
        return g_strdup_printf("%.0f min %.0f s", floor(seconds / 60), fmod(seconds, 60));
    return g_strdup_printf("%.0f h %.0f min", floor(seconds / 3600), floor(fmod(seconds, 3600) / 60));
}

char *mt_text_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(c) || c < 0x20 || c == 0x7f) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        GUnicodeType type = g_unichar_type(c);
        /* Format characters reorder a terminal's line, and XML forbids U+FFFE and U+FFFF. */
        if (type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT || type == G_UNICODE_LINE_SEPARATOR ||
            type == G_UNICODE_PARAGRAPH_SEPARATOR || c == 0xfffe || c == 0xffff)
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
        text = g_utf8_next_char(text);
    }
    return g_string_free(out, FALSE);
}
