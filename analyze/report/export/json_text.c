#include "report/export/json_text.h"

#include <glib.h>

enum { STYLE = JSON_ENCODE_ANY | JSON_ENSURE_ASCII };

json_t *mt_json_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

char *mt_json_dump(json_t *value)
{
    char *text = json_dumps(value, STYLE);
    json_decref(value);
    return text;
}

void mt_json_print_members(json_t *object, FILE *out)
{
    json_dumpf(object, out, STYLE | JSON_EMBED);
    json_decref(object);
}
