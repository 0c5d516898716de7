#include "report/output/formats.h"

#include "report/export/exporters.h"
#include "report/html/html.h"
#include "report/suspects.h"
#include "report/text/text_report.h"

const struct mt_writer mt_writers[] = {
    {"text", "*.txt *.text", MT_STACKS_SIMPLIFIED, false, mt_write_text, mt_ask_text},
    {"json", "*.json", MT_STACKS_RAW, false, mt_write_json, mt_suspects_ask},
    {"folded", "*.folded *.collapsed", MT_STACKS_RAW, false, mt_write_folded, NULL},
    {"svg", "*.svg", MT_STACKS_SIMPLIFIED, false, mt_write_svg, NULL},
    {"html", "*.html *.htm", MT_STACKS_SIMPLIFIED, false, mt_write_html, mt_ask_html},
    {"pprof", "*.pb.gz *.pb *.pprof *.pprof.gz *.prof", MT_STACKS_RAW, true, mt_write_pprof, mt_ask_pprof},
    {"firefox", "*.firefox *firefox.json", MT_STACKS_RAW, false, mt_write_firefox, mt_ask_firefox},
    {"callgrind", "*.callgrind callgrind.out callgrind.out.*", MT_STACKS_RAW, false, mt_write_callgrind,
     NULL},
    {"dot", "*.dot *.gv", MT_STACKS_RAW, false, mt_write_dot, NULL},
};
const size_t mt_writer_count = G_N_ELEMENTS(mt_writers);

const struct mt_writer *mt_writer_named(const char *name)
{
    for (size_t i = 0; i < mt_writer_count; i++)
        if (g_ascii_strcasecmp(name, mt_writers[i].name) == 0)
            return &mt_writers[i];
    return NULL;
}

const struct mt_writer *mt_writer_for_file(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    /* From the end, since later rows have the longer endings: .firefox.json before .json. */
    for (size_t i = mt_writer_count; i-- > 0;) {
        g_auto(GStrv) patterns = g_strsplit(mt_writers[i].files, " ", -1);
        for (char **pattern = patterns; *pattern; pattern++)
            if (g_pattern_match_simple(*pattern, lower))
                return &mt_writers[i];
    }
    return NULL;
}

void mt_writer_ask(const struct mt_writer *writer, const struct mt_report *report, struct mt_query *query)
{
    query->metrics |= 1U << report->metric;
    if (writer->ask)
        writer->ask(report, query);
}
