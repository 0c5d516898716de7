#include "report/output/formats.h"

#include "report/export/exporters.h"
#include "report/html/html.h"
#include "report/suspects.h"
#include "report/text/text_report.h"

const struct mt_output_format mt_output_formats[] = {
    {"text", "*.txt *.text", MT_STACKS_SIMPLIFIED, false, mt_write_text, mt_ask_text},
    {"json", "*.json", MT_STACKS_RAW, false, mt_write_json, mt_suspects_ask},
    {"folded", "*.folded *.collapsed", MT_STACKS_RAW, false, mt_write_folded, NULL},
    {"svg", "*.svg", MT_STACKS_SIMPLIFIED, false, mt_write_svg, NULL},
    {"html", "*.html *.htm", MT_STACKS_SIMPLIFIED, false, mt_write_html, mt_ask_html},
    {"pprof", "*.pb.gz *.pb *.pprof *.pprof.gz *.prof", MT_STACKS_RAW, true, mt_write_pprof, mt_ask_pprof},
    {"firefox", "*.firefox.json *firefox.json *.firefox", MT_STACKS_RAW, false, mt_write_firefox,
     mt_ask_firefox},
    {"callgrind", "*.callgrind callgrind.out callgrind.out.*", MT_STACKS_RAW, false, mt_write_callgrind,
     NULL},
    {"dot", "*.dot *.gv", MT_STACKS_RAW, false, mt_write_dot, NULL},
};
const size_t mt_output_format_count = G_N_ELEMENTS(mt_output_formats);

const char *const *mt_output_format_names(void)
{
    static const char *names[G_N_ELEMENTS(mt_output_formats) + 1];
    for (size_t i = 0; i < mt_output_format_count; i++)
        names[i] = mt_output_formats[i].name;
    return names;
}

char *mt_output_format_endings(void)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < mt_output_format_count; i++) {
        const char *ending = mt_output_formats[i].files + 1;
        g_string_append(list, i == 0 ? "" : i + 1 < mt_output_format_count ? ", " : " or ");
        g_string_append_len(list, ending, (gssize)strcspn(ending, " "));
    }
    return g_string_free(list, FALSE);
}

const struct mt_output_format *mt_output_format_named(const char *name)
{
    for (size_t i = 0; i < mt_output_format_count; i++)
        if (g_ascii_strcasecmp(name, mt_output_formats[i].name) == 0)
            return &mt_output_formats[i];
    return NULL;
}

const struct mt_output_format *mt_output_format_for_file(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    /* From the end, since later rows have the longer endings: .firefox.json before .json. */
    for (size_t i = mt_output_format_count; i-- > 0;) {
        g_auto(GStrv) patterns = g_strsplit(mt_output_formats[i].files, " ", -1);
        for (char **pattern = patterns; *pattern; pattern++)
            if (g_pattern_match_simple(*pattern, lower))
                return &mt_output_formats[i];
    }
    return NULL;
}

void mt_output_format_ask(const struct mt_output_format *format, const struct mt_report *report,
                          struct mt_query *query)
{
    query->metrics |= 1U << report->metric;
    query->snapshots = true;
    if (format->ask)
        format->ask(report, query);
}
