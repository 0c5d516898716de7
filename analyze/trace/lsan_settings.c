#include "trace/lsan_settings.h"

#include "trace/definition_table.h"

#include <errno.h>

static void append(GString **text, const char *separator, const char *more)
{
    *text = *text ? g_string_append(g_string_append(*text, separator), more) : g_string_new(more);
}

static void take_file(struct mt_lsan_settings *settings, struct mt_cursor *fields, GStringChunk *strings)
{
    settings->file_name = mt_take_string(fields, strings);
    uint64_t fault = mt_take_number(fields);
    settings->file_fault = fault <= INT_MAX ? (int)fault : EINVAL;
}

bool mt_lsan_settings_take(struct mt_lsan_settings *settings, uint8_t kind, struct mt_cursor *fields,
                           GStringChunk *strings)
{
    if (kind == MT_RECORD_DEFAULT_SUPPRESSIONS)
        append(&settings->default_suppressions, "", mt_take_string(fields, strings));
    else if (kind == MT_RECORD_SUPPRESSION_TEXT)
        append(&settings->file_text, "", mt_take_string(fields, strings));
    else if (kind == MT_RECORD_SUPPRESSION_FILE)
        take_file(settings, fields, strings);
    else if (kind == MT_RECORD_IGNORED_OPTION)
        append(&settings->ignored, ", ", mt_take_string(fields, strings));
    else if (kind == MT_RECORD_LEAKS_TURNED_OFF)
        settings->turned_off =
            fields->at < fields->end ? mt_take_string(fields, strings) : "__lsan_is_turned_off";
    else
        return false;
    return true;
}

void mt_lsan_settings_clear(struct mt_lsan_settings *settings)
{
    GString *texts[] = {settings->default_suppressions, settings->file_text, settings->ignored};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i])
            g_string_free(texts[i], TRUE);
}
