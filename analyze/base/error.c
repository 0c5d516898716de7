#include "base/error.h"

#include <glib.h>
#include <stdarg.h>

int mt_fail(struct mt_error *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return code;
}

int mt_fail_errno(struct mt_error *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return mt_fail(err, code, "%s: %s", what, g_strerror(-code));
}
