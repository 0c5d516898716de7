/* request.h: memtrace-report's command line. */
#pragma once

#include "report/output/formats.h"

struct mt_growth_limit {
    const char *text; /* as typed; NULL if there is no limit */
    double amount;
    bool percent;
};

/* Strings belong to argv. alloc_fns and debug_dirs end in NULL. */
struct mt_report_request {
    GPtrArray *traces, *bases, *alloc_fns, *debug_dirs;
    struct mt_query query;
    struct mt_report report; /* without its profiles */
    const struct mt_output_format *format;
    const char *output, *bundle;
    struct mt_growth_limit max_growth;
    bool wants_html; /* nothing was chosen: the summary, and a picture beside the trace */
    bool wants_holders;
    bool stacks_chosen, metric_chosen, sort_chosen;
    bool embed_symbols, help, version;
};

/* `words` follow the program's name, and end in NULL. The request must be cleared whatever the result. */
int mt_report_request_parse(char **words, struct mt_report_request *request, struct mt_error *err);
void mt_report_request_clear(struct mt_report_request *request);
void mt_report_request_print_help(FILE *out);
void mt_report_request_print_completions(char **words, FILE *out);

/* Fills in what was left unsaid, and refuses choices that do not go together. */
int mt_report_request_finish(struct mt_report_request *request, struct mt_error *err);
