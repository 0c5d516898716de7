/* check_flags.h: the command lines of `memtrace check` and `memtrace verdict`. */
#pragma once

#include "check/result.h"

enum mt_generate { MT_GENERATE_NONE, MT_GENERATE_AS_GIVEN, MT_GENERATE_LSAN, MT_GENERATE_VALGRIND };

typedef struct mt_check_request {
    struct mt_check_config config;
    GString *options; /* for MEMTRACE_OPTS */
    const char *junit_path;
    enum mt_generate generate;
    bool launches;  /* `check`, which also takes the flags of `run` */
    bool has_files; /* of suppressions, among the flags */
} mt_check_request;

struct mt_check_request mt_check_request_new(bool launches);
void mt_check_request_clear(struct mt_check_request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_check_request, mt_check_request_clear)

/* Steps over the flags at `*words`, and reads the suppression files that they name. */
int mt_check_flags_take(struct mt_check_request *request, char ***words, struct mt_error *err);

/* Once all flags are taken: sets the process rules, and reads the files that the environment names. */
int mt_check_request_finish(struct mt_check_request *request, struct mt_error *err);

void mt_check_flags_print(FILE *out);
void mt_check_flags_print_for_verdict(FILE *out);
